"""NumPy's comparisons, with their signatures. docs/test-suites.md lists where they differ."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import testing as _testing
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._api.assertion import Failure
from ulpcheck._api.prepare import prepare
from ulpcheck._engine.run import passes
from ulpcheck._rules import ANY_FINITE_ERROR, Exact, Rule
from ulpcheck.compat._numpy_arrays import as_engine_arrays
from ulpcheck.compat._numpy_ulps import assert_array_almost_equal_nulp, assert_array_max_ulp
from ulpcheck.compat._verdict import (
    SMALL,
    among_mismatches,
    are_ordinary,
    close_rule,
    failure_of,
    has_special_complex,
    with_diagnosis,
)

__all__ = [
    "allclose",
    "assert_allclose",
    "assert_array_almost_equal_nulp",
    "assert_array_equal",
    "assert_array_max_ulp",
]

# Saved at import, before --ulpcheck-patch replaces the assertions with the drop-ins.
_their_allclose: Callable[..., bool] = np.allclose
_their_assert_allclose: Callable[..., None] = _testing.assert_allclose
_their_assert_array_equal: Callable[..., None] = _testing.assert_array_equal

_HAS_VALUE_BASED_CASTING = np.lib.NumpyVersion(np.__version__) < "2.0.0"
_NOT_GIVEN: Any = object()
_EXACT = Exact()


def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> bool:
    """``numpy.allclose``."""
    arrays = as_engine_arrays(a, b) if are_ordinary(rtol, atol) else None
    if arrays is not None and not _has_special_complex(*arrays):
        x, y = (_weakly(a, *arrays), _weakly(b, *arrays[::-1]))
        x, y = np.broadcast_arrays(x, y)
        job = prepare(x, y, close_rule(rtol, atol, bool(equal_nan)))
        return passes(job._replace(goal=_core.Goal.verdict))
    return _their_allclose(a, b, rtol, atol, equal_nan)


def _has_special_complex(x: NDArray[Any], y: NDArray[Any]) -> bool:
    return "c" in (x.dtype.kind, y.dtype.kind) and has_special_complex(x, y)


def _weakly(given: Any, array: NDArray[Any], other: NDArray[Any]) -> NDArray[Any]:
    """NumPy's weak scalars: a Python number takes the float precision of the other operand."""
    is_weak = type(given) in (int, float, complex) or (
        _HAS_VALUE_BASED_CASTING and not array.ndim and other.ndim
    )
    if not is_weak or other.dtype.char not in "efFD":
        return array
    with np.errstate(all="ignore"):
        kind = np.complex64 if array.dtype.kind == "c" else other.dtype
        return array.astype(np.result_type(other.dtype, kind))


def assert_allclose(
    actual: Any,
    desired: Any,
    rtol: Any = 1e-7,
    atol: Any = 0,
    equal_nan: Any = True,
    err_msg: Any = "",
    verbose: Any = True,
    *,
    strict: Any = False,
) -> None:
    """``numpy.testing.assert_allclose``."""
    __tracebackhide__ = True

    def theirs() -> None:
        __tracebackhide__ = True
        options = {"strict": strict} if strict else {}
        _their_assert_allclose(actual, desired, rtol, atol, equal_nan, err_msg, verbose, **options)

    if not are_ordinary(rtol, atol):
        return theirs()
    header = f"Not equal to tolerance rtol={float(rtol):g}, atol={float(atol):g}"
    rule = close_rule(rtol, atol, bool(equal_nan))
    return _assert(actual, desired, rule, strict, theirs, header, err_msg, verbose)


def assert_array_equal(
    actual: Any = _NOT_GIVEN,
    desired: Any = _NOT_GIVEN,
    err_msg: Any = "",
    verbose: Any = True,
    *,
    strict: Any = False,
    **older_names: Any,
) -> None:
    """``numpy.testing.assert_array_equal``. Some releases also call the arrays ``x`` and ``y``."""
    __tracebackhide__ = True
    options = {"err_msg": err_msg, "verbose": verbose, "strict": strict}
    if older_names or actual is _NOT_GIVEN or desired is _NOT_GIVEN:
        given = [] if actual is _NOT_GIVEN else [actual]
        named = {} if desired is _NOT_GIVEN else {"desired": desired}
        return _their_assert_array_equal(*given, **named, **older_names, **options)

    def theirs() -> None:
        __tracebackhide__ = True
        _their_assert_array_equal(actual, desired, **options)

    return _assert(
        actual, desired, _EXACT, strict, theirs, "Arrays are not equal", err_msg, verbose
    )


def _assert(
    actual: Any,
    desired: Any,
    rule: Rule,
    strict: Any,
    theirs: Callable[[], None],
    header: str,
    err_msg: Any,
    verbose: Any,
) -> None:
    __tracebackhide__ = True
    if (arrays := as_engine_arrays(actual, desired)) is None or _has_special_complex(*arrays):
        return theirs()
    x, y = arrays
    if x.shape != y.shape:
        if strict or (x.ndim and y.ndim) or _HAS_VALUE_BASED_CASTING:
            return theirs()
        x = np.broadcast_to(x, y.shape) if y.ndim else x
    if strict and x.dtype != y.dtype:
        return theirs()
    if (failure := failure_of(x, y, rule)) is None:
        return None

    lines = None
    if x.size <= SMALL:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                theirs()
        except AssertionError as error:
            lines = str(error)
        except (TypeError, ValueError, RuntimeError):
            pass  # NumPy refuses the type.
    if lines is None:
        build: Any = _testing.build_err_msg
        remarks = f"{err_msg}\n{_remarks(failure)}"
        lines = build(arrays, remarks, header, verbose, ("ACTUAL", "DESIRED"), 6)
    raise AssertionError(with_diagnosis(lines, failure))


def _remarks(failure: Failure) -> str:
    report = failure.report
    if report.nan_mismatches and vars(failure.job.rule)["equal_nan"]:
        return "nan location mismatch:"
    if report.inf_mismatches:
        is_negative = all(np.inf not in (x.actual, x.expected) for x in report.worst_few)
        return f"{'-' if is_negative else '+'}inf location mismatch:"
    largest: Any = report
    if report.mismatches < report.checked:
        (largest,) = among_mismatches(failure, ANY_FINITE_ERROR)
    absolute, relative = (
        np.array2string(np.array(x))
        for x in (largest.max_abs_error, largest.max_rel_error or np.inf)
    )
    return (
        f"Mismatched elements: {report.mismatches} / {report.checked} "
        f"({100 * report.mismatches / report.checked:.3g}%)\n"
        f"Max absolute difference among violations: {absolute}\n"
        f"Max relative difference among violations: {relative}"
    )
