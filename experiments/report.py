"""Copies the tables and figures of finished runs into docs/reproduction.md, and leaves its prose alone.

python -m experiments.report

Whatever stands between <!-- begin NAME --> and <!-- end NAME --> is replaced from the run folder runs/NAME.
<!-- begin NAME acc.md fig5.png --> takes only those of its files.
"""

import re
from pathlib import Path

from ml_collections import ConfigDict

from rbsmf_jax.cli.experiment import script
from rbsmf_jax.support.atomic import atomic

PRESET = ConfigDict({"page": "docs/reproduction.md"})
_BLOCK = re.compile(r"<!-- begin ((\w+)[\w. ]*) -->\n.*?<!-- end \2 -->", re.DOTALL)


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def run(config: ConfigDict, workdir: Path | None) -> None:
    page = Path(config.page)

    def fill(block: re.Match[str]) -> str:
        name, *wanted = block[1].split()
        folder = (workdir or Path()) / name
        files = [folder / file for file in wanted] or [folder / "report.md", *sorted(folder.glob("*.png"))]
        if not all(file.exists() for file in [folder / "report.md", *files]):
            print(f"{block[1]} is unchanged: {folder} holds no such run. Run python -m experiments.{name}")
            return block[0]
        parts = [f"<!-- begin {block[1]} -->"]
        for file in files:
            if file.suffix == ".png":
                link = f"figures/{name}-{file.name}"
                _write(page.parent / link, file.read_bytes())
                parts.append(f"![{name}: {file.stem}]({link})")
            else:
                parts.append(file.read_text("utf-8").strip())
        print(f"{block[1]} is updated from {folder}")
        return "\n\n".join([*parts, f"<!-- end {name} -->"])

    _write(page, _BLOCK.sub(fill, page.read_text("utf-8")).encode())


if __name__ == "__main__":
    script(run, PRESET, __doc__, "runs")
