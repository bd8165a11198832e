"""One table, written as CSV, Markdown and LaTeX."""

import dataclasses
import math
import unicodedata
from collections.abc import Mapping, Sequence

from rbsmf_jax.study.folder import Folder

_GREEK = {letter: unicodedata.name(letter).split()[-1].lower() for letter in "αβγδεζηθικμνξπρστυφχψω"}
_GREEK |= {letter: unicodedata.name(letter).split()[-1].title() for letter in "ΓΔΘΞΠΣΥΦΨΩ"}
_LATEX = str.maketrans(
    {letter: f"$\\{name}$" for letter, name in (_GREEK | {"λ": "lambda", "Λ": "Lambda"}).items()}
    | {"±": r"$\pm$", "†": r"$\dagger$", "×": r"$\times$", "–": "--", "²": "$^2$"}
    | {"\\": r"\textbackslash{}", "~": r"\~{}", "^": r"\^{}"}
    | {character: f"${character}$" for character in "<>|"}
    | {character: "{" + character + "}" for character in "[*"}  # after \\ they would be its arguments
    | {character: "\\" + character for character in "&%$#_{}"}
)

PAGE_WIDTH = 345
"""The points across an `article` page."""
PAGE_LINES = 48
"""The lines of a table that fit on it, beside a caption."""
_WIDEST_COLUMN = 120
_COLUMN_GAP = 8
_RULES_HEIGHT = 2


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
    digits: str = ""
    """A format in place of the table's."""

    def text(self, digits: str, bold: str = "{}") -> str:
        """The entry in print; `bold` is the template that stresses a value."""
        digits = self.digits or digits
        text = "–" if math.isnan(self.value) else f"{self.value:{digits}}"
        if self.bold:
            text = bold.format(text)
        if self.spread is not None and not math.isnan(self.spread):
            text += f" ± {self.spread:{digits}}"
        if self.failed:
            text += "†"
        if self.published is not None:
            text += f" ({self.published:{digits}})"
        return text

    def columns(self, name: str) -> dict[str, float]:
        """The entry as plain numbers."""
        further = {"std": self.spread, "published": self.published, "failed lanes": self.failed or None}
        return {name: self.value} | {f"{name} {key}": v for key, v in further.items() if v is not None}


def _points(text: str) -> float:
    """A little more than the width of this text in 8-point Computer Modern."""
    widths = {".": 2.5, " ": 2.9, "(": 3.4, ")": 3.4, "m": 7.2, "w": 6.2, "M": 7.9, "W": 8.8}
    return sum(
        widths.get(c, 4.4 if c.isdigit() else 4.8 if c.isascii() and c.islower() else 7.1) for c in text
    )


