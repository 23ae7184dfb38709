"""``ulpcheck compare``."""

from __future__ import annotations

import argparse
import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ulpcheck._api.pairs import Settings, summarise
from ulpcheck._base.formats import TYPES, type_if_named
from ulpcheck._base.progress import progress_bar
from ulpcheck._base.words import plain
from ulpcheck._cli.exit_codes import DIFFERENT, PASSED
from ulpcheck._cli.file_flags import add_file_flags, pairing_from
from ulpcheck._cli.junit import Case, to_junit
from ulpcheck._cli.output import (
    check_outputs,
    print_verdicts,
    replacing_stale_results,
    write_json,
    write_to,
)
from ulpcheck._cli.rule_file import read_rule_file
from ulpcheck._cli.rule_flags import add_rule_flags, settings_from
from ulpcheck._cli.scheduler import using_scheduler
from ulpcheck._engine.host import progress
from ulpcheck._engine.job import Job
from ulpcheck._files.contents import Hint, Loose, Options, settled
from ulpcheck._files.folder import open_many, open_only
from ulpcheck._files.source import recording_files
from ulpcheck._html.page import PageBuilder
from ulpcheck._inputs.pairing import Pairing
from ulpcheck._results.report import Report
from ulpcheck._results.summary import Summary, only_report

_DESCRIPTION = """\
Compare tensors with their references. Each side is a folder or a file: .npy, .npz, safetensors or
its index, a PyTorch checkpoint, an ONNX tensor or model, a raw dump, CSV or text, or a $readmemh
dump.
"""
_EPILOG = """\
examples:
  ulpcheck compare out.npy ref.npy --ulp 0.5
  ulpcheck compare out.bin ref.npy --dtype bfloat16 --rule 'Ulp(2) | Within(1e-3)'
  ulpcheck compare converted/ model.safetensors --exclude '*.position_ids' --html report.html
  ulpcheck compare dumps/ golden/ --rules rules.toml --permute 0,3,1,2 --junit results.xml

exit code: 0 for a pass, 1 if values, shapes or names differ, 2 if they could not be compared
"""


def add_command(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser(
        "compare",
        help="compare files or folders of tensors",
        usage="%(prog)s ACTUAL EXPECTED [options]",
        description=_DESCRIPTION,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(run=run)
    add_rule_flags(parser)
    add_file_flags(parser)
    add = parser.add_argument_group("many tensors").add_argument
    add("--rules", type=Path, metavar="FILE", help="rules by name pattern, in TOML")
    add("--allow-missing", action="store_true", help="pass although ACTUAL lacks names")
    add("--allow-unexpected", action="store_true", help="pass although EXPECTED lacks names")
    add = parser.add_argument_group("output", "A FILE of - is standard output.").add_argument
    add("--json", metavar="FILE", help="write the reports as JSON")
    add("--junit", metavar="FILE", help="write them as JUnit XML")
    add("--html", metavar="FILE", help="write a page with maps and plots of the errors")
    add("--all", action="store_true", help="list every tensor, and not only the closest passes")
    add("--no-diagnose", dest="diagnose", action="store_false", help="do not look for causes")
    add = parser.add_argument_group("speed").add_argument
    add("--threads", type=int, metavar="N", help="the most threads to use")
    add("--scheduler", metavar="ADDRESS", help="spread the work over a Dask cluster")


def run(arguments: argparse.Namespace) -> int:
    outputs = {f"--{name}": vars(arguments)[name] for name in ("json", "junit", "html")}
    title = plain(f"{arguments.actual} against {arguments.expected}")
    with (
        recording_files() as inputs,
        replacing_stale_results(outputs, inputs, "ulpcheck compare", title),
    ):
        inputs.update((arguments.actual, arguments.expected))
        named, flags = type_if_named(arguments.dtype), vars(arguments)
        open_tensor = functools.partial(_open, arguments)
        common = settings_from(
            flags, open_tensor, Settings(dtype=named, threads=arguments.threads), {}
        )
        by_pattern = (
            read_rule_file(arguments.rules, open_tensor, common, flags) if arguments.rules else {}
        )
        pairing = pairing_from(arguments)
        check_outputs(outputs, inputs)
        page = PageBuilder(title, len(pairing.pairs)) if arguments.html else None
        with using_scheduler(arguments.scheduler):
            summary = _compare(arguments, pairing, common, by_pattern, page)

    if "-" not in outputs.values():
        report = only_report(summary)
        text = summary.to_text(all_tensors=arguments.all) if report is None else str(report)
        lines = [text, *map(plain, summary.notes if report is not None else ())]
        print_verdicts("\n".join([title, *lines]))
    if arguments.json:
        write_json(arguments.json, summary.to_dict())
    if arguments.junit:
        cases = list(_cases(summary, arguments, title))
        write_to("--junit", arguments.junit, to_junit("ulpcheck compare", cases))
    if page:
        write_to("--html", arguments.html, page.finish(summary))
    return PASSED if summary.passed else DIFFERENT


def _open(
    arguments: argparse.Namespace, name: str, is_mask: bool = False, may_be_many: bool = False
) -> Any:
    """Open a bounds, baseline or mask file. A dump takes --shape and (masks aside) --dtype."""
    named = type_if_named(arguments.dtype)
    is_typed = named is not None and named.format.is_float and not is_mask
    options = Options(dtype=named if is_typed else None, rounds_text=False)
    if may_be_many and (many := open_many("the file", Path(name), options)):
        return many
    entry = open_only("the file", Path(name), options)
    has_shape = isinstance(entry, Loose) and arguments.shape and not arguments.permute
    hint = Hint(tuple(arguments.shape), TYPES["bool"]) if has_shape else None
    return settled(entry, hint)


def _compare(
    arguments: argparse.Namespace,
    pairing: Pairing,
    common: Settings,
    by_pattern: dict[str, Settings],
    page: PageBuilder | None,
) -> Summary:
    sizes = {name: math.prod(getattr(pair[0], "shape", ())) for name, pair in pairing.pairs.items()}
    total, finished, done = sum(sizes.values()), 0, 0

    def on_piece(elements: int) -> None:
        nonlocal done
        done += elements
        show(min(done, total))

    def on_tensor(name: str, job: Job | None, report: Report) -> None:
        nonlocal done, finished
        if page:
            page.add(name, job, report)
        done = finished = finished + sizes[name]
        show(done)

    with progress_bar(total, "elements") as show:
        token = progress.set(on_piece)
        try:
            return summarise(
                pairing,
                common,
                by_pattern,
                allow_missing=arguments.allow_missing,
                allow_unexpected=arguments.allow_unexpected,
                diagnose=arguments.diagnose,
                listener=on_tensor,
            )
        finally:
            progress.reset(token)


def _cases(summary: Summary, arguments: argparse.Namespace, group: str) -> Iterator[Case]:
    """``group`` names both paths, because CI services drop test cases with duplicate names."""
    for name, report in summary.reports.items():
        yield Case(group, name, "passed" if report.passed else "failed", str(report))
    for names, is_allowed, text in (
        (summary.missing, arguments.allow_missing, "missing: only EXPECTED has it"),
        (summary.unexpected, arguments.allow_unexpected, "unexpected: only ACTUAL has it"),
    ):
        status = "skipped" if is_allowed and summary.reports else "failed"
        yield from (Case(group, name, status, text) for name in names)
    yield from (Case(group, note, "skipped", note) for note in summary.notes)
