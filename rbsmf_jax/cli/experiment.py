"""From a command line to a running study: what `sweep`, `compare` and the experiments share."""

import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from ml_collections import ConfigDict

from rbsmf_jax.cli.options import Parser
from rbsmf_jax.study import processes
from rbsmf_jax.study.config import resolve
from rbsmf_jax.support import settings
from rbsmf_jax.support.errors import guarded

Experiment = Callable[[ConfigDict, Path | None], object]


def launch(experiment: Experiment, options: Namespace) -> None:
    """Runs `experiment` on the config and the run folder that the options of `Parser.add_study` give."""
    settings.prepare_for_studies()
    config = resolve(options.preset(), options.config, options.overrides)
    with processes.joined(options.coordinator, options.processes, options.process_id):
        experiment(config, options.workdir)


def script(experiment: Experiment, preset: ConfigDict, usage: str | None, workdir: str) -> NoReturn:
    """Runs an experiment as a program."""
    parser = Parser(description=usage)
    parser.add_study(lambda: preset, workdir)

    def command(arguments: Sequence[str]) -> None:
        launch(experiment, parser.parse_args(arguments))

    sys.exit(guarded(command, sys.argv[1:]))
