"""``compare`` and ``check``."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from ulpcheck import _core
from ulpcheck._budget import read_budget
from ulpcheck._engine import Findings, Job, run
from ulpcheck._notes import notes_on
from ulpcheck._prepare import prepare
from ulpcheck._region import Region
from ulpcheck._report import Mismatch, MismatchError, Report
from ulpcheck._rules import Rule

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from ulpcheck._core import _Mismatch


def compare(
    actual: Any,
    expected: Any,
    rule: Rule | None = None,
    *,
    where: Any = None,
    region: Region | None = None,
    max_mismatches: int = 0,
    max_mismatch_fraction: float = 0,
    cap: Rule | None = None,
    dtype: DTypeLike | None = None,
    threads: int | None = None,
) -> Report:
    """Compare a tensor with its reference, in one pass and without copying either.

    Args:
        actual: The tensor under test: an array of any library, a list or a scalar.
        expected: The reference, of the same shape and any type, or a scalar.
        rule: What each element must satisfy. The default depends on the type of ``actual``.
        where: A mask, broadcast to the shape. Elements are checked where it is not zero.
        region: A box outside which nothing is checked.
        max_mismatches: How many elements may fail.
        max_mismatch_fraction: Or what share of those checked, if that allows more.
        cap: A looser rule. An element that fails this too fails the tensor, whatever the budget.
        dtype: The format under test, for values held in a wider float, or for raw bits held in
            an unsigned or void type of its width.
        threads: The most threads to use. The report does not depend on it.

    Returns:
        A report, which is true if the tensor passed.

    Raises:
        TypeError, ValueError: The arguments cannot be compared. A mismatch raises nothing.
    """
    budget = read_budget(max_mismatches, max_mismatch_fraction)
    job = prepare(actual, expected, rule, where, region, cap, dtype, threads)
    findings = run(job)
    return _make_report(job, findings, budget.allows(findings.checked))


def check(
    actual: Any,
    expected: Any,
    rule: Rule | None = None,
    *,
    where: Any = None,
    region: Region | None = None,
    max_mismatches: int = 0,
    max_mismatch_fraction: float = 0,
    cap: Rule | None = None,
    dtype: DTypeLike | None = None,
    threads: int | None = None,
) -> None:
    """Raise :class:`MismatchError` unless the tensor passes. See :func:`compare` for arguments."""
    __tracebackhide__ = True
    budget = read_budget(max_mismatches, max_mismatch_fraction)
    job = prepare(actual, expected, rule, where, region, cap, dtype, threads)
    findings = run(job)
    if findings.mismatches:
        report = _make_report(job, findings, budget.allows(findings.checked))
        if not report.passed:
            raise MismatchError(report)


def report_unequal_shapes(
    actual: NDArray[Any], expected: NDArray[Any], rule: Rule | None, dtype: DTypeLike | None
) -> Report:
    """A failure, for callers to whom a difference in shape is a finding and not a misuse."""
    nothing = [np.empty(0, array.dtype) for array in (actual, expected)]
    report = compare(nothing[0], nothing[1], dtype=dtype)
    return dataclasses.replace(
        report,
        passed=False,
        rule=report.rule if rule is None else repr(rule),
        shape=actual.shape,
        expected_shape=expected.shape,
    )


def _make_report(job: Job, findings: Findings, allowed_mismatches: int) -> Report:
    return _core.in_default_fp_mode(_fill_in_report, job, findings, allowed_mismatches)


def _fill_in_report(job: Job, findings: Findings, allowed_mismatches: int) -> Report:
    return Report(
        passed=findings.mismatches <= allowed_mismatches and not findings.cap_mismatches,
        rule=repr(job.rule),
        shape=job.actual.shape,
        expected_shape=job.expected.shape,
        dtype=job.under_test.name,
        actual_dtype=job.actual.type.name,
        expected_dtype=job.expected.type.name,
        checked=findings.checked,
        mismatches=findings.mismatches,
        nan_mismatches=findings.nan_mismatches,
        inf_mismatches=findings.inf_mismatches,
        allowed_mismatches=allowed_mismatches,
        max_abs_error=findings.max_abs_error,
        max_rel_error=findings.max_rel_error,
        max_ulp_error=findings.max_ulp_error,
        first=findings.first and _public(findings.first),
        worst_few=tuple(map(_public, findings.worst)),
        cap=None if job.cap is None else repr(job.cap),
        cap_mismatches=findings.cap_mismatches,
        first_beyond_cap=findings.first_beyond_cap and _public(findings.first_beyond_cap),
        notes=tuple(notes_on(job, findings)),
    )


def _public(found: _Mismatch) -> Mismatch:
    return Mismatch(*found[:6])
