"""Hypotheses about zeros, NaNs, infinities and other single values, on either side."""

import math
from collections.abc import Iterator

import numpy as np

from ulpcheck._diagnosis.diagonals import by_the_diagonal
from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence, Flags
from ulpcheck._diagnosis.index_sets import IndexSet, covering, log_choose
from ulpcheck._diagnosis.rounding import is_correctly_rounded
from ulpcheck._diagnosis.value_sets import (
    at_one_value,
    below_a_threshold,
    beyond_a_threshold,
    of_one_sign,
)
from ulpcheck._diagnosis.wording import noun_for
from ulpcheck._results.records import Finding

_OVERFLOW_WITHIN = "an overflow in a step before the last, such as an exponential or a square"
_CONVENTION = "another value for padding or a mask, or another convention at a special input"


def zeros(evidence: Evidence) -> Iterator[Finding]:
    wrong = evidence.wrong
    sizes = np.nan_to_num(np.minimum(np.abs(wrong.expected), evidence.typical), posinf=0)
    if (explained := wrong.actual == 0).mean() >= LEAST_SHARE:
        if _are_zero_by_chance(evidence, explained):
            return
        claim = f"Actual is zero{by_the_diagonal(evidence)}, as if it was never written."
        cause = "a wrong bound or mask, an underflow, or a divisor that overflowed"
        if _are_at_a_limit(evidence, explained):
            limit = wrong.expected[explained][0]
            claim = f"Actual is zero in places where the reference is {limit:.7g}."
            cause = "an overflow in a step before the clamp"
        elif alike := at_one_value(evidence, explained):
            claim, cause = f"Actual is zero{alike}.", f"a fill that is left out, {_CONVENTION}"
        elif beyond := beyond_a_threshold(evidence, explained):
            claim, cause = f"Actual is zero{beyond}.", _OVERFLOW_WITHIN
        elif below := below_a_threshold(evidence, explained, evidence.anywhere.actual == 0):
            claim = f"Actual is zero{below}."
            cause = "an underflow, a threshold, a coarse quantization, or a sum with a large term"
        if is_correctly_rounded(evidence):
            claim = f"Actual is zero where the reference is too small for {evidence.format.name}."
            cause = "an underflow, which the rule does not allow for"
        yield evidence.finding("zeros", claim, explained, cause)
    elif (is_tiny := np.abs(wrong.actual) < 2.0**-60 * sizes).mean() >= 0.9:
        claim = f"Actual is nearly zero: at most {np.abs(wrong.actual[is_tiny]).max():.2g} in size."
        cause = "a scale that underflows, or small integers that are read as floats"
        yield evidence.finding("zeros", claim, is_tiny, cause)
    elif evidence.is_complex:
        explained = (wrong.actual.imag == 0) & evidence.fits(wrong, wrong.expected.real + 0j)
        if explained.mean() >= 0.9:
            claim = "The imaginary part is zero, and the real part is right."
            yield evidence.finding("zeros", claim, explained, "a cast to a real type")


def _are_at_a_limit(evidence: Evidence, explained: Flags) -> bool:
    references = np.unique(evidence.wrong.expected[explained])
    is_telling = np.count_nonzero(explained) >= 4 and len(np.unique(evidence.anywhere.expected)) > 2
    return bool(is_telling and len(references) == 1 and references[0] in evidence.limits)


def is_all_zeros(evidence: Evidence) -> bool:
    """The pool must have met enough of the elements that pass, as those alone may differ."""
    pool = evidence.pool
    return bool(np.count_nonzero(~pool.failed) >= 16 and not pool.actual.any())


def is_garbage(evidence: Evidence) -> bool:
    is_huge = np.abs(evidence.wrong.finite().actual) > 1e12 * evidence.typical
    return bool(evidence.typical and np.count_nonzero(is_huge) >= max(4, len(is_huge) / 4))


