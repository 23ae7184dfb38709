"""Decides which arguments of NumPy's functions the engine can take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.arguments import is_instance
from ulpcheck._base.formats import type_of
from ulpcheck._base.tensors import InMemory
from ulpcheck._inputs.arrays import as_tensor


def as_engine_arrays(first: Any, second: Any) -> tuple[NDArray[Any], NDArray[Any]] | None:
    x, y = _as_array(first), _as_array(second)
    return None if x is None or y is None else (x, y)


def _as_array(value: Any) -> NDArray[Any] | None:
    if type(value) is not np.ndarray:
        # Duck arrays (with units, labels or lazy evaluation) override NumPy's functions.
        dispatches = any(hasattr(type(value), f"__array_{x}__") for x in ("function", "ufunc"))
        if dispatches and not isinstance(value, np.ndarray | np.generic):
            return None
        try:
            is_torch = is_instance(value, "torch", "Tensor")
            value = _from_torch(value) if is_torch else np.asanyarray(value)
        except (TypeError, ValueError, RuntimeError):
            return None  # Fall back to NumPy, which raises the error that a caller expects.
        # Other subclasses, such as masked arrays, may redefine comparison.
        if type(value) not in (np.ndarray, np.memmap, np.matrix):
            return None
    return np.asarray(value) if type_of(value.dtype) else None


def _from_torch(value: Any) -> NDArray[Any]:
    tensor = as_tensor("a tensor", value)
    if tensor.type.storage.name != tensor.type.name:  # NumPy lacks bfloat16 and float8.
        return tensor.in_memory().values().astype(np.float32)
    if value.requires_grad or not isinstance(tensor, InMemory):
        raise TypeError("NumPy refuses it")
    return tensor.array
