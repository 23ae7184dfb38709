"""Ways to a pass that make no report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ulpcheck import _core
from ulpcheck._base.formats import type_of
from ulpcheck._engine.budget import NO_BUDGET, Budget
from ulpcheck._engine.job import Job
from ulpcheck._engine.local import is_in_memory, run
from ulpcheck._engine.notes import cautions, weakness
from ulpcheck._engine.outcomes import may_clip, observers, testing_strength
from ulpcheck._rules import Rule, default_rule

Notes = tuple[str, ...]


def surely_passes(actual: Any, expected: Any, rule: object, strongly: bool) -> bool:
    """The shortest way to a pass, for two NumPy arrays. False leaves the answer open."""
    tested, reference = type_of(actual.dtype), type_of(expected.dtype)
    if tested is None or reference is None or observers:
        return False
    if rule is None:
        rule = default_rule(tested.format)
    if not isinstance(rule, Rule) or not rule._is_ready or may_clip(tested, reference, rule):
        return False
    return _core.surely_passes(
        (actual, tested.row, tested.is_complex, False),
        (expected, reference.row, reference.is_complex, False),
        rule._native,
        strongly,
    )


def passes_at_once(job: Job, strongly: bool) -> bool:
    """Likewise for any job that is cheap to run again if it fails."""
    if observers or job.notes or not is_in_memory(job):
        return False
    if may_clip(job.under_test, job.expected.type, job.rule):
        return False
    job = job._replace(goal=_core.Goal.verdict)
    if strongly:
        job = testing_strength(job, NO_BUDGET)
    tally = run(job)
    return tally.passes(0) and not weakness(job, tally, 0)


def passes_on_device(checks: Sequence[tuple[Job, Budget]], strongly: bool) -> list[Notes | None]:
    """For each job that its device finds to pass, the notes that `check` warns of.

    None leaves the answer open. ``Job.is_on_device`` must hold for each.
    """
    if observers or not checks:
        return [None] * len(checks)
    from ulpcheck._engine import device

    if strongly:
        checks = [(testing_strength(job, budget), budget) for job, budget in checks]
    found: list[Notes | None] = []
    for tally, (job, budget) in zip(device.passing_tallies(checks), checks, strict=True):
        if tally is None or may_clip(job.under_test, job.expected.type, job.rule):
            found.append(None)
        else:
            weak = weakness(job, tally, budget.allows(tally.checked))
            found.append((*filter(None, [weak]), *cautions(job)))
    return found
