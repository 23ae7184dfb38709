"""How many mismatches a tensor may have."""

import math
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from ulpcheck._base.arguments import real_number, whole_number


class Budget(NamedTuple):
    mismatches: int
    fraction: Fraction | int

    def allows(self, checked: int) -> int:
        return max(self.mismatches, math.floor(self.fraction * checked))


NO_BUDGET = Budget(0, 0)


def read_budget(max_mismatches: Any, max_mismatch_fraction: Any) -> Budget:
    mismatches = whole_number("max_mismatches", max_mismatches, least=0)
    if type(max_mismatch_fraction) is int and max_mismatch_fraction == 0:
        return Budget(mismatches, 0)
    fraction = max_mismatch_fraction
    size = real_number(
        "max_mismatch_fraction", float(fraction) if isinstance(fraction, Decimal) else fraction
    )
    if not 0 <= size <= 1:
        raise ValueError(
            f"max_mismatch_fraction must be from 0 to 1, such as 0.05 for 5%, but got {fraction}"
        )
    # The float 0.29 is a little below 29/100. Its text is what the user meant.
    typed = isinstance(fraction, Fraction | Decimal | np.generic)
    return Budget(mismatches, Fraction(str(fraction if typed else size)))
