"""Refusing work that cannot fit in memory, before it starts."""

from pathlib import Path

import psutil

from rbsmf_jax.support.errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def limit() -> int:
    """Bytes of memory in this machine, or in this container if that is less."""
    allowed = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    total = psutil.virtual_memory().total
    return min(total, int(allowed)) if allowed.isdigit() else total


def require(
    size: float,
    work: str = "Reading it",
    remedy: str = "Use fewer samples or features, or a sparse format if most cells are zero",
    share: float = 0.5,
) -> None:
    """Refuses work that would take `size` bytes, if that is over this `share` of the memory."""
    if size > share * limit():
        raise InputError(
            f"{work} needs about {size / 1e9:,.1f} GB, over {share:.0%} of the {limit() / 1e9:,.1f} GB "
            f"of memory. {remedy}."
        )
