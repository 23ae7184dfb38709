"""Resolves each ``NoWorseThan`` of a job to a ``Within``, by measuring its baseline's error."""

import dataclasses
import functools
import math

import numpy as np

from ulpcheck._base.formats import TYPES, ElementType
from ulpcheck._base.tensors import InMemory, Tensor, notes_of, viewed
from ulpcheck._engine.job import Job
from ulpcheck._engine.run import run
from ulpcheck._inputs.arrays import as_tensor
from ulpcheck._rules import ANY_FINITE_ERROR, Rule, Within, named
from ulpcheck._rules.whole import Baselines, NoWorseThan, RelativeNorm


def with_baselines_measured(job: Job, raw_bits_are: ElementType | None) -> Job:
    def measure(rule: Rule) -> Rule:
        if not isinstance(rule, NoWorseThan):
            return rule
        if isinstance(rule.baseline, Baselines):
            raise TypeError("NoWorseThan: baseline has many tensors; pass one, or use compare_all")
        if raw_bits_are and raw_bits_are.format.is_float:
            decoded = as_tensor("baseline", rule.baseline, raw_bits_are)
            rule = dataclasses.replace(rule, baseline=decoded)
        return _bound_for(rule, job)

    baselines = [rule.baseline for rule in job.single_rules() if isinstance(rule, NoWorseThan)]
    return job._replace(
        rule=job.rule._map_members(measure),
        cap=job.cap and job.cap._map_members(measure),
        cautions=job.cautions + notes_of(*baselines),
    )


def _bound_for(rule: NoWorseThan, job: Job) -> Rule:
    baseline: Tensor = viewed(rule.baseline)
    if baseline.shape != job.actual.shape:
        raise ValueError(
            f"NoWorseThan: baseline has shape {baseline.shape}, but actual has shape "
            f"{job.actual.shape}; compute both from the same inputs"
        )
    by_rows = rule.axis is not None
    measuring = job.with_rule(
        RelativeNorm(math.inf, axis=rule.axis) if by_rows else ANY_FINITE_ERROR
    )
    tally = run(measuring._replace(actual=baseline, under_test=baseline.type))
    error, origin = tally.max_abs_error, "the baseline's largest error is"
    if by_rows and (worst := measuring.verdict(tally).statistics[0]).rows:
        error, origin = worst.value, "the baseline's worst row has the relative norm"
    if tally.first or not error < math.inf:
        where = f" at index {tally.first.index}" if tally.first else ""
        raise ValueError(
            f"NoWorseThan: baseline has no finite error{where}, so it sets no bound; "
            "mend it, or leave that element out with where="
        )
    is_exact = error == 0 and job.under_test.format.is_float
    if is_exact and by_rows:
        error, origin = (
            job.under_test.format.ulp(1.0) / 2,
            "the baseline is exact, and one rounding is",
        )
    elif is_exact:
        wide = TYPES["float64"]
        zeros = InMemory(np.asarray(0.0), wide).broadcast_to(baseline.shape)
        largest = run(measuring._replace(actual=zeros, under_test=wide)).max_abs_error
        error = job.under_test.format.ulp(min(largest, job.under_test.format.max)) / 2
        origin = "the baseline is exact, and one rounding is"
    kind = functools.partial(RelativeNorm, axis=rule.axis) if by_rows else Within
    bound = kind(rule.factor * error, equal_nan=rule.equal_nan)
    return named(f"{rule} [{origin} {error:.4g}]", bound)
