"""``ulpcheck config``."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from ulpcheck import _core
from ulpcheck._cli.exit_codes import PASSED

_SUFFIX = "dylib" if sys.platform == "darwin" else "so"
# cmake/install.cmake installs these paths beside the extension module.
_PLACES = {
    "--include-dir": ("include", "the folder of ulpcheck.h"),
    "--library": (f"lib/libulpcheck.{_SUFFIX}", "the library"),
    "--cmake-dir": ("lib/cmake/ulpcheck", "the value for ulpcheck_DIR"),
}


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    summary = "print where the C library is installed"
    parser = commands.add_parser("config", help=summary, description=summary, allow_abbrev=False)
    parser.set_defaults(run=run)
    choice = parser.add_mutually_exclusive_group(required=True)
    for flag, (place, what) in _PLACES.items():
        choice.add_argument(flag, dest="place", action="store_const", const=place, help=what)


def run(arguments: argparse.Namespace) -> int:
    print(Path(_core.__file__).parent / arguments.place)
    return PASSED