@dataclasses.dataclass(frozen=True)
class Table:
    """Rows that map the same column names to labels or entries."""

    name: str
    caption: str
    rows: Sequence[Mapping[str, str | Entry]]
    digits: str = ".3f"

    def transposed(self, corner: str) -> "Table":
        """With its first column as the header. `corner` heads the new first column."""
        first, *others = self.rows[0]
        rows = [{corner: name} | {str(row[first]): row[name] for row in self.rows} for name in others]
        return dataclasses.replace(self, rows=rows)

    def _lines(self, bold: str) -> list[list[str]]:
        body = [
            [c.text(self.digits, bold) if isinstance(c, Entry) else c for c in row.values()]
            for row in self.rows
        ]
        return [list(self.rows[0]), *body]

    def markdown(self) -> str:
        """The caption and a pipe table."""
        header, *body = ([cell.replace("|", r"\|") for cell in line] for line in self._lines("**{}**"))
        lines = [header, ["---"] * len(header), *body]
        return f"{self.caption}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def _panels(self, widths: Sequence[float]) -> list[list[int]]:
        """The columns in groups that fit across the page. Each group repeats the rows' labels."""
        kinds = [isinstance(cell, Entry) for cell in self.rows[0].values()]
        labels = list(range(min(max(kinds.index(True), 1), 2) if any(kinds) else 1))
        panels = [labels.copy()]
        for column in range(len(labels), len(widths)):
            if sum(widths[at] + _COLUMN_GAP for at in [*panels[-1], column]) > PAGE_WIDTH:
                panels.append(labels.copy())
            panels[-1].append(column)
        return panels

    def _tabulars(self) -> list[tuple[int, list[str]]]:
        """Parts of the table that each fit on a page: their height in printed lines, and their LaTeX."""
        widths = [max(map(_points, column)) for column in zip(*self._lines("{} "), strict=True)]
        sides = ["r" if isinstance(cell, Entry) else "l" for cell in self.rows[0].values()]
        wrapped = [width > _WIDEST_COLUMN for width in widths]
        header, *body = (
            [_escaped(cell, breakable) for cell, breakable in zip(line, wrapped, strict=True)]
            for line in self._lines("\1{}\2")
        )
        row_height = math.ceil(max(widths) / _WIDEST_COLUMN)
        most_rows = max((PAGE_LINES - _RULES_HEIGHT) // row_height - 1, 1)
        tabulars = []
        for panel in self._panels([min(width, _WIDEST_COLUMN) for width in widths]):
            shape = "".join(f"p{{{_WIDEST_COLUMN}pt}}" if wrapped[at] else sides[at] for at in panel)
            top, *rest = (" & ".join(line[at] for at in panel) + r" \\" for line in [header, *body])
            for first in range(0, len(rest), most_rows):
                rows = rest[first : first + most_rows]
                lines = [rf"\begin{{tabular}}{{{shape}}}", r"\toprule", top, r"\midrule", *rows]
                lines += [r"\bottomrule", r"\end{tabular}\par\smallskip"]
                tabulars.append((row_height * (len(rows) + 1) + _RULES_HEIGHT, lines))
        return tabulars

    def latex(self) -> str:
        """Table environments that fit an `article` page, for the booktabs package.

        Columns that would not fit go on in a panel below, and panels that would not fit in a further float.
        """
        floats: list[list[str]] = []
        room = 0
        for height, tabular in self._tabulars():
            if height > room or not floats:
                floats.append([])
                room = PAGE_LINES
            room -= height
            floats[-1] += tabular
        lines = []
        for at, content in enumerate(floats):
            caption = rf"\caption{{{self.caption.translate(_LATEX)}}}\label{{tab:{self.name}}}"
            lines += [r"\begin{table}[tbp]", r"\centering"]
            lines += [rf"Table~\ref{{tab:{self.name}}}, continued.\par" if at else caption]
            lines += [rf"\smallskip\footnotesize\setlength{{\tabcolsep}}{{{_COLUMN_GAP // 2}pt}}"]
            lines += [*content, r"\end{table}"]
        return "\n".join([*lines, ""])

    def records(self) -> list[dict[str, str | float]]:
        """The rows, with a column for each number."""
        records: list[dict[str, str | float]] = [{} for _ in self.rows]
        for record, row in zip(records, self.rows, strict=True):
            for name, cell in row.items():
                record |= cell.columns(name) if isinstance(cell, Entry) else {name: cell}
        return records


def _escaped(cell: str, breakable: bool) -> str:
    """A cell in LaTeX. A long one, such as a file's path, may break after any character."""
    joint = r"\hspace{0pt plus 1fil}" if breakable and _points(cell) > _WIDEST_COLUMN else ""
    text = joint.join(character.translate(_LATEX) for character in cell)
    return text.replace("\1", r"\textbf{").replace("\2", "}")


def publish(folder: Folder, tables: Sequence[Table], notes: Sequence[str] = ()) -> None:
    """Writes each table in three forms, and then all of them, with the notes, as report.md and on screen."""
    for table in tables:
        folder.write_csv(f"{table.name}.csv", table.records())
        folder.write_text(f"{table.name}.md", table.markdown())
        folder.write_text(f"{table.name}.tex", table.latex())
    folder.finish("\n".join([table.markdown() for table in tables] + [f"{note}\n" for note in notes]))
