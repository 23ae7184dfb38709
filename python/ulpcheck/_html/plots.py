"""The data that map.js and plots.js draw: error by position, in ULPs, and by magnitude."""

import base64
import math
from typing import Any

import numpy as np

from ulpcheck._core import ErrorHistogram

_BINS = 56


def plots_of(histogram: ErrorHistogram) -> dict[str, Any]:
    """Bin edges are base-2 logarithms, and None marks the bin of exact zeros."""
    maps = {
        name: base64.b64encode(levels.astype("<u2").tobytes()).decode()
        for name, levels in (("errors", histogram.errors), ("shares", histogram.shares))
    }
    return {
        "map": {"steps": histogram.steps, **maps},
        "histogram": _ulp_bars(histogram),
        "error_by_magnitude": _error_by_magnitude(histogram),
    }


def _ulp_bars(histogram: ErrorHistogram) -> dict[str, Any]:
    octaves = histogram.ulp_counts.reshape(2, -1, 8).sum(axis=2)
    used = np.flatnonzero(octaves[:, 1:].any(axis=0)) + 1
    width = _width(used)
    bars: dict[int, Any] = {}
    for octave in used.tolist():
        start = (octave - 1023) // width * width
        bars[start] = bars.get(start, 0) + octaves[:, octave]
    rows = [[start, *counts.tolist()] for start, counts in bars.items()]
    return {"width": width, "exact": octaves[:, 0].tolist(), "bars": rows}


def _error_by_magnitude(histogram: ErrorHistogram) -> dict[str, Any]:
    by_size = histogram.by_size()
    found = {column: np.argwhere(counts) for column, (counts, _, _) in by_size.items()}
    across = _width([column for column in found if column])
    up = _width([row for cells in found.values() for row in cells[:, 1].tolist() if row])

    def octave(number: int, width: int) -> float | None:
        return number // width * width / 2 + histogram.LEAST_EXPONENT if number else None

    cells: dict[tuple[float | None, float | None, int], int] = {}
    bounds: dict[float | None, list[float]] = {}
    for column, (counts, least, most) in by_size.items():
        for failed, row in found[column].tolist():
            key = octave(column, across), octave(row, up), failed
            cells[key] = cells.get(key, 0) + int(counts[failed, row])
        if least > 0 and most < math.inf:
            bounds.setdefault(octave(column, across), []).extend(map(math.log2, (least, most)))
    return {
        "across": across / 2,
        "up": up / 2,
        "cells": [[*key, count] for key, count in cells.items()],
        "bounds": [[x, round(min(ys), 2), round(max(ys), 2)] for x, ys in bounds.items()],
    }


def _width(bins: Any) -> int:
    return 1 + int(max(bins) - min(bins)) // _BINS if len(bins) else 1
