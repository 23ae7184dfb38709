"""Reads torch tensors in place, without modifying them."""

from __future__ import annotations

import functools
import operator
import sys
from typing import Any

from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._base.formats import TYPES, ElementType
from ulpcheck._base.tensors import Box, InMemory, OnDevice, Piecewise, Tensor, whole_box

_ADVICE_FOR_SUBCLASSES = {
    "DTensor": "call .full_tensor(), or .to_local() for this rank's part",
    "FakeTensor": "it has no values, so compute it outside FakeTensorMode",
    "MaskedTensor": "pass .get_data(), and .get_mask() as where=",
    "AsyncCollectiveTensor": "call .wait()",
}


def from_torch(name: str, tensor: Any) -> Tensor:
    _refuse_other_kinds(name, tensor)
    if tensor.requires_grad:
        tensor = tensor.detach()
    _refuse_without_memory(name, tensor)
    element_type = _type_of(tensor.dtype)
    if element_type is None:
        if str(tensor.dtype) == "torch.float4_e2m1fn_x2":
            return _from_packed_float4(tensor.view(sys.modules["torch"].uint8))
        fix = "call .dequantize()" if tensor.is_quantized else "convert it to a standard type"
        raise TypeError(f"{name} has dtype {tensor.dtype}, which ulpcheck does not read; {fix}")
    if not tensor.is_cpu:
        return left_on_device(tensor, element_type)
    if tensor.is_conj() or tensor.is_neg():
        return left_on_device(tensor, element_type)._replace(on_device=None)
    return InMemory(_view_of(tensor, element_type), element_type)


@functools.cache
def _type_of(dtype: Any) -> ElementType | None:
    found = TYPES.get(str(dtype).removeprefix("torch."))
    return found if found and found.format.bits >= 8 else None


def _is_wrapper(tensor: Any) -> bool:
    kind, plain = type(tensor), sys.modules["torch"].Tensor
    return kind is not plain and kind.__torch_dispatch__ is not plain.__torch_dispatch__


def _refuse_other_kinds(name: str, tensor: Any) -> None:
    if tensor.is_nested:
        raise TypeError(f"{name} is a nested tensor; pass list(x.unbind()) to compare_all")
    if tensor.layout is not sys.modules["torch"].strided:
        raise TypeError(f"{name} has the layout {tensor.layout}; make it dense with .to_dense()")
    # A device's own subclass may become a plain tensor on the host.
    kind = _is_wrapper(tensor) and type(tensor).__name__
    if kind and (tensor.is_cpu or kind in _ADVICE_FOR_SUBCLASSES):
        fix = _ADVICE_FOR_SUBCLASSES.get(kind, "pass the plain tensor that it stands for")
        raise TypeError(f"{name} is a {kind}, whose values only torch can read; {fix}")
    if tensor.is_meta:
        raise ValueError(
            f"{name} is on the meta device, and has no values; compute it on a real one"
        )


def _refuse_without_memory(name: str, tensor: Any) -> None:
    torch = sys.modules["torch"]
    # On lazy devices every tensor is functional, yet can still be copied to the host.
    is_eager = (tensor.is_cpu or tensor.is_cuda) and not _is_wrapper(tensor)
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor) or (
        is_eager and torch._is_functional_tensor(tensor)
    ):
        raise TypeError(
            f"{name} is being traced, as in torch.func, and has no memory of its own; "
            "return it from the transformed function, and check it there"
        )
    if is_eager and (span := tensor.numel()):
        if not tensor.is_contiguous():
            strides = tensor.stride()
            span = sum(map(operator.mul, tensor.shape, strides)) - sum(strides) + 1
        needed = (tensor.storage_offset() + span) * tensor.element_size()
        if needed > tensor.untyped_storage().nbytes() or not tensor.data_ptr():
            raise ValueError(
                f"{name} has a shape but no memory, as a parameter does while it is sharded; "
                "gather it first"
            )


def left_on_device(tensor: Any, element_type: ElementType) -> Piecewise:
    """Wrap a torch tensor so that the host fetches only the parts it needs."""

    def fetch(box: Box) -> NDArray[Any]:
        return _on_host(tensor if box == whole_box(tensor.shape) else tensor[box], element_type)

    def gather(indices: tuple[NDArray[Any], ...]) -> NDArray[Any]:
        # Devices cannot index every dtype, so view the bits as signed integers.
        return _on_host(_as_codes(tensor)[indices], element_type)

    is_plain = not (element_type.is_complex or tensor.is_neg())
    on_device = OnDevice(tensor, tuple(range(tensor.ndim)), gather if is_plain else None)
    return Piecewise(tuple(tensor.shape), element_type, fetch, on_device=on_device)


def _as_codes(tensor: Any) -> Any:
    return tensor.view(getattr(sys.modules["torch"], f"int{8 * tensor.element_size()}"))


def _on_host(tensor: Any, element_type: ElementType) -> NDArray[Any]:
    # Lazy conjugation and negation are flags, which the stored bits do not reflect.
    tensor = tensor.resolve_conj().resolve_neg().cpu()
    if _is_wrapper(tensor):
        _refuse_other_kinds("a tensor", tensor)
    return _view_of(tensor, element_type)


def _view_of(tensor: Any, element_type: ElementType) -> NDArray[Any]:
    """This avoids ``Tensor.numpy``, after which a tensor can never be resized again."""
    if element_type.name.startswith("float8"):  # Older releases have no DLPack code for these.
        tensor = _as_codes(tensor)
    return _core.dlpack_array(sys.modules["torch"].to_dlpack(tensor), element_type.storage)


def _from_packed_float4(pairs: Any) -> Piecewise:
    """Each byte holds two values of the last axis, the low nibble first."""
    pairs = pairs.reshape(1) if pairs.ndim == 0 else pairs

    def fetch(box: Box) -> NDArray[Any]:
        start, stop = box[-1].start, box[-1].stop
        packed = _on_host(pairs[(*box[:-1], slice(start // 2, (stop + 1) // 2))], TYPES["uint8"])
        codes = _core.unpack_codes(packed.ravel(), 4, 0, 2 * packed.size)
        codes = codes.reshape(*packed.shape[:-1], 2 * packed.shape[-1])
        return codes[..., start % 2 : start % 2 + stop - start]

    return Piecewise((*pairs.shape[:-1], 2 * pairs.shape[-1]), TYPES["float4_e2m1fn"], fetch)
