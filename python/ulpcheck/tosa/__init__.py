"""Verifies the results of TOSA conformance tests, with the verdicts of Arm's verifier."""

from ulpcheck.tosa._rules import DotProduct, MaxRelative, ReduceProduct
from ulpcheck.tosa._verify import verify

__all__ = ["DotProduct", "MaxRelative", "ReduceProduct", "verify"]
for _rule in DotProduct, MaxRelative, ReduceProduct:
    _rule.__module__ = "ulpcheck"  # Tracebacks and pickles then use the public name.
