"""Hypotheses that actual is the reference with one factor or offset, or is its conjugate."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.evidence import Evidence, Flags, Points, misfit
from ulpcheck._diagnosis.gather import median, tensor_of
from ulpcheck._diagnosis.regression import coefficients, correlation, rms
from ulpcheck._diagnosis.wording import LOST_CARRY, factor_in_words
from ulpcheck._results.records import Finding

_CONSTANTS = [
    (math.log(2), "a logarithm to base 2 for a natural one, or the other way round"),
    (math.log(10), "a logarithm to base 10 for a natural one, or the other way round"),
    (math.pi / 180, "degrees for radians, or the other way round"),
    (2 * math.pi, "a factor of 2 pi, as between cycles and radians"),
]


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


def _is_unrelated(wrong: Points) -> bool:
    is_varied = wrong.size >= 32 and len(np.unique(wrong.expected)) >= 8
    return bool(is_varied and abs(correlation(wrong.actual, wrong.expected)) < 0.3)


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
        # With few codes, a small factor is within a step of whatever they are.
        if abs(factor) < 0.5 and kind == "scaled" and _is_unrelated(wrong):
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
            cause = _stray_bit(evidence, line) or _usual_cause(
                evidence, kind, line.factor, everywhere
            )
            found.append((left, evidence.finding(kind, claim, explained, cause)))
    found.sort(key=lambda entry: entry[0])
    # With a constant reference, a scale and an offset are indistinguishable, so report both.
    yield from (finding for _, finding in found[: 2 if len(np.unique(wrong.expected)) == 1 else 1])


def clamped_line(evidence: Evidence) -> Iterator[Finding]:
    """One factor or offset before a clamp, as in a quantization or a hard sigmoid."""
    wrong, anywhere = evidence.wrong.finite(), evidence.anywhere.finite()
    if evidence.is_complex or min(wrong.size, anywhere.size) < 32:
        return
    low, high = (x(np.append(wrong.actual, anywhere.actual)) for x in (np.min, np.max))

    def are_inside(points: Points) -> Flags:
        """A reference at a limit may have been clamped itself, and so predicts nothing."""
        return np.asarray((points.expected != low) & (points.expected != high))

    wrong = wrong.where(are_inside(wrong))
    free = wrong.where((wrong.actual != low) & (wrong.actual != high))
    if free.size < max(16, wrong.size / 4) or len(np.unique(free.expected)) < 3:
        return
    for kind, words, factor, offset in _lines_through(evidence, free):
        fitted = (factor * wrong.expected + offset).clip(low, high)
        explained = evidence.explained_by(wrong, fitted)
        if explained is None or misfit(wrong, fitted) > 0.05:
            continue
        rest = evidence.anywhere
        follows = evidence.follows(rest, (factor * rest.expected + offset).clip(low, high))
        limits = " and ".join(f"{x:.6g}" for x in (low, high) if np.mean(fitted == x) > 0.005)
        if limits and evidence.spares_the_rest(follows | ~are_inside(rest)):
            claim = f"Actual is the reference {words}, and then clamped at {limits}."
            yield evidence.finding(
                kind, claim, explained, _usual_cause(evidence, kind, factor, True)
            )
            return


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
        if (explained := apart < size / 5).mean() >= 0.95 and left < min(
            np.std(wrong.expected), np.std(wrong.actual)
        ):
            scatter = np.quantile(apart[explained], 0.95)
            claim = f"Actual is the reference {line.words}, give or take {scatter:.1g}."
            cause = "terms that are missing or repeated in a sum, or a wrong constant in each"
            found.append((left, evidence.finding_among_numbers(kind, claim, explained, cause)))
    best = [finding for _, finding in sorted(found, key=lambda entry: entry[0])[:1]]
    yield from best or _scaled_under_noise(evidence, wrong)


def _scaled_under_noise(evidence: Evidence, wrong: Points) -> Iterator[Finding]:
    """The scatter is of one size, and so hides the factor at small references."""
    factor = float(coefficients(wrong.expected[:, None], wrong.actual)[0])
    left = np.abs(wrong.actual - factor * wrong.expected)
    explained = left < np.abs(wrong.errors) / 2
    is_clear = rms(left) < min(rms(wrong.errors) / 3, np.std(factor * wrong.expected) / 3)
    if is_clear and explained.mean() >= 0.7 and not _bends(wrong, 0.9):
        claim = f"Actual is the reference {_about(factor, 0).words}, with noise of {rms(left):.2g}."
        cause = "scales that are wrong by about that factor, inside a sum"
        yield evidence.finding_among_numbers("scaled", claim, explained, cause)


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


def _stray_bit(evidence: Evidence, line: _Line) -> str:
    """An offset of 2^n would carry into the higher bits for half of the values."""
    wrong = evidence.wrong
    is_a_large_offset = line.factor == 1 and abs(line.offset) >= 4
    if not (evidence.has_integers and is_a_large_offset) or evidence.failing > 0.5:
        return ""
    changes = np.unique(wrong.actual.astype(np.int64) ^ wrong.expected.astype(np.int64))
    if wrong.size < 8 or len(changes) > 1 or int(changes[0]).bit_count() != 1 or changes[0] < 0:
        return ""
    bit, state = int(changes[0]).bit_length() - 1, "set" if line.offset > 0 else "cleared"
    return f"bit {bit} that is {state}, as by a wrong mask or a neighbour in a packed word"


def _usual_cause(evidence: Evidence, kind: str, factor: Any, everywhere: bool) -> str:
    if kind == "offset" and evidence.is_running_sum and not everywhere:
        return LOST_CARRY
    if kind == "offset" and abs(factor - 1) > 0.1:
        return "a wrong range, scale or zero point, or values that are read as another type"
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
        and (value != n or round(max(abs(factor), 1 / abs(factor))) == n)
    ]
    if matches:
        cause = (
            f"a normalisation that is off by {' or '.join(matches)}, and an axis has that length"
        )
        # Scales are often powers of two, as lengths are.
        is_a_power_of_two = abs(math.remainder(math.log2(abs(factor)), 1)) < 0.01
        return cause + ", or else a missing scale" * is_a_power_of_two
    for value, name in _CONSTANTS:
        if any(abs(factor / x - 1) < 2e-4 for x in (value, 1 / value)):
            return name
    if not everywhere:
        return "a scale, a weight or a count that differs there, or terms that are lost or repeated"
    is_a_count = factor.real > 1.5 and abs(factor - round(factor.real)) < 0.001
    repeats = ", or a sum into an output that is never cleared" * bool(is_a_count)
    return f"a scale or a normalisation that is missing, wrong or applied twice{repeats}"


def _typical(values: NDArray[Any]) -> Any:
    """The interquartile mean: robust to outliers, while rounding errors average out."""
    if np.iscomplexobj(values):
        real, imaginary = _typical(values.real), _typical(values.imag)
        return real if abs(imaginary) < 1e-7 * abs(real) else complex(real, imaginary)
    middle = np.sort(values)[len(values) // 4 : len(values) - len(values) // 4]
    return float(middle.mean())
