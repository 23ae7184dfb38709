"""The errors and warnings of StepIO."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Problem:
    """One fault. docs/step-buffers.md lists the kinds. ``name`` is the tensor's, if it has one."""

    kind: str
    name: str | None
    text: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.text}"


class StepIOError(ValueError):
    """A step's description or buffers are wrong. ``problems`` has every fault found."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        lines = list(map(str, self.problems))
        if len(lines) > 1:
            lines.insert(0, f"{len(lines)} problems:")
        super().__init__("\n  ".join(lines))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problems,), vars(self)


class UnusedInputWarning(UserWarning):
    """A buffer was given for an input that the program does not read. Its size is not checked."""


def raise_any(problems: Iterable[Problem]) -> None:
    __tracebackhide__ = True
    if found := list(problems):
        raise StepIOError(found)
