"""Looks at the elements behind the figure of a rule that judges rows or a whole tensor."""

import math

import numpy as np

from ulpcheck import _core
from ulpcheck._base.words import counted
from ulpcheck._engine.histogram import histogram_of, top_of_size_bin
from ulpcheck._engine.job import Job
from ulpcheck._engine.run import run
from ulpcheck._rules import ANY_FINITE_ERROR, Rule, Within
from ulpcheck._rules.whole import Correlation, Cosine, KLDivergence, RelativeNorm

_FIGURES = Correlation, Cosine, KLDivergence, RelativeNorm
_MOST_THAT_ARE_FEW = 256


def has_no_element_rule(rule: Rule) -> bool:
    return all(isinstance(member, _FIGURES) for member in rule._members())


def as_element_rule(job: Job, slack: float = 1) -> Job:
    """Allows each element ``slack`` times the RMS error that the first figure allows."""
    rule = job.rule._members()[0]
    assert isinstance(rule, _FIGURES)
    if isinstance(rule, KLDivergence):
        return job.with_rule(Within(slack * math.sqrt(2 * rule.max)))
    share = slack * (rule.max if isinstance(rule, RelativeNorm) else math.sqrt(2 - 2 * rule.min))
    tally = run(job.with_rule(rule))
    sizes = np.asarray(
        tally.row_sizes(rule._native) if rule.axis is not None else tally.expected_rms
    )
    if rule.axis is not None and (shape := list(job.actual.shape)):
        shape[rule.axis] = 1
        sizes = sizes.reshape(shape)
    return job.with_rule(
        Within(
            np.nan_to_num(share * sizes, nan=0, posinf=np.inf).reshape(
                sizes.shape if job.actual.shape else ()
            )
        )
    )


def cautions_on_dominance(job: Job, verdict: _core.Verdict) -> tuple[str, ...]:
    """The verdict knows only that one reference is large, so this reads the tensors again."""
    if not (verdict.may_be_dominated and has_no_element_rule(job.rule)):
        return ()
    by_size = histogram_of(job.with_rule(ANY_FINITE_ERROR)).by_size()
    bins = sorted(by_size, reverse=True)
    counts = np.array([by_size[x][0].sum() for x in bins])
    sizes = top_of_size_bin(bins)
    shares = np.cumsum(counts * (sizes / sizes[0]) ** 2)
    few = int(counts[: np.searchsorted(shares, 0.9 * shares[-1]) + 1].sum())
    if few > min(_MOST_THAT_ARE_FEW, counts.sum() / 100):
        return ()
    return (
        f"Just {counted(few, 'element')} of {counts.sum():,} make up about 90% or more of the "
        "reference's norm, so the figure says little of the rest. Pass axis= to judge each row.",
    )
