"""Finds where the arrays of torch, CuPy and JAX lie in a CUDA GPU's memory."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from ulpcheck import _core
from ulpcheck._base.arguments import is_instance
from ulpcheck._base.tensors import OnDevice

_DLPACK_CUDA = 2
_LEGACY_STREAM = 1  # The default stream, for DLPack and the driver alike.


class Location(NamedTuple):
    address: int
    strides: Sequence[int]  # In bytes.
    owner: object  # Keeps the memory alive.


def gpu_of(array: Any) -> int | None:
    """The number of the CUDA GPU that holds the array."""
    if is_instance(array, "torch", "Tensor"):
        torch = sys.modules["torch"]
        is_plain = type(array) in (torch.Tensor, torch.nn.Parameter) and not array.is_neg()
        return array.get_device() if is_plain and array.is_cuda and not torch.version.hip else None
    kind, number = array.__dlpack_device__()
    return int(number) if kind == _DLPACK_CUDA else None


def stream_for(arrays: Sequence[Any], gpu: int) -> int:
    """torch's current stream if any array is torch's, so that ordering needs no CUDA event."""
    if any(is_instance(array, "torch", "Tensor") for array in arrays):
        return int(sys.modules["torch"].cuda.current_stream(gpu).cuda_stream) or _LEGACY_STREAM
    return _LEGACY_STREAM


def locate(tensor: OnDevice, stream: int) -> Location | None:
    """Work that is put on ``stream`` after this sees the array's finished values."""
    array = tensor.array
    try:
        found = (
            _of_torch(array) if is_instance(array, "torch", "Tensor") else _of_any(array, stream)
        )
    except (BufferError, RuntimeError, TypeError):  # The array exposes no storage.
        return None
    if found is None or not found.address:
        return None
    address, strides, owner = found
    return Location(address, [0 if x is None else strides[x] for x in tensor.axes], owner)


def _of_torch(tensor: Any) -> Location:
    width = tensor.element_size()
    return Location(tensor.data_ptr(), [stride * width for stride in tensor.stride()], tensor)


def _of_any(array: Any, stream: int) -> Location | None:
    view = _core.DlpackView(array.__dlpack__(stream=stream))
    is_the_array = view.device[0] == _DLPACK_CUDA and tuple(view.shape) == tuple(array.shape)
    return Location(view.address, view.strides, view) if is_the_array else None
