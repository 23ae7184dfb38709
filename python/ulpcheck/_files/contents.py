"""The arguments and results that all file readers share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ulpcheck._base.formats import ElementType
from ulpcheck._base.tensors import Tensor
from ulpcheck._base.words import listed
from ulpcheck._files.source import FileError

_MOST_NAMES_SHOWN = 20


class Options(NamedTuple):
    """The user's description of a file, for formats that do not describe themselves."""

    format: str | None = None
    dtype: ElementType | None = None
    shape: tuple[int, ...] | None = None
    byte_order: str = "little"
    offset: int = 0
    word_bits: int | None = None
    rounds_text: bool = True  # Round printed decimals back to the ``dtype`` values they show.

    def shape_for(self, hint: Hint | None) -> tuple[int, ...] | None:
        """The user's shape, or else that of the tensor it is compared with."""
        return hint.shape if hint and self.shape is None else self.shape


class Hint(NamedTuple):
    """Describes the other side of the comparison, for a dump that lacks a shape."""

    shape: tuple[int, ...]
    type: ElementType
    is_printed: bool = False  # It was read from text with decimal fractions.


class Loose(NamedTuple):
    """A dump or table whose shape may have to come from the other side of the comparison."""

    shaped: Callable[[Hint | None], Tensor]
    has_rows: bool = False  # A 2-D table, and so a better guide to the shape than a flat dump.
    digits: int | None = None  # The most significant digits of any printed fraction.


class Unread:
    """A file or entry not read as a tensor. No dataclass or tuple: ``flatten`` would enter it."""

    def __init__(
        self,
        reason: str,
        digest: Callable[[], bytes] | None = None,
        *,
        is_file: bool = False,
        is_metadata: bool = False,
        read: Callable[[], dict[str, Any]] | None = None,
    ) -> None:
        self.reason = reason  # A complete error message, with the file's name.
        self.digest = digest  # Hashes its bytes. Set only if it may hold weights.
        self.is_file = is_file
        self.is_metadata = is_metadata  # A model's configuration, vocabulary, licence or the like.
        self.read = read  # Reads a file that is compared only if both sides have it.


class Contents(NamedTuple):
    tensors: dict[str, Any]  # A tensor that has no name of its own has the key "".
    is_ordered: bool = False  # ``tensors`` is in the order in which they were saved.
    is_nameless: bool = False  # Its single tensor is named only after the file.
    excluded: tuple[str, ...] = ()  # Files in a folder that a pattern excluded, never opened.
    is_in_run_order: bool = False  # The file says so, and its order is kept whatever the names.


def settled(entry: Any, hint: Hint | None = None) -> Any:
    if isinstance(entry, Unread):
        raise FileError(entry.reason)
    return entry.shaped(hint) if isinstance(entry, Loose) else entry


def may_hold_weights(entries: Mapping[str, Unread]) -> bool:
    return not all(entry.is_metadata for entry in entries.values())


def notes_on_unread(place: object, entries: Mapping[str, Unread]) -> list[str]:
    """List the unread entries, possible weights first because the list may be truncated."""
    names = sorted(entries, key=lambda name: not (entries[name].digest or entries[name].read))
    ending = "" if may_hold_weights(entries) else " A model keeps no weights in these."
    return [f"Not read in {place}: {listed(names, _MOST_NAMES_SHOWN)}.{ending}"] if names else []
