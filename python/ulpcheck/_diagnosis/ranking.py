"""The order in which hypotheses are tried, and which of those that hold comes first."""

import dataclasses

import numpy as np

from ulpcheck._diagnosis import (
    bits,
    clues,
    noise,
    precision,
    saturation,
    special_values,
    values,
)
from ulpcheck._diagnosis.closed_forms import tempered
from ulpcheck._diagnosis.copies import (
    copied_part,
    correlated_slices,
    from_neighbours,
    roughly_transposed,
)
from ulpcheck._diagnosis.curves import systematic
from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence
from ulpcheck._diagnosis.formulas import permuted_by_formula
from ulpcheck._diagnosis.geometry import Place, placed
from ulpcheck._diagnosis.groups import by_groups, by_sign_in_groups
from ulpcheck._diagnosis.layouts import permuted_by_layout
from ulpcheck._diagnosis.matching import matched_slices, reordered
from ulpcheck._diagnosis.mixing import mixed
from ulpcheck._diagnosis.neighbours import accumulated, shifted_by_a_fraction
from ulpcheck._diagnosis.pitch import pitch
from ulpcheck._diagnosis.rounding import is_correctly_rounded
from ulpcheck._diagnosis.shifts import shifted
from ulpcheck._diagnosis.strides import strided
from ulpcheck._diagnosis.transposition import transposed
from ulpcheck._diagnosis.value_sets import at_one_value
from ulpcheck._diagnosis.wording import in_one_part
from ulpcheck._results.records import Finding

_SHARE_THAT_ENDS_A_SEARCH = 0.88
_SHARE_OF_A_ROUGH_MAP = 0.6
_SHARE_OF_A_SURE_LINE = 0.97
_LEFT_BY_A_SURE_DRIFT = 0.02
_CAUSE = " Usual cause: "
_PACKED_LANES = "a carry or a borrow between packed lanes, or another rounding in some lanes"
_SPOILT_LINES = (
    "0 / 0 or an overflow in a sum or a maximum that each line shares, as in a masked row"
)
_SUMMARIES = {
    "zeros": "The values there are zero, as if never written.",
    "nonfinite": "One side is NaN or infinite there.",
    "systematic": "One value stands for another there.",
    "cancellation": "",
    "permuted": "The values there are copies of others.",
    "shifted": "The values there are displaced.",
    "scaled": "The values there are scaled.",
    "offset": "The values there have an offset.",
}
_FITTED = "scaled", "offset", "systematic", "accumulated"


def findings_in(evidence: Evidence) -> list[Finding]:
    """NaNs beside another cause are a clue of their own, so they are named too."""
    found = _causes(evidence)
    if found and found[0].kind in _FITTED and all(x.kind != "nonfinite" for x in found):
        found += special_values.nonfinite(evidence, least_share=0.005)
    if found and found[0].kind in _FITTED:
        return [_as_a_detail(x) if x.kind in ("slice", "block") else x for x in found]
    return found


def _reworded(place: Finding, addition: str = "", cause: str = "") -> Finding:
    claim, _, own_cause = place.text.rpartition(_CAUSE)
    claim = f"{claim} {addition}".rstrip()
    return dataclasses.replace(place, text=claim + _CAUSE + (f"{cause}." if cause else own_cause))


def _cause_of(finding: Finding) -> str:
    return finding.text.rpartition(_CAUSE)[2].removesuffix(".")


def _as_a_detail(place: Finding) -> Finding:
    """A place's own hint would point away from the cause that has been found."""
    return _reworded(
        place, cause="the same fault, which spares the rest or is too small to fail there"
    )


def _with_a_clue(evidence: Evidence, place: Place) -> Finding:
    if clue := clues.clue_in(evidence) or clues.clue_in_a_place(evidence):
        return _reworded(
            place.finding, clue.claim, "" if clue.is_vague and place.is_periodic else clue.cause
        )
    is_a_part = place.is_simple and not place.is_nearly_all
    return _reworded(place.finding, noise.described_in_a_part(evidence) if is_a_part else "")


