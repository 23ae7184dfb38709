"""``compare`` and ``check``."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from ulpcheck._budget import read_budget
from ulpcheck._engine import run
from ulpcheck._prepare import prepare
from ulpcheck._region import Region
from ulpcheck._report import MismatchError, Report
from ulpcheck._reporting import report_on
from ulpcheck._rules import Rule

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray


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
    return report_on(job, findings, budget.allows(findings.checked))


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
    if not findings.passes(0):
        report = report_on(job, findings, budget.allows(findings.checked))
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
        reason=f"actual has shape {actual.shape} but expected has {expected.shape}",
        rule=report.rule if rule is None else repr(rule),
        shape=actual.shape,
        expected_shape=expected.shape,
    )
