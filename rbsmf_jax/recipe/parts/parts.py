"""What a fit keeps, and what it does for new samples. It holds no sample's values."""

import dataclasses
from typing import Any

import jax
import numpy as np
from scipy import sparse

from rbsmf_jax.driver import solve
from rbsmf_jax.models import robust_nmf
from rbsmf_jax.models.misfits import Band, Scales
from rbsmf_jax.models.robust_nmf import Params, Product
from rbsmf_jax.numerics import xla
from rbsmf_jax.numerics.cells import AllCells, Block
from rbsmf_jax.problem import Problem
from rbsmf_jax.recipe.matrix import Matrix, with_values
from rbsmf_jax.recipe.parts import together
from rbsmf_jax.recipe.parts.settings import Settings
from rbsmf_jax.recipe.parts.storage import Storage, extended, padded, used_slots

STEPS, RELAXATION = 60, 1.5
"""Every new sample gets the same steps, so that its usage does not depend on the others in its batch."""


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
        shape = (x.shape[0], len(self.typical_usage))
        problem, params = self._posed(x, np.broadcast_to(self.typical_usage, shape), settings)
        return np.asarray(_usage(problem, params))[: shape[0], : shape[1]].astype(x.dtype) * self.storage.root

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
        start = Product(*jax.device_put((padded(usage, n, width), components)))
        held = {"start": start, "scales": extended(self.scales, m), "band": extended(self.band, m)}
        steps = {"relaxation": RELAXATION, "max_steps": STEPS, "tol": 0.0}
        return together.posed(cells), settings.params(x.shape, self.storage.unit, **held, **steps)


@xla.quickly_compiled
def _usage(problem: Problem, params: Params) -> jax.Array:
    return solve(robust_nmf, together.NO_KEY, problem, params).state.factors.usage


@xla.quickly_compiled
def _cell_weights(problem: Problem, params: Params) -> jax.Array:
    cells: Any = problem.x
    side = Block(cells.values, by_column=False) if isinstance(cells, AllCells) else cells.by_row
    state = robust_nmf.init(together.NO_KEY, problem, params)
    settled = dataclasses.replace(state, scales=params.scales or state.scales)
    return robust_nmf.cell_weights(settled, problem, params, side)
