"""Exact values from MPFR, each as a float64 cut toward zero and the share of a ULP that was cut."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from ulpcheck._sweep.native import LAST_BIT

# The last of these bits is set if any further one is. So a value compares with every shorter
# number as the true one does.
_BITS = 53 - int(math.log2(LAST_BIT))
_VANISHING = -1200  # An exponent below which all values are alike to float64.

Split = tuple[float, float]


def load_gmpy2(name: str) -> Any:
    try:
        return importlib.import_module("gmpy2")
    except ImportError:
        raise ImportError(
            f"the exact reference {name!r} needs gmpy2: pip install 'ulpcheck[exact]'; "
            "or pass a function of float64 arrays as the reference"
        ) from None


class Exact:
    """Evaluates one function. Each thread needs its own, as MPFR's contexts hold state."""

    def __init__(self, name: str) -> None:
        self._gmpy2 = gmpy2 = load_gmpy2(name)
        self._name = name
        self._cutting = gmpy2.context(precision=_BITS, round=gmpy2.RoundToZero)
        self._exactly = gmpy2.context(precision=53).plus

    def __call__(self, *arguments: float) -> Split:
        if bound := _COMPOSED.get(self._name):
            return self._between_bounds(bound, *arguments)
        value = self._rounded(self._cutting, *arguments)
        return _split(value, bool(value.rc))

    def is_within(self, limit: Fraction, near: float, *arguments: float) -> bool:
        """Whether the value surely lies within ``limit`` of ``near``, which has its sign."""
        exponent = limit.numerator.bit_length() - limit.denominator.bit_length()
        down, up = self._contexts(_BITS + max(math.frexp(near)[1] - exponent, 0))
        if bound := _COMPOSED.get(self._name):
            given = self._exactly(*arguments)
            ends = bound(given, down, up), bound(given, up, down)
        else:
            ends = self._rounded(down, *arguments), self._rounded(up, *arguments)
        return all(up.abs(up.sub(up.abs(x), abs(near))) <= limit for x in ends)

    def _contexts(self, precision: int) -> list[Any]:
        ways = self._gmpy2.RoundDown, self._gmpy2.RoundUp
        return [self._gmpy2.context(precision=precision, round=way) for way in ways]

    def _rounded(self, context: Any, *arguments: float) -> Any:
        if self._name == "fdim":
            x, y = arguments
            return context.sub(x, y) if not x <= y else self._exactly(0.0)
        if self._name == "lgamma":
            return context.lgamma(*arguments)[0]
        return getattr(context, self._name)(*map(self._exactly, arguments))

    def _between_bounds(self, bound: _Bound, x: float) -> Split:
        """The true value is irrational, so it lies strictly between its bounds."""
        precision = _BITS + 32
        while True:
            down, up = self._contexts(precision)
            given = self._exactly(x)
            least, most = bound(given, down, up), bound(given, up, down)
            if least == most:
                size = _split(least, False)
                break
            size = _split(least, True)
            if size == _split(down.next_below(most), True):
                break
            precision *= 2
        return (math.copysign(size[0], x), size[1]) if bound in _SIGNED_AS_X else size


def _split(value: Any, is_inexact: bool) -> Split:
    if not value.is_regular():
        is_cut_to_zero = is_inexact and value.is_zero()
        return float(value), LAST_BIT * is_cut_to_zero
    mantissa, exponent = map(int, value.as_mantissa_exp())
    size, sign = abs(mantissa), math.copysign(1, -1 if mantissa < 0 else 1)
    top = exponent + size.bit_length()
    if top > 1024:
        return sign * math.inf, 0.0
    unit = max(top - 53, -1074)
    shift = unit - (_BITS - 53) - exponent  # To the last bit that is kept.
    if top < _VANISHING:
        kept = 1
    elif shift > 0:
        kept = size >> shift | (is_inexact or size & ((1 << shift) - 1) != 0)
    else:
        kept = size << -shift | is_inexact
    whole, fraction = divmod(kept, 1 << _BITS - 53)
    return sign * math.ldexp(whole, unit), math.ldexp(fraction, 53 - _BITS)


# Each bounds the size of a function's value. `toward` rounds the way of that bound, and `away` the
# other way.
_Bound = Callable[[Any, Any, Any], Any]


def _sigmoid(x: Any, toward: Any, away: Any) -> Any:
    if x < 0:  # Here exp(-x) could overflow.
        return toward.div(toward.exp(x), away.add(1, away.exp(x)))
    return toward.div(1, away.add(1, away.exp(away.minus(x))))


def _silu(x: Any, toward: Any, away: Any) -> Any:
    return toward.mul(toward.abs(x), _sigmoid(x, toward, away))


def _softplus(x: Any, toward: Any, away: Any) -> Any:
    return toward.add(max(x, 0), toward.log1p(toward.exp(toward.minus(toward.abs(x)))))


def _gelu(x: Any, toward: Any, away: Any) -> Any:
    # erfc falls, so its argument is rounded the other way.
    root = (toward if x > 0 else away).rec_sqrt(2)
    share = toward.erfc(away.mul(away.minus(x), root))
    return toward.mul(toward.abs(x), toward.div(share, 2))


def _gelu_tanh(x: Any, toward: Any, away: Any) -> Any:
    same, other = (toward, away) if x > 0 else (away, toward)
    cubic = same.add(1, same.div(same.mul(44715, same.square(x)), 10**6))
    slope = same.mul(same.sqrt(same.div(8, other.const_pi())), cubic)
    return toward.mul(toward.abs(x), _sigmoid(toward.mul(x, slope), toward, away))


_COMPOSED = {x.__name__[1:]: x for x in (_sigmoid, _silu, _softplus, _gelu, _gelu_tanh)}
_SIGNED_AS_X = (_silu, _gelu, _gelu_tanh)
