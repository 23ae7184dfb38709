"""Check a tensor against its reference, as fast as memory can be read.

PYTEST_DONT_REWRITE: it has no test assertions, and may be imported before pytest starts.
"""

from ulpcheck import derive
from ulpcheck._api.compare import check, compare, diagnose
from ulpcheck._api.html_report import HtmlReport, html_report
from ulpcheck._api.many import check_all, compare_all
from ulpcheck._api.open import open_tensor, open_tensors
from ulpcheck._api.suggest import suggest
from ulpcheck._base.exports import publish as _publish
from ulpcheck._base.region import Region
from ulpcheck._engine.local import isa
from ulpcheck._results.report import (
    Finding,
    Mismatch,
    MismatchError,
    Report,
    Statistic,
    WeakCheckWarning,
)
from ulpcheck._results.summary import Summary
from ulpcheck._rules import (
    AbsError,
    Close,
    Correlation,
    Cosine,
    Exact,
    NoWorseThan,
    RelativeNorm,
    Rule,
    Ulp,
    Within,
)
from ulpcheck.tosa import DotProduct, MaxRelative, ReduceProduct

__version__ = "0.1.0"

__all__ = [
    "AbsError",
    "Close",
    "Correlation",
    "Cosine",
    "DotProduct",
    "Exact",
    "Finding",
    "HtmlReport",
    "MaxRelative",
    "Mismatch",
    "MismatchError",
    "NoWorseThan",
    "ReduceProduct",
    "Region",
    "RelativeNorm",
    "Report",
    "Rule",
    "Statistic",
    "Summary",
    "Ulp",
    "WeakCheckWarning",
    "Within",
    "check",
    "check_all",
    "compare",
    "compare_all",
    "derive",
    "diagnose",
    "html_report",
    "isa",
    "open_tensor",
    "open_tensors",
    "suggest",
]
_publish(globals())
