"""Gathers each tensor's data within a budget of bytes, and writes the page around it."""

from __future__ import annotations

import base64
import dataclasses
import html
import json
import math
from importlib import resources
from typing import Any

import numpy as np

from ulpcheck import _core, _summary, _text
from ulpcheck._job import Job
from ulpcheck._report import Report
from ulpcheck._survey import Survey, survey_of

_CELLS_OF_ONE, _CELLS_OF_ALL = 2**17, 2**19
_BINS = 56

# Once so many bytes are spent, a tensor gets only its row in the table.
_ROOM_FOR_PASSES, _ROOM_FOR_FAILURES, _ROOM_FOR_ROWS = 5_000_000, 8_000_000, 9_500_000
_MOST_NAMES = 200

_PAGE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>{verdict}</title>
<style>{style}</style>
</head>
<body>
<header><h1 class="{status}">{verdict}</h1><p>{title}</p>{remarks}</header>
<noscript><p>The tables and plots need JavaScript.</p></noscript>
<main></main>
<script type="application/json" id="tensors">[{tensors}]</script>
<script>{script}</script>
</body>
</html>"""


class PageBuilder:
    def __init__(self, title: str, count: int) -> None:
        self._title = title
        self._cells = min(max(_CELLS_OF_ALL // max(count, 1), 256), _CELLS_OF_ONE)
        self._tensors: list[str] = []
        self._spent = 0

    def add(self, name: str, job: Job | None, report: Report) -> None:
        if self._spent > _ROOM_FOR_ROWS:
            return
        entry: dict[str, Any] = {
            "name": _text.plain(name[:1000]),
            "passed": report.passed,
            "type": report.dtype,
            "shape": report.shape,
            "mismatches": report.mismatches,
            "abs": min(report.max_abs_error, 1e308),
            "ulp": min(report.max_ulp_error, 1e308),
            "remark": _summary.remark(report),
        }
        if self._spent < (_ROOM_FOR_PASSES if report.passed else _ROOM_FOR_FAILURES):
            entry |= _core.in_default_fp_mode(_words, report)
            if job and report.checked:
                entry |= _plots(survey_of(job, self._cells))
        # With no < in it, nothing in a name can end the script.
        self._tensors.append(json.dumps(entry, separators=(",", ":")).replace("<", "\\u003c"))
        self._spent += len(self._tensors[-1])

    def finish(self, summary: _summary.Summary) -> str:
        is_one = len(summary.reports) == 1 and not (summary.missing or summary.unexpected)
        verdict = (
            _text.headline(*summary.reports.values()) if is_one else _summary.headline(summary)
        )
        remarks = list(summary.notes[:_MOST_NAMES])
        for label, names in ("Missing", summary.missing), ("Unexpected", summary.unexpected):
            if names:
                remarks.append(f"{label}: {', '.join(name[:200] for name in names[:_MOST_NAMES])}")
        if left_out := len(summary.reports) - len(self._tensors):
            remarks.append(f"The page has no room for the last {left_out:,} tensors.")
        files = resources.files(__package__)
        return _PAGE.format(
            verdict=_escaped(verdict),
            status="pass" if summary.passed else "fail",
            title=_escaped(self._title),
            remarks="".join(f"<p>{_escaped(remark)}</p>" for remark in remarks),
            tensors=",".join(self._tensors),
            style=(files / "page.css").read_text("utf-8"),
            script="".join(
                (files / x).read_text("utf-8") for x in ("plots.js", "map.js", "page.js")
            ),
        )


def _escaped(text: str) -> str:
    return html.escape(_text.plain(text[:50_000]))


def _words(report: Report) -> dict[str, Any]:
    bare = dataclasses.replace(report, first=None, findings=())
    headline, *facts = filter(None, map(str.strip, _text.describe(bare).split("\n")))
    return {
        "headline": headline,
        "facts": facts,
        "findings": [[finding.kind, finding.text] for finding in report.findings],
        "worst": _text.mismatch_rows(report) if report.first else [],
    }


def _plots(survey: Survey) -> dict[str, Any]:
    """The bins of the histogram and the scatter are in octaves, and a null stands for zero."""
    maps = {
        name: base64.b64encode(levels.astype("<u2").tobytes()).decode()
        for name, levels in (("errors", survey.errors), ("shares", survey.shares))
    }
    return {
        "map": {"steps": survey.steps, **maps},
        "histogram": _histogram(survey),
        "scatter": _scatter(survey),
    }


def _histogram(survey: Survey) -> dict[str, Any]:
    octaves = survey.ulp_counts.reshape(2, -1, 8).sum(axis=2)
    used = np.flatnonzero(octaves[:, 1:].any(axis=0)) + 1
    width = _width(used)
    bars: dict[int, Any] = {}
    for octave in used.tolist():
        start = (octave - 1023) // width * width
        bars[start] = bars.get(start, 0) + octaves[:, octave]
    rows = [[start, *counts.tolist()] for start, counts in bars.items()]
    return {"width": width, "exact": octaves[:, 0].tolist(), "bars": rows}


def _scatter(survey: Survey) -> dict[str, Any]:
    found = {column: np.argwhere(counts) for column, (counts, _, _) in survey.scatter.items()}
    across = _width([column for column in found if column])
    up = _width([row for cells in found.values() for row in cells[:, 1].tolist() if row])

    def octave(number: int, width: int) -> float | None:
        return number // width * width / 2 + _core.SCATTER_LEAST_EXPONENT if number else None

    cells: dict[tuple[float | None, float | None, int], int] = {}
    bounds: dict[float | None, list[float]] = {}
    for column, (counts, least, most) in survey.scatter.items():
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
