"""``--ulpcheck-report``: lists how much of its tolerance each test used."""

import re
from collections import Counter
from collections.abc import Generator
from typing import Any

import pytest

from ulpcheck import Report
from ulpcheck._base.words import aligned, plain
from ulpcheck._engine.reporting import observers
from ulpcheck._results.margins import share_used

_NEAR_THE_LIMIT, _LOOSE = 0.8, 0.01
_SHORT_TABLE, _MOST_OF_A_KIND = 20, 5
_NEEDING_ATTENTION = "proves little", "near the limit", "failed later", "loose"
_HALF_A_ULP = re.compile(r"\bUlp\(0\.5[,)]")


class ToleranceReport:
    def __init__(self, lists_all: bool) -> None:
        self._lists_all = lists_all
        self._current: dict[str, Any] | None = None
        self._tests: dict[str, dict[str, Any]] = {}

    def pytest_sessionstart(self) -> None:
        observers.append(self._observe)

    def pytest_sessionfinish(self) -> None:
        observers.remove(self._observe)

    def _observe(self, report: Report) -> None:
        if report.passed:  # A failed check either fails the test or was expected by it.
            is_weak = report.weakness is not None
            check = {
                "used": share_used(report) or 0.0,
                "rule": report.rule,
                "checks": 1,
                "weak": is_weak,
            }
            check["margin_used"] = 0 if _is_met_by_rounding(report) else check["used"]
            self._current = _merged(self._current, check)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        # Stored on the test report, so that pytest-xdist workers send it to the controller.
        (yield).get_result().ulpcheck, self._current = self._current, None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if checks := getattr(report, "ulpcheck", None):
            self._tests[report.nodeid] = _merged(self._tests.get(report.nodeid), checks)
        if report.failed and report.nodeid in self._tests:
            self._tests[report.nodeid]["failed"] = True

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.section("ulpcheck: tolerance used")
        tests = sorted(self._tests.items(), key=lambda item: (-item[1]["used"], item[0]))
        remarks = Counter(_remark(checks) for _, checks in tests)
        is_cut = len(tests) > _SHORT_TABLE and not self._lists_all
        rows = [
            [f"{100 * x['used']:.3g}%", _remark(x), str(x["checks"]), plain(name), x["rule"]]
            for name, x in (_needing_attention(tests) if is_cut else tests)
        ]
        lines = aligned([["used", "", "checks", "test", "tightest rule"], *rows])
        if is_cut:
            counts = [f"{remarks[x]:,} {x}" for x in _NEEDING_ATTENTION if remarks[x]]
            total = f"{len(tests):,} tests: {', '.join(counts) or 'none needs attention'}."
            lines = [*(lines if rows else []), f"{total} --ulpcheck-report-all lists them all."]
        for line in lines if tests else ["No check passed through ulpcheck; add --ulpcheck-patch."]:
            terminalreporter.write_line(line)


def _needing_attention(tests: list[tuple[str, dict[str, Any]]]) -> list[tuple[str, dict[str, Any]]]:
    """The most extreme few of each kind, with one case of each parametrised test."""
    shown = []
    for remark in _NEEDING_ATTENTION:
        by_function: dict[str, tuple[str, dict[str, Any]]] = {}
        for name, checks in reversed(tests) if remark == "loose" else tests:
            if _remark(checks) == remark:
                by_function.setdefault(name.partition("[")[0], (name, checks))
        shown += list(by_function.values())[:_MOST_OF_A_KIND]
    return shown


def _merged(earlier: dict[str, Any] | None, later: dict[str, Any]) -> dict[str, Any]:
    if earlier is None:
        return later
    tightest = max(
        earlier,
        later,
        key=lambda checks: (checks["margin_used"] >= _NEAR_THE_LIMIT, checks["used"]),
    )
    return tightest | {key: earlier[key] + later[key] for key in ("checks", "weak")}


def _is_met_by_rounding(report: Report) -> bool:
    """Rounding alone uses nearly all of a bound of half a ULP, and never more than all."""
    if report.statistics:
        return False
    is_tight = (report.tolerance_used or 0) >= _NEAR_THE_LIMIT
    return is_tight and (
        0.4 <= report.max_ulp_error <= 0.5 or bool(_HALF_A_ULP.search(report.rule))
    )


def _remark(checks: dict[str, Any]) -> str:
    if checks.get("failed"):
        return "failed later"
    if checks["weak"]:
        return "proves little"
    if checks["used"] >= _NEAR_THE_LIMIT:
        return "near the limit" if checks["margin_used"] else "rounding"
    if checks["rule"].startswith("derive."):  # A narrow output hides nearly all of the error.
        return ""
    return "no error" if not checks["used"] else "loose" if checks["used"] < _LOOSE else ""
