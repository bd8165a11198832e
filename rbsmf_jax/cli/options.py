"""The options that `cluster` and `predict` share. It imports nothing heavy, so that --help is instant."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from rbsmf_jax.support.errors import InputError


class Parser(argparse.ArgumentParser):
    """A parser whose errors are one line, like every other error of a command."""

    def __init__(self, command: str, description: str | None):
        super().__init__(
            f"rbsmf {command}",
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. {self.prog} --help lists the options.")

    def add_files(self) -> None:
        """The input, how it is read, and the output."""
        add = self.add_argument
        add("file", metavar="FILE", type=path, help="csv, tsv, txt, xlsx, npy, npz, mat, mtx, h5ad or images")
        add("--out", type=path, help="csv, tsv, xlsx or h5ad; by default a new file here, named after FILE")
        add = self.add_argument_group(
            "reading (a column goes by its name, or its number from 1)"
        ).add_argument
        add("--labels", metavar="COLUMN", help="true classes, used only to score the result")
        add("--id", metavar="COLUMN", help="the samples' ids, if they are not found")
        for flag, purpose in ("--keep", "use, though it looks like an id or a label"), ("--drop", "ignore"):
            add(flag, metavar="COLUMN", action="extend", nargs="+", default=[], help=purpose)
        add("--transpose", action="store_true", help="the samples are in columns")


def path(text: str) -> Path:
    """The path that an argument names. A shell leaves the ~ in `--out=~/labels.csv`."""
    return Path(text).expanduser() if text.startswith("~/") else Path(text)


def whole(least: int) -> Callable[[str], int]:
    """The type of an argument that is a 32-bit whole number from `least`."""

    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) < 2**32:
            raise argparse.ArgumentTypeError(f"give a whole number from {least} to 2^32 - 1, not {text!r}")
        return int(text)

    return parse
