"""Parses the command line, and turns every outcome into an exit code."""

import argparse
import io
import sys
import traceback
from collections.abc import Sequence

from ulpcheck import __version__
from ulpcheck._base.words import plain
from ulpcheck._cli import compare, config, suggest, sweep, tosa
from ulpcheck._cli.exit_codes import COULD_NOT_COMPARE, INTERRUPTED


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="ulpcheck", description="Check a tensor against its reference.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"ulpcheck {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in compare, suggest, sweep, tosa, config:
        command.add_command(commands)
    arguments = parser.parse_args(argv)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(arguments.run(arguments))
    except (ImportError, OSError, TypeError, ValueError) as error:
        print(f"ulpcheck: {plain(str(error))}", file=sys.stderr)
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:  # Python would exit with 1, which here means that the tensors differ.
        traceback.print_exc()
    return COULD_NOT_COMPARE
