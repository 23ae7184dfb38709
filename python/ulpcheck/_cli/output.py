"""Writes results to the terminal and to files, and refuses to overwrite an input."""

import contextlib
import html
import json
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from ulpcheck._base.saving import save_text
from ulpcheck._base.words import plain
from ulpcheck._cli.junit import Case, to_junit
from ulpcheck._files.recognise import holds_tensors
from ulpcheck._files.source import File
from ulpcheck._results.summary import Summary

_COLOURS = {"PASS": 32, "pass": 32, "FAIL": 31}


def print_verdicts(text: str) -> None:
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        text = re.sub(
            r"(?m)^(PASS|pass|FAIL)\b", lambda x: f"\x1b[1;{_COLOURS[x[0]]}m{x[0]}\x1b[0m", text
        )
    with _ignoring_broken_pipe():
        print(text, flush=True)


@contextlib.contextmanager
def _ignoring_broken_pipe() -> Iterator[None]:
    """``head`` may close the pipe early; the output files and exit code must not be lost."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def check_outputs(outputs: Mapping[str, str | None], inputs: Collection[Path]) -> None:
    """Validate the output paths up front, so that a long run does not end in a refusal."""
    taken: dict[str, str] = {}
    for flag, name in outputs.items():
        if name is None:
            continue
        path, real = Path(name), os.path.realpath(name)
        if real != os.devnull and (other := taken.setdefault(real, flag)) != flag:
            raise ValueError(f"{other} and {flag} both go to {name}; name another file")
        if name == "-":
            continue
        if os.path.isdir(path) or not os.path.isdir(path.parent) or os.path.islink(real):
            raise ValueError(
                f"{flag} {name} cannot be written; name a file in a folder that exists"
            )
        if os.path.isfile(path) and (what := _what_would_be_lost(File(flag, path), inputs)):
            raise ValueError(f"{flag} {name} is {what}; name another file")


def _is_result(file: File) -> bool:
    """True for an earlier JSON, JUnit or HTML result, or a blank file: safe to overwrite."""
    start = rb'{\s+"version": \d+,\s+"passed"|<\?xml[^>]*>\s*<testsuites|<!doctype html>|\s*\Z'
    return bool(re.match(start, file.read(0, 200)))


def _what_would_be_lost(file: File, inputs: Collection[Path]) -> str | None:
    if any(os.path.exists(x) and file.path.samefile(x) for x in inputs):
        return "one of the inputs"
    if not os.access(file.path, os.R_OK) or _is_result(file):
        return None
    folders = {*file.path.parents, *Path(os.path.realpath(file.path)).parents}
    if any(os.path.isdir(x) and any(map(x.samefile, folders)) for x in inputs):
        return "one of the inputs"
    return "a file of tensors" if holds_tensors(file) else None


@contextlib.contextmanager
def replacing_stale_results(
    outputs: Mapping[str, str | None], inputs: Collection[Path], command: str, title: str
) -> Iterator[None]:
    """On an error, overwrite earlier result files, so that CI cannot pick up a stale pass."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        cause = plain(str(error)) if isinstance(error, Exception) else "the run was interrupted"
        message = f"Could not compare: {cause}"
        failed = Summary(passed=False, reports={}, notes=[message]).to_dict()
        texts = {
            "--junit": to_junit(command, [Case(title, "could not compare", "error", message)]),
            "--json": json.dumps(failed, indent=2),
            "--html": f'<!doctype html>\n<meta charset="utf-8">\n<p>{html.escape(message)}</p>',
        }
        for flag, name in outputs.items():
            with contextlib.suppress(OSError, ValueError):
                if name not in (None, "-") and (flag == "--junit" or os.path.isfile(name)):
                    check_outputs({flag: name}, inputs)
                    # The error may have come before every input was known.
                    if not os.path.isfile(name) or _is_result(File(flag, Path(name))):
                        write_to(flag, name, texts[flag])
        raise


def write_json(destination: str, document: object) -> None:
    write_to("--json", destination, json.dumps(document, indent=2, allow_nan=False))


def write_to(flag: str, destination: str, text: str) -> None:
    if destination == "-":  # Every output format is UTF-8, whatever the terminal's encoding.
        with _ignoring_broken_pipe():
            sys.stdout.flush()
            sys.stdout.buffer.write(f"{text}\n".encode())
            sys.stdout.flush()
        return
    try:
        save_text(Path(destination), text + "\n")
    except OSError as error:
        raise OSError(f"{flag} {destination} cannot be written: {error.strerror}") from error
