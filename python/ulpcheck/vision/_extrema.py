"""An image's minimum and maximum, and where they lie."""

from __future__ import annotations

import reprlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from ulpcheck._api.compare import compare
from ulpcheck._base.arguments import dimensions, instance_of, whole_number
from ulpcheck._inputs.arrays import as_values
from ulpcheck._rules import Exact

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Location = tuple[int, ...]


@dataclass(frozen=True, init=False)
class Extrema:
    """The least and greatest value, and every index at which each occurs.

    Give ``min_count`` and ``max_count`` if the kernel reports them apart from the lists.
    """

    min: Any
    max: Any
    min_locations: tuple[Location, ...]
    max_locations: tuple[Location, ...]
    min_count: int
    max_count: int

    def __init__(
        self,
        min: Any,
        max: Any,
        min_locations: Iterable[Iterable[SupportsIndex]],
        max_locations: Iterable[Iterable[SupportsIndex]],
        min_count: int | None = None,
        max_count: int | None = None,
    ) -> None:
        self._set_end("min", min, min_locations, min_count)
        self._set_end("max", max, max_locations, max_count)

    def _set_end(self, end: str, value: Any, locations: Iterable[Any], count: int | None) -> None:
        number = as_values(end, value)
        if number.ndim:
            raise ValueError(f"{end} must be one number, but has shape {number.shape}")
        places = tuple(dimensions(f"{end}_locations", place) for place in locations)
        count = len(places) if count is None else whole_number(f"{end}_count", count, least=0)
        object.__setattr__(self, end, number.item())
        object.__setattr__(self, f"{end}_locations", places)
        object.__setattr__(self, f"{end}_count", count)

    @classmethod
    def of(cls, image: ArrayLike) -> Extrema:
        """The extrema of an image. With a NaN in it they are NaN, and match nothing."""
        array = as_values("image", image)
        if np.iscomplexobj(array):
            raise TypeError(f"image is {array.dtype.name}, which has no order; pass its abs()")
        if array.size == 0:
            raise ValueError(f"image has shape {array.shape}, and so no minimum or maximum")
        with np.errstate(invalid="ignore"):
            low, high = array.min(), array.max()
            places = [np.argwhere(array == value).tolist() for value in (low, high)]
        return cls(low, high, places[0], places[1])


def check_extrema(actual: Extrema, expected: Extrema) -> None:
    """Check the two values exactly, the counts, and the locations in any order."""
    __tracebackhide__ = True
    instance_of("actual", actual, Extrema)
    instance_of("expected", expected, Extrema)
    differences = [line for end in ("min", "max") for line in _differences(end, actual, expected)]
    if differences:
        raise AssertionError("\n  ".join(["The extrema differ:", *differences]))


def _differences(end: str, actual: Extrema, expected: Extrema) -> Iterator[str]:
    values, counts, places = (
        [getattr(side, end + field) for side in (actual, expected)]
        for field in ("", "_count", "_locations")
    )
    noun = f"{end}imum"
    if not compare(values[0], values[1], Exact(equal_nan=False)):
        yield f"the {noun} is {values[0]}, expected {values[1]}"
    if counts[0] != counts[1]:
        yield f"the count of the {noun} is {counts[0]}, expected {counts[1]}"
    for side, count, listed in zip(("actual", "expected"), counts, places, strict=True):
        if count != len(listed):
            yield f"{side} has a {end}_count of {count}, but lists {len(listed)}"
    found, wanted = Counter[Location](places[0]), Counter[Location](places[1])
    for what, extra in ("missing", wanted - found), ("unexpected or repeated", found - wanted):
        if extra:
            yield f"{what} locations of the {noun}: {reprlib.repr(sorted(extra.elements()))}"
