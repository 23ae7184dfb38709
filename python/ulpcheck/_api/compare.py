"""``compare``, ``check`` and ``diagnose``."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ulpcheck._api.prepare import prepare
from ulpcheck._base.region import Region
from ulpcheck._diagnosis import diagnosed
from ulpcheck._engine.budget import NO_BUDGET, read_budget
from ulpcheck._engine.notes import CAUTION, WEAK_PASS
from ulpcheck._engine.outcomes import report_of
from ulpcheck._engine.shortcuts import passes_at_once, passes_on_device, surely_passes
from ulpcheck._results.report import Finding, MismatchError, Report, WeakCheckWarning
from ulpcheck._rules import Rule

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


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
        actual: The tensor under test: an array of any library, a list, a scalar or a file.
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
    return report_of(prepare(actual, expected, rule, where, region, cap, dtype, threads), budget)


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
    """Raise :class:`MismatchError` unless the tensor passes. See :func:`compare` for arguments.

    A failure is diagnosed, and a pass gives a :class:`WeakCheckWarning` if it proves nothing, or
    if something was skipped, clipped or guessed.
    """
    __tracebackhide__ = True
    is_plain = (
        where is None
        and region is None
        and cap is None
        and dtype is None
        and threads is None
        and type(max_mismatches) is type(max_mismatch_fraction) is int
        and max_mismatches == max_mismatch_fraction == 0
        and type(actual) is type(expected) is np.ndarray
    )
    if is_plain and surely_passes(actual, expected, rule, strongly=True):
        return

    budget = read_budget(max_mismatches, max_mismatch_fraction)
    job = prepare(actual, expected, rule, where, region, cap, dtype, threads)
    if not is_plain and budget == NO_BUDGET and passes_at_once(job, strongly=True):
        return
    notes = passes_on_device([(job, budget)], strongly=True)[0] if job.is_on_device() else None
    if notes is None:
        report = report_of(job, budget)
        if not report.passed:
            raise MismatchError(diagnosed(report, job))
        notes = report.notes
    warn_if_weak(notes)


def diagnose(
    actual: Any,
    expected: Any,
    rule: Rule | None = None,
    *,
    where: Any = None,
    region: Region | None = None,
    dtype: DTypeLike | None = None,
    threads: int | None = None,
) -> list[Finding]:
    """Why the tensor fails, the most likely first. Empty if it passes, or if nothing fits.

    See :func:`compare` for the arguments.
    """
    job = prepare(actual, expected, rule, where, region, None, dtype, threads)
    return list(diagnosed(report_of(job), job).findings)


def warn_if_weak(notes: Iterable[str], prefix: str = "", stacklevel: int = 3) -> None:
    for note in notes:
        if note.startswith((WEAK_PASS, CAUTION)):
            warnings.warn(prefix + note, WeakCheckWarning, stacklevel=stacklevel)
