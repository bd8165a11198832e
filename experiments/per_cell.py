"""RobustNMF's model, with Hx on each cell, as a clustering model with the start and the labels of `nmf`."""

import dataclasses

import jax

from rbsmf_jax import Problem
from rbsmf_jax.models import factors, robust_nmf
from rbsmf_jax.pytree import Scalar, record, static

USES_GRAPH = False
NON_NEGATIVE = True


@record
class Params:
    tol: Scalar = 1e-4
    max_steps: int = static(1000)


@record
class State:
    fit: robust_nmf.State
    key: jax.Array
    """For the final k-means."""


def init(key: jax.Array, problem: Problem, params: Params) -> State:
    first = factors.start(key, problem)
    start = robust_nmf.Product(first.indicator, first.centroids)
    return State(robust_nmf.init(key, problem, robust_nmf.Params(start=start)), first.key)


def step(state: State, problem: Problem, params: Params) -> State:
    return dataclasses.replace(state, fit=robust_nmf.step(state.fit, problem, robust_nmf.Params()))


def objective(state: State, problem: Problem, params: Params) -> jax.Array:
    return robust_nmf.objective(state.fit, problem, robust_nmf.Params())


def residual(state: State, problem: Problem, params: Params) -> jax.Array:
    return state.fit.change


def labels(state: State) -> jax.Array:
    found = state.fit.factors
    return factors.labels(factors.Factors(found.components, found.usage, state.key, state.fit.change))
