from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from ulpcheck._core import Format

LAST_BIT: float
LEAST_REFERENCE: float
ULP_STEPS: list[float]

def is_data(address: int, /) -> bool: ...

class NumberLine:
    last: int
    def __init__(self, format: Format, /) -> None: ...
    def value(self, ordinal: int, /) -> float: ...
    def first_from(self, x: float, above: bool, /) -> int: ...

class Grid:
    size: int
    def __init__(self, spans: Sequence[tuple[int, int, int]], seed: int, /) -> None: ...
    def gives(self, points: NDArray[np.uint64], /) -> NDArray[np.bool_]: ...

class Batch:
    size: int
    @overload
    def __init__(self, line: NumberLine, grid: Grid, first: int, count: int, /) -> None: ...
    @overload
    def __init__(self, line: NumberLine, arity: int, points: NDArray[np.uint64], /) -> None: ...
    def point(self, lane: int, /) -> list[int]: ...
    def codes(self, dtype: np.dtype[Any], /) -> list[NDArray[Any]]: ...
    def values(self) -> list[NDArray[np.float64]]: ...
    def widen(self, codes: list[NDArray[Any]], /) -> list[NDArray[np.float64]] | int: ...

class CFunction:
    def __init__(self, address: int, argument_bytes: int, result_bytes: int, /) -> None: ...
    def __call__(
        self, arguments: Sequence[NDArray[Any]], results: NDArray[Any], poll: Callable[[], None], /
    ) -> None: ...

class Case:
    point: list[int]
    actual: float
    expected: float
    ulps: float

class Failure:
    where: Case
    error: float
    allowed: float

class Counts:
    checked: int
    mismatches: int
    misrounded: int
    wrong_zero_signs: int
    largest: Case | None
    first_mismatch: Case | None
    first_wrong_zero: Case | None
    def merge(self, other: Counts, /) -> None: ...

class Range:
    low: list[int]
    high: list[int]
    mismatches: int

class Findings:
    flushed_mismatches: int
    max_abs_error: float
    distribution: list[int]
    largest: list[Case]
    worst: list[Failure]
    ranges: list[Range]

class Examined:
    max_abs_error: float
    def doubts(self) -> NDArray[np.intp] | None: ...

class Survey:
    def __init__(
        self,
        job: Any,
        line: NumberLine,
        bin_starts: Sequence[Sequence[int]],
        signalling_nans_may_spread: bool,
        /,
    ) -> None: ...
    def examine(
        self,
        batch: Batch,
        actual: NDArray[Any],
        expected: NDArray[np.float64],
        fractions: NDArray[np.float64] | None,
        slack: float,
        /,
    ) -> Examined: ...
    def add(self, batch: Examined, /) -> None: ...
    def findings(self) -> Findings: ...
    def by_kind(self) -> list[Counts]: ...
    def profile(self, argument: int, /) -> list[tuple[int, int, Counts]]: ...
