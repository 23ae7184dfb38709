"""The engine's tensors: InMemory is read in place, and Piecewise is fetched box by box."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.formats import ElementType

Box = tuple[slice, ...]
Fetch = Callable[[Box], NDArray[Any]]

NO_VALUE = (
    "{} has elements with an x or z digit, or that were never written; only the two sides of "
    "compare and check may have those, so give them values"
)


def extents_of(box: Box) -> tuple[int, ...]:
    return tuple(cut.stop - cut.start for cut in box)


def size_of(box: Box) -> int:
    return math.prod(extents_of(box))


def whole_box(shape: Sequence[int]) -> Box:
    return tuple(slice(0, extent) for extent in shape)


def without_repeats(array: NDArray[Any]) -> NDArray[Any]:
    """Undo broadcasting: a view in which each zero-stride axis has length 1."""
    return array[(*(slice(None if stride else 1) for stride in array.strides), ...)]


class InMemory(NamedTuple):
    """A tensor that the core reads in place. The array may hold raw bits of the type."""

    array: NDArray[Any]
    type: ElementType
    cut_from: tuple[int, ...] | None = None  # The full shape, if the array is only one box of it.
    box: Box | None = None  # The array's box in the full tensor, needed to slice it again.

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape if self.cut_from is None else self.cut_from

    def in_memory(self) -> InMemory:
        return self

    def part(self, box: Box) -> InMemory:
        """The part within ``box``, in full-tensor coordinates. A scalar is returned whole."""
        if not self.array.ndim or (self.cut_from is not None and self.box is None):
            return self
        starts = [cut.start for cut in self.box or whole_box(self.shape)]
        inner = (slice(x.start - at, x.stop - at) for x, at in zip(box, starts, strict=True))
        return InMemory(self.array[tuple(inner)], self.type, self.shape, box)

    def broadcast_to(self, shape: tuple[int, ...]) -> InMemory:
        return InMemory(np.broadcast_to(self.array, shape), self.type)

    def transpose(self, axes: Sequence[int]) -> InMemory:
        return InMemory(self.array.transpose(axes), self.type)

    def values(self) -> NDArray[Any]:
        """An array on which NumPy can compute. Raw bits are decoded into a copy."""
        if self.array.dtype.name == self.type.name:
            return self.array
        if self.array.itemsize > 2:
            wide = np.dtype(self.type.name.replace("tfloat", "float"))
            return self.array.view(wide.newbyteorder(self.array.dtype.byteorder))
        codes = self.array.view(f"{self.array.dtype.byteorder}u{self.array.itemsize}")
        return np.asarray(self.type.format.values_of_codes()[codes])


class OnDevice(NamedTuple):
    """The GPU or other accelerator array behind a Piecewise tensor."""

    array: Any  # A torch tensor, or an array that supports DLPack.
    axes: tuple[int | None, ...]  # The array's axis for each of the tensor's. None if broadcast.
    gather: Callable[[tuple[NDArray[Any], ...]], NDArray[Any]] | None = None  # Fetches by indices.

    def broadcast(self, before: Sequence[int], after: Sequence[int]) -> OnDevice:
        kept = (None if extent == 1 else x for x, extent in zip(self.axes, before, strict=True))
        return OnDevice(self.array, (*[None] * (len(after) - len(before)), *kept))

    def transpose(self, axes: Sequence[int]) -> OnDevice:
        return OnDevice(self.array, tuple(self.axes[axis] for axis in axes))


class SkippedLine(NamedTuple):
    """A line of a text file that was taken for a title or a separator, but could be data."""

    place: int  # How many numbers come before it.
    text: str
    where: str  # The file and the line's number, for a message.


class Piecewise(NamedTuple):
    """A tensor fetched one box at a time, such as one in a file or on a GPU."""

    shape: tuple[int, ...]
    type: ElementType
    fetch: Fetch
    order: tuple[int, ...] | None = None  # Storage order of the axes, slowest first. None for C.
    is_shareable: bool = False  # Whether any thread, or a pickled copy, may fetch.
    chunked: Any = None  # The Dask array behind it, if any.
    undefined: Piecewise | None = None  # True where an element has no value, as x in a hex dump.
    on_device: OnDevice | None = None
    is_view: bool = False  # Fetches are zero-copy, and valid only during one check.
    skipped: tuple[SkippedLine, ...] = ()
    notes: tuple[str, ...] = ()  # What the reader guessed or left unread.

    def in_memory(self) -> InMemory:
        if self.undefined:
            raise ValueError(NO_VALUE.format("a tensor"))
        return InMemory(self.fetch(whole_box(self.shape)), self.type)

    def part(self, box: Box) -> InMemory:
        if not self.shape:
            return self.in_memory()
        return InMemory(self.fetch(box), self.type, self.shape, box)

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.array(self.in_memory().values(), dtype)

    def broadcast_to(self, shape: tuple[int, ...]) -> Piecewise:
        if shape == self.shape:
            return self
        if np.broadcast_shapes(self.shape, shape) != shape:
            raise ValueError(f"{self.shape} does not broadcast to {shape}")
        return Piecewise(
            shape,
            self.type,
            functools.partial(_fetch_broadcast, self),
            is_shareable=self.is_shareable,
            notes=self.notes,
            chunked=None if self.chunked is None else np.broadcast_to(self.chunked, shape),
            undefined=self.undefined and self.undefined.broadcast_to(shape),
            on_device=self.on_device and self.on_device.broadcast(self.shape, shape),
        )

    def transpose(self, axes: Sequence[int]) -> Piecewise:
        return self._replace(
            shape=tuple(self.shape[axis] for axis in axes),
            fetch=functools.partial(_fetch_transposed, self.fetch, axes),
            order=tuple(axes.index(axis) for axis in self.order or range(len(axes))),
            chunked=None if self.chunked is None else self.chunked.transpose(axes),
            undefined=self.undefined and self.undefined.transpose(axes),
            on_device=self.on_device and self.on_device.transpose(axes),
        )


def _fetch_broadcast(tensor: Piecewise, box: Box) -> NDArray[Any]:
    cuts = zip(box[len(box) - len(tensor.shape) :], tensor.shape, strict=True)
    part = tensor.fetch(tuple(slice(0, 1) if extent == 1 else cut for cut, extent in cuts))
    return np.broadcast_to(part, extents_of(box))


def _fetch_transposed(fetch: Fetch, axes: Sequence[int], box: Box) -> NDArray[Any]:
    return fetch(tuple(box[axes.index(axis)] for axis in range(len(axes)))).transpose(axes)


Tensor = InMemory | Piecewise


def with_notes(tensor: Any, notes: Sequence[str]) -> Any:
    """Attach notes to a tensor. A checkpoint's numbers and strings are returned unchanged."""
    if not notes or not isinstance(tensor, InMemory | Piecewise):
        return tensor
    if isinstance(tensor, InMemory):
        tensor = Piecewise(tensor.shape, tensor.type, functools.partial(_cut, tensor.array))
    return tensor._replace(notes=(*tensor.notes, *notes))


def _cut(array: NDArray[Any], box: Box) -> NDArray[Any]:
    return np.asarray(array[box])


def viewed(tensor: Tensor) -> Tensor:
    return tensor.in_memory() if type(tensor) is Piecewise and tensor.is_view else tensor


def notes_of(*tensors: Tensor) -> tuple[str, ...]:
    """What was guessed or left unread in the files of these tensors. Each note comes once."""
    return tuple(dict.fromkeys(note for x in tensors for note in getattr(x, "notes", ())))
