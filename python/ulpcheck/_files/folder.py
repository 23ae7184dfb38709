"""Names the tensors of a file, or of all the files in a folder, and puts them in order."""

import functools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ulpcheck._base.tensors import with_notes
from ulpcheck._files.contents import (
    Contents,
    Loose,
    Options,
    Unread,
    notes_on_unread,
)
from ulpcheck._files.foreign import not_read
from ulpcheck._files.recognise import foreign_format_of, format_of, read_file, shards_of
from ulpcheck._files.source import File, FileError, digest_of, note_input
from ulpcheck._files.table import NO_NUMBERS

_MOST_DEPTH = 64

# The tensors in these need no prefix, so that a checkpoint matches itself however it is split.
_CHECKPOINT = re.compile(
    r"(model\.safetensors|pytorch_model\.bin|.*\.index\.json|.*-\d+-of-\d+\.(safetensors|bin))"
)
# What else a model's folder has. The second kind is compared if both sides have it.
_PAPERS = re.compile(
    r"(vocab|merges|added_tokens|requirements|licen[cs]e|readme|notice|use_policy).*\.txt"
    r"|(.*config|tokenizer|vocab|.*_tokens.*|modules|chat_template|trainer_state)\.json"
    r"|training_args\.bin|rng_state.*\.pth|.*\.(md|jinja|py)|(tokenizer|s.*piece.*)\.model"
    r"|licen[cs]e|notice",
    re.IGNORECASE,
)
_TRAINING_STATE = re.compile(r"(optimizer|scheduler|scaler)\.(pt|bin)")
_SECOND_COPY = re.compile(r"pytorch_model.*\.bin(\.index\.json)?")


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
        tensors = {key or path.stem: x for key, x in found.tensors.items()}
        found = found._replace(tensors=tensors, is_nameless=list(found.tensors) == [""])
    if all(isinstance(entry, Unread) for entry in found.tensors.values()):
        reasons = (x.reason for x in found.tensors.values() if x.digest or not x.is_file)
        raise FileError(next(reasons, f"{label} {path} holds no tensors"))
    names = list(found.tensors)
    if not (found.is_ordered and _numbers_ascend(names)):
        names.sort(key=_natural)
    return found._replace(tensors={name: found.tensors[name] for name in names})


def open_only(label: str, path: Path, options: Options) -> Any:
    entries = open_path(label, path, options).tensors
    asides = {name: x for name, x in entries.items() if isinstance(x, Unread) and not x.digest}
    if (count := len(entries) - len(asides)) > 1:
        raise FileError(
            f"{label} {path} holds {count:,} tensors; compare them with compare_all, "
            "or pick one from open_tensors"
        )
    entry = next(x for name, x in entries.items() if name not in asides)
    notes = notes_on_unread(path, {name: x for name, x in asides.items() if not x.is_paper})
    if isinstance(entry, Loose):
        return entry._replace(shaped=lambda hint: with_notes(entry.shaped(hint), notes))
    return with_notes(entry, notes)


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
    note_input(root)
    names = [path.relative_to(root).as_posix() for path in _paths(label, root, ())]
    excluded = {name for name in names if skips(name) | skips(os.path.splitext(name)[0])}
    files = {name: File(label, root / name) for name in names if name not in excluded}
    models = {file.given.parent for file in files.values() if file.given.name == "config.json"}
    unread = {
        name: entry
        for name, file in files.items()
        if (entry := _left_unread(name, file, options, file.given.parent in models))
    }
    for name, index in list(files.items()):
        if name not in unread and format_of(index) == "index":
            for shard in set(shards_of(index).values()):
                name = index.beside(shard).given.relative_to(root).as_posix()
                files.pop(name, None)
                unread.pop(name, None)

    found: dict[str, dict[str, Any]] = {}
    for name, file in files.items():
        try:
            found |= {} if name in unread else {name: read_file(file, options).tensors}
        except FileError as error:
            if not str(error).endswith(NO_NUMBERS):
                raise
            unread[name] = Unread(str(error), is_file=True)

    tensors: dict[str, Any] = dict(unread)
    for name, entries in found.items():
        stem, base = os.path.splitext(name)[0], files[name].given.name
        is_alone = len(found) == 1 and not faces_folder
        prefix = name.removesuffix(base) if _CHECKPOINT.fullmatch(base) or is_alone else f"{stem}/"
        for key, tensor in entries.items():
            if (full := prefix + key if key else stem) in tensors:
                raise FileError(f"{label} {root} has two tensors named {full!r}; exclude {name}")
            tensors[full] = tensor
    return Contents(tensors, excluded=tuple(excluded))


def _left_unread(name: str, file: File, options: Options, is_of_model: bool) -> Unread | None:
    base, folder = file.given.name, file.given.parent
    digest = functools.partial(digest_of, file, 0, file.size)

    def spare(what: str) -> Unread:
        def read() -> dict[str, Any]:
            return {f"{name}/{key}": x for key, x in read_file(file, options).tensors.items()}

        is_index = base.endswith(".json")  # Its shards are compared for themselves.
        return Unread(str(file.error(what)), is_file=True, read=None if is_index else read)

    if _SECOND_COPY.fullmatch(base) and any(
        (folder / f"model.safetensors{x}").exists() for x in ("", ".index.json")
    ):
        return spare("is a second copy of the weights")
    if is_of_model and _TRAINING_STATE.fullmatch(base):
        return spare("is a trainer's state")
    if is_of_model and _PAPERS.fullmatch(base):
        return Unread(str(file.error("holds no weights")), is_file=True, is_paper=True)
    if options.format:
        return None
    if kind := foreign_format_of(file):
        is_media = kind.startswith(("an image", "a sound"))
        return Unread(str(file.error(not_read(kind))), None if is_media else digest, is_file=True)
    is_dump = file.given.suffix.lower() in ("", ".dat", ".out")
    if format_of(file) or (is_dump and options.dtype):
        return None
    reason = "is in no format that ulpcheck knows; if it is a raw dump, name its type with --dtype"
    is_binary = is_dump and b"\0" in file.read(0, 4096)
    return Unread(str(file.error(reason)), digest if is_binary else None, is_file=True)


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
