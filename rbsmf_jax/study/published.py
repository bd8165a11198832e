"""The figures that the papers report, to print beside ours.

published.csv transcribes Tables 5–7 (`compare`) and Table 3 (`noise`, by block size) of the RBSMF paper, and
the table of the DMR-NMF slides (`dmr`, by number of classes).
"""

import csv
import functools
from pathlib import Path

from rbsmf_jax.study.data import Data
from rbsmf_jax.study.methods import NAMED, Method
from rbsmf_jax.study.scores import SCORES


@functools.cache
def _rows() -> dict[tuple[str, ...], dict[str, float]]:
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8") as file:
        return {
            (row["table"], row["data"], row["setting"], row["method"]): {
                score: float(row[score]) for score in SCORES if row[score]
            }
            for row in csv.DictReader(file)
        }


def scores(table: str, data: str, method: str, setting: object = "") -> dict[str, float]:
    """The published scores of one cell, or none.

    >>> scores("compare", "orl", "RBSMF")["acc"]
    0.7625
    """
    return _rows().get((table, data, str(setting), method), {})


def of_model(data: Data, method: Method) -> dict[str, float]:
    """The paper's scores for this model on a benchmark set as the paper has it, or none."""
    if data != Data(data.name):
        return {}
    for named in NAMED.values():
        if named.module is method.module and all(
            getattr(named.params, name) == getattr(method.params, name) for name in named.changes
        ):
            return scores("compare", data.name, named.name)
    return {}
