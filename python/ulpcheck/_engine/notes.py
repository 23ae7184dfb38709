"""Sentences for the results that the numbers alone would leave puzzling, or make misleading."""

import cmath
import math
from collections.abc import Iterator

from ulpcheck._base.words import counted
from ulpcheck._engine.job import Job
from ulpcheck._engine.local import Tally
from ulpcheck._rules import AbsError, Ulp, uses_bits

WEAK_PASS = "This pass proves"
CAUTION = "Caution:"  # Begins each note on what was skipped, clipped or guessed.


def zeros_pass(job: Job, tally: Tally, allowed_mismatches: int) -> bool:
    was_tested = job.budget_for_zeros is not None and job.budget_for_zeros >= 0
    return (
        was_tested and tally.has_nonzero_reference and tally.zero_mismatches <= allowed_mismatches
    )


def weakness(job: Job, tally: Tally, allowed_mismatches: int) -> str | None:
    """Why a pass proves nothing, if that is so."""
    if job.budget_for_zeros is None:
        return None
    if not tally.checked:
        if 0 not in job.actual.shape:
            return f"{WEAK_PASS} nothing: the mask or region selects no element."
        return None if job.expected.shape else f"{WEAK_PASS} nothing: actual is empty."
    if not tally.has_reference_number:
        return f"{WEAK_PASS} nothing: every reference is NaN."
    if zeros_pass(job, tally, allowed_mismatches):
        return (
            f"{WEAK_PASS} little: an output of all zeros would pass too. "
            "Tighten the rule, or use larger references."
        )
    return None


def cautions(job: Job) -> list[str]:
    return [f"{CAUTION} {note}" for note in job.notes]


def notes_on(job: Job, tally: Tally, allowed_mismatches: int) -> Iterator[str]:
    if tally.passes(allowed_mismatches) and (note := weakness(job, tally, allowed_mismatches)):
        yield note
    yield from cautions(job)
    if any(math.isnan(value) for _, value, _, _ in tally.statistics):
        yield "A figure is undefined where a side is constant or zero, or has no finite element."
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
    if tally.first is None:
        return
    index, actual, expected, _, _, _, actual_code, expected_code = tally.first

    if flushed := tally.flushed_mismatches:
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
        yield from _notes_on_range(job, tally)


def _notes_on_range(job: Job, tally: Tally) -> Iterator[str]:
    format = job.under_test.format
    references = [found[2] for found in (tally.first, *tally.worst) if found]
    if isinstance(job.rule, Ulp) and job.rule.n > 0 and 0 in references:
        yield (
            "Ulp allows no error where the reference is zero. "
            f"For a floor near zero, join a second rule: {job.rule} | Within(...)."
        )
    if format.is_float and any(format.max < abs(x.real) < cmath.inf for x in references):
        yield f"Some references are beyond {format.max:g}, the largest {format.name}."
