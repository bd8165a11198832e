"""Robust, graph-regularised matrix factorization for clustering."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rbsmf_jax import graphs, losses, metrics
    from rbsmf_jax.driver import Result, Status, solve, solve_scan
    from rbsmf_jax.estimators.rbsmf import RBSMF
    from rbsmf_jax.estimators.robust_nmf import RobustNMF
    from rbsmf_jax.problem import Memberships, Problem

__all__ = [
    "RBSMF",
    "Memberships",
    "Problem",
    "Result",
    "RobustNMF",
    "Status",
    "graphs",
    "losses",
    "metrics",
    "solve",
    "solve_scan",
]

_DRIVER = dict.fromkeys(["Result", "Status", "solve", "solve_scan"], "driver")
_HOMES = {
    "RBSMF": "estimators.rbsmf",
    "RobustNMF": "estimators.robust_nmf",
    "Memberships": "problem",
    "Problem": "problem",
    **_DRIVER,
}


def __getattr__(name: str) -> Any:
    """Imports on demand, so that the core never loads scikit-learn and `rbsmf --help` never loads JAX."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "RBSMF":  # only `rbsmf predict` does without the code that fits
        importlib.import_module(f"{__name__}.recipe.fit")
    module = importlib.import_module(f"{__name__}.{_HOMES.get(name, name)}")
    return getattr(module, name) if name in _HOMES else module
