"""Shows on standard error how far a long run has come."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

# Seconds between updates. A terminal redraws one line; a log gets a new line each time.
TERMINAL_INTERVAL, LOG_INTERVAL = 0.2, 10.0

_WIDTH = 24


@contextlib.contextmanager
def progress_bar(total: int, noun: str) -> Iterator[Callable[[int], None]]:
    """Yield a callback that takes the number done so far."""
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
