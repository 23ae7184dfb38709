"""Hypotheses that only a part has moved, or that values moved and were then changed."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence, Flags, Points
from ulpcheck._diagnosis.gather import unravel
from ulpcheck._diagnosis.index_maps import IndexMap, along, best_of, flat_map
from ulpcheck._diagnosis.matching import Lines, table_in_words
from ulpcheck._diagnosis.regression import correlation, ranks
from ulpcheck._diagnosis.transposition import transpositions
from ulpcheck._diagnosis.wording import noun_for
from ulpcheck._results.records import Finding

_MOST_PARTS = 1024
_LINES, _LONGEST_LINE, _LONGEST_STRIDED_LINE = 96, 512, 16
_CLOSE = 0.8  # A correlation that chance does not give to 48 lines.


def copied_part(evidence: Evidence) -> Iterator[Finding]:
    """The wrong box holds another of its size, or each wrong lane holds a near one."""
    shape, wrong = evidence.job.expected.shape, evidence.wrong
    if len(np.unique(wrong.actual)) < (3 if wrong.size >= 64 else 6) or wrong.size < 8:
        return
    sides = np.ptp(wrong.indices, axis=1, keepdims=True) + 1
    before = wrong.indices.min(axis=1, keepdims=True) // sides
    after = (np.array(shape)[:, None] - 1 - wrong.indices.max(axis=1, keepdims=True)) // sides
    grid = tuple((before + 1 + after).ravel().tolist())
    own = int(np.ravel_multi_index(tuple(before.ravel()), grid))
    near = np.arange(max(own - _MOST_PARTS // 2, 0), min(own + _MOST_PARTS // 2, math.prod(grid)))
    steps = (unravel(near[near != own], grid) - before) * sides
    maps = [*map(_from_another_box, steps.T)]
    maps += [_from_another_lane(shape, by * sign) for by in range(1, 9) for sign in (-1, 1)]
    for axis in evidence.long_axes:
        ends = int(wrong.indices[axis].min()) - 1, int(wrong.indices[axis].max()) + 1
        maps = [*(_from_a_limit(shape, axis, x) for x in ends if 0 <= x < shape[axis]), *maps]
    yield from best_of(evidence.of_a_part(), maps)


def _from_a_limit(shape: tuple[int, ...], axis: int, limit: int) -> IndexMap:
    noun, of = noun_for(axis, len(shape))
    claim = f"There, actual repeats {noun} {limit:,}{of}."
    cause = f"an index that is clamped or saturates at {limit:,}"
    return IndexMap("permuted", claim, cause, along(axis, lambda x: np.full_like(x, limit)))


def _from_another_box(step: NDArray[Any]) -> IndexMap:
    moves = " and ".join(f"{by:+,} along axis {axis}" for axis, by in enumerate(step) if by)
    claim = f"There, actual holds the values that belong at {moves}."
    cause = "a wrong index for that part, or a buffer that is used again too early"
    return IndexMap("permuted", claim, cause, lambda indices: indices + step[:, None])


def _from_another_lane(shape: tuple[int, ...], by: int) -> IndexMap:
    claim = f"The wrong values are those that belong at {by:+} in the flattened tensor."
    cause = "a wrong lane of a vector, or elements that are dropped or repeated where that begins"
    return IndexMap("shifted", claim, cause, flat_map(shape, lambda flat: flat + by))


def _is_unrelated(evidence: Evidence) -> bool:
    wrong = evidence.wrong.finite()
    return wrong.size >= 8 and not abs(correlation(wrong.actual, wrong.expected)) > 0.6


def from_neighbours(evidence: Evidence) -> Iterator[Finding]:
    """Each wrong value is exactly that of an element up to two places away, on whichever side."""
    wrong, axes = evidence.some(evidence.wrong.finite(), 64), evidence.long_axes[-3:]
    if len(np.unique(wrong.actual)) < 12:
        return
    steps = np.zeros((len(evidence.extents), 1, 5 ** len(axes)), np.int64)
    steps[axes, 0] = unravel(np.arange(5 ** len(axes)), (5,) * len(axes)) - 2

    def are_held(points: Points, values: NDArray[Any]) -> Flags:
        around = evidence.references_at(points.indices[:, :, None] + steps)
        slack = np.minimum(evidence.rounding(values) / 2, np.abs(points.errors) / 4)
        return np.asarray((np.abs(around - values[:, None]) <= slack[:, None]).any(axis=1))

    if are_held(few := wrong.first(8), few.actual).mean() < 0.5:
        return
    # In smooth or coarse data, a neighbour also has the value that the opposite error gives.
    explained, by_chance = (
        are_held(wrong, x) for x in (wrong.actual, wrong.expected - wrong.errors)
    )
    if explained.mean() >= LEAST_SHARE and by_chance.mean() < 0.2:
        claim = "The wrong values are those of elements one or two places away."
        cause = "an index that is rounded in another way, as in a resize to the nearest"
        yield evidence.finding_among_numbers("permuted", claim, explained, cause)


def roughly_transposed(evidence: Evidence) -> Iterator[Finding]:
    """A step such as a norm has followed the transposition, so the values are only alike."""
    wrong = evidence.some(evidence.wrong.finite(), 256)
    if evidence.is_complex or evidence.failing < 0.5 or wrong.size < 128:
        return
    claim = "The axes are in another order: actual is near {}, but not equal to it."
    orders = transpositions(evidence.job.expected.shape, claim) if _is_unrelated(evidence) else []
    if not orders:
        return

    def are_near(points: Points, moved: NDArray[Any]) -> Flags:
        return np.asarray(np.abs(points.actual - moved) < np.abs(points.errors) / 2)

    few = wrong.first(24)
    moved = evidence.references_at(np.stack([x.sources(few.indices) for x in orders], axis=1))
    best = orders[are_near(few, moved).sum(axis=1).argmax()]
    moved = evidence.references_at(best.sources(wrong.indices))
    explained = are_near(wrong, moved)
    if explained.mean() >= 0.6 and correlation(ranks(wrong.actual), ranks(moved)) > _CLOSE:
        cause = f"{best.cause}, before a step such as a norm or a softmax"
        yield evidence.finding_among_numbers(best.kind, best.claim, explained, cause)


def correlated_slices(evidence: Evidence) -> Iterator[Finding]:
    """Half of some lines find the slice that each one follows, and the other half test that."""
    shape = evidence.job.expected.shape
    if evidence.is_complex or evidence.failing < 0.2 or not _is_unrelated(evidence):
        return
    for axis in reversed(evidence.long_axes if len(evidence.long_axes) > 1 else []):
        most = _LONGEST_LINE if axis == evidence.long_axes[-1] else _LONGEST_STRIDED_LINE
        lines = Lines(axis, shape[axis] if shape[axis] <= most else math.gcd(shape[axis], most))
        hit = np.unique(lines.numbers(evidence.wrong.indices, shape))
        if lines.length < 2 or len(hit) < _LINES * 2 // 3:
            continue
        starts = unravel(evidence.random.permutation(hit)[:_LINES], shape)
        places = np.arange(lines.length)
        actual, expected = evidence.values_at(
            lines.at(starts, places).reshape(len(shape), -1, lines.length)
        )
        finding, testing = (
            _standardised(actual[half::2]).T @ _standardised(expected[half::2]) for half in (0, 1)
        )
        table = np.abs(finding).argmax(axis=1)
        follows = testing[places, table] * np.sign(finding[places, table])
        has_moved = (follows > _CLOSE) & (np.abs(testing.diagonal()) < follows - 0.3)
        explained = has_moved[evidence.wrong.indices[axis] % lines.length]
        if explained.mean() >= LEAST_SHARE:
            is_known = follows > _CLOSE - 0.3
            words = table_in_words(lines, shape, places, np.where(is_known, table, places))
            claim = f"Apart from a factor or an offset for each, {words[0].lower()}{words[1:]}"
            cause = "codes or channels in another order, before their scales or biases are applied"
            yield evidence.finding("permuted", claim, explained, cause)
            return


def _standardised(lines: NDArray[Any]) -> NDArray[Any]:
    """Each column gets a norm of 1, after each line has, so that no one line decides."""
    lines = np.where(np.isfinite(lines), lines, 0)
    lines = lines - np.median(lines, axis=0)
    sizes = np.linalg.norm(lines, axis=1, keepdims=True)
    lines = np.nan_to_num(lines / np.maximum(sizes, np.median(sizes)))
    lines -= lines.mean(axis=0)
    return np.asarray(np.nan_to_num(lines / np.linalg.norm(lines, axis=0)))
