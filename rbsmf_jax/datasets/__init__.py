"""The papers' benchmark data."""

from rbsmf_jax.datasets.catalogue import NAMES, Dataset, load
from rbsmf_jax.datasets.download import MissingData

__all__ = ["NAMES", "Dataset", "MissingData", "load"]
