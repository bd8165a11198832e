"""The run folder. Every file in it is whole or absent, and all belong to one config."""

import csv
import importlib.metadata
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from rbsmf_jax.study import identity, processes
from rbsmf_jax.study.config import OPEN_FIELDS
from rbsmf_jax.support.atomic import atomic
from rbsmf_jax.support.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 2
LIBRARIES = ("rbsmf-jax", "jax", "jaxlib", "numpy", "optax")
_SPEED_ONLY = ("chunk", "batch")
"""Fields that change how lanes are run, and not what they give."""


def read_manifest(path: Path) -> dict[str, Any] | None:
    """The config.json of a run folder of any version. None if this is no run folder."""
    try:
        manifest = json.loads((path / "config.json").read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    match manifest:
        case {"format": int(), "config": dict(), "versions": {"rbsmf-jax": str()}}:
            return manifest
    return None


def changed_fields(saved: Mapping[str, Any], config: Mapping[str, Any]) -> str:
    """Why a folder with this manifest is not a run of `config`, or "" if it is."""
    paths = identity.differences(saved["config"], _deciding(config))
    more = f" and {len(paths) - 5} more" if len(paths) > 5 else ""
    return f"holds a run of another config, which differs in {', '.join(paths[:5])}{more}" if paths else ""


def _named(source: Any) -> Any:
    """Data or a model as it was typed. One that is an object is known by its digest and its settings."""
    if isinstance(source, tuple) and any(isinstance(entry, str) for entry in source):
        return [_named(entry) for entry in source]
    return source if isinstance(source, str | Path | ModuleType) else "object"


def recorded(config: Mapping[str, Any]) -> dict[str, Any]:
    """The config as config.json holds it."""
    return identity.describe({n: _named(value) if n in OPEN_FIELDS else value for n, value in config.items()})


def _deciding(config: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in recorded(config).items() if name not in _SPEED_ONLY}


def refusal(path: Path | None, reason: str) -> InputError:
    """The error for a folder that cannot take this run."""
    return InputError(f"{path} {reason}. Nothing was changed: give another --workdir.")


class Folder:
    """Opens or starts a run folder. On a process that does not lead, it keeps nothing.

    Args:
      path: where it is. By default, in runs/ under `name` and a digest of the config and the code.
      config: every setting of the run.
      code: a digest of the source that computes its lanes.
      name: a word or two on what is run.
    """

    def __init__(self, path: Path | None, config: Mapping[str, Any], code: str = "", name: str = "run"):
        self.digest = identity.digest([_deciding(config), code])
        path = path or Path("runs") / f"{re.sub(r'[^A-Za-z0-9_]+', '-', name)}-{self.digest[:12]}"
        self.path = path if processes.leads() else None
        versions = {name: importlib.metadata.version(name) for name in LIBRARIES}
        self._manifest = {"config": recorded(config), "code": code, "versions": versions}
        self.earlier: dict[str, Any] | None = None
        """The manifest that the folder had, if other code than ours wrote it."""
        if self.path is None:
            return
        path.mkdir(parents=True, exist_ok=True)
        if not any(path.glob("[!.]*")):
            self.take_over()
            return
        saved = read_manifest(path)
        if saved is None:
            raise refusal(path, "is not empty and is not a run folder")
        if saved["format"] > FORMAT:
            raise refusal(path, f"was begun by a later rbsmf-jax, {saved['versions']['rbsmf-jax']}")
        if reason := changed_fields(saved, config):
            raise refusal(path, reason)
        if saved.get("code") != code or saved["versions"] != versions:
            self.earlier = saved

    def take_over(self) -> None:
        """Records that whatever the folder holds is what our config and code give."""
        self.write_json("config.json", self._manifest)
        self.earlier = None

    def files(self, pattern: str) -> list[str]:
        """The names that match."""
        return (
            sorted(str(file.relative_to(self.path)) for file in self.path.glob(pattern)) if self.path else []
        )

    def read_arrays(self, name: str) -> dict[str, np.ndarray]:
        """What `write_arrays` stored."""
        assert self.path is not None
        content = (self.path / name).read_bytes()
        try:
            with np.load(io.BytesIO(content)) as file:
                return {key: file[key] for key in file if key != "format"}
        except Exception as error:  # NumPy and zipfile raise many kinds
            raise InputError(f"{self.path / name} is damaged. Delete it, and it is made again.") from error

    def _write(self, name: str, content: bytes) -> None:
        if self.path is not None:
            (self.path / name).parent.mkdir(exist_ok=True)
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

    def write_figure(self, stem: str, figure: "Figure") -> None:
        """A PNG and a PDF file. The PDF embeds TrueType fonts, as publishers ask, and carries no date."""
        import matplotlib

        for suffix, metadata in ("png", None), ("pdf", {"CreationDate": None}):
            with matplotlib.rc_context({"pdf.fonttype": 42}):
                figure.savefig(buffer := io.BytesIO(), format=suffix, dpi=120, metadata=metadata)
            self._write(f"{stem}.{suffix}", buffer.getvalue())

    def finish(self, report: str) -> None:
        """Writes and prints report.md, which marks the run as finished."""
        self.write_text("report.md", report)
        self.take_over()
        processes.say(f"{report}\nResults are in {self.path}")
