"""A config: an experiment's preset, changed by a file and then by `--config.field=value`."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import flags
from ml_collections import ConfigDict, config_flags

from rbsmf_jax.study.usercode import run_file
from rbsmf_jax.support.errors import InputError, unknown

OPEN_FIELDS = ("data", "labels", "model", "methods")
"""Fields that a config file may fill with arrays, modules and other objects."""


def check_name(kind: str, name: str, known: Collection[str]) -> None:
    """Refuses a name that is not known."""
    if name not in known:
        raise InputError(unknown(kind, name, known))


def like(example: Any, value: Any, name: str) -> Any:
    """`value` as `example`'s type. One value, or words between commas, make a tuple. None takes anything."""
    if example is None:
        return value
    if isinstance(example, tuple):
        if isinstance(value, str):
            value = [word.strip(" '\"") for word in value.strip("()[]").split(",") if word.strip()]
        values = tuple(value) if isinstance(value, tuple | list | range) else (value,)
        if example and not values:
            raise InputError(f"{name} needs at least one value.")
        return tuple(dict.fromkeys(like(example[0], v, name) for v in values)) if example else values
    if isinstance(example, float) and isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    if type(value) is not type(example):
        raise InputError(f"{name} takes a value like {example!r}, not {value!r}.")
    return value


def _open(example: Any, value: Any, name: str) -> Any:
    if not isinstance(example, tuple):
        return value
    if not (values := tuple(value) if isinstance(value, tuple | list) else (value,)):
        raise InputError(f"{name} needs at least one value.")
    return values


def _merge(config: dict[str, Any], changes: Mapping[str, Any], preset: Mapping[str, Any], path: str) -> None:
    """Changes `config` in place. A section that is empty in the preset takes any field."""
    for name, value in changes.items():
        if preset:
            check_name(f"field of {path} named", name, preset)
        example = preset.get(name)
        if name in OPEN_FIELDS and not isinstance(value, str | int | float):
            config[name] = _open(example, value, f"{path}.{name}")
        elif not isinstance(example, dict):
            config[name] = like(example, value, f"{path}.{name}")
        elif isinstance(value, Mapping):
            _merge(config[name], value, example, f"{path}.{name}")
        else:
            raise InputError(f"{path}.{name} is a section: set one field, as --{path}.{name}.FIELD=VALUE.")


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        check_name("config file", str(path), [str(file) for file in sorted(path.parent.glob("*.py"))])
    try:
        return ConfigDict(run_file(path).get_config()).to_dict()
    except Exception as error:  # the file is the user's own code
        raise InputError(f"{path} must define get_config(), which returns a ConfigDict: {error!r}") from error


def _for_flags(section: Mapping[str, Any]) -> dict[str, Any]:
    """The fields' types for ml_collections, which would want quotes around each word of a tuple.

    A field with no default is left out, and so takes any literal.
    """
    types = {name: value for name, value in section.items() if value is not None}
    for name, value in types.items():
        if isinstance(value, dict):
            types[name] = _for_flags(value)
        elif isinstance(value, tuple) and all(isinstance(entry, str) for entry in value):
            types[name] = ""
    return types


def _parse(preset: ConfigDict, overrides: Sequence[str]) -> dict[str, Any]:
    """Each override's value, under its dotted path. The last for a field counts."""
    typed = ConfigDict(_for_flags(preset.to_dict()))
    last = {word.partition("=")[0] if "=" in word else at: word for at, word in enumerate(overrides)}
    values, argv = flags.FlagValues(), ["", *last.values()]
    try:
        config_flags.DEFINE_config_dict(
            "config", typed, flag_values=values, lock_config=False, accept_new_attributes=True, sys_argv=argv
        )
        _, *unused = values(argv)
    except (flags.Error, KeyError, TypeError) as error:
        raise InputError(f"{error}. --help lists the options.") from error
    if unused:
        raise InputError(f"{unused[0]!r} is not an option. A config file is given as --config=FILE.")
    return config_flags.get_override_values(values["config"])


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
    return ConfigDict(config, type_safe=False)
