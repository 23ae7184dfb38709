"""Finds the tensors in nested mappings and sequences, and gives each a dotted name."""

import dataclasses
import numbers
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ulpcheck._base.tensors import Tensor


def flatten(argument: str, tree: Any, other: Any = None) -> dict[str, Any]:
    """The non-None leaves by dotted name. A sequence opposite a tensor in ``other`` is one leaf."""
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
    branches = _branches(tree, other)
    if branches is None or (isinstance(tree, Sequence) and _is_tensor(other)):
        if tree is not None:
            yield name, tree
        return
    facing = dict(_branches(other, tree) or ())
    for key, branch in branches:
        yield from _leaves(f"{name}.{key}" if name else str(key), branch, facing.get(key))


def _is_tensor(tree: Any) -> bool:
    if isinstance(tree, Mapping):
        return False
    kind = type(tree)  # Ask the class: an instance's __getattr__ may answer to any name.
    is_array = hasattr(kind, "__array__") or hasattr(kind, "__dlpack__") or isinstance(tree, Tensor)
    return is_array or (hasattr(kind, "shape") and not hasattr(kind, "_fields"))


def _branches(tree: Any, other: Any) -> list[tuple[Any, Any]] | None:
    if isinstance(tree, (Tensor, str, bytes, bytearray, memoryview)):
        return None
    if isinstance(tree, Mapping):
        return list(tree.items())
    if hasattr(type(tree), "__array__"):  # Before dataclasses, as a Zarr array is one.
        return None
    if hasattr(type(tree), "members") and hasattr(tree, "store"):  # A Zarr group, also a dataclass.
        return sorted(tree.members(), key=lambda member: member[0])
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        return [(field.name, getattr(tree, field.name)) for field in dataclasses.fields(tree)]
    if isinstance(tree, types.SimpleNamespace):
        return list(vars(tree).items())
    if _is_cache(tree):
        return [(key, value) for key, value in vars(tree).items() if _has_tensors(value)]
    if isinstance(tree, tuple) and (names := _field_names(tree, other)):
        return list(zip(names, tree, strict=True))
    if isinstance(tree, Sequence) and _shape_of_numbers(tree) is None:
        return list(enumerate(tree))
    return None


def _field_names(tree: tuple[Any, ...], other: Any) -> Sequence[str] | None:
    """The fields of a namedtuple or torch.return_types. None if ``other`` goes by position."""
    if hasattr(tree, "_fields"):
        is_numbered = type(other) in (list, tuple) and _shape_of_numbers(other) is None
        return None if is_numbered else tuple(tree._fields)
    names: Sequence[str] = getattr(tree, "__match_args__", ())
    if len(names) != len(tree) or (isinstance(other, Sequence) and not hasattr(other, "_fields")):
        return None
    is_numbered = isinstance(other, Mapping) and any(str(key).isdigit() for key in other)
    return None if is_numbered else names


def _is_cache(tree: Any) -> bool:
    """True for a transformers key-value cache, or one layer of it."""
    return any(
        base.__module__.startswith("transformers.") and "Cache" in base.__name__
        for base in type(tree).__mro__
    )


def _has_tensors(tree: Any) -> bool:
    """Tells a cache's tensors from its settings, which are not model outputs."""
    if _is_cache(tree):
        return True
    if isinstance(tree, Mapping | list | tuple):
        return any(map(_has_tensors, tree.values() if isinstance(tree, Mapping) else tree))
    return _is_tensor(tree)


def _shape_of_numbers(tree: Any) -> tuple[int, ...] | None:
    """The shape of a number or of a rectangular nested sequence of numbers, else None."""
    if isinstance(tree, numbers.Number | np.generic) and not isinstance(tree, str | bytes):
        return ()
    if not isinstance(tree, Sequence) or isinstance(tree, str | bytes) or not tree:
        return None
    shapes = map(_shape_of_numbers, tree)
    first = next(shapes)
    if first is None or any(shape != first for shape in shapes):
        return None
    return len(tree), *first
