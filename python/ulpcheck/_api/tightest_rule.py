"""Finds the tightest simple rule that the elements of one tensor pass."""

from __future__ import annotations

import math
from decimal import ROUND_CEILING, Context
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._base.arguments import real_number
from ulpcheck._base.formats import ulps_at
from ulpcheck._base.tensors import extents_of, size_of
from ulpcheck._base.words import counted
from ulpcheck._core import ErrorHistogram, Tally
from ulpcheck._diagnosis import diagnosed
from ulpcheck._diagnosis.gather import take, unravel
from ulpcheck._engine import cluster
from ulpcheck._engine.histogram import histogram_of, top_of_size_bin, ulp_percentile
from ulpcheck._engine.job import Job
from ulpcheck._engine.reporting import report_on
from ulpcheck._engine.run import run
from ulpcheck._rules import ANY_FINITE_ERROR, Close, Exact, Rule, Ulp, Within, default_rule

HEADROOM = 1.5

_SAMPLE = 2**16
_PERCENTS = (50, 90, 99, 99.9)
_MOST_ROUNDING_ULPS = 1024  # About the rounding error of a sum of a million terms.


class Suggestion(NamedTuple):
    rule: Rule
    lines: list[str]
    doubt: str | None

    def __str__(self) -> str:
        return "\n  ".join([repr(self.rule), *self.lines, *filter(None, [self.doubt])])


class NoRuleError(ValueError):
    """No tolerance would let the tensor pass."""


class _Bins(NamedTuple):
    """For each non-empty histogram bin: upper limits of reference size and error, and a count."""

    sizes: NDArray[Any]
    errors: NDArray[Any]
    counts: NDArray[Any]


class _Rounding(NamedTuple):
    """Errors in ULPs of the coarser side, at the size of their reference or the typical one."""

    format: _core.Format
    typical: float
    largest: float
    limit: float  # Beyond this, an error is not rounding.


def suggestion_for(job: Job, headroom: float) -> Suggestion:
    headroom = real_number("headroom", headroom)
    if not 1 <= headroom < math.inf:
        raise ValueError(f"headroom must be 1 or more, and finite, but got {headroom}")
    tally = run(job)
    if tally.undefined:
        raise NoRuleError("no tolerance can pass, as an element has an x or z digit, or no value")
    # Only Ulp passes an infinity where the reference is beyond the format's range.
    overflow = Ulp(rounded_up(0.5 * headroom)) if tally.first else None
    if overflow:
        job = job._replace(rule=ANY_FINITE_ERROR | overflow)
        tally = run(job)
    if tally.first and 0.5 < abs(tally.first.expected) / job.under_test.format.max <= 1:
        raise NoRuleError(
            f"no rule is suggested, as the result at {tally.first.index} is not finite, and "
            f"rounding its reference of {tally.first.expected:.6g} would not make it so"
        )
    if tally.first or tally.max_abs_error == math.inf:
        found = f", first at {tally.first.index}" if tally.first else ""
        raise NoRuleError(f"no tolerance can pass, as a NaN or an infinity does not match{found}")
    if rounded_up(2 * headroom * tally.max_abs_error) == math.inf:
        raise NoRuleError(f"no finite tolerance has room for an error of {tally.max_abs_error:.3g}")
    if not tally.checked:
        raise NoRuleError("there is no element to suggest a rule for")
    if not tally.max_abs_error:
        but = ", but for overflows" if overflow else ""
        return Suggestion(
            overflow or Exact(), [f"no error in {counted(tally.checked, 'element')}{but}"], None
        )

    for counted_job in [job] if overflow else [*_sample_of(job, tally), job]:
        histogram = histogram_of(counted_job)
        with np.errstate(all="ignore"):
            bins = _bins_of(histogram, tally, job.under_test.format)
            rule, used = _tightest(job, tally, bins, headroom, overflow)
            rounding = _rounding_of(job, bins)
            if counted_job is job or _stands_for_all(counted_job, tally, rule, used, rounding):
                break
    doubt = _doubt(job, rounding) if counted_job is job else None
    sampled = "" if counted_job is job else " (percentiles of a sample)"
    percentiles = (
        f"{x}% up to {min(ulp_percentile(histogram, x), tally.max_ulp_error):.3g}"
        for x in _PERCENTS
    )
    lines = [
        f"headroom: {1 / used:.2f} times the worst of {counted(tally.checked, 'element')}",
        f"error in ULPs of {job.under_test.name}: {', '.join(percentiles)}, "
        f"all up to {tally.max_ulp_error:.3g}{sampled}",
        f"largest error: {tally.max_abs_error:.3g} absolute, {tally.max_rel_error:.3g} relative",
    ]
    return Suggestion(rule, lines, doubt)


