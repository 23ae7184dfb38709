"""Finds the tensors of both sides, and matches them by name."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ulpcheck._base.arguments import dimensions, shown
from ulpcheck._base.formats import ElementType
from ulpcheck._base.nested import flatten
from ulpcheck._files import Contents, Hint, Loose, Options, open_only, open_path, settled
from ulpcheck._inputs.arrays import as_tensor, as_unmasked_tensor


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
    permute: Sequence[int] | None = None

    def excludes(self, name: str) -> bool:
        return any(matches(name, pattern) for pattern in self.exclude)

    def of(self, tensors: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: tensor
            for name, tensor in tensors.items()
            if any(matches(name, x) for x in self.include or "*") and not self.excludes(name)
        }


def read_selection(include: Any, exclude: Any, rename: Any, permute: Any) -> Selection:
    def patterns(name: str, given: Any) -> list[str]:
        found = (
            list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        )
        if not all(isinstance(pattern, str) for pattern in found):
            raise TypeError(f"{name} must be a pattern or a list of them, but got {shown(given)}")
        return found

    if not isinstance(rename, Mapping | None):
        raise TypeError(f"rename must map regular expressions to names, but got {shown(rename)}")
    renames = rename or {}
    axes = None if permute is None else dimensions("permute", permute)
    if axes is not None and sorted(axes) != list(range(len(axes))):
        raise ValueError(
            f"permute must have each axis from 0 once, as 0,3,1,2 does, but got {axes}"
        )
    return Selection(
        patterns("include", include),
        patterns("exclude", exclude),
        list(zip(patterns("rename", renames), patterns("rename", renames.values()), strict=True)),
        axes,
    )


class Pairing(NamedTuple):
    pairs: dict[str, tuple[Any, Any]]
    missing: list[str]
    unexpected: list[str]
    notes: list[str]
    digits: dict[str, int]  # To how many a pair was printed, if it comes from text.

    def to_compare(self) -> Iterator[tuple[str, Any, Any]]:
        """Each name and its two sides, but for labels that agree."""
        for name, (actual, expected) in self.pairs.items():
            if not (isinstance(actual, str) and isinstance(expected, str) and actual == expected):
                yield name, actual, expected


def matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatch.fnmatchcase(name, pattern)


def unused_patterns(patterns: Iterable[str], names: Iterable[str]) -> list[str]:
    """Notes on patterns that may be mistyped."""
    return [
        f"The pattern {pattern!r} matches no tensor."
        for pattern in patterns
        if not any(matches(name, pattern) for name in names)
    ]


def pair_up(actual: Side, expected: Side, selection: Selection) -> Pairing:
    found, wanted = _contents(actual, expected, selection), _contents(expected, actual, selection)
    all_ours, all_theirs = _renamed(found.tensors, selection.rename), wanted.tensors
    ours, theirs = selection.of(all_ours), selection.of(all_theirs)
    if not ours and not theirs and (selection.include or selection.exclude):
        raise ValueError("include and exclude leave no tensor to compare; check the patterns")

    if actual.is_path or expected.is_path:  # A lone tensor's name is only that of its file.
        if len(all_ours) == len(theirs) == 1:
            ours = dict(zip(theirs, all_ours.values(), strict=True))
        elif len(all_theirs) == len(ours) == 1:
            theirs = dict(zip(ours, all_theirs.values(), strict=True))
    pairs = {name: (ours[name], value) for name, value in theirs.items() if name in ours}
    shaped = {
        name: _shape_pair(*pair, named=actual.options.dtype, axes=selection.permute)
        for name, pair in pairs.items()
    }
    if selection.permute is not None and pairs:
        ranks = {len(getattr(pair[0], "shape", ())) for pair in shaped.values()}
        if len(selection.permute) not in ranks:
            raise ValueError(f"permute has {len(selection.permute)} axes, but no tensor does")
    return Pairing(
        shaped,
        [name for name in theirs if name not in ours],
        [name for name in ours if name not in theirs],
        [*found.notes, *wanted.notes, *unused_patterns(selection.include, all_ours | all_theirs)],
        {
            name: min(digits)
            for name, pair in pairs.items()
            if (digits := [x.digits for x in pair if isinstance(x, Loose) and x.digits])
        },
    )


def only_pair(actual: Any, expected: Any, named: ElementType | None) -> tuple[Any, Any]:
    """Either may be a file of one tensor."""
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
        actual = as_unmasked_tensor("actual", actual, named).transpose(axes)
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


def _contents(side: Side, other: Side, selection: Selection) -> Contents:
    if not side.is_path:
        return Contents(flatten(side.label, side.value, other.value))
    faces_folder = other.is_path and os.path.isdir(other.value)
    return open_path(side.label, Path(side.value), side.options, selection.excludes, faces_folder)


def _renamed(tensors: dict[str, Any], renames: Sequence[tuple[str, str]]) -> dict[str, Any]:
    renamed: dict[str, Any] = {}
    for name, tensor in tensors.items():
        for pattern, replacement in renames:
            try:
                name = re.sub(pattern, replacement, name)
            except (re.error, IndexError) as error:
                raise ValueError(
                    f"rename {pattern!r} to {replacement!r} is invalid: {error}"
                ) from None
        if name in renamed:
            raise ValueError(f"rename gives two tensors the name {name!r}; narrow the pattern")
        renamed[name] = tensor
    return renamed
