"""What the drop-ins share: the engine's verdict, and the figures that a peer's message needs."""

from __future__ import annotations

import functools
import math
import numbers
import os
from typing import Any, NamedTuple

import numpy as np

from ulpcheck import _core
from ulpcheck._api.compare import warn_if_weak
from ulpcheck._api.prepare import prepare
from ulpcheck._base.formats import TYPES
from ulpcheck._base.tensors import InMemory
from ulpcheck._diagnosis import diagnosed
from ulpcheck._engine.budget import NO_BUDGET
from ulpcheck._engine.job import Job, Selector
from ulpcheck._engine.local import Tally, compare_box
from ulpcheck._engine.marks import marked_pieces
from ulpcheck._engine.outcomes import report_of, tally_of
from ulpcheck._engine.shortcuts import passes_at_once, passes_on_device, surely_passes
from ulpcheck._inputs.arrays import as_tensor
from ulpcheck._results.report import Report
from ulpcheck._rules import ANY_FINITE_ERROR, Close, Rule

# Up to this size the peer writes its own lines, exactly as the installed release does.
SMALL = 2**16


@functools.lru_cache(256)
def close_rule(rtol: float, atol: float, equal_nan: bool) -> Rule:
    """Making a rule takes longer than a small check does."""
    return Close(rtol, atol, equal_nan=equal_nan)


class Failure(NamedTuple):
    job: Job
    report: Report

    def below(self, peers_lines: str) -> str:
        return f"{peers_lines}\n\nulpcheck: {diagnosed(self.report, self.job)}"

    def among_mismatches(self, *rules: Rule) -> list[Tally]:
        """What each rule finds when it sees only the elements that failed."""
        merged: list[_core.Outcome] = []
        for box, marks, _ in marked_pieces(self.job):
            selector = Selector(InMemory(marks, TYPES["bool"], self.job.actual.shape))
            for number, rule in enumerate(rules):
                outcome = compare_box(self.job._replace(rule=rule, selectors=[selector]), box)
                if number < len(merged):
                    merged[number].merge(outcome)
                else:
                    merged.append(outcome)
        return list(map(Tally.of, merged, rules))


def failure_of(actual: Any, expected: Any, rule: Rule, stacklevel: int = 4) -> Failure | None:
    warns = os.environ.get("ULPCHECK_WARN_WEAK", "0") not in ("", "0")
    is_plain = type(actual) is type(expected) is np.ndarray and actual.shape == expected.shape
    if is_plain and surely_passes(actual, expected, rule, warns):
        return None
    job = prepare(actual, expected, rule)
    if not is_plain and passes_at_once(job, warns):
        return None
    notes = passes_on_device([(job, NO_BUDGET)], warns)[0] if job.is_on_device() else None
    if notes is None:
        report = report_of(job)
        if not report.passed:
            return Failure(job, report)
        notes = report.notes
    if warns:
        warn_if_weak(notes, stacklevel=stacklevel + 1)
    return None


def has_special_complex(actual: Any, expected: Any) -> bool:
    """The engine judges each part beside an infinity or a NaN. The peers judge the two as one."""
    sides = as_tensor("actual", actual), as_tensor("expected", expected)
    return any(x.type.is_complex for x in sides) and not all(
        tally_of(prepare(x, 0, ANY_FINITE_ERROR)).passes(0) for x in sides
    )


def are_ordinary(*tolerances: Any) -> bool:
    """The peers also accept arrays, and negative or infinite numbers."""
    return all(
        type(x) is not bool and isinstance(x, float | numbers.Real) and 0 <= float(x) < math.inf
        for x in tolerances
    )
