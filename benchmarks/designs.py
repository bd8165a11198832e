"""For each kind of data: the candidates that run, and the criteria that `benchmarks.fit_judge` weighs."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Design:
    candidates: tuple[str, ...]
    criteria: tuple[str, ...]
    scouts: tuple[str, ...]
    """The candidates that try each k."""


def _on(view: str, *criteria: str) -> tuple[str, ...]:
    return tuple(f"{view}: {criterion}" for criterion in criteria)


DESIGNS = {
    "low": Design(
        candidates=(
            "raw near",
            "raw far",
            "raw merged",
            "linear merged",
            "raw kmeans mixture",
            "weighted near mixture",
            "raw tree",
            "linear tree",
            "weighted tree",
            "linear loose",
        ),
        criteria=(
            "agreement",
            "cleanest cut",
            *_on("raw", "cut", "worst cut"),
            *_on("linear", "cut", "worst cut", "silhouette"),
        ),
        scouts=("linear near", "raw near", "linear kmeans"),
    ),
    "table": Design(
        candidates=(
            "weighted near mixture",
            "unskewed near mixture",
            "weighted kmeans mixture",
            "unskewed kmeans mixture",
            "whitened kmeans mixture",
            "raw kmeans mixture",
            "unskewed tree mixture",
            "linear near",
            "whitened near",
            "raw near",
            "linear tree",
        ),
        criteria=(
            "agreement",
            "cleanest cut",
            *_on("unskewed", "cut", "worst cut", "likelihood"),
            *_on("whitened", "worst cut"),
            *_on("raw", "cut"),
        ),
        scouts=("weighted near", "whitened near", "raw near", "linear kmeans"),
    ),
    "wide": Design(
        candidates=(
            "whitened near communities",
            "whitened near mixture",
            "levelled near communities",
            "levelled near mixture",
            "levelled merged communities",
            "profile merged communities",
            "profile far",
            "logged near communities",
            "leading kmeans mixture",
            "raw kmeans mixture",
        ),
        criteria=(
            "agreement",
            "smallest",
            *_on("levelled", "modularity", "margin"),
            *_on("profile", "modularity", "likelihood"),
            *_on("logged", "modularity"),
            *_on("raw", "worst cut"),
        ),
        scouts=("levelled near", "whitened near", "raw near", "profile kmeans"),
    ),
    "words": Design(
        candidates=(
            "profile far topics",
            "profile merged topics",
            "leading near topics",
            "leading far topics",
            "leading kmeans topics",
            "levelled far topics",
            "levelled near topics",
            "whitened near",
        ),
        criteria=("agreement", *_on("profile", "silhouette", "worst cut"), *_on("levelled", "cut")),
        scouts=("profile near", "levelled near", "profile far", "leading kmeans"),
    ),
}
