"""The whole recipe, a line for each step. docs/recipe.md tells it in words."""

import dataclasses

import numpy as np

from rbsmf_jax.recipe import answers, confidence, count, criteria, guidance, refine, structure
from rbsmf_jax.recipe.constants import RECIPE
from rbsmf_jax.recipe.contest import Contest
from rbsmf_jax.recipe.geometry import Geometry
from rbsmf_jax.recipe.grouping import Grouping
from rbsmf_jax.recipe.prepared import Rows
from rbsmf_jax.recipe.prototypes import Prototypes
from rbsmf_jax.recipe.stability import stability
from rbsmf_jax.recipe.task import Task
from rbsmf_jax.support.errors import InputError

STAGES = 6
"""How often a fit reports its progress, apart from once for each resample."""


def fit(task: Task) -> Grouping:
    """Groups the rows of a task with no true label."""
    task.progress("preparing the rows")
    rows = task.rows()
    sample = judged_sample(task, rows, task.k or RECIPE.scouting_k)

    choice = None
    task.progress("preparing the rows" if task.k else "choosing the number of clusters")
    if task.k is None:
        choice = count.choose(sample, task.least, _has_structure(sample))
        sample = judged_sample(task, rows, choice.k)
    given, names = task.partial.clusters(sample.k)

    task.progress("comparing candidates")
    contest = Contest.run(sample, given[sample.rows], is_sample=len(sample.rows) < len(rows.distinct))
    task.progress("fitting the winner to all rows")
    whole, start, support = _on_all_rows(task, rows, contest, given)
    if len(np.unique(start)) < sample.k:
        raise InputError(
            f"the known labels leave too few free samples to fill {sample.k} clusters; ask for fewer"
        )

    task.progress("factorizing")
    solution = _refined(contest, whole, start, support, given[whole.rows])
    task.progress("scoring the rows")
    structured = choice.structured if choice else _has_structure(sample)
    grouping = answers.gather(task, rows, solution, names, given, structured)
    standings, alternatives = answers.runners_up(rows, contest, grouping.labels)
    grouping = dataclasses.replace(grouping, choice=choice, standings=standings, alternatives=alternatives)

    if task.resamples and grouping.coordinates:
        labels = grouping.labels[whole.rows]
        clusters, points = stability(task, contest, whole, labels, given[whole.rows])
        samples = points[grouping.coordinates.graph.places]
        grouping = dataclasses.replace(grouping, cluster_stability=clusters, sample_stability=samples)
    return grouping


def judged_sample(task: Task, rows: Rows, k: int) -> Geometry:
    """The rows on which candidates are compared. A user's graph cannot be sampled, so it keeps them all."""
    most = max(RECIPE.judged_rows, 8 * k) if task.graph is None else len(rows.distinct)
    known = np.flatnonzero(task.partial.codes[rows.distinct] >= 0)
    firsts = np.unique(task.partial.codes[rows.distinct[known]], return_index=True)[1]
    positions, counts = rows.sample(most, np.append(known[firsts], known[: RECIPE.judged_rows // 4]))
    chosen = rows.distinct[positions]
    graph = None if task.graph is None else task.graph[chosen][:, chosen]
    viewer = rows.viewer(k, RECIPE.judged_rows)
    return Geometry(rows.x, chosen, counts, viewer, task.seed, task.neighbours, graph)


def _has_structure(sample: Geometry) -> bool:
    """A user's graph is taken at its word."""
    return sample.own_graph is not None or structure.has_structure(sample.viewer)


def _on_all_rows(
    task: Task, rows: Rows, contest: Contest, given: np.ndarray
) -> tuple[Geometry, np.ndarray, np.ndarray]:
    """All distinct rows, the winner's partition of them, and the other candidates' support for it."""
    sample, winner, labels = contest.geometry, contest.candidates[0], contest.partitions[0]
    support = confidence.among_candidates(contest)
    if len(sample.rows) == len(rows.distinct):
        return sample, labels, support
    viewer = rows.viewer(sample.k, RECIPE.fitted_rows)
    whole = Geometry(rows.x, rows.distinct, rows.counts, viewer, task.seed, task.neighbours)
    prototypes = Prototypes.fit(viewer[winner.view](rows.x[sample.rows]), sample.counts, labels)
    cells = prototypes.closest(whole.points(winner.view))
    guess = prototypes.labels[cells]
    guess[rows.places[sample.rows]] = labels
    order = np.argsort(cells, kind="stable")  # close rows come together, so that gathers hit the cache
    whole = dataclasses.replace(whole, cells=cells, placed={winner.view: whole.points(winner.view)})
    whole = whole.part(order, winner.view)
    start = _redrawn(contest, whole, guess[order], given[whole.rows])
    return whole, start, (prototypes.averaging @ support)[whole.cells]


def _redrawn(contest: Contest, whole: Geometry, guess: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The winner's partition of all rows. `guess` extends that of the sample.

    A near graph shows more with all rows, so it is cut anew, with and without merging, and the cleaner
    cut wins. It can also miss a gap that the sample showed, so a cut that is clearly worse there loses.
    """
    winner, judged = contest.candidates[0], whole.positions(contest.geometry.rows)
    if winner.gains_from_rows and whole.k > 1:
        graph = whole.graph(winner.view, "near")
        variants = [
            dataclasses.replace(winner, merges=merges) for merges in (winner.merges, not winner.merges)
        ]
        cuts = [guidance.guided(v, whole, v.partition(whole, guess), given) for v in variants]
        for cut in sorted(cuts, key=lambda cut: -criteria.on_graph(graph, cut)["cut"]):
            if contest.accepts(cut[judged]):
                return cut
    return guidance.guided(winner, whole, guess, given)


def _refined(
    contest: Contest, whole: Geometry, start: np.ndarray, support: np.ndarray, given: np.ndarray
) -> answers.Solution:
    """RBSMF from the winner. If the judge prefers the start to what it made, it runs again with that held.

    Large data is not worth two runs where the graph had no part in the start, so that is held at once.
    """
    winner = contest.candidates[0]
    points = whole.points(winner.view)
    graph = guidance.constrained(whole.graph(winner.view, whole.reach), given)
    every = np.ones(len(start), bool)
    free = winner.gains_from_rows or len(start) <= RECIPE.exact_search_rows
    factors = refine.factorize(points, whole.counts, graph, start, held=given >= 0 if free else every)
    judged = whole.positions(contest.geometry.rows)
    if (factors.labels != start).any() and contest.lead(factors.labels[judged], start[judged]) < 0:
        factors = refine.factorize(points, whole.counts, graph, start, held=every)
    return answers.Solution(whole, winner.view, graph, start, factors, support)
