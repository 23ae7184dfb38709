"""The result of a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ulpcheck import _core
from ulpcheck._results.json_form import check_version, from_json, to_json
from ulpcheck._results.text import describe, headline

if TYPE_CHECKING:
    from ulpcheck._results.summary import Summary

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Mismatch:
    """One element that failed.

    Attributes:
        index: Its position in the whole tensor.
        actual: Its value, exactly: a ``bool``, ``int``, ``float`` or ``complex``.
        expected: The reference's value, likewise.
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
    """A test of the tensor as a whole, such as the variance of a dot product's errors."""

    name: str
    value: float
    limit: float
    passed: bool


@dataclass(frozen=True)
class Finding:
    """An explanation of a failure, which has been tested on the data.

    Attributes:
        kind: One of those in docs/diagnosis.md, such as ``"transposed"``.
        text: A sentence, with its evidence.
        share: How many of the mismatches it explains, from 0 to 1.
    """

    kind: str
    text: str
    share: float

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, kw_only=True, repr=False)
class Report:
    """What a comparison found. It is true if the tensor passed, and keeps no input alive.

    docs/api.md describes each field.
    """

    passed: bool
    rule: str
    shape: tuple[int, ...]
    expected_shape: tuple[int, ...]
    dtype: str
    actual_dtype: str
    expected_dtype: str
    checked: int = 0
    mismatches: int = 0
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

    @property
    def worst(self) -> Mismatch | None:
        """A mismatch with a NaN or an infinity if there is one, else the widest miss."""
        return self.worst_few[0] if self.worst_few else None

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        # In a host that flushes subnormals, Python would print them as zero.
        return _core.in_default_fp_mode(describe, self)

    def __repr__(self) -> str:
        return f"<Report {headline(self)}>"

    def __eq__(self, other: object) -> bool:
        # The fields may hold NaNs, which their JSON form spells out.
        return self.to_dict() == other.to_dict() if isinstance(other, Report) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.passed, self.rule, self.shape, self.checked, self.mismatches))

    def to_dict(self) -> dict[str, Any]:
        """The report as strict JSON data, with a format ``version``."""
        return {"version": FORMAT_VERSION, **to_json(self), "worst": to_json(self.worst)}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Report":
        """Read what :meth:`to_dict` gave, in this release or an earlier one."""
        check_version(data, "report", FORMAT_VERSION)
        try:
            report: Report = from_json(Report, data)
        except KeyError as error:
            raise ValueError(f"data is not a whole report: it lacks the key {error}") from None
        except (TypeError, ValueError) as error:
            raise ValueError(f"data is not a valid report: {error}") from None
        return report


class MismatchError(AssertionError):
    """A tensor failed its check. ``report`` says how; after ``check_all`` it is the Summary."""

    def __init__(self, report: "Report | Summary") -> None:
        super().__init__(str(report))
        self.report: Any = report

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.report,), vars(self)


class WeakCheckWarning(UserWarning):
    """A check passed, but the pass proves little."""
