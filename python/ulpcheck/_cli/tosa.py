"""``ulpcheck tosa``."""

from __future__ import annotations

import argparse
import itertools
import os
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ulpcheck._base.progress import progress_bar
from ulpcheck._base.words import aligned, plain
from ulpcheck._cli.exit_codes import COULD_NOT_COMPARE, DIFFERENT, PASSED
from ulpcheck._cli.junit import Case, to_junit
from ulpcheck._cli.output import (
    check_outputs,
    print_verdicts,
    replacing_stale_results,
    write_json,
    write_to,
)
from ulpcheck.tosa._tree import Outcome, Patterns, find_tests, verify_test

FORMAT_VERSION = 1

_STATUSES = ("passed", "failed", "error", "skipped")
_EPILOG = """\
Each folder with a desc.json is a test. By default its files are those that tosa_verif_run_tests
leaves. In a PATTERN, {name} is the output's name and {stem} its ofm_file without .npy.

examples:
  ulpcheck tosa conformance/ --junit results.xml
  ulpcheck tosa tests/ --actual 'npu/{name}.npy' --reference '{stem}.npy'

exit code: 0 if all comply, 1 if a result fails or is missing, else 2 if any could not be verified
"""


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser(
        "tosa",
        help="verify a tree of TOSA test results",
        description="Verify every TOSA test result under a folder.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("root", type=Path, metavar="DIR")
    add("--actual", metavar="PATTERN", help="the implementation's result in a test's folder")
    add("--reference", metavar="PATTERN", help="the reference model's result")
    add("--bounds", metavar="PATTERN", help="the reference model's bounds")
    add("--strict", action="store_true", help="fail wiped-out blocks and vacuous products")
    add("--verbose", "-v", action="store_true", help="list each pass, with its margin")
    add("--json", metavar="FILE", help="write the results as JSON; - is standard output")
    add("--junit", metavar="FILE", help="write the results as JUnit XML")


def run(arguments: argparse.Namespace) -> int:
    root = arguments.root
    outputs = {"--json": arguments.json, "--junit": arguments.junit}
    for flag, output in outputs.items():
        target = Path(os.path.realpath(output or ""))
        if target.name == "desc.json" or target.suffix == ".npy":
            raise ValueError(f"{flag} {output} could be one of the inputs; name another file")
    check_outputs(outputs, [root])
    patterns = Patterns(arguments.actual, arguments.reference, arguments.bounds)
    with replacing_stale_results(outputs, [root], "ulpcheck tosa", str(root)):
        tests = find_tests(root)
        outcomes: list[Outcome] = []
        with progress_bar(len(tests), "tests") as show:
            for done, test in enumerate(tests):
                show(done)
                outcomes += verify_test(test, _label(test, root), patterns, arguments.strict)
        if all(outcome.status == "skipped" for outcome in outcomes):
            raise ValueError(f"{root} has no test with a compliance configuration in its desc.json")
    statuses = {outcome.status for outcome in outcomes} - {"skipped"}

    if "-" not in outputs.values():
        print_verdicts("\n".join(_text(outcomes, arguments.verbose)))
    if arguments.json:
        write_json(arguments.json, _document(outcomes, passed=statuses == {"passed"}))
    if arguments.junit:
        cases = [
            Case(x.operator, f"{x.test} {x.output}".strip(), x.status, _detail(x)) for x in outcomes
        ]
        write_to("--junit", arguments.junit, to_junit("ulpcheck tosa", cases))
    if "failed" in statuses:
        return DIFFERENT
    return COULD_NOT_COMPARE if "error" in statuses else PASSED


def _label(test: Path, root: Path) -> str:
    return root.resolve().name if test == root else test.relative_to(root).as_posix()


def _margin(outcome: Outcome) -> float | None:
    """The unused fraction of a passing result's tolerance."""
    report = outcome.report
    if report is None or not report.passed or report.tolerance_used is None:
        return None
    shares = [test.value / test.limit for test in report.statistics if test.limit > 0]
    return 1 - max([report.tolerance_used, *shares])


def _warned(outcome: Outcome) -> bool:
    return bool(outcome.report and outcome.report.weakness)


def _detail(outcome: Outcome) -> str:
    return plain(outcome.message) if outcome.report is None else str(outcome.report)


def _groups(outcomes: Sequence[Outcome]) -> Iterator[dict[str, Any]]:
    def key(outcome: Outcome) -> tuple[str, str]:
        return outcome.operator, outcome.data_type

    for (operator, data_type), group in itertools.groupby(sorted(outcomes, key=key), key):
        yield {"operator": operator, "data_type": data_type, **_totals(list(group))}


def _totals(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    margins = [margin for margin in map(_margin, outcomes) if margin is not None]
    return {
        **{status: sum(x.status == status for x in outcomes) for status in _STATUSES},
        "warned": sum(map(_warned, outcomes)),
        "least_margin": min(margins, default=None),
    }


def _text(outcomes: Sequence[Outcome], verbose: bool) -> Iterator[str]:
    def percent(margin: float | None) -> str:
        return "-" if margin is None else f"{margin:.1%}"

    for outcome in outcomes:
        title = plain(f"{outcome.test} {outcome.output}".strip())
        if outcome.status in ("failed", "error") or _warned(outcome):
            status = "warning" if outcome.status == "passed" else outcome.status
            yield f"{status}: {title}\n{textwrap.indent(_detail(outcome), '  ')}\n"
        elif verbose:
            yield f"{outcome.status}: {title}, margin {percent(_margin(outcome))}"

    rows = [["operator", "type", *_STATUSES, "warned", "least margin"]]
    for group in *_groups(outcomes), {"operator": "all", "data_type": "", **_totals(outcomes)}:
        *cells, margin = group.values()
        rows.append([*(plain(str(cell)) for cell in cells), percent(margin)])
    yield from aligned(rows)


def _document(outcomes: Sequence[Outcome], passed: bool) -> dict[str, Any]:
    results = [
        outcome._asdict()
        | {
            "margin": _margin(outcome),
            "report": None if outcome.report is None else outcome.report.to_dict(),
        }
        for outcome in outcomes
    ]
    return {
        "version": FORMAT_VERSION,
        "passed": passed,
        "totals": _totals(outcomes),
        "groups": list(_groups(outcomes)),
        "results": results,
    }
