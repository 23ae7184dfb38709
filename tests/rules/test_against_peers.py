"""Verdicts against checkers that we did not write."""

import numpy as np
import pytest

import arm_verifier
import oracle
import samples
import ulpcheck as uc
from agreement import reports

needs_arm = pytest.mark.skipif(not arm_verifier.is_installed(), reason="needs tosa-tools")


def near_edges(name):
    """Pairs that lie within a few ULPs of each other, or have a special value."""
    actual, expected = samples.all_pairs(np.unique(samples.edges(name)), samples.float_edges(name))
    report = oracle.compare(actual, expected, uc.Ulp(4))
    near = np.array([verdict.passed for verdict in report.verdicts])
    keep = near | ~np.isfinite(expected) | (np.arange(near.size) % 7 == 0)
    return actual[keep], expected[keep]


def assert_same_verdicts(actual, expected, rule, arms):
    passes = np.array([arms(actual[i : i + 1], expected[i : i + 1]) for i in range(actual.size)])
    assert 0 < passes.sum() < passes.size
    assert reports(actual[passes], expected[passes], rule).first is None
    assert reports(actual[~passes], expected[~passes], rule).mismatches == (~passes).sum()


@needs_arm
@pytest.mark.parametrize("name", arm_verifier.FLOATS)
@pytest.mark.parametrize(("n", "lower"), [(0.5, 0.5), (2, 1)])
def test_ulp_with_flushing_is_arms_ulp_mode(name, n, lower):
    def arms(actual, expected):
        return arm_verifier.verify(actual, expected, "ULP", ulp=n, ulp_lower=lower)

    assert_same_verdicts(*near_edges(name), uc.Ulp(n, lower, underflow="flush"), arms)


@needs_arm
@pytest.mark.parametrize("name", ["float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
@pytest.mark.parametrize("options", [{}, {"lower_bound": 0.5, "normal_divisor": 2}], ids=str)
def test_abs_error_with_flushing_is_arms_abs_error_mode(name, options):
    def arms(actual, expected):
        return arm_verifier.verify(actual, expected, "ABS_ERROR", np.array([2.0]), **options)

    actual, expected = near_edges(name)
    bounded = ~(np.abs(expected) > 1e300)  # Arm passes anything once the bound is infinite.
    rule = uc.AbsError(2.0, **options, underflow="flush")
    assert_same_verdicts(actual[bounded], expected[bounded], rule, arms)


@pytest.mark.parametrize("equal_nan", [True, False])
def test_close_on_float64_is_numpys_isclose(equal_nan):
    actual, expected = samples.all_pairs(*[samples.float_edges("float32")] * 2)
    with np.errstate(all="ignore"):
        passes = np.isclose(actual, expected, 2**-23, 1e-44, equal_nan)
    rule = uc.Close(2**-23, 1e-44, equal_nan=equal_nan)
    assert reports(actual, expected, rule, where=passes).mismatches == 0
    assert reports(actual, expected, rule).mismatches == (~passes).sum()


@pytest.mark.parametrize("name", ["float64", "float32", "float16", "bfloat16", "complex64"])
def test_the_default_tolerances_are_torchs(name):
    torch = pytest.importorskip("torch")
    rtol, atol = torch.testing._comparison.default_tolerances(getattr(torch, name))
    ones = samples.cast([1], name)
    assert uc.compare(ones, ones).rule == repr(uc.Close(rtol, atol))
