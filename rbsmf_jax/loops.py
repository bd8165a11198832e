"""A loop that stops early and still has a gradient."""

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


def repeat(body: Callable[[T], T], carry: T, *, until: Callable[[T], jax.Array], at_most: int) -> T:
    """Applies `body` until the carry satisfies `until`.

    A `while_loop` has no reverse derivative, so this is a `fori_loop` that skips its finished rounds.
    Under `vmap` the rounds run while any lane needs them, and each lane ends exactly as it would alone.
    """

    def one_round(_: jax.Array, carry: T) -> T:
        busy = ~until(carry)

        def advance(old: T) -> T:
            return jax.tree.map(lambda a, b: jnp.where(busy, a, b), body(old), old)

        return lax.cond(_in_any_lane(busy), advance, lambda old: old, carry)

    return lax.fori_loop(0, at_most, one_round, carry)
