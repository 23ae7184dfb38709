"""Replaces the float64 references that leave a result in doubt with exact ones."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ulpcheck._sweep.exact import Exact
from ulpcheck._sweep.named import Named, Values
from ulpcheck._sweep.native import LEAST_REFERENCE

Lanes = NDArray[np.intp]

# A settled reference is a multiple of this many ULPs, and an odd one if it is inexact. So it
# compares with each boundary as the true value does, even once an allowance is added to it.
_GRAIN = 4
_SHORT_BITS = 30  # The values, ties and usual limits of float32 have fewer.
_LEAST_PLATEAU = 8


def exact_values(named: Named, arguments: Sequence[Values], rough: Values) -> tuple[Values, Values]:
    """The references cut toward zero, and the share of a ULP that was cut from each."""
    assert named.mpfr
    exact, cut, fractions = Exact(named.mpfr), rough.copy(), np.zeros(len(rough))
    # At zeros, infinities and NaNs the C standard has the last word, and MPFR differs in places.
    is_special = np.logical_or.reduce([(x == 0) | ~np.isfinite(x) for x in arguments])
    lanes = np.flatnonzero(~(is_special & ((rough == 0) | ~np.isfinite(rough))))
    if len(lanes):
        found = map(exact, *(x[lanes].tolist() for x in arguments))
        cut[lanes], fractions[lanes] = np.array(list(found)).T
    return cut, fractions


def settled(
    named: Named, arguments: Sequence[Values], rough: Values, doubts: Lanes, least: float
) -> Values:
    """``rough``, with the doubtful lanes exact enough for any format narrower than float64.

    Those that are not zero are at least ``least`` in size.
    """
    expected, is_left = rough.copy(), np.ones(len(doubts), bool)

    def evaluate(lanes: Lanes) -> None:
        given = [x[lanes] for x in arguments]
        cut, fractions = exact_values(named, given, rough[lanes])
        _confirm_slack(named, given, rough[lanes], cut)
        bits, grain = cut.view(np.uint64), np.uint64(_GRAIN)
        is_inexact = ((bits % grain != 0) | (fractions != 0)) & np.isfinite(cut)
        expected[lanes] = np.where(is_inexact, (bits // grain * grain | grain).view(float), cut)

    if len(doubts) >= _LEAST_PLATEAU:
        short = _shortened(rough[doubts])
        for first, last in plateaus(named, arguments, rough, doubts, short):
            ends, inner = doubts[[first, last]], slice(first + 1, last)
            evaluate(ends)
            sides = np.sign(np.abs(expected[ends]) - np.abs(short[[first, last]]))
            if sides[0] == sides[1]:
                expected[doubts[inner]] = _beside(short[inner], rough[doubts[inner]], int(sides[0]))
                is_left[first : last + 1] = False
    evaluate(doubts[is_left])
    if least > _GRAIN * np.spacing(0.0):  # No settled reference is smaller than that.
        faint = doubts[np.abs(expected[doubts]) < least]
        expected[faint] = np.copysign(least * (expected[faint] != 0), expected[faint])
    return expected


def _confirm_slack(named: Named, arguments: Sequence[Values], rough: Values, cut: Values) -> None:
    """Every result that is not in doubt is trusted on the strength of the slack."""
    for lane in np.flatnonzero(np.abs(rough - cut) > named.slack * np.abs(cut) + LEAST_REFERENCE):
        raise RuntimeError(
            f"this machine's float64 {named.mpfr} is too inexact for an exact sweep: it gives "
            f"{rough[lane]} for {cut[lane]} at {[float(x[lane]) for x in arguments]}"
        )


def _shortened(values: Values) -> Values:
    fractions, exponents = np.frexp(values)
    short = np.ldexp(np.rint(np.ldexp(fractions, _SHORT_BITS)), exponents - _SHORT_BITS)
    return np.where(np.abs(values) < LEAST_REFERENCE, np.copysign(0, values), short)


def plateaus(
    named: Named, arguments: Sequence[Values], rough: Values, lanes: Lanes, short: Values
) -> list[tuple[int, int]]:
    """Runs of lanes, by their first and last, on which the function hugs a constant or a line.

    Those are its asymptotes, as 1 is for tanh and x for sin near zero. A billion inputs may lie on
    one, too close for float64 to tell the side. No named function crosses its asymptote twice, so
    two ends on one side settle all that is between them.
    """
    *fixed, x = (argument[lanes] for argument in arguments)
    is_near = np.abs(rough[lanes] - short) <= named.slack * np.abs(short) + LEAST_REFERENCE
    is_near &= np.isfinite(x) & (x != 0)

    def stays(values: NDArray[np.generic]) -> NDArray[np.bool_]:
        same: NDArray[np.bool_] = values[1:] == values[:-1]
        return same

    goes_on = is_near[1:] & is_near[:-1] & (np.diff(lanes) <= 4)
    for values in np.signbit(x), np.signbit(short), *fixed:
        goes_on &= stays(values)
    is_level = stays(short)
    runs = []
    for joins in goes_on & is_level, goes_on & ~is_level & stays(short / x):
        edges = np.flatnonzero(np.diff(joins, prepend=False, append=False)).reshape(-1, 2)
        runs += edges[edges[:, 1] - edges[:, 0] >= _LEAST_PLATEAU].tolist()
    return runs


def _beside(short: Values, rough: Values, side: int) -> Values:
    """``rough``, moved if need be to be smaller in size than ``short``, equal to it or larger."""
    beside = (np.abs(short).view(np.int64) + side * _GRAIN).view(np.float64)
    if side:
        beside = (np.maximum if side > 0 else np.minimum)(beside, np.abs(rough))
    return np.copysign(beside, short)
