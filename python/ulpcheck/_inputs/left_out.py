"""Decides, using both sides, whether entries and lines that a reader skipped can be ignored."""

from __future__ import annotations

import functools
from collections import Counter
from typing import Any

from ulpcheck._base.tensors import Tensor
from ulpcheck._files.contents import Unread
from ulpcheck._files.source import FileError


def with_spare_files(*sides: dict[str, Any]) -> list[dict[str, Any]]:
    """Read the optional files, which are compared only if both sides have them."""
    spare = [
        {name for name, x in side.items() if isinstance(x, Unread) and x.read} for side in sides
    ]
    shared = spare[0] & spare[1]
    return [
        {
            key: x
            for name, entry in side.items()
            for key, x in (entry.read() if name in shared else {name: entry}).items()
        }
        for side in sides
    ]


def take_unread(ours: dict[str, Any], theirs: dict[str, Any]) -> list[dict[str, Unread]]:
    """Remove and return each side's unread entries. Any that must fail the comparison stay."""

    def must_fail(entry: Unread, facing: Any) -> bool:
        if facing is None:
            return bool(entry.digest) and not entry.is_file
        if not isinstance(facing, Unread):
            if isinstance(facing, str) and not entry.digest:  # Unread opposite a string.
                return False
            raise FileError(entry.reason)
        if entry.digest and facing.digest:
            return bool(digest(entry) != digest(facing))
        return bool(entry.digest or facing.digest)

    digest = functools.cache(lambda entry: entry.digest())
    taken = [
        {x: y for x, y in side.items() if isinstance(y, Unread) and not must_fail(y, other.get(x))}
        for side, other in ((ours, theirs), (theirs, ours))
    ]
    for name in taken[0] | taken[1]:
        ours.pop(name, None)
        theirs.pop(name, None)
    return taken


def confirm_skipped_lines(actual: Tensor, expected: Tensor) -> None:
    """Raise if a skipped line of text could be data, unless the other side confirms it is not.

    It confirms that by skipping the same line, or by having the same shape with no skipped lines.
    """
    ours, theirs = (getattr(side, "skipped", ()) for side in (actual, expected))
    if not (ours or theirs) or (actual.shape == expected.shape and not (ours and theirs)):
        return
    counts = [Counter(line[:2] for line in lines) for lines in (ours, theirs)]
    for line in (*ours, *theirs):
        if counts[0][line[:2]] != counts[1][line[:2]]:
            raise FileError(
                f"{line.where} {line.text[:60]!r}, which could be data, and the other side does "
                "not show that it is none; remove it, make it a comment, or write its numbers"
            )
