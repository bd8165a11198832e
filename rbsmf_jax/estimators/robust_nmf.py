"""The scikit-learn transformer that can stand where `sklearn.decomposition.NMF` does."""

import dataclasses
import numbers
import os
import warnings
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from rbsmf_jax.estimators import annotated, archive
from rbsmf_jax.losses import L2, L21, Hx, Loss
from rbsmf_jax.models import misfits
from rbsmf_jax.recipe import affinity
from rbsmf_jax.recipe.encode import Encoder
from rbsmf_jax.recipe.matrix import Matrix, stored
from rbsmf_jax.recipe.parts import fitting, rank
from rbsmf_jax.recipe.parts.first_factors import Pair
from rbsmf_jax.recipe.parts.parts import Parts
from rbsmf_jax.recipe.parts.settings import Settings
from rbsmf_jax.recipe.parts.storage import Storage
from rbsmf_jax.support import memory, threads
from rbsmf_jax.support.errors import InputError

_THREADS = ThreadpoolController()
_LOSSES = {"hx": Hx(), "l21": L21(), "squared": L2()}
_COUNT = Interval(numbers.Integral, 1, None, closed="left")
_STRENGTH = Interval(numbers.Real, 0, None, closed="left")


class RobustNMF(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Non-negative matrix factorization, X ≈ WH, that distrusts outlying cells and leaves out missing ones.

    Takes arrays, DataFrames, sparse matrices and AnnData. docs/factorization.md describes every attribute.

    Args:
        n_components: the rank; "auto" to choose it by held-out cells; None for the number of features.
        loss: "hx", "l21", "squared", "kl" for counts, or a `losses.Loss`.
        per: whether a robust loss judges each "cell" or each "sample".
        alpha: the weight of smoothness on a graph of the samples; at 1 it counts about as much as the fit.
        n_init: the starts, of which the best fit is kept. More than one also gives `stability_`.
        verbose: whether to show the fit's progress.
        init, max_iter, tol, alpha_W, alpha_H, l1_ratio, random_state: as in scikit-learn's `NMF`.

    >>> x = np.outer(np.arange(1.0, 21), np.arange(1.0, 9))
    >>> x[2, 1] = 1000
    >>> model = RobustNMF(1, random_state=0)
    >>> round(model.inverse_transform(model.fit_transform(x))[2, 1])
    6
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [_COUNT, StrOptions({"auto"}), None],
        "loss": [StrOptions({*_LOSSES, "kl"}), Loss],
        "per": [StrOptions({"cell", "sample"})],
        "alpha": [_STRENGTH],
        "init": [StrOptions({"random", "nndsvd", "nndsvda", "nndsvdar", "custom"}), None],
        "n_init": [_COUNT],
        "max_iter": [_COUNT],
        "tol": [_STRENGTH],
        "alpha_W": [_STRENGTH],
        "alpha_H": [_STRENGTH, StrOptions({"same"})],
        "l1_ratio": [Interval(numbers.Real, 0, 1, closed="both")],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        n_components: int | Literal["auto"] | None = "auto",
        *,
        loss: str | Loss = "hx",
        per: Literal["cell", "sample"] = "cell",
        alpha: float = 0.0,
        init: str | None = None,
        n_init: int = 1,
        max_iter: int = 200,
        tol: float = 1e-4,
        alpha_W: float = 0.0,
        alpha_H: float | Literal["same"] = "same",
        l1_ratio: float = 0.0,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.loss = loss
        self.per = per
        self.alpha = alpha
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.alpha_W = alpha_W
        self.alpha_H = alpha_H
        self.l1_ratio = l1_ratio
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None, *, graph: Any = None, W: Any = None, H: Any = None) -> Self:
        """Learns the components; see `fit_transform`."""
        self.fit_transform(X, graph=graph, W=W, H=H)
        return self

    @threads.managed(_THREADS, uses_jax=True)
    def fit_transform(
        self, X: Any, y: Any = None, *, graph: Any = None, W: Any = None, H: Any = None
    ) -> np.ndarray:
        """Learns the components and returns W, how much of each is in each sample. `y` is ignored.

        Args:
            graph: your own n×n similarities, dense or sparse, in place of the neighbour graph of `alpha`.
            W, H: the start, for `init="custom"`.
        """
        self._validate_params()
        self.__dict__.pop("components_", None)  # a fit that fails leaves no half-old model
        x = self._learn_columns(X)
        given = self._given_start(x, W, H)
        if graph is not None and self.alpha == 0:
            raise InputError("a graph has no effect with alpha=0; set alpha above 0, such as 1")
        graph = None if graph is None else affinity.checked(graph, x.shape[0])
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        storage, settings = Storage.fit(x), self._settings()
        held_out = None
        if self.n_components != "auto":
            count = int(self.n_components or x.shape[1])
        elif given is not None:
            count = given[0].shape[1]
        else:
            count, held_out = rank.choose(x, storage, settings, rng)
        self._check_rank(x, count)
        if graph is None and self.alpha > 0 and x.shape[0] > 1:
            graph = fitting.neighbour_graph(x, storage, rng)
        job = fitting.Job(x, storage, count, settings, self.n_init, graph, given)
        fit = fitting.fit(job, rng)
        if self.tol > 0 and not fit.converged:
            warnings.warn(
                f"max_iter={self.max_iter} was reached first; raise it", ConvergenceWarning, stacklevel=2
            )
        self._parts = fit.parts
        self.components_ = fit.parts.components
        self.n_components_ = count
        self.reconstruction_err_, self.n_iter_ = fit.error, fit.steps
        self.sample_weights_, self.stability_ = fit.sample_weights, fit.stability
        self.held_out_errors_ = held_out
        return fit.usage

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _settings(self) -> Settings:
        loss = _LOSSES.get(self.loss) if isinstance(self.loss, str) else self.loss
        if loss is None:
            misfit: misfits.Squared = misfits.KullbackLeibler()
        elif loss == L2():
            misfit = misfits.Squared()
        else:
            misfit = misfits.PerCell(loss) if self.per == "cell" else misfits.PerSample(loss)
        alpha_H = self.alpha_W if self.alpha_H == "same" else self.alpha_H
        penalties = self.alpha_W, alpha_H, self.l1_ratio, self.alpha
        return Settings(misfit, self.init, self.max_iter, self.tol, *penalties, bool(self.verbose))

    def _learn_columns(self, X: Any) -> Matrix:
        """Notes the columns' names and kinds, and returns `_encoded(X)`."""
        cells = annotated.matrix(X) if annotated.is_anndata(X) else X
        self._encoder = Encoder.fit(cells)
        self._check_columns(cells, reset=True)
        if annotated.is_anndata(X):
            self.feature_names_in_ = np.array(annotated.gene_names(X), object)
        return self._encoded(cells)

    def _checked(self, X: Any) -> Matrix:
        """`_encoded(X)`, if it has the columns of the fit. An AnnData's genes are matched by name."""
        check_is_fitted(self)
        if annotated.is_anndata(X) and hasattr(self, "feature_names_in_"):
            return self._encoded(annotated.matrix(X, list(self.feature_names_in_)))
        cells = annotated.matrix(X) if annotated.is_anndata(X) else X
        self._check_columns(cells, reset=False)
        return self._encoded(cells)

    def _check_columns(self, X: Any, reset: bool) -> None:
        X = X if hasattr(X, "shape") else np.asarray(X)
        if len(X.shape) == 2:  # otherwise the encoder's message is the clearer one
            validate_data(self, X, reset=reset, skip_check_array=True)

    def _encoded(self, X: Any) -> Matrix:
        """`X` as a non-negative matrix that stores no zero if it is sparse."""
        x, _ = self._encoder(X)
        if np.fmin.reduce(stored(x), axis=None, initial=0) < 0:
            row, column = (int(at[0]) for at in (x < 0).nonzero())
            name = repr(self._columns()[column]) if hasattr(self, "feature_names_in_") else column
            raise InputError(
                f"Negative values in data: row {row}, column {name} is {x[row, column]:g}. "
                "Shift or clip the data, or put NaN in that cell to leave it out"
            )
        if not isinstance(x, np.ndarray) and not x.data.all():
            x = x.copy()
            x.eliminate_zeros()
        return x

    def _given_start(self, x: Matrix, W: Any, H: Any) -> Pair | None:
        if self.init != "custom":
            if W is not None or H is not None:
                raise InputError('W and H are a start, which needs init="custom"')
            return None
        if W is None or H is None:
            raise InputError('init="custom" needs both W and H, given to fit')
        W, H = (check_array(factor, ensure_non_negative=True) for factor in (W, H))
        count = len(H) if self.n_components == "auto" else self.n_components or x.shape[1]
        wanted = (x.shape[0], count), (count, x.shape[1])
        if (W.shape, H.shape) != wanted:
            raise InputError(f"W and H must have the shapes {wanted}, not {(W.shape, H.shape)}")
        return W, H.T

    def _check_rank(self, x: Matrix, count: int) -> None:
        if (self.init or "").startswith("nndsvd") and count > min(x.shape):
            raise InputError(f"init={self.init!r} gives at most {min(x.shape)} components here; use 'random'")
        stored = (40 if sparse.issparse(x) else 12) * x.size
        factors = (sum(x.shape) + count) * count * (40 + 20 * self.n_init)
        memory.require(stored + factors, "This factorization", "Use fewer components or starts", share=0.9)

    def _columns(self) -> list[str]:
        columns = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        return self._encoder.names(list(columns))

    def encode(self, X: Any) -> tuple[Matrix, list[str]]:
        """`X` as numbers, and the names of those columns, as in `components_`."""
        return self._checked(X), self._columns()

    @threads.managed(_THREADS, uses_jax=True)
    def transform(self, X: Any) -> np.ndarray:
        """W for these samples, each on its own: by the fit's loss and scale, but with no graph."""
        x = self._checked(X)
        return self._current_parts().usage(x, self._settings())

    def _current_parts(self) -> Parts:
        """With `components_` as it is now, since users of scikit-learn's `NMF` reorder or rescale it."""
        return dataclasses.replace(self._parts, components=self.components_)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """WH for the W in `X`: the samples without their outliers, and with their missing cells filled in."""
        check_is_fitted(self)
        return self._checked_usage(X) @ self.components_

    def _checked_usage(self, W: Any) -> Any:
        W = check_array(W, accept_sparse=True)
        if W.shape[1] != self.n_components_:
            raise InputError(
                f"W needs a column for each of {self.n_components_} components, not {W.shape[1]}"
            )
        return W

    @threads.managed(_THREADS, uses_jax=True)
    def cell_weights(self, X: Any, W: Any = None) -> Matrix:
        """How far each cell is trusted, from 0 (missing, or a gross outlier) to 1.

        For sparse `X` the result is sparse too, with the weights of the non-zero cells. `W` is what
        `fit_transform` or `transform` gave for these samples; without it, `transform` runs.
        """
        x = self._checked(X)
        parts, settings = self._current_parts(), self._settings()
        usage = parts.usage(x, settings) if W is None else self._checked_usage(W)
        if len(usage) != x.shape[0]:
            raise InputError(f"W needs a row for each of {x.shape[0]} samples, not {len(usage)}")
        return parts.weights(x, usage, settings)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the fitted model as one `.npz` file, with no pickle and nothing about a single sample."""
        check_is_fitted(self)
        known = {type(loss): name for name, loss in _LOSSES.items()}
        loss_name = self.loss if isinstance(self.loss, str) else known.get(type(self.loss))
        seed = self.random_state if isinstance(self.random_state, numbers.Integral) else None
        names = getattr(self, "feature_names_in_", None)
        values = {
            "params": self.get_params() | {"loss": loss_name, "random_state": seed},
            "hx_c": float(self.loss.c) if type(self.loss) is Hx else None,
            "feature_count": self.n_features_in_,
            "feature_names": None if names is None else list(names),
            "levels": self._encoder.levels,
            "spellings": self._encoder.spellings,
            "unit": self._parts.storage.unit,
            "mostly_zero": self._parts.storage.mostly_zero,
            "error": self.reconstruction_err_,
            "steps": self.n_iter_,
            "stability": None if self.stability_ is None else self.stability_.tolist(),
            "held_out_errors": self.held_out_errors_ and list(self.held_out_errors_.items()),
        }
        arrays = {
            "components": self.components_,
            "typical_usage": self._parts.typical_usage,
            "value_scales": self._parts.scales.values,
            "residual_scales": self._parts.scales.residuals,
        }
        if (band := self._parts.band) is not None:
            arrays |= {"band_low": band.low, "band_high": band.high}
        archive.write(path, "RobustNMF", values, arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str], loss: Loss | None = None) -> Self:
        """The model that `save` wrote. It has no `sample_weights_`.

        A file holds no code, so a model that was fitted with a `Loss` of your own needs it again as `loss`.
        """
        values, arrays = archive.read(path, "RobustNMF")
        model = cls(**values["params"])
        if values["hx_c"] is not None:
            model.loss = Hx(values["hx_c"])
        if loss is not None:
            model.loss = loss
        elif values["params"]["loss"] is None:
            raise InputError(
                f"{path} was fitted with a Loss of your own; give it again as load(path, loss=...)"
            )
        model.n_features_in_ = values["feature_count"]
        if values["feature_names"] is not None:
            model.feature_names_in_ = np.array(values["feature_names"], object)
        model._encoder = Encoder(values["levels"], values["spellings"])
        storage = Storage(values["unit"], values["mostly_zero"])
        scales = misfits.Scales(arrays["value_scales"], arrays["residual_scales"])
        band = misfits.Band(arrays["band_low"], arrays["band_high"]) if "band_low" in arrays else None
        model._parts = Parts(storage, arrays["components"], arrays["typical_usage"], scales, band)
        model.components_ = arrays["components"]
        model.n_components_ = len(model.components_)
        model.reconstruction_err_, model.n_iter_ = values["error"], values["steps"]
        model.stability_ = values["stability"] and np.array(values["stability"])
        model.held_out_errors_ = values["held_out_errors"] and dict(values["held_out_errors"])
        return model
