"""Work on all cores, with the libraries' threads kept out of each other's way."""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

from threadpoolctl import ThreadpoolController

from rbsmf_jax.support import settings

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Method = TypeVar("Method", bound=Callable[..., Any])

_this_thread = threading.local()
_first_process: int | None = None
"""The process in which this package first started threads."""


class _BlasLimit:
    """BLAS has one limit for the process. Of calls that overlap, the first sets it and the last lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.calls = 0
        self.limits = contextlib.ExitStack()

    @contextlib.contextmanager
    def held(self, controller: ThreadpoolController) -> Iterator[None]:
        with self.lock:
            if not self.calls:
                blas = controller.select(user_api="blas")
                self.limits.enter_context(blas.limit())  # undoes what overlapping k-means runs leave
                self.limits.enter_context(blas.select(threading_layer="pthreads").limit(limits=1))
            self.calls += 1
        try:
            yield
        finally:
            with self.lock:
                self.calls -= 1
                if not self.calls:
                    self.limits.close()


_blas_limit = _BlasLimit()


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
    with controller.limit(limits=1) if forked else _blas_limit.held(controller):
        yield


@functools.cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def available() -> int:
    """The threads to use: one inside `each`, and else a core each, within the user's limit on OpenMP."""
    if getattr(_this_thread, "is_worker", False):
        return 1
    limits = (library.num_threads for library in _openmp().lib_controllers)
    return min([settings.usable_cores(), 16, *limits])


def each(work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """`work` on every item, on all cores, with the caller's default device."""
    jax = sys.modules.get("jax")  # a prediction runs without it
    device = jax and jax.default_device.value

    def on_device(item: Item) -> Outcome:
        with jax.default_device(device) if jax else contextlib.nullcontext():
            return work(item)

    def become_worker() -> None:
        _this_thread.is_worker = True
        _openmp().limit(limits=1)  # OpenMP's limit is a thread's own

    count = min(available(), len(items))
    if count < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(count, initializer=become_worker) as pool:
        return list(pool.map(on_device, items))


def once(method: Method) -> Method:
    """Remembers a method's result for each set of arguments. A thread waits for one that is under way."""

    @functools.wraps(method)
    def recall(self: Any, *arguments: Any) -> Any:
        memory = vars(self).setdefault("_memory", {})
        lock, results = memory.setdefault((method.__name__, *arguments), (threading.Lock(), []))
        with lock:
            if not results:
                results.append(method(self, *arguments))
        return results[0]

    return cast(Method, recall)
