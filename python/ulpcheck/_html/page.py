"""Builds the HTML page, keeping the tensors' embedded data within a size limit."""

import dataclasses
from typing import Any

from ulpcheck import _core
from ulpcheck._base.words import plain
from ulpcheck._engine.histogram import histogram_of
from ulpcheck._engine.job import Job
from ulpcheck._engine.whole_rules import as_element_rule, has_no_element_rule
from ulpcheck._html.document import document, embedded
from ulpcheck._html.plots import plots_of
from ulpcheck._results import text
from ulpcheck._results.margins import END_TO_END, share_of, share_used
from ulpcheck._results.report import Report
from ulpcheck._results.summary import Summary, figure, headline, only_report, remark, unpaired

_CELLS_OF_ONE, _CELLS_OF_ALL = 2**17, 2**19

# Bytes of data after which to drop the details of passes, then of failures, then table rows too.
_ROOM_FOR_PASSES, _ROOM_FOR_FAILURES, _ROOM_FOR_ROWS = 5_000_000, 8_000_000, 9_500_000
_MOST_NAMES = 200
_SLACK = 3  # Few errors are over this many times their RMS.


class PageBuilder:
    def __init__(self, title: str, count: int) -> None:
        self._title = title
        self._cells = min(max(_CELLS_OF_ALL // max(count, 1), 256), _CELLS_OF_ONE)
        self._tensors: list[str] = []
        self._spent = 0
        self._cells_of_a_failure = _CELLS_OF_ONE // 2  # The first few get finer maps.

    def add(self, name: str, job: Job | None, report: Report) -> None:
        if self._spent > _ROOM_FOR_ROWS:
            return
        entry: dict[str, Any] = {
            "name": plain(name[:1000]),
            "passed": report.passed,
            "type": report.dtype,
            "shape": report.shape,
            "mismatches": report.mismatches,
            "share": _finite(share_used(report)),
            "figure": figure(report),
            "remark": remark(report),
        }
        for statistic in report.statistics:
            if statistic.name == END_TO_END:
                entry["inherited"] = _finite(share_of(statistic))
        if self._spent < (_ROOM_FOR_PASSES if report.passed else _ROOM_FOR_FAILURES):
            entry |= _core.in_default_fp_mode(_words, report)
            if job and report.checked:
                # A figure gives no element a bound, so the map would be blank.
                drawn = as_element_rule(job, _SLACK) if has_no_element_rule(job.rule) else job
                cells = self._cells if report.passed else max(self._cells, self._cells_of_a_failure)
                self._cells_of_a_failure //= 1 if report.passed else 2
                entry |= plots_of(histogram_of(drawn, cells)) | {"stands_in": drawn is not job}
        self._tensors.append(embedded(entry))
        self._spent += len(self._tensors[-1])

    def finish(self, summary: Summary) -> str:
        report = only_report(summary)
        verdict = headline(summary) if report is None else text.headline(report)
        remarks = summary.notes[:_MOST_NAMES]
        remarks += unpaired(summary.missing, summary.unexpected, _MOST_NAMES)
        if left_out := len(summary.reports) - len(self._tensors):
            remarks.append(f"The page has no room for the last {left_out:,} tensors.")
        scripts = "plots.js", "map.js", "page.js"
        return document(verdict, summary.passed, [self._title, *remarks], self._tensors, scripts)


def _finite(share: float | None) -> float | None:
    return share and min(share, 1e308)


def _words(report: Report) -> dict[str, Any]:
    bare = dataclasses.replace(report, first=None, findings=(), tolerance_used=None)
    first, *facts = filter(None, map(str.strip, text.describe(bare).split("\n")))
    return {
        "headline": first,
        "facts": facts,
        "findings": [[finding.kind, finding.text] for finding in report.findings],
        "worst": text.mismatch_rows(report) if report.first else [],
    }
