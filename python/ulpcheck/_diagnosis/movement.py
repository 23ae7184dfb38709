"""Hypotheses that the values are right, but in the wrong places."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence, Flags, Points
from ulpcheck._diagnosis.gather import Indices, numbers, take, unravel
from ulpcheck._results.records import Finding

_TRIAL_POINTS = 12
_FURTHEST_SHIFT = 2048
_MOST_AXES_PERMUTED = 5

Shift = tuple[int, ...]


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
    shape = evidence.job.expected.shape
    if not _is_worth_trying(evidence):
        return
    orders = [_Order(axes, written) for written in (True, False) for axes in _permutations(shape)]
    trial = _trial(evidence)
    for best in _best(evidence, trial, [order.sources(trial.indices, shape) for order in orders]):
        sources = (
            orders[best].sources(x.indices, shape) for x in (evidence.wrong, evidence.anywhere)
        )
        wrong, rest = _fits(evidence, *sources)
        if wrong.mean() >= LEAST_SHARE and evidence.spares_the_rest(rest):
            claim = f"The axes are in another order: actual matches {orders[best].recipe(shape)}."
            yield evidence.finding("transposed", claim, wrong)
            return


def shifted(evidence: Evidence) -> Iterator[Finding]:
    if not _is_worth_trying(evidence):
        return
    extents = np.array(evidence.job.expected.shape)[:, None]

    def sources(points: Points, shift: Shift) -> tuple[Indices, Flags]:
        unwrapped = points.indices - np.array(shift)[:, None]
        return unwrapped % extents, ((unwrapped >= 0) & (unwrapped < extents)).all(axis=0)

    trial, found = _trial(evidence), []
    shifts = list(dict.fromkeys(_likely_shifts(evidence, trial)))
    for best in _best(evidence, trial, [sources(trial, shift)[0] for shift in shifts]):
        ours, inside = sources(evidence.wrong, shifts[best])
        theirs, rest_inside = sources(evidence.anywhere, shifts[best])
        wrong, rest = _fits(evidence, ours, theirs)
        holds = np.count_nonzero(inside) >= 3 and wrong[inside].mean() >= 0.9
        if holds and wrong.mean() >= 0.4 and evidence.spares_the_rest(rest | ~rest_inside):
            wraps = not inside.all() and wrong[~inside].mean() >= 0.9
            claim = _shift_claim(shifts[best], wraps)
            found.append(evidence.finding("shifted", claim, wrong))
    yield from sorted(found, key=lambda finding: -finding.share)[:1]


def _shift_claim(shift: Shift, wraps: bool) -> str:
    moves = " and ".join(f"by {by:+,} along axis {axis}" for axis, by in enumerate(shift) if by)
    example = ""
    if np.count_nonzero(shift) == 1:
        by = sum(shift)
        example = f": index i has what belongs at i {'-' if by > 0 else '+'} {abs(by)}"
    return f"The values are displaced {moves}{', and wrap round' if wraps else ''}{example}."


def _is_worth_trying(evidence: Evidence) -> bool:
    """False if the wrong values are all equal: one value, such as zero, recurs by chance."""
    return bool(evidence.job.expected.shape) and len(np.unique(evidence.wrong.actual)) > 1


def _trial(evidence: Evidence) -> Points:
    """A few mismatches, with distinct values if there are enough, to rank candidates cheaply."""
    _, distinct = np.unique(evidence.wrong.actual, return_index=True)
    pool = distinct if len(distinct) >= _TRIAL_POINTS else np.arange(len(evidence.wrong.failed))
    return evidence.wrong.where(evidence.random.permutation(pool)[:_TRIAL_POINTS])


def _best(evidence: Evidence, trial: Points, candidates: list[Indices]) -> list[int]:
    if not candidates:
        return []
    repeated = trial.where(np.tile(np.arange(len(trial.failed)), len(candidates)))
    fits = evidence.fits(repeated, take(evidence.job.expected, np.hstack(candidates)))
    scores = fits.reshape(len(candidates), -1).mean(axis=1)
    ranked = np.argsort(-scores, kind="stable")[:3].tolist()
    return [best for best in ranked if scores[best] >= 0.25]


def _fits(evidence: Evidence, for_wrong: Indices, for_anywhere: Indices) -> tuple[Flags, Flags]:
    def fits(points: Points, sources: Indices) -> Flags:
        return evidence.fits(points, take(evidence.job.expected, sources))

    wrong = fits(evidence.wrong, for_wrong)
    if wrong.mean() < 0.4:
        return wrong, np.zeros(for_anywhere.shape[1], bool)
    return wrong, fits(evidence.anywhere, for_anywhere)


def _permutations(shape: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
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


def _likely_shifts(evidence: Evidence, trial: Points) -> Iterator[Shift]:
    shape = evidence.job.expected.shape
    long = [axis for axis, extent in enumerate(shape) if extent > 1]

    def shift(*moves: tuple[int, int]) -> Shift:
        return tuple(dict(moves).get(axis, 0) for axis in range(len(shape)))

    for axis in long:
        yield from (shift((axis, by)) for by in (1, -1, 2, -2) if abs(by) < shape[axis])
    # A convolution's padding displaces two axes at once.
    for pair in itertools.pairwise(long):
        for steps in itertools.product((1, -1, 2, -2, 3, -3), repeat=2):
            if all(abs(by) < shape[axis] for axis, by in zip(pair, steps, strict=True)):
                yield shift(*zip(pair, steps, strict=True))

    # For larger shifts, search each axis for the references closest in value to the wrong ones.
    for axis in long:
        reach = min(shape[axis] // 2, _FURTHEST_SHIFT if math.prod(shape[axis + 1 :]) < 64 else 128)
        steps_along = np.array(sorted(range(-reach, reach + 1), key=abs)[1:])
        lines = np.repeat(trial.indices, len(steps_along), axis=1)
        lines[axis] = (lines[axis] - np.tile(steps_along, len(trial.failed))) % shape[axis]
        references = numbers(take(evidence.job.expected, lines)).reshape(len(trial.failed), -1)
        distances = np.abs(references - trial.actual[:, None])
        nearest = np.argsort(distances, axis=1, kind="stable")[:, :8]
        votes = Counter(steps_along[nearest].ravel().tolist())
        typical = np.sort(distances, axis=0)[len(distances) // 3]
        closest = steps_along[np.argmin(np.nan_to_num(typical, nan=np.inf))]
        for by in closest, *(by for by, _ in votes.most_common(2)):
            yield shift((axis, int(by)))
