"""Words for mismatches that their references single out. They are empty where that is not so."""

import math

import numpy as np

from ulpcheck._diagnosis.evidence import Evidence, Flags


def beyond_a_threshold(evidence: Evidence, explained: Flags) -> str:
    """For mismatches that have the largest references, and nearly all of those."""
    if evidence.failing > 0.5 or not _may_have_a_threshold(evidence, explained, least=5):
        return ""
    references = evidence.wrong.expected[explained]
    anywhere = evidence.pool if evidence.failing < 0.005 else evidence.anywhere
    for size, noun in (np.abs, "is at least {:.5g} in size"), (np.real, "is at least {:.5g}"):
        least = size(references).min()
        is_beyond = size(anywhere.expected) > least
        if np.count_nonzero(is_beyond) >= 4 and anywhere.failed[is_beyond].mean() >= 0.9:
            where = "where" if anywhere.failed[is_beyond].all() else "at most places where"
            return f" {where} the reference {noun.format(least)}"
    return ""


def below_a_threshold(evidence: Evidence, explained: Flags, is_hit: Flags) -> str:
    """For a fault at all the smallest references. ``is_hit`` marks it in ``anywhere``."""
    if not _may_have_a_threshold(evidence, explained):
        return ""
    most = np.abs(evidence.wrong.expected[explained]).max()
    sizes = np.abs(evidence.anywhere.expected)
    below = is_hit[(sizes > 0) & (sizes <= most)]
    if len(below) < 8 or np.count_nonzero(sizes > most) < 8 or below.mean() < 0.95:
        return ""
    return f" where the reference is at most about {most:.2g} in size"


def of_one_sign(evidence: Evidence, explained: Flags) -> str:
    if not _may_have_a_threshold(evidence, explained):
        return ""
    references, anywhere = evidence.wrong.expected[explained], evidence.anywhere
    for sign, word in (-1, "negative"), (1, "positive"):
        has_it, has_other = (anywhere.expected * x > 0 for x in (sign, -sign))
        is_telling = min(np.count_nonzero(has_it), np.count_nonzero(has_other)) >= 16
        if is_telling and (references * sign > 0).all() and anywhere.failed[has_it].mean() >= 0.98:
            return f" where the reference is {word}"
    return ""


def _may_have_a_threshold(evidence: Evidence, explained: Flags, least: int = 16) -> bool:
    if evidence.is_complex or np.count_nonzero(explained) < least:
        return False
    # One slice may be large or small, and wrong, for a single reason.
    return all(np.ptp(evidence.wrong.indices[axis]) > 0 for axis in evidence.long_axes)


def at_one_value(evidence: Evidence, explained: Flags) -> str:
    """For mismatches that share a reference, more than chance would have them do."""
    references, anywhere = evidence.wrong.expected[explained], evidence.anywhere
    if len(references) < 4 or (references != references[0]).any():
        return ""
    is_alike = anywhere.expected == references[0]
    are_all = np.count_nonzero(is_alike) >= 8 and anywhere.failed[is_alike].all()
    # A reference that equals the wrong value could not have failed.
    could_fail = anywhere.expected != evidence.wrong.actual[explained][0]
    common = (np.count_nonzero(is_alike) + 1) / (np.count_nonzero(could_fail) + 1)
    if not (are_all or explained.all()) or len(references) * math.log(common) > -12:
        return ""
    return f" {'wherever' if are_all else 'in places where'} the reference is {references[0]:.7g}"
