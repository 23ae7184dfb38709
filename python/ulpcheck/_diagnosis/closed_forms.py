"""Names the function that takes the reference to actual, where that is a simple one."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.evidence import Evidence, Points, misfit
from ulpcheck._diagnosis.gather import median
from ulpcheck._diagnosis.regression import correlation
from ulpcheck._diagnosis.wording import factor_in_words
from ulpcheck._results.records import Finding

_Form = tuple[str, Callable[[NDArray[Any]], NDArray[Any]], str]  # With its words and usual cause.

_LAST_STEP = "a last step that only one side takes, or that one takes twice"
_FORMS: list[_Form] = [
    ("its absolute value", np.abs, "a lost sign, or the root of a square"),
    ("its square", np.square, "a square root that is left out"),
    ("its square root", np.sqrt, "a square root that only this side takes"),
    ("its reciprocal", np.reciprocal, "a division the wrong way round"),
    ("its exponential", np.exp, _LAST_STEP),
    ("its logarithm", np.log, _LAST_STEP),
    ("its sigmoid", lambda x: 1 / (1 + np.exp(-x)), _LAST_STEP),
    ("its logit, the inverse of a sigmoid", lambda x: np.log(x / (1 - x)), _LAST_STEP),
    ("its tanh", np.tanh, _LAST_STEP),
    ("its inverse tanh", np.arctanh, _LAST_STEP),
]


def by_a_formula(evidence: Evidence) -> Finding | None:
    wrong = evidence.wrong.finite()
    is_negated = evidence.fits(wrong, -wrong.expected)
    if is_negated.mean() >= 0.95 and not (evidence.anywhere.expected < 0).any():
        claim = "The reference is the absolute value of actual."
        return evidence.finding_among_numbers("systematic", claim, is_negated, _LAST_STEP)
    if len(np.unique(wrong.expected)) < 16:
        return None
    for words, function, cause in *_FORMS, *_fitted_forms(wrong):
        predicted = function(wrong.expected)
        # Any small prediction removes most of the error of an actual that is small.
        if not (misfit(wrong, predicted) <= 0.1 and correlation(predicted, wrong.actual) > 0.9):
            continue
        explained = evidence.follows(wrong, predicted)
        rest = evidence.follows(evidence.anywhere, function(evidence.anywhere.expected))
        if explained.mean() >= 0.95 and evidence.spares_the_rest(rest):
            claim = f"The error is a function of the reference: actual is {words}."
            return evidence.finding_among_numbers("systematic", claim, explained, cause)
    return None


def tempered(evidence: Evidence) -> Iterator[Finding]:
    """A softmax of scaled logits is a power of the right one, with another sum for each line."""
    wrong = evidence.some(evidence.wrong.finite(), 256)
    if evidence.is_complex or wrong.size < 32 or not evidence.format.is_float:
        return
    if evidence.failing < 0.1 or (wrong.actual < 0).any() or (wrong.expected <= 0).any():
        return
    for axis in reversed(evidence.long_axes):
        others = np.repeat(wrong.indices[:, None], 4, axis=1)
        others[axis] = evidence.random.choice(evidence.wrong.indices[axis], others.shape[1:])
        actual, expected = evidence.values_at(others)
        apart = np.nan_to_num(np.log(wrong.expected / expected), posinf=0, neginf=0)
        # The farthest of a few others in the line shows the power best.
        best = np.argmax(np.abs(apart) * (actual > 0), axis=0), np.arange(wrong.size)
        power = median(np.log(wrong.actual / actual[best]) / apart[best])
        predicted = actual[best] * np.exp(apart[best] * power)
        if not (power > 0 and abs(power - 1) > 0.002 and np.mean(apart[best] != 0) > 0.9):
            continue
        if (explained := evidence.explained_by(wrong, predicted)) is not None:
            claim = (
                f"Actual is the reference to the power {factor_in_words(power, 3, 2)}, times a "
                f"factor for each line along axis {axis}."
            )
            cause = "a softmax whose logits have another scale or temperature"
            yield evidence.finding_among_numbers("systematic", claim, explained, cause)
            return


def _fitted_forms(wrong: Points) -> Iterator[_Form]:
    actual, expected = wrong.actual, wrong.expected
    if (expected < 0).all():
        factor = median(actual / expected)
        words = f"the same, but times {factor_in_words(factor, 3, 2)} where it is negative"
        yield words, lambda x: np.where(x < 0, factor * x, x), "another slope in a leaky activation"
    if len(powers := (np.log(actual) / np.log(expected))[(expected > 0) & (actual > 0)]):
        power = median(powers)
        words = f"that to the power {factor_in_words(power, 4, 2)}"
        yield words, lambda x: x**power, "another base, exponent or gamma"
    yield from _soft_caps(wrong)


def _soft_caps(wrong: Points) -> Iterator[_Form]:
    """c * tanh(x / c), on whichever side is the smaller."""
    largest = np.argsort(-np.abs(wrong.errors))[:32]
    actual, expected = np.abs(wrong.actual[largest]), np.abs(wrong.expected[largest])
    is_capped = median(actual - expected) < 0
    capped, free = (actual, expected) if is_capped else (expected, actual)
    if not capped.max() > 0:
        return
    caps = capped.max() * np.geomspace(0.99, 30, 2000)[:, None]
    cap = float(caps[np.abs(caps * np.tanh(free / caps) - capped).sum(axis=1).argmin(), 0])
    cause = "a soft cap on logits that only one side has"
    if is_capped:
        yield f"that, capped softly at about {cap:.2g}", lambda x: cap * np.tanh(x / cap), cause
    else:
        yield (
            f"that without its soft cap at about {cap:.2g}",
            lambda x: cap * np.arctanh(x / cap),
            cause,
        )
