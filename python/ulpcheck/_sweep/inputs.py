"""Chooses the inputs of a sweep: all of them, or edges, a sample and a search."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ulpcheck._sweep.domain import Domain, Span
from ulpcheck._sweep.native import Batch, Grid, Survey

Points = NDArray[np.uint64]  # Two ordinals in each row. The second is 0 for one argument.
Stage = Iterable[Callable[[], Batch]]  # Each batch is made by the thread that runs it.

# A batch and its results fit in a core's cache. Listed inputs take more room than a run does.
RUN_BATCH, SMALL_BATCH = 2**16, 2**12
_SAMPLE_BATCH = 2**15

_SPREAD = np.uint64(0x9E3779B97F4A7C14)  # Makes one key of two ordinals.

_ROUNDS, _MOST_SEARCHED = 16, 2**19
_FIRST_SEEDS, _LAST_SEEDS = 64, 4

# Most bit patterns are tiny or huge. Half the samples go to the 20 binades below this, or below
# the end of the domain.
_EVERYDAY_TOP, _EVERYDAY_DEPTH = 2.0**10, 2.0**-20


class EveryInput:
    seed = None

    def __init__(self, domain: Domain) -> None:
        self.domain, self.planned = domain, domain.size
        self._grid = Grid([(*span, 1) for span in domain.spans], 0)

    def first_batch(self) -> Batch:
        """Its results give the type that the later stages are set up for."""
        return Batch(self.domain.line, self._grid, 0, min(self.planned, SMALL_BATCH))

    def stages(self, survey: Survey, batch_size: int) -> Iterator[Stage]:
        """Each stage may use what the survey has found in those before it."""
        columns = self.domain.spans[1].size if self.domain.arity == 2 else 1
        if columns > 1:  # Each row of pairs is accounted for by itself.
            batch_size = min(batch_size, 1024 * columns)
        yield _batches_of_grid(self.domain, self._grid, SMALL_BATCH, batch_size)


class Sample:
    def __init__(self, domain: Domain, samples: int, seed: int) -> None:
        self.domain, self.seed = domain, seed
        self._random = np.random.default_rng(seed)
        self._per_round = min(samples // 4, _MOST_SEARCHED) // _ROUNDS
        counts = _cells_by_argument(domain.spans, samples - _ROUNDS * self._per_round)
        self._strata = [_strata(domain, *x) for x in enumerate(counts)]
        self._grids = [
            Grid(spans, int(self._random.integers(2**63)))
            for spans in itertools.product(*self._strata)
        ]
        self._tried = np.empty(0, np.uint64)
        self._edges = self._untried(_edge_points(domain, self._random))
        self.planned = len(self._edges) + _ROUNDS * self._per_round
        self.planned += sum(grid.size for grid in self._grids)

    def first_batch(self) -> Batch:
        return Batch(self.domain.line, self._grids[0], 0, min(self._grids[0].size, SMALL_BATCH))

    def stages(self, survey: Survey, batch_size: int) -> Iterator[Stage]:
        yield self._batches_of(self._edges)
        size = min(batch_size, _SAMPLE_BATCH // self.domain.arity)
        yield itertools.chain.from_iterable(
            _batches_of_grid(self.domain, grid, 0 if number else SMALL_BATCH, size)
            for number, grid in enumerate(self._grids)
        )
        for progress in np.linspace(0, 1, _ROUNDS if self._per_round else 0).tolist():
            count = round(_FIRST_SEEDS * (_LAST_SEEDS / _FIRST_SEEDS) ** progress)
            if seeds := _most_promising(survey, self.domain.arity, count)[: self._per_round]:
                near = [self._near(x, self._per_round // len(seeds), progress) for x in seeds]
                yield self._batches_of(self._untried(np.concatenate(near)))

    def _near(self, seed: Sequence[int], count: int, progress: float) -> Points:
        """The reach shrinks from a few cells of the sample to the seed's very neighbours."""
        points = np.zeros((count, 2), np.uint64)
        for argument, (first, last) in enumerate(self.domain.spans):
            centre = seed[argument]
            cell = next(step for _, end, step in self._strata[argument] if centre <= end)
            least = count ** (1 / self.domain.arity)
            reach = math.ceil(least * max(2 * cell / least, 1) ** (1 - progress))
            low, high = max(first, centre - reach), min(last, centre + reach)
            points[:, argument] = self._random.integers(low, high, count, np.uint64, endpoint=True)
        return points

    def _untried(self, points: Points) -> Points:
        """Leaves out repeats, so that each count is one of distinct inputs."""
        points = points[~np.logical_or.reduce([grid.gives(points) for grid in self._grids])]
        # Two pairs may share a key, which only loses one of them.
        keys, rows = np.unique(points[:, 0] + points[:, 1] * _SPREAD, return_index=True)
        is_new = np.searchsorted(self._tried, keys) == np.searchsorted(self._tried, keys, "right")
        self._tried = np.sort(np.concatenate([self._tried, keys[is_new]]), kind="stable")
        points = points[rows[is_new]]
        in_order: Points = points[np.lexsort(points.T[::-1])]
        return in_order

    def _batches_of(self, points: Points) -> Stage:
        for at in range(0, len(points), SMALL_BATCH):
            part = points[at : at + SMALL_BATCH]
            yield functools.partial(Batch, self.domain.line, self.domain.arity, part)


