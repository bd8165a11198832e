"""The manual's examples."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = ("README.md", "docs/tutorials.md")
BLOCKS = [
    block
    for page in PAGES
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
]


@pytest.mark.parametrize("index", range(5))
def test_example_runs_and_its_assertions_hold(index, monkeypatch):
    assert len(BLOCKS) == 5
    monkeypatch.chdir(ROOT)
    exec(BLOCKS[index], {})
