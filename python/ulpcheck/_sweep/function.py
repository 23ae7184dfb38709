"""Calls a user's function on a batch, and names the inputs on which it misbehaves."""

from __future__ import annotations

import functools
import importlib
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._base.arguments import shown
from ulpcheck._base.formats import TYPES, ElementType
from ulpcheck._base.tensors import InMemory
from ulpcheck._base.words import plain
from ulpcheck._inputs.arrays import as_unmasked_tensor
from ulpcheck._sweep.c_function import CFunction, Stopped, is_c_function
from ulpcheck._sweep.domain import Domain
from ulpcheck._sweep.native import Batch

Arrays = list[NDArray[Any]]


class Caller:
    """A function of arrays, with the checks on what it returns."""

    def __init__(
        self, role: str, call: Callable[..., Any], domain: Domain, raw_bits_are: ElementType | None
    ) -> None:
        self.role, self.domain = role, domain
        self._call, self._raw_bits_are = call, raw_bits_are
        self._known_types: dict[np.dtype[Any], ElementType] = {}  # They need no second check.

    def results(self, batch: Batch, arguments: Arrays, afresh: Callable[[], Arrays]) -> InMemory:
        """The results, contiguous. ``afresh`` makes the arguments again, to locate an error."""
        shape = arguments[0].shape
        try:
            returned = self._call(*arguments)
        except (Stopped, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            where = self.inputs_of(batch, *self._narrowed(afresh(), batch.size))
            cause = f"{type(error).__name__}: {error}"
            if "Tensor" in cause and "ndarray" in cause:
                cause += "; for a function of torch's tensors, pass library='torch'"
            raise ValueError(f"{self.role} failed for {where}, with {cause}") from error
        if type(returned) is np.ndarray and returned.shape == shape:
            known = self._known_types.get(returned.dtype)
            if known and returned.flags.carray:
                return InMemory(returned, known)
        return self._checked(batch, returned)

    def _checked(self, batch: Batch, returned: Any) -> InMemory:
        try:
            if not hasattr(returned, "shape"):
                raise TypeError(f"the result is {shown(returned)}, and not an array")
            tensor = as_unmasked_tensor("the result", returned, self._raw_bits_are).in_memory()
            if tensor.type.is_complex or not tensor.type.format.is_float:
                is_raw = tensor.type.name.startswith("uint") and self.role == "function"
                advice = "; if it holds their bits, name the format with output=" * is_raw
                raise TypeError(f"the result is {tensor.type.name}, and not real floats{advice}")
            if tensor.shape != (batch.size,):
                raise ValueError(f"the result has shape {tensor.shape}, and not ({batch.size},)")
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{self.role} was given {self.inputs_of(batch)}, but {error}") from None
        array = tensor.array
        if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
            if array is returned:
                self._known_types[array.dtype] = tensor.type
            return tensor
        return InMemory(np.array(array, array.dtype.newbyteorder("=")), tensor.type)

    def inputs_of(self, batch: Batch, begin: int = 0, end: int | None = None) -> str:
        end = end or batch.size
        first, last = (self.domain.in_words(batch.point(lane)) for lane in (begin, end - 1))
        name = self.domain.type.name
        if end - begin == 1:
            return f"the {name} input {first}"
        return f"the {end - begin:,} {name} inputs from {first} to {last}"

    def _narrowed(self, arguments: Arrays, count: int) -> tuple[int, int]:
        """Halves the lanes for as long as the function still raises on one half."""

        def raises(begin: int, end: int) -> bool:
            try:
                self._call(*(x[begin:end].copy() for x in arguments))
            except (Exception, SystemExit):
                return True
            return False

        begin, end = 0, count
        while end - begin > 1:
            middle = (begin + end) // 2
            if raises(begin, middle):
                end = middle
            elif raises(middle, end):
                begin = middle
            else:
                break
        return begin, end


class Function:
    """The function under test."""

    def __init__(
        self, name: str, caller: Caller, storage: np.dtype[Any], output: ElementType | None
    ):
        self.name, self.caller, self.output = name, caller, output
        self.stop: Callable[[], None] = lambda: None  # Cuts short the calls in other threads.
        self.is_in_c = False
        self._storage = storage

    def run(self, batch: Batch) -> tuple[InMemory, Arrays]:
        """Its results, and the inputs as float64."""
        codes = batch.codes(self._storage)
        # It gets views, so that it can change no more than the values.
        results = self.caller.results(
            batch, [x[:] for x in codes], lambda: batch.codes(self._storage)
        )
        if isinstance(values := batch.widen(codes), int):
            raise ValueError(
                "function wrote to its argument, first over "
                f"{self.caller.inputs_of(batch, values, values + 1)}; let it work on a copy"
            )
        return results, values


def function_under_test(
    function: Any, domain: Domain, library: str, output: ElementType | None
) -> Function:
    check_callable("function", function, domain.arity)
    tested, name = domain.type, name_of(function)
    if not is_c_function(function):
        if library == "torch":
            storage = np.dtype(f"i{tested.itemsize}")
            call = with_torch_tensors(function, tested.name.replace("tfloat", "float"))
        else:
            storage, call = _numpy_type(tested), function
        return Function(name, Caller("function", call, domain, output), storage, output)

    in_c = CFunction("function", function, domain.arity)
    if in_c.returns.kind == "u" and in_c.returns.itemsize == tested.itemsize:
        output = output or tested
    caller = Caller("function", _taking_codes(in_c, tested), domain, output)
    found = Function(name, caller, tested.storage, output)
    found.stop, found.is_in_c = in_c.stop.set, True
    return found


def check_callable(role: str, function: object, arity: int) -> None:
    if not callable(function):
        raise TypeError(f"{role} must be a function, but got {shown(function)}")
    if isinstance(function, np.ufunc) and function.nin != arity:
        raise ValueError(
            f"arity is {arity}, but {role} is {function.__name__}; pass arity={function.nin}"
        )


def name_of(function: object) -> str:
    name = getattr(function, "__name__", None)
    return plain(name[:200] if isinstance(name, str) else reprlib.repr(function))


def with_torch_tensors(function: Callable[..., Any], dtype: str) -> Callable[..., Any]:
    torch = importlib.import_module("torch")
    if not isinstance(kind := getattr(torch, dtype, None), torch.dtype):
        raise ValueError(f"torch has no type with one {dtype} in each element; use NumPy's arrays")
    return lambda *arrays: function(*(torch.from_numpy(x).view(kind) for x in arrays))


def _numpy_type(tested: ElementType) -> np.dtype[Any]:
    if tested.storage.kind == "f" or tested.name == "tfloat32":
        return np.dtype(f"f{tested.itemsize}")
    try:
        scalar: type[np.generic] = getattr(importlib.import_module("ml_dtypes"), tested.name)
        return np.dtype(scalar)
    except ImportError:
        raise ImportError(f"NumPy's arrays of {tested.name} need: pip install ml_dtypes") from None
    except AttributeError:
        raise ValueError(f"ml_dtypes has no {tested.name}, so only a C function takes it") from None


def _taking_codes(function: CFunction, tested: ElementType) -> Callable[..., Any]:
    """Passes the codes as they are, or as values of a wider float."""
    takes = function.takes
    if takes.itemsize == tested.itemsize:
        return function
    if takes.kind != "f" or not TYPES[takes.name].format.holds(tested.format):
        raise TypeError(f"dtype is {tested.name}, which a C argument of {takes.name} cannot hold")
    if tested.itemsize <= 2:
        table = _core.in_default_fp_mode(tested.format.values_of_codes().astype, takes)
        return lambda *codes: function(*(table[x.view(f"u{x.itemsize}")] for x in codes))
    widened = functools.partial(_core.in_default_fp_mode, lambda x: x.view("f4").astype(takes))
    return lambda *codes: function(*map(widened, codes))
