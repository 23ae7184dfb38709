"""``--ulpcheck-report``: lists how much of its tolerance each test used."""

from collections.abc import Generator
from typing import Any

import pytest

from ulpcheck import Report
from ulpcheck._base.words import aligned, plain
from ulpcheck._engine.reporting import observers

_NEAR_THE_LIMIT, _LOOSE = 0.8, 0.01


class ToleranceReport:
    def __init__(self) -> None:
        self._current: dict[str, Any] | None = None
        self._tests: dict[str, dict[str, Any]] = {}

    def pytest_sessionstart(self) -> None:
        observers.append(self._observe)

    def pytest_sessionfinish(self) -> None:
        observers.remove(self._observe)

    def _observe(self, report: Report) -> None:
        if report.passed:  # A failed check either fails the test or was expected by it.
            is_weak = report.weakness is not None
            check = {"used": _share_used(report), "rule": report.rule, "checks": 1, "weak": is_weak}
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
        rows = [
            [f"{100 * x['used']:.3g}%", _remark(x), str(x["checks"]), plain(name), x["rule"]]
            for name, x in tests
        ]
        lines = aligned([["used", "", "checks", "test", "tightest rule"], *rows])
        for line in lines if rows else ["No check passed through ulpcheck; add --ulpcheck-patch."]:
            terminalreporter.write_line(line)


def _merged(earlier: dict[str, Any] | None, later: dict[str, Any]) -> dict[str, Any]:
    if earlier is None:
        return later
    tightest = max(earlier, later, key=lambda checks: checks["used"])
    return tightest | {key: earlier[key] + later[key] for key in ("checks", "weak")}


def _share_used(report: Report) -> float:
    shares = [report.tolerance_used or 0.0]
    for statistic in report.statistics:
        ideal = 1 if statistic.name in ("correlation", "cosine") else 0
        if statistic.limit != ideal:
            shares.append((statistic.value - ideal) / (statistic.limit - ideal))
    return max(shares)


def _remark(checks: dict[str, Any]) -> str:
    if checks.get("failed"):
        return "failed later"
    if checks["weak"]:
        return "proves little"
    if checks["used"] >= _NEAR_THE_LIMIT:
        return "near the limit"
    return "no error" if not checks["used"] else "loose" if checks["used"] < _LOOSE else ""
