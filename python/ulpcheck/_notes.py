"""Sentences for the mismatches that the numbers alone would leave puzzling."""

import cmath
from collections.abc import Iterator

from ulpcheck._engine import Findings, Job
from ulpcheck._rules import AbsError, Ulp, uses_bits


def notes_on(job: Job, findings: Findings) -> Iterator[str]:
    if findings.unproven:
        yield (
            f"{findings.unproven:,} of the elements are far from the reference, and pass only "
            "because their bounds allow nearly any value."
        )
    if findings.first is None:
        return
    index, actual, expected, _, _, _, actual_code, expected_code = findings.first

    if flushed := findings.flushed_mismatches:
        subject = "1 mismatch is" if flushed == 1 else f"{flushed:,} mismatches are"
        yield (
            f"{subject} zero where the reference is subnormal, or within its bound of that. "
            "If subnormals may be flushed to zero, pass underflow='flush' to the rule."
        )

    both_nan = cmath.isnan(actual) and cmath.isnan(expected)
    if uses_bits(job.rule) and job.actual.type != job.expected.type:
        yield (
            f"Bits can be equal only within one type, and these are {job.actual.type.name} and "
            f"{job.expected.type.name}. Exact() compares the numbers."
        )
    elif uses_bits(job.rule) and actual_code != expected_code and (actual == expected or both_nan):
        yield (
            f"The values at {index} differ only in their bits: "
            f"0x{actual_code[::-1].hex()} and 0x{expected_code[::-1].hex()}."
        )

    if isinstance(job.rule, Ulp | AbsError):
        yield from _notes_on_range(job, findings)


def _notes_on_range(job: Job, findings: Findings) -> Iterator[str]:
    format = job.under_test.format
    references = [found[2] for found in (findings.first, *findings.worst) if found]
    if isinstance(job.rule, Ulp) and job.rule.n > 0 and 0 in references:
        yield (
            "Ulp allows no error where the reference is zero. "
            f"For a floor near zero, join a second rule: {job.rule} | Within(...)."
        )
    if format.is_float and any(format.max < abs(x.real) < cmath.inf for x in references):
        yield f"Some references are beyond {format.max:g}, the largest {format.name}."
