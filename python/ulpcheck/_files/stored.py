"""Strided tensors in a byte source, read one box (a slice per axis) at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.formats import ElementType
from ulpcheck._base.tensors import Box, Fetch, Piecewise, extents_of
from ulpcheck._files.source import File, Pieces, Source, Unpacked

MOST_AXES = 32
MOST_ELEMENTS = 2**48
MOST_HEADER_BYTES = 100_000_000

_WIDEST_GAP = 2**14  # Reading through a gap of this many bytes costs about one extra read call.
_MOST_WASTE = 2**20  # Bytes that reading a box may allocate beyond its elements.
_BYTES_PER_POSITION = 40  # The memory of one read offset in a Python list.
_GATHERED_AT_ONCE = 2**10  # With the gaps between them, they take at most 16 MiB.


def checked_shape(file: File, shape: Any) -> tuple[int, ...]:
    if not isinstance(shape, list | tuple):
        raise file.error("has a shape that is not a list of numbers; save it again")
    if len(shape) > MOST_AXES:
        raise file.error(f"has a tensor of {len(shape):,} axes, and the limit is {MOST_AXES}")
    if not all(type(extent) is int for extent in shape):
        raise file.error("has a shape that is not a list of whole numbers; save it again")
    if min(shape, default=0) < 0 or math.prod(filter(None, shape)) > MOST_ELEMENTS:
        shown = tuple(max(-(2**64), min(extent, 2**64)) for extent in shape)
        raise file.error(f"has the impossible shape {shown}; save it again")
    return tuple(shape)


def packed_bytes(shape: Sequence[int], element_type: ElementType) -> int:
    bits = element_type.format.bits if is_packable(element_type) else 8 * element_type.itemsize
    return -(-math.prod(shape) * bits // 8)


def is_packable(element_type: ElementType) -> bool:
    return element_type.format.bits < 8 and element_type.name != "bool"


def check_size(file: File, what: str, needed: int, found: int) -> None:
    sizes = f"{what} needs {needed:,} bytes of data, and it has {found:,}"
    if found < needed:
        raise file.error(f"is cut off: {sizes}; write or copy it again")
    if found > needed:  # The rest may be a second array, which would go unchecked.
        raise file.error(f"has bytes after its array: {sizes}; save one array in each file")


def c_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def stored(
    source: Source,
    start: int,
    shape: tuple[int, ...],
    element_type: ElementType,
    byte_order: str = "little",
    strides: Sequence[int] | None = None,
) -> Piecewise:
    """``start`` is in bytes, and ``strides`` are in elements."""
    strides = c_strides(shape) if strides is None else strides
    order = tuple(sorted(range(len(shape)), key=lambda axis: -strides[axis]))
    dtype = element_type.storage.newbyteorder("<" if byte_order == "little" else ">")
    fetch = _Strided(source, start, dtype, strides, order)
    return Piecewise(shape, element_type, fetch, order, source.is_shareable)


def stored_packed(
    source: Source, start: int, shape: tuple[int, ...], element_type: ElementType
) -> Piecewise:
    """Little-endian and in C order, with no spare bits between narrow elements."""
    if is_packable(element_type):
        source, start = Unpacked(source, start, element_type.format.bits), 0
    return stored(source, start, shape, element_type)


@dataclass(frozen=True)
class _Strided:
    """A ``Fetch`` that can also gather scattered elements."""

    source: Source
    start: int
    dtype: np.dtype[Any]
    strides: Sequence[int]
    order: Sequence[int]

    def __call__(self, box: Box) -> NDArray[Any]:
        return _read_box(self, box)

    def gather(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        """``indices`` has a row for each axis."""
        places = np.array(self.strides, np.int64) @ indices
        order = np.argsort(places)
        found = np.empty(len(places), self.dtype)
        for at in range(0, len(order), _GATHERED_AT_ONCE):
            chosen = order[at : at + _GATHERED_AT_ONCE]
            found[chosen] = self._read_rising(places[chosen])
        return found

    def _read_rising(self, places: NDArray[np.int64]) -> NDArray[Any]:
        """Places that lie close together share a read."""
        width, gaps = self.dtype.itemsize, np.ediff1d(places, to_begin=1)
        begins_read = gaps * width > _WIDEST_GAP
        begins_read[0] = True
        in_buffer = np.cumsum(np.where(begins_read, 1, gaps)) - 1
        buffer = np.empty((in_buffer[-1] + 1) * width, np.uint8)
        ends = np.append(in_buffer[begins_read][1:] * width, len(buffer))
        self.source.read_into(Pieces(self.start + places[begins_read] * width, ends, buffer))
        found: NDArray[Any] = buffer.view(self.dtype)[in_buffer]
        return found


def _read_box(layout: _Strided, box: Box) -> NDArray[Any]:
    dtype, strides, order = layout.dtype, layout.strides, layout.order
    extents = extents_of(box)
    if 0 in extents:
        return np.empty(extents, dtype)

    # Merge the innermost axes into one run of bytes. Each index of the outer axes is one read.
    outer, run = list(order), 1
    while outer:
        extent, stride = extents[outer[-1]], strides[outer[-1]]
        if extent > 1 and (stride - run) * dtype.itemsize > _WIDEST_GAP:
            break
        run += (extent - 1) * stride
        outer.pop()

    reads = math.prod(extents[axis] for axis in outer)
    waste = (reads * run - math.prod(extents)) * dtype.itemsize + (reads - 1) * _BYTES_PER_POSITION
    if waste > _MOST_WASTE:
        return _read_in_slabs(layout, dtype, order, box, waste // _MOST_WASTE + 1)

    firsts = [sum(cut.start * stride for cut, stride in zip(box, strides, strict=True))]
    steps, rows = list(strides), 1
    for axis in reversed(outer):
        firsts = [at + index * strides[axis] for index in range(extents[axis]) for at in firsts]
        steps[axis], rows = rows * run, rows * extents[axis]
    buffer = np.empty((rows, run * dtype.itemsize), np.uint8)
    positions = (layout.start + at * dtype.itemsize for at in firsts)
    layout.source.read_into(zip(positions, buffer, strict=True))
    return np.ndarray(extents, dtype, buffer, strides=[step * dtype.itemsize for step in steps])


def _read_in_slabs(
    fetch: Fetch, dtype: np.dtype[Any], order: Sequence[int], box: Box, slabs: int
) -> NDArray[Any]:
    """Read the box in slabs along its outermost axis, compacting each to bound memory."""
    extents = extents_of(box)
    dense = np.empty([extents[axis] for axis in order], dtype).transpose(np.argsort(order))
    axis = next(axis for axis in order if extents[axis] > 1)
    step, whole = max(1, extents[axis] // slabs), box[axis]
    for at in range(0, extents[axis], step):
        cut = slice(whole.start + at, min(whole.start + at + step, whole.stop))
        place = (*[slice(None)] * axis, slice(at, at + step))
        dense[place] = fetch((*box[:axis], cut, *box[axis + 1 :]))
    return dense
