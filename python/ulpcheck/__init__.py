"""Check a tensor against its reference, as fast as memory can be read."""

from ulpcheck._compare import check, compare
from ulpcheck._engine import isa
from ulpcheck._exports import publish as _publish
from ulpcheck._region import Region
from ulpcheck._report import Mismatch, MismatchError, Report, Statistic, WeakCheckWarning
from ulpcheck._rules import AbsError, Close, Exact, Rule, Ulp, Within
from ulpcheck.tosa import DotProduct, MaxRelative, ReduceProduct

__version__ = "0.1.0"

__all__ = [
    "AbsError",
    "Close",
    "DotProduct",
    "Exact",
    "MaxRelative",
    "Mismatch",
    "MismatchError",
    "ReduceProduct",
    "Region",
    "Report",
    "Rule",
    "Statistic",
    "Ulp",
    "WeakCheckWarning",
    "Within",
    "check",
    "compare",
    "isa",
]
_publish(globals())
