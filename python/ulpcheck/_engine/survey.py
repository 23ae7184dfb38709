"""Where the errors lie and how large they are, from one pass. See csrc/core/survey.hpp."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._engine.job import Job
from ulpcheck._engine.outcomes import jobs_for_undefined, outcome_anywhere

_MOST_CELLS_ALONG_AN_AXIS = 512


class Survey(NamedTuple):
    steps: list[int]
    errors: NDArray[np.uint16]
    shares: NDArray[np.uint16]
    ulp_counts: NDArray[np.int64]  # Passes, then mismatches.
    scatter: dict[int, tuple[NDArray[np.int64], float, float]]

    def ulp_percentile(self, percent: float) -> float:
        """At most 12% too high."""
        counts = np.cumsum(self.ulp_counts.sum(axis=0))
        at = int(np.searchsorted(counts, counts[-1] * percent / 100))
        return value_of_level(2 * at + 2) if at else 0.0


def survey_of(job: Job, most_cells: int = 1) -> Survey:
    shape = job.actual.shape
    steps = [max(1, -(-extent // _MOST_CELLS_ALONG_AN_AXIS)) for extent in shape]
    steps = [1 << (step - 1).bit_length() for step in steps]  # Tiles then fill whole cells.
    while (
        math.prod(cells := [-(-n // step) for n, step in zip(shape, steps, strict=True)])
        > most_cells
    ):
        steps[cells.index(max(cells))] *= 2
    job = job._replace(survey_steps=steps, cap=None)
    outcome = outcome_anywhere(job)
    for failing in jobs_for_undefined(job):
        outcome.merge(outcome_anywhere(failing))
    return Survey(steps, *outcome.unpack_survey())


def value_of_level(level: int) -> float:
    return float(np.uint64(min(level, 0x7FF0) << 48).view(np.float64))


def top_of_scatter_bin(bins: Any) -> NDArray[Any]:
    """Each octave has two bins, which meet at 1.5."""
    octaves, halves = np.divmod(np.asarray(bins) + 1, 2)
    tops = np.ldexp(1 + halves / 2, octaves + _core.SCATTER_LEAST_EXPONENT)
    return np.where(np.asarray(bins) == 0, 0, tops)
