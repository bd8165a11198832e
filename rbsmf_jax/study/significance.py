"""Mean ranks, and whether the methods' differences are more than chance (Demšar 2006)."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import stats

from rbsmf_jax.study.typeset import Entry, Table

FEWEST_FOR_WILCOXON = 6
"""With fewer pairs its two-sided p cannot fall below 0.05."""


def holm(p: np.ndarray) -> np.ndarray:
    """p-values corrected for the number of tests.

    >>> holm(np.array([0.04, 0.01, 0.03])).round(2).tolist()
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(p)
    rising = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(rising, 1)[np.argsort(order)]


def _wilcoxon(differences: np.ndarray) -> float:
    return float(stats.wilcoxon(differences).pvalue) if np.count_nonzero(differences) > 1 else 1.0


def rank_table(name: str, title: str, scores: Mapping[str, Sequence[float]], unit: str) -> Table:
    """Each method's mean rank, and its wins, losses and Wilcoxon test against the last method.

    `scores` has each method's figure on every `unit`, such as "data sets". NaN ranks below all else.
    """
    table = np.nan_to_num(np.array(list(scores.values())), nan=-1).round(6)
    ranks = stats.rankdata(-table, axis=0).mean(axis=1)
    leads = (table[:-1] - table[-1]).round(6)
    p = np.array([_wilcoxon(lead) for lead in leads])
    rows: list[dict[str, str | Entry]] = []
    for method, rank in zip(scores, ranks, strict=True):
        rows.append({"method": method, "mean rank": Entry(rank, bold=rank == ranks.min(), digits=".2f")})
        rows[-1] |= dict.fromkeys(("wins–ties–losses", "Wilcoxon p", "Holm p"), "")
    for row, lead, plain, corrected in zip(rows, leads, p, holm(p), strict=False):
        row["wins–ties–losses"] = f"{np.sum(lead > 0)}–{np.sum(lead == 0)}–{np.sum(lead < 0)}"
        row |= {"Wilcoxon p": Entry(plain), "Holm p": Entry(corrected)}
    count = table.shape[1]
    caption = (
        f"{title}: mean ranks over {count} {unit}, where 1 is best, and each method against "
        f"{list(scores)[-1]} by the two-sided signed-rank test, before and after Holm's correction."
    )
    if len(table) > 2 and count > 1 and np.ptp(table, axis=0).any():
        friedman = stats.friedmanchisquare(*table)
        caption += f" Friedman's test: χ² = {friedman.statistic:.1f}, p = {friedman.pvalue:.2g}."
    if count < FEWEST_FOR_WILCOXON:
        caption += f" With fewer than {FEWEST_FOR_WILCOXON} {unit}, no signed-rank p can fall below 0.05."
    return Table(name, caption, rows, ".3f")
