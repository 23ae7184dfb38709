"""Results that are not images: classified labels, and single numbers."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

from ulpcheck._api.compare import compare
from ulpcheck._base.arguments import shown, tolerance
from ulpcheck._inputs.arrays import as_values
from ulpcheck._rules import Close, Within

_LABELS_SHOWN = 5


def check_labels(actual: Iterable[Any], expected: Iterable[Any]) -> None:
    """Check that two lists of labels are equal, in order. An empty ``expected`` fails."""
    __tracebackhide__ = True
    found, wanted = _labels("actual", actual), _labels("expected", expected)
    if not wanted:
        raise AssertionError("There are no expected labels, so nothing would be checked")
    if len(found) != len(wanted):
        raise AssertionError(f"The number of labels is {len(found)}, expected {len(wanted)}")
    wrong = [i for i in range(len(found)) if found[i] != wanted[i]]
    if wrong:
        lines = [f"  label {i} is {found[i]!r}, expected {wanted[i]!r}" for i in wrong]
        heading = f"The labels differ in {len(wrong):,} of {len(found):,} places:"
        raise AssertionError("\n".join([heading, *lines[:_LABELS_SHOWN]]))


def _labels(name: str, value: Any) -> list[Any]:
    labels = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(labels, str | bytes | Mapping | Set) or not isinstance(labels, Iterable):
        raise TypeError(f"{name} must be a sequence of labels, but got {shown(value)}")
    return [label.tolist() if hasattr(label, "tolist") else label for label in labels]


def check_scalar(
    actual: Any, expected: Any, abs_tol: float = 2**-23, rel_tol: float = 1e-4
) -> None:
    """Check that ``|actual - expected| <= max(abs_tol, rel_tol * max(|actual|, |expected|))``.

    An infinity matches only itself, and NaN matches nothing.
    """
    __tracebackhide__ = True
    rule = Within(tolerance("abs_tol", abs_tol), equal_nan=False)
    rule_either_way = rule | Close(tolerance("rel_tol", rel_tol), 0, equal_nan=False)
    x, y = _scalar("actual", actual), _scalar("expected", expected)
    forward, backward = compare(x, y, rule_either_way).first, compare(y, x, rule_either_way).first
    if forward and backward:
        raise AssertionError(
            f"The value is {forward.actual}, expected {forward.expected}: the error is "
            f"{forward.error}, and {max(forward.allowed, backward.allowed)} is allowed "
            f"(abs_tol={abs_tol}, rel_tol={rel_tol})"
        )


def _scalar(name: str, value: Any) -> Any:
    array = as_values(name, value)
    if array.size != 1:
        raise ValueError(
            f"{name} must be one number, but has shape {array.shape}; use ulpcheck.check"
        )
    return array.reshape(())
