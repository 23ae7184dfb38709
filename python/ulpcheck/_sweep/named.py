"""The references that have names: each in float64, and how MPFR gives it exactly."""

from __future__ import annotations

import ctypes
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._sweep.c_function import CFunction

Values = NDArray[np.float64]


class Named(NamedTuple):
    """``mpfr`` names a function of MPFR or of exact.py. It is None if float64 is exact."""

    in_float64: Callable[..., Values]
    mpfr: str | None
    arity: int = 1
    slack: float = 2.0**-48  # Bounds the relative error of `in_float64`: this is 16 ULPs or more.
    may_ignore_nan: bool = False  # Whether a NaN argument can give a number.
    takes_either_zero: bool = False  # Whether, for 0 and -0, C allows both results.


@functools.cache
def _c_function(name: str, arity: int) -> CFunction:
    function = ctypes.CDLL(None)[name]  # Python itself is linked with the C library.
    function.argtypes, function.restype = [ctypes.c_double] * arity, ctypes.c_double
    return CFunction(name, function, arity)


def _from_c(name: str) -> Callable[..., Values]:
    return lambda *arguments: _c_function(name, len(arguments))(*arguments)


def _times_share(x: Values, share: Values) -> Values:
    """x times a share that vanishes at minus infinity, where the product is -0 and not NaN."""
    return np.asarray(np.maximum(x, -1e300) * share)


def _sigmoid(x: Values) -> Values:
    return np.asarray(1 / (1 + np.exp(-x)))


def _softplus(x: Values) -> Values:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def _gelu(x: Values) -> Values:
    return _times_share(x, _from_c("erfc")(x * -math.sqrt(0.5)) / 2)


def _gelu_tanh(x: Values) -> Values:
    """1 + tanh(u) is 2 * sigmoid(2 * u), which does not cancel."""
    return _times_share(x, _sigmoid(math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x)))


def _fdim(x: Values, y: Values) -> Values:
    return np.where(x <= y, 0.0, x - y)


def _quiet(function: Callable[..., Values]) -> Callable[..., Values]:
    """Multiplying by one makes a signalling NaN quiet, so that it counts as any other."""
    return lambda x, y: function(x * 1.0, y * 1.0)


_IN_NUMPY = "cbrt cos cosh exp exp2 expm1 log log10 log1p log2 sin sinh sqrt tan tanh".split()
_INVERSES = "acos acosh asin asinh atan atanh".split()
# Far below zero, a GELU magnifies the rounding of its argument some 1,500 times.
_GELU_SLACK, _GAMMA_SLACK = 2.0**-39, 2.0**-44

NAMED = {
    **{name: Named(getattr(np, name), name) for name in _IN_NUMPY},
    **{name: Named(getattr(np, f"arc{name[1:]}"), name) for name in _INVERSES},
    **{name: Named(getattr(np, name), None) for name in ("ceil", "fabs", "floor", "rint", "trunc")},
    **{name: Named(_from_c(name), None) for name in ("logb", "nearbyint", "round")},
    **{name: Named(_from_c(name), name) for name in ("erf", "erfc")},
    "exp10": Named(lambda x: np.power(10.0, x), "exp10"),
    "rsqrt": Named(lambda x: 1 / np.sqrt(x), "rec_sqrt"),
    "lgamma": Named(_from_c("lgamma"), "lgamma", slack=_GAMMA_SLACK),
    "tgamma": Named(_from_c("tgamma"), "gamma", slack=_GAMMA_SLACK),
    "identity": Named(lambda x: x, None),
    "sigmoid": Named(_sigmoid, "sigmoid"),
    "silu": Named(lambda x: _times_share(x, _sigmoid(x)), "silu"),
    "softplus": Named(_softplus, "softplus"),
    "gelu": Named(_gelu, "gelu", slack=_GELU_SLACK),
    "gelu_tanh": Named(_gelu_tanh, "gelu_tanh", slack=_GELU_SLACK),
    "atan2": Named(np.arctan2, "atan2", 2),
    "fdim": Named(_fdim, "fdim", 2),
    "hypot": Named(_quiet(np.hypot), "hypot", 2, may_ignore_nan=True),
    "pow": Named(_quiet(np.power), "pow", 2, may_ignore_nan=True),
    "copysign": Named(np.copysign, None, 2),
    "fmax": Named(_quiet(np.fmax), None, 2, may_ignore_nan=True, takes_either_zero=True),
    "fmin": Named(_quiet(np.fmin), None, 2, may_ignore_nan=True, takes_either_zero=True),
    "fmod": Named(_from_c("fmod"), None, 2),
    "remainder": Named(_from_c("remainder"), None, 2),
}

# What NumPy, torch and others call them.
ALIASES = {
    **{f"arc{name[1:]}": name for name in (*_INVERSES, "atan2")},
    "abs": "fabs",
    "expit": "sigmoid",
    "gamma": "tgamma",
    "gelu_erf": "gelu",
    "power": "pow",
    "swish": "silu",
}
