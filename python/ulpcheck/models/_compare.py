"""``compare``, ``check`` and ``html_report`` for a port of a model."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

from ulpcheck._api.assertion import warn
from ulpcheck._api.html_report import HtmlReport
from ulpcheck._base.arguments import real_number
from ulpcheck._base.words import listed
from ulpcheck._diagnosis import diagnosed
from ulpcheck._engine.job import Job
from ulpcheck._html.page import PageBuilder
from ulpcheck._inputs.pairing import read_selection
from ulpcheck._results.errors import MismatchError
from ulpcheck._results.summary import Summary, label_of
from ulpcheck.models._arguments import is_onnx, read_arguments

_MOST_DIAGNOSED = 3
_LOOSE = 0.5  # A limit on a relative norm.


def compare(
    port: Any,
    reference: Any,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    where: Any = None,
    *,
    rename: Mapping[str, str] | None = None,
    factor: float = 3,
) -> Summary:
    """Judge the error that each module of a port adds, and then the port's result.

    Args:
        port: A torch module, or an ONNX model or its path.
        reference: The torch module that it should match.
        args, kwargs: What both are called with. Each gets a copy, in its own precision.
        where: A mask of the leading axes, such as batch and token. By default ``attention_mask``.
        rename: Regular expressions and their replacements, for the names of the port's modules.
        factor: A module may add this many times the error that the reference's has, when it runs
            in the port's precision.

    Returns:
        A report for each module. ``first_failure`` is the innermost module at fault, and ``""`` is
        the model itself.
    """
    return _compare(port, reference, args, kwargs, where, rename=rename, factor=factor)[0]


def check(
    port: Any,
    reference: Any,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    where: Any = None,
    **options: Any,
) -> None:
    """Raise :class:`ulpcheck.MismatchError` unless the port passes. See :func:`compare`."""
    __tracebackhide__ = True
    summary = compare(port, reference, args, kwargs, where, **options)
    if not summary.passed:
        raise MismatchError(summary)
    warn(summary.cautions, stacklevel=2)


def html_report(
    port: Any,
    reference: Any,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    where: Any = None,
    *,
    title: str = "",
    **options: Any,
) -> HtmlReport:
    """Compare as :func:`compare` does, and render the result as HTML."""
    summary, jobs = _compare(port, reference, args, kwargs, where, **options)
    page = PageBuilder(str(title), len(jobs))
    for name, report in summary.reports.items():
        page.add(label_of(name, summary), jobs[name], report)
    return HtmlReport(summary, page.finish(summary))


def _compare(
    port: Any,
    reference: Any,
    args: Any,
    kwargs: Any,
    where: Any,
    *,
    rename: Any = None,
    factor: Any = 3,
) -> tuple[Summary, dict[str, Job | None]]:
    is_onnx("port", port)
    if is_onnx("reference", reference):
        raise TypeError("reference must be a torch module, as its modules are run one by one")
    if not 0 < (factor := real_number("factor", factor)) < math.inf:
        raise ValueError(f"factor must be positive and finite, but got {factor}")
    renames = dict(read_selection((), (), rename, None).rename)
    from ulpcheck.models._isolation import Isolation

    found = Isolation(port, reference, read_arguments(args, kwargs), where, renames, factor)
    reports, failed, explained = {}, list[str](), 0
    for name, (job, report, place) in found.judged.items():
        notes = [f"This is {place}."] if place else []
        if not report.passed:
            if inner := next((x for x in failed if not name or x.startswith(f"{name}.")), None):
                report = dataclasses.replace(report, notes=())
                notes.append(f"It contains {inner}.")
            elif (explained := explained + 1) <= _MOST_DIAGNOSED:
                report = diagnosed(report, job) if job else report
                notes += found.differences_in(name)
            failed.append(name)
        reports[name] = dataclasses.replace(report, notes=(*report.notes, *notes))
    limits = {k: max((y.limit for y in x.statistics), default=0) for k, x in reports.items() if x}
    cautions = list(found.cautions)
    if loose := [name or "the model itself" for name, x in limits.items() if x > _LOOSE]:
        cautions.append(
            f"The pass of {listed(loose, 5)} proves little, as the reference itself has a large "
            "error there in the port's precision."
        )
    summary = Summary(
        passed=not (failed or found.missing),
        reports=reports,
        missing=found.missing,
        notes=found.notes + cautions,
        cautions=cautions,
        order="modules",
    )
    return summary, {name: x.job for name, x in found.judged.items()}
