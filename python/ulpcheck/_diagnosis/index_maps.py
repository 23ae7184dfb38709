"""Maps from each element to the place whose value it holds, and how they are tested."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence, Flags, Points
from ulpcheck._diagnosis.gather import Indices, take
from ulpcheck._results.records import Finding

_FINALISTS = 3


class IndexMap(NamedTuple):
    """``sources`` may point outside the tensor, for elements of which the map says nothing."""

    kind: str
    claim: str
    cause: str
    sources: Callable[[Indices], Indices]
    least_share: float = LEAST_SHARE


def along(axis: int, move: Callable[[NDArray[Any]], NDArray[Any]]) -> Callable[[Indices], Indices]:
    def sources(indices: Indices) -> Indices:
        moved = indices.copy()
        moved[axis] = move(indices[axis])
        return moved

    return sources


def flat_map(
    shape: tuple[int, ...], move: Callable[[NDArray[Any]], NDArray[Any]]
) -> Callable[[Indices], Indices]:
    """``move`` acts on indices of the flattened tensor."""
    strides = np.cumprod((1, *shape[:0:-1]))[::-1, None]

    def sources(indices: Indices) -> Indices:
        moved: Indices = move((indices * strides).sum(axis=0)) // strides
        moved[1:] %= np.array(shape[1:], np.int64)[:, None]
        return moved

    return sources


def holds_value_of(evidence: Evidence, points: Points, sources: Indices) -> tuple[Flags, Flags]:
    """Where the points hold the reference of their source, and where that source exists."""
    extents = np.array(evidence.job.expected.shape)[:, None]
    inside = np.asarray(((sources >= 0) & (sources < extents)).all(axis=0))
    references = take(evidence.job.expected, np.where(inside, sources, points.indices))
    return evidence.fits(points, references) & inside, inside


def finalists(evidence: Evidence, trial: Points, sources: list[Indices]) -> list[int]:
    """Which candidates fit a few points best. One read of the reference serves them all."""
    if not sources:
        return []
    repeated = trial.where(np.tile(np.arange(trial.size), len(sources)))
    fits, _ = holds_value_of(evidence, repeated, np.hstack(sources))
    scores = fits.reshape(len(sources), -1).mean(axis=1)
    ranked = np.argsort(-scores, kind="stable")[:_FINALISTS].tolist()
    return [best for best in ranked if scores[best] >= 0.25]


def best_of(evidence: Evidence, maps: Iterable[IndexMap]) -> Iterator[Finding]:
    """The map that explains most, if any holds for the mismatches and for the rest."""
    listed, trial = list(maps), evidence.trial
    chosen = finalists(evidence, trial, [x.sources(trial.indices) for x in listed])
    yield from best_confirmed(evidence, [listed[best] for best in chosen])


def best_confirmed(evidence: Evidence, maps: Iterable[IndexMap]) -> Iterator[Finding]:
    found = [finding for x in maps if (finding := confirmed(evidence, x))]
    yield from sorted(found, key=lambda finding: -finding.share)[:1]


def confirmed(evidence: Evidence, map: IndexMap) -> Finding | None:
    wrong, inside = holds_value_of(evidence, evidence.wrong, map.sources(evidence.wrong.indices))
    if np.count_nonzero(inside) < 3 or wrong.mean() < map.least_share:
        return None
    if wrong[inside].mean() < (LEAST_SHARE if map.least_share == LEAST_SHARE else 0.9):
        return None
    anywhere = evidence.anywhere
    rest, inside = holds_value_of(evidence, anywhere, map.sources(anywhere.indices))
    if not evidence.spares_the_rest(rest | ~inside):
        return None
    return evidence.finding(map.kind, map.claim, wrong, map.cause)
