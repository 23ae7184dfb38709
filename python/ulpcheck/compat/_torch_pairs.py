"""``assert_close`` internals: torch checks containers and attributes, the engine the values."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from typing import Any

from ulpcheck._api.assertion import Failure
from ulpcheck._inputs.arrays import as_tensor
from ulpcheck._rules import Close, Within
from ulpcheck.compat._verdict import (
    SMALL,
    among_mismatches,
    are_ordinary,
    close_rule,
    failure_of,
    has_special_complex,
    with_diagnosis,
)

torch: Any = importlib.import_module("torch")
_theirs: Any = importlib.import_module("torch.testing._comparison")


# Rules that rank mismatches by absolute error and by relative error, for torch's message.
_BY_ABSOLUTE, _BY_RELATIVE = Within(0, equal_nan=False), Close(2.0**-100, 0, equal_nan=False)


def first_error(
    actual: Any, expected: Any, msg: str | Callable[[str], str] | None, **options: Any
) -> Exception | None:
    __tracebackhide__ = True
    if unwrap := getattr(_theirs, "_unwrap_dtensor_for_comparison", None):
        actual, expected = unwrap(actual, expected)
    kinds = _theirs.NonePair, _theirs.BooleanPair, _theirs.NumberPair, _EnginePair
    errors = _theirs.not_close_error_metas(actual, expected, pair_types=kinds, **options)
    if not errors:
        return None
    first = errors.pop(0)
    errors.clear()  # Their tracebacks lead back here, and would keep the tensors alive.
    first.__traceback__ = None
    if isinstance(msg, str) or not hasattr(first, "pair"):
        error: Exception = first.to_error(msg)
        return error
    first.msg = first.pair.peers_lines(first.failure)
    text = with_diagnosis(str(first.to_error()), first.failure)
    return AssertionError(msg(text) if callable(msg) else text)


class _EnginePair(_theirs.TensorLikePair):  # type: ignore[misc]
    def compare(self) -> None:
        self._compare_attributes(self.actual, self.expected)
        sides = _readable(self.actual), _readable(self.expected)
        if (
            sides[0] is None
            or sides[1] is None
            or not are_ordinary(self.rtol, self.atol)
            or has_special_complex(*sides)
        ):
            super().compare()
            return
        failure = failure_of(*sides, close_rule(self.rtol, self.atol, bool(self.equal_nan)), 6)
        if failure is None:
            return
        error = _theirs.ErrorMeta(AssertionError, "", id=self.id)
        error.pair, error.failure = self, failure
        raise error

    def peers_lines(self, failure: Failure) -> str:
        report = failure.report
        is_exact = self.rtol == self.atol == 0
        is_narrow_float = self.actual.element_size() == 1 and self.actual.is_floating_point()
        if report.checked <= SMALL and (is_exact or not is_narrow_float):
            try:
                super().compare()
            except _theirs.ErrorMeta as error:
                return str(error.msg)
            except (RuntimeError, TypeError):
                pass  # torch has no such arithmetic for the type.

        lines = [
            f"Tensor-likes are not {'equal' if is_exact else 'close'}!\n",
            f"Mismatched elements: {report.mismatches} / {report.checked} "
            f"({report.mismatches / report.checked:.1%})",
        ]
        tallies = among_mismatches(failure, _BY_ABSOLUTE, _BY_RELATIVE)
        for kind, tolerance, tally in zip(
            ("absolute", "relative"), (self.atol, self.rtol), tallies, strict=True
        ):
            worst = (tally.worst or tallies[0].worst)[0]
            index, expected, difference = worst.index, worst.expected, worst.error
            if kind == "relative":
                difference = difference / abs(expected) if expected else difference * math.inf
            allowed = "" if is_exact else f" (up to {tolerance} allowed)"
            lines.append(f"Greatest {kind} difference: {difference} at index {index}{allowed}")
        return "\n".join(lines)


def _readable(tensor: Any) -> Any:
    """None for what only torch understands: sparse, quantized, meta, traced and wrapped tensors."""
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        return None
    try:
        return as_tensor("a tensor", tensor)
    except (TypeError, ValueError, RuntimeError):
        return None
