"""The exception and the warning of ``check``."""

from typing import Any


class MismatchError(AssertionError):
    """A tensor failed its check. ``report`` says how; after ``check_all`` it is the Summary."""

    def __init__(self, report: object) -> None:
        super().__init__(str(report))
        self.report: Any = report

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.report,), vars(self)


class WeakCheckWarning(UserWarning):
    """A check passed, but the pass proves little."""
