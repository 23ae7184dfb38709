"""The arithmetic of the prefilter, which compares floats by their bits.

Each test gives an *excess*: a tensor of integers that is zero or less where the test surely holds.
Non-negative floats order as their bits do, with NaN above infinity. An excess is therefore an
integer subtraction, which flush-to-zero and a device's handling of NaN cannot affect.
"""

from __future__ import annotations

import functools
import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core

Excess = Any  # A torch tensor. torch is optional, so its types are not named.


def torch() -> Any:
    """Never imports torch: a caller that holds a torch tensor already has."""
    return sys.modules["torch"]


def either(x: Excess, y: Excess) -> Excess:
    return torch().minimum(*_in_one_type(x, y))


def both(x: Excess, y: Excess) -> Excess:
    return torch().maximum(*_in_one_type(x, y))


def _in_one_type(x: Any, y: Any) -> tuple[Any, Any]:
    if x.dtype == y.dtype:
        return x, y
    return (x, y.to(x.dtype)) if x.element_size() > y.element_size() else (x.to(y.dtype), y)


def is_nonzero(integers: Any) -> Any:
    """One or zero. The most negative integer has no absolute value, so it is clamped first."""
    return integers.clamp(-1, 1).abs_()


def differs(x: Any, y: Any) -> Any:
    """One or zero, for integers of one type."""
    return (x - y).clamp_(-1, 1).abs_()


def where_holds(comparison: Any, x: Any, y: Any) -> Excess:
    """Positive where it holds. A CPU compares by vectors only into the operands' type, which for
    8 bytes is more to write than it saves."""
    if x.element_size() == 8:
        return comparison(x, y).view(torch().int8)
    result = comparison(x, y, out=torch().empty_like(x))
    return result.view(getattr(torch(), f"int{8 * x.element_size()}"))


class Lanes:
    """The float type that a prefilter works in, and the integer type that holds its bits."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.floats = getattr(torch(), f"float{8 * width}")
        self.integers = getattr(torch(), f"int{8 * width}")
        self._numpy = np.dtype(f"f{width}")
        limits = np.finfo(self._numpy)
        self.whole_numbers_end = 2 ** (limits.nmant + 1)  # Up to here, every integer is a float.
        self.margin = 8 * float(limits.eps)  # Exceeds the relative rounding error of a limit.
        self.infinity = self.bits_at_most(float(limits.max)) + 1
        self.least_normal = self.bits_at_most(float(limits.tiny))
        # From here up, one step between floats is more than flushing subnormals can change.
        self.floor = self.bits_at_most(float(limits.tiny) * 8 / float(limits.eps))

    def rounded_down(self, values: Any) -> NDArray[Any]:
        """Rounds toward minus infinity to the working type. Signs and NaNs are preserved."""

        def narrow() -> NDArray[Any]:
            wide = np.asarray(values, np.float64)
            near = wide.astype(self._numpy)
            return np.where(near > wide, np.nextafter(near, self._numpy.type(-np.inf)), near)

        with np.errstate(all="ignore"):
            return _core.in_default_fp_mode(narrow)

    @functools.lru_cache(1024)  # noqa: B019
    def at_most(self, value: float) -> float:
        """Rounds down and clamps to a finite value, so that zero times the result is not NaN."""
        return float(self.rounded_down(min(value, sys.float_info.max)))

    @functools.lru_cache(1024)  # noqa: B019
    def bits_at_most(self, value: float) -> int:
        return int(self.rounded_down(math.fabs(value)).view(f"i{self.width}"))

    def magnitude(self, floats: Any) -> Any:
        return floats.view(self.integers) & (2 ** (8 * self.width - 1) - 1)


lanes_of = functools.cache(Lanes)
