"""Sets of indices along one axis, each with its description length."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.wording import plural_of

_PERIODS = (*range(2, 33), 48, 64, 96, 128, 256, 512, 1024)
_MOST_RUNS_SHOWN = 6


class IndexSet(NamedTuple):
    """The indices in ``span`` that are in ``members``, modulo ``period``, where those are given."""

    span: range
    members: NDArray[Any] | None = None
    period: int | None = None
    cost: float = 0  # Description length: the log of the number of equally simple sets.

    def contains(self, indices: NDArray[Any]) -> NDArray[np.bool_]:
        inside = (indices >= self.span.start) & (indices < self.span.stop)
        if self.members is None:
            return inside
        places = indices % self.period if self.period else indices
        nearest = self.members.take(np.searchsorted(self.members, places), mode="clip")
        return np.asarray(inside & (nearest == places))

    @property
    def size(self) -> int:
        if self.members is None or self.period is None:
            return len(self.span if self.members is None else self.members)
        before, after = (
            (end - self.members - 1) // self.period for end in (self.span.start, self.span.stop)
        )
        return int((after - before).sum())

    def rest(self, axis: range) -> IndexSet:
        """The other indices of the axis."""
        if self.period is not None and self.members is not None:
            return IndexSet(axis, np.setdiff1d(np.arange(self.period), self.members), self.period)
        if self.members is not None:
            others = np.setdiff1d(np.arange(axis.start, axis.stop), self.members)
        else:
            others = np.r_[axis.start : self.span.start, self.span.stop : axis.stop]
        span = range(int(others[0]), int(others[-1]) + 1)
        return IndexSet(span) if len(span) == len(others) else IndexSet(axis, others)

    def draw(self, random: np.random.Generator, count: int) -> NDArray[Any]:
        anywhere = random.integers(self.span.start, self.span.stop, count)
        if self.members is None:
            return anywhere
        members = random.choice(self.members, count)
        if self.period is None:
            return members
        drawn: NDArray[Any] = anywhere - anywhere % self.period + members
        return drawn.clip(self.span.start, self.span.stop - 1)

    def words(self, axis: range, noun: str, of: str) -> str:
        """Such as "the last 3 columns (127 to 129)". ``of`` follows the noun."""
        plural = plural_of(noun)
        if self.members is not None and self.period:
            if len(self.members) == 1:
                first = self.span.start + int(self.members[0] - self.span.start) % self.period
                return f"one {noun} in every {self.period:,}{of}, from {first:,}"
            return f"{plural} {_listed(self.members)} of every {self.period:,}{of}"
        if self.members is not None:
            return f"{plural} {_listed(self.members)}{of}"
        first, last, count = self.span[0], self.span[-1], len(self.span)
        end = "last" if last == axis[-1] else "first" if first == axis[0] else None
        if count == 1:
            return f"the {end} {noun}{of} ({first:,})" if end else f"{noun} {first:,}{of}"
        if end:
            return f"the {end} {count:,} {plural}{of} ({first:,} to {last:,})"
        return f"{plural} {first:,} to {last:,}{of}"


class Axis(NamedTuple):
    number: int | None  # None for the flattened tensor.
    length: int  # In the tensor. A region may check only a part, the span.
    span: range
    sampled: NDArray[Any]  # The index of each mismatch in the sample.
    hit: NDArray[Any]
    counts: NDArray[Any]

    def share_in(self, place: IndexSet) -> float:
        return float(self.counts[place.contains(self.hit)].sum() / self.counts.sum())


Bound = tuple[Axis, IndexSet]


def is_narrow(bound: Bound) -> bool:
    return bound[1].size <= 0.9 * len(bound[0].span)


def log_choose(total: float, chosen: float) -> float:
    chosen = min(chosen, total)
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)


def covering(indices: NDArray[Any], axis: range) -> Iterator[IndexSet]:
    """Candidate supersets of the sorted indices: a range, an explicit list, and periodic sets."""
    first, last, naming = int(indices[0]), int(indices[-1]), math.log(len(axis))
    is_one_number = first == last or first == axis[0] or last == axis[-1]
    yield IndexSet(range(first, last + 1), cost=naming * (1 if is_one_number else 2))
    if len(indices) == last + 1 - first:
        return
    yield IndexSet(axis, indices, cost=naming + log_choose(len(axis), len(indices)))
    few = indices[:: 1 + len(indices) // 64]
    for period in {*_PERIODS, int(np.gcd.reduce(np.diff(indices)))} - {1}:
        # Among a few indices, some period fits by chance unless it recurs or divides the axis.
        recurs = period <= last - first and (len(axis) >= 4 * period or len(axis) % period == 0)
        recurs |= len(indices) >= 3 and last - first == period * (len(indices) - 1)
        if recurs and len(set((few % period).tolist())) < min(period, 60):
            members = np.unique(indices % period)
            if len(members) > 0.95 * period and len(indices) < len(axis) / 2:
                continue  # A sample of scattered indices.
            cost = 2 * math.log(period) + log_choose(period, len(members))
            yield IndexSet(axis, members, period, cost)


def _listed(members: NDArray[Any]) -> str:
    breaks = np.flatnonzero(np.diff(members) > 1) + 1
    runs = np.split(members, breaks[:_MOST_RUNS_SHOWN])
    texts = [f"{x[0]}" if len(x) == 1 else f"{x[0]} to {x[-1]}" for x in runs[:_MOST_RUNS_SHOWN]]
    if len(runs) > _MOST_RUNS_SHOWN:
        texts.append(f"{len(runs[-1]):,} more")
    return " and ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))
