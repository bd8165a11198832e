"""What a fit keeps, and what it does for new samples. It holds no sample's values."""

import dataclasses
from typing import Any

import jax
import numpy as np
from jax import lax
from scipy import sparse

from rbsmf_jax.models import robust_nmf
from rbsmf_jax.models.misfits import Band, Scales
from rbsmf_jax.models.robust_nmf import Params, Product, State
from rbsmf_jax.numerics.cells import AllCells, Block
from rbsmf_jax.numerics.linalg import row_norms
from rbsmf_jax.numerics.nonnegative import quotient
from rbsmf_jax.problem import Problem
from rbsmf_jax.recipe.matrix import Matrix, with_values
from rbsmf_jax.recipe.parts import together
from rbsmf_jax.recipe.parts.settings import Settings
from rbsmf_jax.recipe.parts.storage import Storage, extended, padded, used_slots

FIRST_STEPS, FURTHER_STEPS, SETTLED = 20, 80, 1e-3
"""A new sample gets the further steps only if the last of the first still moved it by this share. So its
usage does not depend on the others in its batch."""

RELAXATION = 1.5


@dataclasses.dataclass(frozen=True)
class Parts:
    storage: Storage
    components: np.ndarray
    """H, r×m, in the data's own units. The other arrays are for X / `storage.unit`."""
    typical_usage: np.ndarray
    """Where a new sample starts, and where one with no observed cell stays."""
    scales: Scales
    band: Band | None

    def usage(self, x: Matrix, settings: Settings) -> np.ndarray:
        """W for these rows, in their own units."""
        start = np.broadcast_to(self.typical_usage, (x.shape[0], len(self.typical_usage)))
        usage, moves = self._improved(x, start, settings, FIRST_STEPS)
        if len(moving := np.flatnonzero(moves > SETTLED)):
            usage[moving], _ = self._improved(x[moving], usage[moving], settings, FURTHER_STEPS)
        return usage.astype(x.dtype) * self.storage.root

    def _improved(
        self, x: Matrix, usage: np.ndarray, settings: Settings, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        n, rank = usage.shape
        usage, moves = jax.device_get(_usage(*self._posed(x, usage, settings), steps))
        return usage[:n, :rank].copy(), moves[:n]

    def weights(self, x: Matrix, usage: np.ndarray, settings: Settings) -> Matrix:
        """The weight of each cell. For sparse `x`, of each stored one."""
        weights = np.asarray(_cell_weights(*self._posed(x, usage / self.storage.root, settings)))
        if not isinstance(x, np.ndarray) and self.storage.stays_sparse(x):
            return with_values(x, weights[used_slots(x.indptr, weights.shape)])
        weights = weights[: x.shape[0], : x.shape[1]].copy()
        return sparse.csr_array(weights) if sparse.issparse(x) else weights

    def _posed(self, x: Matrix, usage: np.ndarray, settings: Settings) -> tuple[Problem, Params]:
        cells = self.storage.cells(x, settings.misfit.is_robust)
        width = together.width(usage.shape[1])
        n, m = cells.shape
        components = padded(self.components.T / self.storage.root, m, width)
        start = Product(padded(usage, n, width), components)
        held = {"start": start, "scales": extended(self.scales, m), "band": extended(self.band, m)}
        params = settings.params(x.shape, self.storage.unit, relaxation=RELAXATION, **held)
        return together.posed(cells), params


@together.program
def _usage(problem: Problem, params: Params, steps: int) -> tuple[jax.Array, jax.Array]:
    """W, and how far the last step moved each row, relative to its size."""

    def one_step(_: int, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
        return robust_nmf.step(carry[0], problem, params), carry[0].factors.usage

    first = robust_nmf.init(together.NO_KEY, problem, params)
    last, before = lax.fori_loop(0, steps, one_step, (first, first.factors.usage))
    usage, lengths = last.factors.usage, row_norms(last.factors.components.T)
    return usage, quotient(row_norms((usage - before) * lengths), row_norms(usage * lengths))


@together.program
def _cell_weights(problem: Problem, params: Params) -> jax.Array:
    cells: Any = problem.x
    side = Block(cells.values, by_column=False) if isinstance(cells, AllCells) else cells.by_row
    state = robust_nmf.init(together.NO_KEY, problem, params)
    settled = dataclasses.replace(state, scales=params.scales or state.scales)
    return robust_nmf.cell_weights(settled, problem, params, side)
