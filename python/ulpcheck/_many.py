"""``compare_all`` and ``check_all``."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ulpcheck._arguments import flag, shown
from ulpcheck._arrays import as_tensor, mask_of
from ulpcheck._budget import NO_BUDGET, Budget, read_budget
from ulpcheck._compare import warn_if_weak
from ulpcheck._diagnosis import diagnosed
from ulpcheck._formats import ElementType, type_named
from ulpcheck._job import Job
from ulpcheck._outcomes import report_of
from ulpcheck._pairing import Pairing, matches, pair_up, read_selection, sides_of, unused_patterns
from ulpcheck._prepare import prepare
from ulpcheck._region import Region
from ulpcheck._report import MismatchError, Report, WeakCheckWarning
from ulpcheck._rules import Rule, default_rule
from ulpcheck._summary import Summary
from ulpcheck._tensors import Tensor

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Rules = Rule | Mapping[str, Rule] | None

# Given each tensor's name, its job if it could be compared, and its report.
Listener = Callable[[str, Job | None, Report], None]


class Settings(NamedTuple):
    """How one tensor is compared."""

    rule: Rule | None = None
    budget: Budget = NO_BUDGET
    cap: Rule | None = None
    dtype: ElementType | None = None
    where: Any = None
    region: Region | None = None
    threads: int | None = None


def compare_all(
    actual: Any,
    expected: Any,
    rule: Rules = None,
    *,
    max_mismatches: int = 0,
    max_mismatch_fraction: float = 0,
    cap: Rule | None = None,
    dtype: DTypeLike | None = None,
    threads: int | None = None,
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    rename: Mapping[str, str] | None = None,
    permute: Iterable[int] | None = None,
    allow_missing: bool = False,
    allow_unexpected: bool = False,
    diagnose: bool = False,
) -> Summary:
    """Compare all the tensors of two nested mappings or sequences, or of two files or folders.

    Args:
        actual: The tensors under test.
        expected: Their references. Tensors are matched by dotted name, such as ``layers.3.out``.
        rule: One rule, or a mapping from patterns such as ``"*.bias"`` to rules. The first that
            matches applies, and a tensor that none matches gets the default for its type.
        include: Patterns of the only names to compare.
        exclude: Patterns of names to leave out.
        rename: Regular expressions and their replacements, for the names of ``actual``.
        permute: An order of axes, for each tensor of ``actual`` that has as many.
        allow_missing: Pass although ``actual`` lacks names.
        allow_unexpected: Pass although ``expected`` does.
        diagnose: Give the report of each failure its findings.

    The rest apply to each tensor as in :func:`compare`. ``dtype`` skips those that it cannot fit.
    """
    named = None if dtype is None else type_named(dtype)
    budget = read_budget(max_mismatches, max_mismatch_fraction)
    return summary_of(
        pair_up(
            *sides_of(actual, expected, named), read_selection(include, exclude, rename, permute)
        ),
        rule,
        Settings(None, budget, cap, named, threads=threads),
        allow_missing=flag("allow_missing", allow_missing),
        allow_unexpected=flag("allow_unexpected", allow_unexpected),
        diagnose=flag("diagnose", diagnose),
    )


def check_all(actual: Any, expected: Any, rule: Rules = None, **options: Any) -> None:
    """Raise :class:`MismatchError` unless all pass. See :func:`compare_all` for arguments."""
    __tracebackhide__ = True
    summary = compare_all(actual, expected, rule, **{"diagnose": True, **options})
    if not summary.passed:
        raise MismatchError(summary)
    if not summary.reports:
        warnings.warn("This pass proves nothing: no tensor was compared.", WeakCheckWarning, 2)
    for name, report in summary.reports.items():
        warn_if_weak(report, f"{name}: ")


def summary_of(pairing: Pairing, rules: Rules, common: Settings, **options: Any) -> Summary:
    by_pattern = rules if isinstance(rules, Mapping) else {} if rules is None else {"*": rules}
    for pattern, rule in by_pattern.items():
        if not isinstance(pattern, str) or not isinstance(rule, Rule):
            raise TypeError(
                f"rule must be a rule, or map name patterns to rules, but got {shown(rules)}"
            )

    def settings_for(name: str) -> Settings:
        found = (rule for pattern, rule in by_pattern.items() if matches(name, pattern))
        return common._replace(rule=next(found, None))

    notes = unused_patterns(rules, pairing.pairs) if isinstance(rules, Mapping) else []
    return summarise(pairing, settings_for, notes, **options)


def summarise(
    pairing: Pairing,
    settings_for: Callable[[str], Settings],
    notes: list[str],
    *,
    allow_missing: bool = False,
    allow_unexpected: bool = False,
    diagnose: bool = False,
    listener: Listener | None = None,
) -> Summary:
    reports = {}
    for name, (actual, expected) in pairing.pairs.items():
        if isinstance(actual, str) and isinstance(expected, str) and actual == expected:
            continue  # A label among the tensors.
        settings = settings_for(name)
        try:
            found = job_for(actual, expected, settings, len(pairing.pairs) == 1)
            job, report = (
                (None, found)
                if isinstance(found, Report)
                else (found, report_of(found, settings.budget))
            )
        except (TypeError, ValueError) as error:
            if isinstance(error, OSError) or len(pairing.pairs) == 1:
                raise
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{name}: {error}") from error
        reports[name] = diagnosed(report, job) if job and diagnose else report
        if not report.passed and (digits := pairing.digits.get(name)):
            reports[name] = _with_note_on_printing(reports[name], digits)
        if listener:
            listener(name, job, reports[name])

    names_agree = (allow_missing or not pairing.missing) and (
        allow_unexpected or not pairing.unexpected
    )
    share_no_name = not pairing.pairs and bool(pairing.missing or pairing.unexpected)
    return Summary(
        passed=names_agree and not share_no_name and all(reports.values()),
        reports=reports,
        missing=pairing.missing,
        unexpected=pairing.unexpected,
        notes=[*pairing.notes, *notes],
    )


def _with_note_on_printing(report: Report, digits: int) -> Report:
    if digits >= 17 or not 0 < report.max_rel_error <= 5 * 10.0**-digits:
        return report
    note = (
        f"The text has {digits} significant digits at most, and printing alone loses this much. "
        "Print more digits, or name the type that was printed with --dtype or dtype=."
    )
    return dataclasses.replace(report, notes=(*report.notes, note))


def job_for(actual: Any, expected: Any, settings: Settings, alone: bool) -> Job | Report:
    """Or the failure, if the two differ in shape or kind."""
    if isinstance(actual, str) or isinstance(expected, str):
        reason = f"actual is {shown(actual)} but expected is {shown(expected)}"
        return _failure(reason, as_tensor("actual", False), as_tensor("expected", False), None)
    named = settings.dtype
    tensor, reference = as_tensor("actual", actual, named), as_tensor("expected", expected, named)
    if tensor.shape != reference.shape and not isinstance(expected, int | float | complex):
        reason = f"actual has shape {tensor.shape} but expected has {reference.shape}"
        return _failure(reason, tensor, reference, settings.rule)
    if named and not alone and not _fits(named, tensor.type):
        named = None
    return prepare(
        actual if mask_of(actual) is not None else tensor,
        expected if mask_of(expected) is not None or np.isscalar(expected) else reference,
        rule=settings.rule,
        where=settings.where,
        region=settings.region,
        cap=settings.cap,
        dtype=named and named.name,
        threads=settings.threads,
    )


def _fits(named: ElementType, stored: ElementType) -> bool:
    return named == stored or stored.format.holds(named.format)


def _failure(reason: str, actual: Tensor, expected: Tensor, rule: Rule | None) -> Report:
    return Report(
        passed=False,
        reason=reason,
        rule=repr(default_rule(actual.type.format) if rule is None else rule),
        shape=actual.shape,
        expected_shape=expected.shape,
        dtype=actual.type.name,
        actual_dtype=actual.type.name,
        expected_dtype=expected.type.name,
    )
