"""Copies the tables and figures of finished runs into docs/reproduction.md, and leaves its prose alone.

python -m experiments.report

Whatever stands between <!-- begin NAME --> and <!-- end NAME --> is replaced from the run folder runs/NAME.
"""

import re
from pathlib import Path

from ml_collections import ConfigDict

from rbsmf_jax.cli.experiment import script
from rbsmf_jax.support.atomic import atomic

PRESET = ConfigDict({"page": "docs/reproduction.md"})
_BLOCK = re.compile(r"<!-- begin (\w+) -->\n.*?<!-- end \1 -->", re.DOTALL)


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def run(config: ConfigDict, workdir: Path | None) -> None:
    page = Path(config.page)

    def fill(block: re.Match[str]) -> str:
        name, folder = block[1], (workdir or Path()) / block[1]
        if not (folder / "report.md").exists():
            print(f"{name} is unchanged: {folder} holds no finished run. Run python -m experiments.{name}")
            return block[0]
        parts = [f"<!-- begin {name} -->", (folder / "report.md").read_text("utf-8").strip()]
        for figure in sorted(folder.glob("*.png")):
            link = f"figures/{name}-{figure.name}"
            _write(page.parent / link, figure.read_bytes())
            parts.append(f"![{name}: {figure.stem}]({link})")
        print(f"{name} is updated from {folder}")
        return "\n\n".join([*parts, f"<!-- end {name} -->"])

    _write(page, _BLOCK.sub(fill, page.read_text("utf-8")).encode())


if __name__ == "__main__":
    script(run, PRESET, __doc__, "runs")