def _sample_of(job: Job, tally: Tally) -> list[Job]:
    """One job or none. Counting errors takes several times as long as checking them."""
    box = job.box()
    size = size_of(box)
    if tally.checked < max(16 * _SAMPLE, size / 4) or cluster.is_for_dask(job):
        return []
    stretch = size // _SAMPLE
    flat = np.arange(_SAMPLE) * size // _SAMPLE + np.random.default_rng(0).integers(
        0, stretch, _SAMPLE
    )
    indices = unravel(flat, extents_of(box)) + [[cut.start] for cut in box]
    return [job.map_tensors(lambda tensor: take(tensor, indices))._replace(region=None)]


def _stands_for_all(
    sample: Job, tally: Tally, rule: Rule, used: float, rounding: _Rounding
) -> bool:
    """Whether no element outside the sample has bent the rule, or can be more than rounding."""
    step = float(ulps_at(rounding.format, rounding.typical))
    most = tally.max_abs_error / step
    if isinstance(rule, Close):
        if run(sample._replace(rule=rule, measures_tolerance_used=True)).tolerance_used < used / 2:
            return False
        most = min(most, used * (rule.atol / step + 2 * rule.rtol / rounding.format.ulp(1.0)))
    return max(min(most, tally.max_ulp_error), rounding.largest) <= rounding.limit


def _bins_of(histogram: ErrorHistogram, tally: Tally, format: _core.Format) -> _Bins:
    by_size = histogram.by_size()
    columns = list(by_size)
    table = np.array([by_size[column][0].sum(axis=0) for column in columns])
    at, error_bins = np.nonzero(table)
    size_bins = np.array(columns)[at]
    sizes = top_of_size_bin(size_bins)
    tops = np.where(error_bins == table.shape[1] - 1, math.inf, top_of_size_bin(error_bins))
    # The outer bins are unbounded and only float64 reaches them: use its largest ULP error.
    is_outer = np.isin(size_bins, [1, table.shape[1] - 1])
    errors = np.where(is_outer, tally.max_ulp_error * ulps_at(format, sizes), tops)
    return _Bins(sizes, np.fmin(errors, tally.max_abs_error), table[at, error_bins])


