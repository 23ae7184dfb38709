"""Tests whether two tensors of different shapes hold the same values."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from ulpcheck._base.tensors import Tensor
from ulpcheck._diagnosis.gather import Indices, numbers, take, unravel
from ulpcheck._diagnosis.transposition import USUAL_CAUSE
from ulpcheck._engine.job import Job
from ulpcheck._engine.run import run
from ulpcheck._results.records import Finding
from ulpcheck._rules import Rule, default_rule

_SAMPLE, _TRIAL = 2048, 32
_MOST_ORDERS = 120


def across_shapes(actual: Tensor, expected: Tensor, rule: Rule | None) -> list[Finding]:
    """A finding if a transposition, or a plain reshape, takes the reference to actual."""
    size = math.prod(actual.shape)
    if size < 2 or size != math.prod(expected.shape):
        return []
    # Bounds and rows belong to one of the shapes, so such a rule gives way to the default.
    is_plain = isinstance(rule, Rule) and rule._is_ready and not rule._tensors
    if (
        rule is None
        or not is_plain
        or any(vars(x).get("axis") is not None for x in rule._members())
    ):
        rule = default_rule(actual.type.format)
    flat = np.random.default_rng(0).choice(size, min(size, _SAMPLE), replace=False)
    indices = unravel(flat, actual.shape)
    values = take(actual, indices)
    if len(np.unique(numbers(values))) < 2:
        return []

    def share(sources: Indices) -> float:
        count = sources.shape[1]
        ours = values._replace(array=values.array[:count])
        job = Job(ours, take(expected, sources), rule, actual.type)
        tally = run(job)
        return (
            1 - tally.mismatches / count if tally.mismatches else float(job.verdict(tally).passed)
        )

    candidates = [
        ("transposed", f"expected.transpose{axes}", USUAL_CAUSE, indices[np.argsort(axes)])
        for axes in itertools.islice(_orders(actual.shape, expected.shape), _MOST_ORDERS)
    ]
    reshaped = (
        f"expected.reshape{actual.shape}",
        "a reshape that is missing or in place of a transpose",
    )
    candidates.append(("permuted", *reshaped, unravel(flat, expected.shape)))
    scored = [(share(x[3]), x) for x in candidates if share(x[3][:, :_TRIAL]) >= 0.75]
    best, chosen = max(scored, key=lambda entry: entry[0], default=(0.0, None))
    # Where most values are alike, any order would match.
    if chosen is None or 1 - best > min(0.1, (1 - share(np.roll(chosen[3], 1, axis=1))) / 4):
        return []
    kind, recipe, cause, _ = chosen
    count = f"all {len(flat):,}" if best == 1 else f"{min(best, 0.99):.0%} of {len(flat):,}"
    noun = "sampled elements" if len(flat) < size else "elements"
    text = f"The shapes differ, but actual matches {recipe}. That holds for {count} {noun}."
    return [Finding(kind, f"{text} Usual cause: {cause}.", best)]


def _orders(
    target: tuple[int, ...], shape: tuple[int, ...], axes: tuple[int, ...] = ()
) -> Iterator[tuple[int, ...]]:
    """Each order of the axes of ``shape`` that gives ``target``."""
    if sorted(target) != sorted(shape):
        return
    if len(axes) == len(shape):
        yield axes
        return
    extent = target[len(axes)]
    free = [axis for axis, x in enumerate(shape) if x == extent and axis not in axes]
    for axis in free[: 1 if extent == 1 else None]:
        yield from _orders(target, shape, (*axes, axis))
