"""How many mismatches a tensor may have."""

from numbers import Rational
from typing import Any, NamedTuple

import numpy as np

from ulpcheck import _core
from ulpcheck._base.arguments import is_instance, real_number, whole_number

_LARGEST_DENOMINATOR = 2**62  # The core holds a fraction in 64-bit integers.


class Budget(NamedTuple):
    mismatches: int
    fraction: float | Rational  # The core reads a float as its shortest decimal.

    def allows(self, checked: int) -> int:
        return _core.allowed_mismatches(self, checked)


NO_BUDGET = Budget(0, 0.0)


def read_budget(max_mismatches: Any, fraction: Any) -> Budget:
    if type(max_mismatches) is type(fraction) is int and max_mismatches == fraction == 0:
        return NO_BUDGET
    mismatches = whole_number("max_mismatches", max_mismatches, least=0)
    is_decimal = is_instance(fraction, "decimal", "Decimal")
    size = real_number("max_mismatch_fraction", float(fraction) if is_decimal else fraction)
    if not 0 <= size <= 1:
        raise ValueError(
            f"max_mismatch_fraction must be from 0 to 1, such as 0.05 for 5%, but got {fraction}"
        )
    if is_decimal or isinstance(fraction, Rational | np.generic):
        return Budget(mismatches, _as_written(fraction))
    return Budget(mismatches, size)


def _as_written(number: Any) -> Rational:
    """Parse the decimal text: float32(0.29) is just below 29/100, which is what the user meant."""
    from fractions import Fraction

    exact = Fraction(str(number))
    near = exact.limit_denominator(_LARGEST_DENOMINATOR)
    below = Fraction(int(exact * _LARGEST_DENOMINATOR), _LARGEST_DENOMINATOR)
    return near if near <= exact else below
