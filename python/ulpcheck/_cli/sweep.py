"""``ulpcheck sweep``."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import re
import sys
from pathlib import Path
from typing import Any, NoReturn

from ulpcheck._api.pairs import Settings
from ulpcheck._cli.exit_codes import DIFFERENT, PASSED
from ulpcheck._cli.output import (
    check_outputs,
    print_verdicts,
    replacing_stale_results,
    write_json,
    write_to,
)
from ulpcheck._cli.rule_flags import add_rule_flags, settings_from
from ulpcheck._rules import Rule, Ulp
from ulpcheck._rules.base import failing_nan

_DESCRIPTION = """\
Measure a function's error on every input, or on a sample if there are more than 2^32. FUNCTION is
MODULE:NAME or FILE.py:NAME for a function of arrays, or LIBRARY.so:SYMBOL for one in C.
"""
_EPILOG = """\
examples:
  ulpcheck sweep numpy:exp --reference exp --dtype float16 --ulp 3 --html exp.html
  ulpcheck sweep libm.so.6:logf --reference log --dtype float32 --domain 1,1.1

exit code: 0 for a pass, 1 if an input fails the rule, 2 if the sweep could not be run
"""
_RULE_FLAGS = "ulp rtol atol within exact rule ulp-lower underflow bitwise no-equal-nan".split()


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser(
        "sweep",
        help="measure a function's error on every input",
        usage="%(prog)s FUNCTION --reference NAME --dtype NAME [options]",
        description=_DESCRIPTION,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(run=run)
    # Otherwise argparse would take a domain such as -1e-3,1 for a flag.
    parser._negative_number_matcher = re.compile(r"-(\d|\.\d|inf)")
    add = parser.add_argument
    add("function", metavar="FUNCTION", help="the function under test")
    add("--reference", required=True, metavar="NAME", help="such as exp, or written as FUNCTION is")
    add("--dtype", required=True, metavar="NAME", help="the format of the inputs")
    add("--output", metavar="NAME", help="that of the results, if they are held in another type")
    add("--arity", type=int, metavar="N", help="1 or 2 arguments; a named reference implies it")
    add("--library", choices=["numpy", "torch"], help="whose arrays the function takes")
    add("--signature", metavar="TEXT", help="of a C function, such as 'uint16_t(float)'")
    add = parser.add_argument_group("which inputs").add_argument
    add(
        "--domain",
        nargs="+",
        action="extend",
        metavar="LOW,HIGH",
        help="with both ends; give two for a domain for each argument",
    )
    add("--samples", type=int, metavar="N", help="try about so many, if there are more")
    add("--seed", type=int, default=0, metavar="N", help="chooses the samples (%(default)s)")
    add_rule_flags(parser, "Give one. The default is --ulp 1.", _RULE_FLAGS)
    add = parser.add_argument_group("output", "A FILE of - is standard output.").add_argument
    add("--json", metavar="FILE", help="write the result as JSON")
    add("--html", metavar="FILE", help="write a page that plots the error against the input")
    add = parser.add_argument_group("speed").add_argument
    add("--threads", type=int, metavar="N", help="the most to use; 1 if it is not thread-safe")


def run(arguments: argparse.Namespace) -> int:
    outputs = {f"--{name}": vars(arguments)[name] for name in ("json", "html")}
    inputs = [Path(x.rpartition(":")[0]) for x in (arguments.function, arguments.reference)]
    inputs = [path for path in inputs if path.is_file()]
    with replacing_stale_results(outputs, inputs, "ulpcheck sweep", arguments.function):
        check_outputs(outputs, inputs)
        with contextlib.redirect_stdout(sys.stderr):  # The function may print.
            result = _sweep(arguments)
    if "-" not in outputs.values():
        print_verdicts(str(result))
    if arguments.json:
        write_json(arguments.json, result.to_dict())
    if arguments.html:
        write_to("--html", arguments.html, result.to_html())
    return PASSED if result.passed else DIFFERENT


def _sweep(arguments: argparse.Namespace) -> Any:
    from ulpcheck._cli.functions import Signature, load_function, read_signature
    from ulpcheck._sweep.api import float_type, sweep
    from ulpcheck._sweep.reference import arity_of

    rule, reference = _rule(arguments), arguments.reference
    dtype = float_type("--dtype", arguments.dtype)
    signature = arguments.signature and read_signature(arguments.signature)
    arity = arguments.arity
    if arity is None:
        arity = arity_of(reference) if ":" not in reference else signature.arity if signature else 1
    if ":" in reference:
        reference = load_function("--reference", reference, Signature("double", "double", arity))
    usual = {4: "float", 8: "double"}.get(dtype.itemsize)
    signature = signature or (Signature(usual, usual, arity) if usual else None)
    is_torch = re.match(r"torch\b", arguments.function)
    result = sweep(
        load_function("FUNCTION", arguments.function, signature),
        reference,
        dtype.name,
        rule,
        domain=arguments.domain and _domain(arguments.domain),
        arity=arity,
        samples=arguments.samples,
        seed=arguments.seed,
        library=arguments.library or ("torch" if is_torch else "numpy"),
        threads=arguments.threads,
        output=arguments.output,
    )
    return dataclasses.replace(result, function=arguments.function, reference=arguments.reference)


def _rule(arguments: argparse.Namespace) -> Rule:
    def refuse(name: str, is_mask: bool = False, may_be_many: bool = False) -> NoReturn:
        raise ValueError(f"a sweep has no tensor to give bounds for, so it cannot use {name}")

    flags = vars(arguments)
    if all(flags[name] is None for name in _RULE_FLAGS[: _RULE_FLAGS.index("rule") + 1]):
        flags = flags | {"ulp": 1}
    rule = settings_from(flags, refuse, Settings(), {}).rule or Ulp(1)
    return failing_nan(rule) if arguments.equal_nan is False else rule


def _domain(words: list[str]) -> list[Any]:
    try:
        texts = re.split(r"[,:\s]+", " ".join(words).strip(", "))
        ends = [float.fromhex(x) if "x" in x.lower() else float(x) for x in texts]
    except (ValueError, OverflowError):
        ends = []
    if len(ends) not in (2, 4):
        raise ValueError(f"--domain must be LOW,HIGH, such as -1,0x1p4, but got {' '.join(words)}")
    return ends if len(ends) == 2 else [ends[:2], ends[2:]]