def _with_its_content(place: Place, found: list[Finding]) -> list[Finding]:
    """What a place holds says more of the cause than its shape does, so its own text has that."""
    kind, cause = found[0].kind, _cause_of(found[0])
    if kind == "scaled" and place.is_at_an_edge:
        cause = "padding at the edge that is counted, or terms that a partial tile loses or repeats"
    elif kind == "zeros" or (place.is_at_an_edge and kind in ("nonfinite", "offset")):
        cause = ""
    return [_reworded(place.finding, _SUMMARIES[kind], cause), *found]


def _causes(evidence: Evidence) -> list[Finding]:
    """A hypothesis that predicts every element beats one that only locates the mismatches."""
    if signs := [*special_values.signs_of_zeros(evidence)]:
        return signs
    if is_correctly_rounded(evidence):
        return [*special_values.zeros(evidence)] if evidence.format.is_float else []
    changed = _changed(evidence)
    if changed and changed[0].kind == "conjugated":  # For a real signal, that is a permutation too.
        return changed
    moved = _moved(evidence) if evidence.may_have_moved else []
    if moved and not (changed and changed[0].share > moved[0].share):
        is_rough = moved[0].share < _SHARE_OF_A_ROUGH_MAP
        if is_rough and (copied := _copied(evidence, placed(evidence))):
            return copied
        # Rows of another length lose values or bring in padding, and these may all be there.
        is_partial = moved[0].kind == "pitch" and moved[0].share < _SHARE_THAT_ENDS_A_SEARCH
        return [*(reordered(evidence) if is_partial else ()), *moved]
    if changed and changed[0].kind in ("rounding", "truncated"):
        # A way of rounding moves some elements of each row, and not all those of some rows.
        grouped = by_groups(evidence)
        if grouped and grouped.finding.kind == "offset" and not evidence.format.is_float:
            return [grouped.finding]
        place = placed(evidence)
        if not (place and place.is_simple):
            return changed
        if place.is_periodic and not evidence.format.is_float:
            return [_reworded(place.finding, "Each is one step off.", _PACKED_LANES)]
        return [*changed, _as_a_detail(place.finding)]
    if changed and changed[0].kind in ("scaled", "offset"):
        grouped = by_groups(evidence)
        if grouped and not grouped.is_uniform:
            return [grouped.finding]
        if changed[0].share < 1 and (clamped := [*values.clamped_line(evidence)]):
            return clamped
        # A line can follow a curve over most of the data.
        is_sure = changed[0].share >= _SHARE_OF_A_SURE_LINE and not values.may_bend(evidence)
        curve = None if is_sure else systematic(evidence)
        if curve and curve.is_single and curve.finding.share >= _SHARE_OF_A_SURE_LINE:
            return [curve.finding]
    return changed or _local(evidence)


def _changed(evidence: Evidence) -> list[Finding]:
    """One change of value, the same for every element."""
    found = (
        [*bits.byte_swapped(evidence)]
        or [*bits.displaced_by_bytes(evidence)]
        or [*values.conjugated(evidence)]
        or [*precision.flushed(evidence)]
        or [*saturation.stuck(evidence)]
        or [*saturation.saturated(evidence)]
        or [*saturation.in_place_of_wrapping(evidence)]
        or [*saturation.driven_to_a_limit(evidence)]
        or [*precision.whole_numbers(evidence)]
    )
    if found:
        return found
    misread, fitted = [*bits.reinterpreted(evidence)], [*values.scaled_or_offset(evidence, True)]
    if misread:  # Two float8 formats may differ by just a factor of 2.
        return (
            [*fitted, *misread] if any(values.is_times(evidence, x) for x in (2, 0.5)) else misread
        )
    wrapped = [*bits.wrapped(evidence)] or [*bits.wrapped_at_any_scale(evidence)]
    wrapped = wrapped or [*bits.wrapped_at_any_width(evidence)]
    if fitted and not wrapped and values.is_exactly_scaled(evidence):
        return fitted
    return (
        wrapped
        or [*precision.rounded(evidence)]
        or fitted
        or [*precision.unrounded(evidence)]
        or [*precision.on_a_grid(evidence)]
    )


