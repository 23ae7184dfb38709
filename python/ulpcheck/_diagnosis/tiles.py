"""Hypotheses that the mismatches fill whole lines, tiles or runs, wherever those lie."""

import math
from collections.abc import Callable

import numpy as np

from ulpcheck._diagnosis.evidence import Evidence
from ulpcheck._diagnosis.gather import Indices, unravel
from ulpcheck._diagnosis.wording import count_in_words
from ulpcheck._results.records import Finding


def in_whole_parts(evidence: Evidence) -> Finding | None:
    if evidence.failing > 0.4 or evidence.mismatches < 16 or evidence.job.selectors:
        return None
    starts = evidence.some(evidence.wrong, 128).indices
    return _in_lines(evidence, starts) or _in_tiles(evidence, starts)


def _in_lines(evidence: Evidence, starts: Indices) -> Finding | None:
    """With two axes, the lines have indices of their own, which say more."""
    for axis in reversed(evidence.long_axes if len(evidence.long_axes) > 2 else []):
        length, along = evidence.extents[axis], starts.copy()
        along[axis] = evidence.corner[axis] + evidence.random.integers(0, length, starts.shape[1])
        if length >= 8 and (fill := evidence.at(along).failed.mean()) >= 0.9:
            count = count_in_words(evidence.mismatches / fill / length)
            text = f"The mismatches fill about {count} lines along axis {axis}."
            cause = "a sum, a maximum or a mask that each line shares, as in a norm or a softmax"
            along[axis] = along[axis, 0]
            first_values = evidence.at(along).actual
            if evidence.may_have_moved and np.mean(first_values == first_values[0]) >= 0.95:
                text += " They all hold the same values."
            return Finding("slice", f"{text} Usual cause: {cause}.", 1.0)
    return None


def _in_tiles(evidence: Evidence, starts: Indices) -> Finding | None:
    shape = evidence.job.actual.shape

    def along(axis: int) -> int | None:
        def moved(bit: int) -> Indices:
            indices = starts.copy()
            indices[axis] ^= bit
            return indices

        return _aligned_length(evidence, moved)

    def in_memory(bit: int) -> Indices:
        flat = np.ravel_multi_index(tuple(starts), shape) ^ bit
        return unravel(flat[flat < math.prod(shape)], shape)

    axes = evidence.long_axes[-2:]
    sides = [along(axis) for axis in axes]
    if len(axes) == 2 and sides[0] and sides[1] and sides[0] > 1:
        size, cause = sides[0] * sides[1], "a race, or a wrong index or mask for some tiles"
        what = f"tiles of {sides[0]} by {sides[1]}"
        what += f" on axes {axes[0]} and {axes[1]}" * (len(shape) > 2)
    elif sides[0] == 1 or len(axes) == 1:
        size = max(sides[-1] or 0, _aligned_length(evidence, in_memory) or 0)
        what = f"runs of {size} elements ({size * evidence.job.actual.type.itemsize} bytes)"
        cause = "stale cache lines, a race, or a wrong scale or mask for some vectors or blocks"
    else:
        return None
    if not sides[-1] and size >= evidence.extents[axes[-1]]:
        return None  # Whole lines fail.
    # A few bursts can be aligned by chance.
    if size < 4 or (evidence.mismatches / size - 1) * math.log(size) < 6:
        return None
    count = count_in_words(evidence.mismatches / size)
    text = f"The mismatches come in about {count} aligned {what}. Usual cause: {cause}."
    return Finding("block", text, 1.0)


def _aligned_length(evidence: Evidence, flipped: Callable[[int], Indices]) -> int | None:
    """In an aligned run of 2^n, a flip of any of the n low bits of an index stays in the run.

    The next bit leaves it at once, whereas runs that start anywhere fade out by degrees.
    """
    ends = evidence.corner + np.array(evidence.extents)[:, None]
    fullest = 0.8
    for length in (2**n for n in range(11)):
        indices = flipped(length)
        indices = indices[:, ((indices >= evidence.corner) & (indices < ends)).all(axis=0)]
        if indices.shape[1] < 8:
            return None
        failing = evidence.at(indices).failed.mean()
        if failing < fullest - 0.06:
            return length if failing < fullest - 0.3 else None
        fullest = max(fullest, failing)
    return None
