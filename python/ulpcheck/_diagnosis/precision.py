"""Hypotheses about rounding and range."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._base.formats import TYPES, ulps_at
from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence, Flags
from ulpcheck._diagnosis.gather import median
from ulpcheck._diagnosis.regression import correlation, rms
from ulpcheck._diagnosis.rounding import rounded_otherwise
from ulpcheck._diagnosis.wording import CANCELLING_FORMULA
from ulpcheck._results.records import Finding

# A finding names the first format that represents all the values.
_NARROWEST_FIRST = (
    *("float4_e2m1fn", "float6_e3m2fn", "float8_e5m2", "float8_e5m2fnuz", "float6_e2m3fn"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "bfloat16", "float16", "tfloat32", "float32"),
)

_NARROW_STEP = "a cast, a buffer or an accumulator of that type"

# With fewer mismatches, all could err toward zero by chance.
_LEAST_TRUNCATED = 10


def flushed(evidence: Evidence) -> Iterator[Finding]:
    format, wrong = evidence.format, evidence.wrong
    if not format.is_float:
        return
    sizes, references = np.abs(evidence.anywhere.actual), np.abs(wrong.expected)
    for step in format, *(TYPES[x].format for x in ("float32", "float16", "float8_e4m3fn")):
        least_normal = 2.0**step.min_exponent
        explained = (wrong.actual == 0) & (references < 1.001 * least_normal) & (references > 0)
        if explained.mean() < LEAST_SHARE or ((sizes > 0) & (sizes < least_normal)).any():
            continue
        # To name another format, the data must come near its limit from both sides.
        is_at_the_limit = (
            np.count_nonzero(references[explained] > least_normal / 2) >= 4
            and ((sizes > 0) & (sizes < 2 * least_normal)).any()
        )
        if step is format or is_at_the_limit:
            of = "" if step is format else f" of {step.name}"
            of += " or float8_e5m2" * of.endswith("float16")
            claim = (
                f"Subnormals{of} are flushed: actual is zero for references below "
                f"{least_normal:.4g}."
            )
            cause = "a flush-to-zero mode, or fast math"
            if not sizes.any():
                claim += " But all the references are that small, so any lost result looks alike."
                cause = "a flush-to-zero mode, a divisor that overflowed, or a missing write"
            yield evidence.finding("flushed", claim, explained, cause)
            return


def rounded(evidence: Evidence) -> Iterator[Finding]:
    """Detects a round trip through a narrower format, another way of rounding, or both."""
    if evidence.is_complex:
        evidence = evidence.of_real_parts()
    if evidence.job.actual.type.name in ("int64", "uint64"):
        yield from _through_float64(evidence)
    narrow = _narrower_float(evidence)
    if narrow and (fixed := [*_fixed_point(evidence, narrow[0])]):
        yield from fixed
        return
    format = narrow[0] if narrow else evidence.format
    wrong = evidence.wrong
    if not narrow or np.mean(wrong.actual == format.round(wrong.expected)) < 0.99:
        yield from [*_truncated(evidence, format)] or rounded_otherwise(evidence, format)
    if narrow:
        claim = f"Actual went through {narrow[0].name}: it has only values of that format."
        cause = _NARROW_STEP + ", or of tfloat32" * (
            narrow[0].name == "float16" and evidence.format.bits == 32
        )
        yield evidence.finding("low_precision", claim, narrow[1], cause)


def unrounded(evidence: Evidence) -> Iterator[Finding]:
    """The reference is actual, after one more rounding."""
    wrong, anywhere = evidence.wrong.finite(), evidence.anywhere.finite()
    if evidence.is_complex or len(np.unique(wrong.actual)) < 16:
        return
    seen = anywhere.where(anywhere.expected != 0)
    if seen.size < 16 or len(np.unique(wrong.expected)) < 3:
        return
    ways: list[tuple[str, Callable[[NDArray[Any]], NDArray[Any]]]] = [
        ("down to whole numbers", np.floor),
        ("up to whole numbers", np.ceil),
        ("toward zero to whole numbers", np.trunc),
        ("to whole numbers", np.rint),
        *((f"to {name}", TYPES[name].format.round) for name in _NARROWEST_FIRST),
    ]
    for words, round in ways:
        explained = round(wrong.actual) == wrong.expected
        if explained.mean() < 0.95 or np.mean(round(anywhere.actual) == anywhere.expected) < 0.95:
            continue
        # Slight noise on rounded data also rounds back, but does not fill the steps.
        back, beyond = (round(seen.actual + x) == seen.expected for x in (0, seen.errors))
        if back.mean() >= 0.95 and beyond.mean() < 0.7:
            claim = f"The reference is actual, rounded {words}."
            cause = "a rounding or a cast that only the reference has"
            yield evidence.finding_among_numbers("rounding", claim, explained, cause)
            return


def _fixed_point(evidence: Evidence, format: _core.Format) -> Iterator[Finding]:
    """Small multiples of one step are values of a narrow float too, but its coarsest ones."""
    wrong = evidence.wrong.finite()
    if len(seen := np.unique(wrong.actual)) < 8:
        return
    step = np.diff(seen).min()
    explained = (wrong.actual % step == 0) & (np.abs(wrong.errors) < step)
    is_too_coarse = np.abs(wrong.errors) > ulps_at(format, wrong.expected)
    if explained.mean() >= 0.99 and is_too_coarse.mean() > 0.25:
        claim = f"Actual was rounded to multiples of {step:.6g}."
        cause = f"a step in fixed point, or a difference of larger numbers in {format.name}"
        yield evidence.finding("low_precision", claim, explained, cause)


def on_a_grid(evidence: Evidence) -> Iterator[Finding]:
    """Actual has evenly spaced levels, and the reference lies anywhere between them."""
    points = evidence.anywhere.finite()
    levels = np.unique(points.actual)
    if evidence.is_complex or not 3 <= len(levels) <= len(np.unique(points.expected)) / 4:
        return
    gaps = np.diff(levels)
    step = gaps[gaps < 1.5 * gaps.min()].mean()
    blur = evidence.rounding(np.abs(levels).max())
    is_even = np.abs(gaps / step - np.rint(gaps / step)) * step <= 2 * blur * np.rint(gaps / step)
    explained = np.abs(evidence.wrong.errors) <= step + blur
    is_filled = np.quantile(np.abs(points.errors), 0.9) > step / 4  # Slight noise would not.
    if (
        step >= 4 * evidence.rounding(evidence.typical)
        and is_even.all()
        and is_filled
        and explained.mean() >= 0.99
    ):
        claim = f"Actual was rounded to steps of about {step:.3g}."
        cause = (
            "a quantization whose range is too wide, or a step in fixed point or among subnormals"
        )
        yield evidence.finding("low_precision", claim, explained, cause)


def absorbed(evidence: Evidence) -> Iterator[Finding]:
    """Small results that were once added to a larger number keep only its last bits."""
    wrong = evidence.wrong.finite()
    sizes = np.unique(np.abs(wrong.actual[wrong.actual != 0]))
    if evidence.is_complex or not evidence.format.is_float or len(sizes) < 8:
        return
    exponent = round(math.log2(np.diff(sizes[:16], prepend=0).min()))
    step = 2.0**exponent
    multiples = np.abs(wrong.actual) / step
    # A function such as a logarithm bends the larger multiples a little.
    is_multiple = np.abs(multiples - np.rint(multiples)) <= 0.01 + multiples**2 * step
    is_telling = (multiples > 0) & (multiples**2 * step < 0.05)
    is_telling &= ulps_at(evidence.format, wrong.actual) <= step / 8
    explained = is_multiple & (np.abs(wrong.errors) <= 4 * step)
    is_a_grid = len(np.unique(multiples[is_telling])) >= 6 and is_multiple[is_telling].all()
    if is_a_grid and explained.mean() >= 0.9:
        claim = f"Small results are multiples of about 2^{exponent}, and have lost the rest."
        cause = f"{CANCELLING_FORMULA}, or a step in fixed point"
        yield evidence.finding_among_numbers("low_precision", claim, explained, cause)


def whole_numbers(evidence: Evidence) -> Iterator[Finding]:
    """The result has lost its fraction, or each term of a sum has."""
    if evidence.is_complex:
        return
    actual = evidence.wrong.actual
    explained = (actual % 1 == 0) & (ulps_at(evidence.format, actual) < 0.1)
    if not explained.mean() >= 0.9:
        return
    wrong, anywhere = evidence.wrong.finite(), evidence.anywhere.finite()
    if (anywhere.actual % 1).any() or np.count_nonzero(wrong.expected % 1) <= wrong.size / 2:
        return
    if (levels := len(np.unique(wrong.actual))) < 16:
        is_nearest = np.abs(evidence.wrong.errors) <= 0.5
        if levels > 1 and wrong.size >= 32 and is_nearest.mean() >= 0.99:
            claim = "Actual was rounded to whole numbers."
            cause = "a step in integers, or a sum with a huge number that absorbs the fraction"
            yield evidence.finding("low_precision", claim, is_nearest, cause)
        return
    is_cut = actual == np.trunc(evidence.wrong.expected)
    if is_cut.mean() >= 0.99 and np.abs(wrong.errors).max() > 0.6:
        claim = "Actual is the reference without its fraction."
        yield evidence.finding("truncated", claim, is_cut, "a cast or a division in integers")
    elif (
        median(np.abs(wrong.errors)) > 1
        and rms(wrong.errors) < rms(wrong.expected) / 2
        and correlation(wrong.actual, wrong.expected) > 0.9
    ):
        claim = "Actual has only whole numbers, whereas the reference has fractions."
        cause = "an accumulator, a cast or a division in integers"
        yield evidence.finding("low_precision", claim, explained, cause)


def _through_float64(evidence: Evidence) -> Iterator[Finding]:
    """The samples' numbers are rounded to float64 themselves, so this reads the stored integers."""
    wrong = evidence.wrong
    is_double = wrong.actual.astype(wrong.stored.array.dtype) == wrong.stored.array
    is_near = np.abs(wrong.errors) <= 2.0**-48 * np.abs(wrong.expected).max()
    explained = is_double & is_near & (np.abs(wrong.actual) > 2**53)
    if explained.mean() >= 0.9 and len(np.unique(wrong.actual)) >= 20:
        claim = "Actual went through float64: it has only values of that format."
        yield evidence.finding("low_precision", claim, explained, _NARROW_STEP)


