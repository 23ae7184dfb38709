"""Builds and reads a job's error histogram. csrc/result/error_histogram.hpp defines the bins."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._core import ErrorHistogram, Goal
from ulpcheck._engine.job import Job
from ulpcheck._engine.run import run

_MOST_CELLS_ALONG_AN_AXIS = 512


def histogram_of(job: Job, most_cells: int = 1) -> ErrorHistogram:
    shape = job.actual.shape
    steps = [max(1, -(-extent // _MOST_CELLS_ALONG_AN_AXIS)) for extent in shape]
    steps = [1 << (step - 1).bit_length() for step in steps]  # Powers of two align with tiles.
    while math.prod(cells := [-(-n // x) for n, x in zip(shape, steps, strict=True)]) > most_cells:
        steps[cells.index(max(cells))] *= 2
    job = job.with_rule(job.rule)._replace(goal=Goal.mismatches, histogram_steps=steps)
    histogram = run(job).histogram
    assert histogram is not None
    return histogram


def ulp_percentile(histogram: ErrorHistogram, percent: float) -> float:
    """The upper edge of the percentile's bin, which overestimates by at most 12.5%."""
    counts = np.cumsum(histogram.ulp_counts.sum(axis=0))
    at = int(np.searchsorted(counts, counts[-1] * percent / 100))
    return float(np.uint64(min(2 * at + 2, 0x7FF0) << 48).view(np.float64)) if at else 0.0


def top_of_size_bin(bins: Any) -> NDArray[Any]:
    """The upper edge of each bin. An octave has two, split at a significand of 1.5."""
    octaves, halves = np.divmod(np.asarray(bins) + 1, 2)
    tops = np.ldexp(1 + halves / 2, octaves + ErrorHistogram.LEAST_EXPONENT)
    return np.where(np.asarray(bins) == 0, 0, tops)
