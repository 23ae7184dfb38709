"""The members of a zip archive, as sources of bytes."""

from __future__ import annotations

import struct
import tempfile
import threading
import weakref
import zipfile
import zlib
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._files.source import File, Reads, Source

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_GREATEST_DEFLATION = 1032
_STEP = 2**20

# A large member that is read over and over is inflated once, into a temporary file.
_MOST_RESTARTS, _LARGE = 2, 2**24


class Member(NamedTuple):
    source: Source
    start: int
    size: int


def members_of(file: File) -> dict[str, Member]:
    try:
        with zipfile.ZipFile(file.path) as archive:
            entries = [entry for entry in archive.infolist() if entry.filename[-1:] != "/"]
    except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError, struct.error) as error:
        raise file.error(f"is cut off, or a damaged zip archive ({error}); copy it again") from None
    members = {entry.filename: _member(file, entry) for entry in entries}
    if len(members) < len(entries):
        raise file.error("has two members of one name; save it again")
    return members


def _member(file: File, entry: zipfile.ZipInfo) -> Member:
    damaged = file.error(f"has the damaged member {entry.filename!r}; write or copy it again")
    if not 0 <= entry.header_offset <= file.size - _LOCAL_HEADER.size:
        raise damaged
    magic, *lengths = _LOCAL_HEADER.unpack(file.read(entry.header_offset, _LOCAL_HEADER.size))
    start = entry.header_offset + _LOCAL_HEADER.size + sum(lengths)
    if magic != b"PK\3\4" or start + entry.compress_size > file.size:
        raise damaged
    if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise file.error("is encrypted, or compressed by a method other than deflate; unpack it")
    if entry.compress_type == zipfile.ZIP_STORED:
        if entry.file_size != entry.compress_size:
            raise damaged
        return Member(file, start, entry.file_size)
    if entry.file_size > _GREATEST_DEFLATION * entry.compress_size:
        raise damaged
    return Member(_Inflated(file, start, entry), 0, entry.file_size)


class _Inflated:
    is_shareable = False

    def __init__(self, file: File, start: int, entry: zipfile.ZipInfo) -> None:
        self._file, self._start, self._entry = file, start, entry
        self._lock = threading.Lock()
        self._restarts = 0
        self._spill: IO[bytes] | None = None
        self._rewind()

    def read_into(self, reads: Reads) -> None:
        with self._lock:
            for position, buffer in reads:
                if self._spill is None and position < self._given:
                    self._go_back()
                if self._spill is None:
                    self._inflate_into(position, buffer)
                else:
                    self._spill.seek(position)
                    buffer[:] = np.frombuffer(self._spill.read(len(buffer)), np.uint8)

    def _rewind(self) -> None:
        self._inflater: zlib._Decompress | None = None
        self._taken = self._given = self._checksum = 0

    def _go_back(self) -> None:
        self._rewind()
        self._restarts += 1
        if self._restarts > _MOST_RESTARTS and self._entry.file_size > _LARGE:
            spill = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, spill.close)
            while self._given < self._entry.file_size:
                spill.write(self._next(min(_STEP, self._entry.file_size - self._given)))
            self._spill = spill

    def _inflate_into(self, position: int, buffer: NDArray[np.uint8]) -> None:
        while self._given < position:
            self._next(min(_STEP, position - self._given))
        while len(buffer):
            data = self._next(min(_STEP, len(buffer)))
            buffer[: len(data)], buffer = np.frombuffer(data, np.uint8), buffer[len(data) :]

    def _next(self, most: int) -> bytes:
        inflater = self._inflater = self._inflater or zlib.decompressobj(-zlib.MAX_WBITS)
        packed = inflater.unconsumed_tail
        if not packed:
            count = min(max(most // 2, 512), self._entry.compress_size - self._taken)
            packed = self._file.read(self._start + self._taken, count)
            self._taken += len(packed)
        try:
            data = inflater.decompress(packed, most)
        except zlib.error:
            data = packed = b""
        self._given += len(data)
        self._checksum = zlib.crc32(data, self._checksum)
        is_done = self._given >= self._entry.file_size
        has_ended_early = not is_done and (inflater.eof or not (data or packed))
        if has_ended_early or (is_done and self._checksum != self._entry.CRC):
            self._rewind()
            raise self._file.error(
                f"has the damaged member {self._entry.filename!r}; copy it again"
            )
        if is_done:
            self._inflater = None
        return data
