"""Identifies the files in a folder that are not to be read as tensors. See docs/files.md."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ulpcheck._files.contents import Options, Unread
from ulpcheck._files.foreign import not_read
from ulpcheck._files.recognise import foreign_format_of, format_of, read_file
from ulpcheck._files.source import File, digest_of

_PAPERS = re.compile(
    r"(vocab|merges|added_tokens|requirements|licen[cs]e|readme|notice|use_policy).*\.txt"
    r"|(.*config|tokenizer|vocab|.*_tokens.*|modules|chat_template|trainer_state)\.json"
    r"|training_args\.bin|rng_state.*\.pth|.*\.(md|jinja|py)|(tokenizer|s.*piece.*)\.model"
    r"|licen[cs]e|notice",
    re.IGNORECASE,
)
_TRAINING_STATE = re.compile(r"(optimizer|scheduler|scaler)\.(pt|bin)")
_SECOND_COPY = re.compile(r"pytorch_model.*\.bin(\.index\.json)?")
_OTHER_VERSIONS = re.compile(r"checkpoint-\d+|global_step\d+|original|openvino|onnx|consolidated.*")
_NEVER_WEIGHTS = re.compile(r".*\.tfevents\..*|.*\.(log|pyc|pdf|prof|so|o)")
_NOT_TEXT = re.compile(rb"[\0-\x06\x0e-\x1a]")
_NAMED_FORMATS = ("npy", "npz", "safetensors", "torch")


def left_unread(name: str, file: File, options: Options, models: Collection[Path]) -> Unread | None:
    """None if the file is to be read. ``models`` are the folders that have a config.json."""
    base, is_of_model = file.given.name, file.given.parent in models
    digest = functools.partial(digest_of, file, 0, file.size)

    def unread(reason: str, **details: Any) -> Unread:
        return Unread(str(file.error(reason)), is_file=True, **details)

    def read() -> dict[str, Any]:
        return {
            f"{name}/{key}" if key else name: x
            for key, x in read_file(file, options).tensors.items()
        }

    if is_of_model and _PAPERS.fullmatch(base):
        return unread("holds no weights", is_metadata=True)
    if base.startswith(".") or _is_spare(file.given, models):
        if (format := format_of(file)) in _NAMED_FORMATS:
            return unread("is no part of the model itself", read=read)
        if format is not None:  # An index needs no digest: its shards are compared directly.
            return unread(
                "is no part of the model itself", digest=None if format == "index" else digest
            )
    if options.format:
        return None
    if kind := foreign_format_of(file):
        is_media = kind.startswith(("an image", "a sound"))
        return unread(not_read(kind), digest=None if is_media else digest)
    if format_of(file) or (options.dtype and file.given.suffix.lower() in ("", ".dat", ".out")):
        return None
    may_be_weights = _NOT_TEXT.search(file.read(0, 4096)) and not _NEVER_WEIGHTS.fullmatch(base)
    reason = "is in no format that ulpcheck knows; if it is a raw dump, name its type with --dtype"
    return unread(reason, digest=digest if may_be_weights else None)


def _is_spare(path: Path, models: Collection[Path]) -> bool:
    """True for trainer state, or a second copy of the weights beside model.safetensors."""

    def has_safetensors(folder: Path) -> bool:
        return any((folder / f"model.safetensors{x}").exists() for x in ("", ".index.json"))

    if _TRAINING_STATE.fullmatch(path.name):
        return path.parent in models or _is_spare(path.parent, models)
    if _SECOND_COPY.fullmatch(path.name) and has_safetensors(path.parent):
        return True
    return bool(models) and any(
        _OTHER_VERSIONS.fullmatch(x.name) and x.parent in models and has_safetensors(x.parent)
        for x in (path, *path.parents)
    )
