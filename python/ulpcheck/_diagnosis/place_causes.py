"""The usual causes of a place, from its shape and from the size of the errors in it."""

import math

import numpy as np

from ulpcheck._diagnosis.evidence import Evidence
from ulpcheck._diagnosis.gather import divisors
from ulpcheck._diagnosis.index_sets import Axis, Bound, IndexSet, is_narrow
from ulpcheck._diagnosis.regression import rms

FOR_THAT_PART = "a wrong index, weight or mask for that part"
_NEARLY_EVERYWHERE = (
    "a wrong stride, index or carried state, or a step that spares the part that matches"
)
_AT_AN_EDGE = "a wrong bound, mask or padding at the edge"
_ROUNDING = "rounding that is larger there, as with larger values, longer sums or a narrower type"
_WIDEST_EDGE, _MOST_HEADS = 8, 256


def usual_cause(bounds: list[Bound]) -> str:
    if not any(map(is_narrow, bounds)):
        return _NEARLY_EVERYWHERE
    if len(bounds) > 1 and any(place.members is not None for _, place in bounds):
        return FOR_THAT_PART
    if len(bounds) > 1:
        return "a wrong index or mask, or a race, in one tile"
    axis, place = bounds[0]
    if tiled := _tiled_for_repeated(axis, place):
        return tiled
    if place.members is not None and _is_a_border(axis, place):
        return _AT_AN_EDGE
    if place.period and place.size >= 4 and (place.period <= 8 or place.size <= len(axis.span) / 4):
        return "a fault in one lane or step of an unrolled loop, or at the edge of each tile"
    if place.members is None and place.span.stop == axis.length:
        return _cause_of_a_tail(place.span)
    is_a_start = place.members is None and not place.span.start and place.size <= axis.length / 4
    return f"{_AT_AN_EDGE}, or a wrong start of a loop" if is_a_start else FOR_THAT_PART


def _cause_of_a_tail(tail: range) -> str:
    if tail.start == 1 < len(tail):
        return _NEARLY_EVERYWHERE
    limit = f"a window, a buffer, a grid or an index that ends at {tail.start:,}"
    tile = 2 ** len(tail).bit_length()
    if tail.start % tile or tile < 4:
        return f"{_AT_AN_EDGE}, or a partial tile" if len(tail) <= _WIDEST_EDGE else limit
    if tail.start >= 32 and tail.start.bit_count() == 1:
        return f"{limit}, or a partial tile"
    more = " or more" * (tail.start % (2 * tile) == 0)
    return f"{_AT_AN_EDGE}, or the partial tile that tiles of {tile:,}{more} leave"


def _tiled_for_repeated(axis: Axis, place: IndexSet) -> str:
    """The two ways to share out a few heads or groups agree at just the indices that match."""
    if axis.number is None or axis.length > _MOST_HEADS or place.size < 2:
        return ""
    indices = np.arange(axis.length)
    for shared in divisors(axis.length)[1:-1]:
        repeats = axis.length // shared
        if np.array_equal(place.contains(indices), indices % shared != indices // repeats):
            return (
                "shared heads or groups that are tiled in place of repeated, or the other way "
                f"round, as with i % {shared} for i // {repeats}"
            )
    return ""


def cause_of_nearly_all(evidence: Evidence, axis: Axis, place: IndexSet, right: IndexSet) -> str:
    is_a_start = right.members is None and right.span.start == axis.span.start
    if not evidence.wrong.actual.any():
        return "a loop that ends early" if is_a_start else "a wrong map from threads to outputs"
    if is_a_start and right.size >= _WIDEST_EDGE:
        return f"{_cause_of_a_tail(place.span)}, or state that is not carried beyond it"
    if right.members is None and right.span.start == axis.length - 1:
        return "a causal mask that only one side has, or a buffer that keeps only the last"
    members = [] if right.members is None else right.members.tolist()
    if right.period and right.period >= 4 and members == [0, right.period - 1]:
        return f"an interleave of each {right.period} codes or parameters, which spares those two"
    if right.members is not None and _errors_fade_toward(evidence, axis, right):
        return "a causal mask that only one side has, as the errors fade toward each match"
    return _tiled_for_repeated(axis, place) or _NEARLY_EVERYWHERE


def _errors_fade_toward(evidence: Evidence, axis: Axis, right: IndexSet) -> bool:
    wrong = evidence.wrong.finite()
    if axis.number is None or not right.contains(np.array(axis.length - 1)):
        return False
    before, after = (
        wrong.errors[right.contains(wrong.indices[axis.number] + step)] for step in (1, -1)
    )
    return min(len(before), len(after)) >= 8 and bool(rms(after) > 4 * rms(before))


def overflow_at(evidence: Evidence, axis: Axis, place: IndexSet) -> str:
    """The usual cause of a tail that begins where an index or an offset outgrows its type."""
    start = place.span.start
    if place.members is not None or place.span.stop != axis.length:
        return ""
    if start in (2**15, 2**16 - 1, 2**16) and axis.length % start:
        return "an index that overflows 16 bits or the limit of a grid, or a partial tile"
    stride = 1 if axis.number is None else math.prod(evidence.job.actual.shape[axis.number + 1 :])
    steps = stride, stride * evidence.job.actual.type.itemsize
    overflows = any(abs(start * step - 2**bits) < step for step in steps for bits in (31, 32))
    return "an offset that overflows 32 bits" * overflows


def is_an_edge(axis: Axis, place: IndexSet) -> bool:
    """A border on both sides, or a short tail. The first index alone is as often any one slice."""
    if place.members is not None:
        return _is_a_border(axis, place)
    return place.span.stop == axis.length and place.size <= axis.length / 4


def _is_a_border(axis: Axis, place: IndexSet) -> bool:
    width = place.size // 2
    if not 0 < 4 * width <= axis.length or (place.period and 2 * place.period < axis.length):
        return False
    return bool(place.contains(np.r_[:width, axis.length - width : axis.length]).all())


def are_slight(evidence: Evidence) -> bool:
    """A wrong index gives errors of the size of the data, and these are far smaller."""
    wrong = evidence.wrong
    sizes = np.maximum(np.abs(wrong.expected), evidence.typical)
    slight = np.maximum(np.minimum(4 * evidence.rounding(sizes), sizes / 16), sizes / 1000)
    are_small = np.mean(np.abs(wrong.errors) <= slight) > 0.9 or _are_as_elsewhere(evidence)
    return bool(evidence.format.is_float and are_small)


def _are_as_elsewhere(evidence: Evidence) -> bool:
    rest = evidence.anywhere.finite()
    passed, errors = rest.errors[~rest.failed], evidence.wrong.errors
    return bool(len(passed) >= 16 and np.isfinite(errors).all() and rms(errors) < 2.5 * rms(passed))


def cause_of_slight_errors(evidence: Evidence) -> str:
    if _are_as_elsewhere(evidence):
        return (
            "an error of the whole tensor that shows only there, as it is no larger than elsewhere"
        )
    return _ROUNDING
