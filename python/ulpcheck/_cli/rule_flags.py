"""The flags that say how a tensor is compared. A rule file has the same keys."""

import argparse
import functools
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ulpcheck._api.pairs import Settings
from ulpcheck._base.arguments import flag
from ulpcheck._base.region import Region
from ulpcheck._cli.rule_text import OpenTensor, parse_rule
from ulpcheck._engine.budget import read_budget
from ulpcheck._rules import AbsError, Close, Exact, Rule, Ulp, Within
from ulpcheck._rules.base import conditions_of
from ulpcheck._rules.whole import Correlation, Cosine, KLDivergence, NoWorseThan, RelativeNorm

_ELEMENT_RULES = ["rule", "ulp", "rtol", "atol", "within", "exact", "abs_error", "no_worse_than"]
_WHOLE_RULES = {
    "correlation": Correlation,
    "cosine": Cosine,
    "relative_norm": RelativeNorm,
    "kl_divergence": KLDivergence,
}

# Each flag that refines a rule, and the flags of the rules that it can refine.
_REFINES = {
    "ulp_lower": ["ulp"],
    "lower_bound": ["abs_error"],
    "normal_divisor": ["abs_error"],
    "underflow": ["ulp", "abs_error"],
    "bitwise": ["exact"],
    "wrap": ["within"],
    "factor": ["no_worse_than"],
    "axis": ["no_worse_than", *_WHOLE_RULES],
    "floor": ["correlation", "cosine", "relative_norm"],
}
_OF_ROWS = ["axis", "floor"]
TEXT_KEYS = ["rule", "cap", "region", "where", "abs_error", "no_worse_than"]
_OTHER_KEYS = ["equal_nan", "max_mismatches", "max_mismatch_fraction", "cap", "where", "region"]
KEYS = [*_ELEMENT_RULES, *_WHOLE_RULES, *_REFINES, *_OTHER_KEYS]


def add_rule_flags(
    parser: argparse.ArgumentParser,
    advice: str = "Give one. The default depends on the type.",
    only: Collection[str] | None = None,
) -> None:
    def group(title: str, text: str | None = None) -> Callable[..., object]:
        made = functools.cache(lambda: parser.add_argument_group(title, text))
        return lambda name, **options: (
            (only is None or name[2:] in only) and made().add_argument(name, **options)
        )

    add = group("rule", advice)
    add("--ulp", type=float, metavar="N", help="at most N units in the last place")
    add("--rtol", type=float, metavar="R", help="an error of at most A + R * |expected|")
    add("--atol", type=float, metavar="A", help="if only one of the two is given, the other is 0")
    add("--within", type=float, metavar="B", help="an error of at most B")
    add("--exact", action="store_const", const=True, help="the same numbers")
    add("--abs-error", metavar="BOUNDS", help="TOSA's ABS_ERROR, with bounds in a file")
    add("--no-worse-than", metavar="BASELINE", help="at most twice the error of this file")
    add("--rule", metavar="TEXT", help="any rule, as in Python: 'Ulp(2) | Within(1e-6)'")

    add = group("whole-tensor rules", "Alone, or beside a rule.")
    add("--correlation", type=float, metavar="MIN", help="Pearson's correlation")
    add("--cosine", type=float, metavar="MIN", help="cosine similarity")
    add("--relative-norm", type=float, metavar="MAX", help="the error's norm over the reference's")
    add("--kl-divergence", type=float, metavar="MAX", help="for logits: in the worst row")
    add("--axis", type=int, metavar="N", help="judge each row along it; also for --no-worse-than")
    add("--floor", type=float, metavar="RMS", help="with --axis: the least size of a row")

    add = group("rule options")
    add("--ulp-lower", type=float, metavar="N", help="with --ulp: the limit toward zero")
    add("--lower-bound", type=float, metavar="X", help="with --abs-error: a floor for the bound")
    add("--normal-divisor", type=float, metavar="X", help="with --abs-error: divides the precision")
    add("--underflow", choices=["strict", "flush", "band"], help="with --ulp or --abs-error")
    add("--bitwise", action="store_const", const=True, help="with --exact: the same type and bits")
    add("--wrap", type=int, metavar="PERIOD", help="with --within: integers wrap round")
    add("--factor", type=float, metavar="X", help="with --no-worse-than: in place of 2")
    add(
        "--no-equal-nan",
        dest="equal_nan",
        action="store_const",
        const=False,
        help="fail a NaN even against a NaN",
    )

    add = group("which elements")
    add("--where", metavar="MASK", help="only where the tensor in this file is not zero")
    add("--region", metavar="A:B,C:D", help="only this box, with a range for each axis")
    add("--max-mismatches", type=int, metavar="N", help="how many elements may fail")
    add("--max-mismatch-fraction", type=float, metavar="F", help="or what share of them")
    add("--cap", metavar="TEXT", help="a looser rule that those must still meet: 'Ulp(16)'")


