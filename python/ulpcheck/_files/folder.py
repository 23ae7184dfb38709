"""Names the tensors of a file, or of all the files in a folder, and puts them in order."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ulpcheck._base.tensors import with_notes
from ulpcheck._files.companions import left_unread
from ulpcheck._files.contents import Contents, Loose, Options, Unread, notes_on_unread, settled
from ulpcheck._files.dialect import NO_NUMBERS
from ulpcheck._files.recognise import format_of, read_file, shards_of
from ulpcheck._files.source import File, FileError, note_input
from ulpcheck._files.zarr_store import is_zarr, read_zarr

_MOST_DEPTH = 64

# Tensors in these files get no file-name prefix, so a checkpoint matches however it is sharded.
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
    """``skips`` excludes files unopened. ``faces_folder``: the other side is a folder too."""
    if os.path.isdir(path) and not is_zarr(path):
        found = _read_folder(label, path, options, skips, faces_folder)
    else:
        if is_zarr(path):
            found = Contents(read_zarr(label, path))
        elif path.suffix.lower() == ".onnx" and not options.format:
            found = read_file(File(label, path), options._replace(format="onnx-model"))
        else:
            found = read_file(File(label, path), options)
        tensors = {key or path.stem: x for key, x in found.tensors.items()}
        found = found._replace(tensors=tensors, is_nameless=list(found.tensors) == [""])
    if all(isinstance(entry, Unread) for entry in found.tensors.values()):
        reasons = (x.reason for x in found.tensors.values() if x.digest or not x.is_file)
        raise FileError(next(reasons, f"{label} {path} holds no tensors"))
    names = list(found.tensors)
    is_ordered = found.is_in_run_order or (found.is_ordered and _numbers_ascend(names))
    if not is_ordered:
        names.sort(key=_natural)
    tensors = {name: found.tensors[name] for name in names}
    return found._replace(tensors=tensors, is_ordered=is_ordered)


def open_many(label: str, path: Path, options: Options | None = None) -> dict[str, Any] | None:
    """The tensors by name, or None if there is only one."""
    entries = open_path(label, path, options or Options()).tensors
    tensors = {name: x for name, x in entries.items() if not isinstance(x, Unread)}
    return {name: settled(x) for name, x in tensors.items()} if len(tensors) > 1 else None


def open_only(label: str, path: Path, options: Options) -> Any:
    entries = open_path(label, path, options).tensors
    asides = {name: x for name, x in entries.items() if isinstance(x, Unread) and not x.digest}
    if (count := len(entries) - len(asides)) > 1:
        raise FileError(
            f"{label} {path} holds {count:,} tensors; compare them with compare_all, "
            "or pick one from open_tensors"
        )
    entry = next(x for name, x in entries.items() if name not in asides)
    notes = notes_on_unread(path, {name: x for name, x in asides.items() if not x.is_metadata})
    if isinstance(entry, Loose):
        return entry._replace(shaped=lambda hint: with_notes(entry.shaped(hint), notes))
    return with_notes(entry, notes)


def _natural(name: str) -> list[Any]:
    parts = re.split(r"([0-9]{1,30})", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _numbers_ascend(names: list[str]) -> bool:
    """True if names that differ only in their numbers appear in numerical order."""
    latest: dict[tuple[str, ...], list[int]] = {}
    for parts in map(_natural, names):
        if parts[1::2] < latest.get(family := tuple(parts[::2]), []):
            return False
        latest[family] = parts[1::2]
    return True


def _read_folder(
    label: str, root: Path, options: Options, skips: Callable[[str], bool], faces_folder: bool
) -> Contents:
    note_input(root)
    names = [path.relative_to(root).as_posix() for path in _paths(label, root, ())]
    excluded = {name for name in names if skips(name) | skips(os.path.splitext(name)[0])}
    names_left = [name for name in names if name not in excluded]
    found = {name: read_zarr(label, root / name) for name in names_left if is_zarr(root / name)}
    files = {name: File(label, root / name) for name in names_left if name not in found}
    models = {(root / name).parent for name in names if os.path.basename(name) == "config.json"}
    unread = {
        name: entry
        for name, file in files.items()
        if (entry := left_unread(name, file, options, models))
    }
    for name, index in list(files.items()):
        if name not in unread and format_of(index) == "index":
            for shard in set(shards_of(index).values()):
                name = index.beside(shard).given.relative_to(root).as_posix()
                files.pop(name, None)
                unread.pop(name, None)

    is_in_run_order = False
    for name, file in files.items():
        try:
            if name not in unread:
                contents = read_file(file, options)
                found[name], is_in_run_order = contents.tensors, contents.is_in_run_order
        except FileError as error:
            if not str(error).endswith(NO_NUMBERS):
                raise
            unread[name] = Unread(str(error), is_file=True)

    tensors: dict[str, Any] = dict(unread)
    for name, entries in found.items():
        stem, base = os.path.splitext(name)[0], os.path.basename(name)
        is_alone = len(found) == 1 and not faces_folder
        prefix = name.removesuffix(base) if _CHECKPOINT.fullmatch(base) or is_alone else f"{stem}/"
        for key, tensor in entries.items():
            if (full := prefix + key if key else stem) in tensors:
                raise FileError(f"{label} {root} has two tensors named {full!r}; exclude {name}")
            tensors[full] = tensor
    return Contents(
        tensors, excluded=tuple(excluded), is_in_run_order=is_in_run_order and len(found) == 1
    )


def _is_passed_over(path: Path) -> bool:
    """Skip hidden entries without a tensor extension, and macOS's ._ metadata files."""
    has_tensors = path.suffix in (".npy", ".npz", ".safetensors", ".pt") and path.name[:2] != "._"
    return path.name.startswith(".") and not has_tensors


def _paths(label: str, folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if folder.resolve() in above or len(above) > _MOST_DEPTH:
        raise FileError(f"{label} {folder} links to itself, or is over {_MOST_DEPTH} folders deep")
    try:
        entries = sorted(entry for entry in folder.iterdir() if not _is_passed_over(entry))
    except OSError as error:
        raise FileError(f"{label} {folder} cannot be read: {error.strerror}") from None
    for entry in entries:
        if entry.is_dir() and not is_zarr(entry):
            yield from _paths(label, entry, (*above, folder.resolve()))
        else:
            yield entry
