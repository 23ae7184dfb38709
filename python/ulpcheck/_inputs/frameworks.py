"""Reads the tensors of other libraries. It imports none: whoever has such a tensor already has."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.formats import TYPES, ElementType, type_of
from ulpcheck._base.tensors import Box, InMemory, OnDevice, Piecewise, Tensor, extents_of
from ulpcheck._inputs.dlpack import from_dlpack

_TORCH_TYPES_THAT_NUMPY_LACKS = ("bfloat16", "float8", "float4")
_CANDLE_TYPES = {
    "u8": "uint8",
    "u32": "uint32",
    "i64": "int64",
    "bf16": "bfloat16",
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
}


def is_instance(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def from_framework(name: str, value: Any) -> Tensor | NDArray[Any]:
    """A tensor, or an array whose dtype has yet to be looked up."""
    if is_instance(value, "torch", "Tensor"):
        return _from_torch(name, value)
    if is_instance(value, "jax", "Array"):
        return _from_jax(value)
    if is_instance(value, "candle", "Tensor"):
        return _from_candle(value)
    if (
        is_instance(value, "dask.array", "Array")
        or is_instance(value, "zarr", "Array")
        or is_instance(value, "h5py", "Dataset")
    ):
        return _from_chunked(name, value)
    if isinstance(value, np.generic):
        return np.asarray(value)
    if isinstance(value, bytes):  # NumPy would take it for a string.
        return np.frombuffer(value, np.uint8)
    if hasattr(value, "__dlpack__"):
        return from_dlpack(name, value)
    return np.asarray(value)


def _from_torch(name: str, tensor: Any) -> Tensor:
    torch = sys.modules["torch"]
    if tensor.is_meta:
        raise ValueError(
            f"{name} is on the meta device, and has no values; compute it on a real one"
        )
    if tensor.is_nested or tensor.layout != torch.strided:
        layout = "nested" if tensor.is_nested else tensor.layout
        raise TypeError(f"{name} has the layout {layout}; make it dense first, as with .to_dense()")
    tensor = tensor.detach()
    type_name = str(tensor.dtype).removeprefix("torch.")
    if type_name == "float4_e2m1fn_x2":
        return _from_packed_float4(tensor.view(torch.uint8))
    if type_name not in TYPES or TYPES[type_name].format.bits < 8:
        fix = "call .dequantize()" if tensor.is_quantized else "convert it to a standard type"
        raise TypeError(f"{name} has dtype {tensor.dtype}, which ulpcheck does not read; {fix}")
    element_type = TYPES[type_name]
    if not tensor.is_cpu:
        return left_on_device(tensor, element_type)
    if tensor.is_conj() or tensor.is_neg():
        return left_on_device(tensor, element_type)._replace(on_device=None)
    return InMemory(_on_host(tensor, element_type), element_type)


def left_on_device(tensor: Any, element_type: ElementType) -> Piecewise:
    """A torch tensor, of which the host fetches only what it needs."""

    def fetch(box: Box) -> NDArray[Any]:
        return _on_host(tensor[box], element_type)

    def gather(indices: tuple[NDArray[Any], ...]) -> NDArray[Any]:
        # Devices can index only some types, and the signed integers are among them.
        signed = getattr(sys.modules["torch"], f"int{8 * element_type.itemsize}")
        return _on_host(tensor.view(signed)[indices].cpu().view(tensor.dtype), element_type)

    is_plain = not (element_type.is_complex or tensor.is_neg())
    on_device = OnDevice(tensor, tuple(range(tensor.ndim)), gather if is_plain else None)
    return Piecewise(tuple(tensor.shape), element_type, fetch, on_device=on_device)


def _on_host(tensor: Any, element_type: ElementType) -> NDArray[Any]:
    torch = sys.modules["torch"]
    # The stored bits know nothing of a lazy conjugate or negation.
    tensor = tensor.resolve_conj().resolve_neg().cpu()
    if not element_type.name.startswith(_TORCH_TYPES_THAT_NUMPY_LACKS):
        return np.asarray(tensor.numpy())
    codes = tensor.view(torch.uint8 if element_type.itemsize == 1 else torch.int16)
    return np.asarray(codes.numpy()).view(f"u{element_type.itemsize}")


def _from_packed_float4(pairs: Any) -> Piecewise:
    """Each byte holds two values of the last axis, the low nibble first."""
    pairs = pairs.reshape(1) if pairs.ndim == 0 else pairs

    def fetch(box: Box) -> NDArray[Any]:
        start, stop = box[-1].start, box[-1].stop
        packed = pairs[(*box[:-1], slice(start // 2, (stop + 1) // 2))].cpu().numpy()
        codes = np.empty((*packed.shape[:-1], 2 * packed.shape[-1]), np.uint8)
        codes[..., 0::2], codes[..., 1::2] = packed & 15, packed >> 4
        return codes[..., start % 2 : start % 2 + stop - start]

    return Piecewise((*pairs.shape[:-1], 2 * pairs.shape[-1]), TYPES["float4_e2m1fn"], fetch)


def _from_jax(array: Any) -> Tensor | NDArray[Any]:
    element_type = type_of(array.dtype) if isinstance(array.dtype, np.dtype) else None
    devices = array.devices()
    shares_memory = len(devices) == 1 and all(device.platform == "cpu" for device in devices)
    if element_type is None or (shares_memory and element_type.format.bits >= 8):
        return np.asarray(array)

    def fetch(chosen: Any) -> NDArray[Any]:
        return np.asarray(array[chosen])

    is_on_one_gpu = [device.platform for device in devices] == ["gpu"]
    on_device = OnDevice(array, tuple(range(array.ndim)), fetch) if is_on_one_gpu else None
    return Piecewise(array.shape, element_type, fetch, on_device=on_device)


def _from_chunked(name: str, array: Any) -> Piecewise:
    is_dask = is_instance(array, "dask.array", "Array")
    if not all(isinstance(extent, int | np.integer) for extent in array.shape):
        raise ValueError(f"{name} has chunks of unknown size; call .compute_chunk_sizes()")
    void = array.dtype.type is np.void and array.dtype.names is None and array.dtype.itemsize <= 2
    element_type = TYPES[f"uint{8 * array.dtype.itemsize}"] if void else type_of(array.dtype)
    if element_type is None:
        raise TypeError(f"{name} has dtype {array.dtype}, which ulpcheck does not read")

    def fetch(box: Box) -> NDArray[Any]:
        part = array[box]
        return checked_chunk(part.compute() if is_dask else part, extents_of(box), array.dtype)

    shape = tuple(map(int, array.shape))
    return Piecewise(shape, element_type, fetch, chunked=array if is_dask else None)


def checked_chunk(chunk: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Dask takes a chunk's shape and type on trust. If wrong, its bits would be misread."""
    if is_instance(chunk, "numpy.ma", "MaskedArray"):
        raise ValueError("a chunk is a masked array; fill it, and select elements with where=")
    array = np.asarray(chunk)
    if array.shape != shape or array.dtype.name != dtype.name:
        raise ValueError(
            f"a chunk is {array.dtype} of shape {array.shape}, but its array says {dtype} of "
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
        return _stored_as(values, element_type).reshape(shape)

    return Piecewise(tensor.shape, element_type, fetch)


def _stored_as(values: list[Any], element_type: ElementType) -> NDArray[Any]:
    if element_type.name != "bfloat16":
        return np.array(values, element_type.name)
    return (np.array(values, np.float32).view(np.uint32) >> 16).astype(np.uint16)
