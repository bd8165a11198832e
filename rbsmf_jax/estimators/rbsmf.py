"""The scikit-learn estimator."""

import dataclasses
import hashlib
import numbers
import os
import warnings
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from rbsmf_jax.estimators import annotated, rbsmf_file
from rbsmf_jax.estimators.rbsmf_file import Saved, Source
from rbsmf_jax.recipe import batches, matrix, neighbour_graph, sampling
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.encode import Encoder
from rbsmf_jax.recipe.grouping import Coordinates, Grouping, Standing
from rbsmf_jax.recipe.matrix import Matrix
from rbsmf_jax.recipe.partial_labels import PartialLabels, matched
from rbsmf_jax.recipe.task import Task
from rbsmf_jax.support import progress, threads
from rbsmf_jax.support.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from rbsmf_jax.recipe.profiles import Legend

_THREADS = ThreadpoolController()
_GROSS_SCORE = 9.0
"""A sample with a higher outlier score would set its cluster's means alone."""


class RBSMF(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Clustering by robust bi-stochastic graph regularized matrix factorization, with nothing to tune.

    Takes arrays, DataFrames, sparse matrices and AnnData as they are: any units, negative values, missing
    cells, dates, text columns with few values, duplicates and gross outliers. docs/api.md has the attributes.

    Args:
        n_clusters: k, or "auto" to choose it.
        recipe: "auto" lets a judge choose among candidates. "paper" is the published method alone.
        alpha, beta: the paper's weights, for `recipe="paper"`; 10 each by default.
        n_neighbors: the neighbours of a sample in a near graph; 12 by default, or fewer for tiny clusters.
        scale: whether candidates may rescale the columns. If off, the columns keep their proportions.
        n_resamples: how many refits on 80% of the samples measure stability; 0 for none.
        random_state: the seed.
        verbose: whether to show progress on standard error.

    >>> from sklearn.datasets import make_blobs
    >>> x, _ = make_blobs(90, 8, random_state=0)
    >>> np.bincount(RBSMF(n_clusters=3, random_state=0).fit_predict(x)).tolist()
    [30, 30, 30]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(numbers.Integral, 1, None, closed="left"), StrOptions({"auto"})],
        "recipe": [StrOptions({"auto", "paper"})],
        "alpha": [Interval(numbers.Real, 0, None, closed="left"), None],
        "beta": [Interval(numbers.Real, 0, None, closed="neither"), None],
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
        recipe: Literal["auto", "paper"] = "auto",
        alpha: float | None = None,
        beta: float | None = None,
        n_neighbors: int | None = None,
        scale: bool = True,
        n_resamples: int = 0,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.recipe = recipe
        self.alpha = alpha
        self.beta = beta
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

    @threads.managed(_THREADS, uses_jax=True)
    def fit(
        self, X: Any, y: Any = None, *, partial_labels: Any = None, graph: Any = None, batch: Any = None
    ) -> Self:
        """Clusters the rows of `X`. `y` is ignored.

        Args:
            partial_labels: a label for each sample, a number or text, with −1 for unknown. All are kept.
            graph: your own n×n similarities, dense or sparse, in place of the neighbour graph.
            batch: each sample's run or site, or the name of a column that has it. The groups ignore it.
        """
        from rbsmf_jax.recipe import affinity, fit, paper  # they load JAX, which a prediction does not need

        self._validate_params()
        self.__dict__.pop("labels_", None)  # a fit that fails leaves no half-old model
        weights = {
            name: float(value) for name in ("alpha", "beta") if (value := getattr(self, name)) is not None
        }
        if weights and self.recipe != "paper":
            raise InputError('alpha and beta belong to recipe="paper"; the default recipe sets its own')
        table, genes = annotated.sample_table(X), None
        if annotated.is_anndata(X):
            genes = annotated.gene_names(X)
            X = annotated.matrix(X)
        batch_column = batch if isinstance(batch, str) else None
        X = _blanked(X, batch_column)
        encoder = Encoder.fit(X)
        x, missing = encoder(X)
        validate_data(self, X if hasattr(X, "shape") else np.asarray(X), skip_check_array=True)
        task = Task(
            x,
            encoder.levels,
            missing,
            PartialLabels.read(partial_labels, x.shape[0], None if table is None else table.index),
            k=None if self.n_clusters == "auto" else int(self.n_clusters),
            graph=None if graph is None else affinity.checked(graph, x.shape[0]),
            each_column=self.scale,
            neighbours=self.n_neighbors,
            resamples=self.n_resamples,
            seed=check_random_state(self.random_state).randint(2**31),
        )
        correction = None
        with progress.bar(
            fit.STAGES + self.n_resamples + int(batch is not None), bool(self.verbose)
        ) as begin:
            task = dataclasses.replace(task, progress=begin)
            if batch is not None:
                batch = batches.read(batch, x.shape[0], table)
                correction = batches.Correction.fit(task, batch)
                task = correction.applied(task, batch)
            grouping = paper.fit(task, weights) if self.recipe == "paper" else fit.fit(task)
        if correction:  # the centres are in the user's units
            usual = grouping.outlier_scores <= _GROSS_SCORE
            centres = matrix.means(x, grouping.labels, len(grouping.names), usual)
            grouping = dataclasses.replace(grouping, centres=centres, missing=missing)
        names = getattr(self, "feature_names_in_", genes)
        source = Source(
            self.n_features_in_,
            None if names is None else list(names),
            batch_column=batch_column,
            digest=_digest(x),
        )
        self._adopt(source, encoder, correction, grouping)
        if not self.converged_:
            message = (
                f"RBSMF ran out of steps after {self.n_iter_}, so V and S only nearly meet their constraints"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        if self.choice_ and self.choice_.capped:
            message = (
                f"k = {self.n_clusters_} is the most that is tried here; give n_clusters if there are more"
            )
            warnings.warn(message, stacklevel=3)
        return self

    def fit_transform(self, X: Any, y: Any = None, **options: Any) -> np.ndarray:
        """`fit`, and then `transform` of the same samples."""
        return self.fit(X, y, **options).transform(X, batch=options.get("batch"))

    def _adopt(
        self, source: Source, encoder: Encoder, correction: batches.Correction | None, grouping: Grouping
    ) -> Self:
        self._encoder, self._correction, self._grouping = encoder, correction, grouping
        self.batches_ = correction and correction.names
        self.source_ = source
        self.n_features_in_ = source.count
        if source.names is not None:
            self.feature_names_in_ = np.array(source.names, object)
        self.n_clusters_ = self._n_features_out = len(grouping.names)
        self.cluster_names_ = np.array(grouping.names, object)
        self.cluster_centers_ = grouping.centres
        self.cluster_stability_ = grouping.cluster_stability
        self.labels_ = grouping.labels
        self.start_labels_ = grouping.start_labels
        self.alternatives_ = grouping.alternatives
        self.confidence_ = grouping.confidence
        self.outlier_scores_ = grouping.outlier_scores
        self.outlier_threshold_ = grouping.predictor.ordinary_score
        self.sample_stability_ = grouping.sample_stability
        self.residuals_ = grouping.residuals
        self.n_iter_ = len(grouping.residuals)
        self.converged_ = grouping.converged
        self.structured_ = grouping.structured
        self.choice_ = grouping.choice
        self.n_missing_ = grouping.missing
        return self

    @property
    def candidates_(self) -> "pd.DataFrame":
        """A row for each candidate, the winner first."""
        import pandas as pd

        check_is_fitted(self)
        columns = [field.name for field in dataclasses.fields(Standing)]
        table = pd.DataFrame(map(vars, self._grouping.standings), columns=columns)
        return table.astype({"alternative": "Int64"})

    @property
    def _coordinates(self) -> Coordinates:
        check_is_fitted(self)
        if self._grouping.coordinates is None:
            raise AttributeError(
                "this model was saved without its samples; save(path, samples=True) keeps them"
            )
        return self._grouping.coordinates

    @property
    def graph_(self) -> sparse.csr_array:
        """S: n×n, symmetric, with rows that sum to 1. Its last projection runs on first use."""
        return self._coordinates.graph.projected

    @property
    def embedding_(self) -> np.ndarray:
        """Each sample's coordinates in the winner's view. An outlier has those of its nearest sample."""
        return self._coordinates.points[self._coordinates.graph.places]

    @property
    def indicator_(self) -> np.ndarray:
        """V, n×k."""
        return self._coordinates.indicator

    def neighbours(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The learned links and their lengths in `embedding_`, both n×n, for tools such as scanpy's UMAP.

        They only join neighbours. `graph_` may also join distant samples, so that each row can sum to 1.
        """
        return neighbour_graph.of(self._coordinates, self.labels_)

    def encode(self, X: Any) -> tuple[Matrix, list[str]]:
        """`X` as numbers in its own units, and the names of those columns, as in `cluster_centers_`."""
        x = self._encode(X)[0]
        columns = getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)])
        return x, self._encoder.names(list(columns))

    def unseen_categories(self, X: Any) -> dict[Any, list[str]]:
        """The values in each text column of `X` that the fit never saw. They count as missing."""
        check_is_fitted(self)
        return self._encoder.unseen(_blanked(X, self.source_.batch_column))

    @property
    def spellings_(self) -> list[str]:
        """How each column is read, such as "categories" or "dates with the day first"."""
        check_is_fitted(self)
        return list(map(self._encoder.spelling, range(self.n_features_in_)))

    def _encode(self, X: Any) -> tuple[Matrix, int]:
        check_is_fitted(self)
        if annotated.is_anndata(X):
            genes = self.source_.file_names or self.source_.names
            X = annotated.matrix(X, genes)
            if genes:
                return self._encoder(X)
        X = X if hasattr(X, "shape") else np.asarray(X)
        if len(X.shape) == 2:  # otherwise the encoder's message is the clearer one
            validate_data(self, X, reset=False, skip_check_array=True)
        return self._encoder(_blanked(X, self.source_.batch_column))

    def _corrected(self, X: Any, batch: Any) -> tuple[Matrix, bool]:
        """`X` as the recipe saw its data, and whether a cell of that is missing."""
        x, missing = self._encode(X)
        if self._correction is None:
            if batch is not None:
                raise InputError("this model knows no batches; fit it with batch=, even if there is only one")
            return x, missing > 0
        if batch is None:
            raise InputError("this model was fitted with batches; give batch=, with a new name for a new one")
        x = self._correction(x, batches.read(batch, x.shape[0], annotated.sample_table(X)))
        return x, bool(np.isnan(matrix.stored(x)).any())

    @threads.managed(_THREADS, uses_jax=False)
    def transform(self, X: Any, *, batch: Any = None) -> np.ndarray:
        """Soft memberships, n×k: rows sum to 1 and peak at the predicted cluster."""
        x, missing = self._corrected(X, batch)
        return self._grouping.predictor.place(x, missing)[0].astype(x.dtype)

    @threads.managed(_THREADS, uses_jax=False)
    def predict(self, X: Any, *, batch: Any = None) -> np.ndarray:
        """The cluster of each sample, by the vote of the prototypes near it.

        A model that was fitted with batches needs `batch` too. Give all of a new batch in one call.
        """
        x, missing = self._corrected(X, batch)
        return self._grouping.predictor.place(x, missing)[0].argmax(axis=1)

    @threads.managed(_THREADS, uses_jax=False)
    def assess(self, X: Any, *, batch: Any = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The cluster, the confidence and the outlier score of each sample."""
        x, missing = self._corrected(X, batch)
        return self._grouping.predictor.assess(x, missing)

    def describe(self, X: Any, labels: Any = None, *, top: int = 10, batch: Any = None) -> "pd.DataFrame":
        """What sets each cluster apart: a row for each of its `top` features, in the units of `X`.

        The fitted data goes by `labels_`, and other data by `predict`, unless you give other `labels`.
        docs/answers.md explains the columns.
        """
        import pandas as pd

        from rbsmf_jax.recipe import profiles

        x, own, scores = self._answers(X, batch)
        if isinstance(labels, pd.Series) and (ids := annotated.sample_table(X)) is not None:
            labels = matched(labels, ids.index, "labels").infer_objects()
        if labels is None:
            names, codes = self.name_clusters(np.arange(self.n_clusters_)), own
        elif np.shape(labels) == own.shape and not np.any(pd.isna(labels)):
            names, codes = np.unique(labels, return_inverse=True)
        else:
            raise InputError(f"labels must have an entry for each of {len(own)} samples, and no blank")
        table = profiles.of_clusters(x, self._legend(X), codes, scores <= _GROSS_SCORE, top)
        return table.assign(cluster=names[table["cluster"]])

    def describe_outliers(
        self, X: Any, *, threshold: float | None = None, batch: Any = None
    ) -> "pd.DataFrame":
        """The samples that score above `threshold`, farthest first, each with its most unusual feature."""
        from rbsmf_jax.recipe import profiles

        x, labels, scores = self._answers(X, batch)
        rows = np.flatnonzero(scores > (self.outlier_threshold_ if threshold is None else threshold))
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        scaler = self._grouping.predictor.imputer.scaler
        if self._correction and self._correction.width:  # that one is of coordinates
            scaler = self._correction.view.scaler
        corrected = None
        if self._correction and self._correction.columns and batch is not None:
            moved = self._corrected(X, batch)[0]
            corrected = profiles.Corrected(moved[rows], self._grouping.predictor.centres)
        table = profiles.of_outliers(
            x[rows], self._legend(X), labels[rows], self.cluster_centers_, scaler, corrected
        )
        table = table.assign(row=rows, cluster=self.name_clusters(labels[rows]), score=scores[rows])
        return table[["row", "cluster", "score", "feature", "value", "usual"]]

    def name_clusters(self, labels: np.ndarray) -> np.ndarray:
        """The clusters' names where known labels gave them any, and else these numbers."""
        numbered = list(self.cluster_names_) == list(map(str, range(self.n_clusters_)))
        return labels if numbered else self.cluster_names_[labels]

    def _answers(self, X: Any, batch: Any) -> tuple[Matrix, np.ndarray, np.ndarray]:
        """`X` encoded, with its clusters and outlier scores: the fit's own if it is the fitted data."""
        x = self._encode(X)[0]
        if _digest(x) == self.source_.digest:
            return x, self.labels_, self.outlier_scores_
        labels, _, scores = self.assess(X, batch=batch)
        return x, labels, scores

    def _legend(self, X: Any) -> "Legend":
        from rbsmf_jax.recipe.profiles import Legend

        count = self.n_features_in_
        names = self.source_.file_names or self.source_.names or range(count)
        levels = self._encoder.levels_as_typed(_blanked(X, self.source_.batch_column))
        return Legend(names, levels or [[]] * count, self.spellings_)

    def save(self, path: str | os.PathLike[str], *, samples: bool = False) -> None:
        """Writes the fitted model as one `.npz` file, with no pickle.

        It holds no single sample's values or coordinates, unless `samples` asks to keep `embedding_`,
        `indicator_` and `graph_`, from which the data can be rebuilt.
        """
        check_is_fitted(self)
        seed = self.random_state if isinstance(self.random_state, numbers.Integral) else None
        params = self.get_params() | {"random_state": seed}
        rbsmf_file.save(
            path, Saved(params, self.source_, self._encoder, self._correction, self._grouping), samples
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The model that `save` wrote, in this or any earlier release."""
        saved = rbsmf_file.load(path)
        return cls(**saved.params)._adopt(saved.source, saved.encoder, saved.correction, saved.grouping)


def _blanked(X: Any, batch_column: str | None) -> Any:
    """A DataFrame with zeros for its batches, which are no feature. Other data stays as it is."""
    if batch_column is None or batch_column not in getattr(X, "columns", ()):
        return X
    return X.assign(**{batch_column: 0})


def _digest(x: Matrix) -> str:
    """A hash of all rows, by which a model knows the data that it was fitted on."""
    hashes = sampling.fingerprints(x)
    return hashlib.sha256(hashes.tobytes() + str(x.shape).encode()).hexdigest()


def count_uncorrected(batch: Any, known: list[str]) -> int:
    """How many samples are in new batches that are too small to be measured."""
    names, sizes = np.unique(batches.read(batch, len(batch)), return_counts=True)
    return int(sizes[(sizes < RECIPE.prototype_rows) & ~np.isin(names, known)].sum())


def are_known(partial_labels: Any) -> np.ndarray:
    """Whether `fit` takes each of these partial labels for a known one."""
    return PartialLabels.read(partial_labels, len(partial_labels)).codes >= 0
