"""The assertions of ``candle.testing``, for candle, torch and NumPy tensors in any pairing."""

from typing import Any

import numpy as np

from ulpcheck._base.arguments import is_instance
from ulpcheck._base.tensors import Tensor
from ulpcheck._inputs.arrays import as_unmasked_tensor
from ulpcheck._results.errors import MismatchError
from ulpcheck._rules import Close, Exact, Rule
from ulpcheck.compat._verdict import failure_of

__all__ = ["assert_almost_equal", "assert_equal"]


def assert_equal(
    actual: Any,
    expected: Any,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
) -> None:
    """Assert that every element is the same number. NaN matches nothing.

    As in candle, ``check_layout`` compares the shapes; without it the two sides are broadcast.
    """
    __tracebackhide__ = True
    rule = Exact(equal_nan=False)
    _assert(actual, expected, rule, check_device, check_dtype, check_layout, check_stride)


def assert_almost_equal(
    actual: Any,
    expected: Any,
    rtol: float = 1e-05,
    atol: float = 1e-08,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
) -> None:
    """Assert that ``|actual - expected| <= atol + rtol * |expected|``. NaN matches nothing."""
    __tracebackhide__ = True
    rule = Close(rtol, atol, equal_nan=False)
    _assert(actual, expected, rule, check_device, check_dtype, check_layout, check_stride)


def _assert(
    actual: Any, expected: Any, rule: Rule, device: bool, dtype: bool, layout: bool, stride: bool
) -> None:
    __tracebackhide__ = True
    if device:
        _assert_same("Device", _device(actual), _device(expected))
    values = as_unmasked_tensor("actual", actual)
    reference = as_unmasked_tensor("expected", expected)
    if dtype:
        _assert_same("Dtype", values.type.name, reference.type.name)
    if layout:
        _assert_same("Shape", values.shape, reference.shape)
    if stride:
        _assert_same("Stride", _stride(actual, values), _stride(expected, reference))
    try:
        shape = np.broadcast_shapes(values.shape, reference.shape)
    except ValueError:
        raise ValueError(
            f"actual has shape {values.shape} and expected has shape {reference.shape}, which do "
            "not broadcast together"
        ) from None
    if failure := failure_of(values.broadcast_to(shape), reference.broadcast_to(shape), rule):
        raise MismatchError(failure.diagnosed())


def _assert_same(what: str, actual: object, expected: object) -> None:
    __tracebackhide__ = True
    if actual != expected:
        raise AssertionError(f"{what} mismatch: {actual} != {expected}")


def _device(value: Any) -> str:
    """The kind of device, without its index."""
    if is_instance(value, "torch", "Tensor"):
        return str(value.device.type)
    return str(value.device) if is_instance(value, "candle", "Tensor") else "cpu"


def _stride(value: Any, tensor: Tensor) -> tuple[float, ...]:
    """The strides in elements, where NumPy's are in bytes."""
    if is_instance(value, "torch", "Tensor"):
        return tuple(value.stride())
    if is_instance(value, "candle", "Tensor"):
        return tuple(value.stride)
    array = tensor.in_memory().array
    steps = (step / array.itemsize for step in array.strides)
    return tuple(int(step) if step.is_integer() else step for step in steps)
