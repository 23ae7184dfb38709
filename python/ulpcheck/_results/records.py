"""The dataclasses that hold a comparison's result."""

from dataclasses import dataclass, field
from typing import Any

# Marks a field that a stored report must have, as its default would hide corruption.
_ALWAYS_STORED = {"required": True}


@dataclass(frozen=True)
class Mismatch:
    """One element that failed.

    Attributes:
        index: Its position in the whole tensor.
        actual: Its value, exactly: a ``bool``, ``int``, ``float`` or ``complex``.
        expected: The reference's value, also exact.
        error: The distance that the rule judged. Infinite or NaN if a value is.
        allowed: The distance that the rule allowed.
        ulp_error: ``|actual - expected|`` in ULPs. NaN unless both values are finite.
    """

    index: tuple[int, ...]
    actual: Any
    expected: Any
    error: float
    allowed: float
    ulp_error: float


@dataclass(frozen=True)
class Statistic:
    """A test of many elements together, such as the variance of a dot product's errors.

    Attributes:
        where: The row, column or tile that was tested, as in ``"[2, 17, :]"``. None for all.
    """

    name: str
    value: float
    limit: float
    passed: bool
    where: str | None = None


@dataclass(frozen=True)
class Finding:
    """An explanation of a failure, which has been tested on the data.

    Attributes:
        kind: One of those in docs/diagnosis.md, such as ``"transposed"``.
        text: A sentence, with its evidence.
        share: The fraction of the mismatches that it explains.
    """

    kind: str
    text: str
    share: float

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ReportFields:
    """The data of a Report. docs/api.md describes each field.

    A number that has the same name in the core's Tally is filled in from it. A new field needs a
    default, which a report stored without that field then gets.
    """

    passed: bool
    rule: str
    shape: tuple[int, ...]
    expected_shape: tuple[int, ...]
    dtype: str
    actual_dtype: str
    expected_dtype: str
    checked: int = field(default=0, metadata=_ALWAYS_STORED)
    mismatches: int = field(default=0, metadata=_ALWAYS_STORED)
    nan_mismatches: int = 0
    inf_mismatches: int = 0
    allowed_mismatches: int = 0
    max_abs_error: float = 0.0
    max_rel_error: float = 0.0
    max_ulp_error: float = 0.0
    first: Mismatch | None = None
    worst_few: tuple[Mismatch, ...] = ()
    cap: str | None = None
    cap_mismatches: int = 0
    first_beyond_cap: Mismatch | None = None
    statistics: tuple[Statistic, ...] = ()
    tolerance_used: float | None = None
    reason: str | None = None
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    weakness: str | None = None
    cautions: tuple[str, ...] = ()
    max_abs_error_index: tuple[int, ...] | None = None
    max_rel_error_index: tuple[int, ...] | None = None
    max_ulp_error_index: tuple[int, ...] | None = None

    @property
    def worst(self) -> Mismatch | None:
        """A mismatch with a NaN or an infinity, if any, else the furthest beyond its bound."""
        return self.worst_few[0] if self.worst_few else None
