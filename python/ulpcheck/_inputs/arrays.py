"""Turns what a user passes into a tensor, without copying an array."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.arguments import shown
from ulpcheck._base.formats import ElementType, type_of
from ulpcheck._base.tensors import InMemory, Piecewise, Tensor
from ulpcheck._files import Options, open_only, settled
from ulpcheck._inputs.frameworks import from_framework


def as_tensor(name: str, value: Any, raw_bits_are: ElementType | None = None) -> Tensor:
    """View ``value`` as a tensor. ``name`` is the argument that it came in, for messages."""
    found: Tensor | NDArray[Any]
    if isinstance(value, np.ndarray):
        found = np.asarray(value)
    elif isinstance(value, InMemory | Piecewise):
        found = value
    elif isinstance(value, int | float | complex | list | tuple):
        found, raw_bits_are = _from_python(name, value), None
    elif isinstance(value, os.PathLike):
        found = settled(open_only(name, Path(value), Options(dtype=raw_bits_are)))
    else:
        found = from_framework(name, value)

    if raw_bits_are and _may_be_raw_bits(found, raw_bits_are.itemsize):
        if isinstance(found, np.ndarray):
            return InMemory(found, raw_bits_are)
        return found._replace(type=raw_bits_are)
    if not isinstance(found, np.ndarray):
        return found
    element_type = type_of(found.dtype)
    if element_type is None:
        raise TypeError(_unsupported(name, value, found.dtype))
    return InMemory(found, element_type)


def as_unmasked_tensor(name: str, value: Any, raw_bits_are: ElementType | None = None) -> Tensor:
    """Likewise, for an argument in which a masked entry would have no meaning."""
    if (mask := mask_of(value)) is not None and mask.any():
        raise ValueError(f"{name} has masked entries; give them values with .filled()")
    return as_tensor(name, value, raw_bits_are)


def as_values(name: str, value: Any) -> NDArray[Any]:
    """An array on which NumPy can compute. It is a copy only if ``value`` has no such view."""
    return as_unmasked_tensor(name, value).in_memory().values()


def mask_of(value: object) -> NDArray[np.bool_] | None:
    """The mask of a NumPy masked array that has one."""
    # numpy.ma is slow to import, and nothing can be one of its arrays until it has been.
    if type(value) is np.ndarray or "numpy.ma" not in sys.modules:
        return None
    if not isinstance(value, np.ma.MaskedArray) or value.mask is np.ma.nomask:
        return None
    return np.asarray(value.mask)


def _may_be_raw_bits(found: Tensor | NDArray[Any], itemsize: int) -> bool:
    if not isinstance(found, np.ndarray):
        return found.type.name == f"uint{8 * itemsize}"
    dtype = found.dtype
    void = dtype.type is np.void and dtype.names is None
    return (dtype.kind == "u" or void) and dtype.itemsize == itemsize


def _from_python(name: str, value: Any) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a tensor, as its rows differ in length") from error
    if array.dtype.kind in "fc" and isinstance(value, list | tuple):
        _refuse_rounded_integers(name, value, array)
    return array


def _refuse_rounded_integers(name: str, value: Any, array: NDArray[Any]) -> None:
    """NumPy makes floats of [2**53 + 1, 0.5], and the rounded integer could then pass."""
    large = np.abs(array.real) >= np.float64(2**53)
    if not large.any():
        return
    for given, stored in zip(np.array(value, object)[large], array[large].tolist(), strict=True):
        if isinstance(given, int | np.integer) and int(given) != stored:
            raise ValueError(
                f"{name} has the integer {given}, which would be rounded to share a type with "
                "the other entries; pass an array of int64, uint64 or float64"
            )


def _unsupported(name: str, value: object, dtype: np.dtype[Any]) -> str:
    if dtype.type is np.void and dtype.names is None:
        return (
            f"{name} has the void type {dtype.str}, which is raw bits; "
            f"name their {8 * dtype.itemsize}-bit format with dtype="
        )
    received = f"has dtype {dtype}"
    if not isinstance(value, np.ndarray):
        received = f"is {shown(value)}, of dtype {dtype}"
    return (
        f"{name} {received}, which ulpcheck does not read; "
        "convert it to floats or integers of at most 64 bits, booleans or complex numbers"
    )
