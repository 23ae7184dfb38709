"""``suggest``: the tightest simple rule that the data passes."""

from __future__ import annotations

import math
from decimal import ROUND_CEILING, Context
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._api.assertion import warn
from ulpcheck._api.prepare import prepare
from ulpcheck._base.arguments import flag, real_number
from ulpcheck._base.formats import ulps_at
from ulpcheck._base.region import Region
from ulpcheck._base.words import counted
from ulpcheck._core import ErrorHistogram, Tally
from ulpcheck._diagnosis import diagnosed
from ulpcheck._engine.clipping import cautions_on_clipping
from ulpcheck._engine.histogram import histogram_of, top_of_size_bin, ulp_percentile
from ulpcheck._engine.job import Job
from ulpcheck._engine.notes import cautions_of
from ulpcheck._engine.reporting import report_on
from ulpcheck._engine.run import run
from ulpcheck._rules import ANY_FINITE_ERROR, Close, Exact, Rule, Ulp, Within, default_rule

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

HEADROOM = 1.5

_PERCENTS = (50, 90, 99, 99.9)
_MOST_ROUNDING_ULPS = 1024  # About what a sum of a million terms loses.


class Suggestion(NamedTuple):
    rule: Rule
    lines: list[str]
    doubt: str | None

    def __str__(self) -> str:
        return "\n  ".join([repr(self.rule), *self.lines, *filter(None, [self.doubt])])


class NoRuleError(ValueError):
    """No tolerance would let the tensor pass."""


class _Cloud(NamedTuple):
    """Upper limits for the references and errors in each bin, and how many there are."""

    sizes: NDArray[Any]
    errors: NDArray[Any]
    counts: NDArray[Any]


def suggest(
    actual: Any,
    expected: Any,
    *,
    headroom: float = HEADROOM,
    verbose: bool = False,
    where: Any = None,
    region: Region | None = None,
    dtype: DTypeLike | None = None,
    threads: int | None = None,
) -> Rule:
    """The tightest simple rule that this data passes. Its ``repr`` is ready to paste.

    Args:
        headroom: How many times the largest error the rule allows, at least.
        verbose: Print the rule, its headroom and percentiles of the error.

    See :func:`compare` for the rest.

    Warns:
        WeakCheckWarning: The errors are too large to be rounding, so the rule would hide a fault.

    Raises:
        ValueError: No rule passes, as with a NaN against a number.
    """
    job = prepare(actual, expected, ANY_FINITE_ERROR, where, region, None, dtype, threads)
    suggestion = suggestion_for(job, headroom)
    if flag("verbose", verbose):
        print(suggestion)
    job = job._replace(cautions=job.cautions + cautions_on_clipping(job, suggestion.rule))
    warn([*cautions_of(job), *filter(None, [suggestion.doubt])], stacklevel=2)
    return suggestion.rule


def suggestion_for(job: Job, headroom: float) -> Suggestion:
    headroom = real_number("headroom", headroom)
    if not 1 <= headroom < math.inf:
        raise ValueError(f"headroom must be 1 or more, and finite, but got {headroom}")
    tally = run(job)
    if tally.undefined:
        raise NoRuleError("no tolerance can pass, as an element has an x or z digit, or no value")
    if tally.first or tally.max_abs_error == math.inf:
        found = f", first at {tally.first.index}" if tally.first else ""
        raise NoRuleError(f"no tolerance can pass, as a NaN or an infinity does not match{found}")
    if not tally.checked:
        raise NoRuleError("there is no element to suggest a rule for")
    if not tally.max_abs_error:
        return Suggestion(Exact(), [f"no error in {counted(tally.checked, 'element')}"], None)

    histogram = histogram_of(job)
    with np.errstate(all="ignore"):
        cloud = _cloud(histogram, tally, job.under_test.format)
        rule = _tightest(job, tally, cloud, headroom)
        doubt = _doubt(job, cloud)
    used = run(job._replace(rule=rule, measures_tolerance_used=True)).tolerance_used
    percentiles = (
        f"{x}% up to {min(ulp_percentile(histogram, x), tally.max_ulp_error):.3g}"
        for x in _PERCENTS
    )
    lines = [
        f"headroom: {1 / used:.2f} times the worst of {counted(tally.checked, 'element')}",
        f"error in ULPs of {job.under_test.name}: {', '.join(percentiles)}, "
        f"all up to {tally.max_ulp_error:.3g}",
        f"largest error: {tally.max_abs_error:.3g} absolute, {tally.max_rel_error:.3g} relative",
    ]
    return Suggestion(rule, lines, doubt)


