"""Finds the tensors of both sides, and matches them by name."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ulpcheck._base.arguments import dimensions, shown
from ulpcheck._base.formats import ElementType
from ulpcheck._base.nested import flatten
from ulpcheck._base.patterns import Patterns
from ulpcheck._files.contents import (
    Contents,
    Hint,
    Loose,
    Options,
    Unread,
    may_hold_weights,
    notes_on_unread,
    settled,
)
from ulpcheck._files.folder import open_only, open_path
from ulpcheck._files.source import FileError
from ulpcheck._inputs.arrays import as_tensor, mask_of
from ulpcheck._inputs.left_out import take_unread, with_spare_files


class Side(NamedTuple):
    label: str
    value: Any  # Nested tensors, or a path.
    options: Options

    @property
    def is_path(self) -> bool:
        return isinstance(self.value, str | os.PathLike)


class Selection(NamedTuple):
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    rename: Sequence[tuple[str, str]] = ()
    permute: Sequence[int] | None = None  # For each tensor of that rank.
    permute_by_name: Mapping[str, Sequence[int]] = {}


def read_selection(include: Any, exclude: Any, rename: Any, permute: Any) -> Selection:
    def patterns(name: str, given: Any) -> list[str]:
        is_many = isinstance(given, Iterable) and not isinstance(given, str)
        found = list(given) if is_many else [given]
        if not all(isinstance(pattern, str) for pattern in found):
            raise TypeError(f"{name} must be a pattern or a list of them, but got {shown(given)}")
        return found

    if not isinstance(rename, Mapping | None):
        raise TypeError(f"rename must map regular expressions to names, but got {shown(rename)}")
    renames = rename or {}
    by_name = permute if isinstance(permute, Mapping) else {}
    return Selection(
        patterns("include", include),
        patterns("exclude", exclude),
        list(zip(patterns("rename", renames), patterns("rename", renames.values()), strict=True)),
        None if permute is None or permute is by_name else _axis_order(permute),
        dict(zip(patterns("permute", by_name), map(_axis_order, by_name.values()), strict=True)),
    )


def _axis_order(given: Any) -> tuple[int, ...]:
    axes = dimensions("permute", given)
    if sorted(axes) != list(range(len(axes))):
        raise ValueError(
            f"permute must have each axis from 0 once, as 0,3,1,2 does, but got {axes}"
        )
    return axes


class Pairing(NamedTuple):
    pairs: dict[str, tuple[Any, Any]]  # Two Unread entries are a pair only if they differ.
    missing: list[str]
    unexpected: list[str]
    notes: list[str]
    harmless: list[str]  # The notes that need no warning.
    digits: dict[str, int]  # Significant digits printed, for pairs read from text.
    is_ordered: bool = True  # False if the pairs are merely sorted by name.

    def to_compare(self) -> Iterator[tuple[str, Any, Any]]:
        """Yield (name, actual, expected), skipping pairs of equal strings."""
        for name, (actual, expected) in self.pairs.items():
            if not (isinstance(actual, str) and isinstance(expected, str) and actual == expected):
                yield name, actual, expected


def pair_up(actual: Side, expected: Side, selection: Selection) -> Pairing:
    include, exclude = Patterns(selection.include), Patterns(selection.exclude)
    found, wanted = _contents(actual, expected, exclude), _contents(expected, actual, exclude)
    all_ours, all_theirs = with_spare_files(found.tensors, wanted.tensors)
    all_ours, notes = _renamed(all_ours, selection.rename)

    def selected(entries: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: entry
            for name, entry in entries.items()
            if (include.match(name) or not include) & (not exclude.match(name))
        }

    ours, theirs = selected(all_ours), selected(all_theirs)
    harmless: list[str] = []
    for side, unread in zip((actual, expected), take_unread(ours, theirs), strict=True):
        notes += (left_out := notes_on_unread(side.value, unread))
        harmless += [] if may_hold_weights(unread) else left_out
    if not ours and not theirs and (include or exclude):
        raise ValueError("include and exclude leave no tensor to compare; check the patterns")

    if actual.is_path or expected.is_path:
        our_name, their_name = _only_name(found, all_ours), _only_name(wanted, all_theirs)
        # Pair a single unnamed tensor with the only one selected on the other side.
        if found.is_nameless and len(theirs) == 1 and not exclude.match(our_name or ""):
            ours = dict.fromkeys(theirs, all_ours[our_name or ""])
        elif wanted.is_nameless and len(ours) == 1 and not exclude.match(their_name or ""):
            theirs = dict.fromkeys(ours, all_theirs[their_name or ""])
        elif our_name != their_name and [our_name] == list(ours) and [their_name] == list(theirs):
            notes.append(f"{our_name!r} was compared with {their_name!r}, as each is the only one.")
            ours = dict(zip(theirs, ours.values(), strict=True))
    pairs = {name: (ours[name], value) for name, value in theirs.items() if name in ours}
    permuted, shaped = Patterns(selection.permute_by_name), {}
    for name, pair in pairs.items():
        pattern = permuted.first(name)
        axes = selection.permute if pattern is None else selection.permute_by_name[pattern]
        shaped[name] = _shape_pair(*pair, named=actual.options.dtype, axes=axes)
        if pattern is not None and len(shape := getattr(shaped[name][0], "shape", ())) != len(
            axes or ()
        ):
            raise ValueError(
                f"permute gives {name!r} the axes {axes}, but its shape is {tuple(shape)}"
            )
    notes += permuted.notes_on_unused()
    if selection.permute is not None and pairs:
        ranks = {len(getattr(pair[0], "shape", ())) for pair in shaped.values()}
        if len(selection.permute) not in ranks:
            raise ValueError(f"permute has {len(selection.permute)} axes, but no tensor does")
    return Pairing(
        shaped,
        [name for name in theirs if name not in ours],
        [name for name in ours if name not in theirs],
        list(dict.fromkeys([*notes, *include.notes_on_unused(), *exclude.notes_on_unused()])),
        harmless,
        {
            name: min(digits)
            for name, pair in pairs.items()
            if (digits := [x.digits for x in pair if isinstance(x, Loose) and x.digits])
        },
        wanted.is_ordered,
    )


def _only_name(contents: Contents, entries: Mapping[str, Any]) -> str | None:
    """The name of a side's only tensor, before selection. None unless it has exactly one."""
    names = [name for name, entry in entries.items() if not isinstance(entry, Unread)]
    return names[0] if len(names) == 1 and not contents.excluded else None


