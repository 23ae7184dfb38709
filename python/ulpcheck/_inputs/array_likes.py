"""Converts lists, data frames and other array-likes through NumPy. Lossy conversions raise."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.arguments import shown
from ulpcheck._base.tensors import InMemory, Piecewise

_NUMBERS = frozenset({bool, int, float, complex})


def refuse_units(name: str, value: object) -> None:
    """Reject quantities: with their units dropped, 1 m would equal 1 km."""
    if hasattr(value, "units") or hasattr(value, "unit"):
        raise TypeError(
            f"{name} is a {type(value).__name__} with units; convert both sides to one unit, and "
            "pass their numbers, such as .magnitude or .value"
        )


def from_sequence(
    name: str, value: Sequence[Any], read: Callable[[Any], NDArray[Any]]
) -> NDArray[Any]:
    """``read`` converts each entry that is not a scalar, a string, a list or a tuple."""

    def plain(entry: Any) -> Any:
        if isinstance(entry, list | tuple) and not isinstance(entry, InMemory | Piecewise):
            return entry if _NUMBERS.issuperset(map(type, entry)) else list(map(plain, entry))
        is_scalar = isinstance(entry, int | float | complex | np.generic | str | bytes | None)
        return entry if is_scalar else read(entry)

    try:
        entries = plain(value)
    except RecursionError:
        raise ValueError(f"{name} is nested too deeply, or contains itself") from None
    try:
        array = np.asarray(entries)
    except ValueError as error:
        raise ValueError(f"{name} is not a tensor, as its rows differ in length") from error
    if _may_be_rounded(array):
        _refuse_rounded_integers(name, np.array(entries, object), array)
    return array


def from_array_like(name: str, value: Any) -> NDArray[Any]:
    is_table = hasattr(value, "iloc") or hasattr(value, "__arrow_c_stream__")
    if not is_table:
        refuse_units(name, value)
    array = np.asanyarray(value)
    if isinstance(array, np.ma.MaskedArray) and array.mask.any():
        raise ValueError(
            f"{name} is {shown(value)}, and has masked entries; pass numpy.asanyarray() of it"
        )
    array = np.asarray(array)
    if array.dtype == object and hasattr(value, "iloc"):  # Its columns have no common NumPy type.
        entries = value.to_numpy(object, na_value=np.nan).tolist()
        return from_sequence(name, entries, lambda entry: np.array(entry, object))
    if _gaps_in(value) > (np.count_nonzero(np.isnan(array)) if array.dtype.kind == "f" else 0):
        raise ValueError(
            f"{name} has gaps that NumPy does not keep; cast it to floats, or fill them"
        )
    if _may_be_rounded(array):
        _refuse_rounded_integers(name, _exact_entries(value, array.shape), array)
    return array


def _gaps_in(value: Any) -> int:
    """The nulls in Arrow data. Converting a dictionary array replaces them with other values."""
    if not type(value).__module__.startswith("pyarrow"):
        return 0
    return sum(getattr(column, "null_count", 0) for column in getattr(value, "columns", [value]))


def _may_be_rounded(array: NDArray[Any]) -> bool:
    """NumPy, pandas and Arrow promote integers to floats beside a float or null, rounding some."""
    if array.dtype.kind not in "fc" or array.dtype.type.__module__ != "numpy" or not array.size:
        return False
    ends = (np.fmax.reduce(array.real, None), np.fmin.reduce(array.real, None))
    return any(abs(float(end)) >= 2 ** (np.finfo(array.dtype).nmant + 1) for end in ends)


def _exact_entries(value: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    def listed(column: Any) -> list[Any]:
        return list(column.to_pylist() if hasattr(column, "to_pylist") else column.to_list())

    if hasattr(value, "iloc") or type(value).__module__.startswith("pandas"):
        return np.asarray(value.astype(object))
    if hasattr(value, "columns") and len(shape) == 2:
        columns = value.get_columns() if hasattr(value, "get_columns") else value.columns
        return np.array([listed(column) for column in columns], object).T
    if hasattr(value, "to_pylist") or hasattr(value, "to_list"):
        return np.array(listed(value), object)
    try:
        return np.asarray(value, object)
    except TypeError:  # Its __array__ takes no dtype, so there are no originals to compare.
        return np.full(shape, None)


def _refuse_rounded_integers(name: str, entries: NDArray[Any], array: NDArray[Any]) -> None:
    for given, stored in zip(entries.flat, array.ravel().tolist(), strict=True):
        given = given.item() if isinstance(given, np.ndarray | np.generic) else given
        if isinstance(given, int) and given != stored:
            raise ValueError(
                f"{name} has the integer {given}, which would be rounded to share a type with the "
                "other entries; pass its integers apart from its floats and gaps, as int64 or "
                "uint64"
            )
