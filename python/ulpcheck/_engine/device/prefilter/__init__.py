"""Clears the pieces of a tensor that surely pass, with torch's own operations on its device.

The host judges the pieces that could change the verdict, so the prefilter never decides a failure.
"""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ulpcheck import _core
from ulpcheck._base.formats import TYPES, ElementType
from ulpcheck._base.tensors import Box, InMemory, Tensor, size_of
from ulpcheck._engine.budget import NO_BUDGET
from ulpcheck._engine.device.prefilter.lanes import (
    Excess,
    both,
    either,
    is_nonzero,
    lanes_of,
    torch,
    where_holds,
)
from ulpcheck._engine.device.prefilter.pairs import FloatPair, IntegerPair, Pair
from ulpcheck._engine.device.prefilter.rules import (
    SLACK,
    Judge,
    allows_nothing,
    is_covered,
    needs_exact_errors,
)
from ulpcheck._engine.device.prefilter.values import EAGER_DEVICES, Piece, held_by, torch_type
from ulpcheck._engine.host import run_in_pieces, run_piece
from ulpcheck._engine.job import Job
from ulpcheck._engine.pieces import pieces

# The size of each temporary: large enough to keep a GPU busy, and on a CPU small enough for cache.
PIECE_BYTES = 2**24
_CPU_PIECE_BYTES = 2**21
_PROBE_ELEMENTS = 131  # Whole vectors, and a remainder.

