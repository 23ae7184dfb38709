"""What each rule surely allows. The host's judge defines the rules, and may allow more."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ulpcheck._engine.device.prefilter.lanes import Excess, both, either, is_nonzero
from ulpcheck._engine.device.prefilter.pairs import FloatPair, Pair
from ulpcheck._engine.device.prefilter.values import Piece
from ulpcheck._engine.job import Job
from ulpcheck._rules import Close, Exact, Rule, Ulp, Within

# A computed limit is at most this many ULPs below the true one, where that is above Lanes.floor.
SLACK = 64


class Judged(NamedTuple):
    excess: Excess
    excess_of_zero: Excess | None  # For a zero in place of each value under test, if wanted.


def is_covered(rule: Rule) -> bool:
    return not rule._native.adds_allowances and all(
        type(member) in (Close, Exact, Ulp, Within) and (getattr(member, "wrap", 0) or 0) < 2**63
        for member in rule._members()
    )


def _tolerances(rule: Any) -> tuple[float, float] | None:
    """(rtol, atol) of a single rule that those two describe, and None for any other rule."""
    if type(rule) is Close:
        return rule.rtol, rule.atol
    if type(rule) is Exact:
        return 0, 0
    if type(rule) is Within and not rule._tensors and rule.wrap is None:
        return 0, vars(rule)["bound"]
    return None


def allows_nothing(rule: Rule) -> bool:
    return all(_tolerances(member) == (0, 0) for member in rule._members())


@functools.lru_cache(256)
def _limit_rarely_ties(relative: float, absolute: float) -> bool:
    with np.errstate(all="ignore"):
        are_short = [x > 0 and float(np.float32(x)) == x for x in (relative, absolute)]
    return absolute > 2.0**-64 and not any(are_short)


def needs_exact_errors(job: Job) -> bool:
    """Whether ordinary errors may equal their limit, as 1 ULP does, or the limit may be tiny."""
    return not all(
        (found := _tolerances(x)) and _limit_rarely_ties(*found) for x in job.single_rules()
    )


class Judge:
    def __init__(self, job: Job, piece: Piece, pair: Pair, judges_zero: bool) -> None:
        self._job, self.piece, self.pair, self._lanes = job, piece, pair, piece.lanes
        self._judges_zero = judges_zero
        self._bounds = iter(job.bounds)  # Consumed in order: judge the rule, then the cap.
        # Limits are clamped to this, so an infinite or NaN error exceeds them by more than SLACK.
        self._highest = self._lanes.infinity - SLACK - 1

    def judge(self, rule: Any) -> Judged:
        if hasattr(rule, "rules"):
            join = either if rule.operator == "|" else both

            def joined(x: Judged, y: Judged) -> Judged:
                of_zero = join(x.excess_of_zero, y.excess_of_zero) if self._judges_zero else None
                return Judged(join(x.excess, y.excess), of_zero)

            return functools.reduce(joined, map(self.judge, rule.rules))
        if type(rule) is Ulp:
            return self._judge_ulps(rule)
        if allows_nothing(rule):
            return self._judge_equality(rule)
        if rule._tensors:
            limit = self._limit_from(next(self._bounds))
        else:
            limit = self._close_limit(*_tolerances(rule) or (0, rule.bound))
        return self._judge_by(rule, limit, limit)

    def without_tiny_references(self, excess_of_zero: Excess) -> Excess:
        """A zero surely fails where the result exceeds SLACK: never for a tiny reference."""
        if not needs_exact_errors(self._job):  # Every limit is above the floor.
            return excess_of_zero
        return either(excess_of_zero, self.pair.expected.magnitude - (self._lanes.floor - SLACK))

    def _judge_by(self, rule: Any, limit: Any, limit_for_zero: Any) -> Judged:
        pair, wrap = self.pair, getattr(rule, "wrap", None)
        excess = pair.error(wrap) - limit
        if type(pair) is FloatPair:
            excess = either(excess, pair.alike(rule.equal_nan))
        return Judged(
            excess, pair.error_of_zero(wrap) - limit_for_zero if self._judges_zero else None
        )

    def _judge_equality(self, rule: Any) -> Judged:
        pair = self.pair
        of_zero = pair.error_of_zero(None) if self._judges_zero else None
        if not getattr(rule, "bitwise", False):
            return Judged(pair.equal(rule.equal_nan), of_zero)
        if self._job.actual.type != self._job.expected.type:
            excess = pair.same_bits().clamp(min=1)
        else:
            excess = pair.same_bits() if rule.equal_nan else pair.identical(False)
        return Judged(excess, None if of_zero is None else of_zero.clamp(min=1))

    def _limit_from(self, tensor: Any) -> Any:
        lanes, bounds = self._lanes, self.piece.bounds(tensor)
        bits = bounds.floats.view(lanes.integers)
        # The host must refuse a bound that is negative, or NaN where the reference is not.
        is_valid = both(-bits.clamp(min=-1), bounds.magnitude - lanes.infinity)
        are_nan = (lanes.infinity + 1) - either(bounds.magnitude, self.pair.expected.magnitude)
        self.piece.require(either(is_valid, are_nan))
        return bounds.magnitude.clamp(max=self._highest)

    def _close_limit(self, relative: float, absolute: float) -> Any:
        lanes, kept = self._lanes, 1 - self._lanes.margin
        least = min(lanes.bits_at_most(absolute), self._highest)
        if not relative:
            return least
        size = self.pair.expected.magnitude.view(lanes.floats)
        limit = size * lanes.at_most(relative * kept)
        if absolute:
            limit.add_(lanes.at_most(absolute * kept))
        limit = limit.view(lanes.integers)
        if math.frexp(relative)[0] == 0.5 and type(self.pair) is FloatPair:  # Exact product.
            limit = both(limit, (size * lanes.at_most(relative)).view(lanes.integers))
        if least < lanes.floor:
            limit = self._lowered_if_subnormal(limit.clamp(min=0))
        return limit.clamp(least, self._highest)

    def _lowered_if_subnormal(self, limit: Any) -> Any:
        """A subnormal product may have been rounded up by more than any margin."""
        return (limit - (self._lanes.least_normal + 1)).clamp_(-1, 0).add_(limit)

    def _judge_ulps(self, rule: Any) -> Judged:
        lanes, pair, format = self._lanes, self.pair, self._job.under_test.format
        expected = pair.expected.magnitude
        limit = limit_for_zero = self._ulp_limit(rule.lower)
        if rule.n != rule.lower:
            limit = (pair.is_away() * (self._ulp_limit(rule.n) - limit)).add_(limit)
        limit = expected.clamp(max=1).mul_(limit)  # A zero reference allows no error.
        if not format.is_float:
            return self._judge_by(rule, limit, limit_for_zero)

        least_normal = 2.0**format.min_exponent
        flushes = rule.underflow == "flush" and format.bits >= 16
        if rule.underflow == "band":  # The band rule fails a change of sign.
            limit = either(limit, expected)
        if self._judges_zero and (flushes or rule.underflow == "band"):
            reach = limit_for_zero.view(lanes.floats) + least_normal
            limit_for_zero = both(limit_for_zero, reach.view(lanes.integers) - 2)

        excess, excess_of_zero = self._judge_by(rule, limit, limit_for_zero)
        actual = pair.actual.magnitude
        if flushes:
            excess = either(excess, both(actual, expected - (lanes.bits_at_most(least_normal) - 1)))
        if self._job.expected.type.format.max > format.max:
            excess = either(excess, self._overflows(format.max))
        if self._job.under_test != self._job.actual.type or format.name == "tfloat32":
            is_in_range = either(actual - lanes.bits_at_most(format.max), lanes.infinity - actual)
            excess = both(excess, is_in_range)
        return Judged(excess, excess_of_zero)

    def _overflows(self, largest: float) -> Excess:
        """Holds where actual is infinite and expected has its sign and exceeds ``largest``."""
        actual, expected, infinity = self.pair.actual, self.pair.expected, self._lanes.infinity
        is_infinity = (actual.magnitude - infinity).abs_() | is_nonzero(
            actual.signs() - expected.signs()
        )
        least = self._lanes.bits_at_most(largest) + 1
        return both(is_infinity, both(least - expected.magnitude, expected.magnitude - infinity))

    def _ulp_limit(self, ulps: float) -> Any:
        lanes, format = self._lanes, self._job.under_test.format
        if not format.is_float:
            return min(lanes.bits_at_most(ulps), self._highest)
        least_normal = lanes.bits_at_most(2.0**format.min_exponent)
        binade = (self.pair.expected.magnitude & lanes.infinity).clamp_(min=least_normal)
        limit = binade.view(lanes.floats) * 2.0**-format.fraction_bits
        if ulps != 1:
            limit.mul_(lanes.at_most(ulps))
        limit = limit.view(lanes.integers).clamp(0, self._highest)
        return limit if ulps % 1 == 0 else self._lowered_if_subnormal(limit).clamp_(min=0)
