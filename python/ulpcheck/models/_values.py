"""Finds and replaces the tensors within a call's arguments or result, caches included."""

import copy
import enum
import types
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch.utils.weak import WeakIdKeyDictionary

Tensor = torch.Tensor
Path = tuple[Any, ...]

_DEEPEST = 8
_PLAIN = frozenset({type(None), bool, int, float, str, torch.device, torch.Size})
_LEAVES = Tensor, torch.dtype


def map_tensors(change: Callable[[Path, Any], Any], value: Any, path: Path = ()) -> Any:
    """A copy in which ``change`` has replaced each tensor, and each dtype that an object holds.

    Containers and plain objects are copied, so a model that appends to a cache gets its own.
    """
    if type(value) in _PLAIN:
        return value
    if isinstance(value, _LEAVES):
        return change(path, value)
    if isinstance(value, tuple | list):
        entries = [map_tensors(change, x, (*path, at)) for at, x in enumerate(value)]
        return type(value)(*entries) if hasattr(value, "_fields") else type(value)(entries)
    if isinstance(value, Mapping):
        return {key: map_tensors(change, x, (*path, key)) for key, x in value.items()}
    if not _may_hold_tensors(value, path):
        return value
    twin = copy.copy(value)
    vars(twin).update(map_tensors(change, vars(value), path))
    return twin


def _may_hold_tensors(value: Any, path: Path) -> bool:
    is_setting = callable(value) or isinstance(value, enum.Enum | types.ModuleType)
    return hasattr(value, "__dict__") and not is_setting and len(path) <= _DEEPEST


def tensors_in(value: Any) -> dict[Path, Tensor]:
    """By the paths that :func:`map_tensors` gives them."""
    found: dict[Path, Tensor] = {}

    def visit(value: Any, path: Path) -> None:
        if isinstance(value, Tensor):
            found[path] = value
        elif isinstance(value, tuple | list | Mapping):
            for key, x in value.items() if isinstance(value, Mapping) else enumerate(value):
                if type(x) not in _PLAIN:
                    visit(x, (*path, key))
        elif _may_hold_tensors(value, path):
            visit(vars(value), path)

    visit(value, ())
    return found


def as_tensors(result: Any) -> Any:
    """A model's result with its numbers and NumPy arrays as tensors, so that they are judged."""
    if isinstance(result, int | float | np.ndarray | np.number):
        return torch.tensor(np.asarray(result))
    if isinstance(result, tuple | list):
        return [as_tensors(x) for x in result]
    return {k: as_tensors(x) for k, x in result.items()} if isinstance(result, Mapping) else result


def converted(
    value: Any, dtypes: Mapping[torch.dtype, torch.dtype], device: torch.device | None
) -> Any:
    """A copy for a model that may change its arguments."""

    def convert(path: Path, x: Any) -> Any:
        if isinstance(x, torch.dtype):
            return dtypes.get(x, x)
        return x.detach().to(device or x.device, dtypes.get(x.dtype, x.dtype), copy=True)

    return map_tensors(convert, value)


class Snapshots:
    """Copies tensors before anything can change them. An unchanged tensor is copied only once."""

    def __init__(self) -> None:
        self._copies = WeakIdKeyDictionary()

    def of(self, value: Any) -> Any:
        return map_tensors(self._copy, value)

    def _copy(self, path: Path, tensor: Any) -> Any:
        if not isinstance(tensor, Tensor):
            return tensor
        version, kept = self._copies.get(tensor, (None, None))  # type: ignore[no-untyped-call]
        if tensor.is_inference() or tensor._version != version:
            kept = tensor.detach().clone()
            self._copies[tensor] = None if tensor.is_inference() else tensor._version, kept
        return kept
