"""Validation of plain arguments: numbers, flags and shapes."""

import numbers
import operator
import reprlib
import sys
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np


def shown(value: object) -> str:
    """The value and its type, briefly, for an error message."""
    return f"{reprlib.repr(value)} ({type(value).__name__})"


def real_number(name: str, value: Any) -> float:
    if type(value) is float or (type(value) is int and abs(value) < 2**64):
        return float(value)  # The tests below would slow a small check with a new rule.
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        value = value.item()  # Unwrap a rank-0 array of any library.
    if isinstance(value, bool) or not isinstance(value, numbers.Real | np.floating):
        raise TypeError(f"{name} must be a real number, but got {shown(value)}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} is too large for a float64; use math.inf") from None


def tolerance(name: str, value: Any) -> float:
    """Validate here, so that the error names the caller's argument and not the rule's field."""
    if not (number := real_number(name, value)) >= 0:
        raise ValueError(f"{name} must be zero or positive, but got {value}")
    return number


def instance_of(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be of type {kind.__name__}, but got {shown(value)}")


def whole_number(name: str, value: Any, *, least: int | None = None) -> int:
    try:
        number = None if isinstance(value, bool | np.bool_) else operator.index(value)
    except TypeError:
        number = None
    if number is None:
        raise TypeError(f"{name} must be a whole number, but got {shown(value)}")
    if least is not None and number < least:
        raise ValueError(f"{name} must be at least {least}, but got {number}")
    return number


def thread_count(threads: Any) -> int:
    """The core's thread count: zero for the default, and clamped to fit a C integer."""
    return 0 if threads is None else min(whole_number("threads", threads, least=1), 2**16)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, but got {shown(value)}")
    return bool(value)


def dimensions(name: str, value: Iterable[SupportsIndex] | SupportsIndex) -> tuple[int, ...]:
    """A shape or a position. As in NumPy, one number stands for one axis."""
    entries = value if isinstance(value, Iterable) else (value,)
    return tuple(whole_number(f"each entry of {name}", entry, least=0) for entry in entries)


def is_instance(value: object, module: str, name: str) -> bool:
    """``isinstance`` for another library's class, without importing that library."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))
