"""Refusing work that cannot fit in memory, before it starts."""

from pathlib import Path

import psutil

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def limit() -> int:
    """Bytes of memory in this machine, or in this container if that is less."""
    allowed = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    total = psutil.virtual_memory().total
    return min(total, int(allowed)) if allowed.isdigit() else total


def require(size: float) -> None:
    """Refuses a file that would take `size` bytes to read, if that is over half of the memory."""
    if size > limit() / 2:
        raise ValueError(
            f"Reading it needs about {size / 1e9:,.1f} GB, over half of the {limit() / 1e9:,.1f} GB "
            "of memory. Use fewer samples or features, or a sparse format if most cells are zero."
        )
