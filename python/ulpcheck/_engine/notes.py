"""The notes of a report: weak passes, cautions, and explanations of surprising results."""

import cmath
import math
from collections.abc import Iterator

from ulpcheck import _core
from ulpcheck._base.words import counted
from ulpcheck._engine.job import Job
from ulpcheck._rules import AbsError, Ulp, uses_bits


def weakness_of(job: Job, verdict: _core.Verdict) -> str | None:
    """Why a pass proves little or nothing, if that is so."""
    if not verdict.is_weak:
        return None
    match verdict.weakness:
        case _core.Weakness.all_references_nan:
            return "This pass proves nothing: every reference is NaN."
        case _core.Weakness.zero_output_passes:
            return (
                "This pass proves little: an output of all zeros would pass too. "
                "Tighten the rule, or use larger references."
            )
    if 0 not in job.actual.shape:
        return "This pass proves nothing: the mask or region selects no element."
    return None if job.expected.shape else "This pass proves nothing: actual is empty."


def cautions_of(job: Job) -> tuple[str, ...]:
    return tuple([f"Caution: {caution}" for caution in job.cautions])


def remarks_on(job: Job, tally: _core.Tally, verdict: _core.Verdict) -> Iterator[str]:
    """The notes that explain a result, and that need no warning."""
    if (statistics := verdict.statistics) and any(math.isnan(x.value) for x in statistics):
        yield "A figure is undefined where a side is constant or zero, or has no finite element."
    for statistic in statistics:
        if statistic.failed_rows:
            rows = f"{statistic.failed_rows:,} of {counted(statistic.rows, 'row')}"
            yield f"The {statistic.name} fails in {rows}."
    if not verdict.passed and any(x.name == "scatter" for x in statistics):
        from ulpcheck._engine.derived import notes_on_failure

        yield from notes_on_failure(job, tally)
    if tally.undefined:
        yield (
            f"{counted(tally.undefined, 'element')} with an x or z digit, or never written, "
            "cannot pass. Each is shown as NaN."
        )
    if tally.unproven:
        yield (
            f"{tally.unproven:,} of the elements are far from the reference, and pass only "
            "because their bounds allow nearly any value."
        )
    if (first := tally.first) is None:
        return

    if flushed := tally.flushed_mismatches:
        subject = "1 mismatch is" if flushed == 1 else f"{flushed:,} mismatches are"
        yield (
            f"{subject} zero where the reference is subnormal, or within its bound of that. "
            "If subnormals may be flushed to zero, pass underflow='flush' to the rule."
        )

    both_nan = cmath.isnan(first.actual) and cmath.isnan(first.expected)
    have_one_value = first.actual == first.expected or both_nan
    if uses_bits(job.rule) and job.actual.type != job.expected.type:
        yield (
            f"Bits can be equal only within one type, and these are {job.actual.type.name} and "
            f"{job.expected.type.name}. Exact() compares the numbers."
        )
    elif uses_bits(job.rule) and first.actual_code != first.expected_code and have_one_value:
        yield (
            f"The values at {first.index} differ only in their bits: "
            f"0x{first.actual_code[::-1].hex()} and 0x{first.expected_code[::-1].hex()}."
        )

    if isinstance(job.rule, Ulp | AbsError):
        yield from _notes_on_range(job, tally)


def _notes_on_range(job: Job, tally: _core.Tally) -> Iterator[str]:
    format = job.under_test.format
    references = [found.expected for found in (tally.first, *tally.worst) if found]
    if isinstance(job.rule, Ulp) and job.rule.n > 0 and 0 in references:
        yield (
            "Ulp allows no error where the reference is zero. "
            f"For a floor near zero, join a second rule: {job.rule} | Within(...)."
        )
    if format.is_float and any(format.max < abs(x.real) < cmath.inf for x in references):
        yield f"Some references are beyond {format.max:g}, the largest {format.name}."
