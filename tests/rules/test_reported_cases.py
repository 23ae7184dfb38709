"""Inputs on which other checkers went wrong. Each id names the public thread that reported it."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn
from numpy import array, float16, float32, inf, nan

import ulpcheck as uc
from agreement import reports

# The two sides, the rule, the mismatches, and the largest absolute error.
CASES = {
    "numpy#21768 unsigned difference wraps": (
        array([0, 7], np.uint8), array([250, 7], np.uint8), uc.Close(rtol=0, atol=2), 1, 250),
    "numpy#15618 int64 goes through float64": (
        array([2**60 + 100, 5]), array([2**60, 5]), uc.Close(rtol=0, atol=1), 1, 100),
    "pandas#68568 int64 equals a nearby float64": (
        array([2**53 + 1, 3]), array([2.0**53, 3.0]), uc.Exact(), 1, 1),
    "ml_dtypes#312 bfloat16 with a tolerance": (
        array([1.0078125, 3], bfloat16), array([1, 3], bfloat16), uc.Close(0.01, 0), 0, 2**-7),
    "ml_dtypes#206 bfloat16 NaN": (
        array([2, nan], bfloat16), array([2, nan], bfloat16), uc.Exact(), 0, 0),
    "ml_dtypes#56 bfloat16 ULP": (
        array([1.0078125, 1.0234375], bfloat16), array([1, 1], bfloat16), uc.Ulp(1), 1, 3 * 2**-7),
    "pytorch#152647 float8 with a tolerance": (
        array([1.125, 4], float8_e4m3fn), array([1, 4], float8_e4m3fn), uc.Close(0.13, 0),
        0, 1 / 8),
    "mpmath#816 tolerance rounded to float16": (
        array([2.0**-24, 1], float16), array([0, 1], float16), uc.Close(0, 4e-8), 1, 2**-24),
    "iree#20198 NaN matches anything": (
        array([nan, 9, 3], float32), array([1, 2, 3], float32), uc.Close(1e-3, 1e-3), 2, 7),
    "numpy#15959 NaN hides the other part": (
        array([complex(inf, nan), 1j], np.complex64), array([complex(2, nan), 1j], np.complex64),
        uc.Close(1e-5, 0), 1, 0),
    "numpy#14103 ULP with NaN and infinity": (
        array([nan, inf, 1], float32), array([nan, inf, 1], float32), uc.Ulp(1), 0, 0),
    "tt-metal#25525 ULP of the reference's format": (
        array([1 / 3, 0.7], float16), array([1 / 3, 0.7]), uc.Ulp(1), 0, 0.7001953125 - 0.7),
    "tt-metal#33726 flush to zero": (
        array([0, 1], float32), array([2.0**-130, 1], float32), uc.Ulp(1, underflow="flush"),
        0, 2**-130),
    "numpy#3664 byte order": (
        array([1.5, -2], ">f4"), array([1.5, -2], "<f4"), uc.Exact(), 0, 0),
    "iree-test-suites#138 a bound for each element": (
        array([2.0**-14, 1.25, 8], float32), array([0, 1, 8], float32),
        uc.Within(array([1e-4, 1e-6, 0])), 1, 0.25),
    "tt-metal#24928 a constant passes by correlation": (
        np.full(4, 7, float32), array([1, 2, 3, 4], float32), uc.Close(0.01, 0), 4, 6),
    "KernelBench#165 zeros pass a loose tolerance": (
        np.zeros(256, float32), np.full(256, 1 / 256, float32), uc.Close(0.01, 0.01), 0, 1 / 256),
}  # fmt: skip


@pytest.mark.parametrize("thread", CASES)
def test_reported_case(thread):
    actual, expected, rule, mismatches, max_abs_error = CASES[thread]
    report = reports(actual, expected, rule)
    assert (report.passed, report.mismatches) == (mismatches == 0, mismatches)
    assert report.max_abs_error == max_abs_error


def test_numpy_9988_broadcasting_hides_a_shape():
    with pytest.raises(ValueError, match=r"\(3, 1\).*\(3,\)"):
        uc.compare(np.full((3, 1), 0.5, float32), np.full(3, 0.5, float32), uc.Close(1e-5, 0))


def test_numpy_26782_a_budget_for_outliers():
    actual = array([1] * 9 + [1.5], float32)
    report = reports(actual, np.ones(10, float32), uc.Close(1e-3, 0), max_mismatches=1)
    assert (report.passed, report.mismatches) == (True, 1)
