"""Allowances that add, bounds that broadcast, and uc.ulp."""

import pickle

import ml_dtypes
import numpy as np
import pytest

import ulpcheck as uc
from agreement import assert_short_cuts_agree, reports
from ulpcheck._cli.rule_text import parse_rule


@pytest.mark.parametrize("tested", [np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("reference", [np.float64, np.float32, None])
@pytest.mark.parametrize("failing", [0.0, 0.5])
def test_a_sum_allows_the_total_and_no_more(tested, reference, failing):
    random = np.random.default_rng(0)
    expected = random.standard_normal((60, 700)).astype(reference or tested)
    unit, wide = float(ml_dtypes.finfo(tested).eps), np.float64(expected)
    bounds = random.random((60, 1)) * 4 * unit
    allowed = 1.5 * uc.ulp(expected, tested) + bounds + (unit + unit * abs(wide))
    actual = (wide + random.uniform(-1, 1, wide.shape) * allowed * (0.7 + 2 * failing)).astype(
        tested
    )
    errors = abs(np.float64(actual) - wide)
    failed = np.flatnonzero(errors > allowed)
    assert bool(len(failed)) == bool(failing)

    rule = uc.Ulp(1.5) + uc.Within(bounds) + uc.Close(unit, unit)
    report = reports(actual, expected, rule)
    assert report.mismatches == len(failed)
    assert_short_cuts_agree(failed, actual, expected, rule)
    if failing:
        assert report.worst.index == np.unravel_index((errors / allowed).argmax(), errors.shape)
        assert report.worst.allowed == pytest.approx(allowed[report.worst.index])


def test_special_values():
    rule = uc.Ulp(0.5) + uc.Within(100)
    many = np.full(5000, np.inf, np.float16)
    assert reports(many, np.full(5000, 65400.0), rule)
    assert (
        reports(
            many, np.r_[np.ones(600), np.full(4400, 16000.0)], uc.Ulp(1) + uc.Within(6e4)
        ).mismatches
        == 600
    )
    assert not uc.compare(many, 65300.0, rule)
    assert not uc.compare(many, 65400.0, uc.Within(100) + uc.Close())
    assert uc.compare([np.nan, np.inf], [np.nan, np.inf], rule)
    assert not uc.compare([np.nan], [np.nan], rule + uc.Ulp(1, equal_nan=False))
    assert not uc.compare([np.nan], [1.0], rule + uc.Within(np.inf))


def test_integers_and_complex_numbers():
    assert uc.compare(np.int64([2**62 + 3]), np.int64([2**62]), uc.Ulp(1) + uc.Within(2))
    assert not uc.compare(np.int64([2**62 + 4]), np.int64([2**62]), uc.Ulp(1) + uc.Within(2))
    assert uc.compare([3 + 4j], [0j], uc.Within(2) + uc.Within(3))
    assert not uc.compare([3 + 4j], [0j], uc.Within(2) + uc.Within(2.9))
    with pytest.raises(TypeError, match="each part"):
        uc.compare([1j], [1j], uc.Ulp(1) + uc.Within(1))


def test_a_sum_is_a_value_and_joins_others():
    rule = (uc.Ulp(0.5) + uc.Within(0.25)) & uc.Cosine(0.9)
    assert repr(rule) == "(Ulp(0.5) + Within(0.25)) & Cosine(0.9)"
    assert (
        parse_rule("Ulp(0.5) + Within(0.25) & Cosine(0.9)", str)
        == rule
        == pickle.loads(pickle.dumps(rule))
    )
    assert not uc.compare([1.0, 2.3], [1.0, 2.0], rule)


@pytest.mark.parametrize(
    "other",
    [
        uc.Cosine(0.9),
        uc.Exact(bitwise=True),
        uc.Within(1, wrap=8),
        uc.Ulp(1) | uc.Close(),
        uc.NoWorseThan([1.0]),
    ],
)
def test_what_cannot_be_added(other):
    with pytest.raises(ValueError, match=r"join"):
        uc.Ulp(1) + other


def test_bounds_broadcast_only_along_axes_of_extent_one(tmp_path):
    errors, bounds = np.arange(9.0).reshape(3, 3), np.array([[2.0], [5], [7]])
    np.save(tmp_path / "bounds.npy", bounds)
    for given in bounds, tmp_path / "bounds.npy":
        assert uc.compare(errors, 0, uc.Within(given)).first.index == (2, 2)
    uc.check(errors + 50, np.full((3, 3), 50.0), uc.Within(bounds + 1))
    with pytest.raises(ValueError, match=r"has shape \(3,\)"):
        uc.check(errors, errors, uc.Within(bounds[:, 0]))


def test_ulp():
    values = np.float32([0, 1e-45, 1, -1.99, 3e38])
    assert uc.ulp(values).tolist() == abs(np.spacing(values)).tolist()
    assert uc.ulp(-3, "bfloat16") == 2**-6
    assert uc.ulp(np.int8([5])).tolist() == [1]
    assert np.isnan(uc.ulp([np.inf, np.nan])).all()
    with pytest.raises(TypeError, match="complex"):
        uc.ulp([1j])
