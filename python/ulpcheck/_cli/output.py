"""Writes to terminals and files without harm."""

import json
import os
import secrets
from collections.abc import Iterable
from pathlib import Path


def plain(text: str) -> str:
    """One line, with control characters escaped, so that a file's name cannot drive a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def refuse_to_overwrite(flag: str, output: Path, inputs: Iterable[Path]) -> None:
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{flag} {output} is one of the inputs; name another file")


def write_json(destination: str, document: object) -> None:
    write_to("--json", destination, json.dumps(document, indent=2, allow_nan=False))


def write_to(flag: str, destination: str, text: str) -> None:
    if destination == "-":
        print(text)
        return
    try:
        _write_whole(Path(destination), text + "\n")
    except OSError as error:
        raise OSError(f"{flag} {destination} cannot be written: {error.strerror}") from error


def _write_whole(path: Path, text: str) -> None:
    """Leave either the old file or the whole new one."""
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        path.write_text(text, encoding="utf-8")
        return
    target = path.resolve()
    draft = target.with_name(f".ulpcheck-{secrets.token_hex(8)}")
    try:
        draft.write_text(text, encoding="utf-8")
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