def only_pair(actual: Any, expected: Any, named: ElementType | None) -> tuple[Any, Any]:
    """The two tensors of a single comparison, where either argument may be a file's path."""
    entries = [
        open_only(side.label, Path(side.value), side.options) if side.is_path else side.value
        for side in sides_of(actual, expected, named)
    ]
    return _shape_pair(*entries, named=named)


def sides_of(actual: Any, expected: Any, named: ElementType | None) -> tuple[Side, Side]:
    return (
        Side("actual", actual, Options(dtype=named)),
        Side("expected", expected, Options(dtype=named, rounds_text=False)),
    )


def _shape_pair(
    actual: Any, expected: Any, *, named: ElementType | None, axes: Sequence[int] | None = None
) -> tuple[Any, Any]:
    """Give a dump the shape of the other side, and put the axes of ``actual`` in order."""
    if isinstance(actual, Unread) and isinstance(expected, Unread):
        return actual, expected
    if unread := next((side for side in (actual, expected) if isinstance(side, Unread)), None):
        raise FileError(unread.reason)
    is_printed = isinstance(expected, Loose) and expected.digits is not None
    if isinstance(actual, Loose) and isinstance(expected, Loose):
        if actual.has_rows and not expected.has_rows and not is_printed:
            actual = settled(actual)
        else:
            expected = settled(expected)
    if isinstance(actual, Loose):
        hint = _hint("expected", expected, named, is_printed)
        if hint and axes is not None and len(axes) == len(hint.shape):
            hint = hint._replace(shape=tuple(hint.shape[axis] for axis in np.argsort(axes)))
        actual = settled(actual, hint)
    if axes is not None and len(getattr(actual, "shape", ())) == len(axes):
        is_masked = mask_of(actual) is not None
        actual = (actual if is_masked else as_tensor("actual", actual, named)).transpose(axes)
    if isinstance(expected, Loose):
        expected = settled(expected, _hint("actual", actual, named))
    return actual, expected


def _hint(
    label: str, value: Any, named: ElementType | None, is_printed: bool = False
) -> Hint | None:
    if isinstance(value, int | float | complex | str):
        return None
    tensor = as_tensor(label, value, named)
    return Hint(tensor.shape, tensor.type, is_printed)


def _contents(side: Side, other: Side, exclude: Patterns) -> Contents:
    if not side.is_path:
        leaves = flatten(side.label, side.value, other.value)
        return Contents(leaves, is_ordered=True, is_nameless=list(leaves) == [""])
    faces_folder = other.is_path and os.path.isdir(other.value)
    return open_path(side.label, Path(side.value), side.options, exclude.match, faces_folder)


def _renamed(
    tensors: dict[str, Any], renames: Sequence[tuple[str, str]]
) -> tuple[dict[str, Any], list[str]]:
    """The renamed tensors, and a note for each pattern that matched no name."""
    renamed: dict[str, Any] = {}
    unused = dict(renames)
    for name, tensor in tensors.items():
        for pattern, replacement in () if getattr(tensor, "is_file", False) is True else renames:
            try:
                name, count = re.subn(pattern, replacement, name)
            except (re.error, IndexError) as error:
                raise ValueError(
                    f"rename {pattern!r} to {replacement!r} is invalid: {error}"
                ) from None
            if count:
                unused.pop(pattern, None)
        if name in renamed:
            raise ValueError(f"rename gives two tensors the name {name!r}; narrow the pattern")
        renamed[name] = tensor
    return renamed, [f"The pattern {pattern!r} renames no tensor." for pattern in unused]
