"""What the commands set for their process: the cache folder, XLA's flags and the CPU devices."""

import contextlib
import functools
import os
import re
import warnings
from pathlib import Path
from typing import Any

import platformdirs

MOST_COMPILED_BYTES = 256 * 2**20
_QUICKER_SWEEP = (
    "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=1 --xla_cpu_prefer_vector_width=512"
)
_PATIENT_PROCESSES = f"--xla_cpu_collective_timeout_seconds={7 * 24 * 3600}"


def cache_folder() -> Path:
    """The user's folder for downloaded data and compiled code."""
    return platformdirs.user_cache_path("rbsmf")


def compiled_folder() -> Path | None:
    """The folder for compiled code, or None if it cannot be made this user's alone.

    Whoever can write there can run code as this user.
    """
    with contextlib.suppress(OSError, RuntimeError):
        folder = cache_folder() / "compiled"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not hasattr(os, "geteuid") or folder.stat().st_uid == os.geteuid():
            folder.chmod(0o700)
            return folder
    return None


def prune(folder: Path) -> None:
    """Deletes the least recently used files beyond `MOST_COMPILED_BYTES`."""
    with contextlib.suppress(OSError):  # another process may be at the same work
        room = MOST_COMPILED_BYTES
        for file in sorted(os.scandir(folder), key=lambda file: -file.stat().st_mtime):
            room -= file.stat().st_size
            if room < 0:
                Path(file).unlink()


def keep_compiled_code() -> None:
    """Turns on JAX's persistent cache, in `compiled_folder` unless JAX_COMPILATION_CACHE_DIR names one."""
    import jax

    warnings.filterwarnings("ignore", "Error writing persistent compilation cache")
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if jax.config.values["jax_compilation_cache_dir"] is None and (folder := compiled_folder()):
        prune(folder)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        _delete_damaged_entries(folder)


def _delete_damaged_entries(folder: Path) -> None:
    """JAX only warns of one, and would never replace it. Once it is gone, JAX writes it again."""
    show = warnings.showwarning

    def delete_or_show(message: Warning | str, *place: Any, **named: Any) -> None:
        damaged = re.match(r"Error reading persistent compilation cache entry for '([\w-]+)'", str(message))
        if not damaged:
            show(message, *place, **named)
            return
        with contextlib.suppress(OSError):
            for entry in folder.glob(f"{damaged[1]}-*"):
                entry.unlink()

    warnings.filterwarnings("always", "Error reading persistent compilation cache")
    warnings.showwarning = delete_or_show  # type: ignore[assignment]


def study_flags() -> str:
    """XLA_FLAGS for a study. XLA aborts on a flag that it does not know, so only a tested release gets ours.

    Processes wait a week for each other's lanes, not XLA's half hour. Unless the user has set flags,
    compilation is also made quicker and vectors wider.
    """
    from jaxlib.version import __version_info__ as release

    if release[:2] != (0, 10):
        return os.environ.get("XLA_FLAGS", "")
    return f"{_PATIENT_PROCESSES} {os.environ.get('XLA_FLAGS', _QUICKER_SWEEP)}"


@functools.cache
def usable_cores() -> int:
    """The cores that this process may use, under its affinity and its container's CPU quota."""
    import joblib

    return joblib.cpu_count()


def prepare_for_studies() -> None:
    """Keeps compiled code, sets `study_flags` and makes each core a device, before JAX computes anything.

    `vmap` alone would stay on one core. JAX_NUM_CPU_DEVICES sets another number of devices.
    """
    import jax

    keep_compiled_code()
    os.environ["XLA_FLAGS"] = study_flags()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # LAPACK's own threads would fight the devices
    if jax.config.values["jax_num_cpu_devices"] < 0:
        jax.config.update("jax_num_cpu_devices", usable_cores())
