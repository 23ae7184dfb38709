"""Writes results as JUnit XML."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from ulpcheck._base.words import plain

_TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}
_COUNTS = {"failed": "failures", "error": "errors", "skipped": "skipped"}


class Case(NamedTuple):
    group: str
    name: str
    status: str  # "passed", "failed", "error" or "skipped"
    text: str


def to_junit(suite_name: str, cases: Sequence[Case]) -> str:
    statuses = [case.status for case in cases]
    counts = {key: str(statuses.count(status)) for status, key in _COUNTS.items()}
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root, "testsuite", counts, name=suite_name, tests=str(len(cases))
    )
    seen: Counter[tuple[str, str]] = Counter()
    for group, name, status, text in cases:
        seen[key := (plain(group), plain(name))] += 1
        name += f" ({seen[key]})" * (seen[key] > 1)
        # XML cannot hold control characters, even escaped.
        lines = [plain(line) for line in text.split("\n")]
        case = ElementTree.SubElement(suite, "testcase", classname=plain(group), name=plain(name))
        attributes = {"message": lines[0]} if status in _TAGS else {}
        detail = ElementTree.SubElement(case, _TAGS.get(status, "system-out"), attributes)
        detail.text = "\n".join(lines)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode")
