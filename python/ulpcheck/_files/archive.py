"""The members of a zip archive, as sources of bytes."""

from __future__ import annotations

import contextlib
import struct
import tempfile
import threading
import weakref
import zipfile
import zlib
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._files.source import Cursor, File, FileError, Reads, Source, fill

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_GREATEST_DEFLATION = 1032  # Deflate's maximum compression ratio.
_STEP = 2**20
_MOST_OPEN = 8  # Open members per archive. Each holds an inflater or a temporary file.
_DAMAGE = (zipfile.BadZipFile, NotImplementedError, EOFError, zlib.error, struct.error)

# Seeking back restarts inflation, so a large member that keeps doing so spills to a temporary file.
_MOST_RESTARTS, _LARGE = 2, 2**24


class Member(NamedTuple):
    source: Source
    start: int
    size: int


def members_of(file: File) -> dict[str, Member]:
    try:
        archive = _Archive(file)
    except FileError:
        raise
    except (*_DAMAGE, OSError, ValueError) as error:
        raise file.error(f"is cut off, or a damaged zip archive ({error}); copy it again") from None
    entries = [entry for entry in archive.zip.infolist() if entry.filename[-1:] != "/"]
    members = {entry.filename: _member(archive, entry) for entry in entries}
    if len(members) < len(entries):
        raise file.error("has two members of one name; save it again")
    return members


def _member(archive: _Archive, entry: zipfile.ZipInfo) -> Member:
    file = archive.file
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
    return Member(_Inflated(archive, entry), 0, entry.file_size)


class _Archive:
    def __init__(self, file: File) -> None:
        self.file, self.zip, self.lock = file, zipfile.ZipFile(Cursor(file)), threading.Lock()
        self.open: dict[str, IO[bytes]] = {}  # Least recently used first.
        weakref.finalize(self, _close_all, self.open)


def _close_all(streams: dict[str, IO[bytes]]) -> None:
    for stream in streams.values():
        stream.close()


class _Inflated:
    is_shareable = False

    def __init__(self, archive: _Archive, entry: zipfile.ZipInfo) -> None:
        self._archive, self._entry, self._restarts = archive, entry, 0

    def read_into(self, reads: Reads) -> None:
        archive, name = self._archive, self._entry.filename
        with archive.lock:
            try:
                stream = archive.open.pop(name, None) or archive.zip.open(self._entry)
                for position, buffer in reads:
                    if isinstance(stream, zipfile.ZipExtFile) and position < stream.tell():
                        stream = self._rewound()
                    _read(stream, position, buffer)
            except (*_DAMAGE, UnicodeError):
                raise archive.file.error(
                    f"has the damaged member {name!r}; copy it again"
                ) from None
            archive.open[name] = stream
            if len(archive.open) > _MOST_OPEN:
                archive.open.pop(next(iter(archive.open))).close()

    def _rewound(self) -> IO[bytes]:
        self._restarts += 1
        if self._restarts > _MOST_RESTARTS and self._entry.file_size > _LARGE:
            with contextlib.ExitStack() as on_failure:
                try:
                    spill = on_failure.enter_context(tempfile.TemporaryFile(buffering=0))
                    with self._archive.zip.open(self._entry) as stream:
                        while data := stream.read(_STEP):
                            if spill.write(data) != len(data):
                                raise OSError("the temporary folder is full")
                except OSError:
                    self._restarts = -(2**62)  # Never spill again; reads are just slower.
                else:
                    on_failure.pop_all()
                    return spill
        return self._archive.zip.open(self._entry)


def _read(stream: IO[bytes], position: int, buffer: NDArray[np.uint8]) -> None:
    if not isinstance(stream, zipfile.ZipExtFile):
        if not fill(stream.fileno(), position, buffer):
            raise EOFError
        return
    while (gap := position - stream.tell()) > 0 and stream.read(min(gap, _STEP)):
        pass
    while len(buffer):
        if gap > 0 or not (data := stream.read(min(len(buffer), _STEP))):
            raise EOFError
        buffer[: len(data)], buffer = np.frombuffer(data, np.uint8), buffer[len(data) :]
