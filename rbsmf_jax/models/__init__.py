"""The clustering models, and their registry. docs/extending.md shows how to add one."""

import importlib

import jax.numpy as jnp
from jax.typing import ArrayLike

from rbsmf_jax.driver import Model, traits

NAMES = (
    "kmeans",
    "mixture",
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


def check_data(model: str | Model, x: ArrayLike) -> None:
    """Refuses negative data for a model that sets `NON_NEGATIVE`. Call it outside `jit`."""
    module = get(model) if isinstance(model, str) else model
    if traits(module).non_negative and (negative := jnp.asarray(x) < 0).any():
        row, column = jnp.argwhere(negative, size=1)[0].tolist()
        raise ValueError(
            f"{module.__name__.rpartition('.')[2]} needs non-negative data, but x[{row}, {column}] is "
            f"{float(jnp.asarray(x)[row, column]):g}; "
            "rescale the data to [0, 1], or use rbsmf or rmnmf, which accept any sign"
        )
