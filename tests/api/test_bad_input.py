"""Bad input gets an error that names the argument and what was received."""

import re

import numpy as np
import pytest

import ulpcheck as uc

X = np.ones((2, 3), np.float32)


def call(*arguments, **options):
    return lambda: uc.compare(*arguments, **options)


CASES = [
    (ValueError, "actual has shape (2, 3) but expected has shape (3,)", call(X, X[0])),
    (ValueError, "actual has shape () but expected has shape (2, 3)", call(1.0, X)),
    (ValueError, "expected has shape (1,)", call(X, [1])),
    (ValueError, "rows differ in length", call([[1], [1, 2]], 1)),
    (ValueError, "the integer 9007199254740993", call([2**53 + 1, 0.5], [2.0**53, 0.5])),
    (ValueError, "the integer 9223372036854775809", call([0, 0], [2**63 + 1, -1])),
    (TypeError, "actual has dtype object", call(X.astype(object), X)),
    (TypeError, "expected has dtype <U32", call(X, X.astype(str))),
    (TypeError, "expected is None (NoneType)", call(X, None)),
    (TypeError, "expected is 18446744073709551616 (int)", call(X, 2**64)),
    (TypeError, "datetime64[s]", call(np.zeros(1, "M8[s]"), 0)),
    (TypeError, "timedelta64[s]", call(np.zeros(1, "m8[s]"), 0)),
    (TypeError, "[('x', '<u2')]", call(np.zeros(1, [("x", "u2")]), 0, dtype="float16")),
    (TypeError, "timedelta64", call(np.zeros(1, "m8[s]"), 0)),
    (TypeError, "16-bit format with dtype=", call(np.zeros(1, "V2"), 0)),
    (TypeError, "rule must be a rule, such as Ulp(1)", call(X, X, 1e-3)),
    (TypeError, "rule must be a rule", call(X, X, uc.Exact)),
    (TypeError, "cap must be a rule", call(X, X, cap=0.1)),
    (ValueError, "but got 'bf16'", call(X, X, dtype="bf16")),
    (TypeError, "dtype must name a format", call(X, X, dtype=3)),
    (ValueError, "stored as float32, which cannot hold", call(X, X, dtype="float64")),
    (ValueError, "stored as float16", call(X.astype(np.float16), X, dtype="bfloat16")),
    (TypeError, "void type of 16 bits", call(X.astype(np.int16), X, dtype="bfloat16")),
    (TypeError, "actual is uint8", call(X.astype(np.uint8), X, dtype="bfloat16")),
    (ValueError, "threads must be at least 1, but got 0", call(X, X, threads=0)),
    (TypeError, "threads must be a whole number", call(X, X, threads=1.5)),
    (ValueError, "max_mismatches must be at least 0", call(X, X, max_mismatches=-1)),
    (TypeError, "max_mismatches must be a whole number", call(X, X, max_mismatches=0.1)),
    (
        ValueError,
        "from 0 to 1, such as 0.05 for 5%, but got 5",
        call(X, X, max_mismatch_fraction=5),
    ),
    (ValueError, "but got nan", call(X, X, max_mismatch_fraction=np.nan)),
    (ValueError, "where has shape (2,)", call(X, X, where=[1, 0])),
    (ValueError, "where has shape (1, 2, 3)", call(X, X, where=X[None])),
    (TypeError, "where is 'yes'", call(X, X, where="yes")),
    (ValueError, "where has masked entries", call(X, X, where=np.ma.masked_all((2, 3)))),
    (TypeError, "region must be a Region", call(X, X, region=((0, 0), (1, 1)))),
    (ValueError, "leaves the tensor on axis 1", call(X, X, region=uc.Region((0, 2), (2, 2)))),
    (ValueError, "on axis 0", call(X, X, region=uc.Region((2**62, 0), (2**63 - 1, 1)))),
    (ValueError, "one number for each axis", call(X, X, region=uc.Region((0,), (2,)))),
    (ValueError, "Region's anchor must be at least 0", lambda: uc.Region((-1,), (1,))),
    (TypeError, "Region's shape must be a whole number", lambda: uc.Region((0,), (1.0,))),
    (ValueError, "larger than any tensor", lambda: uc.Region((0,), (2**63,))),
    (ValueError, "Ulp: n must be zero or positive, but got -1", lambda: uc.Ulp(-1)),
    (ValueError, "Ulp: lower must be zero or positive, but got nan", lambda: uc.Ulp(1, np.nan)),
    (TypeError, "Ulp: n must be a real number, but got '1' (str)", lambda: uc.Ulp("1")),
    (ValueError, "Ulp: n is too large", lambda: uc.Ulp(10**400)),
    (ValueError, "'strict', 'flush' or 'band', but got 'ftz'", lambda: uc.Ulp(1, underflow="ftz")),
    (ValueError, "Close: rtol must be zero or positive", lambda: uc.Close(rtol=np.nan)),
    (ValueError, "Close: atol must be zero or positive", lambda: uc.Close(atol=-5e-324)),
    (TypeError, "Close: atol must be a real number", lambda: uc.Close(atol=X)),
    (TypeError, "equal_nan must be True or False", lambda: uc.Close(equal_nan="no")),
    (TypeError, "bitwise must be True or False", lambda: uc.Exact(1e-3)),
    (ValueError, "Within: bound must be zero or positive", lambda: uc.Within(-1)),
    (TypeError, "Within: bound must be real", lambda: uc.Within(X * 1j)),
    (ValueError, "wrap must be a positive period", lambda: uc.Within(1, wrap=0)),
    (TypeError, "wrap must be a whole number", lambda: uc.Within(1, wrap=2.5)),
    (TypeError, "wrap is for integers, but actual", call(X, 1, uc.Within(1, wrap=256))),
    (TypeError, "wrap is for integers, but expected", call([1], 1.0, uc.Within(1, wrap=256))),
    (ValueError, "AbsError: bounds must be zero or positive", lambda: uc.AbsError(np.nan)),
    (ValueError, "AbsError: lower_bound must be", lambda: uc.AbsError(1, -1)),
    (ValueError, "normal_divisor must be positive", lambda: uc.AbsError(1, normal_divisor=0)),
    (TypeError, "but actual is int64; use Within", call([1], [1], uc.AbsError(1))),
    (
        ValueError,
        "bounds has shape (3,), but actual has shape (2, 3)",
        call(X, X, uc.AbsError(X[0])),
    ),
    (ValueError, "Within: bound has shape (3, 2)", call(X, X, cap=uc.Within(X.T))),
    (TypeError, "Rule is only a base", uc.Rule),
    (TypeError, "unsupported operand", lambda: uc.Ulp(1) | 1e-6),
]


