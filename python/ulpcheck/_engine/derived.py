"""Explains the failure of a rule from ``ulpcheck.derive``."""

import math
from collections.abc import Iterator

import numpy as np

from ulpcheck import _core
from ulpcheck._base.formats import TYPES
from ulpcheck._engine.job import Job
from ulpcheck._engine.run import passes
from ulpcheck._rules.whole import Scatter


def notes_on_failure(job: Job, tally: _core.Tally) -> Iterator[str]:
    scatter = next(rule for rule in job.rule._members() if isinstance(rule, Scatter))
    if tally.worst and math.isfinite((worst := tally.worst[0]).error):
        output = TYPES[scatter.output or job.under_test.name].format
        excess = worst.error - output.ulp(worst.expected) / 2
        deviation = float(np.broadcast_to(scatter.bounds, job.actual.shape)[worst.index])
        if not deviation:
            yield f"The element at {worst.index} needs no rounding but the last, yet it is off."
        elif excess > 0:
            yield (
                f"Beyond its rounding to {output.name}, the element at {worst.index} is off by "
                f"{excess / deviation:.3g} times the expected rounding error."
            )
    hints, reference = scatter._hints(), job.expected.type
    if job.under_test.name == "float64" and reference.format.bits < 64:
        yield f"Actual is float64, and expected only {reference.name}. Are they swapped?"
        return
    # An overflow ends as an infinity or a NaN, or as a zero once it is divided by.
    is_lost = any(x.actual == 0 or not np.isfinite(x.actual) for x in tally.worst)
    if is_lost and (overflow := hints.overflow()):
        yield overflow
    if tally.nan_mismatches or tally.undefined:
        return
    for note, looser in hints.looser_rules():
        if passes(job.with_rule(looser)):
            yield note
            return
