"""Keeping compiled code between runs."""

import contextlib
import os
import warnings

import jax
import platformdirs


def keep_compiled_code() -> None:
    """Turns on JAX's persistent cache, in a folder of the user's unless JAX_COMPILATION_CACHE_DIR names one.

    Whoever can write there can run code as this user, so a folder that cannot be made private is not used.
    """
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder = platformdirs.user_cache_path("rbsmf") / "compiled"
    with contextlib.suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not hasattr(os, "geteuid") or folder.stat().st_uid == os.geteuid():
            folder.chmod(0o700)
            jax.config.update("jax_compilation_cache_dir", str(folder))
