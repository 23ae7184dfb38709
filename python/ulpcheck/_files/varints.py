"""Protobuf's packed varints as a byte source. The protobuf library can only load them whole."""

import bisect
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._files.source import File, Reads

LONGEST = 10  # The most bytes in one varint.

_STEP = 2**16
_CONTINUATION_BIT = 128


class Varints:
    """Each number is seen as its lowest ``width`` bytes, little-endian."""

    is_shareable = True

    def __init__(self, file: File, start: int, end: int, width: int) -> None:
        self._file, self._width = file, width
        # The offset of each block in the file, and in the decoded bytes.
        self._stored, self._given = [start], [0]
        while (at := self._stored[-1]) < end:
            lengths = self._lengths(self._read(at, min(at + _STEP, end)))
            self._stored.append(at + int(lengths.sum()))
            self._given.append(self._given[-1] + width * len(lengths))
        self.size = self._given[-1]

    def read_into(self, reads: Reads) -> None:
        held, numbers = None, np.empty(0, np.uint8)
        for position, buffer in reads:
            while len(buffer):
                if (step := bisect.bisect_right(self._given, position) - 1) != held:
                    held, numbers = step, self._decode(step)
                part = numbers[position - self._given[step] :][: len(buffer)]
                buffer[: len(part)] = part
                position, buffer = position + len(part), buffer[len(part) :]

    def _decode(self, step: int) -> NDArray[Any]:
        data = self._read(self._stored[step], self._stored[step + 1])
        lengths = self._lengths(data)
        if self._width * len(lengths) != self._given[step + 1] - self._given[step]:
            raise self._file.changed()
        starts, numbers = np.cumsum(lengths) - lengths, np.zeros(len(lengths), np.uint64)
        for place in range(min(lengths.max(), -(-8 * self._width // 7))):
            digits = data.take(starts + place, mode="clip") % _CONTINUATION_BIT * (place < lengths)
            numbers |= digits.astype(np.uint64) << np.uint64(7 * place)
        return numbers.astype(f"<u{self._width}").view(np.uint8)

    def _read(self, start: int, end: int) -> NDArray[np.uint8]:
        return np.frombuffer(self._file.read(start, end - start), np.uint8)

    def _lengths(self, data: NDArray[np.uint8]) -> NDArray[Any]:
        """The length in bytes of each varint that ends within ``data``."""
        lengths = np.diff(np.flatnonzero(data < _CONTINUATION_BIT), prepend=-1)
        if not len(lengths) or lengths.max() > LONGEST:
            raise self._file.error("has an integer that is cut off or too long; save it again")
        return lengths
