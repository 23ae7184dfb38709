"""The result of a sweep."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ulpcheck import _core
from ulpcheck._html.document import in_a_frame
from ulpcheck._results.json_form import from_json, reading, to_json
from ulpcheck._sweep.page import page_of
from ulpcheck._sweep.records import Case, SweepFields
from ulpcheck._sweep.text import describe, headline

FORMAT_VERSION = 1


class SweepResult(SweepFields):
    """What a sweep found. It is true if every input that was tried passed.

    docs/sweeps.md describes each field.
    """

    @property
    def worst(self) -> Case | None:
        """The worst mismatch, or the largest error on a pass. None if no result was finite."""
        return next(iter(self.worst_few or self.largest_few), None)

    @property
    def worst_input(self) -> Any:
        """The input of :attr:`worst`: a number, or a pair for a function of two arguments."""
        return self.worst and _bare(self.worst.inputs)

    @property
    def bad_ranges(self) -> list[tuple[Any, Any]]:
        """A few pairs ``(low, high)`` of inputs, between which all failures but NaNs lie."""
        return [(_bare(x.low), _bare(x.high)) for x in self.failing_ranges]

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        # If the process has flush-to-zero set, Python would print subnormals as zero.
        return _core.in_default_fp_mode(describe, self)

    def __repr__(self) -> str:
        where = f", worst at {self.worst_input!r}" if self.worst_few else ""
        return f"<SweepResult {headline(self)}{where}>"

    def __eq__(self, other: object) -> bool:
        # Compare the JSON forms, in which NaN is a string and so equals itself.
        is_alike = isinstance(other, SweepResult)
        return to_json(self) == to_json(other) if is_alike else NotImplemented

    def __hash__(self) -> int:
        return hash((self.passed, self.rule, self.checked, self.mismatches))

    def to_html(self) -> str:
        """A page that works offline, and plots the error against the input."""
        return _core.in_default_fp_mode(page_of, self)

    def _repr_html_(self) -> str:
        return in_a_frame(self.to_html())

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON data, with a format ``version``."""
        data = {"version": FORMAT_VERSION, **to_json(self)}
        data |= {"worst_input": to_json(self.worst_input)}
        data |= {"bad_ranges": to_json(tuple(self.bad_ranges))}
        data["profiles"] = data.pop("profiles")  # It is long, so it comes last.
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> SweepResult:
        """Read what :meth:`to_dict` gave, in this release or an earlier one."""
        with reading(data, "sweep", FORMAT_VERSION):
            result: SweepResult = from_json(SweepResult, data)
        return result


def _bare(inputs: tuple[float, ...]) -> Any:
    return inputs[0] if len(inputs) == 1 else inputs


SweepResult.__module__ = "ulpcheck"  # Tracebacks and pickles then use the public name.
