"""Hypotheses that each wrong value is a simple function of its reference."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.diagonals import by_the_diagonal
from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence, Flags, Points, misfit
from ulpcheck._diagnosis.gather import median, tensor_of
from ulpcheck._diagnosis.index_sets import IndexSet, log_choose
from ulpcheck._diagnosis.regression import coefficients, correlation, rms
from ulpcheck._diagnosis.rounding import is_correctly_rounded
from ulpcheck._diagnosis.wording import factor_in_words, noun_for
from ulpcheck._results.records import Finding

_OVERFLOW_WITHIN = "an overflow in a step before the last, such as an exponential or a square"


def zeros(evidence: Evidence) -> Iterator[Finding]:
    wrong = evidence.wrong
    sizes = np.nan_to_num(np.minimum(np.abs(wrong.expected), evidence.typical), posinf=0)
    if (explained := wrong.actual == 0).mean() >= LEAST_SHARE:
        if _are_zero_by_chance(evidence, explained):
            return
        claim = f"Actual is zero{by_the_diagonal(evidence)}, as if it was never written."
        cause = "a wrong bound or mask, an underflow, or a divisor that overflowed"
        if beyond := _beyond_a_threshold(evidence, explained):
            claim, cause = f"Actual is zero{beyond}.", _OVERFLOW_WITHIN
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


def _are_zero_by_chance(evidence: Evidence, is_zero: Flags) -> bool:
    """Where much of the data is zero, so are a few values that come from anywhere in it."""
    zeros, common = int(np.count_nonzero(is_zero)), np.mean(evidence.anywhere.expected == 0)
    if is_zero.all() or not common > 0.05:
        return False
    return log_choose(len(is_zero), zeros) + zeros * math.log(common) > math.log(1e-4)


def zeros_in_a_slice(evidence: Evidence) -> Iterator[Finding]:
    """A last resort where much else is wrong too: one end of an axis holds only zeros."""
    wrong, anywhere = evidence.wrong, evidence.anywhere
    if np.count_nonzero(is_zero := wrong.actual == 0) < max(32, wrong.size / 10):
        return
    for axis in evidence.long_axes:
        whole, held = range(evidence.job.actual.shape[axis]), wrong.indices[axis][is_zero]
        for span in range(held.min(), whole.stop), range(held.max() + 1):
            place = IndexSet(span)
            there = anywhere.where(place.contains(anywhere.indices[axis]))
            explained = place.contains(wrong.indices[axis])
            if span != whole and not there.actual.any() and is_zero[explained].all():
                where = place.words(whole, *noun_for(axis, len(evidence.extents)))
                claim = f"Actual is zero in {where}, as if that was never written."
                cause = "a size or a loop's bound that is too small, which can spoil the rest too"
                yield evidence.finding("zeros", claim, explained, cause)
                return


def nonfinite(evidence: Evidence, least_share: float = LEAST_SHARE) -> Iterator[Finding]:
    actual = evidence.wrong.actual
    if (explained := ~np.isfinite(actual)).mean() < least_share:
        return
    nans = np.isnan(actual[explained])
    what = "NaN" if nans.all() else "NaN or infinite" if nans.any() else "infinite"
    cause = (
        "0 / 0, inf - inf or memory that was never set"
        if nans.any()
        else "an overflow, or a wrong mask"
    )
    if not evidence.is_complex and (actual[explained] == -np.inf).all():
        what, cause = "minus infinity", f"the logarithm of zero, {cause}"
    if not np.isfinite(references := evidence.wrong.expected[explained]).any():
        other = "NaN" if np.isnan(references).all() else "not finite either"
        what += f" where the reference is {other}"
        cause = "another convention for infinities, NaNs or a division by zero"
    elif (least := np.abs(references).min()) >= evidence.format.max:
        where = "beyond" if least > evidence.format.max else "at the end of"
        what += f" where the reference is {where} the range of {evidence.format.name}"
        cause = "an overflow, or a cast that does not saturate"
    elif beyond := _beyond_a_threshold(evidence, explained):
        what, cause = what + beyond, _OVERFLOW_WITHIN
    yield evidence.finding(
        "nonfinite", f"Actual is {what}{by_the_diagonal(evidence)}.", explained, cause
    )


def _beyond_a_threshold(evidence: Evidence, explained: Flags) -> str:
    """Words for mismatches that have the largest references, and nearly all of those."""
    references, anywhere = evidence.wrong.expected[explained], evidence.anywhere
    if evidence.is_complex or len(references) < 16 or evidence.failing > 0.5:
        return ""
    if any(np.ptp(evidence.wrong.indices[axis]) == 0 for axis in evidence.long_axes):
        return ""  # One slice may be large and wrong for a single reason.
    for size, noun in (np.abs, "is at least {:.5g} in size"), (np.real, "is at least {:.5g}"):
        least = size(references).min()
        is_beyond = size(anywhere.expected) > least
        if np.count_nonzero(is_beyond) >= 4 and anywhere.failed[is_beyond].mean() >= 0.9:
            where = "where" if anywhere.failed[is_beyond].all() else "at most places where"
            return f" {where} the reference {noun.format(least)}"
    return ""


def conjugated(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.is_complex or evidence.mismatches < 2:
        return
    sign = "a wrong sign in an exponent, or a transpose for a Hermitian one"
    candidates = [
        (1 + 0j, "Actual is the conjugate of the reference.", sign),
        (-1 + 0j, "Actual is minus the conjugate of the reference.", sign),
        (1j, "The real and imaginary parts are exchanged.", "parts stored in the other order"),
    ]
    fitted = _typical(evidence.wrong.actual / evidence.wrong.expected.conj())
    # If the references all lie on one line, to conjugate them is just another factor.
    turns = np.exp(2j * np.angle(evidence.wrong.expected))
    if abs(fitted) > 0 and evidence.wrong.size >= 8 and abs(turns.mean()) < 0.8:
        claim = f"Actual is the conjugate of the reference, times {factor_in_words(fitted)}."
        candidates.append((fitted, claim, "another convention for a Fourier transform"))
    for factor, claim, cause in candidates:
        wrong, rest = (
            evidence.fits(points, factor * points.expected.conj())
            for points in (evidence.wrong, evidence.anywhere)
        )
        if wrong.mean() >= 0.9 and evidence.spares_the_rest(rest):
            yield evidence.finding("conjugated", claim, wrong, cause)
            return


def saturated(evidence: Evidence) -> Iterator[Finding]:
    actual, expected = evidence.wrong.actual, evidence.wrong.expected
    if np.iscomplexobj(actual) or np.iscomplexobj(expected):
        return
    seen = np.append(actual, evidence.anywhere.actual)
    seen = np.unique(seen[np.isfinite(seen)])
    if len(seen) < 3:
        return
    low = (actual == seen[0]) & (expected < actual)
    high = (actual == seen[-1]) & (expected > actual)
    explained = low | high
    is_extreme = np.abs(actual) == evidence.format.max
    is_telling = np.count_nonzero(explained) > 1 or is_extreme[0]
    if explained.mean() >= LEAST_SHARE and is_telling:
        limits = _limits_in_words(seen[0], low, seen[-1], high)
        claim = f"Actual is clamped from {limits}, and the reference goes beyond."
        cause = "a range, a scale or a type that is too small, or an extra activation"
        yield evidence.finding("saturated", claim, explained, cause)
    elif (
        evidence.format.is_float
        and is_extreme.mean() >= 0.9
        and (beyond := _beyond_a_threshold(evidence, is_extreme))
    ):
        claim = f"Actual jumps to the end of the range of {evidence.format.name}{beyond}."
        yield evidence.finding("saturated", claim, is_extreme, "a wrong test for an overflow")


def unclamped(evidence: Evidence) -> Iterator[Finding]:
    wrong, seen = evidence.wrong, np.append(evidence.wrong.expected, evidence.anywhere.expected)
    if evidence.is_complex or len(np.unique(wrong.actual)) < 8 or len(np.unique(seen)) < 8:
        return
    below, above = (
        (wrong.expected == end) & (sign * wrong.errors > 0) & np.isfinite(wrong.errors)
        for end, sign in ((seen.min(), -1), (seen.max(), 1))
    )
    if (explained := below | above).mean() >= 0.99 and wrong.size >= 16:
        limits = _limits_in_words(seen.min(), below, seen.max(), above)
        claim = f"The reference is clamped from {limits}, and actual goes beyond."
        cause = "an activation or a clamp that is left out, or has other limits"
        yield evidence.finding("saturated", claim, explained, cause)


def _limits_in_words(least: float, at_least: Flags, most: float, at_most: Flags) -> str:
    ends = ("below", least, at_least), ("above", most, at_most)
    return " and from ".join(f"{side} at {limit:.9g}" for side, limit, hit in ends if hit.any())


def _stuck_signatures(wrong: Points) -> Iterator[tuple[Flags, str, str]]:
    """The mismatches that each explains, its claim and its usual cause."""
    for bits in 31, 63:
        is_least = wrong.actual == -(2.0**bits)
        yield (
            is_least & ~(np.abs(wrong.expected) < 2.0**bits),
            f"Actual is -2^{bits} wherever the reference is beyond int{bits + 1}.",
            "a conversion to that type with no clamp before it",
        )
        if is_least.any() and len(np.unique(wrong.expected)) > 3:
            yield (
                is_least,
                f"Actual is -2^{bits}, the least int{bits + 1}, whatever the reference.",
                "an invalid conversion to that type, or an operation on the bits of another",
            )
    for name, limit in ("bfloat16", 2**8), ("float16", 2**11), ("float32", 2**24):
        yield (
            (wrong.actual == limit) & (wrong.expected > limit),
            f"Actual stops at {limit:,}, where {name} can no longer add 1.",
            "a count or a long sum that is kept in that type",
        )


def stuck(evidence: Evidence) -> Iterator[Finding]:
    """Constants that the arithmetic of a type gives in place of any larger result."""
    wrong = evidence.wrong
    if evidence.is_complex or wrong.size < 4:
        return
    highest = max(wrong.actual.max(), evidence.anywhere.actual.max(initial=0))
    for explained, claim, cause in _stuck_signatures(wrong):
        # A running sum has other errors on its way up, which fail too.
        is_the_top = np.count_nonzero(explained & (wrong.expected > 1.05 * highest)) >= 16
        if explained.mean() >= 0.9 or (is_the_top and (wrong.actual[explained] == highest).all()):
            yield evidence.finding("saturated", claim, explained, cause)


class _Line(NamedTuple):
    words: str
    factor: Any
    offset: Any


def _refitted(evidence: Evidence, line: _Line) -> _Line | None:
    """The line, as the elements that passed show it too. None if they show none."""
    for sample in "anywhere", "pool":  # The second is larger, and costs a read of a file.
        points: Points = getattr(evidence, sample).finite()
        fitted = line.factor * points.expected + line.offset
        points = points.where(~points.failed | evidence.follows(points, fitted))
        terms = np.stack(
            [points.expected * (line.factor != 1), points.expected * 0 + bool(line.offset)], -1
        )
        weights = 1 / evidence.rounding(np.maximum(np.abs(points.expected), evidence.typical))
        slope, offset = coefficients(terms, points.errors, weights)
        errors, found = points.errors * weights, terms @ [slope, offset] * weights
        claimed = terms @ [line.factor - 1, line.offset] * weights
        noise = np.linalg.norm(errors - found) / math.sqrt(max(points.size, 1))
        if not np.linalg.norm(claimed - found) > max(4 * noise, np.linalg.norm(claimed) / 10):
            return line
        if np.linalg.norm(found) > 8 * noise:
            return _about(1 + slope if line.factor != 1 else 1, offset if line.offset else 0)
    return None


def _about(factor: Any, offset: Any, digits: int = 2) -> _Line:
    words = [f"times about {factor_in_words(factor, digits, 2)}"] * bool(factor != 1)
    words += [f"plus about {offset:.{digits}g}"] * bool(offset)
    return _Line(", ".join(words), factor, offset)


def _is_rough(evidence: Evidence, wrong: Points, line: _Line) -> bool:
    """True if to undo the line would leave many mismatches, and by more than rounding."""
    fitted = line.factor * wrong.expected + line.offset
    noise = 4 * evidence.rounding(np.maximum(np.abs(fitted), evidence.typical))
    noise = noise if evidence.format.is_float else 1
    is_near = np.abs(wrong.actual - fitted) <= np.maximum(noise, np.abs(wrong.errors) / 1000)
    return bool(
        np.mean(is_near | evidence.passes(wrong.stored, tensor_of(fitted), wrong.bounds)) < 0.8
    )


def _bends(wrong: Points, share: float) -> bool:
    """True if a parabola leaves under this share of what any line does, as with a power law."""
    if np.iscomplexobj(wrong.errors) or len(np.unique(wrong.expected)) < 16:
        return False
    powers = np.vander(wrong.expected - wrong.expected.mean(), 3, increasing=True)
    straight, bent = (
        rms(wrong.errors - x @ coefficients(x, wrong.errors)) for x in (powers[:, :2], powers)
    )
    # An exact line leaves only the rounding of the fit, which a parabola may halve.
    return bool(bent < straight * share and straight > 1e-9 * rms(wrong.errors))


def may_bend(evidence: Evidence) -> bool:
    """Among integers, a gentle curve can stay within the rule's limit of a line."""
    wrong = evidence.wrong.finite()
    if evidence.format.is_float or wrong.size < 500 or np.ptp(wrong.errors.real) <= 2:
        return False  # A constant that was rounded gives two errors, which is no curve.
    return _bends(wrong, 0.9)


