"""Tests hypotheses about a failure against the data. docs/diagnosis.md describes each."""

import dataclasses

import numpy as np

from ulpcheck import _core
from ulpcheck._base.tensors import Piecewise, size_of
from ulpcheck._diagnosis import geometry, movement, precision, values
from ulpcheck._diagnosis.evidence import Evidence
from ulpcheck._engine import cluster
from ulpcheck._engine.job import Job
from ulpcheck._results.records import Finding
from ulpcheck._results.report import Report
from ulpcheck._rules import default_rule
from ulpcheck._rules.whole import Correlation, Cosine, RelativeNorm, Scatter

_MOST_FROM_A_CLUSTER = 2**24


def diagnosed(report: Report, job: Job) -> Report:
    if report.passed or any(type(x) is Piecewise and x.undefined for x in job.tensors()):
        return report
    if cluster.is_for_dask(job) and size_of(job.box()) > _MOST_FROM_A_CLUSTER:
        note = "No cause was sought, as that would bring all the data here. Diagnose a region."
        return dataclasses.replace(report, notes=(*report.notes, note))
    has_no_element_rule = all(
        isinstance(rule, Correlation | Cosine | RelativeNorm) for rule in job.rule._members()
    )
    if has_no_element_rule and not report.mismatches:
        job = job.with_rule(default_rule(job.under_test.format))
    elif not report.mismatches:
        return report
    with np.errstate(all="ignore"):
        findings = _core.in_default_fp_mode(_findings, job)
    # A derived rule already allows for cancellation, so advice to add a floor would hide a fault.
    if has_no_element_rule or any(isinstance(rule, Scatter) for rule in job.rule._members()):
        findings = [finding for finding in findings if finding.kind != "cancellation"]
    return dataclasses.replace(report, findings=tuple(findings))


def _findings(job: Job) -> list[Finding]:
    evidence = Evidence(job)
    if not evidence.mismatches:
        return []

    # Prefer a hypothesis that predicts every element to one that only locates the mismatches.
    moved = [*movement.transposed(evidence)] or [*movement.shifted(evidence)]
    changed = (
        [*values.byte_swapped(evidence)]
        or [*precision.flushed(evidence)]
        or [*values.saturated(evidence)]
        or [*precision.rounded(evidence)]
        or [*values.scaled_or_offset(evidence, everywhere=True)]
    )
    if moved and changed and changed[0].share > moved[0].share:
        return changed
    if moved or changed:
        return moved or changed

    placed = [*geometry.placed(evidence)]
    return placed + (
        [*precision.cancellation(evidence)]
        or [*values.zeros(evidence), *values.nonfinite(evidence)]
        or ([*values.scaled_or_offset(evidence, everywhere=False)] if placed else [])
    )
