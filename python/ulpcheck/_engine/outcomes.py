"""Takes a job to its report: here, on a GPU or with Dask, with all that its rule must measure."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from ulpcheck import _core
from ulpcheck._base.formats import TYPES, ElementType
from ulpcheck._base.tensors import InMemory, Piecewise
from ulpcheck._engine import cluster
from ulpcheck._engine.budget import NO_BUDGET, Budget
from ulpcheck._engine.job import Job, Selector
from ulpcheck._engine.local import Tally, outcome_of
from ulpcheck._engine.notes import zeros_pass
from ulpcheck._engine.reporting import report_on
from ulpcheck._results.report import Report
from ulpcheck._rules import (
    AbsError,
    Correlation,
    Cosine,
    Exact,
    RelativeNorm,
    Rule,
    Ulp,
    Within,
    judges_whole_tensor,
)

# The pytest plugin listens here. While anyone does, checks measure the tolerance that they use.
observers: list[Callable[[Report], None]] = []


def tally_of(job: Job) -> Tally:
    tally = Tally.of(outcome_anywhere(job), job.rule)
    for failing in jobs_for_undefined(job):
        tally = _with_undefined(tally, Tally.of(outcome_anywhere(failing), failing.rule), job)
    return tally


def report_of(job: Job, budget: Budget = NO_BUDGET) -> Report:
    job = testing_strength(job, budget)
    if observers:
        job = job._replace(measures_tolerance_used=True)
    tally = tally_of(job)
    allowed = budget.allows(tally.checked)
    if judges_whole_tensor(job.rule) and zeros_pass(job, tally, allowed):  # Each alone, at least.
        zeros = InMemory(np.zeros((), job.actual.type.storage), job.actual.type).broadcast_to(
            job.actual.shape
        )
        if not tally_of(job._replace(actual=zeros, budget_for_zeros=None)).passes(allowed):
            tally = tally._replace(zero_mismatches=allowed + 1)
    rule = job.rule & job.cap if job.cap and tally.mismatches else job.rule
    if may_clip(job.under_test, job.expected.type, rule) and tally.passes(allowed):
        job = job._replace(notes=(*job.notes, *notes_on_clipping(job)))
    report = report_on(job, tally, allowed)
    for observer in observers:
        observer(report)
    return report


def may_clip(under_test: ElementType, reference: ElementType, rule: Rule) -> bool:
    """Whether the format's largest value passes for any reference beyond it, or for a NaN."""
    return (
        under_test.format.saturates
        and reference != under_test
        and any(isinstance(member, Ulp | AbsError) for member in rule._members())
    )


def notes_on_clipping(job: Job) -> Iterator[str]:
    format, wide = job.under_test.format, TYPES["float64"]
    ulps = max((rule.n for rule in job.rule._members() if isinstance(rule, Ulp)), default=0)
    reach = Within(format.max + max(ulps, 0.5) * format.ulp(format.max))
    references, zero = job.expected.broadcast_to(job.actual.shape), InMemory(np.asarray(0.0), wide)
    found = tally_of(Job(references, zero, reach, references.type, None, job.selectors, job.region))
    if found.mismatches:
        yield (
            f"{found.mismatches:,} of the {found.checked:,} references are NaN or beyond "
            f"{format.max:g}, the largest {format.name}. They pass by being clipped."
        )


def testing_strength(job: Job, budget: Budget) -> Job:
    """The job, also finding out whether an output of all zeros would pass."""
    needs_a_signal = any(
        isinstance(rule, Correlation | Cosine) or (isinstance(rule, RelativeNorm) and rule.max < 1)
        for rule in job.rule._members()
    )
    most = -1 if needs_a_signal else budget.allows(math.prod(job.actual.shape))
    return job._replace(budget_for_zeros=min(most, 2**44))


def outcome_anywhere(job: Job) -> _core.Outcome:
    """The one way to the core. It leaves out the elements of :func:`jobs_for_undefined`."""
    if masks := _undefined_in(job):
        actual, expected = (
            x._replace(undefined=None) if type(x) is Piecewise else x for x in job.tensors()[:2]
        )
        hidden = [Selector(mask, selects_zeros=True) for mask in masks]
        job = job._replace(actual=actual, expected=expected, selectors=[*job.selectors, *hidden])
    if cluster.is_for_dask(job):
        return cluster.outcome_with_dask(job)
    if job.is_on_device():
        from ulpcheck._engine import device

        return device.outcome_of(job) or outcome_of(job)
    return outcome_of(job)


def _undefined_in(job: Job) -> list[Piecewise]:
    return [x.undefined for x in (job.actual, job.expected) if type(x) is Piecewise and x.undefined]


def jobs_for_undefined(job: Job) -> Iterator[Job]:
    """An element that has no value fails under every rule. These jobs each show it as a NaN."""
    selectors, wide = list(job.selectors), TYPES["float64"]
    for mask in _undefined_in(job):
        nans = InMemory(np.asarray(math.nan), wide).broadcast_to(mask.shape)
        chosen = [*selectors, Selector(mask)]
        failing = Job(nans, nans, Exact(equal_nan=False), wide, None, chosen, job.region)
        yield failing._replace(survey_steps=job.survey_steps)
        selectors.append(Selector(mask, selects_zeros=True))


def _with_undefined(tally: Tally, found: Tally, job: Job) -> Tally:
    if found.first is None:
        return tally
    shown = [(x[0], math.nan, math.nan, math.nan, 0.0, math.nan, b"", b"") for x in found.worst]
    return tally._replace(
        checked=tally.checked + found.mismatches,
        mismatches=tally.mismatches + found.mismatches,
        nan_mismatches=tally.nan_mismatches + found.mismatches,
        cap_mismatches=tally.cap_mismatches + (found.mismatches if job.cap else 0),
        undefined=tally.undefined + found.mismatches,
        first=min(filter(None, [tally.first, shown[0]]), key=lambda mismatch: mismatch[0]),
        worst=[*shown, *tally.worst][: max(len(shown), len(tally.worst))],
    )
