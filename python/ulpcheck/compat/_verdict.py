"""Shared by the drop-ins: the engine's verdict, and the figures for NumPy's or torch's message."""

from __future__ import annotations

import functools
import math
import numbers
import os
from typing import Any

from ulpcheck import _core
from ulpcheck._api import assertion
from ulpcheck._api.assertion import Failure
from ulpcheck._api.prepare import prepare
from ulpcheck._base.formats import TYPES
from ulpcheck._base.tensors import InMemory
from ulpcheck._engine.job import Selector
from ulpcheck._engine.marks import marked_pieces
from ulpcheck._engine.run import passes, run
from ulpcheck._inputs.arrays import as_tensor
from ulpcheck._rules import ANY_FINITE_ERROR, Close, Rule

# Up to this many elements NumPy or torch writes the message, so it matches the installed release.
SMALL = 2**16


@functools.lru_cache(256)
def close_rule(rtol: float, atol: float, equal_nan: bool) -> Rule:
    """Cached, because building a rule takes longer than a small check."""
    return Close(rtol, atol, equal_nan=equal_nan)


def failure_of(actual: Any, expected: Any, rule: Rule, stacklevel: int = 4) -> Failure | None:
    warns = os.environ.get("ULPCHECK_WARN_WEAK", "0") not in ("", "0")
    return assertion.failure_of(actual, expected, rule, (), stacklevel if warns else 0)


def with_diagnosis(peers_lines: str, failure: Failure) -> str:
    return f"{peers_lines}\n\nulpcheck: {failure.diagnosed()}"


def among_mismatches(failure: Failure, *rules: Rule) -> list[_core.Tally]:
    """A tally per rule, over only the elements that failed."""
    job, tallies = failure.job, [_core.Tally() for _ in rules]
    for box, marks, _ in marked_pieces(job):
        selector = Selector(InMemory(marks, TYPES["bool"], job.actual.shape, box))
        for rule, tally in zip(rules, tallies, strict=True):
            tally.merge(run(job.within(box).with_rule(rule)._replace(selectors=(selector,))))
    return tallies


def has_special_complex(actual: Any, expected: Any) -> bool:
    """For complex inf or NaN, the engine judges each part; NumPy and torch judge the whole."""
    sides = as_tensor("actual", actual), as_tensor("expected", expected)
    return any(x.type.is_complex for x in sides) and not all(
        passes(prepare(x, 0, ANY_FINITE_ERROR)) for x in sides
    )


def are_ordinary(*tolerances: Any) -> bool:
    """True for finite, non-negative scalars. NumPy or torch must handle any other tolerance."""
    return all(
        type(x) is not bool and isinstance(x, float | numbers.Real) and 0 <= float(x) < math.inf
        for x in tolerances
    )