def _are_zero_by_chance(evidence: Evidence, is_zero: Flags) -> bool:
    """Where much of the data is zero, so are a few values that come from anywhere in it."""
    references = evidence.anywhere.expected
    levels = np.unique(references)
    if len(levels) == 2 and 0 in levels:  # Any error gives zero where the reference is not.
        return _are_as_by_chance(is_zero, references != 0) and bool(evidence.anywhere.actual.any())
    return bool(np.mean(references == 0) > 0.05) and _are_as_by_chance(is_zero, references == 0)


def _are_as_by_chance(explained: Flags, among_all: Flags) -> bool:
    """True unless the mismatches have a property far more often than other elements do."""
    count, total = int(np.count_nonzero(explained)), len(explained)
    common = (int(np.count_nonzero(among_all)) + 0.5) / (len(among_all) + 1)
    odds = log_choose(total, count) + count * math.log(common)
    odds += (total - count) * math.log1p(-common)
    return count <= common * total or odds > math.log(0.01 if count == total else 1e-6)


def zeros_in_a_slice(evidence: Evidence) -> Iterator[Finding]:
    """A last resort where much else is wrong too: some indices of an axis hold only zeros."""
    wrong, anywhere = evidence.wrong, evidence.anywhere
    if np.count_nonzero(is_zero := wrong.actual == 0) < max(32, wrong.size / 10):
        return
    for axis in evidence.long_axes:
        whole, held = range(evidence.job.actual.shape[axis]), wrong.indices[axis][is_zero]
        ends = range(held.min(), whole.stop), range(held.max() + 1)
        hit = np.unique(held)
        periodic = (x for x in covering(hit, whole) if x.period)
        # A list of indices fits any scattered zeros, unless each index is hit several times.
        listed = [IndexSet(whole, hit)] * (len(held) >= 8 * len(hit))
        for place in *map(IndexSet, ends), *sorted(periodic, key=lambda x: x.cost), *listed:
            there = anywhere.where(place.contains(anywhere.indices[axis]))
            explained = place.contains(wrong.indices[axis])
            if place.size < len(whole) and not there.actual.any() and is_zero[explained].all():
                where = place.words(whole, *noun_for(axis, len(evidence.extents)))
                claim = f"Actual is zero in {where}, as if that was never written."
                cause = "a size or a loop's bound that is too small, which can spoil the rest too"
                yield evidence.finding("zeros", claim, explained, cause)
                return


def nonfinite(evidence: Evidence, least_share: float = LEAST_SHARE) -> Iterator[Finding]:
    actual = evidence.wrong.actual
    if (explained := ~np.isfinite(actual)).mean() < least_share:
        return
    if explained.mean() < LEAST_SHARE and np.mean(~np.isfinite(evidence.anywhere.expected)) > 0.05:
        return  # Such data gives some of these after any fault.
    nans = np.isnan(actual[explained])
    what = "NaN" if nans.all() else "NaN or infinite" if nans.any() else "infinite"
    cause = "an overflow, or a wrong mask"
    if nans.mean() >= 0.95:
        cause = "0 / 0, inf - inf or memory that was never set"
    elif nans.any():
        cause = "an overflow, and then inf - inf or 0 * inf"
    if not evidence.is_complex and (actual[explained] == -np.inf).all():
        what, cause = "minus infinity", f"the logarithm of zero, {cause}"
    if not np.isfinite(references := evidence.wrong.expected[explained]).any():
        other = "NaN" if np.isnan(references).all() else "not finite either"
        what += f" where the reference is {other}"
        cause = "another convention for infinities, NaNs or a division by zero"
        if (references == -actual[explained]).all():
            what, cause = (
                "the infinity of the other sign",
                "a divisor of zero that has lost its sign",
            )
    elif (least := np.abs(references).min()) >= evidence.format.max:
        where = "beyond" if least > evidence.format.max else "at the end of"
        what += f" where the reference is {where} the range of {evidence.format.name}"
        cause = "an overflow, or a cast that does not saturate"
    elif beyond := beyond_a_threshold(evidence, explained):
        logarithm = "the logarithm of a value that underflowed, or " * what.startswith("minus")
        what, cause = what + beyond, logarithm + _OVERFLOW_WITHIN
    elif below := below_a_threshold(evidence, explained, ~np.isfinite(evidence.anywhere.actual)):
        what, cause = what + below, f"{_OVERFLOW_WITHIN}, or a divisor that underflows"
    elif sign := of_one_sign(evidence, explained):
        what, cause = what + sign, "a logarithm, a root or a power outside its domain"
        if (actual[explained] == np.inf).all():
            cause = "a negative number that is taken as unsigned, and then overflows"
    elif alike := at_one_value(evidence, explained):
        what, cause = what + alike, f"a special input that is not handled, or else {cause}"
        if references[0] in (-1, 0, 1) and nans.all():
            masked = "0 / 0 in a fully masked row, " * bool(references[0] == 0)
            cause = f"{masked}an overflow where a function levels off, or a special input"
    yield evidence.finding(
        "nonfinite", f"Actual is {what}{by_the_diagonal(evidence)}.", explained, cause
    )