def scaled_or_offset(evidence: Evidence, everywhere: bool) -> Iterator[Finding]:
    wrong = evidence.wrong.finite()
    if wrong.size < 3 or len(np.unique(wrong.actual)) == 1 < len(np.unique(wrong.expected)):
        return
    # Near the limit an element fails only if its rounding adds to the fault, which inflates a fit.
    are_marginal = median(np.abs(wrong.errors) / evidence.rounding(wrong.expected)) < 1.5
    if are_marginal and evidence.format.bits == 64 and evidence.format.is_float:
        return  # The fit itself is rounded by that much.
    if are_marginal and not everywhere and not is_exactly_scaled(evidence):
        return
    found = []
    for kind, words, factor, offset in _lines_through(evidence, wrong):
        explained = evidence.explained_by(evidence.wrong, factor * evidence.wrong.expected + offset)
        left = misfit(wrong, factor * wrong.expected + offset)
        if explained is None or (wrong.size < 8 and left > 0.05):  # A few fit loosely by chance.
            continue
        rest = evidence.follows(evidence.anywhere, factor * evidence.anywhere.expected + offset)
        if everywhere and not evidence.spares_the_rest(rest):
            continue
        given = _Line(words, factor, offset)
        line = _refitted(evidence, given) if everywhere and evidence.failing < 0.95 else given
        if line and _is_rough(evidence, wrong, given):
            if _bends(wrong, 0.5) or not (evidence.format.is_float or wrong.are_spread()):
                continue
            scatter = rms(wrong.actual - factor * wrong.expected - offset)
            if line.factor != 1 and scatter > 2 * np.std(factor * wrong.expected):
                continue  # The factor then says nothing that the offset does not.
            # The numbers as printed must predict as well as the text says.
            terms = max(abs(line.offset), rms(line.factor * wrong.expected) * (line.factor != 1))
            digits = int(np.clip(np.ceil(np.log10(terms / scatter)) + 1, 2, 9))
            words = _about(line.factor, line.offset, digits).words
            line = line._replace(words=f"{words}, give or take {scatter:.2g}")
        if line:
            subject = "Actual is" if everywhere else "There, actual is"
            claim = f"{subject} the reference {line.words}."
            # A line has one more number to fit, so it must do much better.
            left = 3 * left + 1e-3 if factor != 1 and offset else left
            cause = _usual_cause(evidence, kind, line.factor, everywhere)
            found.append((left, evidence.finding(kind, claim, explained, cause)))
    found.sort(key=lambda entry: entry[0])
    # With a constant reference, a scale and an offset are indistinguishable, so report both.
    yield from (finding for _, finding in found[: 2 if len(np.unique(wrong.expected)) == 1 else 1])


