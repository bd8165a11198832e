"""Keeping the libraries' threads out of each other's way."""

import contextlib
import os
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

_first_process: int | None = None
"""The process in which this package first started threads."""


@contextlib.contextmanager
def managed(controller: ThreadpoolController, uses_jax: bool) -> Iterator[None]:
    """Runs work that alternates between small NumPy products and XLA's or OpenMP's threads.

    OpenBLAS's own threads would spin against those, which costs far more than they gain. A forked process has
    lost its parent's threads and would wait for them for ever: OpenMP can do without, but JAX cannot.
    """
    global _first_process
    _first_process = _first_process or os.getpid()
    forked = _first_process != os.getpid()
    if forked and uses_jax:
        raise RuntimeError(
            "JAX cannot run in a process that was forked after a fit or a prediction. "
            'Start workers with multiprocessing.get_context("spawn"), or with joblib.'
        )
    limited = controller if forked else controller.select(threading_layer="pthreads")
    with limited.limit(limits=1):
        yield
