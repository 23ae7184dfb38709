"""Chooses a file's reader by its magic bytes, or failing that by its extension."""

import re
from collections.abc import Callable

from ulpcheck._files import npy, torch_file
from ulpcheck._files.archive import members_of
from ulpcheck._files.contents import Contents, Options
from ulpcheck._files.foreign import foreign_format, not_read
from ulpcheck._files.onnx_tensor import read_onnx, read_onnx_model
from ulpcheck._files.raw import read_raw
from ulpcheck._files.readmemh import read_readmemh
from ulpcheck._files.safetensors import json_object, read_safetensors
from ulpcheck._files.source import File, FileError, note_input
from ulpcheck._files.stored import MOST_HEADER_BYTES
from ulpcheck._files.table import read_table

_ZIP_MAGICS = (b"PK\3\4", b"PK\5\6")


def read_file(file: File, options: Options) -> Contents:
    note_input(file.path)
    if not file.size:
        raise file.error("is empty; write or copy it again")
    if not options.format and (kind := foreign_format_of(file)):
        raise file.error(not_read(kind))
    format = options.format or format_of(file) or _text_or_raw(file)
    reader, _ = _FORMATS[format]
    return reader(file, options)


def format_of(file: File) -> str | None:
    name = file.given.name.lower()
    by_name = (format for format, (_, ends) in _FORMATS.items() if name.endswith(ends))
    return _format_in(file.read(0, 32)) or next(by_name, None)


def _format_in(head: bytes) -> str | None:
    if head.startswith(npy.MAGIC):
        return "npy"
    if head.startswith(_ZIP_MAGICS):
        return "npz"
    if head.startswith(b"\x80") and torch_file.LEGACY_MAGIC in head:
        return "torch"
    if head[4:10] in (b'\0\0\0\0{"', b"\0\0\0\0{}"):
        return "safetensors"
    return None


def foreign_format_of(file: File) -> str | None:
    """Names a known but unsupported format, which must not be taken for a raw dump."""
    head = file.read(0, 64)
    return None if _format_in(head) else foreign_format(head, file.given.suffix)


def holds_tensors(file: File) -> bool:
    """True for any known format but text, since a log has the same extensions as a table."""
    return format_of(file) not in (None, "text") or bool(foreign_format_of(file))


def _text_or_raw(file: File) -> str:
    start = file.read(0, 4096)
    if start.isascii() and b"\0" in start:  # Small 16-bit integers would decode as UTF-16.
        return "raw"
    try:
        with file.open_text() as stream:
            head = stream.read(2048)
    except FileError:
        return "raw"
    if not (re.fullmatch(r"[\t-\r -~]*", head) and re.search(r"[0-9][)j\s]", head + " ")):
        return "raw"
    return "hex" if re.search(r"^@[0-9a-fA-F]", head, re.MULTILINE) else "text"


def _read_zip(file: File, options: Options) -> Contents:
    members = members_of(file)
    if any(name.partition("/")[2] == "data.pkl" for name in members):
        return torch_file.read_torch_zip(file, members, options)
    return npy.read_npz(file, members, options)


def _read_torch(file: File, options: Options) -> Contents:
    is_zip = file.read(0, 4) in _ZIP_MAGICS
    return (_read_zip if is_zip else torch_file.read_torch_legacy)(file, options)


def shards_of(index: File) -> dict[str, str]:
    """The name of the file that holds each tensor."""
    places = json_object(index, index.text(MOST_HEADER_BYTES)).get("weight_map")
    if not isinstance(places, dict) or not all(isinstance(x, str) for x in places.values()):
        raise index.error("has no weight_map from tensors to files; name a checkpoint's index")
    return places


def _read_index(index: File, options: Options) -> Contents:
    places, tensors = shards_of(index), {}
    for name in dict.fromkeys(places.values()):
        shard = index.beside(name)
        if format_of(shard) not in ("safetensors", "npz", "torch"):
            raise shard.error("is not a shard of a checkpoint; write or copy it again")
        for key, tensor in read_file(shard, options._replace(format=None)).tensors.items():
            if places.get(key) != name:
                raise index.error(f"contradicts {name!r}, which holds {key!r}")
            tensors[key] = tensor
    if lost := next((key for key in places if key not in tensors), None):
        raise index.error(f"contradicts {places[lost]!r}, which lacks {lost!r}")
    metadata = json_object(index, index.text(MOST_HEADER_BYTES)).get("metadata")
    is_capture = isinstance(metadata, dict) and metadata.get("order") == "run"
    return Contents({name: tensors[name] for name in places}, is_in_run_order=is_capture)


# The reader and the extensions of each format.
_FORMATS: dict[str, tuple[Callable[[File, Options], Contents], tuple[str, ...]]] = {
    "npy": (npy.read_npy, (".npy",)),
    "npz": (_read_zip, (".npz",)),
    "safetensors": (read_safetensors, (".safetensors",)),
    "index": (_read_index, (".index.json",)),
    "torch": (_read_torch, (".pt", ".pth", ".ckpt")),
    "onnx": (read_onnx, (".pb",)),
    "onnx-model": (read_onnx_model, ()),  # In a folder it is a second copy of the weights.
    "raw": (read_raw, (".raw", ".bin")),
    "text": (read_table, (".csv", ".tsv", ".txt")),
    "hex": (read_readmemh, (".hex", ".mem", ".memh", ".vmem")),
}
FORMATS = tuple(_FORMATS)
