"""Data for testing hypotheses: mismatch counts per axis, and samples of elements."""

from __future__ import annotations

import copy
import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._base.formats import ulps_at
from ulpcheck._base.tensors import InMemory, Tensor, extents_of
from ulpcheck._diagnosis.gather import Indices, median, numbers, take, tensor_of, unravel
from ulpcheck._diagnosis.regression import correlation
from ulpcheck._engine.job import Job
from ulpcheck._engine.marks import marked_pieces
from ulpcheck._engine.run import run
from ulpcheck._results.records import Finding

Flags = NDArray[np.bool_]

SAMPLE = 2048
LEAST_SHARE = 0.8  # The fraction of the mismatches that a finding must explain.

_LONGEST_COUNTED_AXIS = 2**17
_SMALL = 2**18
_LONG_ROW = 1024
_POOL = 2**15
_TRIAL_POINTS = 12
_SHORT_PERIOD = 16


class Points(NamedTuple):
    indices: Indices
    stored: InMemory  # The tensor under test, in its own type.
    actual: NDArray[Any]
    expected: NDArray[Any]
    bounds: tuple[Tensor, ...]  # The entries of the rule's bounds at these elements.
    failed: Flags

    def where(self, chosen: NDArray[Any]) -> Points:
        def cut(tensor: Tensor) -> InMemory:
            return InMemory(tensor.in_memory().array[chosen], tensor.type)

        return Points(
            self.indices[:, chosen],
            cut(self.stored),
            self.actual[chosen],
            self.expected[chosen],
            tuple(map(cut, self.bounds)),
            self.failed[chosen],
        )

    @property
    def size(self) -> int:
        return len(self.failed)

    @property
    def errors(self) -> NDArray[Any]:
        errors: NDArray[Any] = self.actual - self.expected
        return errors

    def are_spread(self) -> bool:
        """False for references as alike as packed words, which any line fits roughly."""
        sizes = np.abs(self.expected)
        return bool(np.ptp(sizes) > 1e-4 * median(sizes))

    def first(self, count: int) -> Points:
        return self.where(np.arange(min(self.size, count)))

    def finite(self) -> Points:
        return self.where(np.isfinite(self.errors))


