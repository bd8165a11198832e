"""Writes the tutorials' raw files into the current folder. All are invented, with planted groups.

python examples/make_files.py
"""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import io, sparse

SEGMENTS = pd.DataFrame(
    [
        ("occasional", 520, 3, 45, 0.08, 0.06, 900, 150),
        ("bargain hunters", 340, 11, 30, 0.55, 0.10, 700, 30),
        ("loyal", 220, 26, 85, 0.12, 0.05, 2100, 10),
        ("trade", 120, 8, 620, 0.25, 0.02, 1200, 35),
    ],
    columns=["name", "size", "orders", "basket", "discounted", "returned", "days known", "days idle"],
)
NOTES = (
    "Rang on day {} about a late parcel",
    "Asked for a copy of invoice {}",
    "Café owner, wants deliveries at door {}",
    "Moved house, old account {} closed",
)
MARKERS = {
    "T": ["CD3D", "CD3E", "IL7R", "LTB", "CD2"],
    "Monocyte": ["LYZ", "CD14", "S100A8", "FCN1", "CST3"],
    "B": ["MS4A1", "CD79A", "CD79B", "BANK1", "CD19"],
    "NK": ["NKG7", "GNLY", "GZMB", "PRF1", "KLRD1"],
}
TOPICS = {
    "delivery": "parcel courier tracking delivered late doorstep address driver depot arrived missing",
    "billing": "invoice charged refund card payment twice bank receipt amount statement overcharged fee",
    "account": "password login reset locked email code username link verification profile expired browser",
    "faults": "broken battery screen cracked warranty repair charger stopped faulty replacement button noise",
}
SMALL_TALK = """
answer april august autumn birthday box brother busy chat child city colleague complaint copy daughter
detail evening family father february friday friend gift hello help holiday home hour house husband idea
issue january job july june kitchen letter lunch manager march matter message minute mistake monday month
morning mother neighbour news night note november number october office order page photo plan problem
purchase question reason reply request saturday school service shop sister situation son spring staff story
summer sunday support team thanks thing thursday time today tomorrow town trip trouble tuesday update visit
website wednesday week weekend wife winter work year yesterday
"""
SENTENCES = (
    "I am writing about the {} and the {}.",
    "Please see to my {}, as the {} is still there.",
    "Why is the {} so, after the {}?",
    "It was {} again, and then {}.",
)


def write_customers(path: Path, seed: int = 0) -> np.ndarray:
    """An export as Excel saves it, with a title and a total. Returns each customer's segment."""
    rng = np.random.default_rng(seed)
    own = SEGMENTS.loc[rng.permutation(SEGMENTS.index.repeat(SEGMENTS["size"]))].reset_index(drop=True)
    n = len(own)

    def around(column: str, spread: float) -> pd.Series:
        return own[column] * rng.lognormal(0, spread, n)

    def percentages(column: str) -> list[str]:
        return [f"{share:.0%}" for share in rng.beta(25 * own[column], 25 * (1 - own[column]))]

    def dates(days_ago: pd.Series) -> pd.Series:
        return (pd.Timestamp("2025-12-31") - pd.to_timedelta(days_ago, "D")).dt.strftime("%m/%d/%Y")

    orders, idle = 1 + rng.poisson(around("orders", 0.2) - 1), around("days idle", 0.6)
    basket = around("basket", 0.3)
    table = pd.DataFrame(
        {
            "Customer no": [f"{number:06}" for number in rng.choice(10**5, n, replace=False)],
            "Region": rng.choice(["NA", "EU", "APAC", "LATAM"], n),
            "Postcode": [f"{code:05}" for code in rng.integers(1000, 99999, n)],
            "First order": dates(idle + around("days known", 0.4)),
            "Last order": dates(idle),
            "Orders": orders.astype(str),
            "Basket": [f"${value:,.2f}" for value in basket],
            "Spend": [f"${value:,.2f}" for value in orders * basket],
            "Discounted": percentages("discounted"),
            "Returned": percentages("returned"),
            "Notes": [rng.choice(NOTES).format(rng.integers(999)) for _ in range(n)],
        }
    )
    blanks = {"Postcode": 0.05, "First order": 0.04, "Basket": 0.03, "Discounted": 0.05, "Notes": 0.8}
    for column, share in blanks.items():
        table.loc[rng.random(n) < share, column] = ""
    table.loc[n] = {"Customer no": "Total", "Spend": f"${np.sum(orders * basket):,.2f}"}
    path.write_text("Customers – 2025\n\n" + table.to_csv(index=False, lineterminator="\n"), "cp1252")
    return own["name"].to_numpy()


def write_runs(folder: Path, seed: int = 0) -> np.ndarray:
    """Two 10x runs of blood cells. The second is shallower, has its own gains and lacks the B cells."""
    rng = np.random.default_rng(seed)
    genes = [gene for markers in MARKERS.values() for gene in markers]
    genes += [f"GENE{number}" for number in range(400 - len(genes))]
    logs = rng.normal(0, 1, len(genes)) + rng.normal(0, 0.3, (len(MARKERS), len(genes)))
    logs[:, :20] = np.where(np.arange(20) // 5 == np.arange(4)[:, None], rng.normal(2, 0.4, 20), -2)
    found = []
    for name, depth, sizes in ("run1", 600, [60, 40, 35, 25]), ("run2", 300, [70, 45, 0, 25]):
        types = rng.permutation(np.repeat(np.arange(4), sizes))
        rates = np.exp(logs[types] + rng.normal(0, 0.7, len(genes))) * rng.gamma(4, size=(len(types), 400))
        depths = depth * rng.lognormal(0, 0.3, (len(types), 1))
        counts = rng.poisson(depths * rates / rates.sum(axis=1, keepdims=True))
        (run := folder / name).mkdir(exist_ok=True)
        with gzip.open(run / "matrix.mtx.gz", "wb") as file:
            io.mmwrite(file, sparse.coo_array(counts.T))
        barcodes = ["".join(rng.choice(list("ACGT"), 16)) + "-1" for _ in types]
        features = pd.DataFrame({"id": genes, "symbol": genes, "kind": "Gene Expression"})
        for part, table in ("barcodes", pd.DataFrame(barcodes)), ("features", features):
            table.to_csv(run / f"{part}.tsv.gz", sep="\t", header=False, index=False)
        found += [list(MARKERS)[number] for number in types]
    return np.array(found)


def write_tickets(path: Path, seed: int = 0) -> np.ndarray:
    """Messages to a help desk. Half of the telling words are on the topic, and a tenth on another one."""
    rng = np.random.default_rng(seed)
    topics = rng.permutation(np.repeat(list(TOPICS), [110, 80, 65, 45]))

    def word(topic: str) -> str:
        sources = [TOPICS[topic].split(), " ".join(TOPICS.values()).split(), SMALL_TALK.split()]
        return rng.choice(sources[rng.choice(3, p=[0.5, 0.1, 0.4])])

    def message(topic: str) -> str:
        return " ".join(form.format(word(topic), word(topic)) for form in rng.choice(SENTENCES, 7))

    ids = [f"T-{1000 + row}" for row in range(len(topics))]
    pd.DataFrame({"ticket": ids, "message": list(map(message, topics))}).to_csv(path, index=False)
    return topics


if __name__ == "__main__":
    write_customers(Path("customers.csv"))
    write_runs(Path())
    write_tickets(Path("tickets.csv"))