def _misread(part: Evidence) -> list[Finding]:
    found = [*bits.byte_swapped(part)] or [*values.conjugated(part)]
    return [dataclasses.replace(x, text=in_one_part(x.text)) for x in found]


def _moved(evidence: Evidence) -> list[Finding]:
    """One map of the indices. The search stops at the simplest that explains nearly all."""
    best: list[Finding] = []
    for hypothesis in transposed, shifted, permuted_by_formula, pitch, permuted_by_layout, strided:
        if hypothesis in (pitch, strided) and evidence.has_a_short_period:
            continue
        for finding in hypothesis(evidence):
            best = [finding] if not best or finding.share > best[0].share + 0.1 else best
        if best and best[0].share >= _SHARE_THAT_ENDS_A_SEARCH:
            break
    return best


def _copied(evidence: Evidence, place: Place | None) -> list[Finding]:
    found = [*copied_part(evidence)] if place and place.is_simple else []
    if not (place and found):
        return []
    is_a_shift = found[0].kind == "shifted" and not place.is_periodic and place.is_nearly_all
    return [*found, _as_a_detail(place.finding)] if is_a_shift else _with_its_content(place, found)


def _special_values(evidence: Evidence) -> list[Finding]:
    if lost := [*special_values.nonfinite_references(evidence)]:
        return lost
    # After an overflow, a few NaNs may be the clue to many zeros.
    zeros = [*special_values.zeros(evidence)]
    blank = [*zeros, *special_values.nonfinite(evidence, 0.001 if zeros else LEAST_SHARE)]
    return blank or [*special_values.one_value_replaced(evidence)]


def _blank_and_place(evidence: Evidence, what: list[Finding], place: Place | None) -> list[Finding]:
    """Orders the findings of zeros, NaNs or another single value, and that of their place."""
    kind, wrong = what[0].kind, evidence.wrong
    if not place:
        is_partial = kind == "zeros" and what[0].share < 0.95
        in_a_slice = [*special_values.zeros_in_a_slice(evidence)] if is_partial else []
        return (in_a_slice or what[:1]) + what[1:]
    if place.is_nearly_all and special_values.is_all_zeros(evidence):
        return what  # The part that matches is zero in the reference too.
    if place.fills_lines and kind == "nonfinite" and np.isfinite(wrong.expected).all():
        what = [_reworded(what[0], "They fill whole lines.", _SPOILT_LINES), *what[1:]]
    if place.is_nearly_all and place.is_simple and kind == "zeros":
        what = [_reworded(what[0], cause=_cause_of(place.finding)), *what[1:]]
    if place.is_nearly_all or not place.is_simple:
        return [*what, place.finding]
    # Any two of these make the values a better lead than their place.
    has_one_reference = at_one_value(evidence, wrong.failed) or np.isnan(wrong.expected).all()
    if sum((kind == "nonfinite", place.fill < 0.9, bool(has_one_reference))) >= 2:
        return [*what, place.finding]
    if kind == "zeros" and np.mean(wrong.actual == 0) < LEAST_SHARE:  # Tiny, or zero in one part.
        return [place.finding, *what]
    return _with_its_content(place, what)


