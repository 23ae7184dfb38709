"""Common sources of errors that fit no hypothesis. These are hints for a note, and no findings."""

import numpy as np

from ulpcheck._base.formats import ulps_at
from ulpcheck._diagnosis.evidence import Evidence, Points
from ulpcheck._diagnosis.gather import median
from ulpcheck._diagnosis.regression import rms
from ulpcheck._diagnosis.special_values import is_garbage


def usual_source(evidence: Evidence, wrong: Points, *, is_biased: bool) -> str:
    if wrong.size < 8 or evidence.is_complex:
        return ""
    if is_garbage(evidence):
        return "memory that was never set, or bits that are read as another type"
    if _are_close_calls(evidence, wrong):
        return "a floor, a threshold or a quantization that takes the other side at close calls"
    if _are_short_maxima(evidence, wrong):
        return "a maximum that misses some of its terms"
    is_widespread = wrong.size >= 16 and np.mean(evidence.anywhere.errors != 0) >= 0.05
    return _source_of_small_errors(evidence, wrong, is_biased) if is_widespread else ""


def _source_of_small_errors(evidence: Evidence, wrong: Points, is_biased: bool) -> str:
    format, sizes = evidence.format, np.maximum(np.abs(wrong.expected), evidence.typical)
    ulps = np.quantile(np.abs(wrong.errors) / ulps_at(format, sizes), 0.9)
    if not format.is_float:
        is_one_short = is_biased and ulps <= 1 and evidence.typical > 8
        return "an inexact float that is truncated" if is_one_short else ""
    if ulps <= 2:
        step = f"a step that is rounded to {format.name} on one side only"
        return f"{step}, a fused multiply-add, or another order of a sum"
    is_everywhere = evidence.failing > 0.1 and rms(wrong.errors) < evidence.typical / 8
    if format.bits == 16 and ulps <= 64 and is_everywhere and not is_biased:
        return f"a long sum that is kept in {format.name}, or coarser operands"
    return ""


def _are_close_calls(evidence: Evidence, wrong: Points) -> bool:
    """The values are quantized, and a few have the next level."""
    sizes = np.abs(wrong.errors)
    levels = np.unique(np.append(evidence.anywhere.finite().expected, wrong.actual))
    is_quantized = 4 < len(levels) < evidence.anywhere.size / 4 or (
        (sizes == sizes[0]).all() and (levels % sizes[0] == 0).all()
    )
    low, high = np.sort([wrong.expected, wrong.actual], axis=0)
    are_next = np.searchsorted(levels, high) <= np.searchsorted(levels, low, "right")
    are_steps = not evidence.format.is_float or np.mean(sizes > 2 * evidence.rounding(high)) > 0.5
    return bool(evidence.failing < 0.1 and is_quantized and are_steps and are_next.mean() > 0.95)


def _are_short_maxima(evidence: Evidence, wrong: Points) -> bool:
    """A maximum is too low or, where its largest term was not among those missed, exact."""
    are_too_low = wrong.size >= 24 and (wrong.errors < 0).all() and wrong.actual.all()
    are_varied = min(len(np.unique(x)) for x in (wrong.errors, wrong.actual)) > 8
    has_exact_ones = np.mean(evidence.anywhere.errors == 0) > 0.05
    return bool(are_too_low and are_varied and has_exact_ones and not common_factor(wrong))


def common_factor(wrong: Points) -> float | None:
    ratios = wrong.actual / wrong.expected
    factor = median(ratios.real)
    is_near = np.abs(ratios - factor) < 0.03 * min(abs(factor), abs(factor - 1))
    return factor if is_near.mean() > 0.9 else None
