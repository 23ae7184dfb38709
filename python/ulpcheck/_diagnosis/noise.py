"""Errors with no structure: whether rounding explains them, and what they are like."""

import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from ulpcheck._base.formats import ulps_at
from ulpcheck._diagnosis.diagonals import by_the_diagonal
from ulpcheck._diagnosis.error_sources import common_factor, usual_source
from ulpcheck._diagnosis.evidence import Evidence, Points
from ulpcheck._diagnosis.gather import median, tensor_of
from ulpcheck._diagnosis.regression import coefficients, correlation, ranks, rms
from ulpcheck._diagnosis.rounding import is_correctly_rounded
from ulpcheck._diagnosis.wording import count_in_words, factor_in_words
from ulpcheck._results.records import Finding

# The most noise near zero, in roundings of a typical value, that a sound kernel has. One of 16 bits
# or fewer sums in float32, and may round two operands. A wider one rounds each term of a long sum.
_MOST_IN_A_NARROW_FORMAT, _MOST_IN_A_WIDE_FORMAT = 1.5, 100


def cancellation(evidence: Evidence) -> Iterator[Finding]:
    wrong, anywhere = evidence.wrong, evidence.anywhere
    sizes = np.abs(anywhere.expected)
    usable = np.isfinite(sizes) & (sizes > 0)
    if np.count_nonzero(usable) < 8 or not evidence.format.is_float:
        return
    large = usable & (sizes >= np.quantile(sizes[usable], 0.75))
    scale = median(sizes[large])
    errors = np.abs(anywhere.errors)[large & ~anywhere.failed]
    if anywhere.failed[large].mean() > 0.02 or not median(np.abs(wrong.expected)) < scale / 6:
        return
    rounding = rms(ulps_at(evidence.format, sizes[usable])) / math.sqrt(12)
    most = _MOST_IN_A_WIDE_FORMAT if evidence.format.bits > 16 else _MOST_IN_A_NARROW_FORMAT
    near_zero = anywhere.errors[usable & (sizes <= max(scale / 4, sizes[usable].min()))]
    if not rms(near_zero) <= most * rounding or _bias(wrong) or _cancels_after_rounding(evidence):
        return
    if _spares_one_sign(evidence) or not _would_pass_at(evidence, scale):
        return
    is_noisy = np.abs(anywhere.errors) > ulps_at(evidence.format, anywhere.expected) / 2
    if not wrong.expected.any() and not is_noisy[usable].any():
        return  # Only zeros were hit, and the rest is as right as it can be.
    ordinary = max(np.quantile(errors, 0.95), float(ulps_at(evidence.format, scale)) / 2)
    wrong_errors = np.abs(wrong.errors)
    explained = (wrong_errors <= 4 * ordinary) & (np.abs(wrong.expected) < scale / 2)
    if explained.mean() >= 0.9 and (wrong_errors <= 16 * ordinary).all():
        largest = np.abs(wrong.expected[explained]).max()
        advice = "Derive a bound, or give the rule an absolute floor."
        cause = "sums whose terms nearly cancel"
        if evidence.format.bits <= 16 and rms(near_zero) > rounding / 8:
            # A sum in float32 would leave far less, and the tensors cannot tell what was meant.
            name = evidence.format.name
            advice = (
                f"If the kernel should keep its terms and partial sums wider than {name}, "
                f"that is a fault. If it may round them, {advice[0].lower()}{advice[1:]}"
            )
            cause = f"terms that are rounded to {name}, and then nearly cancel"
        claim = (
            f"The mismatches are at small references, up to {largest:.3g} where the "
            f"large ones are about {scale:.3g}, and their errors are ordinary: at most "
            f"{wrong_errors.max():.3g}. {advice}"
        )
        yield evidence.finding("cancellation", claim, explained, cause)


def _would_pass_at(evidence: Evidence, size: float) -> bool:
    """If the same errors would fail at a large reference too, the small ones are not to blame."""
    wrong = evidence.wrong
    moved, references = tensor_of(size + wrong.errors), tensor_of(size + 0 * wrong.errors)
    return bool(wrong.bounds or evidence.passes(moved, references, ()).mean() >= 0.5)


def _spares_one_sign(evidence: Evidence) -> bool:
    """Sums that cancel fall on both sides of zero, unless they are clamped there.

    The tail of a formula, as of a GELU or a softplus, lies on one side, and can be made accurate.
    """
    wrong, seen = evidence.wrong.expected.real, evidence.anywhere.expected.real
    signs = np.sign(wrong if len(wrong) >= 16 else seen)
    return bool(abs(signs.mean()) > 0.95 and np.mean(seen == 0) < 0.05)


