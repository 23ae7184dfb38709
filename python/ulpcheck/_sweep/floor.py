"""Settles a rule's absolute limit where it is finer than the last bit of an exact reference.

Far from zero, softplus(x) is x plus almost nothing. Its reference is a last bit above x, to show on
which side the true value lies, and that bit alone would fail ``Within(0.05)``.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ulpcheck._rules import Close, Rule, Ulp, Within
from ulpcheck._sweep.exact import LAST_BIT, Exact
from ulpcheck._sweep.named import Named, Values
from ulpcheck._sweep.settle import Lanes, plateaus

_TINY = 2.0**-32  # A relative error. In ULPs of float32 it is at most 2^-8.


def floor_of(rule: Rule) -> float:
    """Among errors that are tiny beside their references, the rule passes all up to this."""
    if members := getattr(rule, "rules", ()):
        floors = map(floor_of, members)
        return min(floors) if vars(rule)["operator"] == "&" else max(floors)
    if isinstance(rule, Close):
        return math.inf if rule.rtol > 2 * _TINY else rule.atol
    if isinstance(rule, Ulp):
        return math.inf if min(rule.n, rule.lower or 0) > 2.0**-7 else 0
    return float(vars(rule)["bound"]) if isinstance(rule, Within) and not rule._tensors else 0


def correct_references(
    named: Named,
    arguments: Sequence[Values],
    actual: Values,
    expected: Values,
    lanes: Lanes,
    floor: float,
) -> None:
    """Move those of these settled references that put a result on the wrong side of the floor."""
    gaps, sizes = np.abs(expected[lanes] - actual[lanes]), np.abs(expected[lanes])
    is_close_call = np.abs(gaps - floor) <= named.slack * sizes
    lanes = lanes[is_close_call & (gaps > 0) & (gaps < _TINY * sizes)]
    passes = _are_within(named, arguments, actual, expected, lanes, floor)
    gaps = expected[lanes] - actual[lanes]
    further = expected[lanes] + np.copysign(2 * named.slack * expected[lanes], gaps)
    is_right = passes == (np.abs(gaps) <= floor)
    expected[lanes] = np.select([is_right, passes], [expected[lanes], actual[lanes]], further)


def correct_fractions(
    named: Named,
    arguments: Sequence[Values],
    actual: Values,
    cut: Values,
    fractions: Values,
    floor: float,
) -> None:
    """The same for float64 results, whose references are as ``exact_values`` gives them."""
    units = np.spacing(np.abs(cut))
    beyond = fractions - (np.abs(actual) - np.abs(cut)) / units  # In ULPs, from the result.
    is_close_call = np.abs(np.abs(beyond) - floor / units) <= LAST_BIT
    is_near = (np.abs(beyond) < _TINY) & (np.signbit(actual) == np.signbit(cut))
    lanes = np.flatnonzero(is_close_call & is_near & (fractions > 0))
    passes = _are_within(named, arguments, actual, cut, lanes, floor)
    cut[lanes[passes]], fractions[lanes[passes]] = actual[lanes[passes]], 0
    fractions[lanes[~passes]] += np.copysign(2 * LAST_BIT, beyond[lanes[~passes]])


def _are_within(
    named: Named,
    arguments: Sequence[Values],
    actual: Values,
    expected: Values,
    lanes: Lanes,
    floor: float,
) -> NDArray[np.bool_]:
    assert named.mpfr
    exact = Exact(named.mpfr)

    def is_within(lane: int) -> bool:
        return exact.is_within(floor, float(actual[lane]), *(float(x[lane]) for x in arguments))

    passes, is_left = np.zeros(len(lanes), bool), np.ones(len(lanes), bool)
    # A function nears its asymptote steadily, so the verdict changes at most once on a plateau.
    for first, last in plateaus(named, arguments, expected, lanes, actual[lanes]):
        at_first, end = is_within(lanes[first]), last + 1
        change = end
        if (at_last := is_within(lanes[last])) != at_first:
            has_changed = is_within if at_last else lambda lane: not is_within(lane)
            change = bisect.bisect(lanes, False, first, end, key=has_changed)
        passes[first:change], passes[change:end], is_left[first:end] = at_first, not at_first, False
    passes[is_left] = list(map(is_within, lanes[is_left]))
    return passes
