"""Several processes on one study, through `jax.distributed`. Process 0 leads: it alone reads and writes."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils

from rbsmf_jax.support.errors import InputError


@contextlib.contextmanager
def joined(coordinator: str | None, count: int, index: int) -> Iterator[None]:
    """Joins the other processes. The coordinator listens on its given address only, and none is guessed."""
    if coordinator is None and (count, index) == (1, 0):
        yield
        return
    if not re.fullmatch(r".+:\d+", coordinator or "") or index >= count:
        raise InputError("Give --coordinator=HOST:PORT, --processes=N and a --process_id from 0 to N − 1.")
    try:
        jax.distributed.initialize(
            coordinator,
            count,
            index,
            coordinator_bind_address=coordinator,
            cluster_detection_method="deactivate",
        )
        yield
    except (ValueError, OSError, KeyboardInterrupt, jax.errors.JaxRuntimeError) as error:
        cause = str(error).partition("\n")[0] or "interrupted"
        print(f"error: process {index} stopped, and finished work is kept: {cause}", file=sys.stderr)
        sys.stdout.flush()
        os._exit(1)  # an orderly exit would wait for the others, which are waiting for this one


def leads() -> bool:
    """Whether this is process 0."""
    return jax.process_index() == 0


def say(text: str) -> None:
    """Prints once, however many processes there are."""
    if leads():
        print(text, flush=True)


def from_leader(flags: np.ndarray) -> np.ndarray:
    """Process 0's value of these booleans, on every process."""
    if jax.process_count() == 1:
        return flags
    return np.asarray(multihost_utils.process_allgather(flags)[0])


def require_same(digest: str) -> None:
    """Stops the run unless every process has this digest."""
    if jax.process_count() > 1:
        digests = multihost_utils.process_allgather(np.frombuffer(digest.encode(), np.uint8))
        if (digests != digests[0]).any():
            raise InputError("The processes differ in config, data or code. Give them all the same.")
