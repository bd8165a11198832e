"""The command line that every experiment shares. Only this module changes JAX's settings."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

import jax
import jaxlib.version
from absl import flags
from ml_collections import ConfigDict

from rbsmf_jax.study import processes
from rbsmf_jax.study.config import resolve
from rbsmf_jax.support.errors import InputError, guarded

Experiment = Callable[[ConfigDict, Path | None], object]


def _define_flags(workdir: str | None) -> flags.FlagValues:
    values = flags.FlagValues()
    flags.DEFINE_string("config", None, "A Python file whose get_config() changes the fields below.", values)
    flags.DEFINE_string("workdir", workdir, "The run folder. The same command resumes it.", values)
    flags.DEFINE_string("coordinator", None, "HOST:PORT of process 0, to run on several processes.", values)
    flags.DEFINE_integer("processes", 1, "How many processes there are.", 1, flag_values=values)
    flags.DEFINE_integer("process_id", 0, "Which of them this is, from 0.", 0, flag_values=values)
    return values


def _parse_flags(values: flags.FlagValues, arguments: Sequence[str]) -> dict[str, str]:
    """Fills `values`, and returns the overrides of config fields."""
    paths = {word.split("=")[0].removeprefix("--") for word in arguments if word.startswith("--config.")}
    for path in paths:
        flags.DEFINE_string(path, None, "A config field.", values)
    try:
        _, *unused = values(["", *arguments])
    except flags.Error as error:
        raise InputError(f"{error}. --help lists the options.") from error
    if unused:
        raise InputError(f"{unused[0]!r} is not an option. A config file is given as --config=FILE.")
    return {path.removeprefix("config."): str(values[path].value) for path in sorted(paths)}


def tune_compiler() -> None:
    """Quicker compilation and wider vectors for the dense sweep, unless the user has set XLA_FLAGS.

    XLA aborts on a flag that it does not know, so only the release on which these were measured gets them.
    """
    if jaxlib.version.__version_info__[:2] == (0, 10):
        flags = "--xla_cpu_use_fusion_emitters=false --xla_cpu_prefer_vector_width=512"
        os.environ.setdefault("XLA_FLAGS", flags)


def _use_every_core() -> None:
    """`vmap` stays on one core, so each core becomes a device, unless JAX_NUM_CPU_DEVICES says otherwise."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # LAPACK's own threads would fight the devices
    if jax.config.values["jax_num_cpu_devices"] < 0:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        jax.config.update("jax_num_cpu_devices", cores or 1)


def start(
    arguments: Sequence[str],
    experiment: Experiment,
    preset: ConfigDict,
    usage: str | None,
    workdir: str | None = None,
) -> None:
    """Parses the command line and runs `experiment` on its config and run folder."""
    values = _define_flags(workdir)
    if {"-h", "--help"} & set(arguments):
        options = "\n".join(f"  --{name:13}{values[name].help}" for name in values)
        fields = "\n".join(f"  {name}: {value}" for name, value in preset.to_dict().items())
        print(f"{usage}\nOptions:\n{options}\n\nFields, each set as --config.FIELD=VALUE:\n{fields}")
        return
    overrides = _parse_flags(values, arguments)
    config = resolve(preset, values.config, overrides)
    _use_every_core()
    with processes.joined(values.coordinator, values.processes, values.process_id):
        experiment(config, Path(values.workdir).expanduser() if values.workdir else None)


def script(experiment: Experiment, preset: ConfigDict, usage: str | None, workdir: str) -> NoReturn:
    """Runs an experiment as a program."""
    sys.exit(guarded(lambda arguments: start(arguments, experiment, preset, usage, workdir), sys.argv[1:]))
