"""A box within a tensor."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import SupportsIndex

from ulpcheck._base.arguments import dimensions

_LARGEST_INDEX = 2**63 - 1


@dataclass(frozen=True, init=False)
class Region:
    """The elements with ``anchor <= index < anchor + shape`` on every axis, in NumPy's order."""

    anchor: tuple[int, ...]
    shape: tuple[int, ...]

    def __init__(
        self,
        anchor: Iterable[SupportsIndex] | SupportsIndex,
        shape: Iterable[SupportsIndex] | SupportsIndex,
    ) -> None:
        for name, value in ("anchor", anchor), ("shape", shape):
            entries = dimensions(f"Region's {name}", value)
            if any(entry > _LARGEST_INDEX for entry in entries):
                raise ValueError(f"Region's {name} {entries} is larger than any tensor")
            object.__setattr__(self, name, entries)
