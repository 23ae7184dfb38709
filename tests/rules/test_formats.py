"""The core's one definition of a ULP, of rounding and of unpacking, against NumPy and ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

import oracle
from ulpcheck import _core
from ulpcheck._base.formats import TYPES

NARROW = [name for name in oracle.FORMATS if TYPES[name].itemsize <= 2]


def finite_values(name):
    dtype = np.dtype(getattr(ml_dtypes, name, name))
    codes = np.arange(2 ** TYPES[name].format.bits, dtype=f"u{dtype.itemsize}")
    with np.errstate(invalid="ignore"):
        values = codes.view(dtype).astype(np.float64)
    return dtype, np.unique(values[np.isfinite(values)])


@pytest.mark.parametrize("name", NARROW)
def test_a_ulp_is_the_gap_to_the_next_value_away_from_zero(name):
    _, values = finite_values(name)
    sizes = values[values >= 0]
    assert np.array_equal(TYPES[name].format.ulps(sizes[:-1]), np.diff(sizes))


def test_the_ulp_of_a_fixed_point_format_does_not_grow():
    assert TYPES["mxint8"].format.ulps(np.array([0, 0.3, 1.9, 2, 50])).tolist() == [2**-6] * 5


@pytest.mark.parametrize("name", NARROW)
def test_rounding_is_to_nearest_with_ties_to_even(name):
    dtype, values = finite_values(name)
    between = (values[:-1] + np.diff(values) * np.array([[0], [0.25], [0.5], [0.75]])).ravel()
    assert np.array_equal(TYPES[name].format.round(between), between.astype(dtype).astype(float))


@pytest.mark.parametrize("bits", [1, 2, 4, 6])
@pytest.mark.parametrize("first_bit", [0, 2, 4, 6])
def test_unpacking_takes_the_low_bits_first(bits, first_bit):
    packed, count = np.random.default_rng(bits).integers(256, size=100, dtype=np.uint8), 131
    stream = np.unpackbits(packed, bitorder="little")[first_bit : first_bit + count * bits]
    codes = stream.reshape(count, bits) @ 2 ** np.arange(bits)
    assert np.array_equal(_core.unpack_codes(packed, bits, first_bit, count), codes)
