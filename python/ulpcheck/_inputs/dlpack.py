"""Reads the arrays of any library that supports DLPack, such as CuPy."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._base.formats import TYPES, ElementType, type_of
from ulpcheck._base.tensors import Box, InMemory, OnDevice, Piecewise, Tensor, extents_of
from ulpcheck._inputs.array_likes import from_array_like

_HOST_DEVICES = (1, 3, 11)  # The CPU, and the pinned memory of CUDA and ROCm.
_CPU = (1, 0)
_VERSION = (1, 0)
_TYPE_NAMES = {  # By DLDataTypeCode. The braces stand for the number of bits.
    0: "int{}",
    1: "uint{}",
    2: "float{}",
    4: "bfloat{}",
    5: "complex{}",
    6: "bool",
    7: "float8_e3m4",
    8: "float8_e4m3",
    9: "float8_e4m3b11fnuz",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
    14: "float8_e8m0fnu",
    15: "float6_e2m3fn",
    16: "float6_e3m2fn",
    17: "float4_e2m1fn",
}
_REFUSALS = (AttributeError, BufferError, RuntimeError, TypeError, ValueError)


def is_on_a_device(value: Any) -> bool:
    return value.__dlpack_device__()[0] not in _HOST_DEVICES


def from_dlpack(name: str, value: Any) -> Tensor | NDArray[Any]:
    try:
        if not is_on_a_device(value):
            return _viewed(_capsule_of(value))
        return _in_pieces(name, value) if hasattr(value, "__getitem__") else _copied_to_host(value)
    except _REFUSALS as error:
        if hasattr(value, "__array__"):
            return from_array_like(name, value)
        raise _unreadable(name, value, error) from error


def _unreadable(name: str, value: Any, error: Exception) -> TypeError:
    return TypeError(
        f"{name} is a {type(value).__name__} that cannot be read through DLPack ({error}); "
        "bring it to the CPU first"
    )


def _capsule_of(value: Any) -> object:
    try:
        return value.__dlpack__(max_version=_VERSION)
    except TypeError:  # Older producers take no max_version, and the protocol says to retry.
        return value.__dlpack__()


def _in_pieces(name: str, value: Any) -> Piecewise:
    dtype, shape = getattr(value, "dtype", None), tuple(map(int, value.shape))
    element_type = type_of(dtype) if isinstance(dtype, np.dtype) else None
    element_type = element_type or _copied_to_host(value[tuple(slice(0, 1) for _ in shape)]).type

    def fetch(box: Box) -> NDArray[Any]:
        try:
            part = _copied_to_host(value[box] if box else value)
        except _REFUSALS as error:
            if not hasattr(value, "__array__"):
                raise _unreadable(name, value, error) from error
            array = from_array_like(name, value[box] if box else value)
            part = InMemory(array, _known(array.dtype.name))
        if part.type != element_type or part.shape != extents_of(box):
            raise ValueError(
                f"a slice of a {type(value).__name__} came to the host as {part.type.name} of "
                f"shape {part.shape}, and not {element_type.name} of shape {extents_of(box)}"
            )
        return part.array

    def gather(indices: tuple[NDArray[Any], ...]) -> NDArray[Any]:
        return _copied_to_host(value[indices]).array

    is_cupy = type(value).__module__.partition(".")[0] == "cupy"
    on_device = OnDevice(value, tuple(range(len(shape))), gather if is_cupy else None)
    return Piecewise(shape, element_type, fetch, on_device=on_device)


def _copied_to_host(value: Any) -> InMemory:
    """Avoids numpy.from_dlpack, which copies across devices only from 2.1, and lacks some types."""
    try:
        return _viewed(value.__dlpack__(dl_device=_CPU, max_version=_VERSION))
    except _REFUSALS:
        if not hasattr(value, "get"):  # CuPy took no `dl_device` before release 13.4.
            raise
    array = np.asarray(value.get())
    return InMemory(array, _known(array.dtype.name))


def _viewed(capsule: object) -> InMemory:
    view = _core.DlpackView(capsule)
    code, bits, lanes = view.type
    if code not in _TYPE_NAMES or (lanes != 1 and (bits * lanes != 8 or bits == 8)):
        raise TypeError(f"it has the type code {code}, with {lanes} lanes of {bits} bits")
    element_type = _known(_TYPE_NAMES[code].format(bits))
    array = view.array(element_type.storage)
    if lanes > 1:  # Such as torch's float4: each byte packs neighbours along the last axis.
        shape = (*array.shape[:-1], lanes * (array.shape[-1] if array.ndim else 1))
        array = _core.unpack_codes(array.ravel(), bits, 0, array.size * lanes).reshape(shape)
    elif view.is_packed:
        array = _core.unpack_codes(array, bits, 0, math.prod(view.shape)).reshape(view.shape)
    return InMemory(array, element_type)


def _known(type_name: str) -> ElementType:
    if type_name not in TYPES:
        raise TypeError(f"ulpcheck does not read {type_name}")
    return TYPES[type_name]
