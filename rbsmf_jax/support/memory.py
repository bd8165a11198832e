"""Refusing work that cannot fit in memory, before it starts."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil

from rbsmf_jax.support.errors import InputError

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def limit() -> int:
    """Bytes of memory in this machine, or fewer if a container, a scheduler or `ulimit -v` allows fewer."""
    limits = [psutil.virtual_memory().total, *_group_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(size for size in limits if size > 0)  # no limit is -1


def _group_limits() -> Iterator[int]:
    """The limits of this process's control groups and of those above them, in versions 2 and 1."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for folder in (group, *group.parents):
            for file in (
                _GROUPS / folder / "memory.max",
                _GROUPS / "memory" / folder / "memory.limit_in_bytes",
            ):
                with contextlib.suppress(OSError, ValueError):  # absent, or "max"
                    yield int(file.read_text())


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
