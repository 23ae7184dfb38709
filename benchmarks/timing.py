"""Times functions side by side, and measures the read limit."""

import ctypes
import functools
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Target = tuple[str, float, float]  # What, the figure, and the least that it may be.

# Bytes ahead, for elements of 8 bytes and for narrower ones.
_PREFETCHES = [(0, 0), (2048, 384), (2048, 1024), (2048, 2048), (8192, 4096), (8192, 8192)]


def conclude(targets: Sequence[Target]) -> int:
    """Print how each target fared, and return the exit code."""
    print()
    for name, figure, least in targets:
        print(
            f"{'met' if figure >= least else 'MISSED'}: {name} is {figure:.2f}, target {least:.3g}"
        )
    return int(any(figure < least for _, figure, least in targets))


def best_times(functions: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """The best time of each, in seconds. They take turns, so that noise hits all alike."""
    best = [float("inf")] * len(functions)
    for _ in range(rounds):
        for number, function in enumerate(functions):
            start = time.perf_counter()
            function()
            best[number] = min(best[number], time.perf_counter() - start)
    return best


def times_and_read_limit(
    functions: Sequence[Callable[[], object]], arrays: Sequence[NDArray[Any]], rounds: int = 9
) -> tuple[list[float], float]:
    """The best time of each function, and that of the fastest way merely to read the arrays."""
    readers = [_reader(arrays, ahead, wide) for ahead in _PREFETCHES for wide in (False, True)]
    times = best_times([*functions, *readers], rounds)
    return times[: len(functions)], min(times[len(functions) :])


def _reader(
    arrays: Sequence[NDArray[Any]], ahead: tuple[int, int], wide: bool
) -> Callable[[], object]:
    elements = arrays[0].size
    if elements % 64 or not all(array.size == elements and array.flags.forc for array in arrays):
        raise ValueError("the read loop needs contiguous arrays of one size, a multiple of 64")
    return functools.partial(
        _read_loop(),
        (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays)),
        (ctypes.c_size_t * len(arrays))(*(array.itemsize for array in arrays)),
        (ctypes.c_size_t * len(arrays))(*(ahead[array.itemsize < 8] for array in arrays)),
        *map(ctypes.c_size_t, (len(arrays), elements)),
        ctypes.c_bool(wide),
    )


@functools.cache
def _read_loop() -> Any:
    # Unlike the product, this is built for this very CPU: the limit should be as hard as it gets.
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "read_limit.so")
        source = Path(__file__).with_name("read_limit.cpp")
        flags = ["-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", library], check=True)
        return ctypes.CDLL(str(library)).read_buffers
