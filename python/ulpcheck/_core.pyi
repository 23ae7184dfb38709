from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

_Result = TypeVar("_Result")

# The array, the row of its format, whether it is complex, and whether it holds only the region.
_Array: TypeAlias = tuple[NDArray[Any], int, bool, bool]

# Index, actual, expected, error, allowed, error in ULPs, and the stored bytes of both sides.
_Mismatch: TypeAlias = tuple[tuple[int, ...], complex, complex, float, float, float, bytes, bytes]

# The fields of ulpcheck._engine.local.Tally.
_Tally: TypeAlias = tuple[
    int, int, int, int, int, int,
    float, float, float,
    _Mismatch | None, _Mismatch | None, list[_Mismatch],
    int, float, list[tuple[str, float, float, bool]],
    int, bool, bool,
]  # fmt: skip

# The verdict, the tensor's name, the mode, both shapes, both formats, the reason and the warning.
_TosaResult: TypeAlias = tuple[
    bool, str, str, tuple[int, ...], tuple[int, ...], str, str, str, str, _Tally
]

LARGEST_SCATTER: float
SCATTER_LEAST_EXPONENT: int

class Format:
    name: str
    bytes: int
    bits: int
    fraction_bits: int
    min_exponent: int
    max: float
    is_float: bool
    saturates: bool
    def ulp(self, x: float, /) -> float: ...
    def holds(self, narrow: Format, /) -> bool: ...
    def values_of_codes(self) -> NDArray[Any]: ...

class Underflow:
    __members__: ClassVar[dict[str, Underflow]]

class Goal:
    report: ClassVar[Goal]
    mismatches: ClassVar[Goal]
    verdict: ClassVar[Goal]

class Whole:
    correlation: ClassVar[Whole]
    cosine: ClassVar[Whole]
    relative_norm: ClassVar[Whole]

class Rule:
    @property
    def judges_whole_tensor(self) -> bool: ...

class Outcome:
    @property
    def mismatches(self) -> int: ...
    def unpack_survey(
        self,
    ) -> tuple[
        NDArray[Any], NDArray[Any], NDArray[Any], dict[int, tuple[NDArray[Any], float, float]]
    ]: ...
    def merge(self, other: Outcome, /) -> None: ...
    def unpack(self, rule: Rule, /) -> _Tally: ...

class TosaConfig:
    formats: list[str]
    def __init__(self, json: bytes, name: str | None, /) -> None: ...

class CudaPlan:
    THREADS: ClassVar[int]
    TOTALS_BYTES: ClassVar[int]
    EXTREMES_BYTES: ClassVar[int]
    variant: str
    blocks: int
    def source(self) -> str: ...
    def arguments(self, totals: int, extremes: int, /) -> int: ...
    @staticmethod
    def listed_blocks(totals: bytes, /) -> int: ...
    def outcome(self, totals: bytes, extremes: bytes, /) -> Outcome | None: ...

class DlpackView:
    address: int
    shape: list[int]
    strides: list[int]
    device: tuple[int, int]
    type: tuple[int, int, int]
    is_packed: bool
    def __init__(self, capsule: object, /) -> None: ...
    def array(self, dtype: np.dtype[Any], /) -> NDArray[Any]: ...

def formats() -> list[Format]: ...
def in_default_fp_mode(function: Callable[..., _Result], /, *arguments: Any) -> _Result: ...
def isa() -> str: ...
def thread_limit(threads: int, /) -> int: ...
def cgroup_cpu_quota(membership: str, mount: str, /) -> int: ...
def ulp_rule(n: float, lower: float, underflow: Underflow, equal_nan: bool, /) -> Rule: ...
def abs_error_rule(
    bounds: _Array,
    lower_bound: float,
    normal_divisor: float,
    underflow: Underflow,
    equal_nan: bool,
    /,
) -> Rule: ...
def close_rule(rtol: float, atol: float, equal_nan: bool, /) -> Rule: ...
def within_rule(bound: float, wrap: int | None, equal_nan: bool, /) -> Rule: ...
def within_each_rule(bound: _Array, wrap: int | None, equal_nan: bool, /) -> Rule: ...
def exact_rule(bitwise: bool, equal_nan: bool, /) -> Rule: ...
def dot_product_rule(
    bounds: _Array, ksb: float, s: int, abs_bound: float, variance_error_bound: float, /
) -> Rule: ...
def reduce_product_rule(n: float, bounds: _Array | None, /) -> Rule: ...
def max_relative_rule(max: float, scale: float, ulp_bound: float, /) -> Rule: ...
def moment_rule(whole: Whole, limit: float, equal_nan: bool, /) -> Rule: ...
def scatter_rule(deviations: _Array, output: int, /) -> Rule: ...
def joined_rule(needs_all: bool, members: Sequence[Rule], /) -> Rule: ...
def check_region(
    shape: Sequence[int], anchor: Sequence[int], extents: Sequence[int], /
) -> None: ...
def compare(
    shape: Sequence[int],
    actual: _Array,
    expected: _Array,
    rule: Rule,
    cap: Rule | None,
    format: int,
    masks: Sequence[tuple[_Array, bool]],
    region: tuple[Sequence[int], Sequence[int]] | None,
    threads: int,
    goal: Goal,
    measures_tolerance_used: bool,
    budget_for_zeros: int | None,
    survey_steps: Sequence[int] | None,
    marks: NDArray[Any] | None,
    earlier: Outcome | None,
    /,
) -> Outcome: ...
def plan_cuda(
    shape: Sequence[int],
    arrays: Sequence[tuple[int, Sequence[int], int]],
    rule: Rule,
    cap: Rule | None,
    format: int,
    selects_zeros: Sequence[bool],
    region: tuple[Sequence[int], Sequence[int]] | None,
    goal: Goal,
    measures_tolerance_used: bool,
    budget_for_zeros: int | None,
    processors: int,
    /,
) -> CudaPlan | None: ...
def surely_passes(actual: _Array, expected: _Array, rule: Rule, strongly: bool, /) -> bool: ...
def tosa_verify(
    config: TosaConfig,
    actual: Sequence[_Array],
    reference: Sequence[_Array],
    bounds: _Array | None,
    strict: bool,
    threads: int,
    /,
) -> _TosaResult: ...
def tosa_verify_files(
    descriptor: bytes,
    name: str,
    results: Sequence[bytes],
    references: Sequence[bytes],
    bounds: Sequence[bytes],
    strict: bool,
    /,
) -> _TosaResult: ...
