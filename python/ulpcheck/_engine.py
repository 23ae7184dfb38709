"""Runs a comparison in the core, whole or piece by piece."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ulpcheck import _core
from ulpcheck._formats import ElementType
from ulpcheck._region import Region
from ulpcheck._rules import Rule
from ulpcheck._tensors import Box, Piecewise, Tensor

if TYPE_CHECKING:
    from ulpcheck._core import _Mismatch

_PIECE_ELEMENTS = 2**19


class Selector(NamedTuple):
    mask: Tensor
    selects_zeros: bool = False


class Job(NamedTuple):
    """A comparison whose arguments have been validated."""

    actual: Tensor
    expected: Tensor
    rule: Rule
    under_test: ElementType
    cap: Rule | None = None
    selectors: Sequence[Selector] = ()
    region: Region | None = None
    threads: int = 0  # Zero leaves the choice to the core.
    measures_tolerance_used: bool = False


class Findings(NamedTuple):
    checked: int
    mismatches: int
    nan_mismatches: int
    inf_mismatches: int
    flushed_mismatches: int
    cap_mismatches: int
    max_abs_error: float
    max_rel_error: float
    max_ulp_error: float
    first: _Mismatch | None
    first_beyond_cap: _Mismatch | None
    worst: list[_Mismatch]
    unproven: int
    tolerance_used: float
    statistics: list[tuple[str, float, float, bool]]

    def passes(self, allowed_mismatches: int) -> bool:
        if self.mismatches > allowed_mismatches or self.cap_mismatches:
            return False
        return all(passed for *_, passed in self.statistics)


def run(job: Job) -> Findings:
    region = None if job.region is None else (job.region.anchor, job.region.shape)
    tensors = job.actual, job.expected, *(selector.mask for selector in job.selectors)
    if Piecewise not in map(type, tensors):
        return Findings._make(_compare(job, None, region).unpack(job.rule._native))

    shape = job.actual.shape
    anchor, extents = region or ((0,) * len(shape), shape)
    _core.check_region(shape, anchor, extents)
    outcomes = (
        _compare(job, box, ([cut.start for cut in box], [cut.stop - cut.start for cut in box]))
        for box in _pieces(anchor, extents)
    )
    outcome = next(outcomes)
    for later in outcomes:
        outcome.merge(later)
    return Findings._make(outcome.unpack(job.rule._native))


def _compare(
    job: Job, box: Box | None, region: tuple[Sequence[int], Sequence[int]] | None
) -> _core.Outcome:
    return _core.compare(
        job.actual.shape,
        job.actual.for_core(box),
        job.expected.for_core(box),
        job.rule._native,
        None if job.cap is None else job.cap._native,
        job.under_test.row,
        [(mask.for_core(box), selects_zeros) for mask, selects_zeros in job.selectors],
        region,
        job.threads,
        job.measures_tolerance_used,
    )


def _pieces(anchor: Sequence[int], extents: Sequence[int]) -> Iterator[Box]:
    """Boxes of bounded size that cover a region, in C order. There is always at least one."""
    cuts = []
    for axis, (start, extent) in enumerate(zip(anchor, extents, strict=True)):
        end = start + extent
        if 0 in extents:
            cuts.append([slice(start, end)])
            continue
        step = max(1, _PIECE_ELEMENTS // math.prod(extents[axis + 1 :]))
        cuts.append([slice(at, min(at + step, end)) for at in range(start, end, step)])
    return itertools.product(*cuts)


def isa() -> str:
    """The vector code in use: ``"avx512"``, ``"avx2"`` or ``"baseline"`` (SSE2 or NEON)."""
    return _core.isa()
