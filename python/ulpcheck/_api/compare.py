"""``compare``, ``check`` and ``diagnose``."""

from __future__ import annotations

from typing import Any

from numpy.typing import DTypeLike

from ulpcheck import _core
from ulpcheck._api.assertion import Failure, failure_of
from ulpcheck._api.prepare import prepare
from ulpcheck._base.region import Region
from ulpcheck._engine.budget import NO_BUDGET, read_budget
from ulpcheck._engine.reporting import report_of
from ulpcheck._results.errors import MismatchError
from ulpcheck._results.records import Finding
from ulpcheck._results.report import Report
from ulpcheck._rules import Rule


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
        max_mismatch_fraction: The fraction of checked elements that may fail. The larger applies.
        cap: A looser rule. An element that fails this too fails the tensor, whatever the budget.
        dtype: The format under test, for values held in a wider float, or for raw bits held in
            an unsigned or void type of its width.
        threads: The maximum number of threads. The report does not depend on it.

    Returns:
        A report, which is true if the tensor passed.

    Raises:
        TypeError, ValueError: The arguments cannot be compared. A mismatch raises nothing.
    """
    budget = read_budget(max_mismatches, max_mismatch_fraction)
    job = prepare(
        actual, expected, rule, where, region, cap, dtype, threads, budget, probes_zero_output=True
    )
    return report_of(job)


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
    budget = read_budget(max_mismatches, max_mismatch_fraction)
    is_plain = (
        where is None and region is None and cap is None and dtype is None and threads is None
    )
    options = (
        () if is_plain and budget is NO_BUDGET else (where, region, cap, dtype, threads, budget)
    )
    if failure := failure_of(actual, expected, rule, options, stacklevel=2):
        raise MismatchError(failure.diagnosed())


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
    """Likely causes of a failure, best first. Empty if the tensor passes, or if no cause fits.

    See :func:`compare` for the arguments. The shapes may differ by a transposition or a reshape.
    """
    try:
        job = prepare(actual, expected, rule, where, region, None, dtype, threads)
    except ValueError as error:
        if findings := getattr(error, "_findings", None):
            return list(findings)
        raise
    return list(Failure(job, report_of(job)).diagnosed().findings)


def isa() -> str:
    """The instruction set in use: ``"avx512"``, ``"avx2"`` or ``"baseline"`` (SSE2 or NEON)."""
    return _core.isa()
