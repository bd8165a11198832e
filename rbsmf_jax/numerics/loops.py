"""Skipping work in a way that survives `grad` and `vmap`."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

T = TypeVar("T")
_Progress = tuple[Any, jax.Array]
"""A carry, and the rounds it may still take."""


@jax.custom_batching.custom_vmap
def _in_any_lane(flag: jax.Array) -> jax.Array:
    """`flag` itself; under `vmap`, one flag for all lanes, which keeps a `cond` a real branch."""
    return flag


@_in_any_lane.def_vmap
def _reduce_lanes(axis_size: int, batched: list[bool], flags: jax.Array) -> tuple[jax.Array, bool]:
    return _in_any_lane(flags.any()), False


@jax.custom_batching.custom_vmap
def _own_lane(flag: jax.Array) -> jax.Array:
    """Inside the branch that `flag` chose: a constant that compiles away, or each lane's own flag."""
    return jnp.ones_like(flag)


@_own_lane.def_vmap
def _keep_lanes(axis_size: int, batched: list[bool], flags: jax.Array) -> tuple[jax.Array, bool]:
    return flags, True


def when(flag: jax.Array, change: Callable[[T], T], value: T) -> T:
    """`change(value)` if `flag`, else `value`. Under `vmap` the work is skipped unless some lane needs it."""

    def changed(old: T) -> T:
        return jax.tree.map(lambda a, b: jnp.where(_own_lane(flag), a, b), change(old), old)

    return lax.cond(_in_any_lane(flag), changed, lambda old: old, value)


def while_loop(running: Callable[[T], jax.Array], body: Callable[[T], T], carry: T) -> T:
    """`lax.while_loop`, which under `vmap` copies the whole carry in every round to hold finished lanes.

    Here the inner loop lets every lane move until one finishes, so only the outer loop makes such copies.
    """

    def until_one_finishes(first: T) -> T:
        was_running = running(first)
        return lax.while_loop(lambda now: ~_in_any_lane(was_running & ~running(now)), body, first)

    return lax.while_loop(running, until_one_finishes, carry)


def repeat(body: Callable[[T], T], carry: T, *, until: Callable[[T], jax.Array], at_most: int) -> T:
    """Applies `body` until the carry satisfies `until`.

    A `while_loop` has no reverse derivative, so this is a `fori_loop` that skips its finished rounds, whole
    blocks at a time. Under `vmap` each lane ends exactly as it would alone.
    """

    def left(carry: T, rounds: jax.Array | int) -> _Progress:
        return carry, jnp.where(until(carry), 0, rounds).astype(jnp.int32)

    def one_round(progress: _Progress) -> _Progress:
        return left(body(progress[0]), progress[1] - 1)

    def times(count: int, advance: Callable[[_Progress], _Progress]) -> Callable[[_Progress], _Progress]:
        return lambda first: lax.fori_loop(0, count, lambda _, now: when(now[1] > 0, advance, now), first)

    size = math.isqrt(at_most) if at_most > 16 else 1
    block = times(size, one_round) if size > 1 else one_round
    return times(-(-at_most // size), block)(left(carry, at_most))[0]
