"""RMNMF: robust manifold NMF (Huang, Nie, Huang and Ding 2014).

    min  Σ ‖x_i − U v_i‖ + α Tr(VᵀLV)  over U, and V ≥ 0 with VᵀV = I

This is RBSMF with the ℓ2,1 loss and a fixed graph, so only the defaults differ. `beta` has no effect.
"""

from rbsmf_jax.graphs import Projection
from rbsmf_jax.losses import L21, Loss
from rbsmf_jax.models import rbsmf
from rbsmf_jax.models.rbsmf import State, init, labels, objective, residual, step
from rbsmf_jax.pytree import record, static

__all__ = ["Params", "State", "init", "labels", "objective", "residual", "step"]

USES_GRAPH = True
TAKES_START = True
TAKES_WEIGHTS = True
NON_NEGATIVE = False


@record
class Params(rbsmf.Params):
    loss: Loss = L21()
    projection: Projection | None = static(None)
