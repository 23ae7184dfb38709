"""The kernels read rows in place where they can, so each layout must give the report of a copy."""

import ml_dtypes
import numpy as np
import pytest

import samples
import ulpcheck as uc
from agreement import judged, reports
from layouts import before_a_guard_page

TYPES = [
    *((x, y) for x in ("bfloat16", "float16", "float8_e4m3fn") for y in (x, "float32", "float64")),
    *((x, x) for x in ("float32", "float64", "complex64", "complex128", "int8", "uint16", "int32")),
    *(("complex64", "complex128"), ("int8", "int32"), ("uint64", "uint64")),
]
SHAPES = [(1, 8, 400, 64), (2, 12, 90, 64), (1, 32, 60, 128), (1, 16, 400, 32), (2, 5, 230, 96)]


def heads_exchanged(array):
    return before_a_guard_page(array.swapaxes(1, 2)).swapaxes(1, 2)


def cut_from_wider_rows(array):
    """The gaps hold values that pass, so that a kernel which strays there misses the faults."""
    wider = np.full((*array.shape[:-1], array.shape[-1] + 35), 16, array.dtype)
    wider[..., 3:-32] = array
    return wider[..., 3:-32]


def last_row_first(array):
    return np.ascontiguousarray(array[:, :, ::-1])[:, :, ::-1]


LAYOUTS = [heads_exchanged, cut_from_wider_rows, last_row_first]


def pair_with_faults(types, shape, share, is_noisy, rng):
    """Any two sound elements pass against each other. Returns the sides and their rule."""
    is_integer = "int" in types[0]
    step = 1 if is_integer else 16 * float(ml_dtypes.finfo(samples.dtype_of(types[0])).eps)
    expected = np.full(shape, 16.0)
    actual = expected + step * rng.integers(0, 1 + is_noisy, shape)
    actual[rng.random(shape) < share] = 48
    actual.flat[rng.integers(actual.size // 2, actual.size, 3)] = [56, 64, 0]
    sides = [samples.cast(x, name) for x, name in zip((actual, expected), types, strict=True)]
    return sides, uc.Within(step if is_integer else 2 * step)


@pytest.mark.parametrize("types", TYPES, ids="-".join)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("share", [0, 1e-4, 0.3])
def test_rows_that_lie_apart_give_the_report_of_single_blocks(types, layout, share):
    number = TYPES.index(types) + LAYOUTS.index(layout) + int(share * 1e4)
    rng, shape = np.random.default_rng(number), SHAPES[number % len(SHAPES)]
    for turned, is_noisy in ((0,), False), ((1,), True), ((0, 1), True), ((0,), True):
        sides, rule = pair_with_faults(types, shape, share, is_noisy, rng)
        rule = rule & uc.Cosine(0) if rng.random() < 0.3 else rule
        in_blocks = judged(*sides, rule).to_dict()
        assert in_blocks["mismatches"] == np.count_nonzero(abs(sides[0].astype("c16") - 17) > 9)
        apart = [layout(x) if side in turned else x for side, x in enumerate(sides)]
        in_runs = reports(*apart, rule).to_dict()
        for x, y in zip(in_runs.pop("statistics"), in_blocks.pop("statistics"), strict=True):
            assert x == y | {"value": pytest.approx(y["value"], rel=1e-4)}
        assert in_runs == in_blocks
        with pytest.raises(uc.MismatchError):
            uc.check(*apart, rule)


@pytest.mark.parametrize("name", ["int8", "bfloat16", "float32", "complex64"])
def test_a_row_that_is_broadcast_and_rows_that_lie_apart(name):
    expected = np.broadcast_to(samples.cast(np.arange(64.0), name), (3000, 64))
    actual = cut_from_wider_rows(expected)
    assert reports(actual, expected, uc.Within(1))
    actual[2900, 63] = 0
    assert reports(actual, expected, uc.Within(1)).first.index == (2900, 63)


@pytest.mark.parametrize("layout", [np.copy, *LAYOUTS])
@pytest.mark.parametrize("rule", [uc.Within(1), uc.Ulp(1) & uc.Cosine(0)], ids=repr)
def test_each_other_value_is_seen_amid_blocks_of_nans(layout, rule):
    expected = np.full(SHAPES[0], 16, np.float16)
    actual = np.full_like(expected, np.nan)
    actual[0, 3, 200, 5], actual[0, 5, 300, 60], actual[0, 7, 390, 33] = 16, 20, np.inf
    report = reports(layout(actual), expected, rule)
    assert report.mismatches == actual.size - 1
    assert (report.nan_mismatches, report.inf_mismatches) == (actual.size - 3, 1)
    assert report.max_abs_error_index == (0, 5, 300, 60)