def _holds(format: _core.Format, values: NDArray[Any]) -> Flags:
    holds: Flags = format.round(values) == values
    return holds


def _narrower_float(evidence: Evidence) -> tuple[_core.Format, Flags] | None:
    wrong, own = evidence.wrong, evidence.format
    seen = np.append(wrong.actual, evidence.anywhere.actual)
    seen = np.unique(np.abs(seen[np.isfinite(seen) & (seen != 0)]))
    sizes = np.abs(np.append(wrong.expected, evidence.anywhere.expected))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if len(seen) < 3 or not len(sizes):
        return None
    typical = median(sizes)
    for format in (TYPES[name].format for name in _NARROWEST_FIRST):
        spare_bits = np.log2(ulps_at(format, seen) / ulps_at(own, seen)).clip(min=0).sum()
        is_narrow = spare_bits >= 20 and _holds(format, seen).all()
        if not is_narrow or _holds(format, wrong.expected).mean() > 0.5:
            continue
        # A sum in that format errs by a few ULPs of its terms, which may exceed the result.
        size = np.maximum(np.abs(wrong.expected), typical)
        sum_error = np.minimum(8 * ulps_at(format, size), size / 16)
        slack = np.maximum(ulps_at(format, wrong.expected), sum_error)
        explained = np.abs(wrong.actual - wrong.expected) <= slack
        if explained.mean() >= 0.9:
            return format, explained
    return None


