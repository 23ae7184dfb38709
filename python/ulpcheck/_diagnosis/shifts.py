"""The hypothesis that the tensor is displaced by a whole number of elements."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from ulpcheck._diagnosis.evidence import Evidence
from ulpcheck._diagnosis.gather import Indices, numbers, take, unravel
from ulpcheck._diagnosis.index_maps import (
    IndexMap,
    best_confirmed,
    best_of,
    finalists,
    flat_map,
    holds_value_of,
)
from ulpcheck._results.records import Finding

_FURTHEST_ALONG_AN_AXIS = 2048
_FURTHEST_IN_MEMORY = 2**14
_RUN = 8
_LEAST_SHARE = 0.4  # What comes in at the edge is unexplained.
_USUAL_CAUSE = "a wrong padding, start index or pointer offset"

Shift = tuple[int, ...]


def shifted(evidence: Evidence) -> Iterator[Finding]:
    shape, trial = evidence.job.expected.shape, evidence.trial
    extents = np.array(shape)[:, None]
    located = list(_located(evidence))
    likely = [*_near_shifts(shape), *_shifts_along_axes(evidence), *(x for x, _ in located)]
    shifts = list(dict.fromkeys(likely))
    sources = [(trial.indices - np.array(shift)[:, None]) % extents for shift in shifts]
    maps = [
        x for best in finalists(evidence, trial, sources) if (x := _map_for(evidence, shifts[best]))
    ]
    by_axes = [*best_confirmed(evidence, maps)]
    distances = dict.fromkeys(distance for _, distance in located if len(evidence.long_axes) > 1)
    in_memory = [
        *best_of(
            evidence,
            [
                _flat_shift(shape, distance)
                for distance in distances
                if 2 * abs(distance) < math.prod(shape)
            ],
        )
    ]
    is_better = by_axes and in_memory and in_memory[0].share > by_axes[0].share + 0.1
    yield from in_memory if is_better else by_axes or in_memory


def _map_for(evidence: Evidence, shift: Shift) -> IndexMap | None:
    shape, wrong = evidence.job.expected.shape, evidence.wrong
    extents, steps = np.array(shape)[:, None], np.array(shift)[:, None]
    unwrapped = wrong.indices - steps
    is_beyond = (unwrapped < 0) | (unwrapped >= extents)
    at_the_edge, spares_an_edge = is_beyond.any(axis=0), ~is_beyond.any(axis=1, keepdims=True)
    if np.count_nonzero(shift) > 1 and (spares_an_edge & (4 * np.abs(steps) >= extents)).any():
        return None  # A channel that is right can stand in for a like one that has moved.
    if not at_the_edge.any() and (2 * np.abs(steps) >= extents).any() and evidence.extents == shape:
        return None  # One half is right, and the other is a copy of it.
    fits, _ = holds_value_of(evidence, wrong, unwrapped % extents)
    wraps = at_the_edge.any() and fits[at_the_edge].mean() >= 0.9

    def sources(indices: Indices) -> Indices:
        moved: Indices = indices - steps
        return moved % extents if wraps else moved

    moves = " and ".join(f"by {by:+,} along axis {axis}" for axis, by in enumerate(shift) if by)
    claim = f"The values are displaced {moves}{', and wrap round' if wraps else ''}"
    if wraps and all(2 * abs(by) in (0, extent) for by, extent in zip(shift, shape, strict=True)):
        claim += ", so the halves are exchanged."
        return IndexMap(
            "shifted", claim, "parts joined in the other order, or an fftshift", sources
        )
    claim += f": {_example(sum(shift))}." if np.count_nonzero(shift) == 1 else "."
    return IndexMap("shifted", claim, _USUAL_CAUSE, sources, _LEAST_SHARE)


def _flat_shift(shape: tuple[int, ...], by: int) -> IndexMap:
    claim = f"The values are displaced by {by:+,} in the flattened tensor: {_example(by)}."
    cause = "a wrong pointer offset, or a header read as data"
    return IndexMap("shifted", claim, cause, flat_map(shape, lambda flat: flat - by), _LEAST_SHARE)


def _example(by: int) -> str:
    return f"index i has what belongs at i {'-' if by > 0 else '+'} {abs(by)}"


def _shift(rank: int, *moves: tuple[int, int]) -> Shift:
    return tuple(dict(moves).get(axis, 0) for axis in range(rank))


def _near_shifts(shape: tuple[int, ...]) -> Iterator[Shift]:
    long = [axis for axis, extent in enumerate(shape) if extent > 1]
    for axis in long:
        yield from (
            _shift(len(shape), (axis, by)) for by in (1, -1, 2, -2) if abs(by) < shape[axis]
        )
    # A convolution's padding displaces two axes at once, and so does an fftshift.
    for pair in itertools.pairwise(long):
        halves = [(shape[pair[0]] // 2 * sign, shape[pair[1]] // 2 * sign) for sign in (1, -1)]
        wide = [(by, by) for by in (4, -4, 5, -5, 6, -6, 7, -7)]
        for steps in *itertools.product((1, -1, 2, -2, 3, -3), repeat=2), *wide, *halves:
            if all(abs(by) < shape[axis] for axis, by in zip(pair, steps, strict=True)):
                yield _shift(len(shape), *zip(pair, steps, strict=True))


def _shifts_along_axes(evidence: Evidence) -> Iterator[Shift]:
    """Search each axis for the references closest in value to the wrong ones."""
    shape, trial = evidence.job.expected.shape, evidence.trial
    for axis, extent in enumerate(shape):
        reach = min(
            extent // 2, _FURTHEST_ALONG_AN_AXIS if math.prod(shape[axis + 1 :]) < 64 else 128
        )
        if not reach:
            continue
        steps = np.column_stack([-np.arange(1, reach + 1), np.arange(1, reach + 1)]).ravel()
        lines = np.repeat(trial.indices, len(steps), axis=1)
        lines[axis] = (lines[axis] - np.tile(steps, trial.size)) % extent
        references = numbers(take(evidence.job.expected, lines)).reshape(trial.size, -1)
        distances = np.nan_to_num(np.abs(references - trial.actual[:, None]), nan=np.inf)
        nearest = np.argpartition(distances, min(8, len(steps) - 1), axis=1)[:, :8]
        votes = Counter(steps[np.sort(nearest)].ravel().tolist())
        closest = steps[
            np.argmin(np.minimum(distances, np.median(np.abs(trial.errors))).sum(axis=0))
        ]
        for by in closest, *(by for by, _ in votes.most_common(2)):
            yield _shift(len(shape), (axis, int(by)))


def _located(evidence: Evidence) -> Iterator[tuple[Shift, int]]:
    """Find a few runs of wrong values in the reference: their shift by axes, and in memory."""
    shape = evidence.job.expected.shape
    size = math.prod(shape)
    if size < 4 * _RUN:
        return
    for start in np.ravel_multi_index(tuple(evidence.trial.indices[:, :2]), shape).tolist():
        start = min(start, size - _RUN)
        near = np.arange(
            max(start - _FURTHEST_IN_MEMORY, 0), min(start + _FURTHEST_IN_MEMORY, size)
        )
        run = numbers(take(evidence.job.actual, unravel(start + np.arange(_RUN), shape)))
        stretch = numbers(take(evidence.job.expected, unravel(near, shape)))
        distances = sum(np.abs(stretch[k : len(near) - _RUN + k + 1] - run[k]) for k in range(_RUN))
        source = int(near[np.argmin(np.nan_to_num(distances, nan=np.inf))])
        if source != start:
            ends = unravel(np.array([start, source]), shape)
            yield tuple((ends[:, 0] - ends[:, 1]).tolist()), start - source
