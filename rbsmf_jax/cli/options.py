"""The options that commands share. It imports nothing heavy, so that --help is instant."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from rbsmf_jax.support.errors import InputError


class Parser(argparse.ArgumentParser):
    """A parser whose errors are one line, like every other error of a command."""

    def __init__(self, **settings: Any):
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **settings)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> tuple[Any, list[str]]:
        """Leaves no argument over: each command refuses its own, and a study keeps its `--config.FIELD`s."""
        options, rest = super().parse_known_args(args, namespace)
        if self.get_default("preset"):
            options.overrides = rest
        elif rest:
            self.error(f"unrecognized arguments: {' '.join(rest)}")
        return options, []

    def format_help(self) -> str:
        """A study's help ends with the fields of its preset."""
        if preset := self.get_default("preset"):
            fields = [f"  {name}: {value}" for name, value in preset().to_dict().items()]
            self.epilog = "\n".join(["fields, each set as --config.FIELD=VALUE:", *fields])
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. {self.prog} --help lists the options.")

    def add_files(self) -> None:
        """The input, how it is read, and the output."""
        add = self.add_argument
        add("file", metavar="FILE", type=path, help="a table, a matrix, single cells, images or texts")
        add("--out", type=path, help="csv, tsv, xlsx or h5ad; by default a new file here, named after FILE")
        add = self.add_argument_group(
            "reading (a column goes by its name, or its number from 1)"
        ).add_argument
        add("--labels", metavar="COLUMN", help="true classes, used only to score the result")
        add("--id", metavar="COLUMN", help="the samples' ids, if they are not found")
        for flag, purpose in ("--keep", "use, though it looks like an id or a label"), ("--drop", "ignore"):
            add(flag, metavar="COLUMN", action="extend", nargs="+", default=[], help=purpose)
        add("--transpose", action="store_true", help="the samples are in columns")
        add("--text", metavar="COLUMN", help="documents, whose words are then the only features")
        add("--sheet", metavar="NAME", help="a workbook's sheet; by default the largest")
        add("--layer", metavar="NAME", help="an h5ad file's layer, or raw; by default X")

    def add_study(self, preset: Callable[[], Any], workdir: str | None = None) -> None:
        """A study's config, its run folder and its processes. `preset` makes the default config."""
        self.set_defaults(preset=preset)
        add = self.add_argument
        add("--config", metavar="FILE", type=path, help="a Python file whose get_config() changes the fields")
        add(
            "--workdir",
            metavar="DIR",
            type=path,
            default=workdir,
            help=f"the run folder, which the same command resumes (default: {workdir or 'one in runs/'})",
        )
        add = self.add_argument_group("several processes").add_argument
        add("--coordinator", metavar="HOST:PORT", help="the address of process 0")
        add("--processes", metavar="N", type=whole(1), default=1, help="how many there are")
        add("--process_id", metavar="I", type=whole(0), default=0, help="which of them this is, from 0")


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
