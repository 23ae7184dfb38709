"""``html_report``: a comparison as a self-contained HTML page."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import DTypeLike

from ulpcheck._api.pairs import Rules, Settings, summary_of
from ulpcheck._base.formats import type_if_named
from ulpcheck._base.region import Region
from ulpcheck._base.saving import save_text
from ulpcheck._engine.budget import read_budget
from ulpcheck._files.recognise import holds_tensors
from ulpcheck._files.source import File
from ulpcheck._html.document import in_a_frame
from ulpcheck._html.page import PageBuilder
from ulpcheck._inputs.pairing import Selection, pair_up, sides_of
from ulpcheck._results.summary import Summary
from ulpcheck._rules import Rule


@dataclass(frozen=True)
class HtmlReport:
    """A page that works offline. A notebook shows it, and it is true if all tensors passed.

    Attributes:
        summary: What the comparison found.
        html: The page, which is also its ``str``.
    """

    summary: Summary
    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page atomically. Refuses to overwrite a file of tensors."""
        if os.path.isfile(path) and holds_tensors(File("path", Path(path))):
            raise ValueError(f"path {path} is a file of tensors; name another file")
        save_text(Path(path), self.html)

    def __bool__(self) -> bool:
        return self.summary.passed

    def __str__(self) -> str:
        return self.html

    def _repr_html_(self) -> str:
        return in_a_frame(self.html)


def html_report(
    actual: Any,
    expected: Any,
    rule: Rules = None,
    *,
    title: str = "",
    where: Any = None,
    region: Region | None = None,
    max_mismatches: int = 0,
    max_mismatch_fraction: float = 0,
    cap: Rule | None = None,
    dtype: DTypeLike | None = None,
    threads: int | None = None,
) -> HtmlReport:
    """Compare as :func:`compare` or :func:`compare_all` does, and render the result as HTML."""
    named = type_if_named(dtype)
    budget = read_budget(max_mismatches, max_mismatch_fraction)
    pairing = pair_up(*sides_of(actual, expected, named), Selection())
    page = PageBuilder(str(title), len(pairing.pairs))
    broadcasts = list(pairing.pairs) == [""] and not isinstance(expected, str | os.PathLike)
    settings = Settings(None, budget, cap, named, where, region, threads, broadcasts=broadcasts)
    summary = summary_of(pairing, rule, settings, diagnose=True, listener=page.add)
    return HtmlReport(summary, page.finish(summary))


HtmlReport.__module__ = "ulpcheck"  # Tracebacks and pickles then use the public name.
