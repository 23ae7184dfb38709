"""The hypothesis that a buffer was read or written with other strides than those of its shape."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.tensors import Tensor
from ulpcheck._diagnosis.evidence import Evidence
from ulpcheck._diagnosis.gather import Indices, numbers, take, unravel
from ulpcheck._diagnosis.index_maps import IndexMap, best_confirmed
from ulpcheck._results.records import Finding

_REACH = 2**12  # Strides this close to zero, or to the right one, are tried.
_CANDIDATES, _STEPS = 32, 6
_LEAST_SHARE = 0.15  # What lies beyond the end, or was never written, is unexplained.
_USUAL_CAUSE = "strides from another shape, or a view that is taken to be contiguous"


def strided(evidence: Evidence) -> Iterator[Finding]:
    actual, expected = evidence.job.actual, evidence.job.expected
    # No strides move the first element.
    if len(actual.shape) < 2 or evidence.failing < 0.3 or not evidence.wrong.indices[:, 0].any():
        return
    own = [math.prod(actual.shape[axis + 1 :]) for axis in range(len(actual.shape))]
    maps = []
    for is_read, sides in (True, (actual, expected)), (False, (expected, actual)):
        strides = [_stride_of(axis, right, *sides) for axis, right in enumerate(own)]
        if all(strides) and strides != own:
            maps.append(_map_for(actual.shape, strides, own, is_read))
    yield from best_confirmed(evidence, maps)


def _stride_of(axis: int, right: int, view: Tensor, buffer: Tensor) -> int:
    """How far apart the first values along an axis of ``view`` lie in ``buffer``."""
    shape, size = view.shape, math.prod(view.shape)
    steps = np.arange(1, min(shape[axis], _STEPS + 1))
    if not steps.size:
        return right

    def values_at(tensor: Tensor, flat: NDArray[Any]) -> NDArray[Any]:
        return numbers(take(tensor, unravel(flat.ravel(), shape))).reshape(flat.shape)

    line = values_at(view, steps * right)
    near = np.union1d(np.arange(_REACH), right + np.arange(-_REACH, _REACH))
    near = near[(near >= 0) & (near < size)]
    best = np.argsort(np.abs(values_at(buffer, near) - line[0]), kind="stable")[:_CANDIDATES]
    tried = np.append(right, near[best])
    places = tried[:, None] * steps
    apart = np.abs(values_at(buffer, places.clip(max=size - 1)) - line)
    misfits = np.average(np.nan_to_num(apart, nan=1e300), axis=1, weights=places < size)
    return int(tried[np.argmin(misfits)])


def _map_for(shape: tuple[int, ...], strides: list[int], own: list[int], is_read: bool) -> IndexMap:
    size = math.prod(shape)

    def read_from(indices: Indices) -> Indices:
        flat = np.array(strides) @ indices
        return np.where(flat < size, unravel(flat % size, shape), -1)

    def written_from(indices: Indices) -> Indices:
        left, sources = np.array(own) @ indices, np.zeros_like(indices)
        for axis in np.argsort(strides)[::-1]:
            if shape[axis] > 1:
                sources[axis], left = np.divmod(left, strides[axis])
        return np.where(left == 0, sources, -1)

    claim = (
        f"The values were {'read' if is_read else 'written'} with the strides {tuple(strides)}, "
        f"where the shape has {tuple(own)}."
    )
    return IndexMap(
        "pitch", claim, _USUAL_CAUSE, read_from if is_read else written_from, _LEAST_SHARE
    )
