"""Shows on standard error how far a long run has come."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")

# Seconds between updates: of one line on a terminal, or of new lines in a log.
TERMINAL_INTERVAL, LOG_INTERVAL = 0.2, 10.0


def with_progress(items: Sequence[_Item], noun: str) -> Iterator[_Item]:
    terminal = sys.stderr.isatty()
    last, line = time.monotonic(), ""
    try:
        for done, item in enumerate(items):
            if time.monotonic() - last >= (TERMINAL_INTERVAL if terminal else LOG_INTERVAL):
                last, line = time.monotonic(), f"{done:,} of {len(items):,} {noun}"
                print(line, end="\r" if terminal else "\n", file=sys.stderr, flush=True)
            yield item
    finally:
        if terminal and line:
            print(" " * len(line), end="\r", file=sys.stderr, flush=True)
