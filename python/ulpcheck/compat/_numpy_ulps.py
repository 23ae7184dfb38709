"""NumPy's two ULP assertions. Neither measures as ``Ulp`` does, so they are computed here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import testing
from numpy.typing import NDArray

from ulpcheck._api.assertion import Failure
from ulpcheck._api.prepare import prepare
from ulpcheck._base.formats import TYPES, type_of, ulps_at
from ulpcheck._engine.reporting import report_of
from ulpcheck._engine.shortcuts import arrays_pass
from ulpcheck._rules import Ulp, Within, named
from ulpcheck.compat._numpy_arrays import as_engine_arrays
from ulpcheck.compat._verdict import are_ordinary, with_diagnosis

# Saved at import, before --ulpcheck-patch replaces them with the drop-ins.
_their_max_ulp: Callable[..., Any] = testing.assert_array_max_ulp
_their_nulp: Callable[..., None] = testing.assert_array_almost_equal_nulp

_STEP = 2**15


def assert_array_max_ulp(a: Any, b: Any, maxulp: Any = 1, dtype: Any = None) -> Any:
    """``numpy.testing.assert_array_max_ulp``, which returns the distances."""
    __tracebackhide__ = True
    arrays = as_engine_arrays(*(np.asarray(x, dtype) if dtype else x for x in (a, b)))
    common = None if arrays is None else _common_float(*arrays)
    if arrays is None or common is None or arrays[0].shape != arrays[1].shape:
        return _their_max_ulp(a, b, maxulp, dtype)
    x, y = (array.astype(common, copy=False) for array in arrays)
    steps = _steps_between(x, y)[None]
    if not (within := steps <= np.asarray(maxulp, np.float64)).all():
        lines = (
            f"Arrays are not almost equal up to {maxulp:g} ULP "
            f"(max difference is {steps.max():g} ULP)"
        )
        allowed = maxulp * ulps_at(TYPES[common.name].format, y.astype(np.float64))
        raise _error(lines, x, y, ~within[0], allowed, f"maxulp={maxulp:g}")
    with np.errstate(over="ignore"):
        return steps.astype(common if common.char in "efd" else np.float32)


def assert_array_almost_equal_nulp(x: Any, y: Any, nulp: Any = 1) -> None:
    """``numpy.testing.assert_array_almost_equal_nulp``."""
    __tracebackhide__ = True
    are_lists = isinstance(x, list | tuple) and isinstance(y, list | tuple)
    arrays = as_engine_arrays(x, y) if are_ordinary(nulp) and not are_lists else None
    if arrays is None or arrays[0].dtype != arrays[1].dtype or arrays[0].shape != arrays[1].shape:
        return _their_nulp(x, y, nulp)
    a, b = arrays
    element_type = TYPES[a.dtype.name]
    if element_type.is_complex or not (element_type.format.is_float or a.dtype.kind in "iu"):
        return _their_nulp(x, y, nulp)

    with np.errstate(all="ignore"):
        if element_type.format.is_float:
            # Fast path. Ulp takes the spacing at b and NumPy at the larger magnitude, so a pass
            # under Ulp is a pass for NumPy, except that NumPy fails infinities and NaN.
            is_native = a.dtype.char in "fd" and a.size
            is_finite = is_native and np.isfinite([a.min(), a.max(), b.min(), b.max()]).all()
            if is_finite and arrays_pass(
                a, type_of(a.dtype), b, type_of(b.dtype), Ulp(nulp), probes_zero_output=False
            ):
                return None
            error = np.abs(a.astype(np.float64) - b.astype(np.float64))
            format = element_type.format
        else:
            error = np.asarray(np.maximum(a, b) - np.minimum(a, b)).astype(f"u{a.itemsize}")
            format = TYPES[np.result_type(a.dtype, np.float16).name].format
        unit = ulps_at(
            format, np.maximum(np.abs(a.astype(np.float64)), np.abs(b.astype(np.float64)))
        )
        failed = ~(error <= nulp * unit)
        if not failed.any():
            return None
        steps = _steps_between(*(z.astype(_common_float(a, b)) for z in arrays))
    lines = f"Arrays are not equal to {nulp} ULP (max is {steps.max():g})"
    raise _error(lines, a, b, failed, nulp * unit, f"nulp={nulp:g}")


def _common_float(x: NDArray[Any], y: NDArray[Any]) -> np.dtype[Any] | None:
    if all(array.dtype.char in np.typecodes["AllInteger"] + "efd" for array in (x, y)):
        common: np.dtype[Any] = np.dtype(np.common_type(x, y))
        return common
    narrow = [TYPES[array.dtype.name] for array in (x, y)]
    if not all(t.format.is_float and not t.is_complex and "e8m0" not in t.name for t in narrow):
        return None
    return x.dtype if x.dtype == y.dtype else np.dtype(f"f{max(4, x.itemsize, y.itemsize)}")


def _steps_between(x: NDArray[Any], y: NDArray[Any]) -> NDArray[np.float64]:
    """The distance in representable values. All NaNs count as one value, beyond infinity."""
    unsigned = np.dtype(f"u{x.itemsize}")
    sign = unsigned.type(1 << TYPES[x.dtype.name].format.bits - 1)
    steps, flat = np.empty(x.size), (x.reshape(-1), y.reshape(-1))
    for start in range(0, x.size, _STEP):
        parts = (side[start : start + _STEP] for side in flat)
        p, q = (np.where(np.isnan(z), z.dtype.type(np.nan), z).view(unsigned) for z in parts)
        p_size, q_size = p & (sign - unsigned.type(1)), q & (sign - unsigned.type(1))
        apart = np.maximum(p_size, q_size) - np.minimum(p_size, q_size)
        steps[start : start + _STEP] = np.where((p ^ q) & sign, p_size + q_size, apart)
        # In fnuz formats NaN has the code of -0, which would put it at distance 0 from zero.
        if "fnuz" in x.dtype.name:
            steps[start : start + _STEP][(p == sign) != (q == sign)] = np.inf
    return steps.reshape(x.shape)


def _error(
    lines: str, x: NDArray[Any], y: NDArray[Any], failed: Any, allowed: Any, name: str
) -> AssertionError:
    """Build per-element bounds that fail exactly ``failed``, so the engine can diagnose them."""
    with np.errstate(all="ignore"):
        error = np.abs(x.astype(np.float64) - y.astype(np.float64))
        bound = np.where(failed, np.fmin(allowed, np.nextafter(error, 0)), np.inf)
        bound[np.isnan(bound)] = 0
    rule = named(name, Within(bound, equal_nan=False))
    job = prepare(x, y, rule, where=failed | np.isfinite(error))
    report = report_of(job)
    return AssertionError(lines if report.passed else with_diagnosis(lines, Failure(job, report)))
