"""``compare_all`` and ``check_all``."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import DTypeLike

from ulpcheck._api.assertion import warn, warnings_of
from ulpcheck._api.pairs import Rules, Settings, reports_a_pass, summary_of
from ulpcheck._base.arguments import flag, shown
from ulpcheck._base.formats import type_if_named
from ulpcheck._engine.budget import read_budget
from ulpcheck._inputs.pairing import pair_up, read_selection, sides_of
from ulpcheck._results.errors import MismatchError
from ulpcheck._results.summary import Summary
from ulpcheck._rules import Rule


def compare_all(
    actual: Any,
    expected: Any,
    rule: Rules = None,
    *,
    max_mismatches: int = 0,
    max_mismatch_fraction: float = 0,
    cap: Rule | None = None,
    dtype: DTypeLike | None = None,
    threads: int | None = None,
    include: str | Iterable[str] = (),
    exclude: str | Iterable[str] = (),
    rename: Mapping[str, str] | None = None,
    permute: Iterable[int] | Mapping[str, Iterable[int]] | None = None,
    allow_missing: bool = False,
    allow_unexpected: bool = False,
    diagnose: bool = False,
    where: Any = None,
) -> Summary:
    """Compare all the tensors of two nested mappings or sequences, or of two files or folders.

    Args:
        actual: The tensors under test.
        expected: Their references. Tensors are matched by dotted name, such as ``layers.3.out``.
        rule: One rule, or a mapping from patterns such as ``"*.bias"`` to rules. The first that
            matches applies, and a tensor that none matches gets the default for its type.
        include: Patterns of the only names to compare.
        exclude: Patterns of names to leave out.
        rename: Regular expressions and their replacements, for the names of ``actual``.
        permute: An axis order, applied to each tensor of ``actual`` of that rank, or a mapping
            from patterns to axis orders.
        allow_missing: Pass even if ``actual`` lacks names that ``expected`` has.
        allow_unexpected: Pass even if ``actual`` has names that ``expected`` lacks.
        diagnose: Add findings to the report of each tensor that fails.
        where: A mask that is broadcast to each tensor, or a mapping from patterns to masks.

    The rest are as in :func:`compare`. ``dtype`` is ignored for a tensor that cannot hold it.
    """
    named = type_if_named(dtype)
    budget = read_budget(max_mismatches, max_mismatch_fraction)
    selection = read_selection(include, exclude, rename, permute)
    masks = where if isinstance(where, Mapping) else None
    if masks and not all(isinstance(pattern, str) for pattern in masks):
        raise TypeError(
            f"where must be a mask, or map name patterns to masks, but got {shown(where)}"
        )
    return summary_of(
        pair_up(*sides_of(actual, expected, named), selection),
        rule,
        Settings(None, budget, cap, named, where if masks is None else None, threads=threads),
        masks=masks,
        allow_missing=flag("allow_missing", allow_missing),
        allow_unexpected=flag("allow_unexpected", allow_unexpected),
        diagnose=flag("diagnose", diagnose),
    )


def check_all(actual: Any, expected: Any, rule: Rules = None, **options: Any) -> None:
    """Raise :class:`MismatchError` unless all pass. See :func:`compare_all` for arguments."""
    __tracebackhide__ = True
    token = reports_a_pass.set(False)
    try:
        summary = compare_all(actual, expected, rule, **{"diagnose": True, **options})
    finally:
        reports_a_pass.reset(token)
    if not summary.passed:
        raise MismatchError(summary)
    if not summary.reports:
        warn(["This pass proves nothing: no tensor was compared."], stacklevel=2)
    warn(summary.cautions, stacklevel=2)
    for name, report in summary.reports.items():
        warn([f"{name}: {note}" for note in warnings_of(report)], stacklevel=2)