def _local(evidence: Evidence) -> list[Finding]:
    """Causes that may differ from one part of the tensor to another, with the place if any."""
    place = placed(evidence)
    where = [place.finding] if place else []
    is_simple = bool(place and place.is_simple)

    if blank := _special_values(evidence):
        return _blank_and_place(evidence, [*noise.cancellation(evidence)] or blank, place)
    if is_simple and (misread := _misread(evidence.of_a_part())):
        return [*misread, *where]
    match = matched_slices(evidence) if evidence.may_have_moved else None
    if match and place and is_simple and not match.is_one_to_one:
        return _with_its_content(place, [match.finding])
    if match:
        return [match.finding] if match.is_everywhere else [match.finding, *where]

    if place and len(set(evidence.wrong.actual)) == 1:
        return [_reworded(place.finding, f"Actual is {evidence.wrong.actual[0]:.7g} at each.")]
    is_one_reference = len(set(evidence.wrong.expected)) == 1
    if not (evidence.format.is_float or evidence.wrong.are_spread() or is_one_reference):
        return where  # Any model fits such words roughly.

    there = [*values.scaled_or_offset(evidence, everywhere=False)] if place else []
    grouped = by_groups(evidence)
    if there and there[0].kind == "offset" and evidence.is_running_sum:
        if grouped and not grouped.is_uniform:
            return [grouped.finding, *where]
        text = in_one_part(there[0].text.removeprefix("There, "))
        return [dataclasses.replace(there[0], text=text), *where]
    if place and there and (not grouped or (is_simple and grouped.is_uniform)):
        return (
            [grouped.finding, *where]
            if grouped and values.is_times(evidence, -1)
            else _with_its_content(place, there)
        )
    if grouped and grouped.is_loose and (curve := systematic(evidence)) and curve.is_single:
        return [curve.finding]
    if grouped:
        is_rare = place and place.fill > 0.8 and evidence.failing < 0.1
        return [grouped.finding, *where] if is_simple or is_rare else [grouped.finding]
    return _smooth(evidence, where if is_simple else []) or _last_resorts(evidence, place)


def _smooth(evidence: Evidence, simple_place: list[Finding]) -> list[Finding]:
    """Errors that follow from the reference, at the same element or near it."""
    if found := [*accumulated(evidence)] or [*values.clamped_line(evidence)]:
        return found

    # In smooth data, each of these two can pass for the other.
    drift = shifted_by_a_fraction(evidence)
    if drift and drift.left <= _LEFT_BY_A_SURE_DRIFT:
        return [drift.finding]
    curve = systematic(evidence)
    if not (curve and curve.is_named) and (power := [*tempered(evidence)]):
        return power
    if curve:
        return [curve.finding] if curve.is_single else [*simple_place, curve.finding]
    return [drift.finding] if drift else []


def _last_resorts(evidence: Evidence, place: Place | None) -> list[Finding]:
    where = [place.finding] if place else []
    if evidence.may_have_moved and (shuffled := [*reordered(evidence)]):
        return shuffled + (where if place and place.is_simple else [])
    if copied := _copied(evidence, place):
        return copied
    if by_sign := by_sign_in_groups(evidence):
        return [by_sign]
    if mix := [*mixed(evidence)]:
        return mix
    for hypothesis in from_neighbours, roughly_transposed, correlated_slices:
        if evidence.may_have_moved and (followed := [*hypothesis(evidence)]):
            return followed
    if rough := [*values.roughly_scaled_or_offset(evidence)]:
        return rough + where
    # A few flipped bits give some NaNs by chance.
    partly = [*special_values.nonfinite(evidence, max(0.2, min(5 / evidence.wrong.size, 1)))]
    where = [_with_a_clue(evidence, place)] if place else []
    last = [*partly, *noise.cancellation(evidence)]
    # Small references gather in some rows or columns, so a sparse place says little beside them.
    is_a_side_effect = place and place.fill < 0.25 and not partly
    last = last + where if is_a_side_effect else where + last
    return (
        last
        or [*precision.absorbed(evidence)]
        or [*special_values.zeros_in_a_slice(evidence)]
        or [*bits.wrapped_on_the_way(evidence)]
        or [*saturation.unclamped(evidence)]
        or [*saturation.wrapped_after_a_clamp(evidence)]
        or [*special_values.constant(evidence)]
    )
