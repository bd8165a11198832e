"""The scikit-learn estimator."""

import numbers
import os
import sys
import time
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from rbsmf_jax.estimators import records
from rbsmf_jax.recipe import affinity, fitting, matrix
from rbsmf_jax.recipe.assigner import Assigner
from rbsmf_jax.recipe.choose import Choice, choose
from rbsmf_jax.recipe.encode import Encoder
from rbsmf_jax.recipe.impute import Imputer
from rbsmf_jax.recipe.known import Known
from rbsmf_jax.recipe.samples import Prepared
from rbsmf_jax.recipe.scale import Scaler
from rbsmf_jax.recipe.view import View
from rbsmf_jax.support import memory
from rbsmf_jax.support.errors import InputError

# A fit alternates between small NumPy products and XLA's or OpenMP's threads. OpenBLAS's own threads would
# spin against those, which costs far more than they gain.
_quiet_blas = ThreadpoolController().select(threading_layer="pthreads").wrap(limits=1)


class RBSMF(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Clustering by robust bi-stochastic graph regularized matrix factorization, with nothing to tune.

    Takes arrays, DataFrames and sparse matrices as they are: any units, negative values, missing cells,
    text columns with few values, duplicates and gross outliers. docs/api.md describes every attribute.

    Args:
        n_clusters: k, or "auto" to choose it.
        n_neighbors: the neighbours of a sample in the graph; by default from 8 to 24, by cluster size.
        scale: whether to scale each column and whiten. If off, the columns keep their proportions.
        n_resamples: how many refits on 80% of the samples measure stability; 0 for none.
        random_state: the seed.
        verbose: whether to report each stage on standard error.

    >>> from sklearn.datasets import make_blobs
    >>> x, _ = make_blobs(90, 8, random_state=0)
    >>> np.bincount(RBSMF(n_clusters=3, random_state=0).fit_predict(x)).tolist()
    [30, 30, 30]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(numbers.Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "n_neighbors": [Interval(numbers.Integral, 1, None, closed="left"), None],
        "scale": ["boolean"],
        "n_resamples": [Interval(numbers.Integral, 0, None, closed="left")],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        n_clusters: int | Literal["auto"] = "auto",
        *,
        n_neighbors: int | None = None,
        scale: bool = True,
        n_resamples: int = 0,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.scale = scale
        self.n_resamples = n_resamples
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @_quiet_blas
    def fit(self, X: Any, y: Any = None, *, partial_labels: Any = None, graph: Any = None) -> Self:
        """Clusters the rows of `X`. `y` is ignored.

        Args:
            partial_labels: a label for each sample, a number or text, with −1 for unknown. All are kept.
            graph: your own n×n similarities, dense or sparse, in place of the neighbour graph.
        """
        self._validate_params()
        self.__dict__.pop("labels_", None)  # a fit that fails leaves no half-old model
        began = time.perf_counter()

        def progress(stage: str) -> None:
            if self.verbose:
                print(f"{time.perf_counter() - began:6.1f} s  {stage}", file=sys.stderr, flush=True)

        progress("scaling")
        encoder = Encoder.fit(X)
        x, missing = encoder(X)
        validate_data(self, X if hasattr(X, "shape") else np.asarray(X), skip_check_array=True)
        known = Known.read(partial_labels, x.shape[0], X.index if hasattr(X, "iloc") else None)
        graph = None if graph is None else affinity.checked(graph, x.shape[0])
        least = max(len(known.names), 1) if self.n_clusters == "auto" else int(self.n_clusters)
        self._check_size(x, least)
        samples = Prepared.prepare(
            x, missing > 0, self.scale, max(least, 2), known.codes >= 0, graph is not None
        )
        self._check_enough(samples.distinct, least, "distinct row")
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        choice = None
        if self.n_clusters == "auto":
            progress("choosing the number of clusters")
            choice = choose(samples, graph, self.scale, least, rng)
        k = choice.k if choice else least
        clusters, names = known.clusters(k)
        observed = matrix.observed_share(x) if missing else 1.0
        options: dict[str, Any] = {"neighbours": self.n_neighbors, "resamples": self.n_resamples, "rng": rng}
        fit = fitting.fit(
            x, observed, samples, k, clusters, graph, whiten=self.scale, progress=progress, **options
        )
        return self._adopt(encoder, fit, choice, names, missing)

    def _check_size(self, x: matrix.Matrix, k: int) -> None:
        n, m = x.shape
        self._check_enough(n, k, "sample")
        cells = x.size + 2 * m * min(4 * k + 30, 266, n)
        size = 12 * cells + n * (80 * (self.n_neighbors or 24) + 60 * k + 32 * min(4 * k + 20, m + 1, 256))
        memory.require(size, "Clustering this data", "Use fewer samples, features or clusters", share=0.9)

    def _check_enough(self, count: int, k: int, what: str) -> None:
        if count < max(k, 2):
            wanted = f"{k} clusters need" if k > 1 else "clustering needs"
            raise InputError(
                f"the data has only {count} {what}{'s' * (count != 1)}; {wanted} at least {max(k, 2)}"
            )
        if self.n_neighbors is not None and self.n_neighbors >= count:
            raise InputError(f"n_neighbors={self.n_neighbors} is too many for {count} {what}s")

    def _adopt(
        self, encoder: Encoder, fit: fitting.Fit, choice: Choice | None, names: list[str], missing: int
    ) -> Self:
        self._fitted = {"encoder": encoder, "fit": fit, "choice": choice, "names": names, "missing": missing}
        self._encoder, self._assigner, self._graph = encoder, fit.assigner, fit.graph
        self.n_clusters_ = self._n_features_out = len(names)
        self.cluster_names_ = np.array(names, object)
        self.labels_, self.start_labels_ = fit.labels, fit.start_labels
        self.confidence_, self.outlier_scores_ = fit.confidence, fit.outlier_scores
        self.cluster_centers_, self.indicator_ = fit.centres, fit.indicator
        self.cluster_stability_, self.sample_stability_ = fit.cluster_stability, fit.sample_stability
        self.residuals_, self.n_iter_ = fit.residuals, len(fit.residuals)
        self.choice_, self.n_missing_ = choice, missing
        return self

    @property
    def graph_(self) -> sparse.csr_array:
        """S: n×n, symmetric, with rows that sum to 1. Its last projection runs on first use."""
        check_is_fitted(self)
        return self._graph.full

    @property
    def embedding_(self) -> np.ndarray:
        """Each sample's coordinates in the whitened view. An outlier has those of its nearest sample."""
        check_is_fitted(self)
        return self._assigner.points[self._graph.places]

    def encode(self, X: Any) -> tuple[matrix.Matrix, list[str]]:
        """`X` as numbers in its own units, and the names of those columns, as in `cluster_centers_`."""
        x = self._encode(X)[0]
        columns = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        return x, self._encoder.names(list(columns))

    def _encode(self, X: Any) -> tuple[matrix.Matrix, int]:
        check_is_fitted(self)
        X = X if hasattr(X, "shape") else np.asarray(X)
        if len(X.shape) == 2:  # otherwise the encoder's message is the clearer one
            validate_data(self, X, reset=False, skip_check_array=True)
        return self._encoder(X)

    def transform(self, X: Any) -> np.ndarray:
        """Soft memberships, n×k: rows sum to 1 and peak at the predicted cluster."""
        x, missing = self._encode(X)
        return self._assigner.place(x, missing > 0)[1].astype(x.dtype)

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each sample, by the vote of its neighbours among the fitted ones."""
        x, missing = self._encode(X)
        return self._assigner.place(x, missing > 0)[1].argmax(axis=1)

    def assess(self, X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The cluster, the confidence and the outlier score of each sample."""
        x, missing = self._encode(X)
        scaled, memberships = self._assigner.place(x, missing > 0)
        labels = memberships.argmax(axis=1)
        distances = matrix.distances(scaled, self._assigner.centres, labels)
        return labels, *self._assigner.judge(
            distances, memberships, matrix.observed_share(x) if missing else 1.0
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the fitted model as one `.npz` file, with no pickle."""
        check_is_fitted(self)
        seed = self.random_state if isinstance(self.random_state, numbers.Integral) else None
        names = getattr(self, "feature_names_in_", None)
        columns = {"count": self.n_features_in_, "names": None if names is None else list(names)}
        params = self.get_params() | {"random_state": seed}
        records.save(path, {"params": params, "columns": columns, "fitted": self._fitted})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The model that `save` wrote."""
        kinds = (Assigner, Choice, Encoder, fitting.Fit, fitting.LearnedGraph, Imputer, Scaler, View)
        saved = records.load(path, kinds)
        model = cls(**saved["params"])._adopt(**saved["fitted"])
        model.n_features_in_ = saved["columns"]["count"]
        if saved["columns"]["names"] is not None:
            model.feature_names_in_ = np.array(saved["columns"]["names"], object)
        return model
