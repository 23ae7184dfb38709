"""Compares tensors that have been paired by name, each with its own settings."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from ulpcheck._api.prepare import prepare
from ulpcheck._base.arguments import shown
from ulpcheck._base.formats import ElementType
from ulpcheck._base.patterns import Patterns
from ulpcheck._base.region import Region
from ulpcheck._base.tensors import Tensor
from ulpcheck._base.words import hint_on_axes
from ulpcheck._diagnosis import diagnosed, diagnosed_shapes
from ulpcheck._engine.budget import NO_BUDGET, Budget
from ulpcheck._engine.job import Job
from ulpcheck._engine.reporting import observers, report_of
from ulpcheck._engine.shortcuts import quick_passes
from ulpcheck._files.contents import Unread
from ulpcheck._inputs.arrays import as_tensor, mask_of
from ulpcheck._inputs.left_out import confirm_skipped_lines
from ulpcheck._inputs.pairing import Pairing
from ulpcheck._results.report import Report
from ulpcheck._results.summary import Summary
from ulpcheck._rules import Exact, Rule, default_rule
from ulpcheck._rules.base import failing_nan
from ulpcheck._rules.whole import Baselines

Rules = Rule | Mapping[str, Rule] | None

# Called with each tensor's name, its job (None if it could not be compared) and its report.
Listener = Callable[[str, Job | None, Report], None]

# check_all sets this to False: if all pass, reports of device tensors then hold only warnings.
reports_a_pass: ContextVar[bool] = ContextVar("reports_a_pass", default=True)


class Settings(NamedTuple):
    """How one tensor is compared."""

    rule: Rule | None = None
    budget: Budget = NO_BUDGET
    cap: Rule | None = None
    dtype: ElementType | None = None
    where: Any = None
    region: Region | None = None
    threads: int | None = None
    equal_nan: bool = True  # False overrides the equal_nan of every rule.
    broadcasts: bool = False  # Whether a rank-0 reference is broadcast, as in compare().


def summary_of(pairing: Pairing, rules: Rules, common: Settings, **options: Any) -> Summary:
    if rules is None or isinstance(rules, Rule):
        return summarise(pairing, common._replace(rule=rules), {}, **options)
    if not isinstance(rules, Mapping) or not all(
        isinstance(pattern, str) and isinstance(rule, Rule) for pattern, rule in rules.items()
    ):
        raise TypeError(
            f"rule must be a rule, or map name patterns to rules, but got {shown(rules)}"
        )
    settings = {pattern: common._replace(rule=rule) for pattern, rule in rules.items()}
    return summarise(pairing, common, settings, **options)


def summarise(
    pairing: Pairing,
    common: Settings,
    by_pattern: Mapping[str, Settings],
    *,
    allow_missing: bool = False,
    allow_unexpected: bool = False,
    diagnose: bool = False,
    listener: Listener | None = None,
    masks: Mapping[str, Any] | None = None,
) -> Summary:
    """``masks`` maps name patterns to a ``where``."""
    mask_patterns = Patterns(masks or ())
    tolerances_used: dict[str, float] = {}
    patterns = Patterns(by_pattern)
    chosen = {name: patterns.first(name) for name in pairing.pairs}
    reports: dict[str, Report] = {}
    deferred: dict[str, Job] = {}  # Device jobs, batched to share one synchronisation.

    def finish(name: str, job: Job | None, report: Report) -> None:
        reports[name] = diagnosed(report, job) if job and diagnose else report
        if not report.passed and (digits := pairing.digits.get(name)):
            reports[name] = _with_note_on_printing(reports[name], digits)
        if listener:
            listener(name, job, reports[name])
        if name in tolerances_used and not observers:  # The report is that of compare().
            reports[name] = dataclasses.replace(reports[name], tolerance_used=None)

    def compare(name: str, job: Job) -> None:
        with _naming_errors(name, pairing):
            report = report_of(job._replace(measures_tolerance_used=len(pairing.pairs) > 1))
        if report.tolerance_used is not None:
            tolerances_used[name] = report.tolerance_used
        finish(name, job, report)

    for name, actual, expected in pairing.to_compare():
        settings = common if (pattern := chosen[name]) is None else by_pattern[pattern]
        if masks and (pattern := mask_patterns.first(name)) is not None:
            settings = settings._replace(where=masks[pattern])
        with _naming_errors(name, pairing):
            settings = _with_own_baselines(settings, name)
            found = job_for(actual, expected, settings, len(pairing.pairs) == 1)
        if isinstance(found, Report):
            finish(
                name, None, _across_shapes(found, actual, expected, settings) if diagnose else found
            )
        elif found.is_on_device() and not reports_a_pass.get():
            deferred[name] = found
            reports[name] = _bare_report(True, found.actual, found.expected, found.rule)
        else:
            compare(name, found)

    names_agree = (allow_missing or not pairing.missing) and (
        allow_unexpected or not pairing.unexpected
    )
    share_no_name = not pairing.pairs and bool(pairing.missing or pairing.unexpected)

    def all_pass() -> bool:
        return names_agree and not share_no_name and all(reports.values())

    probing = [job._replace(probes_zero_output=True) for job in deferred.values()]
    for name, warnings in zip(list(deferred), quick_passes(probing), strict=True):
        if warnings is None:
            compare(name, deferred.pop(name))
        else:
            reports[name] = dataclasses.replace(reports[name], cautions=warnings)
    if not all_pass():
        for name, job in deferred.items():
            compare(name, job)

    notes = [*pairing.notes, *patterns.notes_on_unused(chosen), *mask_patterns.notes_on_unused()]
    summary = Summary(
        passed=all_pass(),
        reports=reports,
        missing=pairing.missing,
        unexpected=pairing.unexpected,
        notes=notes,
        cautions=[note for note in notes if note not in pairing.harmless],
        order="given" if pairing.is_ordered or len(reports) < 2 else "name",
    )
    object.__setattr__(summary, "_tolerances_used", tolerances_used)
    return summary


def _with_own_baselines(settings: Settings, name: str) -> Settings:
    def own(rule: Any) -> Rule:
        if not isinstance(getattr(rule, "baseline", None), Baselines):
            return rule  # type: ignore[no-any-return]
        if name not in rule.baseline:
            raise ValueError(f"NoWorseThan: the baseline has no tensor named {name!r}")
        return dataclasses.replace(rule, baseline=rule.baseline[name])  # type: ignore[no-any-return]

    rules = {"rule": settings.rule, "cap": settings.cap}
    unready: dict[str, Any] = {
        k: x._map_members(own) for k, x in rules.items() if isinstance(x, Rule) and not x._is_ready
    }
    return settings._replace(**unready)


@contextlib.contextmanager
def _naming_errors(name: str, pairing: Pairing) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        if isinstance(error, OSError) or len(pairing.pairs) == 1:
            raise
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name}: {error}") from error


def _across_shapes(report: Report, actual: Any, expected: Any, settings: Settings) -> Report:
    if report.shape == report.expected_shape:
        return report
    sides = (
        as_tensor("actual", actual, settings.dtype),
        as_tensor("expected", expected, settings.dtype),
    )
    return dataclasses.replace(report, findings=tuple(diagnosed_shapes(*sides, settings.rule)))


def _with_note_on_printing(report: Report, digits: int) -> Report:
    if digits >= 17 or not 0 < report.max_rel_error <= 5 * 10.0**-digits:
        return report
    note = (
        f"The text has {digits} significant digits at most, and printing alone loses this much. "
        "Print more digits, or name the type that was printed with --dtype or dtype=."
    )
    return dataclasses.replace(report, notes=(*report.notes, note))


def job_for(actual: Any, expected: Any, settings: Settings, alone: bool) -> Job | Report:
    """The pair's job, or a failed report if the two differ in shape or kind."""
    if isinstance(actual, str | Unread) or isinstance(expected, str):
        if isinstance(actual, Unread):
            reason = f"the two differ, and neither is read: {actual.reason}"
        else:
            reason = f"actual is {shown(actual)} but expected is {shown(expected)}"
        kinds = [
            "text" if isinstance(x, str) else "unread" if isinstance(x, Unread) else "numbers"
            for x in (actual, expected)
        ]
        return Report(
            passed=False,
            reason=reason,
            rule=repr(Exact()),
            shape=(),
            expected_shape=(),
            dtype=kinds[0],
            actual_dtype=kinds[0],
            expected_dtype=kinds[1],
        )
    named = settings.dtype
    tensor, reference = as_tensor("actual", actual, named), as_tensor("expected", expected, named)
    is_number = isinstance(expected, int | float | complex | np.generic)
    if (
        tensor.shape != reference.shape
        and not is_number
        and (reference.shape or not settings.broadcasts)
    ):
        confirm_skipped_lines(tensor, reference)
        reason = f"actual has shape {tensor.shape} but expected has {reference.shape}"
        reason += hint_on_axes(tensor.shape, reference.shape)
        failure = _bare_report(False, tensor, reference, settings.rule)
        return dataclasses.replace(failure, reason=reason)
    if named and not (alone or named == tensor.type or tensor.type.format.holds(named.format)):
        named = None
    rule = settings.rule
    if not settings.equal_nan:
        rule = failing_nan(rule or default_rule((named or tensor.type).format))
    return prepare(
        actual if mask_of(actual) is not None else tensor,
        expected if mask_of(expected) is not None or np.isscalar(expected) else reference,
        rule=rule,
        where=settings.where,
        region=settings.region,
        cap=settings.cap,
        dtype=named and named.name,
        threads=settings.threads,
        budget=settings.budget,
    )


def _bare_report(passed: bool, actual: Tensor, expected: Tensor, rule: Rule | None) -> Report:
    return Report(
        passed=passed,
        rule=repr(default_rule(actual.type.format) if rule is None else rule),
        shape=actual.shape,
        expected_shape=expected.shape,
        dtype=actual.type.name,
        actual_dtype=actual.type.name,
        expected_dtype=expected.type.name,
    )
