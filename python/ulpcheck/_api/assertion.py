"""Shared by all assertions: the fast paths to a pass, and the warnings for a weak one."""

import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ulpcheck._api.prepare import prepare
from ulpcheck._base.arguments import is_instance
from ulpcheck._base.formats import type_of
from ulpcheck._base.tensors import InMemory
from ulpcheck._engine.job import Job
from ulpcheck._engine.reporting import report_of
from ulpcheck._engine.shortcuts import arrays_pass, quick_passes
from ulpcheck._inputs.torch_tensors import from_torch
from ulpcheck._results.errors import WeakCheckWarning
from ulpcheck._results.report import Report
from ulpcheck._rules import Rule


class Failure(NamedTuple):
    job: Job
    report: Report

    def diagnosed(self) -> Report:
        from ulpcheck._diagnosis import diagnosed

        return diagnosed(self.report, self.job)


def failure_of(
    actual: Any, expected: Any, rule: Rule | None, options: tuple[Any, ...], stacklevel: int
) -> Failure | None:
    """None on a pass. Tries the cheapest path first: bare arrays, verdict only, full report.

    ``options`` are the remaining arguments of :func:`prepare`. A weak pass warns at the caller's
    ``stacklevel``; zero disables the warning, and the zero-output probe of the fast paths.
    """
    probes, passed = stacklevel > 0, None
    if not options and type(actual) is type(expected) is np.ndarray:
        types = type_of(actual.dtype), type_of(expected.dtype)
        passed = arrays_pass(actual, types[0], expected, types[1], rule, probes)
    elif not options and type(actual) is type(expected) and is_instance(actual, "torch", "Tensor"):
        actual, expected = from_torch("actual", actual), from_torch("expected", expected)
        if type(actual) is type(expected) is InMemory:
            passed = arrays_pass(*actual[:2], *expected[:2], rule, probes)
    if passed:
        return None
    job = prepare(actual, expected, rule, *options, probes_zero_output=probes)
    notes = None if passed is False else quick_passes([job])[0]
    if notes is None:
        report = report_of(job)
        if not report.passed:
            return Failure(job, report)
        notes = warnings_of(report)
    if probes:
        warn(notes, stacklevel + 1)
    return None


def warnings_of(report: Report) -> tuple[str, ...]:
    return (*filter(None, [report.weakness]), *report.cautions)


def warn(notes: Iterable[str], stacklevel: int) -> None:
    for note in notes:
        warnings.warn(note, WeakCheckWarning, stacklevel=stacklevel + 1)
