"""The flags that say how ACTUAL and EXPECTED are read, and which of their tensors are paired."""

import argparse
import re
from pathlib import Path

from ulpcheck._api.open import read_options
from ulpcheck._files.recognise import FORMATS
from ulpcheck._inputs.pairing import Pairing, Side, pair_up, read_selection

_OPTIONS = ("format", "dtype", "shape", "byte_order", "offset", "word_bits")


def add_file_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("actual", type=Path, metavar="ACTUAL", help="the file or folder under test")
    parser.add_argument("expected", type=Path, metavar="EXPECTED", help="its reference")

    group = parser.add_argument_group(
        "files",
        "Each applies to both sides. As --expected-dtype and so on, it is for EXPECTED alone.",
    )

    def add_both(name: str, help: str, **details: object) -> None:
        for flag, text in (f"--{name}", help), (f"--expected-{name}", argparse.SUPPRESS):
            group.add_argument(flag, help=text, **details)  # type: ignore[arg-type]

    add_both("dtype", "the type of a dump or of raw bits, or the format under test", metavar="NAME")
    add_both(
        "shape", "the shape of a dump; by default the other side's", type=_numbers, metavar="D,D,.."
    )
    add_both("byte-order", "of a raw dump; by default little", choices=["little", "big"])
    add_both(
        "offset",
        "bytes before a raw dump's data, or a hex dump's first address",
        type=_offset,
        metavar="N",
    )
    add_both(
        "word-bits", "the width of a hex dump's words, to extend their sign", type=int, metavar="N"
    )
    add_both(
        "format",
        f"where it is not recognised: {', '.join(FORMATS)}",
        choices=FORMATS,
        metavar="NAME",
    )

    add = parser.add_argument_group("names", "Patterns have * and ?, as in a shell.").add_argument
    add("--include", action="append", default=[], metavar="PATTERN", help="compare only these")
    add("--exclude", action="append", default=[], metavar="PATTERN", help="leave these out")
    add(
        "--rename",
        action="append",
        default=[],
        type=_rename,
        metavar="REGEX=NEW",
        help="change the names of ACTUAL first",
    )
    add(
        "--permute",
        action="append",
        type=_permutation,
        metavar="[PATTERN=]A,B,..",
        help="reorder the axes of ACTUAL: 0,3,1,2 makes NHWC into NCHW",
    )


def pairing_from(arguments: argparse.Namespace) -> Pairing:
    flags = vars(arguments)
    both, own = (
        {name: flags[prefix + name] for name in _OPTIONS if flags[prefix + name] is not None}
        for prefix in ("", "expected_")
    )
    shared = dict(both)
    if arguments.permute is not None:  # --shape then describes ACTUAL alone, as stored.
        shared.pop("shape", None)
    expected = read_options(**shared | own)._replace(rounds_text="dtype" in own)
    by_name = dict(arguments.permute or ())
    for_all = by_name.pop("", None)
    names = arguments.include, arguments.exclude, dict(arguments.rename)
    selection = read_selection(*names, by_name)._replace(
        permute=read_selection(*names, for_all).permute
    )
    return pair_up(
        Side("ACTUAL", arguments.actual, read_options(**both)),
        Side("EXPECTED", arguments.expected, expected),
        selection,
    )


def _numbers(text: str) -> list[int]:
    parts = re.split(r"\s*[,xX\u00d7]\s*|\s+", text.strip().strip("()[]").strip().removesuffix(","))
    if parts != [""] and not all(re.fullmatch("[0-9]{1,18}", part) for part in parts):
        raise argparse.ArgumentTypeError(f"needs whole numbers such as 2,3,4, but got {text!r}")
    return [int(part) for part in parts if part]


def _permutation(text: str) -> tuple[str, list[int]]:
    pattern, _, axes = text.rpartition("=")
    return pattern, _numbers(axes)


def _offset(text: str) -> int:
    try:
        return int(text, 16 if text.lower().startswith("0x") else 10)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"needs a number such as 64 or 0x40, but got {text!r}"
        ) from None


def _rename(text: str) -> tuple[str, str]:
    pattern, sign, replacement = text.rpartition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"needs the form REGEX=NEW, but got {text!r}")
    return pattern, replacement
