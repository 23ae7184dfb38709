"""Makes a function of arrays from a ``ctypes`` function of scalars. The loop is in the core."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._sweep import native

# The integers carry the bits of a narrow float.
C_TYPES: dict[str, Any] = {
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "uint16_t": ctypes.c_uint16,
    "uint8_t": ctypes.c_uint8,
}
_CHOICES = "c_float or c_double, or c_uint16 or c_uint8 for the bits of a narrower float"


class Stopped(Exception):
    """Ends a thread's batch, because another thread has failed or was interrupted."""


def is_c_function(function: object) -> bool:
    return isinstance(function, ctypes._CFuncPtr)  # type: ignore[attr-defined]


def _names(types: Sequence[Any]) -> str:
    return ", ".join(getattr(x, "__name__", repr(x)) for x in types)


class CFunction:
    def __init__(self, role: str, function: Any, arity: int) -> None:
        takes, returns = function.argtypes, function.restype
        if not takes:
            raise TypeError(f"{role} is a C function, so set its argtypes and restype: {_CHOICES}")
        if len(takes) != arity:
            raise ValueError(f"arity is {arity}, but the argtypes of {role} are ({_names(takes)})")
        if takes[0] not in C_TYPES.values() or len(set(takes)) > 1:
            raise TypeError(
                f"the argtypes of {role} are ({_names(takes)}), but must be of one type: {_CHOICES}"
            )
        if returns not in C_TYPES.values():
            raise TypeError(f"the restype of {role} is {_names([returns])}; set it to {_CHOICES}")
        if not (address := ctypes.cast(function, ctypes.c_void_p).value):
            raise ValueError(f"{role} is a null pointer")
        if native.is_data(address):
            raise ValueError(f"{role} is a variable of its library, and not a function")
        self.takes, self.returns = np.dtype(takes[0]), np.dtype(returns)
        self.stop = threading.Event()
        self._kept_alive = function
        self._loop = native.CFunction(address, self.takes.itemsize, self.returns.itemsize)

    def __call__(self, *arguments: NDArray[Any]) -> NDArray[Any]:
        results = np.empty(len(arguments[0]), self.returns)
        self._loop(arguments, results, self._poll)
        return results

    def _poll(self) -> None:
        if self.stop.is_set():
            raise Stopped
