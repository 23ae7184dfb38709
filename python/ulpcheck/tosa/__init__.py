"""Verifies the results of TOSA conformance tests, with the verdicts of Arm's verifier."""

from ulpcheck._base.exports import publish as _publish
from ulpcheck.tosa._rules import DotProduct, MaxRelative, ReduceProduct
from ulpcheck.tosa._verify import verify

__all__ = ["DotProduct", "MaxRelative", "ReduceProduct", "verify"]
_publish(globals())
