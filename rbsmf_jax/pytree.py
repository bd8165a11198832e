"""Frozen records that JAX can trace."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Any, TypeVar, dataclass_transform

import jax

T = TypeVar("T")

Scalar = float | jax.Array
"""A number that may be traced."""


def static(default: Any = dataclasses.MISSING) -> Any:
    """Marks a field as part of the compiled program: it must be hashable, and a new value compiles anew."""
    return dataclasses.field(default=default, metadata={"static": True})


def _static_names(dataclass: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(dataclass) if field.metadata.get("static")]


class Numbers:
    """Makes each subclass a pytree, with no decorator: its numbers are leaves, and the rest is static.

    A number is an attribute that holds a float, an array or more `Numbers`, or whose default is a float. A
    `static` field never is.
    """

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_with_keys(cls, _flatten, functools.partial(_unflatten, cls))


def _is_number(value: Any) -> bool:
    placeholder = type(value) is object  # JAX fills a tree with these to match it against `in_axes`
    return isinstance(value, float | Numbers) or hasattr(value, "shape") or placeholder


def _flatten(node: Any) -> tuple[list[tuple[Any, Any]], Any]:
    fields = dataclasses.fields(node) if dataclasses.is_dataclass(node) else ()
    pinned = _static_names(node) if fields else []
    leaves, rest = {}, {}
    for name, value in ({field.name: getattr(node, field.name) for field in fields} | vars(node)).items():
        number = _is_number(value) or isinstance(getattr(type(node), name, None), float)
        if number and name not in pinned:
            leaves[name] = value
        else:
            rest[name] = value
    keyed = [(jax.tree_util.GetAttrKey(name), value) for name, value in leaves.items()]
    return keyed, (tuple(leaves), tuple(rest.items()))


def _unflatten(cls: type[T], structure: Any, leaves: Iterable[Any]) -> T:
    names, rest = structure
    node = object.__new__(cls)
    for name, value in (*zip(names, leaves, strict=True), *rest):
        object.__setattr__(node, name, value)
    return node


def _register_fields(cls: Any) -> None:
    """Like `jax.tree_util.register_dataclass`, whose tree structures are compared without their class.

    With that, `jit` now and then runs the program of one record for another that has as many fields.
    """
    pinned = _static_names(cls)
    traced = [field.name for field in dataclasses.fields(cls) if field.name not in pinned]

    def flatten(node: Any) -> tuple[list[tuple[Any, Any]], tuple[Any, ...]]:
        keyed = [(jax.tree_util.GetAttrKey(name), getattr(node, name)) for name in traced]
        return keyed, tuple(getattr(node, name) for name in pinned)

    def unflatten(constants: tuple[Any, ...], leaves: Iterable[Any]) -> Any:
        return cls(**dict(zip(traced, leaves, strict=True)), **dict(zip(pinned, constants, strict=True)))

    jax.tree_util.register_pytree_with_keys(cls, flatten, unflatten)


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def record(cls: type[T]) -> type[T]:
    """Makes `cls` a frozen dataclass whose fields, except the `static` ones, are pytree leaves."""
    cls = dataclasses.dataclass(frozen=True)(cls)
    if not issubclass(cls, Numbers):
        _register_fields(cls)
    return cls


def cast(tree: T, dtype: Any) -> T:
    """Gives every leaf the data's dtype, so that parameters never promote a state."""
    return jax.tree.map(lambda leaf: jax.numpy.asarray(leaf, dtype), tree)
