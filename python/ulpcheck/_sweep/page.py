"""A sweep's result as an HTML page. _html/sweep.js draws it."""

import dataclasses

from ulpcheck._html.document import document, embedded
from ulpcheck._sweep import text
from ulpcheck._sweep.records import Bin, SweepFields

_TALLEST = 1e300  # JSON has no infinity.


def page_of(result: SweepFields) -> str:
    def row(found: Bin) -> tuple[float, ...]:
        return (*dataclasses.astuple(found)[:-1], min(found.max_ulp_error, _TALLEST))

    data = {
        "facts": text.facts(result),
        "notes": result.notes,
        "tables": text.tables(result),
        "profiles": [
            {"window": profile.window, "bins": list(map(row, profile.bins))}
            for profile in result.profiles
        ],
    }
    scripts = "plots.js", "sweep.js"
    verdict = text.headline(result)
    return document(verdict, result.passed, [text.title(result)], [embedded(data)], scripts)
