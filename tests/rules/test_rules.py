"""Rules as values, and worked examples of what they mean."""

import copy
import dataclasses
import functools
import gc
import operator
import pickle

import ml_dtypes
import numpy as np
import pytest
from numpy import float16, float32, inf, nan

import samples
import ulpcheck as uc

RULES = {
    "Ulp(0.5)": uc.Ulp(0.5),
    "Ulp(2, lower=0, underflow='flush')": uc.Ulp(2, 0, underflow="flush"),
    "AbsError(3, normal_divisor=2)": uc.AbsError(3.0, normal_divisor=2),
    "Close(rtol=1e-05, atol=1e-08)": uc.Close(),
    "Close(rtol=0, atol=1, equal_nan=False)": uc.Close(0, 1, equal_nan=False),
    "Within(1, wrap=256)": uc.Within(1, wrap=256),
    "Within(<float64 tensor of shape (2,)>)": uc.Within(np.array([1.0, nan])),
    "Exact()": uc.Exact(),
    "Exact(bitwise=True)": uc.Exact(bitwise=True),
    "(Ulp(1) | Within(2) | Exact()) & Ulp(9)": (uc.Ulp(1) | uc.Within(2) | uc.Exact()) & uc.Ulp(9),
}


@pytest.mark.parametrize("text", RULES)
def test_a_rule_is_a_value(text):
    rule = RULES[text]
    assert repr(rule) == text
    for twin in pickle.loads(pickle.dumps(rule)), copy.deepcopy(rule):
        assert (twin, hash(twin)) == (rule, hash(rule))
    assert [other for other in RULES.values() if other == rule] == [rule]
    with pytest.raises(dataclasses.FrozenInstanceError):
        rule.equal_nan = False


def test_a_rule_keeps_its_bounds_alive_and_does_not_let_them_change():
    bounds = np.full(100_000, 2.0)
    rule = uc.Exact() | uc.Within(bounds)
    assert bounds.flags.writeable
    assert not uc.Within(bounds).bound.flags.writeable
    bounds.resize((1000, 100), refcheck=False)
    del bounds
    gc.collect()
    assert uc.compare(np.full(100_000, 2.0), 0, rule)


def test_long_chains_join_flat_and_deep_nests_are_refused():
    assert uc.compare([999], 0, functools.reduce(operator.or_, map(uc.Within, range(1000))))
    with pytest.raises(ValueError, match="at most 32 deep"):
        functools.reduce(lambda rule, n: (rule | uc.Ulp(n)) & uc.Ulp(n), range(40), uc.Exact())


