"""Makes a report of what the core found."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ulpcheck import _core
from ulpcheck._engine.job import Job
from ulpcheck._engine.local import Tally
from ulpcheck._engine.notes import notes_on
from ulpcheck._results.report import Mismatch, Report, Statistic

if TYPE_CHECKING:
    from ulpcheck._core import _Mismatch


def report_from(tally: Tally, **fields: Any) -> Report:
    return Report(
        checked=tally.checked,
        mismatches=tally.mismatches,
        nan_mismatches=tally.nan_mismatches,
        inf_mismatches=tally.inf_mismatches,
        cap_mismatches=tally.cap_mismatches,
        max_abs_error=tally.max_abs_error,
        max_rel_error=tally.max_rel_error,
        max_ulp_error=tally.max_ulp_error,
        first=tally.first and _public(tally.first),
        worst_few=tuple(map(_public, tally.worst)),
        first_beyond_cap=tally.first_beyond_cap and _public(tally.first_beyond_cap),
        statistics=tuple(Statistic(*statistic) for statistic in tally.statistics),
        **fields,
    )


def report_on(job: Job, tally: Tally, allowed_mismatches: int) -> Report:
    # In a host that flushes subnormals, Python would write them as zero.
    rule, cap, notes = _core.in_default_fp_mode(
        lambda: (
            repr(job.rule),
            job.cap and repr(job.cap),
            tuple(notes_on(job, tally, allowed_mismatches)),
        )
    )
    return report_from(
        tally,
        passed=tally.passes(allowed_mismatches),
        rule=rule,
        cap=cap,
        notes=notes,
        shape=job.actual.shape,
        expected_shape=job.expected.shape,
        dtype=job.under_test.name,
        actual_dtype=job.actual.type.name,
        expected_dtype=job.expected.type.name,
        allowed_mismatches=allowed_mismatches,
        tolerance_used=tally.tolerance_used if job.measures_tolerance_used else None,
    )


def _public(found: _Mismatch) -> Mismatch:
    return Mismatch(*found[:6])