def _truncated(evidence: Evidence, format: _core.Format) -> Iterator[Finding]:
    def shortfall(actual: NDArray[Any], expected: NDArray[Any]) -> NDArray[Any]:
        in_ulps: NDArray[Any] = (expected - actual) * np.sign(expected) / ulps_at(format, expected)
        return in_ulps

    wrong, anywhere = evidence.wrong, evidence.anywhere
    short = shortfall(wrong.actual, wrong.expected)
    explained = (short > 0) & (short <= 1.25)
    if (short > 0.5).mean() < 0.2:  # Rounding to nearest gives the same, as in an underflow.
        return
    if np.count_nonzero(explained) < _LEAST_TRUNCATED or explained.mean() < 0.9:
        return
    # Round-to-nearest errs both ways equally, and truncation leaves representable values alone.
    everywhere = shortfall(anywhere.actual, anywhere.expected)
    if format.is_float and _grows_within_binades(format, anywhere.expected, everywhere):
        return
    raised, lowered = np.count_nonzero(everywhere < 0), np.count_nonzero(everywhere > 0)
    if raised <= lowered / 5 and (format.is_float or not _holds(format, wrong.expected).any()):
        claim = f"Actual was rounded toward zero in {format.name}: it is short by up to one ULP."
        yield evidence.finding("truncated", claim, explained, "a cast or shift that drops bits")


def _grows_within_binades(
    format: _core.Format, expected: NDArray[Any], shortfalls: NDArray[Any]
) -> bool:
    """A factor just below 1 also lowers each value, but by more ULPs toward the top of a binade."""
    significands = np.abs(expected) // ulps_at(format, expected) / 2**format.fraction_bits
    is_usable = (significands >= 1) & (np.abs(shortfalls) < 2)
    if (count := np.count_nonzero(is_usable)) < 200:
        return False
    trend = correlation(significands[is_usable], shortfalls[is_usable])
    return bool(trend > max(0.15, 5 / count**0.5))
