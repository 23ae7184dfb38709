"""The two forms in which the engine takes a tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._formats import ElementType

Box = tuple[slice, ...]
CoreArray = tuple[NDArray[Any], int, bool, bool]


class InMemory(NamedTuple):
    """A tensor that the core reads where it lies. The array may hold raw bits of the type."""

    array: NDArray[Any]
    type: ElementType

    @property
    def shape(self) -> tuple[int, ...]:
        shape: tuple[int, ...] = self.array.shape
        return shape

    def for_core(self, box: Box | None = None) -> CoreArray:
        return self.array, self.type.row, self.type.is_complex, False

    def in_memory(self) -> InMemory:
        return self

    def broadcast_to(self, shape: tuple[int, ...]) -> InMemory:
        return InMemory(np.broadcast_to(self.array, shape), self.type)

    def values(self) -> NDArray[Any]:
        """An array on which NumPy can compute. Raw bits are decoded into a copy."""
        if self.array.dtype.name == self.type.name:
            return self.array
        codes = self.array.view(f"{self.array.dtype.byteorder}u{self.array.itemsize}")
        return np.asarray(self.type.format.values_of_codes()[codes])


class Piecewise(NamedTuple):
    """A tensor that must be copied to be read, as one on a GPU is. It comes a box at a time."""

    shape: tuple[int, ...]
    type: ElementType
    fetch: Callable[[Box], NDArray[Any]]

    def for_core(self, box: Box | None = None) -> CoreArray:
        assert box is not None
        return self.fetch(box), self.type.row, self.type.is_complex, True

    def in_memory(self) -> InMemory:
        return InMemory(self.fetch(tuple(slice(0, extent) for extent in self.shape)), self.type)

    def broadcast_to(self, shape: tuple[int, ...]) -> Piecewise:
        if np.broadcast_shapes(self.shape, shape) != shape:
            raise ValueError(f"{self.shape} does not broadcast to {shape}")

        def fetch(box: Box) -> NDArray[Any]:
            cuts = zip(box[len(box) - len(self.shape) :], self.shape, strict=True)
            part = self.fetch(tuple(slice(0, 1) if extent == 1 else cut for cut, extent in cuts))
            return np.broadcast_to(part, [cut.stop - cut.start for cut in box])

        return Piecewise(shape, self.type, fetch)


Tensor = InMemory | Piecewise
