"""The result of a comparison."""

from collections.abc import Mapping
from typing import Any

from ulpcheck import _core
from ulpcheck._results.json_form import from_json, reading, to_json
from ulpcheck._results.records import ReportFields
from ulpcheck._results.text import describe, headline

FORMAT_VERSION = 1

_INDICES = ("max_abs_error_index", "max_rel_error_index", "max_ulp_error_index")


class Report(ReportFields):
    """What a comparison found. It is true if the tensor passed, and keeps no input alive.

    docs/api.md describes each field.
    """

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        # If the process has flush-to-zero set, Python would print subnormals as zero.
        return _core.in_default_fp_mode(describe, self)

    def __repr__(self) -> str:
        return f"<Report {headline(self)}>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Report):
            return NotImplemented
        # Compare the JSON forms, in which NaN is a string and so equals itself.
        mine, theirs = self.to_dict(), other.to_dict()
        # A report that was stored without the indices still equals a fresh one.
        unknown = {key: None for key in _INDICES if key not in mine or key not in theirs}
        return mine | unknown == theirs | unknown

    def __hash__(self) -> int:
        return hash((self.passed, self.rule, self.shape, self.checked, self.mismatches))

    def to_dict(self) -> dict[str, Any]:
        """The report as strict JSON data, with a format ``version``."""
        data = {"version": FORMAT_VERSION, **to_json(self), "worst": to_json(self.worst)}
        for key, in_notes in _warnings_in_notes(data).items():
            if not data[key] and not in_notes:
                del data[key]
        for key in _INDICES:
            if data[key] is None:
                del data[key]
        for statistic in data["statistics"]:
            if statistic["where"] is None:
                del statistic["where"]
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Report":
        """Read what :meth:`to_dict` gave, in this release or an earlier one."""
        with reading(data, "report", FORMAT_VERSION):
            report: Report = from_json(Report, {**_warnings_in_notes(data), **data})
        return report


def _warnings_in_notes(data: Mapping[str, Any]) -> dict[str, Any]:
    """Recover ``weakness`` and ``cautions`` from the notes, where the first release kept them."""
    notes = [str(note) for note in data.get("notes", ())]
    is_tosa = str(data["rule"]).startswith("TOSA ")
    weak = [note for note in notes if is_tosa or note.startswith("This pass proves")]
    cautions = [note for note in notes if note.startswith("Caution:")]
    return {"weakness": weak[0] if weak else None, "cautions": cautions}
