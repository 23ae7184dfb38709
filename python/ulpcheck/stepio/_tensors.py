"""The inputs and outputs of a model, each for one micro-batch on one replica."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import SupportsIndex

from ulpcheck._base.arguments import dimensions, flag, shown, whole_number
from ulpcheck.stepio._problems import Problem, StepIOError

_RETURN_TYPES = {x: x for x in ("all", "final", "sum", "every_n")} | {"everyn": "every_n"}


@dataclass(frozen=True, init=False)
class Input:
    """An input. With ``broadcast``, all replicas share one copy of its data."""

    shape: tuple[int, ...]
    broadcast: bool

    def __init__(self, shape: Iterable[SupportsIndex], broadcast: bool = False) -> None:
        object.__setattr__(self, "shape", dimensions("Input's shape", shape))
        object.__setattr__(self, "broadcast", flag("Input's broadcast", broadcast))


@dataclass(frozen=True, init=False)
class Output:
    """An output, and what the step returns of it.

    ``return_type`` is ``"all"``, ``"final"``, ``"sum"``, or ``"every_n"`` with a ``period``.
    """

    shape: tuple[int, ...]
    return_type: str
    period: int | None

    def __init__(
        self, shape: Iterable[SupportsIndex], return_type: str = "all", period: int | None = None
    ) -> None:
        known = _RETURN_TYPES.get(return_type.lower()) if isinstance(return_type, str) else None
        if known is None:
            choices = "'all', 'final', 'sum' or 'every_n'"
            text = f"return_type must be {choices}, but got {shown(return_type)}"
            raise StepIOError([Problem("unknown_return_type", None, text)])
        period = None if period is None else whole_number("Output's period", period)
        if problem := _period_problem(known, period):
            raise StepIOError([problem])
        object.__setattr__(self, "shape", dimensions("Output's shape", shape))
        object.__setattr__(self, "return_type", known)
        object.__setattr__(self, "period", period)


def _period_problem(return_type: str, period: int | None) -> Problem | None:
    if period is None:
        needed = return_type == "every_n"
        return Problem("period_missing", None, "'every_n' needs a period") if needed else None
    if return_type != "every_n":
        text = f"only 'every_n' takes a period, but {return_type!r} got {period}"
        return Problem("period_unexpected", None, text)
    if period < 1:
        return Problem("period_not_positive", None, f"period must be at least 1, but got {period}")
    return None