@pytest.mark.parametrize(
    ("actual", "expected", "rule", "passes"),
    [
        # float16 has 10 fraction bits, not the 7 of bfloat16.
        (float16(1 + 2**-10), 1.0, uc.Ulp(1), True),
        (float16(1 + 2**-9), 1.0, uc.Ulp(1), False),
        # The unit is that of the reference, and is not halved below a power of two.
        (float16(1 - 2**-10), 1.0, uc.Ulp(1), True),
        (float16(-1 + 2**-11), -1.0, uc.Ulp(1, lower=0), False),
        (float16(-1 - 2**-10), -1.0, uc.Ulp(1, lower=0), True),
        (float32(2**-149), 0.0, uc.Ulp(1000), False),
        (float32(1), 1.3e308, uc.Ulp(1), False),
        (np.float64(1), 1.3e308, uc.Ulp(1), False),
        (np.float64(1 + 2**-52), 1.0, uc.Ulp(0.75), False),
        # Overflow.
        (float16(inf), 65504.0, uc.Ulp(0.5), True),
        (float16(65504), 1e6, uc.Ulp(0.5), False),
        (ml_dtypes.float8_e4m3fn(nan), 1e6, uc.Ulp(0.5), True),
        (ml_dtypes.float4_e2m1fn(6), inf, uc.Ulp(0.5), True),
        (ml_dtypes.float4_e2m1fn(0), nan, uc.Ulp(0), True),
        (np.int8(0), nan, uc.Ulp(inf), False),
        # Underflow.
        (float32(0), 2.0**-130, uc.Ulp(1), False),
        (float32(0), 2.0**-130, uc.Ulp(1, underflow="flush"), True),
        (float32(2**-126), 2.0**-130, uc.Ulp(1, underflow="flush"), False),
        (float32(2**-126), 2.0**-130, uc.Ulp(1, underflow="band"), True),
        (ml_dtypes.float8_e5m2(0), 2.0**-15, uc.Ulp(1, underflow="flush"), False),
        # The exponent is real: 2^-11.5.
        (float32(1 + 2**-11.6), 1.0, uc.AbsError(1, normal_divisor=2), True),
        (float32(1 + 2**-11.4), 1.0, uc.AbsError(1, normal_divisor=2), False),
        # The two tolerances add, and only the reference scales them.
        (np.float64(1.15), 1.0, uc.Close(0.1, 0.1), True),
        (np.float64(2), 1.0, uc.Close(0.5, 0), False),
        (np.float64(1), 2.0, uc.Close(0.5, 0), True),
        (np.float64(1), inf, uc.Close(inf, inf), False),
        (np.float64(-0.0), 0.0, uc.Exact(), True),
        (np.float64(-0.0), 0.0, uc.Exact(bitwise=True), False),
        (float32(1), np.float64(1), uc.Exact(bitwise=True), False),
        # A Python number takes the type under test, if that holds it.
        (float32(0.5), 0.5, uc.Exact(bitwise=True), True),
        (float32(0.1), 0.1, uc.Exact(bitwise=True), False),
        (np.uint8(44), 300, uc.Exact(bitwise=True), False),
        (np.uint64(2**64 - 1), 2**64 - 1, uc.Exact(), True),
        (np.uint8(255), 0, uc.Within(1, wrap=256), True),
        (np.int16(-32768), 32767, uc.Within(0, wrap=2**16), False),
    ],
)
def test_worked_example(actual, expected, rule, passes):
    assert uc.compare(actual, expected, rule).passed is passes


@pytest.mark.parametrize(
    ("name", "dtype", "rule"),
    [
        ("int32", None, uc.Exact()),
        ("bool", None, uc.Exact()),
        ("float64", None, uc.Close(1e-7, 1e-7)),
        ("complex64", None, uc.Close(1.3e-6, 1e-5)),
        ("float8_e4m3fn", None, uc.Ulp(1)),
        ("float32", "bfloat16", uc.Close(1.6e-2, 1e-5)),
        ("uint16", "float16", uc.Close(1e-3, 1e-5)),
    ],
)
def test_the_default_rule_follows_the_type_under_test(name, dtype, rule):
    assert uc.compare(samples.cast([1], name), [1.0], dtype=dtype).rule == repr(rule)


@pytest.mark.parametrize("dtype", ["bfloat16", ml_dtypes.bfloat16, np.dtype(ml_dtypes.bfloat16)])
@pytest.mark.parametrize("storage", ["<u2", ">u2", "V2"])
def test_raw_bits_on_either_side(dtype, storage):
    codes = np.array([0x3F80, 0xC000], storage.replace("V", "u")).view(storage)
    assert uc.compare(codes, [1, -2], uc.Exact(), dtype=dtype)
    assert uc.compare(float32([1, -2]), codes, uc.Exact(), dtype=dtype)
    assert uc.compare(codes, codes[::-1], uc.Exact(), dtype=dtype).max_abs_error == 3


def test_dtype_names_the_ulp_of_values_in_a_wider_float():
    actual = float32([1 + 2**-10])
    errors = [uc.compare(actual, 1, dtype=name).max_ulp_error for name in (None, "tfloat32")]
    assert errors == [2**13, 1]


def test_a_part_that_is_zero_does_not_hide_the_tolerance_that_the_other_uses():
    expected = np.array([1.5 + 0j, 1.5j], np.complex64)
    actual = expected + np.array([2**-23, 2**-23 * 1j], np.complex64)
    summary = uc.compare_all([actual, expected], [expected, expected], uc.Ulp(4))
    assert " 25% " in str(summary)
