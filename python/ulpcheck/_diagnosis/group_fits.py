"""Fits a few numbers to the group of each sampled mismatch.

The mismatch is predicted from other members of its group, so no fit can explain itself.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence, Flags, Points
from ulpcheck._diagnosis.gather import Indices
from ulpcheck._diagnosis.regression import coefficients

_MEMBERS = 12
_SCREENED, _CONFIRMED = 24, 256


class Run(NamedTuple):
    """Along an axis, a group has every ``step``-th of ``length`` indices."""

    axis: int
    length: int
    step: int = 1
    phase: int = 0


class Channel(NamedTuple):
    axis: int
    at: int


class Values(NamedTuple):
    """A row for each mismatch: its own values, and then those of its group's members."""

    actual: NDArray[Any]
    expected: NDArray[Any]

    @property
    def errors(self) -> NDArray[Any]:
        errors: NDArray[Any] = self.actual - self.expected
        return errors


# From the values, and those of a parallel line: a first guess, the features, and the weights.
Model = Callable[[Values, Values], tuple[NDArray[Any], list[Any], Any]]


def one_factor(own: Values, _: Values) -> tuple[NDArray[Any], list[Any], Any]:
    return own.expected, [own.expected], own.expected != 0


def one_offset(own: Values, _: Values) -> tuple[NDArray[Any], list[Any], Any]:
    return own.expected, [1], 1


def one_line(own: Values, _: Values) -> tuple[NDArray[Any], list[Any], Any]:
    return own.expected, [own.expected, 1], 1


def offset_for_each_sign(own: Values, _: Values) -> tuple[NDArray[Any], list[Any], Any]:
    is_negative = np.signbit(own.expected)  # A code of zero has the sign of its scale.
    return own.expected, [1], (is_negative == is_negative[:, :1]) & (own.expected != 0)


def two_factors(own: Values, other: Values) -> tuple[NDArray[Any], list[Any], Any]:
    guess, sizes = own.expected * other.actual / other.expected, np.abs(other.expected)
    return guess, [guess], np.minimum(sizes / np.fmax.reduce(sizes, axis=1, keepdims=True), 0.3)


def two_offsets(own: Values, other: Values) -> tuple[NDArray[Any], list[Any], Any]:
    return own.expected + other.errors, [1], 1


def factor_before_a_bias(own: Values, other: Values) -> tuple[NDArray[Any], list[Any], Any]:
    # If error = t * (expected - bias) in both lines, the bias drops out of their difference.
    return own.expected, [own.expected - other.expected, other.errors], 1


def outer_product(own: Values, other: Values) -> tuple[NDArray[Any], list[Any], Any]:
    return own.expected, [other.errors], 1


class Fit(NamedTuple):
    explained: Flags
    left: float  # The median share of an error that the fit leaves.
    holds: bool
    numbers: NDArray[Any]
    points: Points


class Fitter:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.limits, self.spared = _clamp_of(evidence), _spared_channel(evidence)
        wrong = evidence.wrong.finite()
        self.anchors = evidence.some(wrong.where(~self._is_clamped(wrong.expected)), _CONFIRMED)
        self.few = self.anchors.first(_SCREENED)
        self.has_enough = (
            min(self.anchors.size, evidence.anywhere.size) >= 8
            and len(np.unique(self.anchors.actual)) >= 2
        )

    def fits(self, anchors: Points, runs: list[Run], *models: Model) -> list[Fit]:
        own = self._read(self._members(anchors.indices, runs))
        return [self._fit(anchors, model, own, own) for model in models]

    def fits_across(
        self, anchors: Points, run: Run, *models: Model, batch: Sequence[int] = ()
    ) -> list[Fit]:
        """With a second line, drawn at random, that has the same places along the axis.

        On the axes in ``batch``, it also has the same index.
        """
        members = self._members(anchors.indices, [run])
        drawn = self.evidence.random.choice(self.evidence.anywhere.indices, anchors.size, axis=1)
        parallel = np.repeat(drawn[:, :, None], members.shape[2], axis=2)
        parallel[[run.axis, *batch]] = members[[run.axis, *batch]]
        own, other = self._read(members), self._read(parallel)
        other.actual[own.expected[:, 0] == other.expected[:, 0]] = np.nan
        return [self._fit(anchors, model, own, other) for model in models]

    def _members(self, anchors: Indices, runs: list[Run]) -> Indices:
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

    def _read(self, indices: Indices) -> Values:
        values = Values(*self.evidence.values_at(indices))
        if self.spared:
            values.actual[indices[self.spared.axis] == self.spared.at] = np.nan
        return values

    def _is_clamped(self, values: NDArray[Any]) -> Flags:
        return np.asarray((values == self.limits[0]) | (values == self.limits[1]))

    def _fit(self, anchors: Points, model: Model, own: Values, other: Values) -> Fit:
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
            return Fit(np.zeros(1, bool), 1, False, numbers, points)
        holds = bool(explained.mean() >= LEAST_SHARE)
        floor = self.evidence.rounding(np.maximum(np.abs(fitted), self.evidence.typical)) / 4
        left = np.median(np.fmax(np.abs(points.actual - fitted), floor) / np.abs(points.errors))
        return Fit(
            explained, float(left) + 1e-9, holds, numbers[known][explained], points.where(explained)
        )


def _spared_channel(evidence: Evidence) -> Channel | None:
    """One of a few channels that is right while the others are mostly wrong, as alpha may be."""
    for axis, counts in enumerate(evidence.counts):
        if counts is not None and 4 <= len(counts) <= 8:
            least, next_least = np.sort(counts)[:2]
            if least == 0 and next_least * len(counts) > 0.5 * math.prod(evidence.extents):
                return Channel(axis, evidence.box[axis].start + int(counts.argmin()))
    return None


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
