"""The hypothesis that the error is a function of the reference."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.closed_forms import by_a_formula
from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence, Flags, Points
from ulpcheck._diagnosis.gather import tensor_of
from ulpcheck._diagnosis.wording import CANCELLING_FORMULA, factor_in_words
from ulpcheck._results.records import Finding

_MOST_LEVELS = 300  # A reference with fewer values than this is taken as a table of codes.


class Curve(NamedTuple):
    finding: Finding
    is_single: bool  # False if many references have two errors, as where a function turns back.
    is_named: bool = False


def systematic(evidence: Evidence) -> Curve | None:
    wrong = evidence.some(evidence.wrong.finite(), 512)
    if _are_flags(evidence):
        return _inverted(evidence)
    if (
        evidence.is_complex
        or min(wrong.size, evidence.anywhere.finite().size) < 16
        or len(np.unique(wrong.actual)) < 2
    ):
        return None
    # A neighbour in value predicts any error that is no more than one step of the format.
    if (
        np.median(np.abs(wrong.errors) / evidence.rounding(wrong.expected))
        <= evidence.format.is_float
    ):
        return None
    # Within a step of the format, any value is on any curve.
    if np.ptp(wrong.actual) <= np.median(evidence.rounding(wrong.actual)):
        return None
    # Other references cannot speak for one that has most of the mismatches.
    is_one_level = np.unique(wrong.expected, return_counts=True)[1].max() > 0.7 * wrong.size
    if is_one_level and np.median(_same_code(wrong, evidence.pool)) < 0.9:
        return None
    explained = _on_a_single_curve(evidence, wrong)
    is_single = bool(explained.mean() >= LEAST_SHARE)
    # A few constants make straight lines of errors, whichever elements hold them.
    is_varied = len(np.unique(wrong.actual)) > 4 or explained.mean() >= 0.5
    if not is_single and is_varied and _may_be_a_branch(evidence, wrong):
        on_a_curve = _near_in_value(evidence, wrong, evidence.wrong.finite()) >= 0.5
        if on_a_curve.mean() >= 0.7:
            # Noise that only just fails lies along the rule's limit, which is a curve too.
            is_beyond = _is_well_beyond_the_limit(evidence, wrong)
            is_common = _near_in_value(evidence, wrong, evidence.pool.finite(), margin=0.25) >= 0.15
            explained = is_common | (on_a_curve & (is_beyond.mean() > 0.4))
    if evidence.wrong.finite().size < evidence.wrong.size / 2:
        return None
    is_a_curve = explained.mean() >= LEAST_SHARE
    if (is_a_curve or evidence.failing > 0.4) and (formula := by_a_formula(evidence)):
        return Curve(formula, is_single=True, is_named=True)
    if not is_a_curve:
        return None
    shares = wrong.errors / wrong.expected
    is_proportional = np.abs(shares - (share := np.median(shares))) < 0.15 * min(
        abs(share), abs(1 + share)
    )
    is_a_factor = is_proportional.mean() >= LEAST_SHARE and wrong.are_spread()
    if is_single and is_a_factor and evidence.failing >= 0.9:
        scatter = np.quantile(np.abs(shares - share)[is_proportional], 0.9)
        factor = f"{factor_in_words(1 + share, 2, 2)}, give or take {scatter:.1g}"
        claim = f"Actual is the reference times about {factor}."
        how = "missing or wrong" if abs(share) > 0.2 else "slightly off"
        cause = f"a constant or a normalisation that is {how}"
        cause += ", or inputs that are truncated" * bool(-0.01 < share < 0)
        return Curve(
            evidence.finding_among_numbers("scaled", claim, is_proportional, cause), is_single
        )
    worst = np.argmax(np.abs(wrong.errors))
    low, high = wrong.expected.min(), wrong.expected.max()
    which = "In a sample, references" if wrong.size < evidence.mismatches else "References"
    form = "a function" if is_single else "one of a few functions"
    claim = (
        f"The error is {form} of the reference, not noise. {which} from {low:.3g} to "
        f"{high:.3g} fail, and the error reaches {wrong.errors[worst]:+.3g} "
        f"at {wrong.expected[worst]:.3g}."
    )
    cause = _usual_cause(evidence, wrong, is_single)
    return Curve(evidence.finding_among_numbers("systematic", claim, explained, cause), is_single)


def _usual_cause(evidence: Evidence, wrong: Points, is_single: bool) -> str:
    cause = "another approximation, activation or table"
    large = np.abs(evidence.anywhere.finite().expected).max()
    if (
        np.abs(wrong.expected).min() > large / 4
        and (wrong.errors * wrong.expected < 0).all()
        and evidence.failing < 0.7
    ):
        return f"a step that saturates at large values, or {cause}"
    if not evidence.format.is_float and np.median(np.abs(wrong.errors)) > large / 16:
        cause = "another table of codes or labels, or indices that are counted in another order"
    elif (
        evidence.format.bits > 16
        and np.abs(wrong.expected).max() < large / 100
        and np.abs(wrong.errors).max() <= 2 * evidence.rounding(large)
    ):
        cause = f"{CANCELLING_FORMULA}, or another approximation near zero"
    cause += ", or codes that are decoded wrongly before they are scaled" * (not is_single)
    return cause + ", or rounding that builds up in a running sum" * evidence.is_running_sum


def _are_flags(evidence: Evidence) -> bool:
    samples = evidence.wrong, evidence.anywhere
    return len(np.unique(np.concatenate([y for x in samples for y in (x.actual, x.expected)]))) == 2


def _inverted(evidence: Evidence) -> Curve | None:
    """With two values, every mismatch is an inversion, so only the other elements can show one."""
    wrong, anywhere = evidence.wrong, evidence.anywhere
    if (
        min(wrong.size, anywhere.size) < 8
        or anywhere.failed.mean() < 0.98
        or len(np.unique(wrong.expected)) != 2
    ):
        return None
    claim, cause = "Actual is the reference inverted.", "a mask with the opposite convention"
    return Curve(evidence.finding("systematic", claim, wrong.failed, cause), True)


def _on_a_single_curve(evidence: Evidence, wrong: Points) -> Flags:
    if _closest_pairs_disagree(evidence):  # That spares the pool, which costs a read of a file.
        return np.zeros(wrong.size, bool)
    pool = evidence.pool.finite()
    is_table = len(np.unique(evidence.anywhere.expected)) <= min(_MOST_LEVELS, pool.size / 4)
    agreeing = _same_code(wrong, pool) if is_table else np.zeros(wrong.size)
    if (agreeing > 0.9).mean() < 0.9:
        agreeing = _near_in_value(evidence, wrong, pool)
    return np.asarray(agreeing >= 0.7)


def _closest_pairs_disagree(evidence: Evidence) -> bool:
    """By chance, some sampled references lie as close together as neighbours in the pool do."""
    wrong = evidence.wrong.finite()
    references, first = np.unique(wrong.expected, return_index=True)
    if len(references) < 2 * _MOST_LEVELS:
        return False
    wrong, gaps = wrong.where(first), np.diff(references)
    closest = np.argsort(gaps / np.convolve(gaps, np.ones(17), "same"))[:128]
    apart = np.minimum(np.abs(np.diff(wrong.errors)), np.abs(np.diff(wrong.actual)))
    return bool((apart <= _slack(evidence, wrong)[1:])[closest].mean() < 0.4)


def _slack(evidence: Evidence, wrong: Points) -> NDArray[Any]:
    """How far another error may be from each of these, and still be the same."""
    # If actual is tiny, its error is nearly minus the reference, whatever actual holds.
    sizes = np.minimum(np.abs(wrong.errors), np.ptp(np.quantile(wrong.actual, [0.1, 0.9])))
    return np.asarray(np.clip(evidence.rounding(wrong.actual), sizes / 7, np.abs(wrong.errors) / 2))


def _same_code(wrong: Points, pool: Points) -> NDArray[Any]:
    """For each mismatch, the share of the others with its reference that also have its value."""

    def others(own: NDArray[Any], everywhere: NDArray[Any]) -> NDArray[Any]:
        ordered = np.sort(everywhere)
        counts = np.searchsorted(ordered, own, "right") - np.searchsorted(ordered, own)
        return np.asarray(counts - 1).clip(min=0)

    same = others(wrong.expected + 1j * wrong.actual, pool.expected + 1j * pool.actual)
    return np.asarray(same / others(wrong.expected, pool.expected).clip(min=1))


def _near_in_value(
    evidence: Evidence, wrong: Points, pool: Points, margin: float = 1
) -> NDArray[Any]:
    """For each mismatch, the share of the nearest other references that have its error."""
    # A repeated input has the same rounding error each time, so it is no witness for itself.
    mixed = evidence.random.permutation(pool.size)
    references, first, counts = np.unique(
        pool.expected[mixed], return_index=True, return_counts=True
    )
    errors, reach = pool.errors[mixed][first], int(np.clip(len(references) // 256, 2, 8))
    below = np.searchsorted(references, wrong.expected)[:, None] - np.arange(1, reach + 1)
    above = np.searchsorted(references, wrong.expected, "right")[:, None] + np.arange(reach)
    near = np.hstack([below, above])
    weights = np.where((near >= 0) & (near < len(references)), counts.take(near, mode="clip"), 0)
    slack = _slack(evidence, wrong)[:, None]

    def share(among: NDArray[Any]) -> NDArray[Any]:
        apart = among.take(near, mode="clip") - wrong.errors[:, None]
        values_apart = apart + references.take(near, mode="clip") - wrong.expected[:, None]
        agrees: Flags = np.minimum(np.abs(apart), np.abs(values_apart)) <= slack
        return np.asarray((agrees * weights).sum(axis=1) / weights.sum(axis=1).clip(min=1))

    # Where many errors are alike, they agree whatever their references.
    agreeing, by_chance = share(errors), share(evidence.random.permutation(errors)).mean()
    return np.where(
        agreeing >= by_chance + min(by_chance, (1 - by_chance) / 2) * margin, agreeing, 0
    )


def _is_well_beyond_the_limit(evidence: Evidence, wrong: Points) -> Flags:
    halfway, reference = tensor_of(wrong.expected + wrong.errors / 2), tensor_of(wrong.expected)
    is_large = np.abs(wrong.errors) > 3 * evidence.rounding(wrong.expected)
    return np.asarray(is_large & ~evidence.passes(halfway, reference, wrong.bounds))


def _may_be_a_branch(evidence: Evidence, wrong: Points) -> bool:
    """False for what scattered corruption does: a constant, a factor, a flipped bit or a step."""
    # Among few codes, the errors of a branch repeat exactly, and not just roughly.
    has_few_codes = not evidence.format.is_float and evidence.format.bits <= 8
    if has_few_codes and np.median(_same_code(wrong, evidence.pool)) < 0.2:
        return False
    sizes = np.abs(wrong.errors)
    steps = sizes / evidence.rounding(wrong.expected)
    is_plain = [
        np.abs(x / np.median(x) - 1) < 0.05 for x in (sizes, sizes / np.abs(wrong.expected))
    ]
    sums = wrong.actual + wrong.expected
    is_plain.append(sums == np.median(sums))  # Negated, or with every bit inverted.
    is_one_bit = (np.abs(steps - 2 ** np.rint(np.log2(steps))) <= np.maximum(0.5, steps / 32)) & (
        steps > 3.4
    )
    octaves = np.log2(np.abs(wrong.actual / wrong.expected))
    is_one_bit |= (np.abs(octaves - np.rint(octaves)) < 0.02) & (np.abs(octaves) > 0.5)
    is_a_step = np.median(steps) < 1.5 or np.mean(np.abs(steps - np.median(steps)) <= 0.5) > 0.85
    return bool(max(x.mean() for x in (*is_plain, is_one_bit)) < 0.6 and not is_a_step)
