"""The result of comparing many tensors."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ulpcheck._base.words import aligned, counted, listed, plain
from ulpcheck._results.json_form import check_version
from ulpcheck._results.margins import END_TO_END, share_used, tightest
from ulpcheck._results.report import Report
from ulpcheck._results.text import figures_of, scatter_in_words, telling_scatter

FORMAT_VERSION = 1

_MOST_NAMES_SHOWN = 20
_MOST_FAILURES_SHOWN, _CLOSEST_PASSES_SHOWN = 20, 5
_SHORT_TABLE = 12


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
        order: What the order of ``reports`` means: ``"given"``, ``"name"`` if the files kept none,
            or ``"modules"`` for those of a model, with each after all that it contains.
    """

    passed: bool
    reports: dict[str, Report]
    missing: list[str] = field(default_factory=list)
    unexpected: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    order: str = "given"

    # For each name, the largest share of its allowance that an element used. It is not stored.
    _tolerances_used: ClassVar[Mapping[str, float]] = {}

    @property
    def first_failure(self) -> str | None:
        """The first name in ``reports`` whose tensor failed."""
        return next((name for name, report in self.reports.items() if not report.passed), None)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"<Summary {headline(self)}>"

    def __str__(self) -> str:
        return self.to_text()

    def to_text(self, *, all_tensors: bool = False) -> str:
        """The verdict, the failures and the closest passes, or else a row for every tensor."""
        return "\n".join(_lines(self, all_tensors))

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
            **({"order": self.order} if self.order != "given" else {}),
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
            "order": str,
        }
        # The cautions are absent if every note is one.
        data = {"cautions": data.get("notes"), "order": "given", **data}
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
    noun = "module" if summary.order == "modules" else "tensor"
    if (first := summary.first_failure) is not None:
        text = f"{failed:,} of {counted(total, noun)} {'fails' if failed == 1 else 'fail'}"
        role = {"name": "first by name", "modules": "innermost"}.get(
            summary.order, "first to diverge"
        )
        text += f"; the {role} is {label}" if (label := label_of(first, summary)) else ""
    else:
        text = f"{counted(total, noun)} {'matches' if total == 1 else 'match'}"
    for label, names in ("missing", summary.missing), ("unexpected", summary.unexpected):
        if names:
            text += f"; {len(names):,} {label}"
    return f"{'PASS' if summary.passed else 'FAIL'}: {text}"


def label_of(name: str, summary: Summary) -> str:
    return "the model itself" if summary.order == "modules" and not name else plain(name)


def share_of_limit(summary: Summary, name: str) -> float | None:
    return share_used(summary.reports[name], summary._tolerances_used.get(name))


def _lines(summary: Summary, all_tensors: bool) -> Iterator[str]:
    yield headline(summary)
    if (first := summary.first_failure) is not None:
        yield from ("", f"{label_of(first, summary)}: {summary.reports[first]}")
    names = list(summary.reports)
    if len(names) > _SHORT_TABLE and not all_tensors:
        names = _most_telling(summary)
    if names:
        titles = ["", "name", "type", "shape", "of limit", "figure", ""]
        yield from ("", *aligned([titles, *(_row(summary, name) for name in names)]))
    if left := [summary.reports[name].passed for name in summary.reports.keys() - set(names)]:
        failing = left.count(False)
        yield (
            f"Not shown: {f'{failing:,} that fail, and ' * bool(failing)}{sum(left):,} that pass. "
            "--all or to_text(all_tensors=True) lists them."
        )

    remarks = [*map(plain, summary.notes), *unpaired(summary.missing, summary.unexpected)]
    if remarks:
        yield from ("", *remarks)


def _most_telling(summary: Summary) -> list[str]:
    failed = [name for name, report in summary.reports.items() if not report.passed]
    passed = [name for name, report in summary.reports.items() if report.passed]
    passed.sort(key=lambda name: -(share_of_limit(summary, name) or 0))
    weak = [x for x in passed if summary.reports[x].weakness or summary.reports[x].cautions]
    shown = (
        failed[:_MOST_FAILURES_SHOWN] + passed[:_CLOSEST_PASSES_SHOWN] + weak[:_MOST_FAILURES_SHOWN]
    )
    return list(dict.fromkeys(shown))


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
    inner = [x for x in report.notes if x.startswith("It contains ")]
    return plain("".join(inner)) or ", ".join(finding.kind for finding in report.findings[:1])


def figure(report: Report) -> str:
    """What the rule judged, for the report's row in a table."""
    if not report.checked:
        return "-"
    if scatter := telling_scatter(report):
        return scatter_in_words(scatter)
    parts = [f"{report.mismatches:,} mismatch{'es' * (report.mismatches > 1)}"] * (
        report.mismatches > 0
    )
    statistic = tightest(report)
    if statistic and not statistic.name.endswith("scatter"):
        value, limit = figures_of(statistic)
        inherited = [f"{x.value:.2g} end to end" for x in report.statistics if x.name == END_TO_END]
        return ", ".join([*parts, f"{statistic.name} {value}", f"limit {limit}", *inherited])
    parts.append(f"max abs {report.max_abs_error:.3g}")
    # Near zero, any error is a huge number of ULPs.
    is_telling = "Ulp(" in report.rule or 0 < report.max_ulp_error < 1e4
    return ", ".join(parts + [f"max {report.max_ulp_error:.3g} ULP"] * is_telling)


def _row(summary: Summary, name: str) -> list[str]:
    report, share = summary.reports[name], share_of_limit(summary, name)
    return [
        "pass" if report.passed else "FAIL",
        label_of(name, summary),
        report.dtype,
        str(report.shape),
        "-"
        if share is None or share == math.inf
        else f"{share:.0%}"
        if share < 10
        else f"{share:.3g}x",
        figure(report),
        remark(report),
    ]


Summary.__module__ = "ulpcheck"  # Tracebacks and pickles then use the public name.
