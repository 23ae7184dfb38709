"""Hypotheses that the error comes from other elements: an earlier slice, or the gradient."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence, Points
from ulpcheck._diagnosis.gather import unravel
from ulpcheck._diagnosis.regression import coefficients, correlation, rms
from ulpcheck._diagnosis.wording import noun_for
from ulpcheck._results.records import Finding

_USUAL_DISTANCES = *range(1, 9), 16, 32, 64, 128, 256
_STENCIL = np.array([-2, -1, 1, 2])


def accumulated(evidence: Evidence) -> Iterator[Finding]:
    shape, wrong = evidence.job.actual.shape, evidence.wrong.finite()
    if wrong.size < 8 or not evidence.may_have_moved or len(np.unique(wrong.errors)) < 4:
        return
    if np.mean(wrong.expected == 0) > 0.8:  # With nothing to add to, equal slices are mere copies.
        return
    first = int(np.ravel_multi_index(tuple(evidence.wrong.indices[:, 0]), shape))
    steps: dict[int, tuple[int, int]] = {}  # By distance in the flattened tensor.
    for axis in evidence.long_axes:
        stride = math.prod(shape[axis + 1 :])
        for by in first // stride, *_USUAL_DISTANCES:  # The first slices have nothing before them.
            if 0 < by * stride <= first + stride * (by == 1):
                steps.setdefault(by * stride, (axis, by))
    if not steps:
        return

    def earlier(points: Points, distances: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        flat = np.ravel_multi_index(tuple(points.indices), shape) - distances[:, None]
        sides = evidence.values_at(unravel(flat.clip(min=0), shape))
        return np.where(flat < 0, 0, sides[0]), np.where(flat < 0, 0, sides[1])

    trial, distances = evidence.some(wrong, 32), np.array(list(steps))
    added = np.vstack(earlier(trial, distances))
    factors = coefficients(added[..., None], np.broadcast_to(trial.errors, added.shape))
    left = np.fmin(np.abs(1 - factors * added / trial.errors), 1).mean(axis=1)
    best = int(np.argmin(left))
    if left[best] > 1 / 3:
        return
    side, distance = best // len(distances), distances[best % len(distances)]
    factor = 1 if abs(factors[best, 0] - 1) < 0.02 else factors[best, 0]
    fitted = wrong.expected + factor * earlier(wrong, np.array([distance]))[side][0]
    explained = evidence.explained_by(wrong, fitted, LEAST_SHARE)
    # Where the slices are much alike, any of them stands in for a bias.
    if explained is not None and abs(correlation(wrong.errors, fitted - wrong.expected)) > 0.5:
        axis, by = steps[distance]
        noun, of = noun_for(axis, len(shape))
        what = f"{noun} i - {by:,} of {('actual', 'the reference')[side]}"
        times = "" if factor == 1 else f", times {factor:.3g}"
        claim = f"Each {noun} i{of} also holds {what}{times}."
        cause = "an accumulator or a buffer that is not cleared between uses"
        if np.real(factor) < 0:
            times = "" if abs(factor + 1) < 0.002 else f", times {-factor:.3g}"
            claim = f"Each {noun} i{of} lacks {what}{times}."
            cause = (
                "a running sum, a recurrence or a carry that is left out, or an extra difference"
            )
        yield evidence.finding_among_numbers("accumulated", claim, explained, cause)


class Drift(NamedTuple):
    finding: Finding
    left: float  # The share of the errors' energy that it does not explain.


def _slopes_at(evidence: Evidence, wrong: Points, axes: list[int]) -> tuple[Points, NDArray[Any]]:
    """The points away from the edges, and their features. Two for each axis, the slopes, lead."""
    slopes, others, wide_slopes = [], [], []
    for axis in axes:
        around = np.repeat(wrong.indices[:, None], len(_STENCIL), axis=1)
        around[axis] += _STENCIL[:, None]
        far_before, before, after, far_after = evidence.references_at(around) - wrong.expected
        cut = evidence.box[axis]
        position = (wrong.indices[axis] - cut.start) / (cut.stop - cut.start - 1)
        slope = (after - before) / 2
        slopes += [slope * (1 - position), slope * position]
        # Interpolation also smooths, and a wide filter reaches further.
        others += [before + after, far_before + far_after]
        wide_slopes.append((far_after - far_before) / 4 - slope)
    features = np.column_stack(slopes + others + wide_slopes)
    inner = np.isfinite(features).all(axis=1)
    return wrong.where(inner), features[inner]


def _fit(wrong: Points, features: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], float]:
    """The coefficients, what they leave of each error, and the share of the energy in that."""
    numbers = coefficients(features, wrong.errors)
    left = np.abs(wrong.errors - features @ numbers)
    return numbers, left, float(np.linalg.norm(left) / np.linalg.norm(wrong.errors)) ** 2


def _would_fail_what_passes(
    evidence: Evidence, wrong: Points, axes: list[int], numbers: NDArray[Any]
) -> bool:
    """A shift spares an element, beside a mismatch or anywhere, only where the slope is small."""
    beside = wrong.first(128).indices
    beside[axes[-1]] = np.maximum(beside[axes[-1]] - 1, evidence.box[axes[-1]].start)
    for points in evidence.at(beside), evidence.anywhere:
        passing = points.where(~points.failed).first(128)
        if passing.size >= 24:
            features = _slopes_at(evidence, passing, axes)[1]
            if rms(features[:, : len(numbers)] @ numbers) > 0.7 * rms(wrong.errors):
                return True
    return False


def shifted_by_a_fraction(evidence: Evidence) -> Drift | None:
    """Fits the error to the slopes of the reference, with a shift that may grow along each axis."""
    axes = [axis for axis in evidence.long_axes if evidence.extents[axis] >= 8]
    wrong = evidence.some(evidence.wrong.finite(), 1024)
    if not axes or wrong.size < 32 * len(axes) or evidence.failing < 0.02:
        return None
    few, features = _slopes_at(evidence, wrong.first(192), axes)  # In a file, each is a read.
    if few.size > features.shape[1] and _fit(few, features)[2] > 0.7:
        return None
    wrong, features = _slopes_at(evidence, wrong, axes)
    if wrong.size < 6 * features.shape[1]:
        return None

    slopes = 2 * len(axes)
    # In a pure tone the two slopes are in proportion, and a fit may trade one for the other.
    narrow_features = features[:, : -len(axes)]
    fit, narrow_fit = _fit(wrong, features), _fit(wrong, narrow_features)
    if narrow_fit[2] <= 1.1 * fit[2] + 0.001:
        features, fit = narrow_features, narrow_fit
    numbers, left, energy = fit
    if not (energy <= 0.3 and 2 * energy <= _fit(wrong, features[:, slopes:])[2]):
        return None
    if energy > 0.02 and wrong.size < 16 * features.shape[1]:  # So many numbers fit a few errors.
        return None
    shifts = -numbers[:slopes].real.reshape(-1, 2)
    largest, explained = np.abs(shifts).max(), left <= np.abs(wrong.errors) / 2
    is_real = np.abs(numbers[:slopes].imag).max() <= largest / 4
    if not (0.01 <= largest <= 8 and is_real and explained.mean() >= 0.5):
        return None
    if _would_fail_what_passes(evidence, wrong, axes, numbers):
        return None
    moves = [
        f"by about {(start + end) / 2:+.2g} along axis {axis}"
        if abs(start - end) < largest / 3
        else f"by about {round(start, 2) + 0:+.2f} at the start of axis {axis} "
        f"to {round(end, 2) + 0:+.2f} at its end"
        for axis, (start, end) in zip(axes, shifts, strict=True)
        if max(abs(start), abs(end)) >= largest / 5
    ]
    claim = (
        f"The error follows the reference's slope: the values are displaced {' and '.join(moves)}."
    )
    cause = "a half-pixel offset, align_corners, or a wrong delay or sample rate"
    return Drift(evidence.finding_among_numbers("shifted", claim, explained, cause), energy)
