"""The run folder. Every file in it is whole or absent, and all belong to one config."""

import csv
import importlib.metadata
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rbsmf_jax.study import processes
from rbsmf_jax.support.atomic import atomic
from rbsmf_jax.support.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 1
LIBRARIES = ("rbsmf-jax", "jax", "jaxlib", "numpy", "optax")


class Folder:
    """Opens or starts a run folder. With no path, or on a process that does not lead, it keeps nothing."""

    def __init__(self, path: Path | None, config: Mapping[str, Any]) -> None:
        self.path = path if processes.leads() else None
        if self.path is None:
            return
        versions = {name: importlib.metadata.version(name) for name in LIBRARIES}
        manifest = {"config": json.loads(json.dumps(config, default=repr)), "versions": versions}
        self.path.mkdir(parents=True, exist_ok=True)
        if not any(self.path.glob("[!.]*")):
            self.write_json("config.json", manifest)
        elif reason := _mismatch(self.path / "config.json", manifest):
            raise InputError(f"{self.path} {reason}. Nothing was changed: give another --workdir.")
        (self.path / "chunks").mkdir(exist_ok=True)

    def whereabouts(self) -> str:
        """A command's last line."""
        return f"Results are in {self.path}" if self.path else "Nothing was saved: --workdir=DIR keeps a run."

    def read_arrays(self, name: str) -> dict[str, np.ndarray] | None:
        """What `write_arrays` stored, if it has."""
        if self.path is None or not (self.path / name).exists():
            return None
        try:
            with np.load(self.path / name) as file:
                return {key: file[key] for key in file if key != "format"}
        except Exception as error:  # NumPy and zipfile raise many kinds
            raise InputError(f"{self.path / name} is damaged. Delete it, and it is made again.") from error

    def _write(self, name: str, content: bytes) -> None:
        if self.path is not None:
            with atomic(self.path / name) as scratch:
                scratch.write_bytes(content)

    def write_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        """An npz file, with the format version."""
        np.savez_compressed(buffer := io.BytesIO(), format=FORMAT, **arrays)
        self._write(name, buffer.getvalue())

    def write_text(self, name: str, text: str) -> None:
        """A UTF-8 file."""
        self._write(name, text.encode())

    def write_json(self, name: str, content: Mapping[str, Any]) -> None:
        """A JSON file, with the format version."""
        self.write_text(name, json.dumps({"format": FORMAT, **content}, indent=2) + "\n")

    def write_csv(self, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """One line per row, under every key that any row has."""
        columns: Iterable[str] = dict.fromkeys(key for row in rows for key in row)
        writer = csv.DictWriter(text := io.StringIO(), list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        self.write_text(name, text.getvalue())

    def write_figure(self, name: str, figure: "Figure") -> None:
        """A PNG file."""
        figure.savefig(buffer := io.BytesIO(), format="png", dpi=120)
        self._write(name, buffer.getvalue())


def _mismatch(path: Path, ours: Mapping[str, Any]) -> str | None:
    """Why the folder that holds this manifest cannot take our results."""
    try:
        theirs = json.loads(path.read_bytes())
        config, version = dict(theirs["config"]), theirs["versions"]["rbsmf-jax"]
        if theirs["format"] != FORMAT or version != ours["versions"]["rbsmf-jax"]:
            return f"was written by rbsmf-jax {version}, in format {theirs['format']}"
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return "is not empty and is not a run folder"
    changed = [name for name in config | ours["config"] if config.get(name) != ours["config"].get(name)]
    return f"holds a run of another config, which differs in {', '.join(changed)}" if changed else None