@pytest.mark.parametrize(("error", "words", "action"), CASES, ids=[case[1] for case in CASES])
def test_bad_input(error, words, action):
    with pytest.raises(error, match=re.escape(words)):
        action()


@pytest.mark.skipif(np.longdouble().itemsize == 8, reason="long double is float64 here")
def test_long_double_is_not_rounded_to_fit():
    with pytest.raises(TypeError, match="float128"):
        uc.compare(X.astype(np.longdouble), X)


@pytest.mark.parametrize("bad", [-1e-300, np.nan])
@pytest.mark.parametrize("make_rule", [uc.AbsError, uc.Within, lambda b: uc.Exact() | uc.Within(b)])
def test_the_first_bad_bound_is_named_even_where_the_values_agree(bad, make_rule):
    values, bounds = np.ones((300, 400), order="F"), np.ones((300, 400))
    bounds[7, 399] = bounds[299, 0] = bad
    with pytest.raises(ValueError, match=rf"has {bad} at index \(7, 399\)"):
        uc.compare(values, values, make_rule(bounds), region=uc.Region((1, 0), (299, 400)))


def test_only_a_nan_bound_is_excused_by_a_nan_reference():
    values = np.array([np.nan, 1])
    assert uc.compare(values, values, uc.AbsError([np.nan, 1]))
    assert not uc.compare([0.0, 1], values, uc.AbsError([np.nan, 1]))
    with pytest.raises(ValueError, match=r"has -1 at index \(0,\)"):
        uc.compare(values, values, uc.AbsError([-1, 1]))


@pytest.mark.parametrize("name", ["float4_e2m1fn", "float6_e2m3fn", "int4", "uint2"])
def test_packed_codes_are_not_half_checked(name):
    codes = np.zeros(1000, np.uint8)
    codes[700] = 0x41
    with pytest.raises(ValueError, match=r"actual has the byte 0x41 at index \(700,\).*unpack"):
        uc.compare(codes, codes, uc.Exact(), dtype=name)
    with pytest.raises(ValueError, match="expected has the byte 0x41"):
        uc.compare(np.zeros_like(codes), codes, uc.Exact(), dtype=name)


def test_a_sign_extended_narrow_integer_has_no_stray_bits():
    assert uc.compare(np.array([0xF8, 0x08, 0x07], np.uint8), [-8, -8, 7], dtype="int4")


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ULPCHECK_ISA", "sse9"),
        *(("ULPCHECK_THREADS", text) for text in ("0", "two", "2x", "9" * 30)),
    ],
)
def test_a_bad_environment_variable(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(ValueError, match=f"{variable} must be .* but is '{value}'"):
        uc.compare(X, X)