def roughly_scaled_or_offset(evidence: Evidence) -> Iterator[Finding]:
    """A last resort where all is wrong: one factor or offset that is far above its own scatter."""
    wrong = evidence.wrong.finite()
    if evidence.is_complex or evidence.failing < 0.97 or len(np.unique(wrong.expected)) < 64:
        return
    if not (wrong.are_spread() and correlation(wrong.actual, wrong.expected) > 5 / wrong.size**0.5):
        return
    ratios, found = wrong.actual / wrong.expected, []
    factor, offset = _typical(ratios), _typical(wrong.errors)
    for kind, line, apart, size in (
        ("scaled", _about(factor, 0), np.abs(ratios - factor), min(abs(factor), abs(factor - 1))),
        ("offset", _about(1, offset), np.abs(wrong.errors - offset), abs(offset)),
    ):
        left = rms(wrong.actual - line.factor * wrong.expected - line.offset)
        if (explained := apart < size / 5).mean() >= 0.95 and left < np.std(wrong.expected):
            scatter = np.quantile(apart[explained], 0.95)
            claim = f"Actual is the reference {line.words}, give or take {scatter:.1g}."
            cause = "terms that are missing or repeated in a sum, or a wrong constant in each"
            found.append((left, evidence.finding_among_numbers(kind, claim, explained, cause)))
    yield from (finding for _, finding in sorted(found, key=lambda entry: entry[0])[:1])


