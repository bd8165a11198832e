"""Which folder may import which."""

import ast
from pathlib import Path

import pytest

import rbsmf_jax

PACKAGE = Path(rbsmf_jax.__file__).parent
MAY_IMPORT = {
    "cli": {"report", "estimators", "io", "study", "support"},
    "report": {"estimators", "io", "support"},
    "estimators": {"recipe", "core", "support"},
    "recipe": {"core", "support"},
    "study": {"datasets", "io", "core", "support"},
    "datasets": {"io", "support"},
    "io": {"support"},
    "support": set(),
    "core": set(),
}
HOST_LIBRARIES = {"pandas", "scipy", "sklearn", "matplotlib", "os", "pathlib"}
MODULES = [
    path.relative_to(PACKAGE) for path in sorted(PACKAGE.rglob("*.py")) if path != PACKAGE / "__init__.py"
]


def layer(name):
    if name in ("RBSMF", "RobustNMF"):
        return "estimators"
    return name if name in MAY_IMPORT else "core"


def imports(module):
    for node in ast.walk(ast.parse((PACKAGE / module).read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("own", MAY_IMPORT)
def test_imports_point_one_way(own):
    modules = [module for module in MODULES if layer(module.parts[0]) == own]
    assert modules
    for module in modules:
        names = list(imports(module))
        ours = {layer(name[1]) for name in names if name[0] == "rbsmf_jax" and len(name) > 1}
        assert ours <= MAY_IMPORT[own] | {own}, module
        if own == "core":
            assert not HOST_LIBRARIES & {name[0] for name in names}, module
