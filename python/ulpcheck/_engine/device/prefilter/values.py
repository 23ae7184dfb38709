"""Gives the prefilter one piece of each operand, on the device, and without changing any value."""

from __future__ import annotations

import weakref
from functools import cached_property
from typing import Any

import numpy as np

from ulpcheck._base.arguments import is_instance
from ulpcheck._base.formats import TYPES, ElementType
from ulpcheck._base.tensors import (
    Box,
    InMemory,
    OnDevice,
    Tensor,
    extents_of,
    whole_box,
    without_repeats,
)
from ulpcheck._engine.device.prefilter.lanes import Excess, Lanes, both, is_nonzero, torch

# These run each operation alone and in one way, so a probe can show that they keep subnormals. A
# compiler for another device may treat the probe and the data differently.
EAGER_DEVICES = ("cpu", "cuda")


def held_by(device: Any, tensor: Tensor) -> OnDevice | None:
    held: OnDevice | None = getattr(tensor, "on_device", None)
    is_torchs = held and is_instance(held.array, "torch", "Tensor")
    return held if held and is_torchs and held.array.device == device else None


def torch_type(element_type: ElementType) -> Any:
    return getattr(torch(), element_type.name.replace("tfloat", "float"))


class Piece:
    """One box of a job."""

    def __init__(self, box: Box, actual: Tensor, device: Any, lanes: Lanes) -> None:
        self.box, self.device, self.lanes = box, device, lanes
        self.is_eager = device.type in EAGER_DEVICES
        self.unreadable: Excess | None = None
        self.actual = self.side(actual)

    def constant(self, value: Any, dtype: Any) -> Any:
        """The value as a tensor of actual's class and device. A number needs no upload."""
        corner = self.actual.codes[(slice(1),) * len(self.box)]
        return (corner.to(dtype) & 0) + value

    def require(self, excess: Excess) -> None:
        """Marks the piece unreadable, for the host to judge, if ``excess`` is ever positive."""
        self.unreadable = excess if self.unreadable is None else both(self.unreadable, excess)

    def side(self, tensor: Tensor) -> Values:
        if held := held_by(self.device, tensor):
            return self._cut(held, tensor.type)
        return self._upload(tensor.in_memory())

    def bounds(self, tensor: Tensor) -> Values:
        if held := held_by(self.device, tensor):
            return self._cut(held, tensor.type)
        lowered = self.lanes.rounded_down(self._from_host(tensor))
        return self._upload(InMemory(lowered, TYPES[lowered.dtype.name]))

    def mask(self, tensor: Tensor) -> Any:
        """One where the mask is non-zero, and otherwise zero."""
        if not (held := held_by(self.device, tensor)):
            return self._upload(
                InMemory(np.asarray(self._from_host(tensor) != 0), TYPES["bool"])
            ).codes
        values = self._cut(held, tensor.type)
        if tensor.type.name == "bool":
            return values.codes
        return is_nonzero(values.unsigned_codes if values.is_float else values.codes)

    def _from_host(self, tensor: Tensor) -> Any:
        return InMemory(without_repeats(tensor.part(self.box).array), tensor.type).values()

    def _cut(self, held: OnDevice, element_type: ElementType) -> Values:
        cuts = dict(zip(held.axes, self.box, strict=False))
        whole = whole_box(held.array.shape)
        box = tuple(cuts.get(axis, cut) for axis, cut in enumerate(whole))
        part = held.array if box == whole else held.array[box]
        if held.axes != tuple(range(part.ndim)):
            kept = [axis for axis in held.axes if axis is not None]
            shape = [1 if axis is None else part.shape[axis] for axis in held.axes]
            part = part.permute([*kept, *set(range(part.ndim)).difference(kept)]).reshape(shape)
        signed = getattr(torch(), f"int{8 * element_type.itemsize}")
        codes = part.to(signed) if element_type.name == "bool" else part.resolve_neg().view(signed)
        return Values(self, codes, element_type)

    def _upload(self, tensor: InMemory) -> Values:
        array = tensor.array.astype(tensor.array.dtype.newbyteorder("="), order="C")
        codes = torch().from_numpy(array.view(f"i{array.itemsize}"))
        value = codes.item() if array.size == 1 else codes.to(self.device)
        return Values(self, self.constant(value, codes.dtype), tensor.type)


class Values:
    """A piece of one operand. Each form of it is computed when it is first needed."""

    def __init__(self, piece: Piece, codes: Any, element_type: ElementType) -> None:
        extents = extents_of(piece.box)
        self.codes = codes if codes.shape == extents else codes.expand(extents)
        self.type, self.is_float = element_type, element_type.format.is_float
        # The piece holds its values, and a cycle would keep their memory until Python collects it.
        self._piece, self._lanes = weakref.proxy(piece), piece.lanes
        self._is_widened_by_shifting = element_type.name == "bfloat16" and piece.lanes.width == 4
        is_converted = self.is_float and element_type.itemsize < piece.lanes.width
        self._may_be_flushed = is_converted and not (self._is_widened_by_shifting or piece.is_eager)

    @cached_property
    def stored(self) -> Any:
        """A float's values in its own type."""
        return self.codes.view(torch_type(self.type))

    @cached_property
    def unsigned_codes(self) -> Any:
        """A float's codes without their sign bit."""
        if self.type.itemsize == self._lanes.width:
            return self.magnitude
        return self.codes & (2 ** (8 * self.type.itemsize - 1) - 1)

    def as_integers(self, dtype: Any) -> Any:
        wide = self.codes.to(dtype)
        if self.type.name == "uint64":
            self._piece.require(-wide.clamp(-1, 0))
        elif self.type.name.startswith("uint"):
            return wide & (2 ** (8 * self.type.itemsize) - 1)
        return wide

    @cached_property
    def _floats(self) -> Any:
        lanes, width = self._lanes, self.type.itemsize
        if not self.is_float:
            return self.as_integers(torch().int32 if width <= 2 else torch().int64).to(lanes.floats)
        if width == lanes.width:
            return self.codes.view(lanes.floats)
        if self._is_widened_by_shifting:
            return self.codes.to(lanes.integers).mul_(2**16).view(lanes.floats)
        return self.stored.to(lanes.floats)

    @cached_property
    def floats(self) -> Any:
        """The values in the working type. An inexact conversion marks the piece unreadable."""
        lanes = self._lanes
        if not self.is_float and self.type.itemsize > 2:
            self._piece.require(self.magnitude - (lanes.bits_at_most(lanes.whole_numbers_end) - 1))
        elif self._may_be_flushed:  # Widening lowers the bit pattern only if it flushes to zero.
            self._piece.require(self.unsigned_codes.to(lanes.integers).sub_(self.magnitude))
        return self._floats

    @cached_property
    def magnitude(self) -> Any:
        """The bits of the absolute value. They are exact where ``floats`` are."""
        return self._lanes.magnitude(self._floats)

    def signs(self) -> Any:
        """Minus one where the sign bit is set, and otherwise zero."""
        return self._floats.view(self._lanes.integers).clamp(-1, 0)
