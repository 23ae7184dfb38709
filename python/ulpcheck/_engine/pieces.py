"""Cuts a box into pieces of bounded size."""

import itertools
import math
from collections.abc import Iterator, Sequence

from ulpcheck._base.tensors import Box, Piecewise, Tensor, extents_of

PIECE_ELEMENTS = 2**19  # For 8-byte elements. Narrower types get up to four times as many.

# If the tensors' storage orders differ, larger tiles keep each contiguous read long.
_TILE_ELEMENTS = 2**21

_MOST_BYTES = 2**24  # Per piece, summed over the tensors that must be fetched.


def steps_for(
    extents: Sequence[int], tensors: Sequence[Tensor], elements: int | None = None
) -> list[int]:
    """The shape of a piece. It grows along the fastest axis of each stored order in turn."""
    c_order = tuple(range(len(extents)))
    fetched = [x for x in tensors if type(x) is Piecewise]
    orders = sorted({x.order or c_order for x in fetched}) or [c_order]
    widths = [x.type.itemsize for x in fetched] or [1]
    best = PIECE_ELEMENTS * 8 // max(2, *widths) if len(orders) == 1 else _TILE_ELEMENTS
    elements = elements or min(best, _MOST_BYTES // sum(widths))
    steps = [1] * len(extents)
    for order in itertools.cycle(orders):
        axis = next((axis for axis in reversed(order) if steps[axis] < extents[axis]), None)
        if axis is None:
            break
        room = elements // (math.prod(steps) // steps[axis])
        grown = min(extents[axis], room, 2 * steps[axis])
        if grown == steps[axis]:
            break
        steps[axis] = grown
    return steps


def pieces(box: Box, tensors: Sequence[Tensor], elements: int | None = None) -> Iterator[Box]:
    """One or more boxes that tile ``box``, in the storage order of the first Piecewise tensor."""
    extents = extents_of(box)
    if 0 in extents:
        yield box
        return
    steps = steps_for(extents, tensors, elements)
    order = next((x.order for x in tensors if type(x) is Piecewise), None) or range(len(box))
    counts = [-(-extent // step) for extent, step in zip(extents, steps, strict=True)]
    piece = list(box)
    for number in range(math.prod(counts)):
        for axis in reversed(order):
            number, place = divmod(number, counts[axis])
            start = box[axis].start + place * steps[axis]
            piece[axis] = slice(start, min(start + steps[axis], box[axis].stop))
        yield tuple(piece)
