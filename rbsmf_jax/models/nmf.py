"""NMF with any loss of the samples' residuals: plain NMF (L2), ℓ2,1-NMF (L21) and Hx-NMF (Hx).

    min  Σ Φ(‖x_i − U v_i‖)  over U, V ≥ 0

`step` is Lee and Seung's update with Algorithm 1's weights (Wang, He, Jiang and Li, eqs. 24–27).
"""

import jax

from rbsmf_jax.losses import L2, Loss, sample_weights
from rbsmf_jax.models import factors
from rbsmf_jax.models.factors import Factors as State
from rbsmf_jax.models.factors import labels, residual
from rbsmf_jax.numerics import rows
from rbsmf_jax.numerics.linalg import row_norms
from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import Scalar, cast, record, static

__all__ = ["Params", "State", "init", "labels", "objective", "residual", "step", "weights"]

USES_GRAPH = False
TAKES_START = True
TAKES_WEIGHTS = True
NON_NEGATIVE = True


@record
class Params:
    tol: Scalar = 2e-3
    """The relative change in the factors that ends a fit."""
    loss: Loss = L2()
    """Φ. The objective never rises if Φ(√s) is concave in s, as it is for L2, L21 and Hx."""
    inner_steps: int = static(4)
    """Updates of each factor per pass over X (Gillis and Glineur 2012). The paper has 1."""
    max_steps: int = static(1000)


def weights(state: State, problem: Problem, params: Params) -> jax.Array:
    """Each row's weight in the next step (eq. 26); an outlier's is small."""
    loss = cast(params.loss, problem.x.dtype)
    each = sample_weights(loss, row_norms(state.misfit(problem.x)), problem.weights)
    return rows.weigh(each, problem.weights)


def init(key: jax.Array, problem: Problem, params: Params) -> State:
    """Starts near a k-means partition."""
    return factors.start(key, problem)


def step(state: State, problem: Problem, params: Params) -> State:
    """Updates V, where a sample's weight cancels (eq. 25), and then U (eq. 24)."""
    x, u = problem.x, state.centroids
    v = factors.update_indicator(x, u, state.indicator, times=params.inner_steps)
    w = problem.weights if type(params.loss) is L2 else weights(state.moved_to(u, v), problem, params)
    return state.moved_to(factors.update_centroids(x, u, v, w, times=params.inner_steps), v)


def objective(state: State, problem: Problem, params: Params) -> jax.Array:
    """The loss, summed over the samples."""
    loss = cast(params.loss, problem.x.dtype)
    return rows.total(loss.value(row_norms(state.misfit(problem.x))), problem.weights)
