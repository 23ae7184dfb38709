"""The hypothesis that whole axes are in another order."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ulpcheck._diagnosis.evidence import Evidence
from ulpcheck._diagnosis.gather import Indices, unravel
from ulpcheck._diagnosis.index_maps import IndexMap, best_of
from ulpcheck._results.records import Finding

USUAL_CAUSE = "row-major against column-major, channels first against last, or ignored strides"

_MOST_AXES_PERMUTED = 5


class _Order(NamedTuple):
    axes: tuple[int, ...]
    is_written: bool  # True: written in this order, read in C order. False: the reverse.

    def sources(self, indices: Indices, shape: tuple[int, ...]) -> Indices:
        permuted = tuple(shape[axis] for axis in self.axes)
        if self.is_written:
            flat = np.ravel_multi_index(tuple(indices), shape)
            return unravel(flat, permuted)[np.argsort(self.axes)]
        return unravel(np.ravel_multi_index(tuple(indices[list(self.axes)]), permuted), shape)

    def recipe(self, shape: tuple[int, ...]) -> str:
        permuted = tuple(shape[axis] for axis in self.axes)
        if not self.is_written:
            return f"expected.reshape{permuted}.transpose{tuple(np.argsort(self.axes).tolist())}"
        return f"expected.transpose{self.axes}" + ("" if permuted == shape else f".reshape{shape}")


def transposed(evidence: Evidence) -> Iterator[Finding]:
    claim = "The axes are in another order: actual matches {}."
    yield from best_of(evidence, transpositions(evidence.job.expected.shape, claim))


def transpositions(shape: tuple[int, ...], claim: str) -> list[IndexMap]:
    """``claim`` has a place for the NumPy expression."""
    orders = [_Order(axes, written) for written in (True, False) for axes in axis_orders(shape)]
    return [
        IndexMap(
            "transposed",
            claim.format(order.recipe(shape)),
            USUAL_CAUSE,
            functools.partial(order.sources, shape=shape),
        )
        for order in orders
    ]


def axis_orders(shape: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    long = [axis for axis, extent in enumerate(shape) if extent > 1]
    orders: list[tuple[int, ...]]
    if len(long) <= _MOST_AXES_PERMUTED:
        orders = list(itertools.permutations(long))[1:]
    else:  # Too many to enumerate: try the reversal, and swaps and moves among the last 8 axes.
        orders = [tuple(reversed(long))]
        for first, second in itertools.permutations(range(len(long))[-8:], 2):
            moved, swapped = list(long), list(long)
            moved.insert(second, moved.pop(first))
            swapped[first], swapped[second] = long[second], long[first]
            orders += [tuple(moved), tuple(swapped)]
    for order in dict.fromkeys(orders):
        places = dict(zip(long, order, strict=True))
        yield tuple(places.get(axis, axis) for axis in range(len(shape)))
