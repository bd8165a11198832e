"""Every workaround for XLA's CPU backend. Each function's first line says what it computes, and the rest why
the plain expression will not do; when that stops being true, the plain expression can replace it.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core
from jaxlib.version import __version_info__ as jaxlib_release

CACHE_BLOCK = 256
"""Rows of a graph whose gathered neighbours fit in the cache together."""


def quickly_compiled(
    function: Callable[..., Any], optimisation: int = 3, frugal: bool = False
) -> Callable[..., Any]:
    """`jax.jit(function)`, for an outermost call. The older emitters compile three times faster.

    XLA refuses an option that it does not know, so only the release on which this was measured gets them.
    """
    options: dict[str, Any] = {"xla_cpu_use_fusion_emitters": False, "xla_cpu_prefer_vector_width": 512}
    if frugal:  # an order of operations that needs a quarter less memory
        options["xla_cpu_scheduler_type"] = "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"
    if optimisation < 3:  # LLVM's level
        options["xla_backend_optimization_level"] = optimisation
    return jax.jit(function, compiler_options=options if jaxlib_release[:2] == (0, 10) else None)


def transposed(a: jax.Array) -> jax.Array:
    """`a.T`, as a copy. The fast kernels for a product take no transposed left operand."""
    return lax.optimization_barrier(a.T)


def unfolded(constant: jax.Array) -> jax.Array:
    """`constant`. Otherwise the compiler evaluates all that follows from it, and takes seconds to."""
    return lax.optimization_barrier(constant)


def not_overwritten(a: jax.Array) -> jax.Array:
    """`a`, whose memory the next kernel cannot reuse. The older emitters vectorise no kernel that does."""
    return lax.optimization_barrier(a.ravel()).reshape(a.shape)


def minus_product(x: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
    """`x - a @ b`. The twos cancel exactly; without them the kernel for the difference is 6× slower."""
    return x - 2 * jnp.matmul(a, b / 2, precision=lax.Precision.HIGHEST)


def squared_norm(a: jax.Array) -> jax.Array:
    """`sum(a**2)`, as a product, which is quicker than a reduction for a small matrix."""
    return jnp.matmul(a.ravel(), a.ravel(), precision=lax.Precision.HIGHEST)


def peak(x: jax.Array) -> jax.Array:
    """`abs(x).max()`, with no gradient.

    Positive floats are ordered as their bits are, and a CPU compares integers several times faster.
    """
    flat, integer = lax.stop_gradient(x).ravel(), jnp.dtype(f"int{8 * x.dtype.itemsize}")
    signs, zero = (flat.view(integer), (-flat).view(integer)), jnp.zeros((), integer)
    tops = lax.reduce(signs, (zero, zero), lambda a, b: (lax.max(a[0], b[0]), lax.max(a[1], b[1])), (0,))
    return lax.max(*tops).view(x.dtype)


def any_of_each(a: jax.Array, b: jax.Array) -> tuple[jax.Array, jax.Array]:
    """`a.any(), b.any()` for two vectors, in one kernel instead of several."""
    return lax.reduce((a, b), (False, False), lambda p, q: (p[0] | q[0], p[1] | q[1]), (0,))


def median(x: jax.Array) -> jax.Array:
    """`jnp.median` of a vector, in a fraction of its time to compile."""
    ordered = jnp.sort(x)
    return (ordered[(len(x) - 1) // 2] + ordered[len(x) // 2]) / 2


@jax.custom_jvp
def positive_totals(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The sum and the number of each row's positive entries.

    One pass stores nothing. The count runs in integers, since with two floats the pass is not vectorised.
    """
    out = x <= 0
    terms, zeros = (jnp.where(out, 0, x), (~out).astype(jnp.int32)), (jnp.zeros((), x.dtype), jnp.int32(0))
    sums, counts = lax.reduce(terms, zeros, lambda a, b: (a[0] + b[0], a[1] + b[1]), (1,))
    return sums, counts.astype(x.dtype)


@positive_totals.defjvp
def _positive_totals_jvp(primals: tuple[jax.Array], tangents: tuple[jax.Array]) -> tuple[Any, Any]:
    change = jnp.where(primals[0] > 0, tangents[0], 0).sum(axis=1)
    return positive_totals(*primals), (change, jnp.zeros_like(change))


@jax.custom_jvp
def row_sums_of_each(a: jax.Array, b: jax.Array) -> tuple[jax.Array, jax.Array]:
    """`a.sum(axis=1), b.sum(axis=1)`, in one pass that stores neither."""
    zero = jnp.zeros((), a.dtype)
    return lax.reduce((a, b), (zero, zero), lambda p, q: (p[0] + q[0], p[1] + q[1]), (1,))


@row_sums_of_each.defjvp
def _row_sums_jvp(primals: tuple[jax.Array, ...], tangents: tuple[jax.Array, ...]) -> tuple[Any, Any]:
    return row_sums_of_each(*primals), tuple(tangent.sum(axis=1) for tangent in tangents)


def take(values: jax.Array, rows: jax.Array) -> jax.Array:
    """`values[rows]` for rows in range, without the checks that keep a gather from fusing."""
    return jnp.asarray(values).at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


@jax.jit
def combine_rows(v: jax.Array, weights: jax.Array, rows: jax.Array) -> jax.Array:
    """`einsum("is,isk->ik", weights, v[rows])`. One gather per slot fuses into a pass that stores nothing."""
    slots = range(rows.shape[1])
    return functools.reduce(jnp.add, (weights[:, s, None] * take(v, rows[:, s]) for s in slots))


def map_in_blocks(function: Callable[[Any], jax.Array], rows: Any) -> jax.Array:
    """`vmap(function)(rows)`, a block at a time, so that what `function` gathers stays in the cache."""
    return lax.map(function, rows, batch_size=CACHE_BLOCK)


def deadlocks_in_batches(function: Callable[[Any], Any], argument: Any) -> bool:
    """Whether `vmap(function)` must not run on several devices at once.

    A batched LAPACK call waits for threads of the pool that it runs in, so two at once can hold them all.
    """
    routines = [value for value in vars(lax.linalg).values() if isinstance(value, core.Primitive)]

    def calls_lapack(jaxpr: core.Jaxpr) -> bool:
        own = any(equation.primitive in routines for equation in jaxpr.eqns)
        return own or any(calls_lapack(inner) for inner in core.subjaxprs(jaxpr))

    return jax.default_backend() == "cpu" and calls_lapack(jax.make_jaxpr(function)(argument).jaxpr)
