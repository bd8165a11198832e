"""The `rbsmf` command."""

import importlib
import sys
from collections.abc import Sequence

from rbsmf_jax.support.errors import InputError, guarded

COMMANDS = {
    "cluster": "group the samples of a table, a matrix or a folder of images",
    "predict": "place new samples in the clusters of a saved model",
    "sweep": "search a model's parameters on a benchmark set; by default, the paper's ORL sweep",
}
"""Each is a module of `rbsmf_jax.cli` with `main(arguments)`, imported only when it is called."""


def _dispatch(arguments: Sequence[str]) -> None:
    if not arguments or arguments[0] in ("-h", "--help"):
        print("usage: rbsmf COMMAND [--help]\n")
        for name, purpose in COMMANDS.items():
            print(f"  {name:9}{purpose}")
    elif arguments[0] in COMMANDS:
        importlib.import_module(f"rbsmf_jax.cli.{arguments[0]}").main(arguments[1:])
    else:
        raise InputError(f"There is no command {arguments[0]!r}. Choose from {', '.join(COMMANDS)}.")


def main(arguments: Sequence[str] | None = None) -> int:
    """The installed command."""
    return guarded(_dispatch, sys.argv[1:] if arguments is None else arguments)
