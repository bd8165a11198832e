"""The clustering models, and their registry. docs/extending.md shows how to add one."""

import importlib

import numpy as np
from jax.typing import ArrayLike

from rbsmf_jax.driver import Model

NAMES = (
    "kmeans",
    "spectral",
    "nmf",
    "gnmf",
    "rmnmf",
    "nmfan",
    "sdnmf",
    "dmr_nmf",
    "rbsmf",
)


def get(name: str) -> Model:
    """The model's module, imported on first use."""
    if name not in NAMES:
        raise ValueError(f"unknown model {name!r}; choose from {', '.join(NAMES)}")
    return importlib.import_module(f"{__name__}.{name}")


def check_data(name: str, x: ArrayLike) -> None:
    """Refuses negative data for a model that sets `NON_NEGATIVE`. Call it outside `jit`."""
    if getattr(get(name), "NON_NEGATIVE", False) and (negative := np.asarray(x) < 0).any():
        row, column = np.unravel_index(negative.argmax(), negative.shape)
        raise ValueError(
            f"{name} needs non-negative data, but x[{row}, {column}] is {np.asarray(x)[row, column]:g}; "
            "rescale the data to [0, 1], or use rbsmf or rmnmf, which accept any sign"
        )
