"""NumPy's functions, methods and ufuncs, by the way in which they err. SciPy's ufuncs count too."""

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
    "round around rint floor ceil trunc sign signbit argmax argmin argsort argpartition".split()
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


DECOMPOSITIONS: dict[str, Callable[..., Any]] = {
    "var": _variance,
    "std": lambda *x, **options: np.sqrt(_variance(*x, **options)),
    "norm": _norm,
    "average": _average,
    "diff": _differences,
    "floor_divide": _floor_divide,
}
