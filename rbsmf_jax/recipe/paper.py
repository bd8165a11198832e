"""The published method alone: data in [0, 1], five neighbours, a k-means start and Algorithm 2."""

from typing import Any

import jax
import numpy as np
from scipy import sparse

from rbsmf_jax import graphs, solve
from rbsmf_jax.models import rbsmf
from rbsmf_jax.problem import Problem
from rbsmf_jax.recipe import affinity, answers, matrix, scale, structure
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.geometry import Geometry
from rbsmf_jax.recipe.grouping import Grouping
from rbsmf_jax.recipe.refine import Factorization
from rbsmf_jax.recipe.task import Task
from rbsmf_jax.support import memory
from rbsmf_jax.support.errors import InputError

NEIGHBOURS = 5


def fit(task: Task, weights: dict[str, Any]) -> Grouping:
    """One run on every row. Large data gets the edge layout and the relative stop."""
    if task.k is None:
        raise InputError('recipe="paper" does not choose the number of clusters; give n_clusters')
    if task.partial.names or task.resamples:
        raise InputError('partial_labels and n_resamples are not part of recipe="paper"')
    n, m = task.x.shape
    memory.require(32 * n * m, 'recipe="paper", which holds the data dense,', "Use the default recipe")
    rows = task.rows(every_row=True)
    geometry = Geometry(
        rows.x, rows.distinct, rows.counts, rows.viewer(task.k, RECIPE.fitted_rows), task.seed
    )
    low, span = scale.limits(rows.x)
    scaled = scale.linear(low, span if task.each_column else np.full_like(span, span.max()))(
        rows.x[rows.distinct]
    )
    x: Any = matrix.dense(scaled)
    small = n <= RECIPE.judged_rows
    if task.graph is None:
        graph = graphs.knn(
            x, task.neighbours or min(NEIGHBOURS, n - 1), "heat", "dense" if small else "edges"
        )
    else:
        own = task.graph[rows.distinct][:, rows.distinct].astype(np.float32)
        graph = graphs.Dense(own.toarray()) if small else affinity.to_edges(own)

    task.progress("factorizing")
    key = jax.random.key(task.seed)
    start = jax.jit(Problem.start_labels)(Problem(x, task.k), key)
    params = rbsmf.Params(relative=not small, regroup=False, **weights)
    result = solve(rbsmf, key, Problem(x, task.k, graph, start), params)
    learned = result.state.learned.graph
    links = sparse.csr_array(np.asarray(learned.weights)) if small else affinity.from_edges(learned)
    factors = Factorization.of(result, result.state.indicator, links, n, task.k)
    solution = answers.Solution(geometry, "ranged", links, np.asarray(start), factors, np.ones(n))
    given, names = task.partial.clusters(task.k)
    return answers.gather(task, rows, solution, names, given, structure.has_structure(geometry.viewer))
