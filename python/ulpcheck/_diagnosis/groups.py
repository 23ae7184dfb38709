"""Finds the rows, columns, channels or groups that each have their own factor or offset."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.evidence import Evidence
from ulpcheck._diagnosis.gather import divisors
from ulpcheck._diagnosis.group_fits import (
    Fit,
    Fitter,
    Model,
    Run,
    Values,
    factor_before_a_bias,
    offset_for_each_sign,
    one_factor,
    one_line,
    one_offset,
    outer_product,
    two_factors,
    two_offsets,
)
from ulpcheck._diagnosis.wording import LOST_CARRY, factor_in_words, many_of, noun_for
from ulpcheck._results.records import Finding

_FACTOR_CAUSE = "a wrong epsilon, count or scale, or padding that is counted in a sum"
_OFFSET_CAUSE = "a missing or repeated bias, a wrong mean, or a wrong zero point"


class Grouped(NamedTuple):
    finding: Finding
    is_loose: bool  # Small groups or a line for each, which can also follow any smooth curve.
    is_uniform: bool  # One number may serve all the groups that fail.


def by_groups(evidence: Evidence) -> Grouped | None:
    if not (fitter := Fitter(evidence)).has_enough:
        return None
    models = one_factor, one_offset, one_line
    tried = _all_first_runs(evidence)
    screened = [fitter.fits(fitter.few, [run], *models) for run in tried]
    # A line has one more number to fit, so it must do much better. In a narrow range of values, a
    # factor does as well as the simpler offset.
    best = [min(x[k].left for x in screened) * handicap for k, handicap in enumerate((1.2, 1, 3))]
    for k in np.argsort(best, kind="stable"):
        fits = {run: x[k] for run, x in zip(tried, screened, strict=True) if x[k].holds}
        if fits and (found := _with_largest_groups(fitter, models[k], fits)):
            runs, fit = found
            varying = [x for x in evidence.long_axes if _whole(evidence, x) not in runs]
            if fit.left > 0.02 and (closer := _crossed(fitter, evidence.long_axes, fit.left / 4)):
                return closer
            simpler = _crossed(fitter, varying, 3 * fit.left) if k < 2 else None
            return simpler or _in_words(fitter, models[k], runs, fit)
    return _crossed(fitter, evidence.long_axes, 1) or _crossed_in_each_matrix(fitter)


def by_sign_in_groups(evidence: Evidence) -> Finding | None:
    """To misread the top bit of a quantized code moves it by so many of its group's steps."""
    wrong = evidence.wrong.finite()
    leanings = np.sign(wrong.errors.real * wrong.expected.real)  # The scale's sign drops out.
    if evidence.is_complex or not abs(leanings.sum()) > 0.9 * np.count_nonzero(leanings):
        return None
    if not (fitter := Fitter(evidence)).has_enough:
        return None
    model = offset_for_each_sign
    fits = {x: fitter.fits(fitter.few, [x], model)[0] for x in _all_first_runs(evidence)}
    fits = {run: fit for run, fit in fits.items() if fit.holds and fit.left < 0.02}
    if not (fits and (found := _with_largest_groups(fitter, model, fits))):
        return None
    runs, fit = found
    if not (each := _each(evidence, runs)):
        return None
    claim = f"For {each}, the error depends only on the sign of the reference."
    cause = "quantized codes that are read as signed for unsigned, or the other way round"
    return evidence.finding_among_numbers("offset", claim, fit.explained, cause)


def _all_first_runs(evidence: Evidence) -> list[Run]:
    return [run for axis in evidence.long_axes for run in _first_runs(evidence, axis)]


def _whole(evidence: Evidence, axis: int) -> Run:
    return Run(axis, evidence.job.actual.shape[axis])


def _first_runs(evidence: Evidence, axis: int) -> list[Run]:
    """The whole axis, and short runs of which nearly any group's length is a multiple."""
    whole = _whole(evidence, axis)
    short = [x for x in (3, 5, 7) if whole.length % x == 0] + [4, 16]
    runs = [whole, *(Run(axis, x) for x in short if x < whole.length)]
    if axis == evidence.long_axes[-1]:  # Channels may be interleaved.
        runs += [whole._replace(step=x) for x in (2, 3, 4) if whole.length >= 4 * x]
    return runs


def _with_largest_groups(
    fitter: Fitter, model: Model, fits: dict[Run, Fit]
) -> tuple[list[Run], Fit] | None:
    evidence, enough = fitter.evidence, 3 * min(fit.left for fit in fits.values())
    runs = []
    for axis in evidence.long_axes:
        whole = _whole(evidence, axis)
        good = [run for run, fit in fits.items() if run.axis == axis and fit.left <= enough]
        if strided := [run for run in good if run.length == whole.length]:
            runs.append(strided[0] if _needs_a_step(fitter, model, strided[0]) else whole)
        elif good and (run := _grown(fitter, model, good, enough)):
            runs.append(run)
    for chosen in [runs] + [[run] for run in runs if len(runs) > 1]:
        if chosen and (fit := fitter.fits(fitter.anchors, chosen, model)[0]).holds:
            return chosen, fit
    return None


