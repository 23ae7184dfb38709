"""Finds the function that a command line names, in Python or in a shared library."""

import ctypes
import importlib
import importlib.util
import operator
import os
import re
import sys
from typing import Any, NamedTuple

from ulpcheck._sweep.c_function import C_TYPES


class Signature(NamedTuple):
    returns: str
    takes: str
    arity: int


def read_signature(text: str) -> Signature:
    kind = "|".join(C_TYPES)
    if not (found := re.fullmatch(rf"({kind})\(({kind})(,\2)?\)", text.replace(" ", ""))):
        raise ValueError(
            f"--signature must be like 'float(float)' or 'double(double, double)', with the types "
            f"{', '.join(C_TYPES)}, but got {text!r}"
        )
    return Signature(found[1], found[2], 2 if found[3] else 1)


def load_function(role: str, text: str, signature: Signature | None) -> Any:
    """``signature`` is used only for a function in a shared library."""
    place, _, name = text.rpartition(":")
    if not (place and name):
        raise ValueError(
            f"{role} must be MODULE:NAME, FILE.py:NAME or LIBRARY.so:SYMBOL, but got {text!r}"
        )
    if re.search(r"\.(so(\.\d+)*|dylib)$", place):
        return _from_library(place, name, signature)
    is_file = place.endswith(".py")
    sys.path.insert(0, os.path.abspath(os.path.dirname(place) if is_file else "."))
    try:
        module = _load_file(place) if is_file else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        raise ValueError(f"{place} cannot be loaded: {type(error).__name__}: {error}") from error
    try:
        return operator.attrgetter(name)(module)
    except AttributeError:
        raise ValueError(f"{place} has no function {name}") from None


def _load_file(path: str) -> Any:
    spec = importlib.util.spec_from_file_location(f"_swept_{len(sys.modules)}", path)
    if not (spec and spec.loader):
        raise ImportError("it is not a Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _from_library(path: str, symbol: str, signature: Signature | None) -> Any:
    if signature is None:
        raise ValueError(
            "C has no usual type for this format, so give --signature: 'float(float)' for values, "
            "or 'uint16_t(uint16_t)' or 'uint8_t(uint8_t)' for their bits"
        )
    try:
        library = ctypes.CDLL(os.path.abspath(path) if os.path.isfile(path) else path)
    except OSError as error:
        raise OSError(f"{path} cannot be loaded: {error}") from None
    try:
        function = library[symbol]
    except AttributeError:
        raise ValueError(
            f'{path} has no symbol {symbol}; a function in C++ needs extern "C"'
        ) from None
    function.argtypes = [C_TYPES[signature.takes]] * signature.arity
    function.restype = C_TYPES[signature.returns]
    return function