def signs_of_zeros(evidence: Evidence) -> Iterator[Finding]:
    wrong = evidence.wrong
    explained = (wrong.actual == 0) & (wrong.expected == 0)
    if explained.mean() >= LEAST_SHARE:
        cause = "a sum with +0, a maximum, a minimum or a negation that treats -0 in another way"
        yield evidence.finding("zeros", "Only the sign of zero differs.", explained, cause)


def nonfinite_references(evidence: Evidence) -> Iterator[Finding]:
    wrong = evidence.wrong
    explained = ~np.isfinite(wrong.expected) & np.isfinite(wrong.actual)
    among_all = ~np.isfinite(evidence.anywhere.expected)
    if explained.mean() < LEAST_SHARE or (
        _are_as_by_chance(explained, among_all) and not evidence.anywhere.failed[among_all].all()
    ):
        return
    if np.count_nonzero(evidence.anywhere.failed & ~among_all) > np.count_nonzero(~among_all) / 2:
        return  # The other references fare no better.
    references, held = wrong.expected[explained], np.unique(wrong.actual[explained])
    what, cause = "infinite", "an overflow or a division by zero in the reference alone"
    if np.isnan(references).any():
        what = "NaN" if np.isnan(references).all() else "NaN or infinite"
        cause = (
            "a maximum, a clamp or a comparison that drops NaNs, or 0 / 0 in the reference alone"
        )
    elif (references == -np.inf).all():
        what, cause = "minus infinity", "a mask that is left out, or a guard against log(0)"
    instead = f"{held[0]:.7g}" if len(held) == 1 else "finite"
    claim = f"The reference is {what}{by_the_diagonal(evidence)}, where actual is {instead}."
    yield evidence.finding("nonfinite", claim, explained, cause)


def constant(evidence: Evidence) -> Iterator[Finding]:
    wrong = evidence.wrong.finite()
    held = np.unique(np.append(evidence.wrong.actual, evidence.anywhere.actual))
    if len(held) == 1 and wrong.size >= 32 and len(np.unique(wrong.expected)) >= 8:
        claim = f"Actual is {held[0]:.7g}, whatever the reference."
        cause = "a softmax or a norm over a single element, or a fill that was never overwritten"
        yield evidence.finding("systematic", claim, evidence.wrong.failed, cause)


def one_value_replaced(evidence: Evidence) -> Iterator[Finding]:
    actual = evidence.wrong.actual
    explained = actual == actual[len(actual) // 2]
    if explained.mean() < 0.95:
        return
    for words, cause in (
        (at_one_value, _CONVENTION),
        (of_one_sign, "a signed number that is taken as unsigned, or a wrong branch for one sign"),
    ):
        if where := words(evidence, explained):
            claim = f"Actual is {actual[explained][0]:.7g}{where}."
            yield evidence.finding("systematic", claim, explained, cause)
            return
