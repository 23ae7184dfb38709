"""The counts behind the page and `suggest`, against NumPy."""

import numpy as np
import pytest

import samples
import ulpcheck as uc
from agreement import ISAS
from ulpcheck._api.prepare import prepare
from ulpcheck._engine.histogram import histogram_of

RTOL, ATOL = 0.01, 1e-3


def bits(values, shift):
    return (np.abs(values).view("u8") >> np.uint64(shift)).astype(int)


def size_bins(values):
    return np.where(values == 0, 0, np.clip(bits(values, 51) - 2 * (1023 - 170), 1, 639))


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(
    ("tested", "reference", "octaves"),
    [
        ("bfloat16", "float32", 2),
        ("float16", "float16", 4),
        ("float32", "float32", 60),  # Many keys then share a counter.
        ("float32", "float64", 100),
        ("float64", "float64", 1000),
        ("int16", "int16", 10),
    ],
)
@pytest.mark.parametrize("faults", ["none", "some", "masked"])
def test_every_element_is_counted_in_its_bins(monkeypatch, isa, tested, reference, octaves, faults):
    monkeypatch.setenv("ULPCHECK_ISA", isa)
    rng, shape = np.random.default_rng(octaves), (50, 1001)
    exact = rng.standard_normal(shape) * np.exp2(rng.uniform(-octaves, octaves, shape))
    exact[::7] = 0
    noisy = exact * (1 + rng.uniform(-1, 1, shape) * (1e-3 if faults == "none" else 0.03))
    if reference == "float64":
        exact[40, ::50], noisy[40, ::50] = 5e-324, 0
    where = rng.random(shape) < (0.8 if faults == "masked" else 1)
    if faults == "masked" and "float" in tested:
        noisy[30, ::3] = np.nan
    sides = samples.cast(noisy, tested), samples.cast(exact, reference)
    histogram = histogram_of(prepare(*sides, uc.Close(RTOL, ATOL), where), 2**17)

    actual, expected = (np.float64(x) for x in sides)
    error, allowed = np.abs(actual - expected), ATOL + RTOL * np.abs(expected)
    failed, counts = error > allowed, where & np.isfinite(error)
    by_ulps = np.zeros_like(histogram.ulp_counts)
    ulps = error[counts] / uc.ulp(expected[counts], tested)
    np.add.at(by_ulps, (failed[counts] * 1, bits(ulps, 49)), 1)
    assert np.array_equal(histogram.ulp_counts, by_ulps)

    columns, by_size = size_bins(expected), histogram.by_size()
    assert sorted(by_size) == np.unique(columns[counts]).tolist()
    for column, (found, least, most) in by_size.items():
        within, wanted = counts & (columns == column), np.zeros_like(found)
        np.add.at(wanted, (failed[within] * 1, size_bins(error[within])), 1)
        assert np.array_equal(found, wanted)
        assert (least, most) == pytest.approx((allowed[within].min(), allowed[within].max()), 1e-6)

    shares = np.where(failed, np.maximum(error / allowed, 1.0625), error / allowed)
    for found, values in (histogram.errors, error), (histogram.shares, shares):
        levels = np.pad((bits(values, 48) + 1) * where, [(0, 0), (0, 1)])
        assert np.array_equal(found.reshape(50, -1), levels.reshape(50, -1, 2).max(axis=2))
