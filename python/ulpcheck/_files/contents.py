"""What a reader is told about a file, and what it finds there."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ulpcheck._base.formats import ElementType
from ulpcheck._base.tensors import Tensor
from ulpcheck._base.words import listed
from ulpcheck._files.source import FileError

_MOST_NAMES_SHOWN = 20


class Options(NamedTuple):
    """What a file may not say of itself."""

    format: str | None = None
    dtype: ElementType | None = None
    shape: tuple[int, ...] | None = None
    byte_order: str = "little"
    offset: int = 0
    word_bits: int | None = None
    rounds_text: bool = True  # Whether decimals, too, were printed from values of that type.

    def shape_for(self, hint: Hint | None) -> tuple[int, ...] | None:
        """The shape that was given, or else the other side's."""
        return hint.shape if hint and self.shape is None else self.shape


class Hint(NamedTuple):
    """The tensor that this one is compared with."""

    shape: tuple[int, ...]
    type: ElementType
    is_printed: bool = False


class Loose(NamedTuple):
    """Elements whose shape may have to come from the other side."""

    shaped: Callable[[Hint | None], Tensor]
    has_rows: bool = False  # Whether it is a better guide to the shape than a flat dump.
    digits: int | None = None  # The most significant digits of any printed fraction.


class Unread:
    """A file of a folder, or an entry of a file, that is not read as a tensor."""

    def __init__(
        self,
        reason: str,
        digest: Callable[[], bytes] | None = None,
        *,
        is_file: bool = False,
        is_paper: bool = False,
        read: Callable[[], dict[str, Any]] | None = None,
    ) -> None:
        self.reason = reason  # A whole message, which names it.
        self.digest = digest  # Of all its bytes, if it may hold weights.
        self.is_file = is_file
        self.is_paper = is_paper  # Whether it is a model's configuration, vocabulary or the like.
        self.read = read  # For a file that is compared only if both sides have it.


class Contents(NamedTuple):
    tensors: dict[str, Any]  # A tensor that has no name of its own has the key "".
    is_ordered: bool = False  # Whether the order is the one in which they were saved.
    is_nameless: bool = False  # Whether its one tensor has only the name of its file.
    excluded: tuple[str, ...] = ()  # The files of a folder that were not opened.


def settled(entry: Any, hint: Hint | None = None) -> Any:
    if isinstance(entry, Unread):
        raise FileError(entry.reason)
    return entry.shaped(hint) if isinstance(entry, Loose) else entry


def may_hold_weights(entries: Mapping[str, Unread]) -> bool:
    return not all(entry.is_paper for entry in entries.values())


def notes_on_unread(place: object, entries: Mapping[str, Unread]) -> list[str]:
    """Those that may hold weights come first, as the list may be cut short."""
    names = sorted(entries, key=lambda name: not (entries[name].digest or entries[name].read))
    ending = "" if may_hold_weights(entries) else " A model keeps no weights in these."
    return [f"Not read in {place}: {listed(names, _MOST_NAMES_SHOWN)}.{ending}"] if names else []
