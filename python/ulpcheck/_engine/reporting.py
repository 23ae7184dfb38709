"""Runs a job, and makes a report of its tally and its verdict."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ulpcheck import _core
from ulpcheck._base.tensors import InMemory
from ulpcheck._engine.clipping import cautions_on_clipping
from ulpcheck._engine.job import Job
from ulpcheck._engine.notes import cautions_of, remarks_on, weakness_of
from ulpcheck._engine.run import passes, run
from ulpcheck._results.records import Mismatch, Statistic
from ulpcheck._results.report import Report

# Called with each report, for the pytest plugin. Any observer enables measuring tolerance_used.
observers: list[Callable[[Report], None]] = []

_DEFAULTS = {field.name: field.default for field in dataclasses.fields(Report)}


def report_of(job: Job) -> Report:
    if not job.probes_zero_output:
        job = job._replace(probes_zero_output=True)
    if observers:
        job = job._replace(measures_tolerance_used=True)
    tally = run(job)
    verdict = job.verdict(tally)
    if verdict.is_weak and _zeros_fail_as_a_whole(job, verdict):
        verdict.weakness = _core.Weakness.none
    if job.under_test.format.saturates and verdict.passed:
        rule = job.rule & job.cap if job.cap and tally.mismatches else job.rule
        if clipped := cautions_on_clipping(job, rule):
            job = job._replace(cautions=job.cautions + clipped)
    if verdict.may_be_dominated:
        from ulpcheck._engine.whole_rules import cautions_on_dominance

        job = job._replace(cautions=job.cautions + cautions_on_dominance(job, verdict))
    # If the process has flush-to-zero set, Python would format subnormals as zero.
    report = _core.in_default_fp_mode(report_on, job, tally, verdict)
    for observer in observers:
        observer(report)
    return report


def _zeros_fail_as_a_whole(job: Job, verdict: _core.Verdict) -> bool:
    """The zero-output probe is per element, so run again to test the whole-tensor rules."""
    zeros_pass = verdict.weakness == _core.Weakness.zero_output_passes
    if not (zeros_pass and job.rule._native.judges_whole_tensor):
        return False
    zero = InMemory(np.zeros((), job.actual.type.storage), job.actual.type)
    zeros = zero.broadcast_to(job.actual.shape)
    return not passes(job._replace(actual=zeros, probes_zero_output=False))


def report_on(job: Job, tally: _core.Tally, verdict: _core.Verdict) -> Report:
    fields: dict[str, Any] = {
        "rule": job.rule._fixed_text or repr(job.rule),
        "cap": job.cap and repr(job.cap),
        "notes": tuple(remarks_on(job, tally, verdict)),
        "shape": job.actual.shape,
        "expected_shape": job.expected.shape,
        "dtype": job.under_test.name,
        "actual_dtype": job.actual.type.name,
        "expected_dtype": job.expected.type.name,
        # The core's count saturates at the int64 limit.
        "allowed_mismatches": max(verdict.allowed_mismatches, job.budget.mismatches),
        "tolerance_used": tally.tolerance_used if job.measures_tolerance_used else None,
    }
    if job.cautions or verdict.is_weak:
        weakness, cautions = weakness_of(job, verdict), cautions_of(job)
        notes = (*filter(None, [weakness]), *cautions, *fields["notes"])
        fields.update(weakness=weakness, cautions=cautions, notes=notes)
    return report_from(tally, verdict, fields)


def report_from(tally: _core.Tally, verdict: _core.Verdict, fields: dict[str, Any]) -> Report:
    """``fields`` supplies the report's fields that are in neither the tally nor the verdict."""
    counted = tally.report_fields(fields["shape"], Mismatch)
    values = {**_DEFAULTS, **fields, **counted, "passed": verdict.passed}
    if found := verdict.statistics:
        values["statistics"] = tuple(_statistic(x, values["shape"]) for x in found)
    # The __init__ of a frozen dataclass would take longer than a small check.
    report = object.__new__(Report)
    object.__setattr__(report, "__dict__", values)
    return report


def _statistic(found: _core.Statistic, shape: tuple[int, ...]) -> Statistic:
    where = None
    if found.corners:
        spans = zip(np.unravel_index(found.corners, shape), shape, strict=True)
        cuts = (
            str(first)
            if first == last
            else ":"
            if last - first + 1 == extent
            else f"{first}:{last + 1}"
            for (first, last), extent in spans
        )
        where = f"[{', '.join(cuts)}]"
    return Statistic(found.name, found.value, found.limit, found.passed, where)
