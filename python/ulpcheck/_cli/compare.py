"""``ulpcheck compare``."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ulpcheck._cli.exit_codes import DIFFERENT, PASSED
from ulpcheck._cli.output import plain, refuse_to_overwrite, write_json
from ulpcheck._cli.rule_flags import add_rule_flags, rule_from_flags
from ulpcheck._compare import compare, report_unequal_shapes
from ulpcheck._npy import read_npy
from ulpcheck._report import Report

FORMAT_VERSION = 1

_EPILOG = """\
examples:
  ulpcheck compare out.npy ref.npy --ulp 0.5
  ulpcheck compare out.npy ref.npy --rtol 1e-3 --atol 1e-5 --json report.json
  ulpcheck compare bits.npy ref.npy --dtype bfloat16 --ulp 1 --underflow flush

exit code: 0 for a pass, 1 if the tensors differ, 2 if they could not be compared
"""


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser(
        "compare",
        help="compare two .npy files",
        description="Compare a tensor with its reference.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("actual", type=Path, metavar="ACTUAL", help="the tensor under test, a .npy file")
    add("expected", type=Path, metavar="EXPECTED", help="its reference, a .npy file")
    add("--dtype", metavar="NAME", help="the format of raw bits, or of values in a wider float")
    add("--max-mismatches", type=int, default=0, metavar="N", help="how many elements may fail")
    add("--max-mismatch-fraction", type=float, default=0, metavar="F", help="or what share of them")
    add("--threads", type=int, metavar="N", help="the most threads to use")
    add("--json", metavar="FILE", help="write the report as JSON; - is standard output")
    add_rule_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.json not in (None, "-"):
        inputs = filter(None, [arguments.actual, arguments.expected, arguments.abs_error])
        refuse_to_overwrite("--json", Path(arguments.json), inputs)
    report = _compare_files(arguments)

    if arguments.json != "-":
        print(plain(f"{arguments.actual} against {arguments.expected}"), report, sep="\n")
    if arguments.json is not None:
        write_json(arguments.json, _document(arguments.expected.stem, report))
    return PASSED if report.passed else DIFFERENT


def _compare_files(arguments: argparse.Namespace) -> Report:
    rule = rule_from_flags(arguments, _read)
    actual, expected = _read("ACTUAL", arguments.actual), _read("EXPECTED", arguments.expected)
    if actual.shape != expected.shape:
        return report_unequal_shapes(actual, expected, rule, arguments.dtype)
    return compare(
        actual,
        expected,
        rule,
        max_mismatches=arguments.max_mismatches,
        max_mismatch_fraction=arguments.max_mismatch_fraction,
        dtype=arguments.dtype,
        threads=arguments.threads,
    )


def _read(argument: str, path: Path) -> NDArray[Any]:
    try:
        return read_npy(path)
    except OSError as error:
        raise OSError(
            f"{argument} {path} cannot be read: {error.strerror}; check the path"
        ) from error
    except ValueError as error:
        raise ValueError(f"{argument} {path} {error}") from error


def _document(name: str, report: Report) -> dict[str, Any]:
    return {
        "version": FORMAT_VERSION,
        "passed": report.passed,
        "missing": [],
        "unexpected": [],
        "tensors": {name: report.to_dict()},
    }
