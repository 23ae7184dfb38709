"""Memory for the large temporaries of a reference, which one run passes on to the next.

torch maps each large result afresh. Touching those pages for the first time takes several times as
long as the arithmetic, and each noisy run would pay that at each step.
"""

import functools
import math
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ulpcheck.derive import _torch_operations as known
from ulpcheck.derive._rounding import Array

Tensor = torch.Tensor

_FEWEST_ELEMENTS = 2**17  # malloc keeps smaller blocks by itself.

# On real tensors, their one result is real, and has the shape to which those broadcast.
_SHAPE_KEEPING = frozenset(
    {*known.FUNCTIONS, *known.ADDITIONS, *known.GATED, "cumsum", "_softmax"} - {"polar"}
)


class Memory:
    def __init__(self) -> None:
        self._free: list[Array] = []

    def result_of(self, name: str, operation: Any, *arguments: Any, **options: Any) -> Any:
        tensors = [x for x in arguments if isinstance(x, Tensor)] if name in _SHAPE_KEEPING else []
        if (
            any(x.numel() >= _FEWEST_ELEMENTS for x in tensors)
            and all(map(_is_plain, tensors))
            and not any(isinstance(x, complex) for x in (*arguments, *options.values()))
            and (writing := _writing_to_out(operation))
        ):
            room = self._room_for(np.broadcast_shapes(*(x.shape for x in tensors)))
            return writing(*arguments, **options, out=room)
        return operation(*arguments, **options)

    def square(self, tensor: Tensor) -> Any:
        return self.result_of("mul", torch.ops.aten.mul.Tensor, tensor, tensor)

    def copy(self, tensor: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        dtype = dtype or tensor.dtype
        if tensor.numel() >= _FEWEST_ELEMENTS and dtype == torch.float64 and _is_plain(tensor):
            return self._room_for(tensor.shape).copy_(tensor)
        return tensor.to(dtype, copy=True)

    def _room_for(self, shape: Sequence[int]) -> Tensor:
        sizes, size = [x.size for x in self._free], math.prod(shape)
        if size not in sizes:  # So it never holds more than the reference once had in use.
            self._free.clear()
        block = self._free.pop(sizes.index(size)) if size in sizes else np.empty(size)
        lent = block.reshape(shape)  # It lives as long as the storage does, with all its views.
        weakref.finalize(lent, _give_back, weakref.ref(self), block)
        return torch.from_numpy(lent)


def _give_back(owner: weakref.ref[Memory], block: Array) -> None:
    if memory := owner():
        memory._free.append(block)


def _is_plain(tensor: Tensor) -> bool:
    """Other layouts pass on to a result, and the reference may rely on that."""
    return tensor.is_floating_point() and tensor.is_contiguous()


@functools.cache
def _writing_to_out(operation: Any) -> Any:
    """The overload that takes the same arguments and ``out``, or None."""

    def described(overload: Any) -> list[tuple[str, str]]:
        return [(x.name, str(x.type)) for x in overload._schema.arguments]

    packet, wanted = operation.overloadpacket, [*described(operation), ("out", "Tensor")]
    overloads = (getattr(packet, x) for x in packet.overloads())
    return next((x for x in overloads if described(x) == wanted), None)
