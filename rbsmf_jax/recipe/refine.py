"""RBSMF on the winner's view and graph, from its partition."""

import dataclasses
import zlib
from typing import Any, Self

import jax
import numpy as np
from scipy import sparse

from rbsmf_jax.driver import Result, Status
from rbsmf_jax.models import rbsmf
from rbsmf_jax.recipe import affinity, matrix, padding, shapes
from rbsmf_jax.support.errors import InputError


@dataclasses.dataclass(frozen=True)
class Factorization:
    """The end of an RBSMF fit to some points."""

    labels: np.ndarray
    indicator: np.ndarray
    learned: sparse.csr_array
    """S, before its last projection."""
    residuals: np.ndarray
    converged: bool

    @classmethod
    def of(cls, result: Result, indicator: Any, learned: sparse.csr_array, n: int, k: int) -> Self:
        """A result without its padding."""
        if int(result.status) == Status.NOT_FINITE:
            raise InputError("the factorization did not stay finite on this data")
        indicator = np.asarray(indicator)[:n, :k]
        return cls(
            labels=indicator.argmax(axis=1),
            indicator=indicator,
            learned=learned,
            residuals=np.asarray(result.residuals)[: int(result.steps)],
            converged=int(result.status) == Status.CONVERGED,
        )


def factorize(
    points: np.ndarray, counts: np.ndarray, graph: sparse.csr_array, start: np.ndarray, held: np.ndarray
) -> Factorization:
    """RBSMF on points that stand for `counts` samples each. The `held` ones keep their starting cluster."""
    n, k = len(points), int(start.max()) + 1
    problem = _on_device(points, counts, graph, start, held)
    if padding.is_sharded(problem) and jax.process_count() > 1:
        _check_processes_agree(start)
    result = padding.solve_rbsmf(problem, rbsmf.Params.label_free(float(counts.sum()), k))
    indicator, weights = result.state
    learned = affinity.from_edges(problem.graph.with_weights(weights), n)
    fitted = Factorization.of(result, indicator, learned, n, k)
    return dataclasses.replace(fitted, labels=np.where(held, start, fitted.labels))


def _on_device(
    points: np.ndarray, counts: np.ndarray, graph: sparse.csr_array, start: np.ndarray, held: np.ndarray
) -> Any:
    """The padded problem, with a median residual of 1. None of it stays on the host."""
    edges = affinity.to_edges(_between_copies(graph, counts), padding.rows_for(len(points)))
    edges = padding.with_copies(edges, shapes.pad(counts.astype(np.float32), edges.n))
    typical = np.float32(matrix.misfits(points, counts, start)[1])
    problem = padding.padded(points / typical, counts, int(start.max()) + 1, start, held, least_columns=64)
    return jax.device_put(dataclasses.replace(problem, graph=edges))


def _check_processes_agree(start: np.ndarray) -> None:
    from jax.experimental.multihost_utils import process_allgather

    if len(np.unique(process_allgather(np.uint32(zlib.crc32(start.tobytes()))))) > 1:
        raise InputError("under jax.distributed, every process must fit the same data with one random_state")


def _between_copies(graph: sparse.csr_array, counts: np.ndarray) -> sparse.csr_array:
    """H as `Problem.weights` reads it: the weight between two single samples, with degrees near 1."""
    walk = affinity.normalised(graph)
    if counts.max() == 1:
        return walk
    loops, shrink = walk.diagonal(), sparse.diags_array(counts**-0.5)
    between = shrink @ (walk - sparse.diags_array(loops)) @ shrink
    return sparse.csr_array(between + sparse.diags_array(loops / (counts - 1).clip(1)), dtype=np.float32)
