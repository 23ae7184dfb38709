"""The flags that make a rule."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ulpcheck._rules import AbsError, Close, Exact, Rule, Ulp, Within

# Each flag that refines a rule, and the flags of the rules that it can refine.
_REFINES = {
    "ulp_lower": ["ulp"],
    "lower_bound": ["abs_error"],
    "normal_divisor": ["abs_error"],
    "underflow": ["ulp", "abs_error"],
    "bitwise": ["exact"],
    "equal_nan": ["ulp", "rtol", "atol", "within", "exact", "abs_error"],
}


def add_rule_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "rule", "Give one. The default depends on the type."
    ).add_argument
    add("--ulp", type=float, metavar="N", help="at most N units in the last place")
    add("--rtol", type=float, metavar="R", help="an error of at most A + R * |expected|")
    add("--atol", type=float, metavar="A", help="if only one of the two is given, the other is 0")
    add("--within", type=float, metavar="B", help="an error of at most B")
    add("--exact", action="store_const", const=True, help="the same numbers")
    add("--abs-error", type=Path, metavar="BOUNDS", help="TOSA's ABS_ERROR, with bounds in a file")

    add = parser.add_argument_group("rule options").add_argument
    add("--ulp-lower", type=float, metavar="N", help="with --ulp: the limit toward zero")
    add("--lower-bound", type=float, metavar="X", help="with --abs-error: a floor for the bound")
    add("--normal-divisor", type=float, metavar="X", help="with --abs-error: divides the precision")
    add("--underflow", choices=["strict", "flush", "band"], help="with --ulp or --abs-error")
    add("--bitwise", action="store_const", const=True, help="with --exact: the same type and bits")
    add(
        "--no-equal-nan",
        dest="equal_nan",
        action="store_const",
        const=False,
        help="fail a NaN even against a NaN",
    )


def rule_from_flags(
    arguments: argparse.Namespace, read: Callable[[str, Path], NDArray[Any]]
) -> Rule | None:
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    chosen = [name for name in _REFINES["equal_nan"] if name in given]
    if len(chosen) > 1 and chosen != ["rtol", "atol"]:
        raise ValueError(f"{' and '.join(map(_flag, chosen))} are different rules; give one")
    options = {name: given[name] for name in _REFINES if name in given}
    for name in options:
        if not set(chosen) & set(_REFINES[name]):
            raise ValueError(f"{_flag(name)} needs {' or '.join(map(_flag, _REFINES[name]))}")

    if "ulp" in given:
        return Ulp(given["ulp"], options.pop("ulp_lower", None), **options)
    if "abs_error" in given:
        return AbsError(read("--abs-error", given["abs_error"]), **options)
    if "within" in given:
        return Within(given["within"], **options)
    if "exact" in given:
        return Exact(**options)
    return Close(given.get("rtol", 0), given.get("atol", 0), **options) if chosen else None


def _flag(name: str) -> str:
    return "--no-equal-nan" if name == "equal_nan" else f"--{name.replace('_', '-')}"
