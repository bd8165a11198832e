"""One table, written as CSV, Markdown and LaTeX."""

import dataclasses
import math
from collections.abc import Mapping, Sequence

from rbsmf_jax.study import processes
from rbsmf_jax.study.folder import Folder

_LATEX = str.maketrans(
    {"±": r"$\pm$", "†": r"$\dagger$", "×": r"$\times$", "–": "--", "α": r"$\alpha$", "β": r"$\beta$"}
    | {"γ": r"$\gamma$", "μ": r"$\mu$", "\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}"}
    | {character: "\\" + character for character in "&%$#_{}"}
)


@dataclasses.dataclass(frozen=True)
class Entry:
    """Our figure, with its spread and the published one where there are such.

    >>> Entry(0.7512, spread=0.02, published=0.7625).text(".3f")
    '0.751 ± 0.020 (0.762)'
    """

    value: float
    spread: float | None = None
    published: float | None = None
    failed: int = 0
    """How many of the fits behind it failed."""
    bold: bool = False

    def text(self, digits: str, bold: str = "{}") -> str:
        """The entry in print; `bold` is the template that stresses a value."""
        text = (
            "–" if math.isnan(self.value) else (bold if self.bold else "{}").format(f"{self.value:{digits}}")
        )
        text += "" if self.spread is None or math.isnan(self.spread) else f" ± {self.spread:{digits}}"
        return (
            text
            + "†" * bool(self.failed)
            + ("" if self.published is None else f" ({self.published:{digits}})")
        )

    def columns(self, name: str) -> dict[str, float]:
        """The entry as plain numbers."""
        further = {"std": self.spread, "published": self.published, "failed lanes": self.failed or None}
        return {name: self.value} | {f"{name} {key}": v for key, v in further.items() if v is not None}


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows that map the same column names to labels or entries."""

    name: str
    caption: str
    rows: Sequence[Mapping[str, str | Entry]]
    digits: str = ".4f"

    def _lines(self, bold: str) -> list[list[str]]:
        body = [
            [c.text(self.digits, bold) if isinstance(c, Entry) else c for c in row.values()]
            for row in self.rows
        ]
        return [list(self.rows[0]), *body]

    def markdown(self) -> str:
        """The caption and a pipe table."""
        header, *body = self._lines("**{}**")
        lines = [header, ["---"] * len(header), *body]
        return f"{self.caption}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def latex(self) -> str:
        """A table environment, which needs the booktabs package."""
        escaped = ([cell.translate(_LATEX) for cell in line] for line in self._lines("\1{}\2"))
        header, *body = (
            " & ".join(line).replace("\1", r"\textbf{").replace("\2", "}") + r" \\" for line in escaped
        )
        columns = "".join("r" if isinstance(cell, Entry) else "l" for cell in self.rows[0].values())
        start = [
            r"\begin{table}",
            rf"\caption{{{self.caption.translate(_LATEX)}}}",
            rf"\begin{{tabular}}{{{columns}}}",
        ]
        rules = [r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
        return "\n".join([*start, *rules, r"\end{tabular}", r"\end{table}", ""])

    def records(self) -> list[dict[str, str | float]]:
        """The rows, with a column for each number."""
        records: list[dict[str, str | float]] = [{} for _ in self.rows]
        for record, row in zip(records, self.rows, strict=True):
            for name, cell in row.items():
                record |= cell.columns(name) if isinstance(cell, Entry) else {name: cell}
        return records


def publish(folder: Folder, tables: Sequence[Table], notes: Sequence[str] = ()) -> None:
    """Writes each table in three forms, and then all of them, with the notes, as report.md and on screen."""
    for table in tables:
        folder.write_csv(f"{table.name}.csv", table.records())
        folder.write_text(f"{table.name}.md", table.markdown())
        folder.write_text(f"{table.name}.tex", table.latex())
    report = "\n".join([table.markdown() for table in tables] + [f"{note}\n" for note in notes])
    folder.write_text("report.md", report)
    processes.say(f"\n{report}\n{folder.whereabouts()}")
