"""Hypotheses that each wrong value is a simple function of its reference."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.formats import TYPES
from ulpcheck._base.tensors import InMemory
from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence, Flags, Points
from ulpcheck._diagnosis.gather import median
from ulpcheck._results.records import Finding


def zeros(evidence: Evidence) -> Iterator[Finding]:
    if (explained := evidence.wrong.actual == 0).mean() >= LEAST_SHARE:
        yield evidence.finding("zeros", "Actual is zero, as if it was never written.", explained)


def nonfinite(evidence: Evidence) -> Iterator[Finding]:
    actual = evidence.wrong.actual
    if (explained := ~np.isfinite(actual)).mean() < LEAST_SHARE:
        return
    nans = np.isnan(actual[explained])
    what = "NaN" if nans.all() else "NaN or infinite" if nans.any() else "infinite"
    if (np.abs(evidence.wrong.expected[explained]) > evidence.format.max).all():
        what += f" where the reference is beyond the range of {evidence.format.name}"
    yield evidence.finding("nonfinite", f"Actual is {what}.", explained)


def byte_swapped(evidence: Evidence) -> Iterator[Finding]:
    width = evidence.job.actual.type.format.bytes
    if width == 1 or evidence.mismatches < 2:
        return

    def fits(points: Points) -> Flags:
        stored = points.stored.array
        swapped = np.ascontiguousarray(stored).view(f"u{width}").byteswap().view(stored.dtype)
        reference = InMemory(points.expected, TYPES[points.expected.dtype.name])
        if evidence.job.expected.type == points.stored.type and points.stored.values() is stored:
            reference = InMemory(points.expected.astype(stored.dtype), points.stored.type)
        tensor = InMemory(swapped, points.stored.type)
        error = np.abs(tensor.values().astype(points.actual.dtype) - points.expected)
        is_near = error < 1e-3 * np.abs(points.expected)
        return np.asarray(evidence.passes(tensor, reference, points.bounds) | is_near)

    explained = fits(evidence.wrong)
    if explained.mean() >= LEAST_SHARE and evidence.spares_the_rest(fits(evidence.anywhere)):
        claim = f"The {width} bytes of each number are in reverse order."
        yield evidence.finding("byte_swapped", claim, explained)


def saturated(evidence: Evidence) -> Iterator[Finding]:
    actual, expected = evidence.wrong.actual, evidence.wrong.expected
    if np.iscomplexobj(actual) or np.iscomplexobj(expected):
        return
    seen = np.append(actual, evidence.anywhere.actual)
    seen = np.unique(seen[np.isfinite(seen)])
    if len(seen) < 3:
        return
    low = (actual == seen[0]) & (expected < actual)
    high = (actual == seen[-1]) & (expected > actual)
    explained = low | high
    is_telling = np.count_nonzero(explained) > 1 or np.abs(actual[0]) == evidence.format.max
    if explained.mean() >= LEAST_SHARE and is_telling:
        limits = " and from ".join(
            f"{side} at {limit:.9g}"
            for side, limit, hit in (("below", seen[0], low), ("above", seen[-1], high))
            if hit.any()
        )
        claim = f"Actual is clamped from {limits}, and the reference goes beyond."
        yield evidence.finding("saturated", claim, explained)


def scaled_or_offset(evidence: Evidence, everywhere: bool) -> Iterator[Finding]:
    wrong = evidence.wrong
    usable = np.isfinite(wrong.actual) & np.isfinite(wrong.expected)
    actual, expected = wrong.actual[usable], wrong.expected[usable]
    if len(actual) < 3:
        return
    subject = "Actual is" if everywhere else "There, actual is"
    candidates: list[tuple[str, str, Callable[[NDArray[Any]], NDArray[Any]]]] = []
    if np.count_nonzero(expected) and actual.any():
        sizes = np.abs(expected)
        large = sizes >= median(sizes[sizes > 0])
        factor = _typical(actual[large] / expected[large])
        claim = f"{subject} the reference times {factor:.6g}."
        candidates.append(("scaled", claim, lambda x: factor * x))
    if len(np.unique(actual)) > 1 or actual[0] != 0:
        offset = _typical(actual - expected)
        claim = f"{subject} the reference plus {offset:.6g}."
        candidates.append(("offset", claim, lambda x: x + offset))

    def fits(points: Points, predicted: NDArray[Any]) -> Flags:
        found = evidence.fits(points, predicted)
        if not evidence.format.is_float:
            found |= np.abs(points.actual - predicted) < 0.99
        return found

    found = []
    for kind, claim, predict in candidates:
        explained = fits(wrong, predict(wrong.expected))
        left = np.abs(actual - predict(expected)).clip(max=np.abs(actual - expected)).mean()
        if explained.mean() < 0.9 or not left <= np.abs(actual - expected).mean() / 3:
            continue
        rest = fits(evidence.anywhere, predict(evidence.anywhere.expected))
        if not everywhere or evidence.spares_the_rest(rest):
            found.append((left, evidence.finding(kind, claim, explained)))
    found.sort(key=lambda entry: entry[0])
    # With a constant reference, a scale and an offset are indistinguishable, so report both.
    yield from (finding for _, finding in found[: 2 if len(np.unique(expected)) == 1 else 1])


def _typical(values: NDArray[Any]) -> Any:
    """The interquartile mean: robust to outliers, while rounding errors average out."""
    if np.iscomplexobj(values):
        return complex(_typical(values.real), _typical(values.imag))
    middle = np.sort(values)[len(values) // 4 : len(values) - len(values) // 4]
    return float(middle.mean())
