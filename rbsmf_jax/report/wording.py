"""A model's descriptions of clusters and outliers, in the words and the units of the user's file."""

from collections import defaultdict
from typing import Any

import pandas as pd

from rbsmf_jax.io.samples import Samples
from rbsmf_jax.support.text import unit_of

TELLING = 0.3
"""The effect, in standard deviations, from which a feature is worth naming."""


def figure(value: float) -> str:
    """Three digits, or a whole number with thousands marks."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def with_file_names(table: pd.DataFrame, samples: Samples) -> pd.DataFrame:
    """A table of features in which a column with no name goes by its number from 1."""
    if samples.feature_names is None:
        return table.assign(feature=[f"column {position + 1}" for position in table["feature"]])
    if samples.table and not samples.table.named:
        return table.assign(feature=[f"column {number}" for number in table["feature"]])
    return table


def spelled(value: Any, feature: str, samples: Samples) -> str:
    """A value of a feature as its column writes them: with its currency, as a percentage or as a date."""
    if isinstance(value, str):
        return value or "blank"
    if pd.isna(value):
        return "missing"
    if isinstance(value, pd.Timestamp):
        return str(value.date())
    cells = samples.table.frame.get(feature, ()) if samples.table else ()
    unit = next(filter(None, map(unit_of, cells[:1000])), "{}")
    if "%" in unit:
        return unit.format(figure(100 * value))
    return unit.format(f"{value:.2f}" if unit != "{}" and 1 <= abs(value) < 100 else figure(value))


def contrasts(profiles: pd.DataFrame, samples: Samples, most: int) -> dict[Any, list[dict[str, Any]]]:
    """Each cluster's most telling features, each with its `name`, `here`, `elsewhere` and `effect`."""
    found = defaultdict(list)
    for row in profiles[profiles["effect"].abs() >= TELLING].groupby("cluster").head(most).itertuples():
        name = row.feature
        if pd.isna(row.share):
            here, elsewhere = (spelled(mean, name, samples) for mean in (row.mean, row.mean_elsewhere))
        else:
            here, elsewhere = f"{row.share:.0%}", f"{row.share_elsewhere:.0%}"
        if isinstance(row.value, str):
            name = f"{name}: {spelled(row.value, name, samples)}"
        found[row.cluster].append({"name": name, "here": here, "elsewhere": elsewhere, "effect": row.effect})
    return found


def has_markers(profiles: pd.DataFrame) -> bool:
    """Whether the features are genes or words, which have both a mean and a share."""
    return bool((profiles["mean"].notna() & profiles["share"].notna()).any())


def lines(profiles: pd.DataFrame, samples: Samples) -> dict[Any, str]:
    """For each cluster: its first markers, or its three strongest features beside their values elsewhere."""
    if has_markers(profiles):
        marked = profiles.groupby("cluster").head(6).groupby("cluster")["feature"]
        return {cluster: ", ".join(names) for cluster, names in marked}
    return {
        cluster: ", ".join("{name} {here} ({elsewhere})".format(**contrast) for contrast in own)
        for cluster, own in contrasts(profiles, samples, 3).items()
    }