def _cancels_after_rounding(evidence: Evidence) -> bool:
    """A small difference of numbers that a narrow format had rounded ends in zero bits."""
    wrong, format = evidence.wrong.finite(), evidence.format
    if not format.is_float or format.bits > 16 or evidence.is_complex:
        return False
    small = wrong.where((np.abs(wrong.actual) < evidence.typical / 4) & (wrong.actual != 0))
    if len(np.unique(small.actual)) < 16:
        return False
    actual, expected = (
        np.mean(x / ulps_at(format, x) % 2 == 0)
        for x in (small.actual, format.round(small.expected))
    )
    return bool(actual > max(0.75, 0.5 + 2 / math.sqrt(small.size), expected + 0.15))


def described(evidence: Evidence, *, has_a_hint: bool) -> str:
    """One line for a failure that has no finding, or only a place."""
    wrong, anywhere = evidence.wrong.finite(), evidence.anywhere.finite()
    name, where = evidence.format.name, by_the_diagonal(evidence)
    if is_correctly_rounded(evidence):
        return f"The mismatches are correctly rounded, so the rule asks more than {name} can give."
    if not wrong.size or not wrong.errors.any() or name == "bool":
        facts = [*_constant_side(evidence, evidence.wrong)]
        counted = f"{evidence.failing:.2%} of the elements differ{where}"
        return f"{', '.join([counted, *facts])}."
    passing = anywhere.where(~anywhere.failed)
    stand_out = not anywhere.size or (
        4 * passing.size > anywhere.size and rms(wrong.errors) > 16 * rms(passing.errors)
    )
    points = wrong if stand_out or not anywhere.errors.any() else anywhere
    subject = "Where it fails, the errors are" if points is wrong else "The errors are"
    sizes = np.maximum(np.abs(points.expected), evidence.typical * (points is wrong))
    times = rms(points.errors) / (rms(ulps_at(evidence.format, sizes)) / math.sqrt(12))
    facts = [f"{subject} about {_roughly(times)} times what rounding to {name} gives"]
    bias, unrelated = _bias(points) or _bias(wrong, " of the mismatches"), [*_unrelated(points)]
    if points is anywhere and wrong.expected.all():  # The errors of large values can hide the rest.
        ulps = median(np.abs(wrong.errors) / ulps_at(evidence.format, wrong.expected))
        if ulps > max(2.0, 3 * float(times)):
            facts[0] += f" overall, but {_roughly(ulps)} ULPs at the median mismatch"
    if not evidence.format.is_float:
        facts = [f"{subject} about {rms(points.errors):.3g} in size"]
    trends = [*_trends(evidence, points)]
    if points is anywhere and not (bias or trends):
        for narrower, bits in ("float32", 23), ("tfloat32 or float16", 10), ("bfloat16", 7):
            spare_bits = evidence.format.fraction_bits - bits
            if spare_bits > 3 and 0.7 < times / 2**spare_bits < 4:
                facts[0] += f" (as much as a step in {narrower} would)"
    if points.size >= 16:
        facts += [
            *([bias] if bias else [] if unrelated else ["unbiased"]),
            *([f"all{where}"] if where else trends),
            *(
                [*_constant_side(evidence, wrong)]
                or unrelated
                or [*_lacks_terms(points)]
                or _overall_factor(points)
            ),
        ]
    has_cancelled = _cancels_after_rounding(evidence)
    if points is anywhere and has_cancelled:
        facts += [f"and small results end in zero bits, as if partial sums were kept in {name}"]
    is_explained = has_a_hint or has_cancelled
    source = "" if is_explained else usual_source(evidence, wrong, is_biased=bool(bias))
    return f"{', '.join(facts)}." + f" Such errors often come from {source}." * bool(source)


def described_in_a_part(evidence: Evidence) -> str:
    """What the mismatches of a place suggest by themselves, if anything."""
    wrong = evidence.wrong.finite()
    if min(len(np.unique(x)) for x in (wrong.actual, wrong.expected)) < 32:
        return ""
    if any(_unrelated(wrong)):
        return "Each value there is unrelated to its reference, so it may be stale or misplaced."
    return "Sums there seem to lack terms, or means to have too many." * any(_lacks_terms(wrong))


