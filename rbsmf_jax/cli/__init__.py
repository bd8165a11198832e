"""The `rbsmf` command."""

import atexit
import gc
import sys
from collections.abc import Sequence

from rbsmf_jax.cli import cluster, compare, factorize, predict, sweep
from rbsmf_jax.cli.options import Parser
from rbsmf_jax.support.errors import guarded

COMMANDS = {
    "cluster": (cluster, "group the samples of a table, a matrix or a folder of images"),
    "predict": (predict, "place new samples in the clusters of a saved model"),
    "factorize": (factorize, "find non-negative parts, such as topics or gene programs, despite outliers"),
    "sweep": (sweep, "search one model's parameters on one data set; by default, the paper's ORL sweep"),
    "compare": (compare, "compare methods on data sets, with tables, tests and figures for a paper"),
}
"""Each module has `add_options(parser)` and `run(options)`, and imports nothing heavy until it runs."""


def _dispatch(arguments: Sequence[str]) -> None:
    parser = Parser(prog="rbsmf")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command", required=True)
    for name, (module, purpose) in COMMANDS.items():
        module.add_options(commands.add_parser(name, help=purpose, description=module.__doc__))
    if not arguments:
        parser.print_help()
        return
    options = parser.parse_args(arguments)
    module, _ = COMMANDS[options.command]
    module.run(options)


def main(arguments: Sequence[str] | None = None) -> int:
    """The installed command."""
    if arguments is None:  # the libraries make a million objects, and collecting among them takes a second
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
    return guarded(_dispatch, sys.argv[1:] if arguments is None else arguments)
