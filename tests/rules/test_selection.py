"""Masks, regions, constants, budgets and joined rules."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oracle
import samples
import ulpcheck as uc
from agreement import assert_each_verdict_agrees, assert_matches, assert_report_agrees, reports
from layouts import laid_out, noisy_pair, shapes

single_rules = st.sampled_from(
    [
        uc.Exact(),
        uc.Exact(bitwise=True),
        uc.Ulp(1),
        uc.Ulp(600, lower=0, underflow="flush"),
        uc.AbsError(300, underflow="band"),
        uc.Close(0.3, 0, equal_nan=False),
        uc.Within(1),
    ]
)
rules = st.recursive(
    single_rules,
    lambda inner: (
        st.builds(uc.Rule.__or__, inner, inner) | st.builds(uc.Rule.__and__, inner, inner)
    ),
    max_leaves=5,
)


@settings(max_examples=300)
@given(st.data(), shapes, rules, st.sampled_from(["bool", "int8", "int64", "float32", "complex64"]))
def test_a_mask_and_a_region_together(data, shape, rule, mask_type):
    actual, expected = noisy_pair(data, shape, "float16", "float64")
    anchor = [data.draw(st.integers(0, extent // 2)) for extent in shape]
    size = [data.draw(st.integers((n - a) // 2, n - a)) for a, n in zip(anchor, shape, strict=True)]
    mask_shape = [data.draw(st.sampled_from([extent, extent, 1])) for extent in shape]
    mask = samples.cast(np.random.default_rng(2).choice([0, 1, -2, 64], mask_shape), mask_type)

    inside = np.zeros(shape, bool)
    inside[tuple(slice(a, a + n) for a, n in zip(anchor, size, strict=True))] = True
    outcome = oracle.compare(actual, expected, rule, where=inside & (mask != 0))
    sides = laid_out(data, actual), laid_out(data, expected)
    report = reports(*sides, rule, where=laid_out(data, mask), region=uc.Region(anchor, size))
    assert_matches(report, outcome, actual, expected)


@settings(max_examples=40)
@given(rules, st.sampled_from(["float16", "float8_e4m3fn"]))
def test_joined_rules_on_edge_values(rule, name):
    pairs = samples.all_pairs(samples.edges(name)[::2], samples.float_edges(name))
    assert_each_verdict_agrees(*pairs, rule)


def test_a_joined_rule_reports_the_allowance_that_decided():
    assert uc.compare([9.0], 0, uc.Within(2) | uc.Within(3)).first.allowed == 3
    assert uc.compare([9.0], 0, uc.Within(3) & uc.Within(2) & uc.Within(10)).first.allowed == 2


@pytest.mark.parametrize("period", [1, 2, 7, 256, 2**32, 2**50 + 1])
def test_wrapping_at_every_scale(period):
    offsets = np.array([-3, -2, -1, 0, 1, 2, 3])
    actual = np.add.outer([0, period // 2, period, 2**49 // period * period], offsets).ravel()
    for small in actual[actual < 2**50], actual:
        assert_report_agrees(small, np.int64(0), uc.Within(1, wrap=period))


def test_what_is_not_selected_leaves_no_trace():
    actual = np.array([np.nan, 1e30, 1.0, np.inf])
    rule = uc.Within(np.array([-1, np.nan, 0.5, -1]))
    for selection in {"where": [0, 0, 7, 0]}, {"region": uc.Region((2,), (1,))}:
        report = reports(actual, 1.25, rule, **selection)
        assert (report.passed, report.checked, report.max_abs_error) == (True, 1, 0.25)


def test_a_nan_or_an_imaginary_number_in_a_mask_selects():
    assert uc.compare([1, 1, 1], 0, where=[np.nan, -0.0, 5e-324]).checked == 2
    assert uc.compare([1, 1], 0, where=[1j, 0]).checked == 1


def test_selecting_nothing_passes_and_says_so():
    for selection in {"where": False}, {"region": uc.Region((2,), (0,))}:
        assert "nothing was compared" in str(uc.compare([1, 2], 0, **selection))


@pytest.mark.parametrize("constant", [7, 7.0, 7 + 0j, np.uint8(7), np.array(7.0, ">f4")])
def test_a_scalar_is_a_constant(constant):
    actual = np.full((40, 50), 7, np.int16)
    actual[39, 48] = -7
    report = reports(actual, constant)
    assert (report.mismatches, report.first.index, report.first.expected) == (1, (39, 48), 7)


def with_mismatches(count, size=100):
    return (np.arange(size) < count).astype(np.int8)


@pytest.mark.parametrize(
    ("budget", "most"),
    [
        ({}, 0),
        ({"max_mismatches": 3}, 3),
        ({"max_mismatch_fraction": 0.29}, 29),
        ({"max_mismatch_fraction": 0.299}, 29),
        ({"max_mismatch_fraction": np.float32(0.53)}, 53),
        ({"max_mismatch_fraction": 1e-05}, 0),
        ({"max_mismatch_fraction": Fraction(1, 3)}, 33),
        ({"max_mismatch_fraction": Decimal("0.07")}, 7),
        ({"max_mismatches": 3, "max_mismatch_fraction": 0.05}, 5),
        ({"max_mismatches": 8, "max_mismatch_fraction": 0.05}, 8),
        ({"max_mismatch_fraction": 0.1, "where": np.arange(100) < 39}, 3),
    ],
    ids=str,
)
def test_the_budget(budget, most):
    uc.check(with_mismatches(most), 0, **budget)
    with pytest.raises(uc.MismatchError) as caught:
        uc.check(with_mismatches(most + 1), 0, **budget)
    assert caught.value.report.allowed_mismatches == most


def test_the_cap_overrides_the_budget():
    actual = np.zeros(3000)
    actual[[5, 2000, 2500]] = 1, 3, np.nan
    options = {"max_mismatches": 3, "cap": uc.Within(2)}
    report = reports(actual, 0, uc.Exact(), **options)
    assert (report.passed, report.mismatches, report.cap_mismatches) == (False, 3, 2)
    assert (report.first_beyond_cap.index, report.first_beyond_cap.allowed) == ((2000,), 2)
    assert "beyond the cap Within(2): 2 elements" in str(report)
    assert reports(actual[:2000], 0, uc.Exact(), **options).passed


def test_the_cap_judges_only_mismatches():
    assert uc.compare([1.0], 0, uc.Within(1), cap=uc.Exact())


def test_masked_arrays_skip_what_both_hide():
    actual = np.ma.array([1, 9, 3, 5], mask=[0, 1, 0, 0])
    expected = np.ma.array([1, 2, 3, 4], mask=[0, 1, 0, 0])
    report = uc.compare(actual, expected)
    assert (report.checked, report.mismatches, report.first.index) == (3, 1, (3,))
    assert uc.compare(actual, expected, where=[1, 1, 1, 0]).checked == 2
    assert uc.compare(np.ma.array([1, 2], mask=False), [1, 2]).checked == 2


@pytest.mark.parametrize("other", [np.ma.array([1, 1], mask=[1, 0]), np.ones(2), 1, np.ma.masked])
def test_unequal_masks_are_refused(other):
    with pytest.raises(ValueError, match=r"different masks.*where="):
        uc.compare(np.ma.array([1, 1], mask=[0, 1]), other)


@pytest.mark.parametrize("hidden", [-np.inf, -1e4, np.finfo(np.float32).min])
def test_an_additive_mask_draws_a_caution(hidden):
    actual, expected = np.float32([[9, 9, 1]] * 2), np.ones((2, 3), np.float32)
    with pytest.warns(uc.WeakCheckWarning, match="additive"):
        uc.check(actual, expected, where=np.float32([0, 0, hidden]))
    for where in [0, 0, 1.0], [0, 0, -1.0], 1.0, 0.0:
        assert not uc.compare(expected, expected, where=np.float32(where)).cautions
