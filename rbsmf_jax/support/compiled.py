"""Compiled code on disk, found by the arguments' shapes, so that a later process neither traces nor compiles.

JAX's own cache is a setting of the whole process, and finds its entries only after tracing.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import pickle
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jaxlib
import numpy as np
from jax.experimental import serialize_executable

from rbsmf_jax.support import settings
from rbsmf_jax.support.atomic import atomic

_CORE = ("*.py", "numerics/*.py", "graphs/*.py", "models/*.py")
_SETTINGS = ("jax_enable_x64", "jax_default_device", "jax_default_matmul_precision")
_BYPASSES = ("jax_compilation_cache_dir", "jax_disable_jit")
_DIGEST_BYTES = 32


def kept(jitted: Any) -> Callable[..., Any]:
    """A jitted function of positional pytrees, whose compiled code is kept in the user's cache folder.

    The key covers the package's core and the function's own file. So the function may call no other code
    of ours, and the static parts of its arguments must be the core's. A caller who has turned on JAX's own
    cache gets that instead, since code that came from there cannot be stored again.
    """
    programs: dict[str, Any] = {}
    lock = threading.Lock()

    @functools.wraps(jitted)
    def call(*arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        chosen = [getattr(jax.config, name) for name in _SETTINGS]
        key = repr((structure, list(map(jax.typeof, leaves)), chosen))
        with lock:
            if key in programs:
                return programs[key](*arguments)
            if any(getattr(jax.config, name) for name in _BYPASSES) or jax.process_count() > 1:
                return jitted(*arguments)
            programs[key], result = _first_call(jitted, arguments, key)
            return result

    return call


def _first_call(jitted: Any, arguments: tuple[Any, ...], key: str) -> tuple[Any, Any]:
    """The program and its result. An entry that is absent or fails in any way is compiled and written."""
    folder = settings.compiled_folder()
    if folder is None:
        return jitted, jitted(*arguments)
    source = Path(inspect.getfile(inspect.unwrap(jitted))).read_bytes()
    digest = hashlib.sha256(repr((key, source, _surroundings())).encode()).hexdigest()
    path = folder / f"{jitted.__name__}-{digest}"
    with contextlib.suppress(Exception):
        program = _read(path)
        return program, jax.block_until_ready(program(*arguments))
    program = jitted.lower(*arguments).compile()
    with contextlib.suppress(Exception):  # the disk may be full, or the backend unable to store its code
        _write(path, program)
        settings.prune(folder)
    return program, program(*arguments)


@functools.cache
def _surroundings() -> str:
    """All else that decides the code: our source, JAX's release, the devices and the compiler's flags."""
    package = Path(__file__).parents[1]
    files = sorted(file for pattern in _CORE for file in package.glob(pattern))
    core = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
    devices = [(device.device_kind, device.client.platform_version) for device in jax.devices()]
    instructions = np.show_config("dicts").get("SIMD Extensions")
    return repr((core, jax.__version__, jaxlib.__version__, devices, instructions, os.getenv("XLA_FLAGS")))


def _read(path: Path) -> Any:
    entry = path.read_bytes()
    digest, payload = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    if hashlib.sha256(payload).digest() != digest:
        raise ValueError(f"{path} is damaged")
    program, inputs, outputs, ids = pickle.loads(payload)
    devices = [device for device in jax.devices() if device.id in ids]
    path.touch()
    _bind_lapack()
    return serialize_executable.deserialize_and_load(program, inputs, outputs, execution_devices=devices)


def _write(path: Path, program: Any) -> None:
    ids = [device.id for device in program.runtime_executable().local_devices()]
    payload = pickle.dumps((*serialize_executable.serialize(program), ids))
    with atomic(path) as scratch:
        scratch.write_bytes(hashlib.sha256(payload).digest() + payload)


@functools.cache
def _bind_lapack() -> None:
    """JAX binds LAPACK when it first lowers a call to it. Until then, loaded code would crash on one."""
    jax.jit(functools.partial(jax.lax.linalg.cholesky, symmetrize_input=False)).lower(np.eye(1))
