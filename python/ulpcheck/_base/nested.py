"""Finds the tensors in nested mappings and sequences, and gives each a dotted name."""

import dataclasses
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ulpcheck._base.tensors import InMemory, Piecewise


def flatten(argument: str, tree: Any, other: Any = None) -> dict[str, Any]:
    """The leaves, but for None. A sequence that faces a tensor in ``other`` is a leaf too."""
    leaves: dict[str, Any] = {}
    try:
        for name, leaf in _leaves("", tree, other):
            if name in leaves:
                raise ValueError(f"{argument} has two tensors named {name!r}; rename one")
            leaves[name] = leaf
    except RecursionError:
        raise ValueError(f"{argument} is nested too deeply, or contains itself") from None
    return leaves


def _leaves(name: str, tree: Any, other: Any) -> Iterator[tuple[str, Any]]:
    branches = _branches(tree)
    if branches is None or (isinstance(tree, Sequence) and hasattr(other, "shape")):
        if tree is not None:
            yield name, tree
        return
    facing = dict(_branches(other) or ())
    for key, branch in branches:
        yield from _leaves(f"{name}.{key}" if name else str(key), branch, facing.get(key))


def _branches(tree: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(tree, InMemory | Piecewise | str | bytes | bytearray | memoryview):
        return None
    if isinstance(tree, Mapping):
        return list(tree.items())
    if dataclasses.is_dataclass(tree):
        return [(field.name, getattr(tree, field.name)) for field in dataclasses.fields(tree)]
    if isinstance(tree, tuple) and hasattr(tree, "_fields"):
        return list(zip(tree._fields, tree, strict=True))
    if isinstance(tree, Sequence) and _shape_of_numbers(tree) is None:
        return list(enumerate(tree))
    return None


def _shape_of_numbers(tree: Any) -> tuple[int, ...] | None:
    """None unless it is a number, or even rows of numbers."""
    if isinstance(tree, numbers.Number | np.generic) and not isinstance(tree, str | bytes):
        return ()
    if not isinstance(tree, Sequence) or isinstance(tree, str | bytes) or not tree:
        return None
    shapes = map(_shape_of_numbers, tree)
    first = next(shapes)
    if first is None or any(shape != first for shape in shapes):
        return None
    return len(tree), *first
