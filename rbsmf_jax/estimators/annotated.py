"""An AnnData object as an estimator's input."""

import sys
import warnings
from typing import Any

from scipy import sparse

from rbsmf_jax.support.align import MOST_ABSENT, select_columns
from rbsmf_jax.support.errors import InputError


def is_anndata(x: Any) -> bool:
    """Without importing anndata, which is optional."""
    return "anndata" in sys.modules and isinstance(x, sys.modules["anndata"].AnnData)


def sample_table(x: Any) -> Any:
    """The table whose index has the samples' ids: a DataFrame itself, or an AnnData's `obs`; else None."""
    if is_anndata(x):
        return x.obs
    return x if hasattr(x, "iloc") else None


def gene_names(data: Any) -> list[str]:
    """The genes' names with each repeat numbered, as the commands read them."""
    from anndata.utils import make_index_unique

    return list(make_index_unique(data.var_names))


def matrix(data: Any, genes: list[str] | None = None) -> Any:
    """`data.X` in memory, with the columns of a fitted model's `genes` if those are given."""
    x = data.to_memory().X if data.isbacked else data.X
    if x is None:
        raise InputError("the AnnData has no X; copy the layer to cluster into X")
    if genes is None or genes == (names := gene_names(data)):
        return x
    places = {name: at for at, name in enumerate(names)}
    absent = [gene for gene in genes if gene not in places]
    lack = f"the AnnData lacks {len(absent):,} of the model's {len(genes):,} genes, such as {absent[:3]}"
    if len(absent) >= MOST_ABSENT * len(genes):
        raise InputError(lack)
    x, filling = select_columns(
        sparse.csr_array(x) if sparse.issparse(x) else x, [places.get(gene, -1) for gene in genes]
    )
    if absent:
        warnings.warn(f"{lack}; they count as {filling}", stacklevel=2)
    return x
