"""Markdown tables, printed a row at a time."""

from collections.abc import Iterable, Mapping
from typing import Any


def _line(cells: Iterable[Any]) -> None:
    print("|", " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True)


def show(title: str, rows: Iterable[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """Prints each row as it comes, and returns them all."""
    print(f"\n### {title}\n")
    seen: list[Mapping[str, Any]] = []
    for row in rows:
        if not seen:
            _line(row)
            _line(["---"] * len(row))
        _line(row.values())
        seen.append(row)
    return seen
