"""A config: an experiment's preset, changed by a file and then by `--config.field=value`."""

import difflib
import runpy
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import flags
from ml_collections import ConfigDict, config_flags

from rbsmf_jax.support.errors import InputError


def check_name(kind: str, name: str, known: Collection[str]) -> None:
    """Refuses a name that is not known, and suggests the nearest."""
    if name not in known:
        close = difflib.get_close_matches(str(name), known, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known) or 'nothing'}."
        raise InputError(f"There is no {kind} {name!r}. {hint}")


def like(example: Any, value: Any, name: str) -> Any:
    """`value` as the type of `example`. A single value makes a tuple of one, and None accepts anything."""
    if example is None:
        return value
    if isinstance(example, tuple):
        values = tuple(value) if isinstance(value, tuple | list | range) else (value,)
        if example and not values:
            raise InputError(f"{name} needs at least one value.")
        return tuple(dict.fromkeys(like(example[0], v, name) for v in values)) if example else values
    if isinstance(example, float) and isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    if type(value) is not type(example):
        raise InputError(f"{name} takes a value like {example!r}, not {value!r}.")
    return value


def _merge(config: dict[str, Any], changes: Mapping[str, Any], preset: Mapping[str, Any], path: str) -> None:
    """Changes `config` in place. A section that is empty in the preset takes any field."""
    for name, value in changes.items():
        if preset:
            check_name(f"field of {path} named", name, preset)
        example = preset.get(name)
        if not isinstance(example, dict):
            config[name] = like(example, value, f"{path}.{name}")
        elif isinstance(value, Mapping):
            _merge(config[name], value, example, f"{path}.{name}")
        else:
            raise InputError(f"{path}.{name} is a section: set one field, as --{path}.{name}.FIELD=VALUE.")


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        check_name("config file", str(path), [str(file) for file in sorted(path.parent.glob("*.py"))])
    try:
        return ConfigDict(runpy.run_path(str(path))["get_config"]()).to_dict()
    except Exception as error:  # the file is the user's own code
        raise InputError(f"{path} must define get_config(), which returns a ConfigDict: {error!r}") from error


def _parse(preset: ConfigDict, overrides: Sequence[str]) -> dict[str, Any]:
    """Each override's value, under its dotted path. A field with no default takes any literal."""
    typed = ConfigDict({name: value for name, value in preset.to_dict().items() if value is not None})
    values, argv = flags.FlagValues(), ["", *overrides]
    try:
        config_flags.DEFINE_config_dict(
            "config", typed, flag_values=values, lock_config=False, accept_new_attributes=True, sys_argv=argv
        )
        _, *unused = values(argv)
    except (flags.Error, KeyError, TypeError) as error:
        raise InputError(f"{error}. --help lists the options.") from error
    if unused:
        raise InputError(f"{unused[0]!r} is not an option. A config file is given as --config=FILE.")
    return {path: _words(value) for path, value in config_flags.get_override_values(values["config"]).items()}


def _words(value: Any) -> Any:
    """ml_collections reads `a,b` as one word, where it reads `1,2` as two numbers."""
    match value:
        case (str(text),):
            return tuple(word.strip() for word in text.strip("()[]").split(",") if word.strip())
    return value


def resolve(preset: ConfigDict, file: Path | None = None, overrides: Sequence[str] = ()) -> ConfigDict:
    """The preset, changed by the file's `get_config()` and then by the command line.

    >>> resolve(ConfigDict({"seeds": 10, "sets": ("orl",)}), None, ["--config.sets=yale,vote"]).sets
    ('yale', 'vote')
    """
    config, examples = preset.to_dict(), preset.to_dict()
    if file:
        _merge(config, _read(file), examples, "config")
    for path, change in _parse(preset, overrides).items():
        for name in reversed(path.split(".")):
            change = {name: change}
        _merge(config, change, examples, "config")
    return ConfigDict(config)
