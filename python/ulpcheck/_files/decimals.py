"""Numbers as programs and spreadsheets print them."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.formats import ElementType

_DECIMAL = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]{1,5})?"
_REAL = re.compile(rf"[+-]?{_DECIMAL}", re.IGNORECASE)
_INTEGER = re.compile(r"[+-]?[0-9]{1,20}")
_NAN = re.compile(r"[+-]?([qs]?nan[qs]?(\(\w*\))?|1\.#(ind|[qs]nan)0*)|#?n/?a|#num!", re.IGNORECASE)
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞|1\.#inf0*)", re.IGNORECASE)
_HEXADECIMAL = re.compile(r"[+-]?0x[0-9a-f]\.?[0-9a-f]*p[+-]?[0-9]{1,4}", re.IGNORECASE)
_PART = rf"(?:{_DECIMAL}|nan|inf)"
_COMPLEX = re.compile(rf"[+-]?(?:{_PART}[+-])?{_PART}j", re.IGNORECASE)
_LONGEST = 1100  # A float64 written out in full is shorter.

Number = int | float | complex


def number_in(cell: str) -> Number | None:
    if len(cell) > _LONGEST:
        return None
    if _INTEGER.fullmatch(cell) and cell != "-0":
        return int(cell)
    if _REAL.fullmatch(cell):  # Two unlike numbers that overflowed would be equal.
        return value if math.isfinite(value := float(cell)) else None
    if _NAN.fullmatch(cell):
        return math.nan
    if _INFINITY.fullmatch(cell):
        return -math.inf if cell[0] == "-" else math.inf
    if _HEXADECIMAL.fullmatch(cell):
        try:
            return float.fromhex(cell)
        except OverflowError:
            return None
    if _COMPLEX.fullmatch(inner := cell.removeprefix("(").removesuffix(")")):
        return complex(inner)
    return {"true": 1, "false": 0}.get(cell.lower())


def as_array(numbers: Sequence[Any]) -> NDArray[Any] | None:
    """None if no one type holds them all."""
    kinds = set(map(type, numbers))
    if kinds == {int}:
        for dtype in np.int64, np.uint64:
            if np.iinfo(dtype).min <= min(numbers) and max(numbers) <= np.iinfo(dtype).max:
                return np.array(numbers, dtype)
    if int in kinds and any(type(number) is int and float(number) != number for number in numbers):
        return None
    return np.array(numbers, np.complex128 if complex in kinds else np.float64)


def significant_digits(cells: Sequence[str]) -> int | None:
    """The most in a sample of those that have a decimal point."""
    sample = [cell for cell in cells[:: 1 + len(cells) // 1000] if "." in cell]
    return max(
        (len(Decimal(x).as_tuple().digits) for x in sample if _REAL.fullmatch(x)), default=None
    )


def restored(values: NDArray[Any], cells: Sequence[str], element_type: ElementType) -> NDArray[Any]:
    """Each value of the type in place of its print. A number that prints none of them stays."""
    with np.errstate(all="ignore"):
        if element_type.itemsize > 2:
            nearest = values.astype(np.float32).astype(np.float64)
        else:
            grid = np.unique(element_type.format.values_of_codes())
            grid = grid[np.isfinite(grid)]
            nearest = np.copysign(grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, values)], values)
        exponents = [Decimal(x).as_tuple().exponent if _REAL.fullmatch(x) else -999 for x in cells]
        last_place = 10.0 ** np.array(exponents, np.float64)
        error = np.abs(values - nearest)
        is_print = (error <= last_place / 2 * (1 + 1e-6)) & (error <= np.abs(values) / 8)
    return np.where(is_print, nearest, values)
