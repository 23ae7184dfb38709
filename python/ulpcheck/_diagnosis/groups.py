"""Fits a factor or an offset for each row, column, channel or group.

Each sampled mismatch is predicted from other members of its group, so no fit can explain itself.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence, Flags, Points
from ulpcheck._diagnosis.gather import Indices, divisors
from ulpcheck._diagnosis.regression import coefficients
from ulpcheck._diagnosis.wording import factor_in_words, many_of, noun_for
from ulpcheck._results.records import Finding

_MEMBERS = 12
_SCREENED, _CONFIRMED = 24, 256

_FACTOR_CAUSE = "a wrong epsilon, count or scale, or padding that is counted in a sum"
_OFFSET_CAUSE = "a missing or repeated bias, a wrong mean, or a wrong zero point"


class Grouped(NamedTuple):
    finding: Finding
    is_loose: bool  # Small groups or a line for each, which can also follow any smooth curve.
    is_uniform: bool  # One number may serve all the groups that fail.


class _Run(NamedTuple):
    """Along an axis, a group has every ``step``-th of ``length`` indices."""

    axis: int
    length: int
    step: int = 1
    phase: int = 0


class _Values(NamedTuple):
    """A row for each mismatch: its own values, and then those of its group's members."""

    actual: NDArray[Any]
    expected: NDArray[Any]

    @property
    def errors(self) -> NDArray[Any]:
        errors: NDArray[Any] = self.actual - self.expected
        return errors


# From the values, and those of a parallel line: a first guess, the features, and the weights.
_Model = Callable[[_Values, _Values], tuple[NDArray[Any], list[Any], Any]]


def _factor(own: _Values, _: _Values) -> tuple[NDArray[Any], list[Any], Any]:
    return own.expected, [own.expected], own.expected != 0


def _offset(own: _Values, _: _Values) -> tuple[NDArray[Any], list[Any], Any]:
    return own.expected, [1], 1


def _line(own: _Values, _: _Values) -> tuple[NDArray[Any], list[Any], Any]:
    return own.expected, [own.expected, 1], 1


def _two_factors(own: _Values, other: _Values) -> tuple[NDArray[Any], list[Any], Any]:
    guess, sizes = own.expected * other.actual / other.expected, np.abs(other.expected)
    return guess, [guess], np.minimum(sizes / np.fmax.reduce(sizes, axis=1, keepdims=True), 0.3)


def _two_offsets(own: _Values, other: _Values) -> tuple[NDArray[Any], list[Any], Any]:
    return own.expected + other.errors, [1], 1


def _factor_before_a_bias(own: _Values, other: _Values) -> tuple[NDArray[Any], list[Any], Any]:
    # If error = t * (expected - bias) in both lines, the bias drops out of their difference.
    return own.expected, [own.expected - other.expected, other.errors], 1


class _Fit(NamedTuple):
    explained: Flags
    left: float  # The median share of an error that the fit leaves.
    holds: bool
    numbers: NDArray[Any]
    points: Points


