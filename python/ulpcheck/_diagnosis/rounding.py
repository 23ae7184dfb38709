"""Hypotheses that the last rounding followed another rule."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._base.formats import TYPES, ulps_at
from ulpcheck._diagnosis.evidence import Evidence, Flags, Points
from ulpcheck._diagnosis.regression import correlation
from ulpcheck._diagnosis.wording import factor_in_words
from ulpcheck._results.records import Finding

_LEAST_MISMATCHES = 12  # With fewer, all could lean one way by chance.
_TIES = "round() against rint(), or adding a half before a shift"
_TWICE = "a cast in two steps, or a shift that rounds twice"
_SHIFTED_TIES = ", or else an odd zero point that is added before ties are rounded"


def is_correctly_rounded(evidence: Evidence) -> bool:
    """True if the rule fails values that no value of the format would improve on."""
    wrong = evidence.wrong
    sides = [(wrong.errors.real, wrong.expected.real), (wrong.errors.imag, wrong.expected.imag)]
    is_nearest = [np.abs(x) <= ulps_at(evidence.format, y) / 2 for x, y in sides]
    return bool(np.all(is_nearest) and wrong.errors.all())


def rounded_otherwise(evidence: Evidence, format: _core.Format) -> Iterator[Finding]:
    wrong = evidence.wrong
    if wrong.size < _LEAST_MISMATCHES or not np.isfinite(wrong.errors).mean() > 0.9:
        return
    if np.mean(wrong.expected == 0) > 0.8:  # Any error there is away from zero, and from even.
        return
    sizes = np.minimum(np.abs(wrong.actual), np.abs(wrong.expected))
    for step in ulps_at(format, sizes), np.median(np.abs(wrong.errors)):  # The second: dequantized.
        codes = wrong.expected / step
        is_rounded = (np.abs(codes - np.rint(codes)) < 0.01) & (
            np.abs(np.abs(wrong.errors / step) - 1) < 0.01
        )
        if is_rounded.mean() >= 0.95 and len(np.unique(np.rint(codes[is_rounded]))) >= 3:
            # A factor moves odd codes and even ones alike, whereas ties move only one kind.
            moves_both = 0.1 < np.mean(np.rint(codes) % 2) < 0.9
            scaled = _slightly_scaled(evidence, format if np.ndim(step) else None)
            yield from (moves_both and [*scaled]) or _one_step_apart(
                evidence, np.rint(codes), is_rounded
            )
            return
    if np.median(np.abs(wrong.errors) / ulps_at(format, sizes)) < 1:
        yield from _from_exact_values(evidence, format)


def _slightly_scaled(evidence: Evidence, format: _core.Format | None) -> Iterator[Finding]:
    """A factor near 1 moves large codes more often, whereas a way of rounding moves all alike.

    ``format`` gives the step between codes. It is None if that is constant.
    """
    points, wrong = evidence.anywhere.finite(), evidence.wrong
    points = points.where(points.expected != 0)
    is_inward = np.abs(wrong.actual) < np.abs(wrong.expected)
    explained = is_inward == (is_inward.mean() > 0.5)
    if points.size < 100 or explained.mean() < 0.97:
        return
    codes = points.expected / (ulps_at(format, points.expected) if format else 1)
    if correlation(np.abs(codes), points.failed) > max(0.2, 5 / points.size**0.5):
        factor = np.average(points.actual / points.expected, weights=codes**2)
        claim = (
            f"Actual is the reference times about {factor_in_words(factor, 2, 2)}, rounded: "
            "large codes are one step off more often than small ones."
        )
        cause = "a scale that is slightly off, such as 127 for 128"
        yield evidence.finding("scaled", claim, explained, cause)


def _one_step_apart(evidence: Evidence, codes: NDArray[Any], is_step: Flags) -> Iterator[Finding]:
    """The reference is rounded too, so the signs and the parity of the codes tell the rule."""
    wrong = evidence.wrong
    is_up = wrong.errors > 0
    is_outward = np.abs(wrong.actual) > np.abs(wrong.expected)
    has_both_signs = 0.1 < (wrong.actual + wrong.expected > 0).mean() < 0.9
    ways = {"away from zero": is_outward, "toward zero": ~is_outward, "up": is_up, "down": ~is_up}
    way = next((name for name, goes in ways.items() if goes.mean() >= 0.97), None)
    is_even = codes % 2 == 0
    # The parity says nothing if all the codes have it.
    everywhere = evidence.anywhere.finite()
    step = np.abs(wrong.errors).min() if not evidence.format.is_float else None
    is_mixed = step is None or 0.1 < (np.rint(everywhere.expected / step) % 2).mean() < 0.9

    def finding(claim: str, explained: Flags, cause: str, kind: str = "rounding") -> Finding:
        return evidence.finding(kind, claim, explained & is_step, cause)

    if is_mixed and way and is_even.mean() >= 0.97:
        claim = f"Ties are rounded {way}, where the reference rounds them to even."
        yield finding(claim, is_even & ways[way], _TIES)
    elif is_mixed and is_even.mean() <= 0.03:
        if way:
            opposite = list(ways)[list(ways).index(way) ^ 1]
            claim = f"Ties are rounded to even, where the reference rounds them {opposite}."
            yield finding(claim, ~is_even & ways[way], _TIES)
        else:
            claim = "Actual is one step off and always even, as if it had been rounded twice."
            yield finding(claim, ~is_even, f"{_TWICE}{_SHIFTED_TIES}")
    elif is_mixed and is_even.mean() >= 0.97:
        claim = "Actual is one step off where the reference is even, as if that were rounded twice."
        yield finding(claim, is_even, f"{_TWICE}{_SHIFTED_TIES}")
    elif way and everywhere.size and (failing := np.mean(everywhere.failed)) < 0.9:
        # A directed rounding moves about half of the values that are not already on the grid.
        is_directed = 0.4 < failing / max(np.mean(everywhere.expected != 0), failing, 1e-9) < 0.6
        if is_directed and way == "toward zero" and not _spares_one_sign(evidence):
            claim = "Actual was rounded toward zero: it is short by one step in half the elements."
            yield finding(claim, ways[way], "a cast or shift that drops bits", "truncated")
        elif way == "toward zero" and _spares_one_sign(evidence) and failing > 0.2:
            claim = "Actual was rounded toward zero, where the reference is rounded down."
            yield finding(
                claim, ways[way], "C's integer division or a cast, for floor", "truncated"
            )
        elif way == "away from zero" and _spares_one_sign(evidence) and failing > 0.2:
            claim = "Actual was rounded down, where the reference is rounded toward zero."
            yield finding(claim, ways[way], "a shift or a floor, for C's integer division")
        elif is_directed or (has_both_signs and "zero" in way) or _spares_one_sign(evidence):
            claim = f"Actual was rounded in another way: it is one step off, always {way}."
            cause = (
                "floor or ceil on one side, and round on the other"
                if is_directed
                else f"another rule for ties, or {_TWICE}"
            )
            yield finding(claim, ways[way], cause)
        elif failing >= 0.6 and step == 1:
            claim = f"Actual is one step off in about {failing:.0%} of the elements, always {way}."
            cause = "floor on one side and ceil on the other, or a small offset before the rounding"
            yield finding(claim, ways[way], cause)


def _spares_one_sign(evidence: Evidence) -> bool:
    """As where floor meets truncation, which agree on positive numbers."""
    sides = evidence.wrong.actual + evidence.wrong.expected
    return bool((sides < 0).all() and (evidence.anywhere.expected > 0).mean() > 0.3)


def _from_exact_values(evidence: Evidence, format: _core.Format) -> Iterator[Finding]:
    def on_grid(round: Callable[[NDArray[Any]], NDArray[Any]]) -> Callable[[NDArray[Any]], Any]:
        return lambda x: round(x / ulps_at(format, x)) * ulps_at(format, x)

    def through(first: _core.Format) -> Callable[[NDArray[Any]], Any]:
        return lambda x: format.round(first.round(x))

    mode = "a directed rounding mode, or floor or ceil in place of round"
    ways = [
        ("down", on_grid(np.floor), mode),
        ("up", on_grid(np.ceil), mode),
        ("away from zero", on_grid(lambda x: np.sign(x) * np.ceil(np.abs(x))), mode),
    ]
    for first in (TYPES[name].format for name in ("bfloat16", "float16", "tfloat32", "float32")):
        if first.fraction_bits > format.fraction_bits:
            ways.append((f"twice, to {first.name} and then", through(first), _TWICE))

    def fits(points: Points, predict: Callable[[NDArray[Any]], Any]) -> Flags:
        return np.asarray((points.actual == predict(points.expected)) | ~np.isfinite(points.errors))

    wrong = evidence.wrong
    for words, predict, cause in ways:
        explained = fits(wrong, predict) & (wrong.actual != format.round(wrong.expected))
        if explained.mean() >= 0.9 and fits(evidence.anywhere, predict).mean() >= 0.97:
            claim = f"Actual was rounded {words} to {format.name}."
            yield evidence.finding("rounding", claim, explained, cause)
            return
