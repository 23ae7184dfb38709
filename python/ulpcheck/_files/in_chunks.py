"""Keeps the numbers parsed from a text file compactly in memory."""

from __future__ import annotations

import bisect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._files.source import Reads

_NARROWER = {"i": ("i1", "i2", "i4"), "u": ("u1", "u2", "u4"), "f": ("f4",), "c": ("c8",)}


class Chunks:
    """A byte source of ``dtype`` elements. Each chunk is kept in its narrowest lossless type."""

    is_shareable = False

    def __init__(self) -> None:
        self.dtype: np.dtype[Any] = np.dtype(np.int64)
        self.arrays: list[NDArray[Any]] = []
        self._starts = [0]

    @property
    def size(self) -> int:
        return self._starts[-1]

    def append(self, values: NDArray[Any]) -> None:
        with np.errstate(all="ignore"):
            for dtype in _NARROWER[values.dtype.kind]:
                narrow = values.astype(dtype)
                if narrow.astype(values.dtype).tobytes() == values.tobytes():
                    values = narrow
                    break
        self.arrays.append(values)
        self._starts.append(self.size + len(values))

    def read_into(self, reads: Reads) -> None:
        for position, buffer in reads:
            at, values = position // self.dtype.itemsize, buffer.view(self.dtype.newbyteorder("<"))
            while len(values):
                number = bisect.bisect_right(self._starts, at) - 1
                part = self.arrays[number][at - self._starts[number] :][: len(values)]
                values[: len(part)] = part
                at, values = at + len(part), values[len(part) :]
