"""The dataclasses that hold a sweep's result. docs/sweeps.md describes each field."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    """One input, with a number for each argument, and what became of it.

    Attributes:
        ulp_error: NaN unless both values are finite.
        error: For a worst mismatch, the distance that the rule judged.
        allowed: For a worst mismatch, the distance that the rule allowed.
    """

    inputs: tuple[float, ...]
    inputs_hex: tuple[str, ...]
    actual: float
    expected: float
    ulp_error: float
    error: float | None = None
    allowed: float | None = None


@dataclass(frozen=True)
class FailingRange:
    """The smallest box round some failing inputs, and how many ``inputs`` it holds in all."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    mismatches: int
    inputs: int


@dataclass(frozen=True)
class ErrorClass:
    """How many errors are above the class before, and at most ``up_to`` ULPs."""

    up_to: float
    count: int


@dataclass(frozen=True)
class SpecialInputs:
    """What happened at one kind of input. ``example`` is a mismatch, or else a wrong zero."""

    kind: str
    checked: int
    mismatches: int
    misrounded: int
    wrong_zero_signs: int
    max_ulp_error: float
    example: Case | None


@dataclass(frozen=True)
class Bin:
    """The inputs with one argument from ``low`` to ``high``."""

    low: float
    high: float
    checked: int
    mismatches: int
    max_ulp_error: float


@dataclass(frozen=True)
class Profile:
    """The errors along one argument. ``window`` is the part in which the bins are of even width."""

    window: tuple[float, ...]
    bins: tuple[Bin, ...]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SweepFields:
    """A new field needs a default, which a result stored without that field then gets."""

    passed: bool
    exhaustive: bool
    exact: bool
    function: str
    reference: str
    rule: str
    dtype: str
    output: str
    arity: int
    domain: tuple[tuple[float, ...], ...] | None
    domain_size: int
    seed: int | None
    checked: int
    mismatches: int
    misrounded: int
    wrong_zero_signs: int
    max_ulp_error: float
    max_abs_error: float
    worst_few: tuple[Case, ...]
    largest_few: tuple[Case, ...]
    failing_ranges: tuple[FailingRange, ...]
    distribution: tuple[ErrorClass, ...]
    wrong_non_finite: int
    special: tuple[SpecialInputs, ...]
    notes: tuple[str, ...]
    profiles: tuple[Profile, ...]
