"""The reference of a sweep: a user's float64 function, or a named one that MPFR makes exact."""

from __future__ import annotations

import difflib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.arguments import shown
from ulpcheck._sweep.c_function import CFunction, is_c_function
from ulpcheck._sweep.domain import Domain
from ulpcheck._sweep.exact import load_gmpy2
from ulpcheck._sweep.function import Arrays, Caller, check_callable, name_of, with_torch_tensors
from ulpcheck._sweep.named import ALIASES, NAMED, Named, Values
from ulpcheck._sweep.native import Batch


class Reference:
    """``in_float64`` may overwrite the values that it is given."""

    def __init__(
        self, name: str, in_float64: Callable[[Batch, Arrays], Values], named: Named | None = None
    ) -> None:
        self.name, self.in_float64, self.named = name, in_float64, named
        self.needs_mpfr = named is not None and named.mpfr is not None


def reference_for(given: Any, domain: Domain, library: str) -> Reference:
    if isinstance(given, str):
        return _by_name(given, domain.arity)
    check_callable("reference", given, domain.arity)
    call = given
    if is_c_function(given):
        call = CFunction("reference", given, domain.arity)
        if call.takes != np.float64:
            raise TypeError("the argtypes of reference must be c_double")
    elif _works_in_place(given):
        call = lambda *values: given(*values, out=values[0])  # noqa: E731
    elif library == "torch":
        call = _with_either_library(given)
    caller = Caller("reference", call, domain, None)

    def in_float64(batch: Batch, values: Arrays) -> Values:
        results = caller.results(batch, values, batch.values)
        if results.type.name != "float64":
            raise TypeError(
                f"reference was given {caller.inputs_of(batch)} as float64, but returned "
                f"{results.type.name}; it must return float64"
            )
        return results.array

    return Reference(name_of(given), in_float64)


def arity_of(name: str) -> int:
    return _named(name).arity


def _named(name: str) -> Named:
    if found := NAMED.get(ALIASES.get(name, name)):
        return found
    like = difflib.get_close_matches(name.lower(), NAMED, 1)
    raise ValueError(
        f"there is no reference named {shown(name).removesuffix(' (str)')}"
        + (f" (did you mean {like[0]!r}?)" if like else "")
        + f"; the names are {', '.join(sorted(NAMED))}"
    )


def _by_name(name: str, arity: int) -> Reference:
    named = _named(name)
    if named.arity != arity:
        raise ValueError(f"arity is {arity}, but the reference is {name}; pass arity={named.arity}")
    if named.mpfr:
        load_gmpy2(name)
    call = named.in_float64
    if _works_in_place(call):
        return Reference(name, lambda batch, values: call(*values, out=values[0]), named)
    return Reference(name, lambda batch, values: call(*values), named)


def _works_in_place(function: object) -> bool:
    """With one array fewer, a batch fits in the second cache of many CPUs."""
    if not isinstance(function, np.ufunc) or function.signature:
        return False
    return "d" * function.nin + "->d" in function.types


def _with_either_library(reference: Callable[..., Any]) -> Callable[..., Any]:
    """Beside a torch function, the reference may be written for NumPy or for torch."""
    in_torch = with_torch_tensors(reference, "float64")
    chosen: list[Callable[..., Any]] = []

    def call(*arrays: NDArray[Any]) -> Any:
        if not chosen:
            try:
                reference(*(x.copy() for x in arrays))
                chosen.append(reference)
            except Exception:
                chosen.append(in_torch)
        return chosen[0](*arrays)

    return call
