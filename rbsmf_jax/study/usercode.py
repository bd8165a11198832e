"""Loading a user's Python: a config file, or a model."""

import dataclasses
import functools
import importlib
import sys
from pathlib import Path
from types import ModuleType

import jax

from rbsmf_jax import models
from rbsmf_jax.driver import Model
from rbsmf_jax.support.errors import InputError, unknown

MODEL_NEEDS = ("Params", "init", "step", "objective", "residual", "labels")
_PREFIX = "_rbsmf_user_"
"""Keeps a file called json.py from taking the place of that module."""


def _import_from(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def run_file(path: Path) -> ModuleType:
    """The file as a module, which may import its neighbours. No cached bytecode can hide an edit."""
    _import_from(path.resolve().parent)
    return _module(path.resolve(), path.read_bytes())


@functools.cache
def _module(path: Path, source: bytes) -> ModuleType:
    module = ModuleType(_PREFIX + path.stem)
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # where dataclasses look for it
    exec(compile(source, path, "exec"), vars(module))
    return module


def model_name(source: str | Path | Model) -> str:
    """What tables call a model: `gnmf`, and `mine` for `ideas/mine.py` or `ideas.mine`."""
    if isinstance(source, str | Path):
        return Path(source).name.removesuffix(".py").rpartition(".")[2]
    return model_name(getattr(source, "__name__", type(source).__name__)).removeprefix(_PREFIX)


def _load(source: str) -> Model:
    if source in models.NAMES:
        return models.get(source)
    if source.endswith(".py"):
        if not Path(source).expanduser().is_file():
            raise InputError(f"There is no model file {source}.")
        return run_file(Path(source).expanduser())
    if all(part.isidentifier() for part in source.split(".")):
        _import_from(Path.cwd())
        try:
            return importlib.import_module(source)
        except ModuleNotFoundError as error:
            if not f"{source}.".startswith(f"{error.name}."):
                raise  # an import inside the user's module
    raise InputError(f"{unknown('model', source, models.NAMES)} Your own is a .py file or a dotted module.")


def find_model(source: str | Path | Model) -> Model:
    """The model that a name, a `.py` file or a dotted module gives, once it has all that `solve` calls."""
    model = _load(str(source)) if isinstance(source, str | Path) else source
    name = model_name(source)
    if absent := [need for need in MODEL_NEEDS if not callable(getattr(model, need, None))]:
        raise InputError(f"The model {name} lacks {', '.join(absent)}. docs/extending.md shows each part.")
    try:
        fields = {field.name for field in dataclasses.fields(model.Params())}
    except TypeError as error:
        raise InputError(f"{name}.Params must be a @record whose fields all have defaults.") from error
    if absent := [need for need in ("tol", "max_steps") if need not in fields]:
        raise InputError(f"{name}.Params lacks the field {' and '.join(absent)}.")
    if jax.tree_util.treedef_is_leaf(jax.tree.structure(model.Params())):
        raise InputError(f"{name}.Params must be a @record, so that JAX can trace its numbers.")
    return model