_STANDARD = frozenset(
    "float64 float32 tfloat32 bfloat16 float16 bool "
    "int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()
)
_READABLE = _STANDARD | {f"float8_{x}" for x in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")}

# What a device raises for an operation or a type that it lacks, or when it has no memory left.
_REFUSALS = (RuntimeError, TypeError)

Counts = Counter[str]  # Of the selected elements of a piece. Prefilter._measure names them.


def passing_tallies(jobs: Sequence[Job]) -> list[_core.Tally | None]:
    prefilters = [_started(job) for job in jobs]
    for device in {prefilter.device for prefilter in prefilters if prefilter}:
        together = [x for x in prefilters if x and x.device == device]
        try:
            numbers = iter(torch().cat([x.results for x in together]).cpu().numpy().tolist())
        except _REFUSALS:
            continue
        for prefilter in together:
            prefilter.take_results(numbers)
    return [x.tally() if x and x.counts else None for x in prefilters]


def _started(job: Job) -> Prefilter | None:
    held = getattr(job.actual, "on_device", None)
    device = getattr(held and held.array, "device", None)
    if not held_by(device, job.actual) or (
        job.expected.shape and not held_by(device, job.expected)
    ):
        return None
    masks = [x.mask for x in job.selectors if held_by(device, x.mask)]
    read = [job.actual, job.expected, *(x for x in job.tensors() if held_by(device, x))]
    if not (
        {job.under_test.name, *(x.type.name for x in read)} <= _READABLE
        and {x.type.name for x in masks} <= _STANDARD
        and all(is_covered(rule) for rule in (job.rule, job.cap) if rule)
    ):
        return None
    try:
        # An empty run makes the core validate the arguments.
        run_piece(job._replace(region=None).map_tensors(lambda x: _empty(x.type)), (slice(0, 0),))
        # One element costs nothing to fetch, and some devices hold it in another type.
        return Prefilter(job, device) if size_of(job.box()) > 1 else None
    except (*_REFUSALS, ValueError):
        return None


def _empty(element_type: ElementType) -> InMemory:
    return InMemory(np.empty(0, element_type.storage), element_type)


def _narrowed(constant: InMemory) -> InMemory:
    """The scalar as float32 or int16 if that is exact, since a device may lack 64-bit types."""
    values = constant.values()
    with np.errstate(all="ignore"):
        narrow = values.astype(np.float32 if constant.type.format.is_float else np.int16)
        is_exact = narrow.item() == values.item() or np.isnan(narrow)
    return InMemory(narrow, TYPES[narrow.dtype.name]) if is_exact else constant


class Prefilter:
    """The prefilter for one job. Constructing it queues all of its operations on the device."""

    def __init__(self, job: Job, device: Any) -> None:
        self.job, self.device = job, device
        self._reference: Tensor = job.expected
        if not held_by(device, job.expected) and job.expected.type != job.actual.type:
            self._reference = _core.in_default_fp_mode(_narrowed, job.expected.in_memory())
        bounds = [x for x in job.bounds if held_by(device, x)]
        types = [x.type for x in (job.actual, self._reference, *bounds)]
        self._lanes = lanes_of(8 if TYPES["float64"] in types else 4)
        self._is_exact = needs_exact_errors(job)
        # With no mismatch to spare and no error allowed, zeros pass only against zeros.
        self._judges_zero = job.probes_zero_output and not (
            job.budget == NO_BUDGET and allows_nothing(job.rule)
        )
        self._may_pass_nans = job.probes_zero_output and (
            job.budget != NO_BUDGET or any(vars(x)["equal_nan"] for x in job.rule._members())
        )
        self._float_types = {x for x in types if x.format.is_float}

        piece_bytes = _CPU_PIECE_BYTES if device.type == "cpu" else PIECE_BYTES
        elements = piece_bytes // self._bytes_of_a_temporary(types)
        self.boxes = list(pieces(job.box(), [job.actual], elements))
        self._thresholds: list[dict[str, int | None]] = []
        self.results = torch().cat([self._measure(box) for box in self.boxes])
        self.counts: list[Counts] = []

    def _bytes_of_a_temporary(self, types: Sequence[ElementType]) -> int:
        job, side = self.job, types[0]
        only_compares = side == types[1] and allows_nothing(job.rule) and not job.tensors()[2:]
        if only_compares and job.budget == NO_BUDGET and not job.cap and side.name in _STANDARD:
            gives_booleans = side.itemsize == 8 and self.device.type in EAGER_DEVICES
            widest = 2 if gives_booleans else side.itemsize
        else:
            widest = max(self._lanes.width, *(_widened(x) for x in types))
        return widest * (1 + len(job.single_rules()) // 4)  # Each level of a join keeps some.

    def judge_of(self, box: Box) -> Judge:
        piece = Piece(box, self.job.actual, self.device, self._lanes)
        actual, expected = piece.actual, piece.side(self._reference)
        pair: Pair = (
            FloatPair(piece, actual, expected, self._is_exact)
            if actual.is_float or expected.is_float
            else IntegerPair(piece, actual, expected)
        )
        return Judge(self.job, piece, pair, self._judges_zero)

    def _measure(self, box: Box) -> Any:
        """Queues the piece's counts. Where only zero or non-zero matters, a maximum stands in."""
        job, judge = self.job, self.judge_of(box)
        piece, pair, integers = judge.piece, judge.pair, self._lanes.integers
        masks = (1 - piece.mask(x) if inverted else piece.mask(x) for x, inverted in job.selectors)
        selection = functools.reduce(either, masks) if job.selectors else None
        found: dict[str, tuple[Any, int | None]] = {}

        def selected(excess: Excess) -> Excess:
            return excess if selection is None else excess * selection.to(excess.dtype)

        def find_any(name: str, excess: Excess, above: int = 0) -> None:
            found[name] = selected(excess).max(), above

        def count(name: str, excess: Excess, above: int = 0) -> None:
            if self.job.budget == NO_BUDGET:  # A single mismatch fails, so no count is needed.
                find_any(name, excess, above)
            else:
                ones = selected(excess).clamp(above, above + 1).sub_(above)
                found[name] = ones.sum(dtype=integers), None

        excess, of_zero = judge.judge(job.rule)
        count("doubtful", excess)
        if selection is not None:
            found["checked"] = selection.sum(dtype=integers), None
        if self._may_pass_nans and isinstance(pair, FloatPair):
            find_any("numbers", pair.is_number)
        if self._judges_zero:
            find_any("nonzero", pair.expected.magnitude)
            count("zeros_may_fail", of_zero)
            count("zeros_fail", judge.without_tiny_references(of_zero), SLACK)
        if job.cap:
            by_cap = judge.judge(job.cap)
            piece.require(either(excess, by_cap.excess))
            if self._judges_zero:
                of_zero = either(of_zero, by_cap.excess_of_zero)
                find_any("zeros_may_break_cap", of_zero)
                find_any("zeros_break_cap", judge.without_tiny_references(of_zero), SLACK)
        if piece.unreadable is not None:
            find_any("unreadable", piece.unreadable)
        if box is self.boxes[0] and (flaws := list(self._flaws_of_device(piece))):
            found["unfit"] = functools.reduce(both, flaws), 0
        self._thresholds.append({name: above for name, (_, above) in found.items()})
        return torch().stack([x.to(integers) for x, _ in found.values()])

    def _flaws_of_device(self, piece: Piece) -> Iterator[Excess]:
        if self._lanes.width == 8:
            yield _lacks_float64(piece).max()
        if piece.is_eager:
            yield from (_flushes(piece, x).max() for x in self._float_types)

    def take_results(self, numbers: Iterator[int]) -> None:
        for thresholds in self._thresholds:
            found = zip(thresholds.items(), numbers, strict=False)
            counts = {name: x if above is None else int(x > above) for (name, above), x in found}
            self.counts.append(Counter(counts))

    def tally(self) -> _core.Tally | None:
        """The tally of a pass, or None. The host judges pieces that may fail or make it weak."""
        beyond_budget = min(self.job.budget.allows(math.prod(self.job.actual.shape)), 2**44) + 1
        total: Counts = Counter()
        for box, counts in zip(self.boxes, self.counts, strict=True):
            counts.setdefault("checked", size_of(box))
            counts.setdefault("numbers", 1)
            counts["zeros_may_fail"] += beyond_budget * counts["zeros_may_break_cap"]
            counts["zeros_fail"] += beyond_budget * counts["zeros_break_cap"]
            total.update(counts)
        if total["unfit"]:
            return None

        allowed = self.job.budget.allows(total["checked"])
        by_need = sorted(
            zip(self.boxes, self.counts, strict=True), key=lambda x: -x[1]["unreadable"]
        )
        for box, counts in by_need:
            may_fail = counts["doubtful"] and total["doubtful"] > allowed
            may_be_weak = total["zeros_fail"] <= allowed < total["zeros_may_fail"]
            knows_zeros = counts["zeros_fail"] == counts["zeros_may_fail"]
            if counts["unreadable"] or may_fail or (may_be_weak and not knows_zeros):
                judged = self._judged_by_host(box)
                if judged is None or total["mismatches"] + judged["mismatches"] > allowed:
                    return None
                total.subtract(counts)
                total.update(judged)
        zeros = total["zeros_fail" if total["zeros_fail"] > allowed else "zeros_may_fail"]
        tally = _core.Tally()
        tally.checked, tally.mismatches = total["checked"], total["doubtful"]
        tally.zero_probe = _core.ZeroOutputProbe(
            ran=self.job.probes_zero_output,
            zero_mismatches=min(zeros, 2**62),
            has_nonzero=total["nonzero"] > 0,
            has_number=total["numbers"] > 0,
        )
        return tally

    def _judged_by_host(self, box: Box) -> Counts | None:
        try:
            tally = run_in_pieces(self.job.within(box)._replace(goal=_core.Goal.mismatches))
        except ValueError:  # The host raises it again, in terms of the whole tensor.
            return None
        counts = Counter(
            checked=tally.checked,
            doubtful=tally.mismatches,
            mismatches=tally.mismatches,
            numbers=int(tally.zero_probe.has_number),
            nonzero=int(tally.zero_probe.has_nonzero),
            zeros_may_fail=tally.zero_probe.zero_mismatches,
            zeros_fail=tally.zero_probe.zero_mismatches,
        )
        return None if tally.cap_mismatches else counts


def _lacks_float64(piece: Piece) -> Excess:
    """Detects a device that accepts float64 but computes in float32."""
    lanes = piece.lanes
    above_one = piece.constant(lanes.bits_at_most(1) + 1, lanes.integers).view(lanes.floats)
    return is_nonzero(lanes.magnitude(above_one - 1) - lanes.bits_at_most(2.0**-52))


def _flushes(piece: Piece, element_type: ElementType) -> Excess:
    """Detects a device that takes the type's least subnormal for zero, to compare or to widen."""
    signed = getattr(torch(), f"int{8 * element_type.itemsize}")
    codes = torch().ones(_PROBE_ELEMENTS, dtype=signed, device=piece.device)
    least = codes.view(torch_type(element_type))
    lost = 1 - piece.lanes.magnitude(least.to(piece.lanes.floats))
    if element_type.itemsize == 1:
        return lost
    return both(lost, where_holds(torch().eq, least, torch().zeros_like(least)))


def _widened(element_type: ElementType) -> int:
    """The bytes per element once it is widened for subtraction."""
    return 8 if not element_type.format.is_float and element_type.itemsize > 2 else 4
