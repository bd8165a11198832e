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
            "raw far",
            "raw near merged",
            "linear near merged",
            "raw kmeans mixture",
            "weighted near mixture",
            "weighted tree",
            "linear tree",
            "linear uneven",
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
            *_on("unskewed", "modularity", "worst cut", "likelihood"),
            *_on("whitened", "worst cut"),
            *_on("linear", "separation"),
            *_on("raw", "cut"),
        ),
        scouts=("weighted near", "whitened near", "raw near", "linear kmeans"),
    ),
    "wide": Design(
        candidates=(
            "whitened near",
            "whitened near mixture",
            "levelled near",
            "levelled near mixture",
            "levelled near merged",
            "profile near merged",
            "profile far",
            "logged near",
            "logged far",
            "raw near",
            "leading kmeans mixture",
            "raw kmeans mixture",
        ),
        criteria=(
            "agreement",
            "smallest",
            *_on("levelled", "modularity", "margin"),
            *_on("profile", "modularity", "likelihood"),
            *_on("logged", "modularity"),
            *_on("raw", "worst cut", "separation"),
        ),
        scouts=("levelled near", "whitened near", "raw near", "profile kmeans"),
    ),
    "diffuse": Design(
        candidates=(
            "detailed far",
            "detailed far merged",
            "detailed far merged mixture",
            "detailed near merged",
            "profile near",
            "profile far",
            "profile kmeans mixture",
            "raw kmeans mixture",
        ),
        criteria=(
            "agreement",
            "smallest",
            *_on("detailed", "modularity", "likelihood"),
            *_on("raw", "worst cut"),
        ),
        scouts=("detailed far", "profile near", "raw near", "profile kmeans"),
    ),
    "words": Design(
        candidates=(
            "profile near topics",
            "profile near merged topics",
            "profile far merged topics",
            "levelled far topics",
            "levelled far merged topics",
            "leading far merged topics",
            "leading kmeans topics",
        ),
        criteria=("agreement", *_on("profile", "silhouette"), *_on("levelled", "cut")),
        scouts=("profile near", "levelled near", "profile far", "leading kmeans"),
    ),
}
