"""Shapes, strides, byte orders and alignment."""

import math
import mmap
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import samples
import ulpcheck as uc
from agreement import assert_report_agrees, reports
from layouts import laid_out, noisy_pair, shapes

TYPES = ["float64", "float32", "float16", "bfloat16", "float8_e5m2", "int64", "uint8", "complex64"]


@settings(max_examples=400)
@given(st.data(), shapes, st.sampled_from(TYPES), st.sampled_from(TYPES))
def test_any_layout_gives_the_report_of_the_oracle(data, shape, actual_type, expected_type):
    actual, expected = noisy_pair(data, shape, actual_type, expected_type)
    bounds = np.random.default_rng(1).integers(0, 3, shape).astype(np.float32)
    rules = [uc.Exact(), uc.Exact(bitwise=True), uc.Ulp(1), uc.Within(laid_out(data, bounds))]
    rule = data.draw(st.sampled_from(rules))
    assert_report_agrees(laid_out(data, actual), laid_out(data, expected), rule)


@pytest.mark.parametrize("order", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize("wrong", [1.0, np.nan])
def test_ties_go_to_the_lowest_index_in_c_order(order, wrong):
    actual = np.zeros((700, 900), np.float32, order[0])
    expected = np.zeros((700, 900), np.float64, order[1])
    actual[300:, :] = actual[2, 894:] = wrong
    report = reports(actual, expected, uc.Exact())
    assert report.first.index == (2, 894)
    assert [found.index for found in report.worst_few] == [(2, j) for j in range(894, 899)]


@pytest.mark.parametrize("step", [1, -1])
def test_errors_that_grow_or_shrink_steadily(step):
    assert_report_agrees(np.zeros(3000, np.float32), np.arange(3000.0)[::step], uc.Exact())


def test_a_tensor_of_rank_zero():
    report = reports(np.float32(1.5), np.array(2.0), uc.Exact())
    assert (report.checked, report.first.index, report.first.actual) == (1, (), 1.5)


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 2**40, 3)])
def test_an_empty_tensor_passes_and_says_that_nothing_was_compared(shape):
    report = reports(np.empty(shape, np.float32), np.empty(shape))
    assert (report.passed, report.checked, report.first, report.max_abs_error) == (True, 0, None, 0)
    assert "nothing was compared" in str(report)


def test_many_short_axes():
    actual = np.arange(2**14).reshape((2,) * 14 + (1,) * 18)
    assert_report_agrees(actual.T, actual.reshape(actual.T.shape), uc.Within(10_000))


def test_overlapping_windows():
    windows = np.lib.stride_tricks.sliding_window_view(np.arange(200.0), 64)
    assert_report_agrees(windows, windows[::-1], uc.Within(100))


def test_a_field_of_a_record():
    records = np.zeros(1000, [("tag", "u1"), ("value", "<f8")])
    records["value"] = np.arange(1000)
    assert_report_agrees(records["value"], np.arange(1000) // 2 * 2, uc.Exact())


def test_any_byte_of_a_boolean_is_true():
    assert reports(np.array([0, 1, 2, 255], np.uint8).view(bool), [0, 1, 1, 1], uc.Exact()).passed


def test_more_than_2_to_the_32_elements():
    size = 2**32 + 77
    # Pages that are never written all map to one page of zeros.
    actual = np.frombuffer(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE), np.int8)
    actual[[2**32 + 5, size - 1]] = 1, 9
    report = uc.compare(actual, np.int8(0))
    assert (report.checked, report.mismatches) == (size, 2)
    assert (report.first.index, report.worst.index) == ((2**32 + 5,), (size - 1,))


def test_more_than_2_to_the_32_mismatches():
    actual = np.broadcast_to(np.ones(2**16, np.float32), (2**16 + 1, 2**16))
    assert uc.compare(actual, 0.0, uc.Exact()).mismatches == 2**32 + 2**16


@pytest.mark.parametrize("name", ["float32", "bfloat16", "complex64"])
def test_no_input_is_copied(name):
    expected = np.ones((1000, 1000), ">f8")
    actual, mask = samples.cast(expected, name).T[::-1], np.ones(1000, np.int32)
    masked = np.ma.array(actual, mask=expected < 0), np.ma.array(expected, mask=expected < 0)
    tracemalloc.start()
    try:
        assert uc.compare(actual, expected, uc.Within(expected) & uc.AbsError(expected), where=mask)
        assert uc.compare(*masked)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < math.prod(expected.shape) // 10
