"""Upper bounds on |actual - expected|, as the bit patterns of floats."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from ulpcheck._engine.device.prefilter.lanes import (
    Excess,
    both,
    differs,
    either,
    is_nonzero,
    torch,
    where_holds,
)
from ulpcheck._engine.device.prefilter.values import Piece, Values

_INFINITIES = {"float16": 0x7C00, "bfloat16": 0x7F80}


class FloatPair:
    """Two sides of which at least one is a float."""

    def __init__(self, piece: Piece, actual: Values, expected: Values, is_exact: bool) -> None:
        """If ``is_exact``, an exact difference is not rounded up, so it may equal its limit."""
        self.actual, self.expected, self._lanes = actual, expected, piece.lanes
        self._is_exact = is_exact
        self._identical: dict[bool, Excess] = {}
        self._compares_floats = (
            piece.is_eager and actual.type == expected.type and actual.type.itemsize > 1
        )

    def error(self, wrap: None) -> Any:
        """At least infinity where either side is not finite."""
        return self._error

    def error_of_zero(self, wrap: None) -> Any:
        self.expected.floats  # noqa: B018  # Marks the piece unreadable if conversion is inexact.
        return self.expected.magnitude

    @cached_property
    def _error(self) -> Any:
        lanes, actual, expected = self._lanes, self.actual.floats, self.expected.floats
        difference = actual - expected
        error = lanes.magnitude(difference)
        if not self._is_exact:
            return error.clamp_(lanes.floor, lanes.infinity).add_(1)
        # As in Fast2Sum, one of these two inverses is exact, so it reveals rounding or flushing.
        changes = lanes.magnitude(actual - difference).sub_(self.expected.magnitude)
        changes |= lanes.magnitude(difference + expected).sub_(self.actual.magnitude)
        is_inexact = changes.clamp_(-1, 1).abs_()
        return both(error.clamp_(max=lanes.infinity), is_inexact * lanes.floor).add_(is_inexact)

    @cached_property
    def _codes(self) -> tuple[Any, Any, Any, Any, int]:
        """Both sides in one type, their magnitudes, and its infinity. Narrow codes are faster."""
        actual, expected = self.actual, self.expected
        if actual.type == expected.type and (infinity := _INFINITIES.get(actual.type.name)):
            magnitudes = actual.unsigned_codes, expected.unsigned_codes
            return actual.codes, expected.codes, *magnitudes, infinity
        bits = (side.floats.view(self._lanes.integers) for side in (actual, expected))
        return next(bits), next(bits), actual.magnitude, expected.magnitude, self._lanes.infinity

    def same_bits(self) -> Excess:
        if self.actual.type == self.expected.type:
            return differs(self.actual.codes, self.expected.codes)
        return differs(*self._codes[:2])

    def identical(self, equal_nan: bool) -> Excess:
        """Holds for the same non-NaN bits on both sides, or if ``equal_nan``, for two NaNs."""
        if equal_nan not in self._identical:
            *_, actual, expected, infinity = self._codes
            self._identical[equal_nan] = (
                either(self.same_bits(), either(actual, expected).neg_().add_(infinity + 1))
                if equal_nan
                else both(self.same_bits(), expected - infinity)
            )
        return self._identical[equal_nan]

    def equal(self, equal_nan: bool) -> Excess:
        if not self._compares_floats:
            *_, actual, expected, _ = self._codes
            return either(self.identical(equal_nan), actual | expected)
        actual = self.actual.stored
        unequal = where_holds(torch().ne, actual, self.expected.stored)
        if equal_nan:
            unequal &= where_holds(torch().eq, actual, actual).bitwise_or_(self.is_number)
        return unequal

    def alike(self, equal_nan: bool) -> Excess:
        """The quicker of identical() and equal(), for rules that pass both."""
        return self.equal(equal_nan) if self._compares_floats else self.identical(equal_nan)

    @cached_property
    def is_number(self) -> Excess:
        """Positive where expected is not a NaN."""
        if self._compares_floats:
            return where_holds(torch().eq, self.expected.stored, self.expected.stored)
        *_, expected, infinity = self._codes
        return (infinity + 1) - expected

    def is_away(self) -> Any:
        """One where actual has the sign of expected and a larger magnitude, and otherwise zero."""
        is_larger = (self.actual.magnitude - self.expected.magnitude).clamp_(0, 1)
        return is_larger.sub_(is_nonzero(self.actual.signs() - self.expected.signs())).clamp_(min=0)


class IntegerPair:
    """Two sides that are integers or booleans."""

    def __init__(self, piece: Piece, actual: Values, expected: Values) -> None:
        self.actual, self.expected, self._piece = actual, expected, piece
        self._width = max(actual.type.itemsize, expected.type.itemsize)

    @cached_property
    def _integers(self) -> tuple[Any, Any]:
        wide = torch().int32 if self._width <= 2 else torch().int64
        return self.actual.as_integers(wide), self.expected.as_integers(wide)

    def error(self, wrap: int | None) -> Any:
        if self._width < 8:
            return self._rounded_up((self._integers[0] - self._integers[1]).abs_(), wrap)
        return self._rounded_up(both(*self._integers).sub_(either(*self._integers)), wrap)

    def error_of_zero(self, wrap: int | None) -> Any:
        return self._rounded_up(self._integers[1].abs(), wrap)

    def _rounded_up(self, distance: Any, wrap: int | None) -> Any:
        lanes = self._piece.lanes
        if self._width == 8:  # A distance that has overflowed is negative.
            self._piece.require(-distance.clamp(-1, 0))
        if wrap and wrap < 2 ** (8 * distance.element_size() - 1):  # Larger periods never wrap.
            distance = distance % wrap
            distance = either(distance, wrap - distance)
        bits = distance.to(lanes.floats).view(lanes.integers)
        if self._width <= 2:
            return bits
        return distance.sub_(lanes.whole_numbers_end).clamp_(0, 1).to(lanes.integers).add_(bits)

    def same_bits(self) -> Excess:
        are_alike = self.actual.type == self.expected.type
        sides = (self.actual.codes, self.expected.codes) if are_alike else self._integers
        return where_holds(torch().ne, *sides) if self._piece.is_eager else differs(*sides)

    def identical(self, equal_nan: bool) -> Excess:
        return self.same_bits()

    equal = identical

    def is_away(self) -> Any:
        actual, expected = self._integers
        product = (actual - expected).clamp_(-1, 1) * expected.clamp(-1, 1)
        return product.clamp_(min=0).to(self._piece.lanes.integers)


Pair = FloatPair | IntegerPair
