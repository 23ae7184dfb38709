"""Tests hypotheses about a failure against the data. docs/diagnosis.md describes each."""

import dataclasses
import re
from collections.abc import Iterable, Iterator

import numpy as np

from ulpcheck import _core
from ulpcheck._base.tensors import Piecewise, size_of
from ulpcheck._diagnosis import geometry, movement, precision, values
from ulpcheck._diagnosis.evidence import Evidence
from ulpcheck._engine import cluster
from ulpcheck._engine.job import Job
from ulpcheck._engine.whole_rules import as_element_rule, has_no_element_rule
from ulpcheck._results.records import Finding
from ulpcheck._results.report import Report
from ulpcheck._rules import default_rule
from ulpcheck._rules.whole import Scatter

_MOST_FROM_A_CLUSTER = 2**24


def diagnosed(report: Report, job: Job) -> Report:
    if report.passed or any(type(x) is Piecewise and x.undefined for x in job.tensors()):
        return report
    if cluster.is_for_dask(job) and size_of(job.box()) > _MOST_FROM_A_CLUSTER:
        note = "No cause was sought, as that would bring all the data here. Diagnose a region."
        return dataclasses.replace(report, notes=(*report.notes, note))
    if report.mismatches:
        jobs: Iterable[Job] = [job]
    else:
        jobs = _with_element_rules(job) if has_no_element_rule(job.rule) else []
    # Advice to add a floor would hide a fault from a rule that already allows for cancellation.
    allows_cancellation = has_no_element_rule(job.rule) or any(
        isinstance(rule, Scatter) for rule in job.rule._members()
    )
    with np.errstate(all="ignore"):
        for tried in jobs:
            findings = _core.in_default_fp_mode(_findings, tried)
            findings = [x for x in findings if x.kind != "cancellation" or not allows_cancellation]
            if findings:
                reworded = findings if report.mismatches else map(_without_mismatches, findings)
                return dataclasses.replace(report, findings=tuple(reworded))
    return report


def _with_element_rules(job: Job) -> Iterator[Job]:
    """A figure has no mismatches to explain, so a rule for each element stands in for it."""
    by_default = job.with_rule(default_rule(job.under_test.format))
    if vars(job.rule._members()[0])["axis"] is None:
        yield by_default
    yield as_element_rule(job, slack=3)
    yield as_element_rule(job)


def _without_mismatches(finding: Finding) -> Finding:
    text = re.sub(
        r"mismatch(es)?", lambda x: "large errors" if x[1] else "large error", finding.text
    )
    return dataclasses.replace(finding, text=text)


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
