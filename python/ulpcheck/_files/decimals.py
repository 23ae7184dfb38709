"""Parses numbers as programs and spreadsheets print them."""

import math
import re
import warnings
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.formats import TYPES, ElementType
from ulpcheck._files.source import File

_DECIMAL = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]{1,5})?"
_REAL = re.compile(rf"[+-]?{_DECIMAL}", re.IGNORECASE)
_INTEGER = re.compile(r"[+-]?[0-9]{1,20}")
_NAN = re.compile(r"[+-]?([qs]?nan[qs]?(\(\w*\))?|1\.#(ind|[qs]nan)0*)|#?n/?a|#num!", re.IGNORECASE)
_INFINITY = re.compile(r"[+-]?(inf|infinity|∞|1\.#inf0*)", re.IGNORECASE)
_HEXADECIMAL = re.compile(r"[+-]?0x[0-9a-f]\.?[0-9a-f]*p[+-]?[0-9]{1,4}", re.IGNORECASE)
_PART = rf"(?:{_DECIMAL}|nan|inf)"
_COMPLEX = re.compile(rf"[+-]?(?:{_PART}[+-])?{_PART}j", re.IGNORECASE)
_LONG_INTEGER = re.compile(r"(?<![\d.])\d{16,}(?![\d.eE])")
# Matches a comma that cannot separate thousands, which needs 1 to 3 digits before and 3 after.
_NOT_THOUSANDS = re.compile(r",(?!\d{3}(?![\deEjJ]))|\d{4},|(?<!\d)0?,")
_SPACES = " \t\v\f\x1c\x1d\x1e\x1f"
_LONGEST = 1100  # A float64 written out in full is shorter.

Number = int | float | complex


def number_in(cell: str) -> Number | None:
    if len(cell) > _LONGEST:
        return None
    if _INTEGER.fullmatch(cell) and cell != "-0":
        return int(cell)
    if _REAL.fullmatch(cell):  # Reject overflow: different numbers would compare equal as inf.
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
    """None if no single dtype holds all the numbers exactly."""
    kinds = set(map(type, numbers))
    if kinds == {int}:
        for dtype in np.int64, np.uint64:
            if np.iinfo(dtype).min <= min(numbers) and max(numbers) <= np.iinfo(dtype).max:
                return np.array(numbers, dtype)
    if int in kinds and any(type(number) is int and float(number) != number for number in numbers):
        return None
    return np.array(numbers, np.complex128 if complex in kinds else np.float64)


def plain_numbers(text: str, delimiter: str | None) -> NDArray[Any] | None:
    """Fast path through ``np.loadtxt``. None where that could differ from :func:`number_in`."""
    are_whole = not any(mark in text for mark in ".eEnN") and "-0" not in text
    # One long row is parsed faster than many short ones.
    is_column = delimiter is None and text.isascii() and not any(x in text for x in _SPACES)
    lines = [text.replace("\n", " ")] if is_column else text.split("\n")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # Older NumPy only warns of integer overflow.
            table: NDArray[Any] = np.loadtxt(
                lines, np.int64 if are_whole else np.float64, None, delimiter, ndmin=2
            )
    except (ValueError, Warning):
        return None
    table = table.T if is_column else table
    if are_whole or not (np.abs(table) >= 2**53).any():
        return table
    has_overflowed = np.count_nonzero(np.isinf(table)) != text.lower().count("inf")
    return None if has_overflowed or _LONG_INTEGER.search(text) else table


def common_type(chunks: Sequence[NDArray[Any]], kinds: set[str]) -> np.dtype[Any] | None:
    """The dtype that holds every chunk exactly, if any. ``kinds`` are their original kinds."""
    whole = [chunk for chunk in chunks if chunk.dtype.kind in "iu"]
    if kinds == {"i"} or (kinds <= {"i", "u"} and all(chunk.min() >= 0 for chunk in whole)):
        return np.dtype(np.uint64 if "u" in kinds else np.int64)
    if any(float(x) != x for chunk in whole if chunk.itemsize == 8 for x in chunk.tolist()):
        return None
    return np.dtype(np.complex128 if "c" in kinds else np.float64)


class DecimalMark:
    """Checks that a file uses a single decimal mark, and that it is no thousands separator."""

    def __init__(self, file: File, delimiter: str | None) -> None:
        self._file, self._delimiter = file, delimiter
        self._examples: dict[str, str] = {}  # One cell per mark seen, for messages.
        self._is_surely_decimal = False

    def observe(self, text: str, commas_separate: bool = False) -> None:
        for mark in "." if commas_separate else ".,":
            if mark in text and mark not in self._examples:
                found = re.search(rf"[\w+.,-]{{0,20}}[{mark}](?!#)[\w+.,-]{{0,20}}", text)
                self._examples |= {mark: found[0]} if found else {}
        if not (commas_separate or self._is_surely_decimal) and "," in text:
            self._is_surely_decimal = bool(_NOT_THOUSANDS.search(text))
        if len(self._examples) > 1:
            raise self._file.error(
                f"has both {self._examples[',']!r} and {self._examples['.']!r}, so its decimal "
                "mark is unclear; save it with one mark, and no separators for thousands"
            )

    def notes(self) -> tuple[str, ...]:
        """Commas like 1,234 are ambiguous: warn if semicolons separate the cells, or else raise."""
        if self._is_surely_decimal or not (example := self._examples.get(",")):
            return ()
        doubt = f"has {example!r}, where the comma may be a decimal mark or may separate thousands"
        if self._delimiter != ";":
            raise self._file.error(f"{doubt}; save it with decimal points, and no separators")
        return (f"{self._file.error(doubt)}. It was read as a decimal mark.",)


def significant_digits(cells: Sequence[str]) -> int | None:
    """The most significant digits in a sample of the cells that have a decimal point."""
    sample = [cell for cell in cells[:: 1 + len(cells) // 1000] if "." in cell]
    return max(
        (len(Decimal(x).as_tuple().digits) for x in sample if _REAL.fullmatch(x)), default=None
    )


def restored(values: NDArray[Any], cells: Sequence[str], element_type: ElementType) -> NDArray[Any]:
    """Undo print rounding: snap each number to the ``element_type`` value it shows, if any."""
    with np.errstate(all="ignore"):
        # A tfloat32 is stored and printed as a float32.
        nearest = (TYPES["float32"] if element_type.itemsize > 2 else element_type).format.round(
            values
        )
        error, last_place = np.abs(values - nearest), np.zeros(len(values))
        moved = np.flatnonzero(error > 0)
        last_place[moved] = 10.0 ** np.array([_last_place(cells[x]) for x in moved.tolist()], float)
        is_print = (error <= last_place / 2 * (1 + 1e-6)) & (error <= np.abs(values) / 8)
    return np.where(is_print, nearest, values)


def _last_place(cell: str) -> int:
    """The power of ten of a decimal's last digit."""
    digits, _, exponent = cell.lower().partition("e")
    return -999 if "x" in cell.lower() else int(exponent or 0) - len(digits.partition(".")[2])
