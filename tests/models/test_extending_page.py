"""The examples of docs/extending.md run, and their own assertions hold."""

import re
import sys
import types
from pathlib import Path

from model_cases import solve

PAGE = Path(__file__).parents[2] / "docs" / "extending.md"


def test_the_examples_run(monkeypatch):
    model, *uses = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    module = types.ModuleType("mine")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setattr("rbsmf_jax.solve", solve)
    exec(model, vars(module))
    assert sum("assert " in use for use in uses) == 3
    exec("\n".join(uses), {"__name__": __name__})
