"""Gathers elements of a tensor by index, from memory, a device or a file."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.formats import TYPES
from ulpcheck._base.tensors import InMemory, Tensor
from ulpcheck._engine.pieces import steps_for

Indices = NDArray[np.int64]  # One row for each axis, and one column for each element.

_FEW = 24


def take(tensor: Tensor, indices: Indices) -> InMemory:
    if not tensor.shape:
        return tensor.in_memory().broadcast_to(indices.shape[1:])
    if isinstance(tensor, InMemory):
        return InMemory(tensor.array[tuple(indices)], tensor.type)
    if tensor.on_device and tensor.on_device.gather and indices.size:
        return InMemory(tensor.on_device.gather(tuple(indices)), tensor.type)
    if tensor.is_shareable and (gather := getattr(tensor.fetch, "gather", None)):
        return InMemory(gather(indices), tensor.type)

    steps = np.array(steps_for(tensor.shape, [tensor]))[:, None]
    grid = (-(-np.array(tensor.shape) // steps[:, 0])).tolist()
    piece_of = np.ravel_multi_index(tuple(indices // steps), grid)
    order = np.argsort(piece_of, kind="stable")
    parts: list[NDArray[Any]] = []
    for group in np.split(order, np.flatnonzero(np.diff(piece_of[order])) + 1):
        # From a file, a few short reads cost less than a long one.
        for chosen in group[:, None] if tensor.is_shareable and len(group) < _FEW else [group]:
            wanted = indices[:, chosen]
            if wanted.size:
                low, high = wanted.min(axis=1), wanted.max(axis=1) + 1
                box = tuple(map(slice, low.tolist(), high.tolist()))
                parts.append(tensor.fetch(box)[tuple(wanted - low[:, None])])
    if not parts:
        return InMemory(np.empty(0, tensor.type.storage), tensor.type)
    return InMemory(np.concatenate(parts)[np.argsort(order)], tensor.type)


def numbers(tensor: InMemory) -> NDArray[Any]:
    return tensor.values().astype(np.complex128 if tensor.type.is_complex else np.float64)


def tensor_of(values: NDArray[Any]) -> InMemory:
    return InMemory(values, TYPES[values.dtype.name])


def median(values: NDArray[Any]) -> float:
    """The upper median. numpy.median averages two values, which may overflow."""
    return float(np.sort(values)[len(values) // 2])


def unravel(flat: NDArray[Any], shape: tuple[int, ...]) -> Indices:
    return np.array(np.unravel_index(flat, shape), np.int64)


def divisors(number: int) -> list[int]:
    small = np.arange(1, math.isqrt(number) + 1)
    small = small[number % small == 0]
    return sorted({*small.tolist(), *(number // small).tolist()})
