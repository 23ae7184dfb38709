"""Time against size and threads. It needs 9 GiB. Exits 1 on a missed target."""

import functools
import sys
from collections.abc import Iterator

import numpy as np

import ulpcheck as uc
from timing import Target, best_times, conclude

# Two runs of the same code differ by about this much.
NOISE = 0.95


def sizes() -> Iterator[Target]:
    block = np.random.default_rng(0).standard_normal(2**20, np.float32)
    actual, expected = np.tile(block * np.float32(1 + 2**-22), 2**10), np.tile(block, 2**10)
    print("| elements | ns each, one thread | two threads, times faster |\n|---|---|---|")
    each = []
    for log2_size in range(20, 31, 2):
        sides = actual[: 2**log2_size], expected[: 2**log2_size]
        calls = [functools.partial(uc.compare, *sides, uc.Close(), threads=n) for n in (1, 2)]
        one, two = best_times(calls, max(3, 2 ** (28 - log2_size)))
        each.append(one / 2**log2_size)
        print(f"| 2^{log2_size} | {each[-1] * 1e9:.3f} | {one / two:.2f} |")
        yield f"gain of two threads at 2^{log2_size}", one / two, NOISE
    yield (
        "time per element at 2^24, the first beyond the caches, over that at 2^30",
        each[2] / each[-1],
        0.85,
    )


def bound_by_arithmetic() -> Target:
    expected = np.random.default_rng(0).standard_normal(2**24).view(np.complex128)
    sides = np.complex64(expected), expected, uc.Ulp(1)  # No fast path takes this.
    one, two = best_times([functools.partial(uc.compare, *sides, threads=n) for n in (1, 2)], 9)
    return "gain of two threads on complex numbers", one / two, 1.3


if __name__ == "__main__":
    sys.exit(conclude([*sizes(), bound_by_arithmetic()]))
