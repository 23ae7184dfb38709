"""How near a report came to its limit."""

import math

from ulpcheck._results.records import ReportFields, Statistic

# These describe a tensor, and decide nothing.
END_TO_END = "relative norm from end to end"
REMARKS = END_TO_END, "mean KL divergence", "top token agreement"


def share_of(statistic: Statistic) -> float:
    """The share of its limit that it uses. Over 1 is a failure."""
    ideal = 1 if statistic.name in ("correlation", "cosine") else 0
    used, room = abs(statistic.value - ideal), abs(statistic.limit - ideal)
    share = used / room if room and used == used else math.inf if used else 0.0
    return math.sqrt(share) if statistic.name.endswith("scatter") else share


def tightest(report: ReportFields) -> Statistic | None:
    return max((x for x in report.statistics if x.name not in REMARKS), key=share_of, default=None)


def share_used(report: ReportFields, by_elements: float | None = None) -> float | None:
    """None if it is not known. ``by_elements`` stands in for ``tolerance_used``."""
    statistic = tightest(report)
    if (worst := report.worst) and not (report.passed and report.allowed_mismatches):
        by_elements = worst.error / worst.allowed if 0 < worst.allowed < math.inf else math.inf
    elif report.worst:
        by_elements = report.mismatches / report.allowed_mismatches
    elif statistic and statistic.name.endswith("scatter"):
        return share_of(statistic)  # A derived rule's bounds are mostly half a ULP, and used up.
    elif by_elements is None:
        by_elements = report.tolerance_used
    shares = (x for x in (by_elements, share_of(statistic) if statistic else None) if x is not None)
    return max((math.inf if math.isnan(x) else x for x in shares), default=None)