class Evidence:
    """``wrong`` is a sample of the mismatches, and ``anywhere`` one of all selected elements."""

    def __init__(self, job: Job) -> None:
        job = job.with_rule(job.rule)
        if math.prod(job.actual.shape) <= _SMALL:
            job = job.map_tensors(lambda tensor: tensor.in_memory())
        if not job.actual.shape:
            job = job.map_tensors(lambda x: x.in_memory().broadcast_to((1,)))._replace(region=None)
        self.job, self.box, self.format = job, job.box(), job.under_test.format
        self.extents = extents_of(self.box)
        self.corner = np.array([cut.start for cut in self.box], np.int64)[:, None]
        self.random = np.random.default_rng(0)

        self.mismatches = 0
        # Mismatches per index of each axis, relative to the corner. None if the axis is too long.
        self.counts = [
            np.zeros(n, np.int64) if n <= _LONGEST_COUNTED_AXIS else None for n in self.extents
        ]
        wrong = self._mark()
        if not self.mismatches:
            return

        size = math.prod(self.extents)
        both = self.at(np.hstack([wrong, self._uniform(SAMPLE)]))
        is_first = np.arange(len(both.failed)) < wrong.shape[1]
        self.wrong, self.anywhere = both.where(is_first), both.where(~is_first)
        if not self.anywhere.size:  # A mask may leave out all that was drawn.
            self.anywhere = self.wrong.first(1)
        self.weight = size / min(size, SAMPLE)  # Elements represented by each point of `anywhere`.
        self.failing = self.mismatches / size
        self.long_axes = [axis for axis, extent in enumerate(self.extents) if extent > 1]
        self.is_complex = job.actual.type.is_complex or job.expected.type.is_complex

    @functools.cached_property
    def pool(self) -> Points:
        """A larger sample of all the selected elements."""
        return self.at(self._uniform(_POOL))

    @functools.cached_property
    def trial(self) -> Points:
        """A few mismatches, with distinct values if there are enough, to rank many candidates."""
        return self.varied(self.wrong)

    @functools.cached_property
    def typical(self) -> float:
        """The median size of the references that are not zero."""
        sizes = np.abs(self.anywhere.expected)
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        return median(sizes) if len(sizes) else 0.0

    @functools.cached_property
    def may_have_moved(self) -> bool:
        """False if the wrong values are all equal: one value, such as zero, recurs by chance."""
        return bool(self.job.expected.shape) and len(np.unique(self.wrong.actual)) > 1

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the largest finite value of the format under test."""
        if self.format.is_float:
            return -self.format.max, self.format.max
        least = -(2.0 ** (self.format.bits - 1)) * self.format.name.startswith("int")
        return least, least + 2.0**self.format.bits - 1

    @property
    def has_integers(self) -> bool:
        return not (self.format.is_float or self.is_complex)

    @functools.cached_property
    def is_running_sum(self) -> bool:
        """True if the references grow steadily along an axis."""
        points = self.anywhere.finite()
        return points.size >= 16 and any(
            correlation(points.indices[axis], points.expected.real) > 0.99
            and self.extents[axis] > 8
            for axis in self.long_axes
        )

    @functools.cached_property
    def has_a_short_period(self) -> bool:
        """True if the references repeat along the last long axis. Many pitches then fit a shift."""
        points = self.anywhere.first(64)
        if not 1 < len(np.unique(self.anywhere.expected)) <= _SHORT_PERIOD or not self.long_axes:
            return False
        further = np.repeat(points.indices[:, None], _SHORT_PERIOD, axis=1)
        further[self.long_axes[-1]] += np.arange(1, _SHORT_PERIOD + 1)[:, None]
        found = self.references_at(further)
        repeats = (found == points.expected).sum(axis=1)
        return bool(np.any((repeats == np.isfinite(found).sum(axis=1)) & (repeats >= 48)))

    def of_real_parts(self) -> Evidence:
        """For hypotheses that read only the samples' numbers: each mismatch by its worse part."""

        def real(points: Points) -> Points:
            is_worse = np.abs(points.errors.imag) > np.abs(points.errors.real)
            actual, expected = (
                np.where(is_worse, x.imag, x.real) for x in (points.actual, points.expected)
            )
            return points._replace(actual=actual, expected=expected)

        parts = copy.copy(self)
        parts.wrong, parts.anywhere = real(self.wrong), real(self.anywhere)
        return parts

    def of_a_part(self) -> Evidence:
        """For hypotheses about the place of the mismatches, which need not fit other elements."""
        part = copy.copy(self)
        part.weight = 0
        return part

    def varied(self, points: Points) -> Points:
        _, distinct = np.unique(points.actual, return_index=True)
        chosen = distinct if len(distinct) >= _TRIAL_POINTS else np.arange(points.size)
        return points.where(self.random.permutation(chosen)[:_TRIAL_POINTS])

    def some(self, points: Points, count: int) -> Points:
        return points.where(self.random.permutation(points.size)[:count])

    def at(self, indices: Indices) -> Points:
        stored, reference = take(self.job.actual, indices), take(self.job.expected, indices)
        bounds = tuple(take(tensor, indices) for tensor in self.job.bounds)
        failed = ~self.passes(stored, reference, bounds) & self.selects(indices)
        return Points(indices, stored, numbers(stored), numbers(reference), bounds, failed)

    def values_at(self, indices: Indices) -> tuple[NDArray[Any], NDArray[Any]]:
        """Both sides, in the shape of ``indices[0]``. They are NaN where nothing is checked."""
        actual, expected = self._checked_values(indices, self.job.actual, self.job.expected)
        return actual, expected

    def references_at(self, indices: Indices) -> NDArray[Any]:
        return self._checked_values(indices, self.job.expected)[0]

    def _checked_values(self, indices: Indices, *sides: Tensor) -> list[NDArray[Any]]:
        flat = indices.reshape(len(indices), -1)
        inside = flat.clip(self.corner, self.corner + np.array(self.extents)[:, None] - 1)
        is_checked = (inside == flat).all(axis=0) & self.selects(inside)
        return [
            np.where(is_checked, numbers(take(side, inside)), np.nan).reshape(indices.shape[1:])
            for side in sides
        ]

    def rounding(self, values: Any) -> NDArray[Any]:
        """One ULP at these values, of the coarser side."""
        reference = self.job.expected.type.format
        own = ulps_at(self.format, values)
        return np.maximum(own, ulps_at(reference, values)) if reference.is_float else own

    def selects(self, indices: Indices) -> Flags:
        selected = np.ones(indices.shape[1], bool)
        for mask, selects_zeros in self.job.selectors:
            selected &= (numbers(take(mask, indices)) == 0) == selects_zeros
        return selected

    def passes(self, stored: InMemory, reference: InMemory, bounds: tuple[Tensor, ...]) -> Flags:
        marks = np.zeros(stored.shape, bool)
        job = Job(stored, reference, self.job.rule, self.job.under_test, bounds=bounds, marks=marks)
        try:
            run(job._replace(goal=_core.Goal.mismatches, threads=1))
        except (TypeError, ValueError):  # The rule may not apply to a prediction's type or values.
            marks[:] = True
        return np.asarray(~marks)

    def fits(self, points: Points, predicted: NDArray[Any] | InMemory) -> Flags:
        """Where a prediction meets the rule, or is off by no more than rounding."""
        if not isinstance(predicted, InMemory):
            predicted = tensor_of(predicted)
        fits = self.passes(points.stored, predicted, points.bounds)
        guess, error = numbers(predicted), np.abs(points.errors)
        left = np.abs(points.actual - guess)
        if self.format.is_float:
            noise = np.nan_to_num(np.where(points.failed, _signal(points) / 64, error), posinf=0)
            fits |= np.isfinite(guess) & (left <= np.maximum(ulps_at(self.format, guess), noise))
        return np.asarray(fits & ~(points.failed & (left > error / 2)))

    def follows(self, points: Points, fitted: NDArray[Any]) -> Flags:
        """Like :meth:`fits`, for a prediction with fitted numbers.

        To meet the rule is not enough here, as any small change mends a narrow miss.
        """
        passes = self.passes(points.stored, tensor_of(fitted), points.bounds)
        left, error = np.abs(points.actual - fitted), np.abs(points.errors)
        step = self.rounding(fitted)
        signal = _signal(points, step)
        unit = step * (1 if self.format.is_float else 0.99)
        noise = 4 * self.rounding(np.maximum(np.abs(fitted), self.typical))
        follows: Flags = np.isfinite(left) & (left <= np.maximum(unit, signal / 32))
        follows |= passes & (left <= np.maximum(noise, signal / 6))
        return np.asarray(follows | (~points.failed & (passes | ~(left > error))))

    def explained_by(
        self, points: Points, fitted: NDArray[Any], least: float = 0.9
    ) -> Flags | None:
        """The mismatches that follow a prediction, if enough do and little error is left."""
        if not (points.size and misfit(points, fitted) <= 1 / 3):
            return None
        # Where the references are much alike, a line passes near a constant too.
        centre, left = median(points.actual.real), np.abs((points.actual - fitted).real)
        spread = np.abs(points.actual.real - centre)
        if (
            not self.is_complex
            and np.mean((spread <= left) & (left > self.rounding(fitted) / 2)) > 0.6
        ):
            return None
        explained = self.follows(points, fitted)
        return explained if explained.mean() >= least else None

    def spares_the_rest(self, fits: Flags) -> bool:
        """True if a prediction also fits nearly all the passing elements of ``anywhere``."""
        broken = int(np.count_nonzero(~fits & ~self.anywhere.failed))
        return bool(self.weight * broken <= 0.02 * self.mismatches)

    def finding(
        self, kind: str, claim: str, explained: Flags, cause: str, finite: float = 1
    ) -> Finding:
        count, total = int(np.count_nonzero(explained)), len(explained)
        caveat = " Only finite ones were tested." if finite < 1 else ""
        text = f"{claim} That explains {self.how_many(count, total)}.{caveat} Usual cause: {cause}."
        return Finding(kind, text, count / total * finite)

    def finding_among_numbers(self, kind: str, claim: str, explained: Flags, cause: str) -> Finding:
        """For a hypothesis that was tested only on the finite mismatches."""
        finite = np.count_nonzero(np.isfinite(self.wrong.errors)) / self.wrong.size
        return self.finding(kind, claim, explained, cause, float(finite))

    def how_many(self, count: int, total: int) -> str:
        noun = "sampled mismatches" if total < self.mismatches else "mismatches"
        if count == total:
            return "the mismatch" if total == 1 else f"all {total:,} {noun}"
        share = f"{min(100 * count / total, 99):.0f}%" if 100 * count >= total else "under 1%"
        return f"{count:,} of the {total:,} {noun} ({share})"

    def _uniform(self, count: int) -> Indices:
        size = math.prod(self.extents)
        drawn = self.random.choice(size, min(size, count), replace=False)
        indices = self.corner + unravel(drawn, self.extents)
        return indices[:, self.selects(indices)]

    def _mark(self) -> Indices:
        """Count the mismatches, and sample them uniformly, always including the first and last."""
        drawn, keys = np.empty(0, np.int64), np.empty(0)
        first, last = math.prod(self.extents), -1
        for box, marks, count in marked_pieces(self.job):
            self.mismatches += count
            start = np.array([cut.start for cut in box])[:, None] - self.corner
            self._count(marks, start[:, 0].tolist())

            # Bottom-k reservoir sampling across pieces. Only keys below `highest` are generated.
            highest = keys.max() if len(keys) == SAMPLE else 1.0
            highest = min(highest, 1.25 * SAMPLE / count)
            found = self._draw(marks.ravel(), count, self.random.binomial(count, highest))
            flat = np.ravel_multi_index(tuple(unravel(found, marks.shape) + start), self.extents)
            first, last = min(first, flat[0]), max(last, flat[1])
            drawn = np.append(drawn, flat[2:])
            keys = np.append(keys, self.random.uniform(0, highest, len(flat) - 2))
            kept = np.argsort(keys)[:SAMPLE]
            drawn, keys = drawn[kept], keys[kept]
        ends = np.array([first, last] if self.mismatches else [], np.int64)
        inner = drawn[~np.isin(drawn, ends)][: SAMPLE - 2]
        return self.corner + unravel(np.union1d(ends, inner), self.extents)

    def _draw(self, marks: Flags, count: int, wanted: int) -> NDArray[Any]:
        """Flat indices of the first mark, the last, and about ``wanted`` random ones."""
        if count <= len(marks) // 32 or len(marks) <= _SMALL:
            marked = np.flatnonzero(marks)
            return np.append(marked[[0, -1]], self.random.choice(marked, wanted, replace=False))
        tries = np.unique(self.random.integers(0, len(marks), wanted * len(marks) // count))
        return np.append([int(marks.argmax()), marks.tobytes().rfind(1)], tries[marks[tries]])

    def _count(self, marks: Flags, start: list[int]) -> None:
        def add(part: NDArray[Any], axes: range) -> None:
            if all(self.counts[axis] is None for axis in axes):
                return
            if len(axes) == 1:
                counts = self.counts[axes[0]]
                assert counts is not None
                counts[start[axes[0]] :][: part.size] += part.ravel()
                return
            # Split the axes into two balanced groups, so partial sums are small and rows long.
            sizes = [math.prod(marks.shape[axes[0] : cut]) for cut in axes[1:]]
            cut = 1 + min(range(len(sizes)), key=lambda i: sizes[i] + part.size // sizes[i])
            table = part.reshape(sizes[cut - 1], -1)
            for summed, kept in (1, axes[:cut]), (0, axes[cut:]):
                if any(self.counts[axis] is not None for axis in kept):
                    add(_sum(table, summed), kept)

        add(marks.view(np.uint8), range(marks.ndim))


def _signal(points: Points, floor: Any = 0) -> NDArray[Any]:
    """The errors, or less: if actual is tiny, any tiny prediction removes nearly all of them."""
    sizes = np.abs(points.actual)
    most = np.maximum(sizes, median(sizes) if points.size else 0) + floor
    return np.asarray(np.fmin(np.abs(points.errors), most))


def misfit(points: Points, fitted: NDArray[Any]) -> float:
    """The mean share of each error that a prediction leaves."""
    return float(np.fmin(np.abs((points.actual - fitted) / points.errors), 1).mean())


def _sum(table: NDArray[Any], axis: int) -> NDArray[Any]:
    rows, columns = table.shape
    fold = _LONG_ROW // columns
    if axis == 0 and 1 < fold < rows:  # NumPy is slow over short rows.
        folded = _sum(table[rows % fold :].reshape(-1, fold * columns), 0).reshape(fold, columns)
        return np.asarray(folded.sum(0, np.uint32) + table[: rows % fold].sum(0, np.uint32))
    is_small = table.itemsize == 1 and table.shape[axis] < 2**16
    return np.asarray(table.sum(axis, np.uint16 if is_small else np.uint32))
