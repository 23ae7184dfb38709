"""Decides which arguments of NumPy's functions the engine can take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.formats import type_of
from ulpcheck._inputs.arrays import as_tensor
from ulpcheck._inputs.frameworks import is_instance


def as_engine_arrays(first: Any, second: Any) -> tuple[NDArray[Any], NDArray[Any]] | None:
    x, y = _as_array(first), _as_array(second)
    return None if x is None or y is None else (x, y)


def _as_array(value: Any) -> NDArray[Any] | None:
    if type(value) is not np.ndarray:
        try:
            value = np.asanyarray(value)
        except (TypeError, ValueError, RuntimeError):
            # NumPy refuses torch's bfloat16 and float8. It raises the right error for the rest.
            if not is_instance(value, "torch", "Tensor") or value.element_size() > 2:
                return None
            value = as_tensor("a tensor", value).in_memory().values().astype(np.float32)
        # A subclass may give its own meaning to a comparison, as masks and units do.
        if type(value) not in (np.ndarray, np.memmap, np.matrix):
            return None
    return np.asarray(value) if type_of(value.dtype) else None
