"""Showing how far long work has come."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def bar(total: int, shown: bool) -> Iterator[Callable[[str], None]]:
    """Yields a function to call with the name of each of `total` parts of the work, as that part begins.

    A terminal gets a bar that leaves no trace. A log gets a line whenever the name changes.
    """
    if not shown:
        yield lambda name: None
    elif sys.stderr.isatty():
        yield from _on_terminal(total)
    else:
        yield _in_log()


def _on_terminal(total: int) -> Iterator[Callable[[str], None]]:
    from tqdm import tqdm

    with tqdm(total=total, leave=False, bar_format="{bar:24} {percentage:3.0f}% {elapsed}  {desc}") as drawn:

        def begin(name: str) -> None:
            drawn.update(1 if drawn.desc else 0)
            drawn.set_description_str(name)

        yield begin


def _in_log() -> Callable[[str], None]:
    began, last = time.perf_counter(), ""

    def begin(name: str) -> None:
        nonlocal last
        if name != last:
            print(f"{time.perf_counter() - began:6.1f} s  {name}", file=sys.stderr, flush=True)
        last = name

    return begin
