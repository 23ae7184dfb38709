from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

_Result = TypeVar("_Result")

VERSION: str
LARGEST_SCATTER: float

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
    def ulps(self, values: Any, /) -> NDArray[Any]: ...
    def round(self, values: Any, /) -> NDArray[Any]: ...
    def holds(self, narrow: Format, /) -> bool: ...
    def values_of_codes(self) -> NDArray[Any]: ...

class Underflow:
    __members__: ClassVar[dict[str, Underflow]]

class Goal:
    report: ClassVar[Goal]
    mismatches: ClassVar[Goal]
    verdict: ClassVar[Goal]

class WholeTensor:
    correlation: ClassVar[WholeTensor]
    cosine: ClassVar[WholeTensor]
    relative_norm: ClassVar[WholeTensor]
    kl_divergence: ClassVar[WholeTensor]

class Rule:
    @property
    def judges_whole_tensor(self) -> bool: ...
    adds_allowances: bool
    def require_real_bounds(self, are_complex: bool, /) -> None: ...

class Mismatch:
    index: tuple[int, ...]
    actual: Any
    expected: Any
    actual_code: bytes
    expected_code: bytes
    error: float
    allowed: float
    ulp_error: float

class ErrorHistogram:
    LEAST_EXPONENT: ClassVar[int]
    steps: list[int]
    errors: NDArray[np.uint16]
    shares: NDArray[np.uint16]
    ulp_counts: NDArray[np.int64]
    def by_size(self) -> dict[int, tuple[NDArray[np.int64], float, float]]: ...

class ZeroOutputProbe:
    zero_mismatches: int
    has_nonzero: bool
    has_number: bool
    def __init__(
        self, ran: bool, zero_mismatches: int, has_nonzero: bool, has_number: bool
    ) -> None: ...

# Only the fields that Python code uses. csrc/result/tally.hpp has them all.
class Tally:
    checked: int
    mismatches: int
    flushed_mismatches: int
    nan_mismatches: int
    cap_mismatches: int
    undefined: int
    unproven: int
    max_abs_error: float
    max_rel_error: float
    max_ulp_error: float
    tolerance_used: float
    zero_probe: ZeroOutputProbe
    histogram: ErrorHistogram | None
    first: Mismatch | None
    first_beyond_cap: Mismatch | None
    worst: list[Mismatch]
    expected_rms: float
    def row_sizes(self, rule: Rule, /) -> list[float]: ...
    def report_fields(
        self, shape: Sequence[int], make_mismatch: Callable[..., object], /
    ) -> dict[str, Any]: ...
    def merge(self, other: Tally, /) -> None: ...
    def merge_undefined(self, other: Tally, has_cap: bool, /) -> None: ...

class Statistic:
    name: str
    value: float
    limit: float
    passed: bool
    corners: list[int] | None
    rows: int
    failed_rows: int
    mean: float

class Spread:
    def __init__(self, shape: Sequence[int], /) -> None: ...
    def add(self, noisy: NDArray[Any], exact: NDArray[Any], /) -> None: ...
    @property
    def squares(self) -> NDArray[Any]: ...
    def correlations(self) -> NDArray[Any]: ...

class Weakness:
    none: ClassVar[Weakness]
    nothing_checked: ClassVar[Weakness]
    all_references_nan: ClassVar[Weakness]
    zero_output_passes: ClassVar[Weakness]

class Verdict:
    passed: bool
    allowed_mismatches: int
    statistics: list[Statistic]
    weakness: Weakness
    is_weak: bool  # Far cheaper than comparing the weakness.
    needs_moments: bool
    may_be_dominated: bool

class TosaResult:
    tally: Tally
    verdict: Verdict
    name: str
    mode: str
    shape: list[int]
    expected_shape: list[int]
    dtype: str
    expected_dtype: str
    reason: str
    warning: str

class TosaConfig:
    formats: list[str]
    def __init__(self, json: bytes, name: str | None, /) -> None: ...

class CudaPlan:
    THREADS: ClassVar[int]
    TOTALS_BYTES: ClassVar[int]
    LISTED_BYTES: ClassVar[int]
    RESULT_BYTES: ClassVar[int]
    variant: str
    blocks: int
    def source(self) -> str: ...
    def arguments(self, totals: int, listed: int, result: int, /) -> int: ...
    def tally(self) -> Tally | None: ...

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
    lower_bound: float, normal_divisor: float, underflow: Underflow, equal_nan: bool, /
) -> Rule: ...
def close_rule(rtol: float, atol: float, equal_nan: bool, /) -> Rule: ...
def within_rule(bound: float | None, wrap: int | None, equal_nan: bool, /) -> Rule: ...
def exact_rule(bitwise: bool, equal_nan: bool, /) -> Rule: ...
def dot_product_rule(ksb: float, s: int, abs_bound: float, variance_bound: float, /) -> Rule: ...
def reduce_product_rule(n: float, has_bounds: bool, /) -> Rule: ...
def max_relative_rule(max: float, scale: float, ulp_bound: float, /) -> Rule: ...
def moment_rule(
    whole: WholeTensor, limit: float, equal_nan: bool, axis: int | None, floor: float | None, /
) -> Rule: ...
def scatter_rule(output: int | None, limit: float, correlations: Any, /) -> Rule: ...
def joined_rule(sign: str, members: Sequence[Rule], /) -> Rule: ...
def check_region(
    shape: Sequence[int], anchor: Sequence[int], extents: Sequence[int], /
) -> None: ...
def dlpack_array(capsule: object, dtype: np.dtype[Any], /) -> NDArray[Any]: ...
def unpack_codes(
    packed: NDArray[Any], bits: int, first_bit: int, count: int, /
) -> NDArray[Any]: ...
def read_pieces(
    descriptor: int,
    positions: NDArray[np.int64],
    ends: NDArray[np.int64],
    buffer: NDArray[np.uint8],
) -> bool: ...
def perturb(
    values: NDArray[Any],
    key: int,
    format: Format,
    lost_below: float,
    relative: float,
    per_binade: float,
    absolute: float,
    scales: NDArray[Any] | None,
    spares_whole_numbers: bool,
    threads: int,
) -> None: ...
def chi_squared_limit(count: float, /) -> float: ...

# The core reads a Job, a Budget, an ElementType and an InMemory by the names of their fields.
def compare(job: Any, threads: int, earlier: Tally | None, /) -> Tally: ...
def verdict_of(rule: Rule, budget: Any, tally: Tally, /) -> Verdict: ...
def allowed_mismatches(budget: Any, checked: int, /) -> int: ...
def plan_cuda(
    job: Any, locations: Sequence[tuple[int, Sequence[int]]], processors: int, /
) -> CudaPlan | None: ...
def bind_sweep(module: Any, /) -> None: ...
def arrays_pass(
    actual: NDArray[Any],
    actual_type: Any,
    expected: NDArray[Any],
    expected_type: Any,
    rule: Rule,
    bounds: tuple[Any, ...],
    probes_zero_output: bool,
    /,
) -> bool | None: ...
def tosa_verify(
    config: TosaConfig,
    actual: Sequence[Any],
    reference: Sequence[Any],
    bounds: Any,
    strict: bool,
    threads: int,
    /,
) -> TosaResult: ...
def tosa_verify_files(
    descriptor: bytes,
    name: str,
    results: Sequence[bytes],
    references: Sequence[bytes],
    bounds: Sequence[bytes],
    strict: bool,
    /,
) -> TosaResult: ...