def _needs_a_step(fitter: Fitter, model: Model, run: Run) -> bool:
    """A rough fit can hold for every other element by luck, and just miss for them all."""
    if run.step == 1:
        return False
    stepped, whole = (
        fitter.fits(fitter.anchors, [x], model)[0] for x in (run, run._replace(step=1))
    )
    return whole.left > 2 * stepped.left or whole.explained.mean() < stepped.explained.mean() - 0.2


def _grown(fitter: Fitter, model: Model, short: list[Run], enough: float) -> Run | None:
    extent = _whole(fitter.evidence, short[0].axis).length
    anchors = fitter.anchors.first(64)

    def share(run: Run) -> float:
        fit = fitter.fits(anchors, [run], model)[0]
        return float(fit.explained.mean()) if fit.holds and fit.left <= enough else 0

    best, run = max((share(run), run) for run in short)
    lengths = sorted({*divisors(extent), *(2**x for x in range(extent.bit_length()))}, reverse=True)
    longer = (
        run._replace(length=x) for x in lengths if extent > x > run.length and x % run.length == 0
    )
    run = next((x for x in longer if share(x) >= max(best - 0.07, 0.5)), run)
    # In smooth data any neighbours agree, but those across the edge of a true group do not.
    astride = fitter.fits(anchors, [run._replace(phase=run.length // 2)], model)[0]
    if astride.explained.mean() < 0.7:
        return run
    return None if astride.left < 30 * fitter.fits(anchors, [run], model)[0].left else run


def _in_words(fitter: Fitter, model: Model, runs: list[Run], fit: Fit) -> Grouped | None:
    evidence = fitter.evidence
    factors, offsets = 1 + fit.numbers[:, 0], fit.numbers[:, -1]
    each = _each(evidence, runs)
    limits = " and ".join(f"{x:.6g}" for x in fitter.limits if math.isfinite(x))
    if not (each or (limits and model is not one_line)) or (
        model is not one_offset and np.median(np.abs(factors)) < 1e-6
    ):
        return None
    # A rough fit is easy to find for a few members, and for most errors of a few whole steps.
    is_easy = math.prod(run.length for run in runs) < 8 or (
        not evidence.format.is_float and fit.explained.mean() < 0.95
    )
    if is_easy and fit.left > 0.1:
        return None
    typical = np.median(fit.numbers, axis=0)
    terms = model(*[Values(fit.points.actual, fit.points.expected)] * 2)[1]
    pooled = sum(number * term for number, term in zip(typical, terms, strict=True))
    is_uniform = np.quantile(np.abs(1 - pooled / fit.points.errors), 0.75) <= 5 * fit.left

    scaled = f"times a factor for {each}, {_range(factors, lambda x: factor_in_words(x, 3))}"
    offset = _range(offsets, "{:.3g}".format)
    if model is one_line:
        words = f"{scaled}, plus an offset for each, {offset}"
        if len({factor_in_words(x, 3) for x in (factors.min(), factors.max())}) == 1:
            words = f"times {factor_in_words(factors[0], 3)}, plus an offset for {each}, {offset}"
        spread = np.abs(fit.numbers[:, 0]) * np.std(fit.points.expected)
        is_scaled = bool(np.median(spread) > np.median(np.abs(fit.points.errors)) / 3)
    else:
        is_scaled = model is one_factor
        words = scaled if is_scaled else f"plus an offset for {each}, {offset}"
    kind, cause = ("scaled", _FACTOR_CAUSE) if is_scaled else ("offset", _OFFSET_CAUSE)
    if is_scaled and np.median(np.abs(factors)) > 1:  # Padding in a divisor makes results smaller.
        cause = "a wrong epsilon, count or scale, or a sum that loses terms or stalls"
    if not is_scaled and evidence.is_running_sum and "group of" in each:
        cause = LOST_CARRY
    if is_scaled and _are_phases(factors):
        cause = "a wrong sign, phase or twiddle factor"
    if model is one_line:
        cause = "wrong statistics or parameters in a normalisation or a quantization"
    if not each:
        words = (
            f"times about {factor_in_words(1 + typical[0], 3, 2)}"
            if is_scaled
            else f"plus about {typical[0]:.3g}"
        )
    slight = min(16 * evidence.rounding(evidence.typical), evidence.typical / 100)
    if model is one_offset and evidence.format.is_float and np.abs(offsets).max() <= slight:
        cause = "the rounding of a mean or another shared sum, as they are that small"
    words += " in a sample" * (" from " in words and len(fit.explained) < evidence.mismatches)
    if (clamped := np.isin(evidence.wrong.expected, fitter.limits).mean()) >= 0.005:
        words += f". About {clamped:.0%} of the mismatches are at the clamp, and are left out here"
        cause = f"a wrong mask, {cause}" if model is one_factor else cause
    if (untested := 1 - len(fit.explained) / fitter.anchors.size) >= 0.1:
        words += f". About {untested:.0%} have too few others in their group to be tested"
    subject = f"Where the reference is not clamped at {limits}, actual" if limits else "Actual"
    if fitter.spared and any(run.axis == fitter.spared.axis for run in runs):
        noun, of = noun_for(fitter.spared.axis, len(evidence.extents))
        subject = f"Apart from {noun} {fitter.spared.at}{of}, {subject[0].lower()}{subject[1:]}"
        cause = "colours that are multiplied by alpha, or not" if model is one_factor else cause
    finding = evidence.finding_among_numbers(
        kind, f"{subject} is the reference {words}.", fit.explained, cause
    )
    return Grouped(finding, model is one_line or max(x.length for x in runs) < 8, bool(is_uniform))


def _are_phases(factors: NDArray[Any]) -> bool:
    return bool(np.abs(np.abs(factors) - 1).max() < np.abs(factors - np.abs(factors)).max() / 20)


def _range(numbers: NDArray[Any], written: Callable[[Any], str]) -> str:
    if np.iscomplexobj(numbers):
        if np.abs(numbers.imag).max() > 1e-3 * np.abs(numbers).max():
            return f"such as {written(numbers[0])}"
        numbers = numbers.real
    low, high = written(numbers.min()), written(numbers.max())
    return f"which is {low} where it is wrong" if low == high else f"from {low} to {high}"


def _each(evidence: Evidence, runs: list[Run]) -> str:
    rank = len(evidence.extents)
    single = [axis for axis in evidence.long_axes if all(run.axis != axis for run in runs)]
    parts = ["each " + "".join(noun_for(axis, rank)) for axis in single]
    if rank > 2 and len(single) > 1:
        parts = [f"each index of axes {', '.join(map(str, single[:-1]))} and {single[-1]}"]
    for run in runs:
        if run.step > 1:
            parts.append(f"each place in every {run.step} {many_of(run.axis, rank)}")
        elif run != _whole(evidence, run.axis):
            parts.append(f"each group of {run.length:,} {many_of(run.axis, rank)}")
    return " and ".join(parts)


def _crossed(fitter: Fitter, axes: list[int], most_left: float) -> Grouped | None:
    """One number along an axis and another across it, as when a vector takes the wrong axis."""
    evidence, rank = fitter.evidence, len(fitter.evidence.extents)
    axes = [axis for axis in axes if evidence.extents[axis] >= 4 and len(axes) > 1]
    models = two_factors, two_offsets, factor_before_a_bias
    screened = [
        (fit.left * (3 if model is factor_before_a_bias else 1), axis, model)
        for axis in axes
        for model, fit in zip(
            models, fitter.fits_across(fitter.few, _whole(evidence, axis), *models), strict=True
        )
        if fit.holds
    ]
    for _, axis, model in sorted(screened, key=lambda entry: entry[0])[:2]:
        fit, rival = fitter.fits_across(
            fitter.anchors, _whole(evidence, axis), model, outer_product
        )
        if not fit.holds or fit.left > most_left:
            continue
        if model is factor_before_a_bias and rival.left <= 3 * fit.left:
            continue  # The lines' errors are in proportion, whatever their references.
        if model is factor_before_a_bias and np.median(np.abs(1 + fit.numbers[:, 0])) < 0.1:
            continue  # Little but the bias would be left.
        one = "each " + "".join(noun_for(axis, rank))
        other = _each(evidence, [_whole(evidence, axis)])
        if model is factor_before_a_bias:
            kind, cause = "scaled", "a wrong epsilon or count in a normalisation that has a bias"
            words = (
                f"Apart from a bias for {one}, actual is the reference times a factor for {other}."
            )
        elif model is two_factors:
            kind, cause = "scaled", "a vector of scales that is applied along the wrong axis"
            words = f"Actual is the reference times one factor for {other}, and another for {one}."
        else:
            kind, cause = (
                "offset",
                "a bias along the wrong axis, or zero points left out of a product",
            )
            words = f"Actual is the reference plus one offset for {other}, and another for {one}."
        return Grouped(
            evidence.finding_among_numbers(kind, words, fit.explained, cause), True, True
        )
    return None


def _crossed_in_each_matrix(fitter: Fitter) -> Grouped | None:
    """As where a softmax or a norm takes the wrong one of the last two axes."""
    evidence = fitter.evidence
    batch, last_two = evidence.long_axes[:-2], evidence.long_axes[-2:]
    if not batch or min(evidence.extents[axis] for axis in last_two) < 8:
        return None
    for anchors in fitter.few, fitter.anchors:
        fit = fitter.fits_across(anchors, _whole(evidence, last_two[1]), two_factors, batch=batch)[
            0
        ]
        if not fit.holds or fit.left > 0.05:
            return None
    words = (
        "Within each matrix, actual is the reference times one factor for each index of axis "
        f"{last_two[0]}, and another for each index of axis {last_two[1]}."
    )
    cause = "a sum, a norm or a vector of scales along the wrong axis"
    return Grouped(
        evidence.finding_among_numbers("scaled", words, fit.explained, cause), True, True
    )