def _roughly(number: Any) -> str:
    number = min(number, sys.float_info.max)
    return f"{number:.2g}" if number < 10 or number > 1e6 else count_in_words(number)


def _bias(points: Points, of: str = "") -> str:
    errors, expected = points.errors.real, points.expected.real
    growths = np.abs(expected + errors) - np.abs(expected)
    leanings = {
        ("too low", "too high"): np.sign(errors[errors != 0]),
        ("toward zero", "away from zero"): np.sign(growths[growths != 0]),
    }
    for words, signs in leanings.items():
        if len(signs) and abs(signs.mean()) > max(0.4, 3.5 / math.sqrt(len(signs))):
            share, way = (1 + abs(signs.mean())) / 2, words[int(signs.mean() > 0)]
            return f"biased ({share:.0%}{of} are {way})"
    if len(errors) and abs(errors.mean()) > max(
        np.abs(errors).mean() / 2, 5 * rms(errors) / math.sqrt(len(errors))
    ):
        return f"biased (the larger ones are too {'high' if errors.mean() > 0 else 'low'})"
    return ""


def _trends(evidence: Evidence, points: Points) -> Iterator[str]:
    by_size = ranks(np.abs(points.errors))
    for axis in evidence.long_axes:
        trend = correlation(points.indices[axis], by_size)
        if abs(trend) > max(0.35, 4 / math.sqrt(points.size)):
            yield f"{'growing' if trend > 0 else 'shrinking'} along axis {axis}"


def _constant_side(evidence: Evidence, wrong: Points) -> Iterator[str]:
    if len(np.unique(wrong.expected)) == 1 < wrong.size:
        value, seen = wrong.expected[0], evidence.anywhere.expected
        is_an_end = (
            not evidence.is_complex
            and len(np.unique(seen)) > 16
            and value in (seen.min(), seen.max())
        )
        hint = ", as if actual lacked a clamp or a mask" if is_an_end else ""
        yield f"and the reference is {value:.6g} at every mismatch{hint}"
    elif len(np.unique(wrong.actual)) == 1 < wrong.size:
        digits = 7 if evidence.format.is_float else 19
        yield f"and actual is {wrong.actual[0]:.{digits}g} at every mismatch"
    elif wrong.size < 8:
        return
    elif (np.abs(wrong.actual + wrong.expected) <= np.abs(wrong.errors) / 100).all():
        yield "and only the sign is wrong"
    elif (np.abs(wrong.errors / wrong.errors[0] - 1) < 0.01).all():
        yield f"and each is about {wrong.errors[0]:+.3g}"
    elif factor := common_factor(wrong):
        yield f"and each is {factor_in_words(factor, 3, 2)} times its reference"
    elif (zeros := np.mean(wrong.actual == 0)) > 0.2:
        yield f"and actual is 0 at about {zeros:.0%} of the mismatches"
    elif (zeros := np.mean(wrong.expected == 0)) > 0.1:
        yield f"and the reference is 0 at about {zeros:.0%} of the mismatches"
    elif wrong.size >= 16:
        least = np.abs(wrong.expected).min()
        if np.mean(np.abs(evidence.anywhere.expected) >= least) < 0.2:
            yield f"and only the largest references fail, from about {least:.3g} in size"


def _unrelated(points: Points) -> Iterator[str]:
    alike = correlation(points.actual, points.expected)
    alike_in_size = correlation(np.abs(points.actual), np.abs(points.expected))
    if abs(alike) < 0.1 + 2 / math.sqrt(points.size) and not alike_in_size > 0.8:
        yield "and actual is unrelated to the reference"


def _lacks_terms(points: Points) -> Iterator[str]:
    """Noise is unrelated to the reference, and a term that is left out is unrelated to actual."""
    with_actual, with_reference = (
        correlation(points.errors, x).real for x in (points.actual, points.expected)
    )
    by_chance = 1 / math.sqrt(points.size)
    is_clear = -with_reference > 8 * by_chance and np.mean(points.actual == 0) < 0.1
    if is_clear and abs(with_actual) < min(-with_reference / 4, 4 * by_chance):
        yield "and unrelated to actual, as if a sum lacked terms or a mean had too many"


def _overall_factor(points: Points) -> Iterator[str]:
    factor = coefficients(points.expected[:, None], points.actual)[0]
    if rms(points.actual - factor * points.expected) < 0.7 * rms(points.errors):
        yield f"and on the whole actual is {factor_in_words(factor, 2, 2)} times the reference"
