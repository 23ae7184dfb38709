"""Fast paths that confirm a pass without building a report."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._base.formats import ElementType
from ulpcheck._engine.budget import NO_BUDGET
from ulpcheck._engine.clipping import may_clip
from ulpcheck._engine.job import Job
from ulpcheck._engine.notes import cautions_of, weakness_of
from ulpcheck._engine.reporting import observers
from ulpcheck._engine.run import run
from ulpcheck._rules import Rule, default_rule

Warnings = tuple[str, ...]


def arrays_pass(
    actual: NDArray[Any],
    tested: ElementType | None,
    expected: NDArray[Any],
    reference: ElementType | None,
    rule: object,
    probes_zero_output: bool,
) -> bool | None:
    """Check two arrays of these types without a job. False: a report is needed. None: not run."""
    if tested is None or reference is None or observers:
        return None
    if rule is None:
        rule = default_rule(tested.format)
    if not isinstance(rule, Rule) or not rule._is_ready or may_clip(tested, reference, rule):
        return None
    return _core.arrays_pass(
        actual, tested, expected, reference, rule._native, rule._tensors, probes_zero_output
    )


def quick_passes(jobs: Sequence[Job]) -> list[Warnings | None]:
    """For each job that passes, what ``check`` should warn of. None means that a report is needed.

    Jobs on a device are batched to share one synchronisation.
    """
    found: list[Warnings | None] = [None] * len(jobs)
    on_device: dict[int, Job] = {}
    for number, job in enumerate(jobs):
        if observers or may_clip(job.under_test, job.expected.type, job.rule):
            continue
        job = job._replace(goal=_core.Goal.verdict)
        if job.is_on_device():
            on_device[number] = job
        elif job.budget == NO_BUDGET and job.is_in_memory():  # A failure is cheap to run again.
            found[number] = _warnings_on(job, run(job))
    if on_device:
        from ulpcheck._engine import device

        tallies = device.passing_tallies(list(on_device.values()))
        for (number, job), tally in zip(on_device.items(), tallies, strict=True):
            found[number] = _warnings_on(job, tally) if tally else None
    return found


def _warnings_on(job: Job, tally: _core.Tally) -> Warnings | None:
    verdict = job.verdict(tally)
    weakness = weakness_of(job, verdict)
    if (
        not verdict.passed
        or verdict.may_be_dominated
        or (weakness and job.rule._native.judges_whole_tensor)
    ):
        return None
    return (*filter(None, [weakness]), *cautions_of(job))
