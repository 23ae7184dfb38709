"""Names the tensors of a file, or of all the files in a folder, and puts them in order."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ulpcheck._base.words import listed
from ulpcheck._files.contents import Contents, Options
from ulpcheck._files.recognise import format_of, read_file, shards_of
from ulpcheck._files.source import File, FileError

_MOST_DEPTH = 64
_MOST_NAMES_SHOWN = 10

# The tensors in these need no prefix, so that a checkpoint matches itself however it is split.
_CHECKPOINT = re.compile(
    r"(model\.safetensors|pytorch_model\.bin|.*\.index\.json|.*-\d+-of-\d+\.(safetensors|bin))"
)


def open_path(
    label: str,
    path: Path,
    options: Options,
    skips: Callable[[str], bool] = lambda name: False,
    faces_folder: bool = True,
) -> Contents:
    """``skips`` is asked about each file in a folder, before that file is opened."""
    if os.path.isdir(path):
        found = _read_folder(label, path, options, skips, faces_folder)
    else:
        found = read_file(File(label, path), options)
        found = found._replace(tensors={key or path.stem: x for key, x in found.tensors.items()})
    if not found.tensors:
        raise FileError(f"{label} {path} holds no tensors")
    names = list(found.tensors)
    if not (found.is_ordered and _numbers_ascend(names)):
        names.sort(key=_natural)
    return found._replace(tensors={name: found.tensors[name] for name in names})


def open_only(label: str, path: Path, options: Options) -> Any:
    tensors = open_path(label, path, options).tensors
    if len(tensors) > 1:
        raise FileError(
            f"{label} {path} holds {len(tensors):,} tensors; compare them with compare_all, "
            "or pick one from open_tensors"
        )
    return next(iter(tensors.values()))


def _natural(name: str) -> list[Any]:
    parts = re.split(r"([0-9]{1,30})", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _numbers_ascend(names: list[str]) -> bool:
    """Whether names that differ only in their numbers are in the order of those."""
    latest: dict[tuple[str, ...], list[int]] = {}
    for parts in map(_natural, names):
        if parts[1::2] < latest.get(family := tuple(parts[::2]), []):
            return False
        latest[family] = parts[1::2]
    return True


def _read_folder(
    label: str, root: Path, options: Options, skips: Callable[[str], bool], faces_folder: bool
) -> Contents:
    names = [path.relative_to(root).as_posix() for path in _paths(label, root, ())]
    files = {
        name: File(label, root / name)
        for name in names
        if not skips(name) and not skips(os.path.splitext(name)[0])
    }
    for index in [file for file in files.values() if format_of(file) == "index"]:
        for shard in set(shards_of(index).values()):
            files.pop(index.beside(shard).given.relative_to(root).as_posix(), None)
    unread = [name for name, file in files.items() if not _holds_tensors(file, options)]
    files = {name: file for name, file in files.items() if name not in unread}

    tensors: dict[str, Any] = {}
    for name, file in files.items():
        stem = os.path.splitext(name)[0]
        if _CHECKPOINT.fullmatch(file.given.name) or (len(files) == 1 and not faces_folder):
            prefix = name.removesuffix(file.given.name)
        else:
            prefix = f"{stem}/"
        for key, tensor in read_file(file, options).tensors.items():
            if (full := prefix + key if key else stem) in tensors:
                raise FileError(f"{label} {root} has two tensors named {full!r}; exclude {name}")
            tensors[full] = tensor

    note = f"Not read in {root}: {listed(unread, _MOST_NAMES_SHOWN)}."
    return Contents(tensors, notes=(note,) if unread else ())


def _holds_tensors(file: File, options: Options) -> bool:
    """A model's folder also has its vocabulary, and perhaps its weights a second time."""
    name, folder = file.given.name, file.given.parent
    has_safetensors = any((folder / f"model.safetensors{x}").exists() for x in ("", ".index.json"))
    if name.startswith("pytorch_model.bin") and has_safetensors:
        return False
    if name in ("vocab.txt", "merges.txt", "training_args.bin"):
        return not (folder / "config.json").exists()
    is_dump = options.dtype is not None and file.given.suffix.lower() in ("", ".dat", ".out")
    return bool(options.format or is_dump or format_of(file))


def _paths(label: str, folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if folder.resolve() in above or len(above) > _MOST_DEPTH:
        raise FileError(f"{label} {folder} links to itself, or is over {_MOST_DEPTH} folders deep")
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise FileError(f"{label} {folder} cannot be read: {error.strerror}") from None
    for entry in entries:
        if entry.is_dir():
            yield from _paths(label, entry, (*above, folder.resolve()))
        else:
            yield entry
