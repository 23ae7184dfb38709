"""The result of comparing many tensors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ulpcheck._base.words import aligned, counted, listed, plain
from ulpcheck._results.json_form import check_version
from ulpcheck._results.report import Report
from ulpcheck._results.text import scatter_in_words, telling_scatter

FORMAT_VERSION = 1

_MOST_NAMES_SHOWN = 20


@dataclass(frozen=True, kw_only=True, repr=False)
class Summary:
    """What a comparison of many tensors found. It is true if all passed.

    Attributes:
        passed: Whether every tensor passed, and no name is missing or unexpected unless allowed.
        reports: The report for each dotted name, in the order of ``expected``.
        missing: The names that only ``expected`` has.
        unexpected: The names that only ``actual`` has.
        notes: Remarks on the comparison as a whole.
        cautions: The notes that say what was skipped or guessed. ``check_all`` warns of these.
    """

    passed: bool
    reports: dict[str, Report]
    missing: list[str] = field(default_factory=list)
    unexpected: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    @property
    def first_failure(self) -> str | None:
        """The first name in ``reports`` whose tensor failed."""
        return next((name for name, report in self.reports.items() if not report.passed), None)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"<Summary {headline(self)}>"

    def __str__(self) -> str:
        return "\n".join(_lines(self))

    def to_dict(self) -> dict[str, Any]:
        """The summary as strict JSON data, as ``ulpcheck compare --json`` writes it."""
        return {
            "version": FORMAT_VERSION,
            "passed": self.passed,
            "first_failure": self.first_failure,
            "missing": list(self.missing),
            "unexpected": list(self.unexpected),
            "notes": list(self.notes),
            **({"cautions": list(self.cautions)} if self.cautions != self.notes else {}),
            "tensors": {name: report.to_dict() for name, report in self.reports.items()},
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Summary:
        """Read what :meth:`to_dict` gave, in this release or an earlier one."""
        check_version(data, "summary", FORMAT_VERSION)
        kinds = {
            "passed": bool,
            "tensors": Mapping,
            "missing": list,
            "unexpected": list,
            "notes": list,
            "cautions": list,
        }
        data = {"cautions": data.get("notes"), **data}  # Absent if every note is a caution.
        for key, kind in kinds.items():
            if not isinstance(data.get(key), kind):
                raise ValueError(f"data is not a valid summary: {key} must be a {kind.__name__}")
        return cls(
            reports={name: Report.from_dict(report) for name, report in data["tensors"].items()},
            **{key: data[key] for key in kinds if key != "tensors"},
        )


def headline(summary: Summary) -> str:
    total = len(summary.reports)
    failed = sum(not report.passed for report in summary.reports.values())
    if summary.first_failure is not None:
        text = f"{failed:,} of {counted(total, 'tensor')} {'fails' if failed == 1 else 'fail'}"
        if summary.first_failure:
            text += f"; the first to diverge is {plain(summary.first_failure)}"
    else:
        text = f"{counted(total, 'tensor')} {'matches' if total == 1 else 'match'}"
    for label, names in ("missing", summary.missing), ("unexpected", summary.unexpected):
        if names:
            text += f"; {len(names):,} {label}"
    return f"{'PASS' if summary.passed else 'FAIL'}: {text}"


def _lines(summary: Summary) -> Iterator[str]:
    yield headline(summary)
    if (first := summary.first_failure) is not None:
        yield from ("", f"{plain(first)}: {summary.reports[first]}")
    if summary.reports:
        titles = ["", "tensor", "type", "shape", "mismatches", "max abs", "max ULP", ""]
        yield from ("", *aligned([titles, *(_row(*item) for item in summary.reports.items())]))

    remarks = [*map(plain, summary.notes), *unpaired(summary.missing, summary.unexpected)]
    if remarks:
        yield from ("", *remarks)


def unpaired(missing: list[str], unexpected: list[str], most: int = _MOST_NAMES_SHOWN) -> list[str]:
    """A line for each side that has names of its own."""
    sides = ("missing", missing), ("unexpected", unexpected)
    return [f"{label}: {listed(names, most)}" for label, names in sides if names]


def only_report(summary: Summary) -> Report | None:
    """The single report, if one pair was compared and no name is missing or unexpected."""
    is_one_pair = len(summary.reports) == 1 and not (summary.missing or summary.unexpected)
    return next(iter(summary.reports.values())) if is_one_pair else None


def remark(report: Report) -> str:
    """A short remark for the report's row in a table."""
    if report.reason or report.passed:
        return plain(report.reason or " ".join(report.notes))
    failed = [f"{x.name} {x.value:.6g}" for x in report.statistics if not x.passed]
    if scatter := telling_scatter(report):
        failed = [scatter_in_words(scatter)]
    return ", ".join([*failed, *(finding.kind for finding in report.findings[:1])])


def _row(name: str, report: Report) -> list[str]:
    errors = f"{report.max_abs_error:.3g}", f"{report.max_ulp_error:.3g}"
    return [
        "pass" if report.passed else "FAIL",
        plain(name),
        report.dtype,
        str(report.shape),
        *([f"{report.mismatches:,}", *errors] if report.checked else ["-"] * 3),
        remark(report),
    ]


Summary.__module__ = "ulpcheck"  # Tracebacks and pickles then use the public name.
