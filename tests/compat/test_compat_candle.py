"""candle's assertions, on the tensors of three libraries. Ids such as e2 name worked examples."""

import inspect
import itertools

import numpy as np
import pytest
from numpy import inf, nan

import samples
import ulpcheck as uc
from ulpcheck.compat.candle import assert_almost_equal, assert_equal

NAMES = {
    "u8": "uint8",
    "u32": "uint32",
    "i64": "int64",
    "bf16": "bfloat16",
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
}


def with_numpy(values, dtype):
    return np.array(values, samples.dtype_of(NAMES[dtype]))


def with_torch(values, dtype):
    torch = pytest.importorskip("torch")
    return torch.tensor(values, dtype=getattr(torch, NAMES[dtype]))


def with_candle(values, dtype):
    candle = pytest.importorskip("candle")
    array = np.array(values)
    if dtype == "f64":  # candle reads Python floats as float32, so it is built from a product.
        scale = 2.0**64 if np.abs(array).max() > 1e30 else 1.0
        flat = candle.Tensor((array / scale).ravel().tolist()).to_dtype(candle.f64) * scale
        return flat.reshape(array.shape)
    if dtype != "i64":
        array = array.astype(float)
    flat = candle.Tensor(array.ravel().tolist())
    return flat.to_dtype(getattr(candle, dtype)).reshape(array.shape)


LIBRARIES = [with_numpy, with_torch, with_candle]
ANY_DTYPE, ANY_SHAPE = {"check_dtype": False}, {"check_layout": False}
equal, almost = assert_equal, assert_almost_equal

EXAMPLES = {
    "c1": (False, equal, ([1], "f32"), ([1], "f64"), {}),
    "c2": (True, equal, ([1], "f32"), ([1], "f64"), ANY_DTYPE),
    "c3": (False, equal, ([1, 1, 1], "f32"), ([1], "f32"), {}),
    "e1": (True, equal, ([0.0], "f32"), ([-0.0], "f32"), {}),
    "e2": (False, equal, ([1, 2], "u8"), ([2, 1], "u8"), {}),
    "e3": (False, equal, ([2**62] * 4, "i64"), ([0] * 4, "i64"), {}),
    "e4": (True, equal, ([inf], "f32"), ([inf], "f32"), {}),
    "a1": (True, almost, ([5], "f32"), ([4], "f32"), {"rtol": 0.125, "atol": 0.5}),
    "a2": (True, almost, ([1], "f32"), ([2], "f32"), {"rtol": 0.5, "atol": 0}),
    "a3": (False, almost, ([2], "f32"), ([1], "f32"), {"rtol": 0.5, "atol": 0}),
    "a4": (False, almost, ([1, 2, 3], "u8"), ([2, 3, 4], "u8"), {"atol": 0.9}),
    "n1": (True, almost, ([1] * 255, "f32"), ([1] * 255, "f32"), {}),
    "n2": (True, almost, ([1] * 256, "f32"), ([1] * 256, "f32"), {}),
    "n3": (False, almost, ([1], "f32"), ([1, 5, 9], "f32"), ANY_SHAPE),
    "n4": (True, almost, ([1], "f32"), ([1, 1, 1], "f32"), ANY_SHAPE),
    "i1": (True, almost, ([inf], "f32"), ([inf], "f32"), {}),
    "i2": (False, almost, ([1], "f32"), ([inf], "f32"), {}),
    "i3": (False, almost, ([-inf], "f32"), ([inf], "f32"), {}),
    "i4": (False, almost, ([nan], "f32"), ([nan], "f32"), {}),
    "p1": (False, almost, ([0], "f64"), ([1e39], "f64"), {}),
    "p2": (True, almost, ([0], "i64"), ([2**24 + 1], "i64"), {"rtol": 1, "atol": 0}),
    "p3": (False, almost, ([1 + 2**-10], "f16"), ([1], "f16"), {"rtol": 0, "atol": 0.0009764}),
    "o1": (False, almost, ([-60000], "f16"), ([60000], "f16"), {"rtol": 1.5}),
    "o2": (False, almost, ([-(2**62)], "i64"), ([2**62], "i64"), {}),
    "o3": (False, almost, ([1.9], "f32"), ([1], "u8"), ANY_DTYPE),
    "NaN is not equal": (False, equal, ([nan], "bf16"), ([nan], "bf16"), {}),
}


@pytest.mark.parametrize("make", LIBRARIES)
@pytest.mark.parametrize("example", EXAMPLES)
def test_example(example, make):
    passes, assertion, actual, expected, options = EXAMPLES[example]
    if passes:
        assert assertion(make(*actual), make(*expected), **options) is None
    else:
        with pytest.raises(AssertionError):
            assertion(make(*actual), make(*expected), **options)


@pytest.mark.parametrize("make", LIBRARIES)
def test_example_c4_strides(make):
    matrix = make([[1, 2], [2, 1]], "f32")
    transposed = matrix.t() if hasattr(matrix, "t") else matrix.T
    assert_equal(matrix, transposed)
    with pytest.raises(AssertionError, match=r"Stride mismatch: \(2, 1\) != \(1, 2\)"):
        assert_equal(matrix, transposed, check_stride=True)


@pytest.mark.parametrize("dtype", NAMES)
@pytest.mark.parametrize(("first", "second"), list(itertools.product(LIBRARIES, repeat=2)))
def test_libraries_mix(first, second, dtype):
    values = np.arange(24).reshape(2, 1, 3, 4)
    assert_equal(first(values.tolist(), dtype), second(values.tolist(), dtype), check_stride=True)
    with pytest.raises(uc.MismatchError) as caught:
        assert_equal(first(values.tolist(), dtype), second(values.clip(0, 22).tolist(), dtype))
    found = caught.value.report.first
    assert (found.index, found.actual, found.expected) == ((1, 0, 2, 3), 23, 22)


def test_candles_scalars_and_large_tensors():
    candle = pytest.importorskip("candle")
    assert_equal(candle.Tensor(2.5), np.float32(2.5))
    ones = np.ones((3, 300_000), np.float32)
    ones[2, 299_999] = 0
    report = uc.compare(candle.ones((300_000, 3)).t(), ones)
    assert (report.checked, report.mismatches, report.first.index) == (900_000, 1, (2, 299_999))


def test_the_device_is_checked_first():
    torch = pytest.importorskip("torch")
    with pytest.raises(AssertionError, match="Device mismatch: meta != cpu"):
        assert_equal(torch.ones(2, device="meta"), np.ones(3))


def test_shapes_that_do_not_broadcast():
    with pytest.raises(ValueError, match="do not broadcast"):
        assert_equal(np.ones(2), np.ones(3), check_layout=False)


@pytest.mark.parametrize("ours", [assert_equal, assert_almost_equal])
def test_the_signatures_are_candles(ours):
    def parameters(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    theirs = getattr(pytest.importorskip("candle.testing"), ours.__name__)
    assert parameters(ours) == parameters(theirs)
