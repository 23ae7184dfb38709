"""``suggest``: a rule for one tensor or for each of many, and a rule file of them."""

import glob
import json
import math
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from numpy.typing import DTypeLike

from ulpcheck._api.assertion import warn
from ulpcheck._api.pairs import Settings, job_for
from ulpcheck._api.prepare import prepare
from ulpcheck._api.tightest_rule import (
    HEADROOM,
    NoRuleError,
    Suggestion,
    rounded_up,
    suggestion_for,
)
from ulpcheck._base.arguments import flag
from ulpcheck._base.formats import ElementType, type_if_named
from ulpcheck._base.region import Region
from ulpcheck._base.saving import save_text
from ulpcheck._base.words import plain
from ulpcheck._engine.clipping import cautions_on_clipping
from ulpcheck._engine.job import Job
from ulpcheck._engine.notes import cautions_of
from ulpcheck._engine.run import run
from ulpcheck._files.contents import Options, Unread
from ulpcheck._files.folder import open_path
from ulpcheck._files.source import File
from ulpcheck._inputs.pairing import Pairing, Selection, pair_up, sides_of
from ulpcheck._results.report import Report
from ulpcheck._results.summary import unpaired
from ulpcheck._rules import ANY_FINITE_ERROR, Exact, Rule, Ulp
from ulpcheck._rules.whole import KLDivergence, RelativeNorm

_SHORTEST_ROW = 8
_HEADING = "# Rules that ulpcheck suggested."


def suggest(
    actual: Any,
    expected: Any,
    *,
    headroom: float = HEADROOM,
    verbose: bool = False,
    where: Any = None,
    region: Region | None = None,
    dtype: DTypeLike | None = None,
    threads: int | None = None,
    save: str | os.PathLike[str] | None = None,
) -> Any:
    """The tightest simple rule that this data passes. Its ``repr`` is ready to paste.

    For two mappings, folders or files of many tensors, it gives a dict with a rule for each name.

    Args:
        headroom: The minimum ratio of the allowed error to the largest error seen.
        verbose: Print the rule, its headroom and percentiles of the error.
        save: Where to write the rules, as a file for ``ulpcheck compare --rules``.

    See :func:`compare` for the rest.

    Warns:
        WeakCheckWarning: The errors are too large to be rounding, so the rule would hide a fault.

    Raises:
        ValueError: No rule passes, as with a NaN against a number.
    """
    is_verbose, named = flag("verbose", verbose), type_if_named(dtype)
    if not (_holds_many(actual, named) or _holds_many(expected, named)):
        job = prepare(actual, expected, ANY_FINITE_ERROR, where, region, None, dtype, threads)
        found = suggestion_for(job, headroom)
        if is_verbose:
            print(found)
        job = job._replace(cautions=job.cautions + cautions_on_clipping(job, found.rule))
        warn([*cautions_of(job), *filter(None, [found.doubt])], stacklevel=2)
        if save is not None:
            save_rules("save", Path(save), {"*": found.rule})
        return found.rule

    pairing = pair_up(*sides_of(actual, expected, named), Selection())
    warn([*pairing.notes, *unpaired(pairing.missing, pairing.unexpected)], stacklevel=2)
    settings = Settings(ANY_FINITE_ERROR, dtype=named, where=where, region=region, threads=threads)
    rules = {}
    for name, outcome, cautions in suggestions(pairing, settings, headroom):
        if isinstance(outcome, NoRuleError):
            raise NoRuleError(f"{name}: {outcome}")
        if is_verbose:
            print(f"{plain(name)}: {outcome}")
        warn([f"{name}: {x}" for x in (*cautions, outcome.doubt) if x], stacklevel=2)
        rules[glob.escape(name)] = outcome.rule
    if save is not None:
        save_rules("save", Path(save), rules)
    return rules


def _holds_many(side: Any, named: ElementType | None) -> bool:
    if isinstance(side, str | os.PathLike):
        entries = open_path("a side", Path(side), Options(dtype=named)).tensors.values()
        return sum(not isinstance(x, Unread) for x in entries) > 1
    return isinstance(side, Mapping)


def suggestions(
    pairing: Pairing, settings: Settings, headroom: float
) -> Iterator[tuple[str, Suggestion | NoRuleError, tuple[str, ...]]]:
    """For each name, its suggestion or why it has none, and its cautions."""
    is_alone = len(pairing.pairs) == 1
    for name, actual, expected in pairing.to_compare():
        job = job_for(actual, expected, settings, is_alone)
        if isinstance(job, Report):
            yield name, NoRuleError(job.reason), ()
            continue
        try:
            found = suggestion_for(job, headroom)
        except NoRuleError as error:
            yield name, error, ()
        else:
            yield (
                name,
                found if is_alone else _for_a_layer(name, job, found, headroom),
                cautions_of(job),
            )


def _for_a_layer(name: str, job: Job, by_elements: Suggestion, headroom: float) -> Suggestion:
    """Deep in a model, an element's error follows its whole row, so no element rule is tight."""
    format, shape, rule = job.under_test.format, job.actual.shape, by_elements.rule
    is_rounding = isinstance(rule, Exact) or (isinstance(rule, Ulp) and rule.n <= 4)
    if is_rounding or not format.is_float or not shape:
        return by_elements
    axis = -1 if shape[-1] >= _SHORTEST_ROW else None

    def figure_of(tried: Rule) -> float:
        measuring = job.with_rule(tried)
        tally = run(measuring)
        return math.nan if tally.mismatches else measuring.verdict(tally).statistics[0].value

    error = figure_of(RelativeNorm(math.inf, axis=axis))
    if not 0 < error < math.inf or (by_elements.doubt is None and error < format.ulp(1.0)):
        return by_elements
    rule = RelativeNorm(rounded_up(headroom * error), axis=axis)
    lines = [f"largest relative norm{' of a row' if axis else ''}: {error:.3g}"]
    if "logit" in name.lower() and not job.actual.type.is_complex:
        divergence = figure_of(KLDivergence(math.inf))
        rule &= KLDivergence(rounded_up(headroom**2 * divergence))  # It grows as the square.
        lines.append(f"largest KL divergence of a row: {divergence:.3g}")
    doubt = (
        f"A relative norm of {error:.2g} is too large to be rounding. This rule would hide a fault."
    )
    return Suggestion(rule, lines, doubt if error > min(0.25, 2048 * format.ulp(1.0)) else None)


def save_rules(label: str, path: Path, rules: Mapping[str, Rule]) -> None:
    """``rules`` is by pattern. It replaces only a file that it wrote itself."""
    if (
        path.is_file()
        and (start := File(label, path).read(0, len(_HEADING)))
        and start != _HEADING.encode()
    ):
        raise ValueError(
            f"{label} {path} exists, and is not a file of suggested rules; name another"
        )
    lines = [f"{_quoted(name)} = {_quoted(repr(rule))}" for name, rule in rules.items()]
    save_text(path, "\n".join([_HEADING, "version = 1", "", "[rules]", *lines, ""]))


def _quoted(text: str) -> str:
    """A JSON string is a TOML string, but for the delete character."""
    return re.sub("\x7f", r"\\u007f", json.dumps(text, ensure_ascii=False))