def is_exactly_scaled(evidence: Evidence) -> bool:
    """As with 1 / 256 for 1 / 255, whose results also look as if cut to a narrow format."""
    wrong = evidence.wrong.finite()
    factor = _typical(wrong.actual / wrong.expected)
    return wrong.size >= 8 and misfit(wrong, factor * wrong.expected) < 0.05


def is_times(evidence: Evidence, factor: float) -> bool:
    return bool(evidence.fits(evidence.wrong, factor * evidence.wrong.expected).mean() >= 0.9)


def _lines_through(evidence: Evidence, wrong: Points) -> Iterator[tuple[str, str, Any, Any]]:
    """The kind, the words, the factor and the offset of each candidate."""
    actual, expected = wrong.actual, wrong.expected
    if np.count_nonzero(expected) and actual.any():
        sizes = np.abs(expected)
        large = sizes >= median(sizes[sizes > 0])
        factor = _typical(actual[large] / expected[large])
        if factor:
            yield "scaled", f"times {factor_in_words(factor)}", factor, 0
    varies = len(np.unique(actual)) > 1
    if varies or actual[0] != 0:
        offset = _typical(actual - expected)
        yield "offset", f"plus {offset:.6g}", 1, offset
    if varies and wrong.are_spread() and len(np.unique(expected)) >= 8:
        order = np.argsort(expected)
        low, high = order[: wrong.size // 2], order[-(wrong.size // 2) :]
        factor = _typical((actual[high] - actual[low]) / (expected[high] - expected[low]))
        offset = _typical(actual - factor * expected)
        is_scaled = abs(factor - 1) * np.std(expected) > abs(offset) / 4
        words = f"times {factor_in_words(factor)}, plus {offset:.6g}"
        if factor:
            yield "scaled" if is_scaled else "offset", words, factor, offset


def _usual_cause(evidence: Evidence, kind: str, factor: Any, everywhere: bool) -> str:
    if kind == "offset":
        return "a missing or repeated bias, a wrong zero point, or counting from 1"
    if abs(factor + 1) < 1e-3:
        return "a lost sign, or operands in the other order"
    matches = [
        words
        for n in sorted({x for x in evidence.job.actual.shape if x > 2})
        for value, words in ((n, f"{n}"), (n**0.5, f"sqrt({n})"), (n / (n - 1), f"{n} / {n - 1}"))
        if any(abs(factor - x) < 0.005 * min(abs(x - 1), x) for x in (value, 1 / value))
        and value != 2  # Many faults halve or double.
    ]
    if matches:
        return f"a normalisation that is off by {' or '.join(matches)}, and an axis has that length"
    if not everywhere:
        return "a scale, a weight or a count that differs there, or terms that are lost or repeated"
    return "a scale or a normalisation that is missing, wrong or applied twice"


def _typical(values: NDArray[Any]) -> Any:
    """The interquartile mean: robust to outliers, while rounding errors average out."""
    if np.iscomplexobj(values):
        real, imaginary = _typical(values.real), _typical(values.imag)
        return real if abs(imaginary) < 1e-7 * abs(real) else complex(real, imaginary)
    middle = np.sort(values)[len(values) // 4 : len(values) - len(values) // 4]
    return float(middle.mean())
