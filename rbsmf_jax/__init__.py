"""Robust, graph-regularised matrix factorization for clustering."""

from typing import Any

from rbsmf_jax import graphs, losses, metrics
from rbsmf_jax.driver import Result, Status, solve, solve_scan
from rbsmf_jax.problem import Problem

__all__ = ["RBSMF", "Problem", "Result", "Status", "graphs", "losses", "metrics", "solve", "solve_scan"]


def __getattr__(name: str) -> Any:
    if name == "RBSMF":  # on demand, so that the core never loads scikit-learn
        from rbsmf_jax.estimator import RBSMF

        return RBSMF
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
