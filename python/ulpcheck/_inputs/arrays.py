"""Converts any argument to a tensor. Values are read exactly, or an error is raised."""

import functools
import os
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.arguments import is_instance, shown
from ulpcheck._base.formats import ElementType, is_void, type_of
from ulpcheck._base.tensors import NO_VALUE, Box, InMemory, Piecewise, Tensor
from ulpcheck._inputs.array_likes import from_sequence, refuse_units
from ulpcheck._inputs.torch_tensors import from_torch


def as_tensor(name: str, value: Any, raw_bits_are: ElementType | None = None) -> Tensor:
    """View ``value`` as a tensor. ``name`` is the argument that it came in, for messages."""
    found: Tensor | NDArray[Any]
    if type(value) is np.ndarray:
        found = value
    elif isinstance(value, np.ndarray):
        refuse_units(name, value)
        found = np.asarray(value)
    elif type(value) in (InMemory, Piecewise):
        found = value
    elif is_instance(value, "torch", "Tensor"):
        found = from_torch(name, value)
    elif isinstance(value, int | float | complex):
        found, raw_bits_are = np.asarray(value), None
    elif isinstance(value, list | tuple):
        found, raw_bits_are = from_sequence(name, value, functools.partial(_entry, name)), None
    elif isinstance(value, os.PathLike):
        found = _from_file(name, value, raw_bits_are)
    elif is_instance(value, "xarray", "DataArray"):
        return as_tensor(name, value.data, raw_bits_are)
    else:
        from ulpcheck._inputs.frameworks import from_framework

        found = from_framework(name, value, raw_bits_are)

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
    """:func:`as_tensor` for an argument that must not have masked or undefined elements."""
    if (mask := mask_of(value)) is not None and mask.any():
        raise ValueError(f"{name} has masked entries; give them values with .filled()")
    tensor = as_tensor(name, value, raw_bits_are)
    if type(tensor) is Piecewise and tensor.undefined:
        raise ValueError(NO_VALUE.format(name))
    return tensor


def as_kept_tensor(name: str, value: Any) -> Tensor:
    """A tensor for a rule to keep. torch's are viewed afresh at each use: a resize moves them."""
    tensor = as_unmasked_tensor(name, value)
    if type(tensor) is Piecewise or not is_instance(value, "torch", "Tensor"):
        return tensor
    kept = value.detach()

    def fetch(box: Box) -> NDArray[Any]:
        return np.asarray(as_tensor(name, kept).in_memory().array[box])

    return Piecewise(tensor.shape, tensor.type, fetch, is_view=True)


def as_values(name: str, value: Any) -> NDArray[Any]:
    """An array on which NumPy can compute. It is a copy only if ``value`` has no such view."""
    return as_unmasked_tensor(name, value).in_memory().values()


def mask_of(value: object) -> NDArray[np.bool_] | None:
    """The mask of a NumPy masked array that has one."""
    # numpy.ma is slow to import, and no masked array can exist before it is imported.
    if type(value) is np.ndarray or "numpy.ma" not in sys.modules:
        return None
    if not isinstance(value, np.ma.MaskedArray) or value.mask is np.ma.nomask:
        return None
    return np.asarray(value.mask)


def _from_file(name: str, path: os.PathLike[str], raw_bits_are: ElementType | None) -> Any:
    from pathlib import Path

    from ulpcheck._files.contents import Options, settled
    from ulpcheck._files.folder import open_only

    return settled(open_only(name, Path(path), Options(dtype=raw_bits_are)))


def _may_be_raw_bits(found: Tensor | NDArray[Any], itemsize: int) -> bool:
    if not isinstance(found, np.ndarray):
        return found.type.name == f"uint{8 * itemsize}"
    dtype = found.dtype
    return (dtype.kind == "u" or is_void(dtype)) and dtype.itemsize == itemsize


def _entry(name: str, value: Any) -> NDArray[Any]:
    """Convert an array that is an entry of a list."""
    tensor = as_unmasked_tensor(name, value).in_memory()
    is_numpys = tensor.type.storage.name == tensor.type.name
    return tensor.values() if is_numpys or isinstance(value, np.ndarray) else _own_type(tensor)


def _own_type(tensor: InMemory) -> NDArray[Any]:
    """View as an ml_dtypes array. Decoded to float64, it would get float64's default rule."""
    if (dtype := getattr(sys.modules.get("ml_dtypes"), tensor.type.name, None)) is None:
        raise TypeError(f"a list holds {tensor.type.name} tensors; stack them, or use compare_all")
    return np.asarray(tensor.array.view(dtype))


def _unsupported(name: str, value: object, dtype: np.dtype[Any]) -> str:
    if is_void(dtype):
        return (
            f"{name} has the void type {dtype.str}, which is raw bits; "
            f"name their {8 * dtype.itemsize}-bit format with dtype= if it is a side, and "
            "otherwise view it as that type of ml_dtypes"
        )
    if isinstance(value, str):
        return f"{name} is {shown(value)}; pass a file as a pathlib.Path, or from open_tensor"
    received = f"has dtype {dtype}"
    if not hasattr(value, "shape"):
        received = f"is {shown(value)}, of dtype {dtype}"
    return (
        f"{name} {received}, which ulpcheck does not read; "
        "convert it to floats or integers of at most 64 bits, booleans or complex numbers"
    )
