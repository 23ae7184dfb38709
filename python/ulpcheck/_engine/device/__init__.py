"""Checks tensors on the device that holds them. docs/gpu.md describes the two ways.

``fused`` is a CUDA kernel that gives all that a report needs. ``screen`` uses torch's own
operations on any device, and can say only that a tensor passes.
"""

import os
from collections.abc import Sequence

from ulpcheck import _core
from ulpcheck._engine.budget import Budget
from ulpcheck._engine.device import fused, screen
from ulpcheck._engine.job import Job
from ulpcheck._engine.local import Tally

_WAYS = ("cuda", "torch", "host")  # The fastest first.


def _may_use(way: str) -> bool:
    fastest = os.environ.get("ULPCHECK_DEVICE") or _WAYS[0]
    if fastest not in _WAYS:
        raise ValueError(f"ULPCHECK_DEVICE must be cuda, torch or host, but is {fastest!r}")
    return _WAYS.index(way) >= _WAYS.index(fastest)


def outcome_of(job: Job) -> _core.Outcome | None:
    """What the host would find, or None if it must be asked."""
    return fused.outcomes_of([job])[0] if _may_use("cuda") else None


def passing_tallies(checks: Sequence[tuple[Job, Budget]]) -> list[Tally | None]:
    """For each job that passes, enough to tell whether it does so weakly.

    None stands for a failure, and for a job that the host must take. All share one wait.
    """
    jobs = [job._replace(goal=_core.Goal.verdict) for job, _ in checks]
    outcomes = fused.outcomes_of(jobs) if _may_use("cuda") else [None] * len(jobs)
    left = [check for check, outcome in zip(checks, outcomes, strict=True) if outcome is None]
    screened = iter(screen.passing_tallies(left) if _may_use("torch") else [None] * len(left))
    tallies = [
        next(screened) if outcome is None else Tally.of(outcome, job.rule)
        for job, outcome in zip(jobs, outcomes, strict=True)
    ]
    return [
        tally if tally and tally.passes(budget.allows(tally.checked)) else None
        for tally, (_, budget) in zip(tallies, checks, strict=True)
    ]
