"""Shapes, valid regions and padding."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import SupportsIndex

from ulpcheck._base.arguments import dimensions, instance_of, whole_number
from ulpcheck._base.region import Region


@dataclass(frozen=True, init=False)
class Padding:
    """Cells on each side of a plane.

    ``Padding(n)`` pads all sides alike, and ``Padding(rows, columns)`` gives top and bottom, then
    left and right.
    """

    top: int
    right: int
    bottom: int
    left: int

    def __init__(
        self,
        top: int,
        right: int | None = None,
        bottom: int | None = None,
        left: int | None = None,
    ) -> None:
        if bottom is None and left is None:
            right = top if right is None else right
            bottom, left = top, right
        elif right is None or bottom is None or left is None:
            raise TypeError("Padding takes one number, two, or all of top, right, bottom and left")
        for side, cells in {"top": top, "right": right, "bottom": bottom, "left": left}.items():
            object.__setattr__(self, side, whole_number(f"Padding's {side}", cells, least=0))


def check_dimensions(
    actual_shape: Iterable[SupportsIndex],
    expected_shape: Iterable[SupportsIndex],
    *,
    channels_last: bool = False,
) -> None:
    """Check that two shapes are equal, apart from leading axes of length 1.

    With ``channels_last``, the actual shape ends (H, W, C) and the expected one (C, H, W).
    """
    __tracebackhide__ = True
    given = dimensions("actual_shape", actual_shape)
    reference = dimensions("expected_shape", expected_shape)
    rank = max(len(given), len(reference), 3 if channels_last else 0)
    actual, expected = _extended(given, rank, 1), _extended(reference, rank, 1)
    wanted = f"expected {reference}"
    if channels_last:
        expected = (*expected[:-3], *expected[-2:], expected[-3])
        wanted += f", which is {expected} with channels last"
    if difference := _first_difference(actual, expected):
        raise AssertionError(f"The shapes differ: actual {given}, {wanted}; {difference}")


def check_region(actual: Region, expected: Region) -> None:
    """Check that two regions are equal. Missing leading axes have anchor 0 and length 1."""
    __tracebackhide__ = True
    instance_of("actual", actual, Region)
    instance_of("expected", expected, Region)
    for part, filler in ("anchor", 0), ("shape", 1):
        sides = [getattr(region, part) for region in (actual, expected)]
        rank = max(map(len, sides))
        if difference := _first_difference(*(_extended(side, rank, filler) for side in sides)):
            raise AssertionError(
                f"The regions differ in {part}: actual {sides[0]}, expected {sides[1]}; "
                f"{difference}"
            )


def check_padding(actual: Padding, expected: Padding) -> None:
    """Check that every side has the expected padding. More than expected fails too."""
    __tracebackhide__ = True
    instance_of("actual", actual, Padding)
    instance_of("expected", expected, Padding)
    differences = [
        f"{side} is {cells}, expected {getattr(expected, side)}"
        for side, cells in vars(actual).items()
        if cells != getattr(expected, side)
    ]
    if differences:
        raise AssertionError(f"The padding differs: {'; '.join(differences)}")


def _extended(entries: tuple[int, ...], rank: int, filler: int) -> tuple[int, ...]:
    return (filler,) * (rank - len(entries)) + entries


def _first_difference(actual: tuple[int, ...], expected: tuple[int, ...]) -> str | None:
    # Counted from the end, an axis has the same number whatever the two ranks are.
    for axis in range(-len(actual), 0):
        if actual[axis] != expected[axis]:
            return f"axis {axis} is {actual[axis]}, expected {expected[axis]}"
    return None