class _Fitter:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.limits = _clamp_of(evidence)
        wrong = evidence.wrong.finite()
        self.anchors = evidence.some(wrong.where(~self._is_clamped(wrong.expected)), _CONFIRMED)
        self.few = self.anchors.where(np.arange(min(self.anchors.size, _SCREENED)))

    def fits(self, anchors: Points, runs: list[_Run], *models: _Model) -> list[_Fit]:
        own = self._read(self._members(anchors.indices, runs))
        return [self._fit(anchors, model, own, own) for model in models]

    def fits_across(self, anchors: Points, run: _Run, *models: _Model) -> list[_Fit]:
        """With a second line, drawn at random, that has the same places along the axis."""
        members = self._members(anchors.indices, [run])
        drawn = self.evidence.random.choice(self.evidence.anywhere.indices, anchors.size, axis=1)
        parallel = np.repeat(drawn[:, :, None], members.shape[2], axis=2)
        parallel[run.axis] = members[run.axis]
        own, other = self._read(members), self._read(parallel)
        other.actual[own.expected[:, 0] == other.expected[:, 0]] = np.nan
        return [self._fit(anchors, model, own, other) for model in models]

    def _members(self, anchors: Indices, runs: list[_Run]) -> Indices:
        members = np.repeat(anchors[:, :, None], 1 + _MEMBERS, axis=2)
        for axis, length, step, phase in runs:
            own, cut = anchors[axis][:, None], self.evidence.box[axis]
            start = own - (own + phase) % length
            start, stop = np.maximum(start, cut.start), np.minimum(start + length, cut.stop)
            start += (own - start) % step
            drawn = self.evidence.random.integers(
                0, -((start - stop) // step), (len(own), _MEMBERS)
            )
            members[axis, :, 1:] = start + step * drawn
        return members

    def _read(self, indices: Indices) -> _Values:
        return _Values(*self.evidence.values_at(indices))

    def _is_clamped(self, values: NDArray[Any]) -> Flags:
        return np.asarray((values == self.limits[0]) | (values == self.limits[1]))

    def _fit(self, anchors: Points, model: _Model, own: _Values, other: _Values) -> _Fit:
        guess, terms, weights = model(own, other)
        features = np.stack(np.broadcast_arrays(guess, *terms)[1:], axis=-1)
        # A copy of the anchor, as in broadcast data, would predict it whatever the fault.
        is_new = own.expected != own.expected[:, :1]
        weights = weights * (
            is_new & ~self._is_clamped(own.actual) & ~self._is_clamped(own.expected)
        )
        numbers = coefficients(features, own.actual - guess, weights)
        fitted = guess[:, 0] + (features[:, 0] * numbers).sum(axis=-1)
        if not self.evidence.is_complex:
            fitted = fitted.clip(*self.limits)
        # An error where the reference is zero counts against a factor. Other gaps are no evidence.
        known = np.isfinite(fitted) | (anchors.expected == 0)
        points, fitted = anchors if known.all() else anchors.where(known), fitted[known]
        is_tested = points.size >= max(6, anchors.size / 2)
        explained = self.evidence.explained_by(points, fitted, 0.5) if is_tested else None
        if explained is None:
            return _Fit(np.zeros(1, bool), 1, False, numbers, points)
        holds = bool(explained.mean() >= LEAST_SHARE)
        floor = self.evidence.rounding(np.maximum(np.abs(fitted), self.evidence.typical)) / 4
        left = np.median(np.fmax(np.abs(points.actual - fitted), floor) / np.abs(points.errors))
        return _Fit(
            explained, float(left) + 1e-9, holds, numbers[known][explained], points.where(explained)
        )


def _clamp_of(evidence: Evidence) -> tuple[float, float]:
    """The limits, as of a ReLU or a type, at which both sides pile up."""
    limits = [-math.inf, math.inf]
    sample = evidence.anywhere.finite()
    if not evidence.is_complex and len(np.unique(sample.expected)) > 32:
        for end, extreme in enumerate((np.min, np.max)):
            limit = extreme(sample.expected)
            piles = min(np.mean(side == limit) for side in (sample.actual, sample.expected))
            if limit == extreme(sample.actual) and piles > 0.01:
                limits[end] = float(limit)
    return limits[0], limits[1]


def by_groups(evidence: Evidence) -> Grouped | None:
    fitter = _Fitter(evidence)
    if (
        min(fitter.anchors.size, evidence.anywhere.size) < 8
        or len(np.unique(fitter.anchors.actual)) < 2
    ):
        return None
    models = _factor, _offset, _line
    tried = [run for axis in evidence.long_axes for run in _first_runs(evidence, axis)]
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
            return simpler or _in_words(evidence, models[k], runs, fit)
    return _crossed(fitter, evidence.long_axes, 1)


def _whole(evidence: Evidence, axis: int) -> _Run:
    return _Run(axis, evidence.job.actual.shape[axis])


def _first_runs(evidence: Evidence, axis: int) -> list[_Run]:
    """The whole axis, and short runs of which nearly any group's length is a multiple."""
    whole = _whole(evidence, axis)
    short = [x for x in (3, 5, 7) if whole.length % x == 0] + [4, 16]
    runs = [whole, *(_Run(axis, x) for x in short if x < whole.length)]
    if axis == evidence.long_axes[-1]:  # Channels may be interleaved.
        runs += [whole._replace(step=x) for x in (2, 3, 4) if whole.length >= 4 * x]
    return runs


def _with_largest_groups(
    fitter: _Fitter, model: _Model, fits: dict[_Run, _Fit]
) -> tuple[list[_Run], _Fit] | None:
    evidence, enough = fitter.evidence, 3 * min(fit.left for fit in fits.values())
    runs = []
    for axis in evidence.long_axes:
        whole = _whole(evidence, axis)
        good = [run for run, fit in fits.items() if run.axis == axis and fit.left <= enough]
        if strided := [run for run in good if run.length == whole.length]:
            runs.append(strided[0])
        elif good and (run := _grown(fitter, model, good, enough)):
            runs.append(run)
    for chosen in [runs] + [[run] for run in runs if len(runs) > 1]:
        if chosen and (fit := fitter.fits(fitter.anchors, chosen, model)[0]).holds:
            return chosen, fit
    return None


def _grown(fitter: _Fitter, model: _Model, short: list[_Run], enough: float) -> _Run | None:
    extent = _whole(fitter.evidence, short[0].axis).length
    anchors = fitter.anchors.where(np.arange(min(fitter.anchors.size, 64)))

    def share(run: _Run) -> float:
        fit = fitter.fits(anchors, [run], model)[0]
        return float(fit.explained.mean()) if fit.holds and fit.left <= enough else 0

    best, run = max((share(run), run) for run in short)
    least = max(best - 0.1, 0.5)
    for length in sorted({*divisors(extent), *(2**x for x in range(extent.bit_length()))}):
        if run.length < length < extent and length % run.length == 0:
            run = (
                run._replace(length=length) if share(run._replace(length=length)) >= least else run
            )
    # In smooth data any neighbours agree, but those across the edge of a true group do not.
    astride = fitter.fits(anchors, [run._replace(phase=run.length // 2)], model)[0]
    return None if astride.explained.mean() >= 0.7 else run


def _in_words(evidence: Evidence, model: _Model, runs: list[_Run], fit: _Fit) -> Grouped | None:
    factors, offsets = 1 + fit.numbers[:, 0], fit.numbers[:, -1]
    each = _each(evidence, runs)
    if not each or (model is not _offset and np.median(np.abs(factors)) < 1e-6):
        return None
    typical = np.median(fit.numbers, axis=0)
    terms = model(*[_Values(fit.points.actual, fit.points.expected)] * 2)[1]
    pooled = sum(number * term for number, term in zip(typical, terms, strict=True))
    is_uniform = np.quantile(np.abs(1 - pooled / fit.points.errors), 0.75) <= 5 * fit.left

    scaled = f"times a factor for {each}, {_range(factors, lambda x: factor_in_words(x, 3))}"
    offset = _range(offsets, "{:.3g}".format)
    if model is _line:
        words = f"{scaled}, plus an offset for each, {offset}"
        spread = np.abs(fit.numbers[:, 0]) * np.std(fit.points.expected)
        is_scaled = bool(np.median(spread) > np.median(np.abs(fit.points.errors)) / 3)
    else:
        is_scaled = model is _factor
        words = scaled if is_scaled else f"plus an offset for {each}, {offset}"
    kind, cause = ("scaled", _FACTOR_CAUSE) if is_scaled else ("offset", _OFFSET_CAUSE)
    if model is _line:
        cause = "wrong statistics or parameters in a normalisation or a quantization"
    finding = evidence.finding(kind, f"Actual is the reference {words}.", fit.explained, cause)
    return Grouped(finding, model is _line or max(x.length for x in runs) < 8, bool(is_uniform))


def _range(numbers: NDArray[Any], written: Callable[[Any], str]) -> str:
    if np.iscomplexobj(numbers):
        if np.abs(numbers.imag).max() > 1e-3 * np.abs(numbers).max():
            return f"such as {written(numbers[0])}"
        numbers = numbers.real
    low, high = written(numbers.min()), written(numbers.max())
    return f"which is {low} where it is wrong" if low == high else f"from {low} to {high}"


def _each(evidence: Evidence, runs: list[_Run]) -> str:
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


def _crossed(fitter: _Fitter, axes: list[int], most_left: float) -> Grouped | None:
    """One number along an axis and another across it, as when a vector takes the wrong axis."""
    evidence, rank = fitter.evidence, len(fitter.evidence.extents)
    axes = [axis for axis in axes if evidence.extents[axis] >= 4 and len(axes) > 1]
    models = _two_factors, _two_offsets, _factor_before_a_bias
    screened = [
        (fit.left * (3 if model is _factor_before_a_bias else 1), axis, model)
        for axis in axes
        for model, fit in zip(
            models, fitter.fits_across(fitter.few, _whole(evidence, axis), *models), strict=True
        )
        if fit.holds
    ]
    for _, axis, model in sorted(screened, key=lambda entry: entry[0])[:2]:
        fit = fitter.fits_across(fitter.anchors, _whole(evidence, axis), model)[0]
        if not fit.holds or fit.left > most_left:
            continue
        one = "each " + "".join(noun_for(axis, rank))
        other = _each(evidence, [_whole(evidence, axis)])
        if model is _factor_before_a_bias:
            kind, cause = "scaled", "a wrong epsilon or count in a normalisation that has a bias"
            words = (
                f"Apart from a bias for {one}, actual is the reference times a factor for {other}."
            )
        elif model is _two_factors:
            kind, cause = "scaled", "a vector of scales that is applied along the wrong axis"
            words = f"Actual is the reference times one factor for {other}, and another for {one}."
        else:
            kind, cause = (
                "offset",
                "a bias along the wrong axis, or zero points left out of a product",
            )
            words = f"Actual is the reference plus one offset for {other}, and another for {one}."
        return Grouped(evidence.finding(kind, words, fit.explained, cause), True, True)
    return None