def settings_from(
    keys: Mapping[str, Any], open_tensor: OpenTensor, base: Settings, flags: Mapping[str, Any]
) -> Settings:
    """Override ``base``, the settings built from the command line's ``flags``, with ``keys``."""
    given = {name: keys[name] for name in KEYS if keys.get(name) is not None}
    changes: dict[str, Any] = {}
    if "equal_nan" in given:
        changes["equal_nan"] = flag("equal_nan", given.pop("equal_nan"))
    if rule := _rule(_with_inherited(given, flags), open_tensor):
        # A rule replaces only inherited rules of the same kind, so no check is silently dropped.
        kinds = set(map(_kind_of, conditions_of(rule)))
        kept = [x for x in conditions_of(base.rule) if _kind_of(x) not in kinds]
        changes["rule"] = functools.reduce(operator.and_, kept, rule)
    if "max_mismatches" in given or "max_mismatch_fraction" in given:
        limits = given.get("max_mismatches", 0), given.get("max_mismatch_fraction", 0)
        changes["budget"] = read_budget(*limits)
    if "cap" in given:
        changes["cap"] = parse_rule(given["cap"], open_tensor)
    if "where" in given:
        changes["where"] = open_tensor(given["where"], is_mask=True)
    if "region" in given:
        changes["region"] = _region(given["region"])
    return base._replace(**changes)


def _kind_of(rule: Rule) -> type | None:
    """Each whole-tensor rule is its own kind. All elementwise rules share the kind None."""
    return type(rule) if type(rule) in _WHOLE_RULES.values() else None


def _with_inherited(given: dict[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """A rule inherits its refining flags; a lone refinement applies to the command line's rule."""
    before = {name: flags[name] for name in KEYS if flags.get(name) is not None}
    of_rows = given.keys() & _OF_ROWS
    if given.keys() & _REFINES.keys() - of_rows and not given.keys() & _ELEMENT_RULES:
        given = {name: x for name, x in before.items() if name in _ELEMENT_RULES} | given
    if of_rows and not given.keys() & _REFINES["axis"]:
        given = {name: x for name, x in before.items() if name in _REFINES["axis"]} | given
    refining = {name: x for name, x in before.items() if given.keys() & _REFINES.get(name, ())}
    return refining | given


def _rule(given: dict[str, Any], open_tensor: OpenTensor) -> Rule | None:
    chosen = [name for name in _ELEMENT_RULES if name in given]
    if len(chosen) > 1 and chosen != ["rtol", "atol"]:
        raise ValueError(
            f"{' and '.join(map(_flag, chosen))} are different rules; "
            "give one, or join them in --rule"
        )
    options = {name: given[name] for name in _REFINES if name in given}
    for name in options:
        if not given.keys() & _REFINES[name] or ("rule" in given and name not in _OF_ROWS):
            raise ValueError(f"{_flag(name)} needs {' or '.join(map(_flag, _REFINES[name]))}")

    def options_of(*keys: str) -> dict[str, Any]:
        return {name: x for name, x in options.items() if set(keys) & set(_REFINES[name])}

    rules = [_element_rule(given, options_of(*chosen), open_tensor)] if chosen else []
    rules += [
        kind(given[key], **options_of(key)) for key, kind in _WHOLE_RULES.items() if key in given
    ]
    return functools.reduce(operator.and_, rules) if rules else None


def _element_rule(given: dict[str, Any], options: dict[str, Any], open_tensor: OpenTensor) -> Rule:
    if "rule" in given:
        return parse_rule(given["rule"], open_tensor)
    if "ulp" in given:
        return Ulp(given["ulp"], options.pop("ulp_lower", None), **options)
    if "abs_error" in given:
        return AbsError(open_tensor(given["abs_error"]), **options)
    if "no_worse_than" in given:
        return NoWorseThan(open_tensor(given["no_worse_than"], may_be_many=True), **options)
    if "within" in given:
        return Within(given["within"], **options)
    if "exact" in given:
        if given["exact"] is not True:
            raise ValueError("exact can only be true; leave it out, and give another rule")
        return Exact(**options)
    return Close(given.get("rtol", 0), given.get("atol", 0), **options)


def _region(text: str) -> Region:
    try:
        ranges = [
            (int(start), int(stop)) for start, stop in (x.split(":") for x in text.split(","))
        ]
        return Region([start for start, _ in ranges], [stop - start for start, stop in ranges])
    except ValueError:
        raise ValueError(f"--region must be ranges such as 0:8,16:32, but got {text!r}") from None


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
