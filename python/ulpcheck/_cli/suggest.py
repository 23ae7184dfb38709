"""``ulpcheck suggest``."""

from __future__ import annotations

import argparse
import glob
from pathlib import Path

from ulpcheck._api.pairs import Settings
from ulpcheck._api.suggest import save_rules, suggestions
from ulpcheck._api.tightest_rule import HEADROOM, NoRuleError
from ulpcheck._base.formats import type_if_named
from ulpcheck._base.words import plain
from ulpcheck._cli.exit_codes import DIFFERENT, PASSED
from ulpcheck._cli.file_flags import add_file_flags, pairing_from
from ulpcheck._results.summary import unpaired
from ulpcheck._rules import ANY_FINITE_ERROR

_EPILOG = """\
example:
  ulpcheck suggest out.npy ref.npy --headroom 2

exit code: 0 if each tensor has a rule, 1 if any differs by more than rounding, 2 if they could not
be compared
"""


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser(
        "suggest",
        help="print the tightest rule that the data passes",
        usage="%(prog)s ACTUAL EXPECTED [options]",
        description="Print the tightest simple rule that each tensor passes, for Python or --rule.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add(
        "--headroom",
        type=float,
        default=HEADROOM,
        metavar="X",
        help="times the largest error to allow (%(default)s)",
    )
    add("--save", type=Path, metavar="FILE", help="write the rules as a file for --rules")
    add("--threads", type=int, metavar="N", help="the most threads to use")
    add_file_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    pairing = pairing_from(arguments)
    named = type_if_named(arguments.dtype)
    settings = Settings(ANY_FINITE_ERROR, dtype=named, threads=arguments.threads)
    is_sound = not (pairing.missing or pairing.unexpected)
    rules = {}
    for name, outcome, cautions in suggestions(pairing, settings, arguments.headroom):
        title = f"{plain(name)}: " if len(pairing.pairs) > 1 else ""
        if isinstance(outcome, NoRuleError):
            print(f"{title}{plain(str(outcome))}")
            is_sound = False
        else:
            print(f"{title}{outcome}", *map(plain, cautions), sep="\n")
            is_sound &= outcome.doubt is None
            rules[glob.escape(name) if title else "*"] = outcome.rule
    if arguments.save and rules:
        save_rules("--save", arguments.save, rules)
    for line in *map(plain, pairing.notes), *unpaired(pairing.missing, pairing.unexpected):
        print(line)
    return PASSED if is_sound else DIFFERENT
