"""Hypotheses that one side stops at a limit which the other passes."""

from collections.abc import Iterator

import numpy as np

from ulpcheck._diagnosis.evidence import LEAST_SHARE, Evidence, Flags, Points
from ulpcheck._diagnosis.gather import median
from ulpcheck._diagnosis.value_sets import at_one_value, beyond_a_threshold
from ulpcheck._results.records import Finding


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
        if not high.any() and 0 <= seen[0] < 1e-37:
            cause = f"a maximum that starts from {seen[0]:.3g}, {cause}"
        if np.isinf(expected[explained]).all():
            held = " or ".join(f"{x:.9g}" for x in np.unique(actual[explained]))
            claim = f"Actual is {held} where the reference is infinite."
            cause = "a finite number that stands for infinity in a mask, or a cast that saturates"
        yield evidence.finding("saturated", claim, explained, cause)
    elif (
        evidence.format.is_float
        and is_extreme.mean() >= 0.9
        and (beyond := beyond_a_threshold(evidence, is_extreme))
    ):
        claim = f"Actual jumps to the end of the range of {evidence.format.name}{beyond}."
        yield evidence.finding("saturated", claim, is_extreme, "a wrong test for an overflow")


def in_place_of_wrapping(evidence: Evidence) -> Iterator[Finding]:
    wrong, format = evidence.wrong, evidence.format
    if format.is_float or not 8 <= format.bits <= 32 or wrong.size < 16:
        return
    span, explained = 2**format.bits, np.isin(wrong.actual, evidence.limits)
    if explained.mean() < 0.98 or len(np.unique(wrong.expected)) < 8:
        return
    # What wraps lands near the other end, whereas corruption hits references of any value.
    others = evidence.random.choice(evidence.anywhere.expected, wrong.size)
    distance, by_chance = (median(np.abs(wrong.actual - x)) for x in (wrong.expected, others))
    if distance > max((0.7 if wrong.size < 500 else 0.6) * span, by_chance + 0.15 * span):
        limits = " and ".join(f"{x:.0f}" for x in np.unique(wrong.actual[explained]))
        claim = f"Actual saturates at {limits}, where the reference wraps round."
        yield evidence.finding("saturated", claim, explained, "a clamp that only this cast has")


def wrapped_after_a_clamp(evidence: Evidence) -> Iterator[Finding]:
    wrong, anywhere, (least, most) = evidence.wrong, evidence.anywhere, evidence.limits
    if evidence.format.is_float or evidence.format.bits < 8 or wrong.size < 16:
        return
    for limit in least, most:
        explained = (wrong.expected == limit) & (np.abs(wrong.errors) > 0.75 * (most - least))
        is_there = anywhere.expected == limit
        if explained.mean() >= 0.6 and is_there.mean() < 0.5 < anywhere.failed[is_there].mean():
            claim = f"Where the reference saturates at {limit:.0f}, actual has wrapped round."
            cause = "a zero point or a bias that is added after the clamp"
            yield evidence.finding("wrapped", claim, explained, cause)


def driven_to_a_limit(evidence: Evidence) -> Iterator[Finding]:
    wrong, name = evidence.wrong, evidence.format.name
    if evidence.is_complex or evidence.failing < 0.7 or wrong.size < 16 or evidence.format.bits < 8:
        return
    explained = np.isin(wrong.actual, evidence.limits) & (wrong.actual != 0)
    if explained.mean() < LEAST_SHARE or name == "bool":
        return
    has_its_sign = np.sign(wrong.actual[explained]) == np.sign(wrong.expected[explained])
    if len(np.unique(wrong.actual[explained])) == 1:
        claim = f"Actual is stuck at {wrong.actual[explained][0]:.9g}, a limit of {name}."
        yield evidence.finding("saturated", claim, explained, "a wrong scale, clamp or first value")
    elif has_its_sign.mean() >= 0.95:
        claim = f"Actual is at the limits of {name}, with the reference's sign."
        cause = "a scale or a shift that is far too large, before a cast that saturates"
        yield evidence.finding("saturated", claim, explained, cause)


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
    elif (end := wrong.expected[0]) in (seen.min(), seen.max()) and _fails_just_at(evidence, end):
        claim = f"Actual is wrong just where the reference is {end:.10g}, the end of its range."
        cause = "a clamp or a mask that is left out, or a value that wraps or loses its sign there"
        yield evidence.finding("saturated", claim, wrong.failed, cause)


def _fails_just_at(evidence: Evidence, reference: float) -> bool:
    failed = evidence.anywhere.failed[evidence.anywhere.expected == reference]
    is_marked = at_one_value(evidence, evidence.wrong.failed)
    return bool(is_marked and len(failed) >= 16 and failed.mean() >= 0.9)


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
