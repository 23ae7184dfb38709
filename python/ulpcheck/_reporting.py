"""Makes a report of what the core found."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ulpcheck import _core
from ulpcheck._engine import Findings, Job
from ulpcheck._notes import notes_on
from ulpcheck._report import Mismatch, Report, Statistic

if TYPE_CHECKING:
    from ulpcheck._core import _Mismatch


def report_of(findings: Findings, **fields: Any) -> Report:
    return Report(
        checked=findings.checked,
        mismatches=findings.mismatches,
        nan_mismatches=findings.nan_mismatches,
        inf_mismatches=findings.inf_mismatches,
        cap_mismatches=findings.cap_mismatches,
        max_abs_error=findings.max_abs_error,
        max_rel_error=findings.max_rel_error,
        max_ulp_error=findings.max_ulp_error,
        first=findings.first and _public(findings.first),
        worst_few=tuple(map(_public, findings.worst)),
        first_beyond_cap=findings.first_beyond_cap and _public(findings.first_beyond_cap),
        statistics=tuple(Statistic(*statistic) for statistic in findings.statistics),
        **fields,
    )


def report_on(job: Job, findings: Findings, allowed_mismatches: int) -> Report:
    # In a host that flushes subnormals, Python would write them as zero.
    rule, cap, notes = _core.in_default_fp_mode(
        lambda: (repr(job.rule), job.cap and repr(job.cap), tuple(notes_on(job, findings)))
    )
    return report_of(
        findings,
        passed=findings.passes(allowed_mismatches),
        rule=rule,
        cap=cap,
        notes=notes,
        shape=job.actual.shape,
        expected_shape=job.expected.shape,
        dtype=job.under_test.name,
        actual_dtype=job.actual.type.name,
        expected_dtype=job.expected.type.name,
        allowed_mismatches=allowed_mismatches,
        tolerance_used=findings.tolerance_used if job.measures_tolerance_used else None,
    )


def _public(found: _Mismatch) -> Mismatch:
    return Mismatch(*found[:6])
