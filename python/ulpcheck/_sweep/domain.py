"""The inputs that a sweep may try, as a range of ordinals for each argument."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ulpcheck import _core
from ulpcheck._base.arguments import real_number, shown
from ulpcheck._base.formats import ElementType
from ulpcheck._sweep.native import NumberLine
from ulpcheck._sweep.text import inputs_in_words, number

# With no domain given, the even bins of the plot cover this far from zero.
_USUAL_REACH = 16.0


class Span(NamedTuple):
    """Both ends are included. A code's ordinal is its place in order of value."""

    first: int
    last: int

    @property
    def size(self) -> int:
        return self.last - self.first + 1


class Domain:
    def __init__(self, type: ElementType, given: Any, arity: int) -> None:
        self.type, self.arity = type, arity
        self.line = NumberLine(type.format)
        self.limits = None if given is None else _limits_of(given, arity)
        self.spans = [Span(0, self.line.last)] * arity
        if self.limits:
            self.spans = [self._span_or_error(*ends) for ends in self.limits]
        self.size = math.prod(span.size for span in self.spans)

    def between(self, low: float, high: float) -> Span:
        """Its size is zero or less if no value lies there."""
        end = self.line.first_from(high, True)
        wraps_round = end == 0 and self.line.value(0) <= high
        return Span(self.line.first_from(low, False), self.line.last if wraps_round else end - 1)

    def finite_ends(self, argument: int) -> tuple[float, float]:
        largest = self.type.format.max
        low, high = self.limits[argument] if self.limits else (-largest, largest)
        return min(max(low, -largest), largest), max(min(high, largest), -largest)

    def window(self, argument: int) -> tuple[float, float]:
        """The part to plot on an even scale."""
        low, high = self.finite_ends(argument)
        largest = self.type.format.max
        start = max(low, min(-_USUAL_REACH, high - _USUAL_REACH)) if low == -largest else low
        stop = min(high, max(_USUAL_REACH, low + _USUAL_REACH)) if high == largest else high
        return start, stop

    def bin_starts(self, argument: int) -> list[int]:
        """Bins that are even over the codes, and then others that are even over the window."""
        count = 256 if self.arity == 1 else 48
        first, last = self.spans[argument]
        step = 1 << ((last - first) // (2 * count)).bit_length()
        low, high = self.window(argument)
        values = (
            low * (1 - share) + high * share for share in np.linspace(0, 1, count + 1).tolist()
        )
        starts = [
            *range(first - first % step, last + 1, step),
            first,
            min(last + 1, self.line.last),
        ]
        return starts + [self.line.first_from(x, False) for x in values]

    def values(self, point: Sequence[int]) -> tuple[float, ...]:
        return tuple(map(self.line.value, point[: self.arity]))

    def in_words(self, point: Sequence[int]) -> str:
        return _core.in_default_fp_mode(inputs_in_words, self.values(point), self.type.name)

    def _is_printed_as(self, ordinal: int, end: float) -> bool:
        """An end that is copied from a report must take in the input that it stood for."""
        is_a_code = 0 <= ordinal <= self.line.last
        return is_a_code and float(number(self.line.value(ordinal), self.type.name)) == end

    def _span_or_error(self, low: float, high: float) -> Span:
        first, last = self.between(low, high)
        span = Span(
            first - self._is_printed_as(first - 1, low), last + self._is_printed_as(last + 1, high)
        )
        if span.size > 0:
            return span
        around = [self.line.value(x) for x in (span.last, span.first) if 0 <= x <= self.line.last]
        nearest = " and ".join(number(x, "float64") for x in around if not math.isnan(x))
        raise ValueError(
            f"the domain ({low}, {high}) is empty: no {self.type.name} lies in it; "
            f"the nearest: {nearest}"
        )


def _limits_of(given: Any, arity: int) -> tuple[tuple[float, float], ...]:
    def is_sequence(value: Any) -> bool:
        return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0

    is_nested = is_sequence(given) and len(given) == arity and all(map(is_sequence, given))
    pairs = list(given) if is_nested else [given] * arity
    if not all(is_sequence(x) and len(x) == 2 and not any(map(is_sequence, x)) for x in pairs):
        raise TypeError(
            f"domain must be (low, high), or such a pair for each argument, but got {shown(given)}"
        )
    limits = tuple((real_number("domain", x), real_number("domain", y)) for x, y in pairs)
    for low, high in limits:
        if not low <= high:
            cause = "low is above high" if low > high else "an end is NaN"
            raise ValueError(f"the domain ({low}, {high}) is empty: {cause}")
    return limits
