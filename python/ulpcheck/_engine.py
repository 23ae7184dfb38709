"""The one call into the core's comparison."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ulpcheck import _core
from ulpcheck._arrays import Tensor
from ulpcheck._formats import ElementType
from ulpcheck._region import Region
from ulpcheck._rules import Rule

if TYPE_CHECKING:
    from ulpcheck._core import _Mismatch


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


def run(job: Job) -> Findings:
    return Findings._make(
        _core.compare(
            job.actual.for_core(),
            job.expected.for_core(),
            job.rule._native,
            None if job.cap is None else job.cap._native,
            job.under_test.row,
            [(mask.for_core(), selects_zeros) for mask, selects_zeros in job.selectors],
            None if job.region is None else (job.region.anchor, job.region.shape),
            job.threads,
        )
    )


def isa() -> str:
    """The vector code in use: ``"avx512"``, ``"avx2"`` or ``"baseline"`` (SSE2 or NEON)."""
    return _core.isa()
