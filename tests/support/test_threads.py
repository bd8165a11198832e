"""Work on several threads keeps to the caller's settings."""

import jax
from threadpoolctl import ThreadpoolController

from rbsmf_jax.support import threads


def test_calls_that_overlap_leave_blas_as_they_found_it():
    blas = ThreadpoolController().select(user_api="blas")
    with blas.limit(limits=2):
        before = blas.info()
        first, second = (threads.managed(blas, uses_jax=False) for _ in range(2))
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        second.__exit__(None, None, None)
        assert blas.info() == before


def test_workers_use_the_callers_device(monkeypatch):
    monkeypatch.setattr(threads, "available", lambda: 2)
    device = jax.devices()[-1]
    with jax.default_device(device):
        assert threads.each(lambda _: jax.config.jax_default_device, [0, 1]) == [device, device]
