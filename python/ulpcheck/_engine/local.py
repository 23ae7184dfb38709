"""Runs a job in the core, whole or piece by piece."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from ulpcheck import _core
from ulpcheck._base.tensors import Box, Piecewise, size_of
from ulpcheck._engine.job import Job
from ulpcheck._engine.pieces import pieces
from ulpcheck._engine.threads import map_in_threads
from ulpcheck._rules import Rule

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ulpcheck._core import _Mismatch

# Each holds a piece of every tensor, so this bounds the memory used.
_MOST_READERS = 4

# Told how many more elements have been checked, after each piece.
progress: ContextVar[Callable[[int], None] | None] = ContextVar("progress", default=None)


class Tally(NamedTuple):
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
    zero_mismatches: int
    has_nonzero_reference: bool
    has_reference_number: bool
    undefined: int = 0

    @staticmethod
    def of(outcome: _core.Outcome, rule: Rule) -> Tally:
        return Tally(*outcome.unpack(rule._native))

    def passes(self, allowed_mismatches: int) -> bool:
        if self.mismatches > allowed_mismatches or self.cap_mismatches:
            return False
        return all(passed for *_, passed in self.statistics)


def run(job: Job) -> Tally:
    return Tally.of(outcome_of(job), job.rule)


def is_in_memory(job: Job) -> bool:
    return Piecewise not in map(type, job.tensors())


def outcome_of(job: Job) -> _core.Outcome:
    if is_in_memory(job):
        return _compare(job)
    tensors, tell = job.tensors(), progress.get() or (lambda count: None)
    boxes = pieces(job.box(), tensors)
    first = next(boxes)
    outcome = compare_box(job, first)
    unseen = size_of(job.box()) - size_of(first)
    tell(size_of(first))

    are_shareable = all(x.is_shareable for x in tensors if type(x) is Piecewise)
    readers = min(_core.thread_limit(job.threads), _MOST_READERS) if unseen and are_shareable else 1
    if readers > 1:
        job = job._replace(threads=1)

    def compare_piece(box: Box) -> tuple[int, _core.Outcome]:
        return size_of(box), compare_box(job, box, None, outcome)

    # The same pieces are merged in the same order for any number of threads.
    for count, found in map_in_threads(compare_piece, boxes, readers):
        outcome.merge(found)
        tell(count)
        unseen -= count
    if unseen:
        raise RuntimeError(f"a thread ended, and left {unseen:,} elements unchecked")
    return outcome


def compare_box(
    job: Job, box: Box, marks: NDArray[Any] | None = None, earlier: _core.Outcome | None = None
) -> _core.Outcome:
    """``marks`` is all false and has the box's shape. It becomes true at each mismatch."""
    # The parts must outlive the call: a rule only borrows its bounds.
    piece = job.within(box).map_tensors(lambda tensor: tensor.part(box))
    return _compare(piece, marks, earlier)


def _compare(
    job: Job, marks: NDArray[Any] | None = None, earlier: _core.Outcome | None = None
) -> _core.Outcome:
    return _core.compare(
        job.actual.shape,
        job.actual.in_memory().for_core(),
        job.expected.in_memory().for_core(),
        job.rule._native,
        None if job.cap is None else job.cap._native,
        job.under_test.row,
        [(mask.in_memory().for_core(), selects_zeros) for mask, selects_zeros in job.selectors],
        None if job.region is None else (job.region.anchor, job.region.shape),
        job.threads,
        job.goal,
        job.measures_tolerance_used,
        job.budget_for_zeros,
        job.survey_steps,
        marks,
        earlier,
    )


def isa() -> str:
    """The vector code in use: ``"avx512"``, ``"avx2"`` or ``"baseline"`` (SSE2 or NEON)."""
    return _core.isa()
