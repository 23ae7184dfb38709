"""Finds the references that pass only because a saturating format, such as float4, clips them."""

import numpy as np

from ulpcheck._base.formats import TYPES, ElementType
from ulpcheck._base.tensors import InMemory
from ulpcheck._engine.job import Job
from ulpcheck._engine.run import run
from ulpcheck._rules import AbsError, Rule, Ulp, Within


def may_clip(under_test: ElementType, reference: ElementType, rule: Rule) -> bool:
    """True if the format's largest value may pass for any larger reference, or for a NaN."""
    return (
        under_test.format.saturates
        and reference != under_test
        and any(isinstance(member, Ulp | AbsError) for member in rule._members())
    )


def cautions_on_clipping(job: Job, rule: Rule) -> tuple[str, ...]:
    """Count the clipped references. Costs one more pass over them if ``rule`` may clip."""
    if not may_clip(job.under_test, job.expected.type, rule):
        return ()
    format, references = job.under_test.format, job.expected.broadcast_to(job.actual.shape)
    ulps = max((member.n for member in job.rule._members() if isinstance(member, Ulp)), default=0)
    reach = Within(format.max + max(ulps, 0.5) * format.ulp(format.max))
    zero = InMemory(np.asarray(0.0), TYPES["float64"])
    found = run(
        Job(references, zero, reach, references.type, selectors=job.selectors, region=job.region)
    )
    caution = (
        f"{found.mismatches:,} of the {found.checked:,} references are NaN or beyond "
        f"{format.max:g}, the largest {format.name}. They pass by being clipped."
    )
    return (caution,) if found.mismatches else ()
