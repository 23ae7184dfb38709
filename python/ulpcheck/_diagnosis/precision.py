"""Hypotheses about rounding and range."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._base.formats import TYPES, ulps_at
from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence, Flags
from ulpcheck._diagnosis.gather import median
from ulpcheck._results.records import Finding

# A finding names the first format that represents all the values.
_NARROWEST_FIRST = (
    *("float4_e2m1fn", "float6_e3m2fn", "float8_e5m2", "float8_e5m2fnuz", "float6_e2m3fn"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "bfloat16", "float16", "tfloat32", "float32"),
)
_INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32")

# With fewer mismatches, all could err toward zero by chance.
_LEAST_TRUNCATED = 10


def flushed(evidence: Evidence) -> Iterator[Finding]:
    format, wrong = evidence.format, evidence.wrong
    if not format.is_float:
        return
    least_normal = 2.0**format.min_exponent
    is_subnormal = (np.abs(wrong.expected) < 1.001 * least_normal) & (wrong.expected != 0)
    explained = (wrong.actual == 0) & is_subnormal
    sizes = np.abs(evidence.anywhere.actual)
    if explained.mean() >= LEAST_SHARE and not ((sizes > 0) & (sizes < least_normal)).any():
        claim = f"Subnormals are flushed: actual is zero for references below {least_normal:.4g}."
        yield evidence.finding("flushed", claim, explained)


def rounded(evidence: Evidence) -> Iterator[Finding]:
    """Detects a round trip through a narrower format, rounding toward zero, or both."""
    if np.iscomplexobj(evidence.wrong.actual) or np.iscomplexobj(evidence.wrong.expected):
        return
    narrow = _narrower_float(evidence)
    yield from _truncated(evidence, narrow[0] if narrow else evidence.format)
    if narrow:
        claim = f"Actual went through {narrow[0].name}: it has only values of that format."
        yield evidence.finding("low_precision", claim, narrow[1])
    elif not evidence.format.is_float:
        yield from _wrapped(evidence)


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
    if np.count_nonzero(explained) < _LEAST_TRUNCATED or explained.mean() < 0.9:
        return
    # Round-to-nearest errs both ways equally, and truncation leaves representable values alone.
    everywhere = shortfall(anywhere.actual, anywhere.expected)
    raised, lowered = np.count_nonzero(everywhere < 0), np.count_nonzero(everywhere > 0)
    if raised <= lowered / 5 and (format.is_float or not _holds(format, wrong.expected).any()):
        claim = f"Actual was rounded toward zero in {format.name}: it is short by up to one ULP."
        yield evidence.finding("truncated", claim, explained)


def _wrapped(evidence: Evidence) -> Iterator[Finding]:
    for name in _INTEGERS:
        bits = TYPES[name].format.bits
        least = 0 if name[0] == "u" else -(2 ** (bits - 1))
        wrong, rest = (
            points.actual == (points.expected - least) % 2**bits + least
            for points in (evidence.wrong, evidence.anywhere)
        )
        holds = wrong.mean() >= LEAST_SHARE and evidence.wrong.actual.any()
        if holds and evidence.spares_the_rest(rest):
            claim = f"Actual went through {name}, and wrapped round."
            yield evidence.finding("low_precision", claim, wrong)
            return


def cancellation(evidence: Evidence) -> Iterator[Finding]:
    wrong, anywhere = evidence.wrong, evidence.anywhere
    sizes = np.abs(anywhere.expected)
    usable = np.isfinite(sizes) & (sizes > 0)
    if np.count_nonzero(usable) < 8 or not evidence.format.is_float:
        return
    large = usable & (sizes >= np.quantile(sizes[usable], 0.75))
    scale = median(sizes[large])
    errors = np.abs(anywhere.actual - anywhere.expected)[large & ~anywhere.failed]
    if anywhere.failed[large].mean() > 0.02 or not median(np.abs(wrong.expected)) < scale / 6:
        return
    ordinary = max(np.quantile(errors, 0.95), float(ulps_at(evidence.format, scale)) / 2)
    wrong_errors = np.abs(wrong.actual - wrong.expected)
    explained = (wrong_errors <= 4 * ordinary) & (np.abs(wrong.expected) < scale / 2)
    if explained.mean() >= 0.9 and (wrong_errors <= 16 * ordinary).all():
        largest = np.abs(wrong.expected[explained]).max()
        claim = (
            f"Only small references fail, up to {largest:.3g} among "
            f"values of about {scale:.3g}, and their errors are ordinary: at most "
            f"{wrong_errors.max():.3g}. Give the rule an absolute floor, or derive a bound."
        )
        yield evidence.finding("cancellation", claim, explained)
