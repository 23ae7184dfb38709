"""Rules that judge each element by itself. docs/rules.md has their arithmetic."""

from __future__ import annotations

import dataclasses
import os
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ulpcheck import _core
from ulpcheck._base.arguments import flag, real_number, whole_number
from ulpcheck._rules.base import Rule, bounds_in

UnderflowMode = Literal["strict", "flush", "band"]

# Integers differ by less than 2**65, so no longer period wraps any difference.
_LONGEST_PERIOD = 2**66


@dataclass(frozen=True, eq=False, repr=False)
class Ulp(Rule):
    """At most ``n`` units in the last place from the reference, and ``lower`` toward zero.

    The unit is that of the format under test, at the reference. A zero reference allows no error.
    """

    n: float
    lower: float | None = None
    _: KW_ONLY
    underflow: UnderflowMode = "strict"
    equal_nan: bool = True

    def _build(self) -> _core.Rule:
        if self.lower is None:
            self._set("lower", self.n)
        return _core.ulp_rule(
            self._field("n", real_number),
            self._field("lower", real_number),
            self._underflow_field(),
            self._field("equal_nan", flag),
        )

    def _shows(self, field: dataclasses.Field[Any]) -> bool:
        return self.lower != self.n if field.name == "lower" else super()._shows(field)


@bounds_in("bounds")
@dataclass(frozen=True, eq=False, repr=False)
class AbsError(Rule):
    """A bound for each element, scaled by the reference and the format's precision.

    The error may be ``2**(-fraction_bits / normal_divisor) * max(lower_bound, |e| * bounds[i])``.
    ``bounds`` is a scalar or has the tensor's rank. The rule holds a view of it, not a copy.
    """

    bounds: ArrayLike
    lower_bound: float = 0
    normal_divisor: float = 1
    _: KW_ONLY
    underflow: UnderflowMode = "strict"
    equal_nan: bool = True

    def _build(self) -> _core.Rule:
        self._read_bounds()
        given = vars(self)["bounds"]
        if type(given) is np.ndarray and not given.ndim and np.isrealobj(given) and not given >= 0:
            raise ValueError(f"AbsError: bounds must be zero or positive, but got {given}")
        return _core.abs_error_rule(
            self._field("lower_bound", real_number),
            self._field("normal_divisor", real_number),
            self._underflow_field(),
            self._field("equal_nan", flag),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Close(Rule):
    """``|actual - expected| <= atol + rtol * |expected|``, computed in float64."""

    rtol: float = 1e-5
    atol: float = 1e-8
    _: KW_ONLY
    equal_nan: bool = True

    def _build(self) -> _core.Rule:
        return _core.close_rule(
            self._field("rtol", real_number),
            self._field("atol", real_number),
            self._field("equal_nan", flag),
        )

    def _shows(self, field: dataclasses.Field[Any]) -> bool:
        return not field.kw_only or super()._shows(field)


@bounds_in("bound")
@dataclass(frozen=True, eq=False, repr=False)
class Within(Rule):
    """``|actual - expected| <= bound``, a scalar or a tensor of the same rank.

    With ``wrap``, integers lie on a circle of that period: 255 is 1 from 0 if ``wrap=256``.
    The rule holds a view of a tensor ``bound``, not a copy.
    """

    bound: ArrayLike
    wrap: int | None = None
    _: KW_ONLY
    equal_nan: bool = True

    def _build(self) -> _core.Rule:
        equal_nan = self._field("equal_nan", flag)
        wrap = None
        if self.wrap is not None:
            wrap = max(-_LONGEST_PERIOD, min(self._field("wrap", whole_number), _LONGEST_PERIOD))
        is_array = hasattr(self.bound, "__len__") or hasattr(self.bound, "__dlpack__")
        rank = getattr(self.bound, "ndim", is_array and not isinstance(self.bound, str))
        if rank or isinstance(self.bound, os.PathLike) or getattr(self.bound, "shape", ()):
            self._read_bounds()
            return _core.within_rule(None, wrap, equal_nan)
        return _core.within_rule(self._field("bound", real_number), wrap, equal_nan)


@dataclass(frozen=True, eq=False, repr=False)
class Exact(Rule):
    """The same number, or with ``bitwise`` the same type and the same bits."""

    bitwise: bool = False
    _: KW_ONLY
    equal_nan: bool = True

    def _build(self) -> _core.Rule:
        return _core.exact_rule(self._field("bitwise", flag), self._field("equal_nan", flag))


def uses_bits(rule: Rule) -> bool:
    return any(isinstance(member, Exact) and member.bitwise for member in rule._members())


ANY_FINITE_ERROR = Within(np.inf)  # For a run that only measures errors.

_DEFAULTS_FOR_WIDE_FLOATS = {
    "float64": Close(rtol=1e-7, atol=1e-7),
    "float32": Close(rtol=1.3e-6, atol=1e-5),
    "float16": Close(rtol=1e-3, atol=1e-5),
    "bfloat16": Close(rtol=1.6e-2, atol=1e-5),
}
_ONE_ULP, _EXACT = Ulp(1), Exact()


def default_rule(format: _core.Format) -> Rule:
    """The rule for a tensor of this format when none is given."""
    return _DEFAULTS_FOR_WIDE_FLOATS.get(format.name, _ONE_ULP if format.is_float else _EXACT)
