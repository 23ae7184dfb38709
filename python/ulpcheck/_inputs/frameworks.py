"""Reads other libraries' tensors. It finds each library in sys.modules, and imports none."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.arguments import is_instance
from ulpcheck._base.formats import TYPES, ElementType, is_void, type_of
from ulpcheck._base.tensors import Box, InMemory, Piecewise, Tensor, extents_of
from ulpcheck._inputs.array_likes import from_array_like, refuse_units
from ulpcheck._inputs.dlpack import from_dlpack, is_on_a_device
from ulpcheck._inputs.jax_arrays import from_jax

_CANDLE_TYPES = {
    "u8": "uint8",
    "u32": "uint32",
    "i64": "int64",
    "bf16": "bfloat16",
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
}


def from_framework(
    name: str, value: Any, raw_bits_are: ElementType | None = None
) -> Tensor | NDArray[Any]:
    """A tensor, or an array whose dtype has yet to be looked up."""
    if is_instance(value, "jax", "Array"):
        return from_jax(name, value)
    if is_instance(value, "candle", "Tensor"):
        return _from_candle(value)
    if (
        is_instance(value, "dask.array", "Array")
        or is_instance(value, "zarr", "Array")
        or is_instance(value, "h5py", "Dataset")
    ):
        return _from_chunked(name, value, raw_bits_are)
    if isinstance(value, np.generic):
        return np.asarray(value)
    if isinstance(value, bytes):  # NumPy would take it for a string.
        return np.frombuffer(value, np.uint8)
    if type(value).__module__.startswith("scipy.sparse"):
        raise TypeError(f"{name} is a sparse array; make it dense with .toarray()")
    # Arrow arrays support DLPack only if they have no nulls.
    if hasattr(value, "__dlpack__") and not hasattr(value, "__arrow_c_array__"):
        refuse_units(name, value)
        return from_dlpack(name, value)
    return from_array_like(name, value)


def _from_chunked(name: str, array: Any, raw_bits_are: ElementType | None) -> Tensor | NDArray[Any]:
    is_dask = is_instance(array, "dask.array", "Array")
    if array.shape is None:
        raise ValueError(f"{name} is an HDF5 dataset with no shape or values; leave it out")
    if not all(isinstance(extent, int | np.integer) for extent in array.shape):
        raise ValueError(f"{name} has chunks of unknown size; call .compute_chunk_sizes()")
    element_type = type_of(array.dtype)
    if is_void(array.dtype) and raw_bits_are and raw_bits_are.itemsize == array.dtype.itemsize:
        element_type = raw_bits_are
    if element_type is None:
        return np.empty(0, array.dtype)  # as_tensor raises the error for an unsupported dtype.

    def fetch(box: Box) -> NDArray[Any]:
        part = array[box]
        return checked_chunk(part.compute() if is_dask else part, extents_of(box), array.dtype)

    shape = tuple(map(int, array.shape))
    return Piecewise(shape, element_type, fetch, chunked=array if is_dask else None)


def checked_chunk(chunk: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Dask does not verify a chunk's shape or dtype, and a wrong one would be misread."""
    if is_instance(chunk, "numpy.ma", "MaskedArray"):
        raise ValueError("a chunk is a masked array; fill it, and select elements with where=")
    found = chunk
    if type(chunk) is not np.ndarray:  # CuPy refuses to become a NumPy array.
        is_remote = hasattr(chunk, "__dlpack_device__") and is_on_a_device(chunk)
        found = (from_dlpack if is_remote else from_array_like)("a chunk", chunk)
    if isinstance(found, InMemory | Piecewise):
        array, type_name = found.in_memory().array, found.type.name
    else:
        array, type_name = found, found.dtype.name
    if array.shape != shape or type_name != dtype.name:
        raise ValueError(
            f"a chunk is {type_name} of shape {array.shape}, but its array says {dtype} of "
            f"shape {shape}; correct the dtype or chunks given to Dask"
        )
    return array


def _from_candle(tensor: Any) -> Piecewise:
    """candle gives its values only as lists."""
    element_type = TYPES[_CANDLE_TYPES[str(tensor.dtype).lower()]]

    def fetch(box: Box) -> NDArray[Any]:
        part, shape = tensor, extents_of(box)
        for axis, cut in enumerate(box):
            part = part.narrow(axis, cut.start, shape[axis])
        values = part.flatten_all().values() if all(shape) else []
        if element_type.name != "bfloat16":
            return np.array(values, element_type.name).reshape(shape)
        return (np.array(values, np.float32).view(np.uint32) >> 16).astype(np.uint16).reshape(shape)

    return Piecewise(tensor.shape, element_type, fetch)
