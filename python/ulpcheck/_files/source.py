"""Bytes that can be read at any position. Nothing is mapped, as mapped pages count as memory."""

from __future__ import annotations

import codecs
import contextlib
import os
import stat
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

# Each is the position of the bytes, and the array that they fill.
Reads = Iterable[tuple[int, NDArray[np.uint8]]]

_UNPACKED_AT_ONCE = 2**18  # On the way, each bit takes a byte.

_read_so_far: ContextVar[set[Path] | None] = ContextVar("read_so_far", default=None)


@contextlib.contextmanager
def recording_files() -> Iterator[set[Path]]:
    """Gathers each file that is opened as an input, shards and bounds included."""
    paths: set[Path] = set()
    token = _read_so_far.set(paths)
    try:
        yield paths
    finally:
        _read_so_far.reset(token)


def note_input(path: Path) -> None:
    if (paths := _read_so_far.get()) is not None:
        paths.add(path)


class FileError(OSError, ValueError):
    """A file cannot be read, or does not make sense."""


class Source(Protocol):
    @property
    def is_shareable(self) -> bool: ...

    def read_into(self, reads: Reads) -> None: ...


class File:
    is_shareable = True

    def __init__(self, label: str, path: Path) -> None:
        self.label, self.given, self.path = label, path, path.absolute()
        try:
            status = path.stat()
        except (OSError, ValueError) as error:
            raise self._unreadable(error) from None
        if not stat.S_ISREG(status.st_mode):
            raise self.error("is not a regular file; save it to one")
        self.size, self._modified = status.st_size, status.st_mtime_ns

    def error(self, reason: str) -> FileError:
        return FileError(f"{self.label} {self.given} {reason}")

    def changed(self) -> FileError:
        return self.error("changed while it was read; wait until it has been written")

    def beside(self, name: Any) -> File:
        """A file that this one names. It must not lead out of the folder."""
        is_name = isinstance(name, str) and name
        if not is_name or Path(name).is_absolute() or ".." in Path(name).parts:
            raise self.error(f"names the file {name!r}, which is not within its folder")
        return File(self.label, self.given.parent / name)

    def read_into(self, reads: Reads) -> None:
        try:
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                is_whole = all(_fill(descriptor, *read) for read in reads)
                status = os.fstat(descriptor)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise self._unreadable(error) from None
        if (status.st_size, status.st_mtime_ns) != (self.size, self._modified):
            raise self.changed()
        if not is_whole:
            raise self.error("is cut off; write or copy it again")

    def read(self, start: int, most: int) -> bytes:
        """Fewer bytes only at the end of the file."""
        return read_bytes(self, start, min(most, self.size - start)) if start < self.size else b""

    def text(self, most: int) -> str:
        """With plain line ends, from any encoding that an editor or a spreadsheet saves."""
        if self.size > most:
            raise self.error(f"has {self.size:,} bytes, and the limit for such text is {most:,}")
        try:
            text = decoded(self.read(0, self.size))
        except UnicodeDecodeError as error:
            raise self.error(f"is not valid {error.encoding} text; save it as UTF-8") from None
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def _unreadable(self, error: Exception) -> FileError:
        return self.error(f"cannot be read: {getattr(error, 'strerror', error)}; check the path")


def _fill(descriptor: int, position: int, buffer: NDArray[np.uint8]) -> bool:
    while len(buffer):
        if not (count := os.preadv(descriptor, [buffer.data], position)):
            return False
        position, buffer = position + count, buffer[count:]
    return True


def read_bytes(source: Source, start: int, count: int) -> bytes:
    buffer = np.empty(count, np.uint8)
    source.read_into([(start, buffer)])
    return buffer.tobytes()


def decoded(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return data.decode("utf-32")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252")


class Unpacked:
    """Codes of fewer than 8 bits, lowest bits first, seen as one byte each."""

    def __init__(self, source: Source, start: int, bits: int) -> None:
        self.source, self.start, self.bits = source, start, bits
        self.is_shareable = source.is_shareable

    def read_into(self, reads: Reads) -> None:
        for position, codes in reads:
            for at in range(0, len(codes), _UNPACKED_AT_ONCE):
                self._unpack(position + at, codes[at : at + _UNPACKED_AT_ONCE])

    def _unpack(self, position: int, codes: NDArray[np.uint8]) -> None:
        first, stop = position * self.bits, (position + len(codes)) * self.bits
        packed = np.empty(-(-stop // 8) - first // 8, np.uint8)
        self.source.read_into([(self.start + first // 8, packed)])
        bits = np.unpackbits(packed, bitorder="little")[first % 8 :][: stop - first]
        codes[:] = 0
        for place in range(self.bits):
            codes |= bits[place :: self.bits] << np.uint8(place)
