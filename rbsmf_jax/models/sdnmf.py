"""SDNMF: NMF with the Sinkhorn distance (Qian, Hong, Cai, He and Li 2016).

    min  Σ_i [⟨T_i, C⟩ + ⟨T_i, log T_i⟩ / λ + γ KL(T_i 1 ‖ y_i) + γ KL(T_iᵀ1 ‖ x_i)] + ½αγ Tr(VᵀLV)
    over U, V ≥ 0 and transport plans T_i = diag(a_i) K diag(b_i),  with Y = VUᵀ and K = exp(−λC − 1)

C is the ℓ1 distance between pixels over its maximum. Without `Problem.image_shape` features have no order,
and any two are a distance of 1 apart. a and b are kept as logarithms, because K underflows in float32.
"""

import dataclasses
import math

import jax
import jax.numpy as jnp
from jax import lax

from rbsmf_jax.models import factors, gnmf
from rbsmf_jax.models.factors import labels, residual
from rbsmf_jax.numerics import rows, xla
from rbsmf_jax.numerics.linalg import matmul
from rbsmf_jax.problem import Problem
from rbsmf_jax.pytree import Scalar, cast, record, static

__all__ = ["Params", "State", "init", "labels", "objective", "residual", "step"]

USES_GRAPH = True
TAKES_START = True
TAKES_WEIGHTS = True
NON_NEGATIVE = True

HEADROOM = 60.0
"""The logarithm at which a row's largest scaling enters K, so that exp(−100) of it is still a float32."""


@record
class Params:
    """The authors' setting, except that they run `rounds=15`."""

    alpha: Scalar = 10.0
    """α, the weight of smoothness on the graph."""
    gamma: Scalar = 10.0
    """γ, the price of mass that is made or lost instead of moved."""
    sharpness: Scalar = 100.0
    """λ, the inverse weight of the plans' entropy."""
    tol: Scalar = 0.0
    """The relative change in the factors and the plans that ends a fit. Zero runs every step."""
    rounds: int = static(1)
    """Sinkhorn rounds per step."""
    warm: bool = static(False)
    """Go on from the last step's a, not from 1 / m. The plans then settle, and the data's pull fades."""
    max_steps: int = static(100)


@record
class State(factors.Factors):
    potentials: jax.Array
    """log a, n×m."""


def _log(a: jax.Array) -> jax.Array:
    return jnp.log(jnp.maximum(xla.not_overwritten(a), jnp.finfo(a.dtype).tiny))


def _log_kernel(logs: jax.Array, shape: tuple[int, int] | None, sharpness: Scalar) -> jax.Array:
    """log(K exp(row)) for each row. On an image K is one small kernel along each axis."""
    if shape is None:
        return jnp.logaddexp(logs, jax.nn.logsumexp(logs, axis=1, keepdims=True) - sharpness) - 1
    if shape[0] * shape[1] != logs.shape[1]:
        raise ValueError(f"image_shape {shape} does not fit rows of {logs.shape[1]} values")
    decay = sharpness / max(sum(shape) - 2, 1)
    pixels = (jnp.arange(size, dtype=logs.dtype) for size in shape)
    down, across = (jnp.exp(-decay * jnp.abs(p[:, None] - p)) for p in pixels)
    shift = lax.stop_gradient(logs.max(axis=1, keepdims=True)) - HEADROOM
    images = jnp.exp(logs - shift).reshape(-1, *shape)
    return _log(matmul(down, matmul(images, across)).reshape(logs.shape)) + (shift - 1)


def _scale(log_mass: jax.Array, other: jax.Array, problem: Problem, params: Params) -> jax.Array:
    """Half a Sinkhorn round, in logarithms: (mass / K other)^φ with φ = γλ / (1 + γλ)."""
    phi = 1 - 1 / (1 + params.gamma * params.sharpness)
    return phi * (log_mass - _log_kernel(other, problem.image_shape, params.sharpness))


def _transport(state: State, problem: Problem, params: Params) -> tuple[jax.Array, jax.Array]:
    """log a and log b after this step's rounds. As in the authors' code, they end on b, the data's side."""
    log_x, log_y = _log(problem.x), _log(matmul(state.indicator, state.centroids.T))

    def one_round(_: jax.Array, log_a: jax.Array) -> jax.Array:
        return _scale(log_y, _scale(log_x, log_a, problem, params), problem, params)

    first = state.potentials if params.warm else _flat_potentials(problem.x)
    log_a = lax.fori_loop(0, params.rounds, one_round, first)
    return log_a, _scale(log_x, log_a, problem, params)


def _flat_potentials(x: jax.Array) -> jax.Array:
    return xla.unfolded(jnp.full_like(x, -math.log(x.shape[1])))


def init(key: jax.Array, problem: Problem, params: Params) -> State:
    """Starts near a k-means partition. U's columns sum to 1, and each row of V to its sample's mass."""
    first = factors.start(key, problem)
    u = factors.ratio(first.centroids, first.centroids.sum(axis=0))
    v = first.indicator * factors.ratio(problem.x.sum(axis=1), first.indicator.sum(axis=1))[:, None]
    return State(u, v, first.key, first.change, potentials=_flat_potentials(problem.x), counts=first.counts)


def step(state: State, problem: Problem, params: Params) -> State:
    """Improves the plans, then V ← V ⊙ (RU + αWV) / (11ᵀU + αDV) and U ← U ⊙ RᵀV / 11ᵀV."""
    u, v, params = state.centroids, state.indicator, cast(params, problem.x.dtype)
    log_a, log_b = _transport(state, problem, params)
    log_moved = log_a + _log_kernel(log_b, problem.image_shape, params.sharpness)
    r = jnp.exp(log_moved - _log(matmul(v, u.T)))  # R = a ⊙ Kb / Y
    gain, cost = gnmf.smoothing(problem.require_graph(), v, params.alpha)
    v = factors.ratio(v * (matmul(r, u) + gain), u.sum(axis=0) + cost)
    weighted = rows.weigh(v, problem.weights)
    u = factors.ratio(u * matmul(weighted.T, r).T, weighted.sum(axis=0))
    moved = state.moved_to(u, v, potentials=log_a)
    # The factors can stand still while the plans move.
    drift = rows.mean(jnp.abs(log_a - state.potentials), problem.weights).mean()
    return dataclasses.replace(moved, change=jnp.maximum(moved.change, drift))


def objective(state: State, problem: Problem, params: Params) -> jax.Array:
    """The objective at the plans of the next step."""
    x, params = problem.x, cast(params, problem.x.dtype)
    y = matmul(state.indicator, state.centroids.T)
    log_a, log_b = _transport(state, problem, params)

    def side(mass: jax.Array, own: jax.Array, other: jax.Array) -> jax.Array:
        log_moved = own + _log_kernel(other, problem.image_shape, params.sharpness)
        moved = jnp.exp(log_moved)
        divergence = moved * (log_moved - _log(mass) - 1) + mass
        return rows.total(moved * (own - 0.5) / params.sharpness + params.gamma * divergence, problem.weights)

    roughness = problem.require_graph().roughness(state.indicator)
    return side(y, log_a, log_b) + side(x, log_b, log_a) + params.alpha * params.gamma / 2 * roughness
