"""Writes to terminals and files without harm."""

import json
import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from ulpcheck._base.saving import save_text

_COLOURS = {"PASS": 32, "pass": 32, "FAIL": 31}


def print_verdicts(text: str) -> None:
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        text = re.sub(
            r"(?m)^(PASS|pass|FAIL)\b", lambda x: f"\x1b[1;{_COLOURS[x[0]]}m{x[0]}\x1b[0m", text
        )
    print(text)


def check_outputs(outputs: Mapping[str, str | None], inputs: Iterable[Path]) -> None:
    """Before any work is done, so that a long run does not end in a refusal."""
    taken: dict[Path, str] = {}
    for flag, name in outputs.items():
        if name is None:
            continue
        path = Path(name)
        if other := taken.get(path.resolve()):
            raise ValueError(f"{other} and {flag} both go to {name}; name another file")
        taken[path.resolve()] = flag
        if name == "-":
            continue
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(
                f"{flag} {name} cannot be written; name a file in a folder that exists"
            )
        if path.exists() and any(map(path.samefile, inputs)):
            raise ValueError(f"{flag} {name} is one of the inputs; name another file")


def write_json(destination: str, document: object) -> None:
    write_to("--json", destination, json.dumps(document, indent=2, allow_nan=False))


def write_to(flag: str, destination: str, text: str) -> None:
    if destination == "-":
        print(text)
        return
    try:
        save_text(Path(destination), text + "\n")
    except OSError as error:
        raise OSError(f"{flag} {destination} cannot be written: {error.strerror}") from error
