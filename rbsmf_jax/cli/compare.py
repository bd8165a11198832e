"""Compares methods on data sets, from the same starts, and writes tables, tests and figures for a paper.

rbsmf compare --config.data=mine.csv,orl --config.labels=kind --config.methods=kmeans,gnmf,mine.py
"""

import functools
import importlib
from argparse import Namespace

from rbsmf_jax.cli.options import Parser


def add_options(parser: Parser) -> None:
    """The command's options."""
    parser.add_study(lambda: importlib.import_module("rbsmf_jax.study.leaderboard").preset())


def run(options: Namespace) -> None:
    """Runs the command."""
    from rbsmf_jax.cli import experiment
    from rbsmf_jax.study import leaderboard

    experiment.launch(functools.partial(leaderboard.run, judge=experiment.judge), options)