Inputs = EveryInput | Sample


def _batches_of_grid(domain: Domain, grid: Grid, first: int, size: int) -> Stage:
    cells = grid.size
    for at in range(first, cells, size):
        yield functools.partial(Batch, domain.line, grid, at, min(size, cells - at))


def _cells_by_argument(spans: Sequence[Span], samples: int) -> list[int]:
    if len(spans) == 1:
        return [samples]
    fewer = min(math.isqrt(samples), *(span.size for span in spans))
    return [fewer, samples // fewer][:: 1 if spans[0].size <= spans[1].size else -1]


def _strata(domain: Domain, argument: int, cells: int) -> list[tuple[int, int, int]]:
    """Cuts an argument's span into parts, each with its first ordinal, its last and its step."""
    whole = domain.spans[argument]
    top = min(max(map(abs, domain.finite_ends(argument))), _EVERYDAY_TOP)
    everyday = [domain.between(*sorted([x, x * _EVERYDAY_DEPTH])) for x in (-top, top)]
    cuts = {
        x for span in everyday for x in (span.first, span.last + 1) if whole.first < x <= whole.last
    }
    edges = [whole.first, *sorted(cuts), whole.last + 1]
    parts = [Span(start, stop - 1) for start, stop in itertools.pairwise(edges)]
    favoured = [x for x in parts if any(first <= x.first <= last for first, last in everyday)]
    favoured = favoured or parts
    favoured_size = sum(x.size for x in favoured)

    def step(part: Span) -> int:
        share = (part.size / whole.size + (part in favoured) * part.size / favoured_size) / 2
        wanted = max(1, round(cells * share))
        return max(1, (part.size + wanted // 2) // wanted)

    return [(*part, step(part)) for part in parts]


def _edge_points(domain: Domain, random: np.random.Generator) -> Points:
    """Special values and the edges of each binade, each with its neighbours."""
    format = domain.type.format
    usual = [0, 2.0**format.min_exponent, 0.5, 1, math.pi / 2, 2, 3, math.pi, 10, math.inf]
    exponents = range(format.min_exponent - format.fraction_bits, math.frexp(format.max)[1])
    special = [_ordinals_near(domain, x, usual) for x in domain.spans]
    edges = [_ordinals_near(domain, x, [2.0**n for n in exponents]) for x in domain.spans]
    if domain.arity == 1:
        ordinals = np.concatenate([*special, *edges])
        return np.stack([ordinals, np.zeros_like(ordinals)], axis=1)

    pairs = [np.stack(np.meshgrid(*special), axis=-1).reshape(-1, 2)]
    for partners in special, edges:
        pairs.append(np.stack([edges[0], random.choice(partners[1], len(edges[0]))], axis=1))
        pairs.append(np.stack([random.choice(partners[0], len(edges[1])), edges[1]], axis=1))
    return np.concatenate(pairs)


def _ordinals_near(domain: Domain, span: Span, sizes: Iterable[float]) -> NDArray[np.uint64]:
    centres = [*span, *(domain.line.first_from(x, False) for size in sizes for x in (-size, size))]
    # Zero has two codes, so the least positive value lies two steps on.
    near = {centre + step for centre in centres for step in (-1, 0, 1, 2)}
    return np.array(sorted(x for x in near if span.first <= x <= span.last), np.uint64)


def _most_promising(survey: Survey, arity: int, count: int) -> list[tuple[int, ...]]:
    """The worst failures, the ends of the failing ranges, and the best inputs of the worst bins."""
    findings = survey.findings()
    bins = (counts for argument in range(arity) for *_, counts in survey.profile(argument))
    cases = sorted(filter(None, (x.largest for x in bins)), key=lambda case: -case.ulps)
    points = [case.point for case in cases[:count]]
    points += [failure.where.point for failure in findings.worst[:2]]
    if arity == 1:
        points += [end for found in findings.ranges for end in (found.low, found.high)]
    return list(dict.fromkeys(map(tuple, points)))
