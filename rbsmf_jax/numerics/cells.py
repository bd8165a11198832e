"""The two layouts of a matrix X ≈ WH that is factorized cell by cell. NaN marks a missing cell.

`usage` is W, n×r, and `components` is Hᵀ, m×r. A model reaches X only through `Cells.sweep` and `Side`.
"""

# mypy takes `static()` for a default, and so refuses the fields that subclasses add after it.
# mypy: disable-error-code="misc"

import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from rbsmf_jax.numerics import xla
from rbsmf_jax.numerics.linalg import cross, matmul
from rbsmf_jax.pytree import record, static

Rows = TypeVar("Rows")
"""A pytree of arrays that have one entry for each row of X."""


@record
class Side:
    """Stored cells, grouped into lines: rows of X, or columns. `cells` has the shape of `values`."""

    values: jax.Array
    by_column: bool = static()

    def stored(self) -> jax.Array:
        """Whether each entry of `values` is a cell of X, rather than an unused slot."""
        raise NotImplementedError

    def fitted(self, usage: jax.Array, components: jax.Array) -> jax.Array:
        """WH at each cell."""
        raise NotImplementedError

    def ends(self, per_row: jax.Array, per_column: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Each cell's entry of both vectors, broadcastable against `values`."""
        raise NotImplementedError

    def sums(self, cells: jax.Array) -> jax.Array:
        """The total of each line."""
        raise NotImplementedError

    def multiply(self, cells: jax.Array, factor: jax.Array) -> jax.Array:
        """For each line, Σ cell × the factor's row for the line that crosses it there."""
        raise NotImplementedError

    def unstored_squares(self, fitted: jax.Array, usage: jax.Array, components: jax.Array) -> jax.Array:
        """For each row, Σ (WH)² over the zeros that are not stored."""
        raise NotImplementedError


@record
class Block(Side):
    """Every cell of some rows."""

    def stored(self) -> jax.Array:
        return jnp.array(True)

    def fitted(self, usage: jax.Array, components: jax.Array) -> jax.Array:
        return matmul(usage, components.T)

    def ends(self, per_row: jax.Array, per_column: jax.Array) -> tuple[jax.Array, jax.Array]:
        return per_row[:, None], per_column[None, :]

    def sums(self, cells: jax.Array) -> jax.Array:
        return cells.sum(axis=0 if self.by_column else 1)

    def multiply(self, cells: jax.Array, factor: jax.Array) -> jax.Array:
        return cross(factor, cells).T if self.by_column else matmul(cells, factor)

    def unstored_squares(self, fitted: jax.Array, usage: jax.Array, components: jax.Array) -> jax.Array:
        return jnp.zeros_like(usage[:, 0])


@record
class Strips(Side):
    """The non-zero cells, in strips of one width. A line owns as many as it needs; an unused slot holds 0."""

    crossings: jax.Array
    """The line that crosses each slot, strips × width."""
    owners: jax.Array
    """The line of each strip, in rising order."""
    lines: int = static()

    def stored(self) -> jax.Array:
        return self.values != 0

    def fitted(self, usage: jax.Array, components: jax.Array) -> jax.Array:
        """A few components a pass: one gather of whole rows is 20× slower, and all at once compile slowly."""
        rank = usage.shape[1]
        size = math.gcd(rank, 4)

        def add(total: jax.Array, group: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
            for per_row, per_column in zip(*group, strict=True):
                total += jnp.multiply(*self.ends(per_row, per_column))
            return total, None

        groups = usage.T.reshape(rank // size, size, -1), components.T.reshape(rank // size, size, -1)
        return lax.scan(add, jnp.zeros_like(self.values), groups)[0]

    def ends(self, per_row: jax.Array, per_column: jax.Array) -> tuple[jax.Array, jax.Array]:
        if self.by_column:
            return xla.take(per_row, self.crossings), xla.take(per_column, self.owners)[:, None]
        return xla.take(per_row, self.owners)[:, None], xla.take(per_column, self.crossings)

    def sums(self, cells: jax.Array) -> jax.Array:
        return self._sum_strips(cells.sum(axis=1))

    def multiply(self, cells: jax.Array, factor: jax.Array) -> jax.Array:
        return self._sum_strips(xla.combine_rows(factor, cells, self.crossings))

    def unstored_squares(self, fitted: jax.Array, usage: jax.Array, components: jax.Array) -> jax.Array:
        everywhere = jnp.sum(usage * matmul(usage, cross(components, components)), axis=1)
        return jnp.maximum(everywhere - self.sums(jnp.where(self.stored(), fitted**2, 0)), 0)

    def _sum_strips(self, values: jax.Array) -> jax.Array:
        options: dict[str, Any] = {"indices_are_sorted": True, "mode": "promise_in_bounds"}
        return jax.ops.segment_sum(values, self.owners, self.lines, **options)


Visit = Callable[[Side, Side, Rows], tuple[Rows, Any]]
"""From some rows' cells, by row and by column, and their entries: new entries, and totals over those rows."""


@record
class Cells:
    """X, which stands in `Problem.x`."""

    shape: tuple[int, int] = static()
    has_missing: bool = static()
    mostly_zero: bool = static()
    """Whether a zero is the rule, and so never an outlier."""

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def dtype(self) -> Any:
        raise NotImplementedError

    def sweep(self, visit: Visit[Rows], rows: Rows) -> tuple[Rows, Any]:
        """One pass over X: every row's new entries, and the sum of the totals."""
        raise NotImplementedError


@record
class NonZeroCells(Cells):
    """Time and memory follow the non-zeros, which are stored twice."""

    by_row: Strips
    by_column: Strips

    @property
    def dtype(self) -> Any:
        return self.by_row.values.dtype

    def sweep(self, visit: Visit[Rows], rows: Rows) -> tuple[Rows, Any]:
        return visit(self.by_row, self.by_column, rows)


@record
class AllCells(Cells):
    """Every cell, in blocks that fit in the cache. Block b has rows b, b + blocks, b + 2·blocks, …"""

    values: jax.Array
    blocks: int = static(1)
    visited: int | jax.Array = 1
    """How many blocks a sweep visits. Fewer than all make an even sample, in the same compiled program."""

    @classmethod
    def of(cls, x: jax.Array) -> "AllCells":
        """A plain array as one block, in which any cell may be missing or an outlier."""
        return cls((x.shape[0], x.shape[1]), has_missing=True, mostly_zero=False, values=x)

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    def sweep(self, visit: Visit[Rows], rows: Rows) -> tuple[Rows, Any]:
        @jax.jit  # traced once, for the totals' shapes and for the loop
        def visit_block(values: jax.Array, rows: Rows) -> tuple[Rows, Any]:
            return visit(Block(values, by_column=False), Block(values, by_column=True), rows)

        if self.blocks == 1:
            return visit_block(self.values, rows)
        values, dealt = jax.tree.map(lambda a: a.reshape(-1, self.blocks, *a.shape[1:]), (self.values, rows))

        def block(b: int | jax.Array, tree: Any) -> Any:
            return jax.tree.map(lambda a: lax.dynamic_index_in_dim(a, b, 1, keepdims=False), tree)

        def add_block(b: jax.Array, carry: tuple[Rows, Any]) -> tuple[Rows, Any]:
            dealt, totals = carry
            new, more = visit_block(*block(b, (values, dealt)))
            dealt = jax.tree.map(lambda a, part: lax.dynamic_update_index_in_dim(a, part, b, 1), dealt, new)
            return dealt, jax.tree.map(jnp.add, totals, more)

        nothing = jax.tree.map(jnp.zeros_like, visit_block.eval_shape(*block(0, (values, dealt)))[1])
        dealt, totals = lax.fori_loop(0, self.visited, add_block, (dealt, nothing))
        return jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:]), dealt), totals
