"""What a reader is told about a file, and what it finds there."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ulpcheck._base.formats import ElementType
from ulpcheck._base.tensors import Tensor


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


class Contents(NamedTuple):
    tensors: dict[str, Any]  # A tensor that has no name of its own has the key "".
    is_ordered: bool = False  # Whether the order is the one in which they were saved.
    notes: tuple[str, ...] = ()


def settled(entry: Any, hint: Hint | None = None) -> Any:
    return entry.shaped(hint) if isinstance(entry, Loose) else entry
