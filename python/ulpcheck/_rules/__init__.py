"""The rules, as immutable values. The core validates their numbers and applies them."""

from ulpcheck._rules.base import Rule, bounds_in, conditions_of, failing_nan, named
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
    "bounds_in",
    "conditions_of",
    "default_rule",
    "failing_nan",
    "named",
    "uses_bits",
]
