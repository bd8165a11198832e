"""Skipping work in a way that survives `grad` and `vmap`."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import lax

T = TypeVar("T")


@jax.custom_batching.custom_vmap
def _in_any_lane(flag: jax.Array) -> jax.Array:
    """`flag` itself; under `vmap`, one flag for all lanes, which keeps a `cond` a real branch."""
    return flag


@_in_any_lane.def_vmap
def _reduce_lanes(axis_size: int, batched: list[bool], flags: jax.Array) -> tuple[jax.Array, bool]:
    return _in_any_lane(flags.any()), False


@jax.custom_batching.custom_vmap
def _own_lane(flag: jax.Array) -> jax.Array:
    """Inside the branch that `flag` chose: a constant that compiles away, or under `vmap` each lane's flag."""
    return jnp.ones_like(flag)


@_own_lane.def_vmap
def _keep_lanes(axis_size: int, batched: list[bool], flags: jax.Array) -> tuple[jax.Array, bool]:
    return flags, True


def when(flag: jax.Array, change: Callable[[T], T], value: T) -> T:
    """`change(value)` if `flag`, else `value`. Under `vmap` the work is skipped unless some lane needs it."""

    def changed(old: T) -> T:
        return jax.tree.map(lambda a, b: jnp.where(_own_lane(flag), a, b), change(old), old)

    return lax.cond(_in_any_lane(flag), changed, lambda old: old, value)


def repeat(body: Callable[[T], T], carry: T, *, until: Callable[[T], jax.Array], at_most: int) -> T:
    """Applies `body` until the carry satisfies `until`.

    A `while_loop` has no reverse derivative, so this is a `fori_loop` that skips its finished rounds.
    Under `vmap` each lane ends exactly as it would alone.
    """

    def advance(pair: tuple[T, jax.Array]) -> tuple[T, jax.Array]:
        carry = body(pair[0])
        return carry, ~until(carry)

    return lax.fori_loop(0, at_most, lambda _, pair: when(pair[1], advance, pair), (carry, ~until(carry)))[0]
