"""Parses the command line, and turns every outcome into an exit code."""

import argparse
import io
import sys
import traceback
from collections.abc import Sequence

from ulpcheck import __version__
from ulpcheck._cli import compare
from ulpcheck._cli.output import plain

PASSED, DIFFERENT, COULD_NOT_COMPARE, INTERRUPTED = 0, 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="ulpcheck", description="Check a tensor against its reference.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"ulpcheck {__version__}")
    compare.add_command(parser.add_subparsers(required=True, metavar="COMMAND"))
    arguments = parser.parse_args(argv)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return PASSED if arguments.run(arguments) else DIFFERENT
    except (OSError, TypeError, ValueError) as error:
        print(f"ulpcheck: {plain(str(error))}", file=sys.stderr)
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:  # Python would exit with 1, which here means that the tensors differ.
        traceback.print_exc()
    return COULD_NOT_COMPARE
