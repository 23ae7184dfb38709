"""Walks the nested arguments and results of a function."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any


def leaves_of(tree: Any) -> Iterator[Any]:
    if isinstance(tree, tuple | list | dict):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from leaves_of(branch)
    else:
        yield tree


def map_leaves(change: Callable[[Any], Any], tree: Any, *, plain: bool = False) -> Any:
    """With ``plain``, every kind of container is entered, and becomes a tuple or a dict."""
    kind = type(tree)
    if kind is tuple or kind is list or (plain and isinstance(tree, tuple | list)):
        changed = [map_leaves(change, x, plain=plain) for x in tree]
        return changed if kind is list and not plain else tuple(changed)
    if kind is dict or (plain and isinstance(tree, Mapping)):
        return {key: map_leaves(change, x, plain=plain) for key, x in tree.items()}
    if plain and dataclasses.is_dataclass(tree):
        return map_leaves(change, vars(tree), plain=True)
    return change(tree)
