"""Tests hypotheses about a failure against the data. docs/diagnosis.md describes each."""

import dataclasses
import math
import re
from collections.abc import Iterable, Iterator

import numpy as np

from ulpcheck import _core
from ulpcheck._base.tensors import Piecewise, Tensor, size_of
from ulpcheck._engine import cluster
from ulpcheck._engine.job import Job
from ulpcheck._engine.whole_rules import as_element_rule, has_no_element_rule
from ulpcheck._results.records import Finding
from ulpcheck._results.report import Report
from ulpcheck._rules import Rule, default_rule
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
        findings, notes = _core.in_default_fp_mode(_explained, jobs, allows_cancellation)
    if 0 < report.mismatches <= len(report.worst_few):  # The report's table shows every error.
        notes = []
    if not report.mismatches:
        findings = [dataclasses.replace(x, text=_without_mismatches(x.text)) for x in findings]
        notes = [*map(_without_mismatches, notes)]
    return dataclasses.replace(report, findings=tuple(findings), notes=(*report.notes, *notes))


def diagnosed_shapes(actual: Tensor, expected: Tensor, rule: Rule | None) -> list[Finding]:
    """Findings for two tensors whose shapes differ."""
    from ulpcheck._diagnosis.shapes import across_shapes

    is_large = math.prod(actual.shape) > _MOST_FROM_A_CLUSTER
    for side in actual, expected:
        if type(side) is Piecewise and (side.undefined or (is_large and side.chunked is not None)):
            return []
    try:
        with np.errstate(all="ignore"):
            return across_shapes(actual, expected, rule)
    except (TypeError, ValueError):  # The rule does not suit the types. The shapes come first.
        return []


def _explained(jobs: Iterable[Job], allows_cancellation: bool) -> tuple[list[Finding], list[str]]:
    """The findings of the first job that has any. With no cause, a note describes the errors."""
    from ulpcheck._diagnosis import clues, noise
    from ulpcheck._diagnosis.evidence import Evidence
    from ulpcheck._diagnosis.ranking import findings_in
    from ulpcheck._diagnosis.rounding import is_correctly_rounded

    notes: list[str] = []
    for evidence in map(Evidence, jobs):
        if evidence.mismatches:
            findings = findings_in(evidence)
            findings = [x for x in findings if x.kind != "cancellation" or not allows_cancellation]
            if findings:
                only_places = all(x.kind in ("slice", "block") for x in findings)
                return findings, [noise.described(evidence, has_a_hint=True)] if only_places else []
            opening = "" if is_correctly_rounded(evidence) else "No cause was found. "
            if clue := clues.clue_in(evidence) if opening and not notes else None:
                opening = f"{clue.claim} Usual cause: {clue.cause}. "
            notes = notes or [opening + noise.described(evidence, has_a_hint=bool(clue))]
    return [], notes


def _with_element_rules(job: Job) -> Iterator[Job]:
    """A figure has no mismatches to explain, so a rule for each element stands in for it."""
    by_default = job.with_rule(default_rule(job.under_test.format))
    if vars(job.rule._members()[0])["axis"] is None:
        yield by_default
    yield as_element_rule(job, slack=3)
    yield as_element_rule(job)


def _without_mismatches(text: str) -> str:
    return re.sub(r"mismatch(es)?", lambda x: "large errors" if x[1] else "large error", text)
