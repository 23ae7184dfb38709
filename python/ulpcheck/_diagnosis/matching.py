"""Finds where values went when no formula says: by matching slices, or by sorting."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence, Flags, Points
from ulpcheck._diagnosis.gather import Indices, divisors, numbers, take, unravel
from ulpcheck._diagnosis.index_maps import holds_value_of
from ulpcheck._diagnosis.wording import in_one_part, many_of, noun_for
from ulpcheck._results.records import Finding

_LONGEST_LINE = 2**13
_FOLD = 768  # The usual periods of a packed layout all divide this.
_MOST_LINES = 24
_MOST_READ = 2**15
_MOST_SORTED = 2**18
_MOST_MOVES_SHOWN = 8
_GATHER = "wrong indices or strides in a gather or a store, or an order that depends on timing"
_TIES = "ties in a sort or a top-k, broken in another way"


class Match(NamedTuple):
    finding: Finding
    is_one_to_one: bool
    is_everywhere: bool  # False if many lines are right, and so do not follow the map.


class Lines(NamedTuple):
    """Aligned stretches of one axis."""

    axis: int
    length: int

    def starts(self, indices: Indices) -> Indices:
        starts = indices.copy()
        starts[self.axis] -= indices[self.axis] % self.length
        return starts

    def numbers(self, indices: Indices, shape: tuple[int, ...]) -> NDArray[Any]:
        return np.asarray(np.ravel_multi_index(tuple(self.starts(indices)), shape))

    def at(self, starts: Indices, places: NDArray[Any]) -> Indices:
        indices = np.repeat(starts, len(places), axis=1)
        indices[self.axis] += np.tile(places, starts.shape[1])
        return indices


def matched_slices(evidence: Evidence) -> Match | None:
    """The same map of one axis in every line. Some lines find it, and the others test it."""
    for axis in reversed(evidence.long_axes):
        length = _line_length(evidence, axis)
        if 1 < length <= _LONGEST_LINE and (match := _matched(evidence, Lines(axis, length))):
            return match
    return None


def _line_length(evidence: Evidence, axis: int) -> int:
    """The whole axis, unless it is the only one, or the last and too long. Then it is folded."""
    extent = evidence.job.expected.shape[axis]
    if len(evidence.long_axes) > 1:
        is_folded = axis == evidence.long_axes[-1] and extent > _LONGEST_LINE
        return math.gcd(extent, _FOLD) if is_folded else extent
    length = math.gcd(extent, _FOLD)
    while extent // length < 16 and length % 2 == 0:
        length //= 2
    return length


def _matched(evidence: Evidence, lines: Lines) -> Match | None:
    shape, wrong = evidence.job.expected.shape, evidence.wrong
    line_of = lines.numbers(wrong.indices, shape)
    hit = evidence.random.permutation(np.unique(line_of))
    used = hit[: min(len(hit) // 2, _MOST_LINES, max(_MOST_READ // lines.length, 8))]
    held_out = evidence.some(wrong.where(~np.isin(line_of, used)), 128)
    if not len(used) or held_out.size < 4:
        return None
    starts, places = unravel(used, shape), np.arange(lines.length)

    def read(side: Any, chosen: NDArray[Any]) -> NDArray[Any]:
        values = numbers(take(side, lines.at(starts, chosen))).reshape(len(used), -1)
        values = np.nan_to_num(values / (evidence.typical or 1), posinf=1e9, neginf=-1e9)
        return np.vstack([values.real, values.imag]) if evidence.is_complex else values

    references = read(evidence.job.expected, places)
    centre = np.median(references[:, :64], axis=1, keepdims=True)
    references = references - centre
    norms = (references**2).sum(axis=0)

    def nearest(chosen: NDArray[Any]) -> NDArray[Any]:
        distances = norms - 2 * (read(evidence.job.actual, chosen) - centre).T @ references
        return np.asarray(distances.argmin(axis=1))

    for points in held_out.first(12), held_out:
        own = points.indices[lines.axis] % lines.length
        source = nearest(own)
        sources = lines.starts(points.indices)
        sources[lines.axis] += source
        explained, _ = holds_value_of(evidence, points, sources)
        if explained.mean() < (LEAST_SHARE if points is held_out else 0.5):
            return None
    # If all lines are alike, the others are no test: any value is near some value of a long line.
    first_line = numbers(take(evidence.job.expected, lines.at(starts[:, :1], own)))
    if (first_line == held_out.expected).mean() > 0.9 or len(np.unique(held_out.actual)) < 3:
        return None
    if np.unique(held_out.actual, return_counts=True)[1].max() > 0.7 * held_out.size:
        return None

    first_wrong = int((wrong.indices[lines.axis] % lines.length).min())
    shown = places if lines.length <= 512 else places[first_wrong:][:512]
    table = nearest(shown)
    is_moved = evidence.at(lines.at(starts, shown)).failed.reshape(len(used), -1).mean(axis=0) > 0.2
    table = np.where(is_moved, table, shown)
    is_one_to_one = len(np.unique(table)) >= len(table) - len(table) // 50
    cause = "parts, channels or heads in another order"
    if not is_one_to_one:
        cause = "a wrong index, a stride of zero, or a tile in place of a repeat"
    claim = table_in_words(lines, shape, shown, table)
    is_everywhere = _holds_for_passes(evidence, lines, shown, table)
    claim = claim if is_everywhere else in_one_part(claim)
    return Match(
        evidence.finding("permuted", claim, explained, cause), is_one_to_one, is_everywhere
    )


def _holds_for_passes(
    evidence: Evidence, lines: Lines, places: NDArray[Any], table: NDArray[Any]
) -> bool:
    steps = np.zeros(lines.length, np.int64)
    steps[places] = table - places
    sources = evidence.anywhere.indices.copy()
    sources[lines.axis] += steps[sources[lines.axis] % lines.length]
    moved = evidence.references_at(sources)
    is_broken = ~evidence.anywhere.failed & ~evidence.fits(evidence.anywhere, moved)
    return bool(evidence.weight * np.count_nonzero(is_broken) <= evidence.mismatches / 5)


def table_in_words(
    lines: Lines, shape: tuple[int, ...], places: NDArray[Any], table: NDArray[Any]
) -> str:
    many, steps = many_of(lines.axis, len(shape)), table - places
    length = lines.length
    if len(places) == length:
        length = next(x for x in divisors(length) if (steps.reshape(-1, x) == steps[:x]).all())
        places, table, steps = places[:length], table[:length], steps[:length]
    subject = f"The {many}" if length == shape[lines.axis] else f"Each run of {length:,} {many}"
    verb = "hold" if length == shape[lines.axis] else "holds"
    if length <= 16:
        return f"{subject} {verb} the reference's {', '.join(map(str, table))}, in that order."
    if len(np.unique(table)) == 1:
        return f"{subject} {verb} only copies of the reference's {table[0]:,}."
    runs = np.split(np.arange(len(places)), np.flatnonzero(np.diff(steps)) + 1)
    moves = [f"{_run(places[x])} from {_run(table[x])}" for x in runs if steps[x[0]]]
    more = ", and so on" if len(moves) > _MOST_MOVES_SHOWN or len(places) < length else ""
    return (
        f"{subject} {verb} values from other places: {', '.join(moves[:_MOST_MOVES_SHOWN])}{more}."
    )


def _run(indices: NDArray[Any]) -> str:
    return f"{indices[0]}" if len(indices) == 1 else f"{indices[0]} to {indices[-1]}"


def reordered(evidence: Evidence) -> Iterator[Finding]:
    """Each line, or the whole tensor, holds its own values in an order of its own."""
    shape, wrong = evidence.job.expected.shape, evidence.wrong.finite()
    if evidence.extents != shape or wrong.size < 2:
        return
    # A permutation leaves the mean and the spread of the mismatches as they were.
    doubt = 5 / math.sqrt(wrong.size)
    spreads = np.std(wrong.actual), np.std(wrong.expected)
    if abs(wrong.errors.mean()) > doubt * np.std(wrong.errors) or max(spreads) > min(spreads) * (
        1.05 + 2 * doubt
    ):
        return
    cause = _GATHER if evidence.format.is_float else _TIES
    for axis in reversed(evidence.long_axes if len(evidence.long_axes) > 1 else []):
        lines = Lines(axis, shape[axis])
        if lines.length <= _LONGEST_LINE:
            hit = evidence.random.permutation(np.unique(lines.numbers(wrong.indices, shape)))
            starts = unravel(hit[: min(128, max(_MOST_READ // 2 // lines.length, 2))], shape)
            if evidence.format.is_float and not _keep_their_sums(evidence, lines, starts[:, :6]):
                continue
            points = evidence.at(lines.at(starts, np.arange(lines.length)))
            if (explained := _same_values(evidence, points, lines.length)) is not None:
                line = noun_for(1 - axis, 2)[0] if len(shape) == 2 else f"line along axis {axis}"
                claim = f"Each {line} holds the right values, in an order of its own."
                yield evidence.finding("permuted", claim, explained, cause)
                return
    size = math.prod(shape)
    if evidence.wrong.size == evidence.mismatches:
        points = evidence.wrong
    elif size <= _MOST_SORTED:
        points = evidence.at(unravel(np.arange(size), shape))
    else:
        return
    if (explained := _same_values(evidence, points, points.size)) is not None:
        claim = "The right values are there, in other places."
        cause = _GATHER if evidence.format.is_float else f"{_GATHER}, or {_TIES}"
        yield evidence.finding("permuted", claim, explained, cause)


def _keep_their_sums(evidence: Evidence, lines: Lines, starts: Indices) -> bool:
    """A few lines spare the reads of many, where the values are not just in another order."""
    errors = np.subtract(*evidence.values_at(lines.at(starts, np.arange(lines.length))))
    errors = np.where(np.isfinite(errors), errors, 0).reshape(-1, lines.length)
    return bool(np.mean(np.abs(errors.sum(axis=1)) > np.linalg.norm(errors, axis=1) / 4) <= 0.5)


def _same_values(evidence: Evidence, points: Points, length: int) -> Flags | None:
    """Which mismatches hold the reference of another in their line, if chance cannot explain it."""
    chosen = np.flatnonzero(points.failed & np.isfinite(points.errors))
    points, line = points.where(chosen), chosen // length
    variety = np.unique(points.expected if points.size > 3 else evidence.anywhere.expected)
    if points.size < 2 or len(variety) < (4 if points.size > 3 else 100):
        return None

    def order_of(values: NDArray[Any]) -> NDArray[Any]:
        order = np.argsort(values.real)
        return order[np.argsort(line[order], kind="stable")] if line[0] != line[-1] else order

    references, order = points.expected[order_of(points.expected)], order_of(points.actual)
    partner = np.empty_like(references)
    partner[order] = references
    explained = evidence.fits(points, partner)
    if explained.mean() < LEAST_SHARE:
        return None if evidence.format.is_float else _same_indices(points, line)

    # Two large samples of one distribution are alike once sorted, and so are a sample and a noisy
    # copy. So the match must be far closer than in either of those cases.
    def distance(first: NDArray[Any], second: NDArray[Any]) -> float:
        gaps = np.abs(first - second) - evidence.rounding(second) * evidence.format.is_float / 2
        return float(gaps.clip(min=0).mean())

    random, left = evidence.random, distance(points.actual, partner)
    steps = np.median(np.abs(points.errors) / evidence.rounding(points.expected))
    if evidence.format.is_float and steps <= 4:
        return None
    drawn = np.searchsorted(line, line) + random.integers(0, np.bincount(line)[line])
    noise = random.permutation(points.errors) * random.choice([-1, 1], points.size)
    for control in [points.expected[drawn]] * (points.size > 16) + [points.expected + noise]:
        if not 10 * left <= distance(control[order_of(control)], references) > 0:
            return None
    return explained


def _same_indices(points: Points, line: NDArray[Any]) -> Flags | None:
    """A tie at the cut of a top-k brings in an index that the reference lacks."""
    found = points.actual + 1j * line
    if len(np.unique(points.expected + 1j * line)) < points.size:  # No line repeats an index.
        return None
    explained, by_chance = (
        np.isin(found, points.expected + 1j * x) for x in (line, np.roll(line, len(line) // 2))
    )
    holds = (
        points.size >= 8 and explained.mean() >= 0.6 and by_chance.mean() <= explained.mean() / 3
    )
    return explained if holds else None
