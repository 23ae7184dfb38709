"""Shows on standard error how far a long run has come."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")

# Seconds between updates: of one line on a terminal, or of new lines in a log.
TERMINAL_INTERVAL, LOG_INTERVAL = 0.2, 10.0

_WIDTH = 24


@contextlib.contextmanager
def progress_bar(total: int, noun: str) -> Iterator[Callable[[int], None]]:
    """Gives a function, which is told how many are done."""
    terminal = sys.stderr.isatty()
    last, line = time.monotonic(), ""

    def show(done: int) -> None:
        nonlocal last, line
        if time.monotonic() - last >= (TERMINAL_INTERVAL if terminal else LOG_INTERVAL):
            last, line = time.monotonic(), f"{done:,} of {total:,} {noun}"
            if terminal:
                line = f"[{'#' * (_WIDTH * done // max(total, 1)):.<{_WIDTH}}] {line}"
            print(line, end="\r" if terminal else "\n", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if terminal and line:
            print(" " * len(line), end="\r", file=sys.stderr, flush=True)


def with_progress(items: Sequence[_Item], noun: str) -> Iterator[_Item]:
    with progress_bar(len(items), noun) as show:
        for done, item in enumerate(items):
            show(done)
            yield item
