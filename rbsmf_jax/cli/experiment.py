"""From a command line to a running study: what `sweep`, `compare` and the experiments share."""

import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from ml_collections import ConfigDict

from rbsmf_jax.cli.options import Parser
from rbsmf_jax.study import processes
from rbsmf_jax.study.config import resolve
from rbsmf_jax.study.printout import earlier_report
from rbsmf_jax.support import settings
from rbsmf_jax.support.errors import guarded

Experiment = Callable[[ConfigDict, Path | None], object]


def judge(x: Any, partitions: list[np.ndarray]) -> np.ndarray:
    """The estimator's judge. Like `choose_k`, it loads the estimator only once a study needs it."""
    from rbsmf_jax.estimators.judging import judge_partitions

    return judge_partitions(x, partitions)


def choose_k(x: Any) -> int:
    """The number of clusters that the estimator finds in raw data."""
    from rbsmf_jax.estimators.rbsmf import RBSMF

    return RBSMF(random_state=0).fit(x).n_clusters_


def launch(experiment: Experiment, options: Namespace) -> None:
    """Runs `experiment` on the config and the run folder that the options of `Parser.add_study` give.

    A run that another version finished there is shown instead.
    """
    settings.prepare_for_studies()
    preset = options.preset()
    config = resolve(preset, options.config, options.overrides)
    with processes.joined(options.coordinator, options.processes, options.process_id):
        report = None
        if options.workdir and processes.leads():
            report = earlier_report(options.workdir, config, preset)
        if processes.from_leader(np.array(report is not None)):
            processes.say(str(report))
        else:
            experiment(config, options.workdir)


def script(experiment: Experiment, preset: ConfigDict, usage: str | None, workdir: str) -> NoReturn:
    """Runs an experiment as a program."""
    parser = Parser(description=usage)
    parser.add_study(lambda: preset, workdir)

    def command(arguments: Sequence[str]) -> None:
        launch(experiment, parser.parse_args(arguments))

    sys.exit(guarded(command, sys.argv[1:]))
