"""Check a tensor against its reference, as fast as memory can be read.

PYTEST_DONT_REWRITE: it has no test assertions, and may be imported before pytest starts.
"""

import importlib as _importlib
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ulpcheck import _core
from ulpcheck._api.compare import check, compare, diagnose, isa
from ulpcheck._base.exports import publish as _publish
from ulpcheck._base.region import Region
from ulpcheck._results.errors import MismatchError, WeakCheckWarning
from ulpcheck._results.records import Finding, Mismatch, Statistic
from ulpcheck._results.report import Report
from ulpcheck._rules import AbsError, Close, Exact, Rule, Ulp, Within

if _TYPE_CHECKING:
    from ulpcheck import derive
    from ulpcheck._api.html_report import HtmlReport, html_report
    from ulpcheck._api.many import check_all, compare_all
    from ulpcheck._api.open import open_tensor, open_tensors
    from ulpcheck._api.suggest import suggest
    from ulpcheck._api.ulp import ulp
    from ulpcheck._results.summary import Summary
    from ulpcheck._rules.whole import Correlation, Cosine, KLDivergence, NoWorseThan, RelativeNorm
    from ulpcheck._sweep import SweepResult, sweep
    from ulpcheck.tosa import DotProduct, MaxRelative, ReduceProduct

__version__ = _core.VERSION

__all__ = [
    "AbsError",
    "Close",
    "Correlation",
    "Cosine",
    "DotProduct",
    "Exact",
    "Finding",
    "HtmlReport",
    "KLDivergence",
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
    "SweepResult",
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
    "sweep",
    "ulp",
]
_publish(globals())

# A plain check needs none of these modules, so each is imported on first use.
_LAZY_MODULES = {
    "._api.html_report": ("HtmlReport", "html_report"),
    "._api.many": ("check_all", "compare_all"),
    "._api.open": ("open_tensor", "open_tensors"),
    "._api.suggest": ("suggest",),
    "._api.ulp": ("ulp",),
    "._results.summary": ("Summary",),
    "._rules.whole": ("Correlation", "Cosine", "KLDivergence", "NoWorseThan", "RelativeNorm"),
    "._sweep": ("SweepResult", "sweep"),
    ".tosa": ("DotProduct", "MaxRelative", "ReduceProduct"),
}

if not _TYPE_CHECKING:  # A type checker would take every misspelt name for a lazy one.

    def __getattr__(name: str) -> object:
        if name in ("derive", "models", "tosa"):
            return _importlib.import_module(f".{name}", __name__)
        for module, names in _LAZY_MODULES.items():
            if name in names:
                globals()[name] = getattr(_importlib.import_module(module, __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__, "models", "tosa"})
