"""NumPy's functions, methods and ufuncs, by the way in which they err. SciPy's ufuncs count too."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ulpcheck.derive._rounding import Accuracy, unmodelled

CASTS = frozenset({"astype", "array", "asarray", "asanyarray", "ascontiguousarray"})
_FILLED = frozenset("zeros ones empty full eye identity tri".split())
CONSTRUCTORS = CASTS - {"astype"} | _FILLED | {"arange", "linspace"}

# They change their first argument.
WRITES = frozenset(
    "put copyto put_along_axis fill fill_diagonal add.at maximum.at minimum.at".split()
)

# They move, select or make values, and round nothing.
EXACT = (CASTS | _FILLED | WRITES - {"add.at"}).union(
    """absolute all amax amin any append argwhere array_equal array_split as_strided atleast_1d
    atleast_2d atleast_3d broadcast_arrays broadcast_to clip column_stack concatenate copy copysign
    count_nonzero delete diag diagonal dstack empty_like equal expand_dims fabs flatten flip fliplr
    flipud fmax fmin full_like hsplit hstack isfinite isinf isnan isneginf isposinf logical_and
    logical_not logical_or max maximum maximum.accumulate maximum.reduce min minimum
    minimum.accumulate minimum.reduce moveaxis nan_to_num nanmax nanmin ndim negative nonzero
    not_equal ones_like pad partition positive ravel repeat reshape result_type roll rot90 select
    shape size sliding_window_view sort split squeeze stack swapaxes take take_along_axis tile
    transpose tril triu vsplit vstack where zeros_like matrix_transpose""".split()
)

_FUNCTIONS = {
    Accuracy.ROUNDED: "median multiply multiply.outer outer square arange linspace ldexp kron",
    Accuracy.APPROXIMATE: "divide reciprocal sqrt cbrt hypot arctan2 arcsin arccos arctan tan",
    Accuracy.EXPONENTIAL: "exp exp2 power float_power cosh erfcx",
    Accuracy.CANCELLING: """sinh arcsinh arccosh arctanh tanh sin cos sinc log log2 log10 log1p
        expm1 logaddexp erf erfc erfinv ndtr log_ndtr ndtri expit log_expit logit gammaln psi
        xlogy""",
}
FUNCTIONS = {name: kind for kind, names in _FUNCTIONS.items() for name in names.split()}

ADDITIONS = frozenset({"add", "subtract"})
REMAINDERS = frozenset({"remainder", "fmod"})
COMPARISONS = frozenset({"less", "less_equal", "greater", "greater_equal"})
STEPS = frozenset(
    """round around rint floor ceil trunc sign signbit argmax argmin argsort argpartition
    digitize""".split()
)
SUMS = frozenset("sum nansum mean trace add.reduce add.at".split())
PRODUCTS = frozenset("matmul dot vdot vecdot inner tensordot einsum convolve correlate".split())
RUNNING = frozenset(
    "cumsum add.accumulate cumprod prod multiply.accumulate multiply.reduce".split()
)


def _variance(
    x: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False
) -> Any:
    mean = np.mean(x, axis, keepdims=True)
    return np.square(x - mean).sum(axis, keepdims=keepdims) / (x.size // max(mean.size, 1) - ddof)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    is_vector = isinstance(axis, int) or x.ndim == 1
    if ord in (None, "fro") or (is_vector and ord == 2):
        return np.sqrt(np.square(x).sum(axis, keepdims=keepdims))
    if not is_vector or not ord > 0:
        raise unmodelled(f"numpy.linalg.norm with ord={ord!r}")
    if ord == np.inf:
        return abs(x).max(axis, keepdims=keepdims)
    return (abs(x) ** ord).sum(axis, keepdims=keepdims) ** (1 / ord)


def _average(x: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return np.mean(x, axis, keepdims=keepdims)
    if weights.shape != x.shape:
        weights = np.broadcast_to(
            np.moveaxis(weights.reshape(-1, *[1] * (x.ndim - 1)), 0, axis), x.shape
        )
    return np.sum(x * weights, axis, keepdims=keepdims) / np.sum(weights, axis, keepdims=keepdims)


def _differences(x: Any, n: int = 1, axis: int = -1) -> Any:
    for _ in range(n):
        x = np.delete(x, 0, axis) - np.delete(x, -1, axis)
    return x


def _floor_divide(a: Any, b: Any) -> Any:
    if np.result_type(a, b).kind == "f":
        return np.floor(a / b)
    return np.asarray(a) // np.asarray(b)


def _interpolated(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    upper = np.clip(np.searchsorted(xp, x, "right"), 1, len(xp) - 1)
    (x0, x1), (y0, y1) = ([np.take(table, upper - i) for i in (1, 0)] for table in (xp, fp))
    inner = np.where(x == xp[-1], fp[-1], y0 + (y1 - y0) / (x1 - x0) * (x - x0))
    below, above = fp[0] if left is None else left, fp[-1] if right is None else right
    return np.where(x < xp[0], below, np.where(x > xp[-1], above, inner))


def _quantile(
    x: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Any:
    if method != "linear" or np.ndim(axis):
        raise unmodelled(f"a quantile with method={method!r} and axis={axis}")
    if np.ndim(q):
        return np.stack([_quantile(x, each, axis, keepdims=keepdims) for each in q])
    ordered = np.sort(x, axis)
    last = ordered.shape[axis or 0] - 1
    whole = math.floor(float(q) * last)
    places = np.clip([whole - 1, whole, whole + 1], 0, last)
    below, low, high = (np.take(ordered, place, axis or 0) for place in places)
    share = np.ones_like(low) * float(q) * last - whole  # The place is rounded too, either way.
    step = np.where(share < 0, low - below, high - low)
    result = np.where(np.isnan(x).any(axis), np.nan, low + step * share)
    return result.reshape(np.isnan(x).any(axis, keepdims=True).shape) if keepdims else result


def _polynomial(coefficients: Any, x: Any) -> Any:
    return functools.reduce(lambda total, c: total * x + c, coefficients, np.zeros_like(x))


DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "var": _variance,
    "std": lambda *x, **options: np.sqrt(_variance(*x, **options)),
    "norm": _norm,
    "average": _average,
    "diff": _differences,
    "floor_divide": _floor_divide,
    "heaviside": lambda x, at_zero: np.where(x == 0, at_zero, np.maximum(np.sign(x), 0)),
    "interp": _interpolated,
    "nanmean": lambda x, *axis, **how: (
        np.nansum(x, *axis, **how) / np.count_nonzero(~np.isnan(x), *axis, **how)
    ),
    "percentile": lambda x, q, *rest, **how: _quantile(x, np.asarray(q) / 100, *rest, **how),
    "polyval": _polynomial,
    "quantile": _quantile,
}
