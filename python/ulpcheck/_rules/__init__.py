"""The rules, as immutable values. The core validates their numbers and applies them.

The whole-tensor rules are in ``whole``, which a plain check does not load.
"""

from ulpcheck._rules.base import Rule, named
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
    "default_rule",
    "named",
    "uses_bits",
]
