"""Settles a rule's limit where it is finer than the last bit of an exact reference.

Far from zero, softplus(x) is x plus almost nothing. Its reference is a last bit above x, to show on
which side the true value lies, and that bit alone would fail ``Within(0.05)``.
"""

from __future__ import annotations

import bisect
import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._rules import Close, Rule, Ulp, Within
from ulpcheck._sweep.exact import Exact
from ulpcheck._sweep.named import Named, Values
from ulpcheck._sweep.native import LAST_BIT
from ulpcheck._sweep.settle import Lanes, plateaus

_TINY = 2.0**-32  # A relative error. In ULPs of float32 it is at most 2^-8.
_JOINS: dict[str, np.ufunc] = {"&": np.minimum, "|": np.maximum, "+": np.add}


def has_floor(rule: Rule) -> bool:
    """Whether the rule passes some tiny errors and fails others."""
    return bool(0 < _floor_at(rule, np.ones(())) < math.inf)


def least_reference(rule: Rule) -> float:
    """A smaller float64 times the rule's rtol could round up to itself, and so pass a zero."""
    members = getattr(rule, "rules", (rule,))
    if getattr(rule, "operator", "+") != "+":
        return max(map(least_reference, members))
    rtols = [x.rtol for x in members if isinstance(x, Close)]
    return len(rtols) * math.ulp(0.0) / (1 - sum(rtols)) if sum(rtols) < 1 else 0.0


def _floors(rule: Rule, actual: Values) -> NDArray[np.longdouble]:
    """A share of a subnormal needs more range than float64 has."""
    sizes = np.abs(actual, dtype=np.longdouble)
    return np.full(actual.shape, _floor_at(rule, sizes), np.longdouble)


def _floor_at(rule: Rule, sizes: Any) -> Any:
    """Among errors that are tiny beside these sizes, the rule passes all up to this."""
    if members := getattr(rule, "rules", ()):
        choose = _JOINS[vars(rule)["operator"]]
        return functools.reduce(choose, (_floor_at(x, sizes) for x in members))
    if isinstance(rule, Close):
        return math.inf if rule.rtol > 2 * _TINY else rule.atol + rule.rtol * sizes
    if isinstance(rule, Ulp):
        return math.inf if min(rule.n, rule.lower or 0) > 2.0**-7 else 0
    return float(vars(rule)["bound"]) if isinstance(rule, Within) and not rule._tensors else 0


class CloseCalls(NamedTuple):
    """A batch, whose results may lie too near the rule's floor for their references to tell."""

    rule: Rule
    named: Named
    arguments: Sequence[Values]
    actual: Values

    def correct_references(self, expected: Values, lanes: Lanes) -> None:
        """Move those of these settled references that put a result on the floor's wrong side."""
        actual, slack = self.actual, self.named.slack
        gaps, sizes = np.abs(expected[lanes] - actual[lanes]), np.abs(expected[lanes])
        floors = _floors(self.rule, actual[lanes]).astype(np.float64)
        chosen = (np.abs(gaps - floors) <= slack * sizes) & (gaps > 0) & (gaps < _TINY * sizes)
        lanes, seem_to_pass = lanes[chosen], (gaps <= floors)[chosen]
        passes = self._are_within(expected, lanes)
        settled, results = expected[lanes], actual[lanes]
        further = settled + np.copysign(2 * slack * settled, settled - results)
        expected[lanes] = np.select([passes == seem_to_pass, passes], [settled, results], further)

    def correct_fractions(self, cut: Values, fractions: Values) -> None:
        """The same for float64 results, whose references are as ``exact_values`` gives them."""
        actual, units = self.actual, np.spacing(np.abs(cut))
        beyond = fractions - (np.abs(actual) - np.abs(cut)) / units  # In ULPs, from the result.
        is_close_call = np.abs(np.abs(beyond) - _floors(self.rule, actual) / units) <= LAST_BIT
        is_near = (np.abs(beyond) < _TINY) & (np.signbit(actual) == np.signbit(cut))
        lanes = np.flatnonzero(is_close_call & is_near & (fractions > 0))
        passes = self._are_within(cut, lanes)
        cut[lanes[passes]], fractions[lanes[passes]] = actual[lanes[passes]], 0
        fractions[lanes[~passes]] += np.copysign(2 * LAST_BIT, beyond[lanes[~passes]])

    def _are_within(self, expected: Values, lanes: Lanes) -> NDArray[np.bool_]:
        rule, named, arguments, actual = self
        assert named.mpfr
        exact = Exact(named.mpfr)

        def is_within(lane: int) -> bool:
            floor = Fraction(*_floors(rule, actual[[lane]])[0].as_integer_ratio())
            return exact.is_within(floor, *(float(x[lane]) for x in (actual, *arguments)))

        passes, is_left = np.zeros(len(lanes), bool), np.ones(len(lanes), bool)
        # A function nears its asymptote steadily, so a plateau's verdict changes at most once.
        for first, last in plateaus(named, arguments, expected, lanes, actual[lanes]):
            at_first, end = is_within(lanes[first]), last + 1
            change = end
            if (at_last := is_within(lanes[last])) != at_first:
                has_changed = is_within if at_last else lambda lane: not is_within(lane)
                change = bisect.bisect(lanes, False, first, end, key=has_changed)
            passes[first:change], passes[change:end] = at_first, not at_first
            is_left[first:end] = False
        passes[is_left] = list(map(is_within, lanes[is_left]))
        return passes
