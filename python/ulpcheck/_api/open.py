"""``open_tensor`` and ``open_tensors``."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from numpy.typing import DTypeLike

from ulpcheck._base.arguments import dimensions, shown, whole_number
from ulpcheck._base.formats import type_if_named
from ulpcheck._base.tensors import with_notes
from ulpcheck._files.contents import Options, Unread, notes_on_unread, settled
from ulpcheck._files.folder import open_only, open_path
from ulpcheck._files.recognise import FORMATS


def open_tensors(path: str | os.PathLike[str], **options: Any) -> dict[str, Any]:
    """The tensors of a file or folder, by name. See :func:`open_tensor` for the options."""
    entries = open_path("path", Path(path), read_options(**options)).tensors
    unread = {name: entry for name, entry in entries.items() if isinstance(entry, Unread)}
    tensors = {name: settled(entry) for name, entry in entries.items() if name not in unread}
    # Attach the notes to every tensor, so that any comparison that uses one reports them.
    notes = tuple(notes_on_unread(path, {x: y for x, y in unread.items() if not y.is_metadata}))
    return {name: with_notes(tensor, notes) for name, tensor in tensors.items()}


def open_tensor(path: str | os.PathLike[str], **options: Any) -> Any:
    """The only tensor of a file. It has a ``shape``, and is accepted wherever a tensor is.

    Binary data is read when it is checked, a piece at a time.

    Args:
        format: A file format from docs/files.md, if neither content nor file name identifies it.
        dtype: The type of a raw dump, of hexadecimal words, or of raw bits.
        shape: The shape of a raw dump, or of text.
        byte_order: ``"little"`` or ``"big"``, for a raw dump.
        offset: The bytes before the data of a raw dump, or the first address of a hex dump.
        word_bits: The width of a hex dump's words, from which signed integers are extended.
    """
    return settled(open_only("path", Path(path), read_options(**options)))


def read_options(
    format: str | None = None,
    dtype: DTypeLike | None = None,
    shape: Iterable[int] | int | None = None,
    byte_order: str = "little",
    offset: int = 0,
    word_bits: int | None = None,
) -> Options:
    if format is not None and format not in FORMATS:
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, but got {shown(format)}")
    if byte_order not in ("little", "big"):
        raise ValueError(f"byte_order must be 'little' or 'big', but got {shown(byte_order)}")
    return Options(
        format,
        type_if_named(dtype),
        None if shape is None else dimensions("shape", shape),
        byte_order,
        whole_number("offset", offset, least=0),
        None if word_bits is None else whole_number("word_bits", word_bits, least=1),
    )
