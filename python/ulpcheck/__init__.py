"""Check a tensor against its reference, as fast as memory can be read."""

from ulpcheck._compare import check, compare
from ulpcheck._engine import isa
from ulpcheck._exports import publish as _publish
from ulpcheck._region import Region
from ulpcheck._report import Mismatch, MismatchError, Report
from ulpcheck._rules import AbsError, Close, Exact, Rule, Ulp, Within

__version__ = "0.1.0"

__all__ = [
    "AbsError",
    "Close",
    "Exact",
    "Mismatch",
    "MismatchError",
    "Region",
    "Report",
    "Rule",
    "Ulp",
    "Within",
    "check",
    "compare",
    "isa",
]
_publish(globals())
