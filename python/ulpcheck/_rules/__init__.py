"""The rules, as immutable values. The core validates their numbers and applies them.

The whole-tensor rules are in ``whole``, which a plain check does not load.
"""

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

__all__ = [
    "ANY_FINITE_ERROR",
    "AbsError",
    "Close",
    "Exact",
    "Rule",
    "Ulp",
    "Within",
    "bounds_in",
    "conditions_of",
    "default_rule",
    "failing_nan",
    "named",
    "uses_bits",
]