def _tightest(
    job: Job, tally: Tally, bins: _Bins, headroom: float, overflow: Ulp | None
) -> tuple[Rule, float]:
    """The rule, and the share of its tolerance that the worst element uses."""

    def with_overflow(rule: Rule) -> Rule:
        if overflow is None or (isinstance(rule, Ulp) and rule.n >= overflow.n):
            return rule
        return rule | overflow

    def tried(rule: Rule) -> Tally:
        return run(job._replace(rule=with_overflow(rule), measures_tolerance_used=True))

    def within(bound: float) -> tuple[Rule, float]:
        return with_overflow(Within(bound)), tally.max_abs_error / bound

    format = job.under_test.format
    if not format.is_float:
        return within(rounded_up(tally.max_abs_error))
    # Results that look correctly rounded may come from wider ones, which now and then round across.
    rounded = Ulp(rounded_up(0.5 * headroom))
    if tally.max_ulp_error <= 0.5 and not (found := tried(rounded)).mismatches:
        return rounded, found.tolerance_used

    def looseness(allowed: NDArray[Any]) -> float:
        octaves = np.log2(np.maximum(allowed, format.ulp(0.0)))
        return float(np.average(octaves, weights=bins.counts))

    # Looseness is the mean log2 of the allowed error. Simpler rules get a discount.
    least_sizes, largest = bins.sizes / 1.5, tally.max_abs_error
    allowed_by_ulp = tally.max_ulp_error * ulps_at(format, least_sizes)
    candidates: list[tuple[float, Rule]] = [
        (looseness(np.full_like(bins.sizes, largest)) - 0.25, Within(largest)),
        (looseness(allowed_by_ulp) - 0.75, Ulp(tally.max_ulp_error)),
    ]
    for rtol in 2.0 ** np.arange(-format.fraction_bits - 2, 0, 0.5):
        atol = max((bins.errors - rtol * least_sizes).max(), 0)
        candidates.append((looseness(atol + rtol * least_sizes), Close(rtol, atol)))

    # The bins are coarse, so they choose only the rule's form. A run then measures its scale.
    for _, rough in sorted(candidates, key=lambda candidate: candidate[0]):
        found = tried(rough)
        worst = found.worst
        used = np.divide(worst[0].error, worst[0].allowed) if worst else found.tolerance_used
        if 0 < used * headroom < math.inf:
            rule = _scaled(rough, float(used) * headroom)
            if not (found := tried(rule)).mismatches:
                return with_overflow(rule), found.tolerance_used
    return within(rounded_up(headroom * largest))


def _scaled(rule: Rule, factor: float) -> Rule:
    if isinstance(rule, Close):
        return Close(rounded_up(factor * rule.rtol), rounded_up(factor * rule.atol))
    if isinstance(rule, Ulp):
        return Ulp(rounded_up(factor * rule.n))
    return Within(rounded_up(factor * vars(rule)["bound"]))


def rounded_up(number: float) -> float:
    """Round up to two significant digits."""
    return float(Context(2, ROUND_CEILING).create_decimal(repr(float(number))))


def _rounding_of(job: Job, bins: _Bins) -> _Rounding:
    formats: list[_core.Format] = [job.under_test.format]
    if job.expected.type.format.is_float and formats[0].is_float:
        formats.append(job.expected.type.format)
    format = min(formats, key=lambda format: format.fraction_bits)

    # After cancellation a small sum keeps the error of its terms, so floor sizes at their RMS.
    largest = bins.sizes.max()
    mean_square = np.average((bins.sizes / largest) ** 2, weights=bins.counts) if largest else 0
    typical = largest * math.sqrt(mean_square)
    # A bin's upper limit may be the start of the next binade.
    in_ulps = bins.errors / ulps_at(format, np.maximum(bins.sizes, typical) * (1 - 2.0**-20))
    order = np.argsort(in_ulps)
    at = np.searchsorted(np.cumsum(bins.counts[order]), 0.99 * bins.counts.sum())
    common = in_ulps[order][at]
    float_limit = min(_MOST_ROUNDING_ULPS, max(2.0**format.fraction_bits / 8, 2))
    limit = float_limit if format.is_float else 1.5
    return _Rounding(format, typical, in_ulps.max(), min(limit, 128 * max(common, 1)))


def _doubt(job: Job, rounding: _Rounding) -> str | None:
    if rounding.largest <= rounding.limit:
        return None
    format = rounding.format
    strict = job._replace(rule=default_rule(format))
    tally = run(strict)
    causes = diagnosed(report_on(strict, tally, strict.verdict(tally)), strict).findings[:1]
    return " ".join(
        [
            f"The errors are too large to be rounding: up to about {rounding.largest:.2g} ULPs of "
            f"{format.name} at the size of the data. This rule would hide a fault.",
            *(finding.text for finding in causes if finding.kind != "cancellation"),
        ]
    )
