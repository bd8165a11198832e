"""Searches one model's parameters on one data set. With no --config, this is the paper's ORL sweep.

rbsmf sweep --workdir=runs/orl
rbsmf sweep --config.data=examples/wine.csv --config.labels=cultivar --config.model=mine.py
rbsmf sweep --config.data=ecoli --config.model=gnmf --config.grid.alpha=1,10 --config.params.max_steps=50
"""

import functools
import importlib
from argparse import Namespace

from rbsmf_jax.cli.options import Parser


def add_options(parser: Parser) -> None:
    """The command's options."""
    parser.add_study(lambda: importlib.import_module("rbsmf_jax.study.search").preset())


def run(options: Namespace) -> None:
    """Runs the command."""
    from rbsmf_jax.cli import experiment
    from rbsmf_jax.study import search

    sweep = functools.partial(search.run, judge=experiment.judge, choose_k=experiment.choose_k)
    experiment.launch(sweep, options)
