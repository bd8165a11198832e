"""What makes a run the run it is: its settings, written out, and the source of the code that it calls."""

import functools
import hashlib
import inspect
import json
import site
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

_LIBRARIES = (*site.getsitepackages(), site.getusersitepackages())
_DEEPEST = 12
"""Objects may refer to themselves, so a description ends at this depth."""


def describe(value: Any, depth: int = 0) -> Any:
    """`value` as JSON. An object is its class and all its attributes, whatever its `repr` shows.

    >>> from rbsmf_jax.losses import Hx
    >>> describe({"loss": Hx(2.0), "neighbours": (3, 5)})
    {'loss': 'Hx(c=2.0)', 'neighbours': [3, 5]}
    """
    inner = functools.partial(describe, depth=depth + 1)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        array = np.asarray(value)
        return array.item() if array.ndim == 0 else f"array {_sha256(array.tobytes())} of {array.shape}"
    if isinstance(value, Path):
        return str(value)
    if inspect.ismodule(value) or inspect.isclass(value):
        return value.__name__
    if depth > _DEEPEST:
        return "..."
    if isinstance(value, Mapping):
        return {str(name): inner(entry) for name, entry in value.items()}
    if isinstance(value, tuple | list | range):
        return [inner(entry) for entry in value]
    if isinstance(value, set | frozenset):
        return sorted(map(inner, value), key=str)
    name = getattr(value, "__qualname__", type(value).__name__)
    return f"{name}({', '.join(f'{key}={inner(part)}' for key, part in _attributes(value).items())})"


def _attributes(value: Any) -> Mapping[str, Any]:
    """Everything that an object or a function carries with it."""
    if isinstance(value, functools.partial):
        return {"function": value.func, "arguments": value.args, **value.keywords}
    if inspect.ismethod(value):
        return {"self": value.__self__}
    if inspect.isfunction(function := inspect.unwrap(value)):
        defaults = {"defaults": (function.__defaults__, function.__kwdefaults__)}
        return defaults | dict(inspect.getclosurevars(function).nonlocals)
    slots = {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}
    return slots | getattr(value, "__dict__", {})


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def digest(value: Any) -> str:
    """A short name for `describe(value)`."""
    return _sha256(json.dumps(describe(value), sort_keys=True).encode())


def differences(saved: Mapping[str, Any], ours: Mapping[str, Any]) -> list[str]:
    """The dotted paths at which two descriptions differ.

    A setting that only one of them has is no difference, and a single value equals a list of it.
    """
    paths = []
    for name in (name for name in ours if name in saved):
        if isinstance(saved[name], Mapping) and isinstance(ours[name], Mapping):
            paths += [f"{name}.{path}" for path in differences(saved[name], ours[name])]
        elif saved[name] not in (ours[name], [ours[name]]) and [saved[name]] != ours[name]:
            paths.append(name)
    return paths


def _home(item: Any) -> dict[str, Any]:
    """The global names of a module or of a function's module; for anything else, none."""
    return vars(item) if inspect.ismodule(item) else item.__globals__ if inspect.isfunction(item) else {}


def _is_library(home: Mapping[str, Any], own_packages: Collection[str]) -> bool:
    package = str(home.get("__name__")).partition(".")[0]
    installed = str(home.get("__file__")).startswith(_LIBRARIES) or package in sys.stdlib_module_names
    return installed and package not in own_packages


def _reached(roots: Iterable[Any]) -> list[dict[str, Any]]:
    """The global names of each module that the roots lead to, short of the libraries that they import."""
    pending = list(roots)
    names = [root.__name__ if inspect.ismodule(root) else getattr(root, "__module__", "") for root in pending]
    packages = {"rbsmf_jax", *(str(name).partition(".")[0] for name in names)}
    seen: dict[int, Any] = {}
    homes: dict[int, dict[str, Any]] = {}
    while pending:
        item = pending.pop()
        if id(item) in seen:
            continue
        seen[id(item)] = item
        if home := _home(item):
            if not _is_library(home, packages):
                homes[id(home)] = home
                pending += [value for name, value in home.items() if not name.startswith("__")]
        elif inspect.isclass(item):
            pending += [
                part for base in item.__mro__ for part in vars(base).values() if inspect.isfunction(part)
            ]
        else:
            pending.append(type(item))
        if callable(item) and not inspect.isclass(item):  # what jit, partial or a bound method wraps
            pending += [getattr(item, name, None) for name in ("__wrapped__", "func", "__func__")]
    return list(homes.values())


def source_digest(roots: Iterable[Any]) -> str:
    """A digest of the source behind these modules, functions and objects, and of the numbers that it names.

    Code with no file, as in a notebook, counts by its functions' bytecode.
    """
    parts = []
    for home in _reached(roots):
        file = Path(home.get("__file__") or "")
        numbers = {name: value for name, value in home.items() if isinstance(value, int | float)}
        if file.is_file():
            parts.append(digest([_sha256(file.read_bytes()), numbers]))
        else:
            codes = [value.__code__ for value in home.values() if inspect.isfunction(value)]
            parts.append(digest([[(_sha256(code.co_code), code.co_consts) for code in codes], numbers]))
    return digest(sorted(set(parts)))
