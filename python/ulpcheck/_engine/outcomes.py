"""Takes a job to its report: here, on a GPU or with Dask, with all that its rule must measure."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ulpcheck import _core
from ulpcheck._base.formats import TYPES
from ulpcheck._base.tensors import InMemory, Piecewise
from ulpcheck._engine import cluster
from ulpcheck._engine.budget import NO_BUDGET, Budget
from ulpcheck._engine.job import Job, Selector
from ulpcheck._engine.local import Tally, outcome_of
from ulpcheck._engine.notes import zeros_pass
from ulpcheck._engine.reporting import report_on
from ulpcheck._results.report import Report
from ulpcheck._rules import Correlation, Cosine, Exact, RelativeNorm, judges_whole_tensor

# The pytest plugin listens here. While anyone does, checks measure the tolerance that they use.
observers: list[Callable[[Report], None]] = []


def tally_of(job: Job) -> Tally:
    unknowns = [x.undefined for x in job.tensors()[:2] if type(x) is Piecewise and x.undefined]
    hidden = [Selector(mask, selects_zeros=True) for mask in unknowns]
    tally = _run(job._replace(selectors=[*job.selectors, *hidden]))
    for number, mask in enumerate(unknowns):
        tally = _with_undefined(
            tally, job._replace(selectors=[*job.selectors, *hidden[:number]]), mask
        )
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
    report = report_on(job, tally, allowed)
    for observer in observers:
        observer(report)
    return report


def testing_strength(job: Job, budget: Budget) -> Job:
    """The job, also finding out whether an output of all zeros would pass."""
    needs_a_signal = any(
        isinstance(rule, Correlation | Cosine) or (isinstance(rule, RelativeNorm) and rule.max < 1)
        for rule in job.rule._members()
    )
    most = -1 if needs_a_signal else budget.allows(math.prod(job.actual.shape))
    return job._replace(budget_for_zeros=min(most, 2**44))


def outcome_anywhere(job: Job) -> _core.Outcome:
    if cluster.is_for_dask(job):
        return cluster.outcome_with_dask(job)
    if job.is_on_device():
        from ulpcheck._engine import device

        return device.outcome_of(job) or outcome_of(job)
    return outcome_of(job)


def _run(job: Job) -> Tally:
    return Tally.of(outcome_anywhere(job), job.rule)


def _with_undefined(tally: Tally, job: Job, mask: Piecewise) -> Tally:
    """Count each element that has no value as a mismatch, whatever the rule."""
    boolean = TYPES["bool"]
    nowhere = InMemory(np.asarray(False), boolean)
    found = _run(Job(mask, nowhere, Exact(), boolean, None, job.selectors, job.region))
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
