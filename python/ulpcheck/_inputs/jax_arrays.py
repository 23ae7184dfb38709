"""Reads JAX's arrays, on any devices."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.formats import ElementType, type_of
from ulpcheck._base.tensors import Box, OnDevice, Piecewise, Tensor, extents_of


def from_jax(name: str, array: Any) -> Tensor | NDArray[Any]:
    if "Tracer" in type(array).__name__:
        raise TypeError(
            f"{name} is being traced by JAX, and has no values yet; return it from the "
            "transformed function, and check it there"
        )
    if not isinstance(array.dtype, np.dtype):
        raise TypeError(f"{name} has dtype {array.dtype}; pass jax.random.key_data() of it")
    if array.is_deleted():
        raise ValueError(f"{name} has been deleted or donated; copy it before it is")
    if not (array.is_fully_addressable or array.is_fully_replicated):
        raise ValueError(
            f"{name} has shards in other processes; gather them with "
            "jax.experimental.multihost_utils.process_allgather"
        )
    element_type, platforms = type_of(array.dtype), [x.platform for x in array.devices()]
    if element_type is None or platforms == ["cpu"] or not array.size:
        return np.asarray(array)
    tensor = _from_shards(array, element_type)
    if platforms != ["gpu"] or element_type.format.bits < 8:
        return tensor
    gather = lambda indices: np.asarray(array[indices])  # noqa: E731
    return tensor._replace(on_device=OnDevice(array, tuple(range(array.ndim)), gather))


def _from_shards(array: Any, element_type: ElementType) -> Piecewise:
    """Read shard by shard: slicing the whole array is a computation, which may alter NaN bits."""
    shards = {}
    for shard in array.addressable_shards:
        spans = (cut.indices(n)[:2] for cut, n in zip(shard.index, array.shape, strict=True))
        shards[tuple(spans)] = shard  # Keyed by position, to keep one of any replicas.

    def fetch(box: Box) -> NDArray[Any]:
        values = np.empty(extents_of(box), array.dtype)
        for spans, shard in shards.items():
            inside, outside = [], []
            for cut, (first, last) in zip(box, spans, strict=True):
                start, stop = max(cut.start, first), min(cut.stop, last)
                inside.append(slice(start - first, stop - first))
                outside.append(slice(start - cut.start, stop - cut.start))
            if all(cut.start < cut.stop for cut in inside):
                values[tuple(outside)] = _part_of(shard, tuple(inside), element_type)
        return values

    return Piecewise(array.shape, element_type, fetch)


def _part_of(shard: Any, box: Box, element_type: ElementType) -> Any:
    if shard.device.platform == "cpu" or element_type.format.bits < 8:
        return np.asarray(shard.data)[box]
    return np.asarray(shard.data[box])
