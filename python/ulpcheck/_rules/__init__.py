"""The rules, as immutable values. The core validates their numbers and applies them."""

from ulpcheck._rules.base import Rule, conditions_of, failing_nan, judges_whole_tensor, named
from ulpcheck._rules.elements import (
    ANY_FINITE_ERROR,
    AbsError,
    Close,
    Exact,
    Ulp,
    Within,
    default_rule,
    uses_bits,
)
from ulpcheck._rules.whole import Correlation, Cosine, NoWorseThan, RelativeNorm, Scatter

__all__ = [
    "ANY_FINITE_ERROR",
    "AbsError",
    "Close",
    "Correlation",
    "Cosine",
    "Exact",
    "NoWorseThan",
    "RelativeNorm",
    "Rule",
    "Scatter",
    "Ulp",
    "Within",
    "conditions_of",
    "default_rule",
    "failing_nan",
    "judges_whole_tensor",
    "named",
    "uses_bits",
]
