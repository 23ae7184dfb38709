"""Runs a sweep: each batch goes through the function, the reference and the core."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._base.formats import TYPES, ElementType
from ulpcheck._base.progress import progress_bar
from ulpcheck._base.tensors import InMemory
from ulpcheck._engine.job import Job, bounds_of
from ulpcheck._engine.run import passes
from ulpcheck._engine.threads import map_in_threads
from ulpcheck._rules import Rule, uses_bits
from ulpcheck._sweep.c_function import Stopped
from ulpcheck._sweep.floor import CloseCalls, has_floor, least_reference
from ulpcheck._sweep.function import Arrays, Function
from ulpcheck._sweep.inputs import RUN_BATCH, SMALL_BATCH, Inputs, Stage
from ulpcheck._sweep.named import Values
from ulpcheck._sweep.native import Batch, Examined, Survey
from ulpcheck._sweep.reference import Reference
from ulpcheck._sweep.settle import exact_values, settled

# Each thread holds a batch, so this bounds the memory used.
_MOST_THREADS = 24
# Batches that finish early wait their turn in memory. All threads meet after this many.
_BATCHES_IN_A_LAP = 512

_quietly = functools.partial(np.errstate, all="ignore")


class Run:
    """Constructing it runs the sweep. ``survey`` then has what was found."""

    def __init__(
        self,
        function: Function,
        reference: Reference,
        inputs: Inputs,
        rule: Rule,
        threads: int,
        shows_progress: bool,
    ) -> None:
        self.function, self.reference, self.inputs, self.rule = function, reference, inputs, rule
        self.checked = 0
        self._has_floor = _core.in_default_fp_mode(has_floor, rule)
        self._least_reference = _core.in_default_fp_mode(least_reference, rule)
        self.zeros_would_pass, self.has_nonzero_reference = not uses_bits(rule), False
        # glibc gives a freed batch back to the system, unless it has seen a larger block freed.
        np.empty(2**24, np.uint8)

        first = inputs.first_batch()
        with _quietly():
            results, values = function.run(first)
            self.stored, self.output = results.type, _output_of(results.type, function.output)
            self._is_all_mpfr = reference.needs_mpfr and self.output.name == "float64"
            self.survey = _core.in_default_fp_mode(self._new_survey)
            self._add(first.size, _core.in_default_fp_mode(self._examine, first, results, values))

        # MPFR holds the GIL, so more threads would only take turns.
        size, threads = (SMALL_BATCH, 1) if self._is_all_mpfr else (RUN_BATCH, threads)
        bar = progress_bar(inputs.planned, "inputs") if shows_progress else None
        with bar or contextlib.nullcontext(lambda done: None) as show, _quietly():
            for stage in map(iter, inputs.stages(self.survey, size)):
                while lap := list(itertools.islice(stage, _BATCHES_IN_A_LAP)):
                    self._run_lap(lap, min(threads, len(lap), _MOST_THREADS), show)
        if inputs.seed is None and self.checked != inputs.planned:
            raise RuntimeError(f"only {self.checked:,} of {inputs.planned:,} inputs were tried")

    def _new_survey(self) -> Survey:
        domain, named = self.inputs.domain, self.reference.named
        actual = InMemory(np.zeros((), self.stored.storage), self.stored)
        expected = InMemory(np.zeros(()), TYPES["float64"])
        job = Job(actual, expected, self.rule, self.output, bounds=bounds_of((), self.rule))
        _core.compare(job, 1, None)  # It refuses a rule that does not suit floats.
        starts = [domain.bin_starts(argument) for argument in range(domain.arity)]
        return Survey(job, domain.line, starts, named is not None and named.may_ignore_nan)

    def _run_lap(self, lap: Stage, threads: int, show: Callable[[int], None]) -> None:
        failures: list[BaseException] = []
        work = functools.partial(self._run_batch, failures)
        try:
            with contextlib.closing(map_in_threads(work, lap, threads, _quietly)) as finished:
                for size, examined in finished:
                    self._add(size, examined)
                    show(self.checked)
        except Stopped:
            raise failures[0] from failures[0].__cause__

    def _run_batch(
        self, failures: list[BaseException], make: Callable[[], Batch]
    ) -> tuple[int, Examined]:
        batch = make()
        try:
            results, values = self.function.run(batch)
            return len(values[0]), _core.in_default_fp_mode(self._examine, batch, results, values)
        except Exception:
            raise
        except BaseException as error:  # Such as Ctrl-C. It would end a helper thread silently.
            failures.append(error)
            self.function.stop()
            raise Stopped from None

    def _add(self, size: int, examined: Examined) -> None:
        self.survey.add(examined)
        self.checked += size

    def _examine(self, batch: Batch, results: InMemory, values: Arrays) -> Examined:
        if results.type is not self.stored:
            raise TypeError(
                f"function returned {self.stored.name} at first, but {results.type.name} for "
                f"{self.function.caller.inputs_of(batch)}"
            )
        named, expected = self.reference.named, self.reference.in_float64(batch, values)
        if expected is not values[0] and _share_memory(results.array, expected):
            raise ValueError(
                "function and reference returned the same memory, so one overwrote the other; "
                "give each its own buffer"
            )
        if named and named.takes_either_zero:
            values = batch.values()
            are_zeros = (values[0] == 0) & (values[1] == 0)
            if are_zeros.any():  # Either argument is right, so take the sign that the function did.
                signs = np.signbit(results.values().astype(np.float64))
                is_given = (np.signbit(values[0]) == signs) | (np.signbit(values[1]) == signs)
                expected = np.where(are_zeros & is_given, np.where(signs, -0.0, 0.0), expected)
        if self.zeros_would_pass:  # One batch settles it for nearly every sweep.
            self._probe_zero_output(expected)
        fractions, slack = None, 0.0
        if named and self._is_all_mpfr:
            values = batch.values()
            expected, fractions = exact_values(named, values, expected)
            if self._has_floor:
                calls = CloseCalls(self.rule, named, values, results.values())
                calls.correct_fractions(expected, fractions)
        elif named and named.mpfr:
            slack = named.slack
        try:
            examined = self.survey.examine(batch, results.array, expected, fractions, slack)
        except ValueError as error:
            where = self.function.caller.inputs_of(batch)
            raise ValueError(f"function gave an invalid result for {where}: {error}") from None
        if not named or (lanes := examined.doubts()) is None:
            return examined
        values = batch.values()
        expected = settled(named, values, expected, lanes, self._least_reference)
        if self._has_floor:
            actual = results.values().astype(np.float64)
            CloseCalls(self.rule, named, values, actual).correct_references(expected, lanes)
        again = self.survey.examine(batch, results.array, expected, None, 0.0)
        again.max_abs_error = examined.max_abs_error  # The last bit of a settled one is no error.
        return again

    def _probe_zero_output(self, expected: Values) -> None:
        zeros = InMemory(np.zeros(()), TYPES["float64"]).broadcast_to(expected.shape)
        bounds = bounds_of(expected.shape, self.rule)
        job = Job(zeros, InMemory(expected, zeros.type), self.rule, self.output, bounds=bounds)
        if not passes(job):
            self.zeros_would_pass = False
        elif (np.abs(expected) >= self.output.format.ulp(0.0)).any():
            self.has_nonzero_reference = True


def _share_memory(results: NDArray[Any], expected: Values) -> bool:
    has_views = results.base is not None or expected.base is not None
    return results is expected or (has_views and np.may_share_memory(results, expected))


def _output_of(stored: ElementType, named: ElementType | None) -> ElementType:
    if named and named != stored and not stored.format.holds(named.format):
        raise TypeError(
            f"output is {named.name}, but function returned {stored.name}, which is narrower"
        )
    return named or stored
