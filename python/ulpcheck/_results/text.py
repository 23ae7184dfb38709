"""Formats a report as text."""

import math
from typing import Any

from ulpcheck._base.formats import TYPES
from ulpcheck._base.words import aligned, counted, percentage, plain
from ulpcheck._results.margins import REMARKS
from ulpcheck._results.records import Mismatch, ReportFields, Statistic


def headline(report: ReportFields) -> str:
    verdict = "PASS" if report.passed else "FAIL"
    if report.reason:
        return f"{verdict}: {plain(report.reason)}"
    if not report.checked:
        return f"{verdict}: nothing was compared by {report.rule}"
    failed = [statistic.name for statistic in report.statistics if not statistic.passed]
    if failed and report.mismatches <= report.allowed_mismatches:
        if scatter := telling_scatter(report):
            return f"{verdict}: {scatter_in_words(scatter)}, too much for {report.rule}"
        verb = "fails" if len(failed) == 1 else "fail"
        row = next((x.where for x in report.statistics if not x.passed), None)
        place = f"the row {row}" if row else "the whole tensor"
        return f"{verdict}: the {' and '.join(failed)} of {place} {verb} {report.rule}"
    if not report.mismatches:
        if report.checked == 1:
            return f"{verdict}: 1 element meets {report.rule}"
        return f"{verdict}: all {report.checked:,} elements meet {report.rule}"
    text = (
        f"{verdict}: {report.mismatches:,} of {counted(report.checked, 'element')} "
        f"({percentage(report.mismatches, report.checked)}) "
        f"{'fails' if report.mismatches == 1 else 'fail'} {report.rule}"
    )
    if report.allowed_mismatches:
        text += f"; the budget is {report.allowed_mismatches:,}"
    return text


def describe(report: ReportFields) -> str:
    lines = [_operands(report)]
    if report.nan_mismatches or report.inf_mismatches:
        finite = report.mismatches - report.nan_mismatches - report.inf_mismatches
        lines.append(
            f"mismatches: {report.nan_mismatches:,} with a NaN, "
            f"{report.inf_mismatches:,} with an infinity, {finite:,} finite"
        )
    if report.cap_mismatches:
        lines.append(f"beyond the cap {report.cap}: {counted(report.cap_mismatches, 'element')}")
    if report.checked:
        among = " among finite values" if report.nan_mismatches or report.inf_mismatches else ""
        lines.append(
            f"largest error{among}: {report.max_abs_error:.4g} absolute, "
            f"{report.max_rel_error:.4g} relative, {report.max_ulp_error:.4g} ULP"
        )
    for statistic in report.statistics:
        if statistic.name.endswith("scatter"):
            if not statistic.passed or statistic.where is None:
                limit = f"the limit is {math.sqrt(statistic.limit):.3g}"
                lines.append(f"{scatter_in_words(statistic, report.mismatches > 0)}; {limit}")
            continue
        ending = "" if statistic.passed else ", fails"
        place = f" in the worst row, {statistic.where}" if statistic.where else ""
        value, limit = figures_of(statistic)
        limit = "" if statistic.name in REMARKS else f", limit {limit}"
        lines.append(f"{statistic.name}: {value}{place}{limit}{ending}")
    if report.passed and report.tolerance_used is not None:
        lines.append(f"tolerance used: {report.tolerance_used:.1%}")
    if report.first:
        lines += ["", *aligned(mismatch_rows(report))]
    if report.findings:
        lines += ["", *(f"{finding.kind}: {finding.text}" for finding in report.findings)]
    if report.notes:
        lines += ["", *report.notes]
    return "\n".join([headline(report), *(line and f"  {line}" for line in lines)])


def figures_of(statistic: Statistic) -> tuple[str, str]:
    """Its value and its limit."""
    value, limit = _told_apart(statistic.value, statistic.limit, 4, margin=0)
    if statistic.name == "top token agreement":
        value = f"{statistic.value:.1%} of the rows"
    return "undefined" if value == "nan" else value, limit


def telling_scatter(report: ReportFields) -> Statistic | None:
    """The failed test of a derived rule that best says where the errors are."""
    failed = [x for x in report.statistics if x.name.endswith("scatter") and not x.passed]
    # When all is wrong, the worst of many groups stands out by chance.
    return max(failed, key=lambda x: x.value * (1 if x.where else 6), default=None)


def scatter_in_words(statistic: Statistic, has_mismatches: bool = False) -> str:
    place = (
        f"the {statistic.name.split()[0]} {statistic.where}"
        if statistic.where
        else "the whole tensor"
    )
    times = math.sqrt(statistic.value)
    # Each element counts for at most 8.
    at_least = "at least " if times > 4 or has_mismatches else ""
    return f"{place} has {at_least}{times:.3g} times the expected rounding error"


def _operands(report: ReportFields) -> str:
    actual = report.dtype
    if report.actual_dtype != report.dtype:
        actual += f" held in {report.actual_dtype}"
    text = f"actual is {actual}, expected is {report.expected_dtype}, shape {report.shape}"
    size = math.prod(report.shape)
    if report.checked < size and (report.checked or report.passed):
        text += f", with {counted(size - report.checked, 'element')} not selected"
    return text


def mismatch_rows(report: ReportFields) -> list[list[str]]:
    labelled = [("first", report.first)]
    if report.mismatches > 1:
        labelled += [("" if i else "worst", found) for i, found in enumerate(report.worst_few)]
    labelled.append(("cap", report.first_beyond_cap))

    rows = [["", "index", "actual", "expected", "error", "allowed", "ULPs"]]
    rows += [[label, *_cells(found, report)] for label, found in labelled if found]
    return rows


def _cells(found: Mismatch, report: ReportFields) -> list[str]:
    # Enough digits to identify a value of the format under test, with some to spare.
    fraction_bits = TYPES[report.dtype].format.fraction_bits
    digits = max(6, math.ceil((fraction_bits + 1) * math.log10(2)) + 2)
    return [
        str(found.index),
        *_told_apart(found.actual, found.expected, digits, margin=2),
        *_told_apart(found.error, found.allowed, 4, margin=0),
        "-" if math.isnan(found.ulp_error) else f"{found.ulp_error:.4g}",
    ]


def _told_apart(x: Any, y: Any, digits: int, margin: int) -> tuple[str, str]:
    """Format to ``digits`` digits, or ``margin`` more than tells the two apart if that is more."""
    if x != y:
        needed = next((n for n in range(1, 17) if _rounded(x, n) != _rounded(y, n)), 17)
        digits = max(digits, needed + margin if x == x and y == y else 0)
    # Past 2**53 an integer and a nearby float may differ only in the last digits, so show all.
    if any(isinstance(number, int) and abs(number) > 2**53 for number in (x, y)):
        return _whole(x), _whole(y)
    return _written(x, digits), _written(y, digits)


def _rounded(number: Any, digits: int) -> str:
    return f"{complex(number):.{digits}g}"


def _written(number: Any, digits: int) -> str:
    return str(number) if isinstance(number, int) or digits >= 17 else f"{number:.{digits}g}"


def _whole(number: Any) -> str:
    is_large_float = isinstance(number, float) and 1e15 < abs(number) < 1e21
    return f"{number:.1f}" if is_large_float else str(number)
