"""A user's model and table whose best cell is known, and ways to look at a run folder."""

import csv
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

ROOT = Path(__file__).parents[2]

THRESHOLD_MODEL = """
import jax.numpy as jnp

from rbsmf_jax.losses import Hx, Loss
from rbsmf_jax.pytree import record, static

USES_GRAPH = False


@record
class Params:
    cut: float = 0.2
    loss: Loss = Hx()
    tol: float = 0.5
    max_steps: int = static(1)


def init(key, problem, params):
    return (problem.x[:, 0] > params.cut).astype(jnp.int32)


def step(state, problem, params):
    return state


def objective(state, problem, params):
    return params.loss.value(1.0 * state.sum())


def residual(state, problem, params):
    return jnp.float32(0)


def labels(state):
    return state
"""
HEIGHTS = np.linspace(0, 1, 40)
KINDS = np.where(HEIGHTS > 0.7, "tall", "short")
OWN = ["--config.data=mine.csv", "--config.model=mine.py", "--config.start=kmeans", "--config.seeds=2"]
OWN += ["--config.grid.cut=0.2,0.5,0.7"]


def write_own_files():
    """In the current folder. The first feature alone decides the kind; the table also has text and a gap."""
    Path("mine.py").write_text(THRESHOLD_MODEL)
    rows = [
        f"{100 + 50 * height:.3f},{'' if at == 3 else at % 7},{('red', 'green', 'blue')[at % 3]},{kind}"
        for at, (height, kind) in enumerate(zip(HEIGHTS, KINDS, strict=True))
    ]
    Path("mine.csv").write_text("\n".join(["height,weight,colour,kind", *rows]))


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def accuracy(truth, labels):
    table = contingency_matrix(truth, labels)
    return table[linear_sum_assignment(-table)].sum() / len(truth)
