"""Frozen records that JAX can trace."""

import dataclasses
from typing import Any, TypeVar, dataclass_transform

import jax

T = TypeVar("T")

Scalar = float | jax.Array
"""A number that may be traced."""


def static(default: Any = dataclasses.MISSING) -> Any:
    """Marks a field as part of the compiled program: it must be hashable, and a new value compiles anew."""
    return dataclasses.field(default=default, metadata={"static": True})


@dataclass_transform(frozen_default=True)
def record(cls: type[T]) -> type[T]:
    """Makes `cls` a frozen dataclass whose fields, except the `static` ones, are pytree leaves."""
    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(cls))


def cast(tree: T, dtype: Any) -> T:
    """Gives every leaf the data's dtype, so that parameters never promote a state."""
    return jax.tree.map(lambda leaf: jax.numpy.asarray(leaf, dtype), tree)