def _cloud(histogram: ErrorHistogram, tally: Tally, format: _core.Format) -> _Cloud:
    by_size = histogram.by_size()
    columns = list(by_size)
    table = np.array([by_size[column][0].sum(axis=0) for column in columns])
    at, error_bins = np.nonzero(table)
    size_bins = np.array(columns)[at]
    sizes = top_of_size_bin(size_bins)
    errors = np.minimum(top_of_size_bin(error_bins), tally.max_abs_error)
    # The outer bins have no limit. Only float64 reaches them, and its largest error stands in.
    is_outer = np.isin(size_bins, [1, table.shape[1] - 1])
    errors = np.where(is_outer, tally.max_ulp_error * ulps_at(format, sizes), errors)
    return _Cloud(sizes, errors, table[at, error_bins])


def _tightest(job: Job, tally: Tally, cloud: _Cloud, headroom: float) -> Rule:
    format = job.under_test.format
    if not format.is_float:
        return Within(_rounded_up(tally.max_abs_error))
    if tally.max_ulp_error <= 0.5 and not run(job._replace(rule=Ulp(0.5))).mismatches:
        return Ulp(0.5)  # Correct rounding never needs more.

    def looseness(allowed: NDArray[Any]) -> float:
        return float(
            np.average(np.log2(np.maximum(allowed, format.ulp(0.0))), weights=cloud.counts)
        )

    # The simpler rules get a start, in octaves.
    least_sizes, largest = cloud.sizes / 1.5, tally.max_abs_error
    candidates: list[tuple[float, Rule]] = [
        (looseness(np.full_like(cloud.sizes, largest)) - 0.25, Within(largest)),
        (
            looseness(tally.max_ulp_error * ulps_at(format, least_sizes)) - 0.75,
            Ulp(tally.max_ulp_error),
        ),
    ]
    for rtol in 2.0 ** np.arange(-format.fraction_bits - 2, 0, 0.5):
        atol = max((cloud.errors - rtol * least_sizes).max(), 0)
        candidates.append((looseness(atol + rtol * least_sizes), Close(rtol, atol)))

    # The bins give only the form of a rule. The engine then measures how to scale it.
    for _, rough in sorted(candidates, key=lambda candidate: candidate[0]):
        found = run(job._replace(rule=rough, measures_tolerance_used=True))
        used = (
            np.divide(worst[0].error, worst[0].allowed)
            if (worst := found.worst)
            else found.tolerance_used
        )
        if 0 < used < math.inf:
            rule = _scaled(rough, float(used) * headroom)
            if not run(job._replace(rule=rule)).mismatches:
                return rule
    return _scaled(Within(largest), headroom)


def _scaled(rule: Rule, factor: float) -> Rule:
    if isinstance(rule, Close):
        return Close(_rounded_up(factor * rule.rtol), _rounded_up(factor * rule.atol))
    if isinstance(rule, Ulp):
        return Ulp(_rounded_up(factor * rule.n))
    return Within(_rounded_up(factor * vars(rule)["bound"]))


def _rounded_up(number: float) -> float:
    """To two digits."""
    return float(Context(2, ROUND_CEILING).create_decimal(repr(float(number))))


def _doubt(job: Job, cloud: _Cloud) -> str | None:
    formats: list[_core.Format] = [job.under_test.format]
    if job.expected.type.format.is_float and formats[0].is_float:
        formats.append(job.expected.type.format)
    format = min(formats, key=lambda format: format.fraction_bits)

    # A small result of a sum has the error of its larger terms.
    largest = cloud.sizes.max()
    typical = (
        largest * math.sqrt(np.average((cloud.sizes / largest) ** 2, weights=cloud.counts))
        if largest
        else 0
    )
    in_ulps = cloud.errors / ulps_at(format, np.maximum(cloud.sizes, typical))
    order = np.argsort(in_ulps)
    common = in_ulps[order][
        np.searchsorted(np.cumsum(cloud.counts[order]), 0.99 * cloud.counts.sum())
    ]
    limit = (
        min(_MOST_ROUNDING_ULPS, max(2.0**format.fraction_bits / 8, 2)) if format.is_float else 1.5
    )
    if in_ulps.max() <= min(limit, 128 * max(common, 1)):
        return None
    strict = job._replace(rule=default_rule(format))
    tally = run(strict)
    causes = diagnosed(report_on(strict, tally, strict.verdict(tally)), strict).findings[:1]
    return " ".join(
        [
            f"The errors are too large to be rounding: up to about {in_ulps.max():.2g} ULPs of "
            f"{format.name} at the size of the data. This rule would hide a fault.",
            *(finding.text for finding in causes if finding.kind != "cancellation"),
        ]
    )
