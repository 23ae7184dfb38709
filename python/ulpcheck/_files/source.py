"""Random-access byte sources. Nothing is memory-mapped, as mapped pages count as resident."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import io
import itertools
import json
import os
import stat
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core

# Pairs of a byte offset and the buffer to fill from there.
Reads = Iterable[tuple[int, NDArray[np.uint8]]]

TEXT_BLOCK = 2**17  # Characters parsed at a time.
_UNPACKED_AT_ONCE = 2**18  # Codes per step, which bounds the temporary buffers.

_read_so_far: ContextVar[set[Path] | None] = ContextVar("read_so_far", default=None)


@contextlib.contextmanager
def recording_files() -> Iterator[set[Path]]:
    """Collect the path of every input opened in this context, shards and bounds included."""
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
    """A file is unreadable or malformed."""


@dataclasses.dataclass(frozen=True)
class Pieces:
    """``Reads`` that fill one buffer in turn. A plain file does them all in one call."""

    positions: NDArray[np.int64]
    ends: NDArray[np.int64]  # In the buffer.
    buffer: NDArray[np.uint8]

    def __iter__(self) -> Iterator[tuple[int, NDArray[np.uint8]]]:
        cuts = itertools.pairwise([0, *self.ends.tolist()])
        return zip(self.positions.tolist(), (self.buffer[x:y] for x, y in cuts), strict=True)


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
        """Open a file that this one refers to. Absolute names and ``..`` are refused."""
        is_name = isinstance(name, str) and name
        if not is_name or Path(name).is_absolute() or ".." in Path(name).parts:
            raise self.error(f"names the file {name!r}, which is not within its folder")
        return File(self.label, self.given.parent / name)

    def read_into(self, reads: Reads) -> None:
        try:
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                if isinstance(reads, Pieces):
                    is_whole = _core.read_pieces(
                        descriptor, reads.positions, reads.ends, reads.buffer
                    )
                else:
                    is_whole = all(fill(descriptor, *read) for read in reads)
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
        """Read ``most`` bytes, or fewer at the end of the file."""
        return read_bytes(self, start, min(most, self.size - start)) if start < self.size else b""

    def limit_size(self, most: int) -> None:
        if self.size > most:
            raise self.error(f"has {self.size:,} bytes, and the limit for such text is {most:,}")

    @contextlib.contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        """Universal newlines. Non-UTF-8 bytes, as in a Windows title, become lone surrogates."""
        encoding = json.detect_encoding(self.read(0, 4))
        try:
            yield io.TextIOWrapper(
                io.BufferedReader(Cursor(self), TEXT_BLOCK), encoding, "surrogateescape"
            )
        except UnicodeError:
            raise self.error(f"is not valid {encoding} text; save it as UTF-8") from None

    def text(self, most: int) -> str:
        self.limit_size(most)
        with self.open_text() as stream:
            return stream.read()

    def _unreadable(self, error: Exception) -> FileError:
        return self.error(f"cannot be read: {getattr(error, 'strerror', error)}; check the path")


def fill(descriptor: int, position: int, buffer: NDArray[np.uint8]) -> bool:
    while (count := os.preadv(descriptor, [buffer.data], position)) < len(buffer):
        if not count:
            return False
        position, buffer = position + count, buffer[count:]
    return True


def read_bytes(source: Source, start: int, count: int) -> bytes:
    buffer = np.empty(count, np.uint8)
    source.read_into([(start, buffer)])
    return buffer.tobytes()


def digest_of(source: Source, start: int, count: int) -> bytes:
    digest = hashlib.sha256()
    for at in range(0, count, 2**22):
        digest.update(read_bytes(source, start + at, min(2**22, count - at)))
    return digest.digest()


class Cursor(io.RawIOBase):
    """A stream with a private position. An open file's would be shared with forked processes."""

    def __init__(self, file: File) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._file.size)[whence]
        if position < 0:
            raise OSError("a position lies before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        count = max(0, min(len(buffer), self._file.size - self._position))
        if count:
            self._file.read_into([(self._position, np.frombuffer(buffer, np.uint8, count))])
        self._position += count
        return count


class Unpacked:
    """A view of packed sub-byte codes (least significant bits first) as one byte per code."""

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
        codes[:] = _core.unpack_codes(packed, self.bits, first % 8, len(codes))
