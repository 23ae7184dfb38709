"""Hypotheses about where the mismatches lie.

A place is reported only if its log-likelihood ratio against uniformly random mismatches, less its
description length, passes a threshold.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.diagonals import by_the_diagonal
from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence, Flags
from ulpcheck._diagnosis.gather import numbers, take
from ulpcheck._diagnosis.index_sets import Axis, Bound, IndexSet, covering, is_narrow, log_choose
from ulpcheck._diagnosis.place_causes import (
    FOR_THAT_PART,
    are_slight,
    cause_of_nearly_all,
    cause_of_slight_errors,
    is_an_edge,
    overflow_at,
    usual_cause,
)
from ulpcheck._diagnosis.tiles import in_whole_parts
from ulpcheck._diagnosis.wording import noun_for
from ulpcheck._results.records import Finding

# Thresholds, as natural logarithms of the odds against chance.
_FOR_AN_AXIS, _FOR_A_FULL_PLACE, _FOR_A_THIN_PLACE = 2.0, 6.0, 25.0

_CONTRAST = 10  # How many times more often an element must fail inside than outside.
_MOST_NAMED_AS_RIGHT = 2**16


class Place(NamedTuple):
    finding: Finding
    is_simple: bool = True  # False for a list of indices with no pattern, or a sparse place.
    is_nearly_all: bool = False  # The finding then says what is right.
    fill: float = 1  # The share of the elements there that fail.
    is_periodic: bool = False
    is_at_an_edge: bool = False
    fills_lines: bool = False  # Whole ones, at scattered places.


def placed(evidence: Evidence) -> Place | None:
    axes = [_axis(evidence, number) for number, n in enumerate(evidence.extents) if n > 1]
    found = _box(evidence, axes) or _all_but_a_box(evidence, axes)
    if not found or found.finding.share < 0.95:  # The rest may lie along another edge.
        found = _edges(evidence, axes) or found
    is_whole = evidence.extents == evidence.job.actual.shape and not evidence.job.selectors
    if not found and len(axes) > 1 and is_whole and not by_the_diagonal(evidence):
        flat = np.ravel_multi_index(tuple(evidence.wrong.indices), evidence.extents)
        span = range(math.prod(evidence.extents))
        row = Axis(None, len(span), span, flat, *np.unique(flat, return_counts=True))
        found = _box(evidence, [row], least_fill=0.8)
    is_vague = not found or (found.fill < 0.8 and not found.is_simple)
    if is_vague and axes and (parts := in_whole_parts(evidence)):
        return Place(parts, is_simple=False, fills_lines=parts.kind == "slice")
    return found or (None if by_the_diagonal(evidence) else _with_every_stray(evidence, axes))


def _with_every_stray(evidence: Evidence, axes: list[Axis]) -> Place | None:
    """Errors may fade toward the lines that match, or vary much from line to line."""
    for axis in axes:
        if evidence.counts[axis.number or 0] is None or not 16 <= len(axis.hit) < len(axis.span):
            continue
        span = next(covering(axis.hit, axis.span))
        found = _within(evidence, [(axis, span)]) if len(axis.hit) > 0.8 * span.size else None
        if found and (found.is_nearly_all or is_narrow((axis, span))):
            return found
    return None


def _axis(evidence: Evidence, number: int) -> Axis:
    span = range(evidence.box[number].start, evidence.box[number].stop)
    counts, sampled = evidence.counts[number], evidence.wrong.indices[number]
    length = evidence.job.actual.shape[number]
    if counts is None:
        return Axis(number, length, span, sampled, *np.unique(sampled, return_counts=True))
    hit = np.flatnonzero(counts)
    return Axis(number, length, span, sampled, span.start + hit, counts[hit])


def _odds(axis: Axis, place: IndexSet) -> float:
    inside, room = axis.share_in(place), place.size / len(axis.span)
    if room >= 1:
        return -math.inf
    parts = [(inside, room), (1 - inside, 1 - room)]
    return int(axis.counts.sum()) * sum(p * math.log(p / q) for p, q in parts if p > 0) - place.cost


def _bound_of(axis: Axis) -> IndexSet | None:
    def stands_out(place: IndexSet) -> bool:
        inside, room = axis.share_in(place), place.size / len(axis.span)
        return inside >= LEAST_SHARE and inside * (1 - room) >= _CONTRAST * (1 - inside) * room

    heavy = axis.counts > axis.counts.max() / 4
    if heavy.all() and len(axis.hit) == len(axis.span):
        return None
    places = list(covering(axis.hit, axis.span))
    if not heavy.all():  # Drop strays due to rounding.
        places += covering(axis.hit[heavy], axis.span)
    elif len(axis.hit) >= 20:  # The counts are alike, so tell strays by their isolation.
        gaps = np.diff(axis.hit)
        is_close = gaps <= 2 * np.median(gaps)
        crowded = axis.hit[np.append(is_close, False) | np.append(False, is_close)]
        places += covering(crowded, axis.span)
    best = max(filter(stands_out, places), key=lambda place: _odds(axis, place), default=None)
    return best if best and _odds(axis, best) > _FOR_AN_AXIS else None


def _box(evidence: Evidence, axes: list[Axis], least_fill: float = 0) -> Place | None:
    bounds = [(axis, place) for axis in axes if (place := _bound_of(axis))]
    for bound in sorted(bounds, key=lambda bound: -bound[1].size / len(bound[0].span)):
        if _is_only_the_datas_edge(evidence, bound, bounds):
            bounds = [other for other in bounds if other is not bound]
    # A sparse pattern misses a few indices of each axis by chance, or for lack of data there.
    if any(map(is_narrow, bounds)):
        bounds = [x for x in bounds if x[1].members is None or is_narrow(x)]
    bounds = [x for x in bounds if is_narrow(x) or not _has_gaps_as_wide(*x)]
    return _within(evidence, bounds, least_fill) if bounds else None


def _within(evidence: Evidence, bounds: list[Bound], least_fill: float = 0) -> Place | None:
    narrow = [x for x in bounds if is_narrow(x)]
    size = volume = math.prod(evidence.extents)
    for axis, place in bounds:
        volume = volume // len(axis.span) * place.size
    count, total = _inside(evidence, bounds)
    if count < LEAST_SHARE * total:
        return None

    within = evidence.mismatches * count / total
    fill = within / volume
    if fill < least_fill:
        return None
    odds = log_choose(size, within) - log_choose(volume, within) - sum(x.cost for _, x in bounds)
    needed = _FOR_A_FULL_PLACE if fill >= 0.5 else _FOR_A_THIN_PLACE
    is_vague = volume > 0.75 * size and fill < (0.5 if count == total and len(bounds) == 1 else 0.9)
    odds -= log_choose(evidence.mismatches, within)
    if (events := _events_per_mismatch(evidence, bounds, fill)) < 0.5:
        cost = sum(x.cost for _, x in bounds)
        odds = (odds + cost) * events - cost
    if odds < needed or is_vague:
        return None
    if evidence.job.selectors:  # The counts take a masked element for one that passes.
        pool = evidence.pool
        inside = np.logical_and.reduce(
            [x.contains(pool.indices[axis.number]) for axis, x in bounds]
        )
        if (
            inside.all()
            or np.count_nonzero(pool.failed[~inside]) > np.count_nonzero(~inside) * fill / 4
        ):
            return None
        fill = float(pool.failed[inside].mean()) if np.count_nonzero(inside) >= 20 else fill
    is_box = len(narrow) > 1 and all(place.members is None for _, place in bounds)
    if total == evidence.mismatches and count == volume:
        there = "every element there is wrong"
    elif fill >= 0.99:
        there = "nearly every element there is wrong"
    else:
        there = f"about {100 * fill:.2g}% of the elements there are wrong"
    where = " and ".join(_words(evidence, *bound) for bound in bounds)
    text = f"{_subject(evidence, count, total)} in {where}, and {there}."
    axis, place = bounds[0]
    few_are_right = len(axis.span) - place.size <= min(len(axis.span) / 4, _MOST_NAMED_AS_RIGHT)
    cause = FOR_THAT_PART if is_box and fill < 0.8 else usual_cause(narrow or bounds)
    is_slight = are_slight(evidence)
    strays = evidence.mismatches - within
    is_nearly_all = (
        len(bounds) == 1 and few_are_right and fill >= 0.5 and strays <= (size - volume) / 20
    )
    is_listed = any(x.members is not None and x.period is None for _, x in bounds)
    if is_nearly_all and fill < 0.99 and (axis.number is None or (is_listed and is_slight)):
        return None  # Other parts match too, or these do only for their small values.
    indices_hit = int(np.count_nonzero(place.contains(axis.hit)))
    is_nearly_all &= fill >= 0.99 or indices_hit >= 0.99 * place.size
    if is_nearly_all:
        rest = place.rest(axis.span)
        right = _words(evidence, axis, rest)
        verb = "matches" if rest.size == 1 or right.startswith("one ") else "match"
        verb = f"nearly {verb}" if strays else verb
        if place.members is not None:
            text = f"{_subject(evidence, count, total)} in the rest, and {there}."
        text = f"Only {right} {verb}{'' if fill >= 0.99 or strays else ' as a whole'}. {text}"
        cause = cause_of_nearly_all(evidence, axis, place, rest)
    cause = overflow_at(evidence, axis, place) or cause
    text += f" Usual cause: {cause_of_slight_errors(evidence) if is_slight else cause}."
    finding = Finding("block" if is_box else "slice", text, count / total)
    return Place(
        finding,
        fill >= 0.25 and not is_listed,
        is_nearly_all,
        fill,
        any(x.period for _, x in bounds),
        len(narrow) == 1 and is_an_edge(*narrow[0]),
        is_listed and fill > 0.95 and all(x.number != evidence.long_axes[-1] for x, _ in bounds),
    )


def _events_per_mismatch(evidence: Evidence, bounds: list[Bound], fill: float) -> float:
    """A burst of mismatches is one event, and so is a line of them along the last long axis."""
    events = _share_that_begin_a_burst(evidence) if fill < 0.1 else 1
    last = evidence.long_axes[-1]
    is_listed = any(place.members is not None for _, place in bounds)
    if fill >= 0.95 or not is_listed or any(axis.number in (last, None) for axis, _ in bounds):
        return events
    along, length = evidence.some(evidence.wrong, 256).indices, evidence.extents[last]
    along[last] = evidence.corner[last] + evidence.random.integers(0, length, along.shape[1])
    line_fill = float(evidence.at(along).failed.mean())
    are_whole = line_fill > min(1.5 * fill, (2 + fill) / 3)
    return min(events, 1 / (line_fill * length)) if are_whole else events


def _share_that_begin_a_burst(evidence: Evidence) -> float:
    """Of the mismatches, those that do not follow another along the last long axis."""
    before = evidence.some(evidence.wrong, 256).indices
    axis = evidence.long_axes[-1]
    before = before[:, before[axis] > evidence.corner[axis]]
    before[axis] -= 1
    return float(1 - evidence.at(before).failed.mean()) if before.size else 1


def _has_gaps_as_wide(axis: Axis, place: IndexSet) -> bool:
    """Where mismatches come in runs, the ends of an axis can be spared by chance."""
    gaps = np.diff(axis.hit[place.contains(axis.hit)]) - 1
    spared = len(axis.span) - place.size
    return place.members is None and int(np.count_nonzero(gaps >= spared / 2)) >= 3


def _all_but_a_box(evidence: Evidence, axes: list[Axis]) -> Place | None:
    """One box is right, such as the first tile, and nearly all else is wrong."""
    if evidence.failing < 0.6 or evidence.job.selectors:
        return None
    bounds: list[Bound] = []
    for axis in axes:
        counts = evidence.counts[axis.number or 0]
        if counts is not None and len(
            light := np.flatnonzero(counts < (counts.max() + counts.min()) / 2)
        ):
            first, last = axis.span.start + light[[0, -1]]
            # Elsewhere than at an end, a few lines can match by chance.
            is_at_an_end = first == axis.span.start or last + 1 == axis.span.stop
            if len(light) == last + 1 - first and (is_at_an_end or len(light) > 1):
                bounds.append((axis, IndexSet(range(first, last + 1))))
    room = math.prod(place.size / len(axis.span) for axis, place in bounds)
    if (
        len(bounds) < 2
        or room * math.prod(evidence.extents) < 9
        or evidence.failing < 0.9 * (1 - room)
    ):
        return None
    for bound in list(bounds):  # The counts along an axis can differ a little by chance.
        if _all_pass(evidence, others := [x for x in bounds if x is not bound]):
            bounds = others
    if len(bounds) < 2 or not _all_pass(evidence, bounds):
        return None
    inside = _sampled_inside(bounds)
    where = " and ".join(_words(evidence, *bound) for bound in bounds)
    subject = _subject(evidence, int(np.count_nonzero(~inside)), len(inside))
    text = (
        f"Only the box of {where} matches. {subject} outside it. "
        "Usual cause: a wrong offset or launch size for the other tiles."
    )
    return Place(Finding("slice", text, float(1 - inside.mean())), is_nearly_all=True)


def _all_pass(evidence: Evidence, bounds: list[Bound]) -> bool:
    indices = evidence.some(evidence.anywhere, 256).indices
    for axis, place in bounds:
        indices[axis.number] = place.draw(evidence.random, indices.shape[1])
    return not evidence.at(indices).failed.any()


def _inside(evidence: Evidence, bounds: list[Bound]) -> tuple[int, int]:
    """(inside, total) mismatches: exact if the per-axis counts suffice, else of the sample."""
    leaks = [(axis, place) for axis, place in bounds if axis.share_in(place) < 1]
    if len(leaks) <= 1 and all(axis.counts.sum() == evidence.mismatches for axis, _ in bounds):
        axis, place = (leaks or bounds)[0]
        return int(axis.counts[place.contains(axis.hit)].sum()), evidence.mismatches
    inside = _sampled_inside(bounds)
    return int(np.count_nonzero(inside)), len(inside)


def _sampled_inside(bounds: list[Bound]) -> Flags:
    return np.asarray(
        np.logical_and.reduce([place.contains(axis.sampled) for axis, place in bounds])
    )


def _is_only_the_datas_edge(evidence: Evidence, bound: Bound, bounds: list[Bound]) -> bool:
    """True if nearly all beyond this bound is masked, or is padding that no fault would change."""
    axis, place = bound
    if axis.number is None:
        return False
    extents = np.array(evidence.extents)[:, None]
    indices = evidence.corner + evidence.random.integers(0, extents, (len(extents), 256))
    for other, limits in bounds:
        if other is not axis:
            indices[other.number] = limits.draw(evidence.random, indices.shape[1])
    indices = indices[:, ~place.contains(indices[axis.number])]
    if not indices.size:
        return False

    def is_blank(references: NDArray[Any]) -> Flags:
        blank: Flags = (references == 0) | ~np.isfinite(references)
        return blank

    idle = ~evidence.selects(indices)
    if is_blank(evidence.wrong.expected).mean() < 0.1 and len(bounds) > 1:
        idle |= is_blank(numbers(take(evidence.job.expected, indices)))
    return bool(idle.mean() >= 0.97)


def _edges(evidence: Evidence, axes: list[Axis]) -> Place | None:
    """A union of slices of several axes, such as a matrix's partial tiles or an image's border."""
    bounds: list[Bound] = []
    for axis in axes:
        floor = axis.counts.min() if len(axis.hit) == len(axis.span) else 0
        heavy = axis.hit[axis.counts > (axis.counts.max() + floor) / 2]
        if floor and 0 < len(heavy) <= len(axis.span) / 2:
            place = min(covering(heavy, axis.span), key=lambda x: (x.size, x.cost))
            if _odds(axis, place) > _FOR_A_FULL_PLACE:
                bounds.append((axis, place))
    if len(bounds) < 2:
        return None
    inside = np.logical_or.reduce([place.contains(axis.sampled) for axis, place in bounds])
    room = 1 - math.prod(1 - place.size / len(axis.span) for axis, place in bounds)
    fill = evidence.mismatches / (room * math.prod(evidence.extents))
    if inside.mean() < 0.97 or fill < (0.25 if room <= 0.5 else 0.9):
        return None
    subject = _subject(evidence, int(np.count_nonzero(inside)), len(inside))
    text = f"{subject} in {' or in '.join(_words(evidence, *bound) for bound in bounds)}."
    cause = cause_of_slight_errors(evidence) if are_slight(evidence) else usual_cause(bounds[:1])
    finding = Finding("slice", f"{text} Usual cause: {cause}.", float(inside.mean()))
    return Place(finding, is_at_an_edge=all(is_an_edge(*bound) for bound in bounds))


def _subject(evidence: Evidence, count: int, total: int) -> str:
    text = evidence.how_many(count, total)
    return f"{text[0].upper()}{text[1:]} lie"


def _words(evidence: Evidence, axis: Axis, place: IndexSet) -> str:
    rank = len(evidence.extents)
    if axis.number is None:
        return place.words(axis.span, "element", " of the flattened tensor")
    return place.words(range(axis.length), *noun_for(axis.number, rank))
