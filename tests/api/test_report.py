"""What a report says, and how it is stored."""

import gc
import json
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pytest
from numpy import float32, inf, nan

import ulpcheck as uc
from places import DATA


def mixed_failure():
    actual = float32([[1, 2.5, nan], [inf, 5, 6 + 2**-20]])
    return uc.compare(actual, [[1.0, 2, 3], [4, 5, 6]], uc.Ulp(1))


def test_the_message_of_a_failure():
    assert str(mixed_failure()).splitlines() == [
        "FAIL: 4 of 6 elements (66.7%) fail Ulp(1)",
        "  actual is float32, expected is float64, shape (2, 3)",
        "  mismatches: 1 with a NaN, 1 with an infinity, 2 finite",
        "  largest error among finite values: 0.5 absolute, 0.25 relative, 2.097e+06 ULP",
        "",
        "         index   actual       expected  error      allowed    ULPs",
        "  first  (0, 1)  2.5          2         0.5        2.384e-07  2.097e+06",
        "  worst  (0, 2)  nan          3         nan        2.384e-07  -",
        "         (1, 0)  inf          4         inf        4.768e-07  -",
        "         (0, 1)  2.5          2         0.5        2.384e-07  2.097e+06",
        "         (1, 2)  6.000000954  6         9.537e-07  4.768e-07  2",
    ]


@pytest.mark.parametrize(
    ("actual", "expected", "rule", "cells"),
    [
        (1 + 2**-52, 1.0, uc.Exact(), ["1.0000000000000002", "1.0"]),
        (float32(0.1), 0.1 + 1.49e-9, uc.Exact(), ["0.100000001490116", "0.10000000149"]),
        (2**53 + 1, 2.0**53, uc.Exact(), ["9007199254740993", "9007199254740992.0"]),
        (2**64 - 1, 2**64 - 2, uc.Exact(), ["18446744073709551615", "18446744073709551614"]),
        (1.0000001, 0, uc.Within(1), ["1.0000001", "0", "1.0000001", "1"]),
        (True, False, uc.Exact(), ["True", "False"]),
        (np.complex64(1 + 2j), 1 + 2.5j, uc.Exact(), ["1+2j", "1+2.5j"]),
        (5e-324, 0.0, uc.Exact(), ["5e-324", "0.0"]),
    ],
)
def test_values_are_printed_so_that_they_differ(actual, expected, rule, cells):
    row = str(uc.compare(actual, expected, rule)).splitlines()[-1].split()
    assert row[2 : 2 + len(cells)] == cells


def test_a_share_is_never_rounded_to_all_or_nothing():
    values = np.arange(100_000)
    assert "(over 99.9%)" in str(uc.compare(values, 0))
    assert "(0.001%)" in str(uc.compare(values == 0, 0))


@pytest.mark.parametrize(
    ("actual", "expected", "rule", "words"),
    [
        (float32([0, 0, 2]), [1e-40, -1e-40, 1], uc.Ulp(1), "2 mismatches are zero where"),
        (float32([0]), [1e-40], uc.AbsError(1) | uc.Exact(), "underflow='flush'"),
        (float32([1e-9]), [0], uc.Ulp(1), "Ulp(1) | Within(...)"),
        (np.float16([65504]), [1e5], uc.Ulp(1), "beyond 65504, the largest float16"),
        (float32([-0.0]), float32([0]), uc.Exact(True), "0x80000000 and 0x00000000"),
        (float32([nan]), -float32([nan]), uc.Exact(True), "0x7fc00000 and 0xffc00000"),
        (float32([1]), np.ones(1), uc.Exact(True), "these are float32 and float64"),
    ],
)
def test_a_note_explains_a_puzzling_failure(actual, expected, rule, words):
    assert words in str(uc.compare(actual, expected, rule))


@pytest.mark.parametrize(
    ("actual", "rule"),
    [(float32([1]), uc.Ulp(1)), (float32([0]), uc.Exact()), (float32([0]), uc.Ulp(1) & uc.Exact())],
)
def test_flushing_is_not_suggested_where_it_would_not_help(actual, rule):
    assert uc.compare(actual, [1e-40], rule).notes == ()


def test_check_returns_none_or_raises_with_the_report():
    assert uc.check([1.0], [1.0]) is None
    with pytest.raises(AssertionError) as caught:
        uc.check([1.0], [2.0])
    assert isinstance(caught.value, uc.MismatchError)
    assert caught.value.report == uc.compare([1.0], [2.0])
    assert str(caught.value) == str(caught.value.report)
    assert not caught.value.report


def test_the_error_pickles():
    error = pickle.loads(pickle.dumps(uc.MismatchError(mixed_failure())))
    assert (error.report, str(error)) == (mixed_failure(), str(mixed_failure()))


def test_check_works_under_python_dash_o():
    script = "import ulpcheck; ulpcheck.check([1], [2])"
    result = subprocess.run([sys.executable, "-O", "-c", script], capture_output=True, text=True)
    assert "MismatchError: FAIL: 1 of 1 element" in result.stderr


def test_a_report_keeps_no_input_alive():
    arrays = [np.full(9, value) for value in (1.0, 5.0, 2.0, 3.0)]
    watchers = [weakref.ref(array) for array in arrays]
    report = uc.compare(arrays[0], arrays[1], uc.Within(arrays[2]), where=arrays[3])
    del arrays
    gc.collect()
    assert report.mismatches == 9
    assert [watcher() for watcher in watchers] == [None] * 4


def stored_reports():
    return {
        "pass": uc.compare(float32([1 / 3]), [1 / 3], uc.Ulp(0.5)),
        "mixed": mixed_failure(),
        "integers": uc.compare([2**64 - 1], [-1], max_mismatches=1, cap=uc.Within(5)),
        "complex": uc.compare([complex(1, -inf)], [1j]),
        "overflow": uc.compare([1e308], [-1e308], uc.Exact()),
        "booleans": uc.compare([True], [False]),
    }


@pytest.mark.parametrize("name", stored_reports())
def test_a_report_survives_strict_json(name):
    report = stored_reports()[name]
    data = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert data == report.to_dict()
    assert data["worst"] == (data["worst_few"] or [None])[0]
    assert str(uc.Report.from_dict(data)) == str(report)


def test_reports_stored_in_format_1_open_whole():
    stored = json.loads((DATA / "reports_v1.json").read_text())
    assert {name: uc.Report.from_dict(data) for name, data in stored.items()} == stored_reports()


@pytest.mark.parametrize("field", ["tolerance_used", "findings", "cap_mismatches", "statistics"])
def test_a_stored_report_may_lack_a_field_that_has_a_default(field):
    data = mixed_failure().to_dict()
    del data[field]
    assert uc.Report.from_dict(data) == mixed_failure()


@pytest.mark.parametrize("field", ["passed", "checked", "mismatches", "rule"])
def test_a_stored_report_must_have_its_verdict_and_counts(field):
    data = mixed_failure().to_dict()
    del data[field]
    with pytest.raises(ValueError, match=f"lacks the key '{field}'"):
        uc.Report.from_dict(data)


def test_weakness_and_cautions_are_stored_and_are_recovered_from_older_notes():
    weak = uc.compare([1e-12], [2e-12], uc.Close())
    clipped = uc.compare(float32([6]), [100.0], uc.Ulp(1), dtype="float4_e2m1fn")
    assert "all zeros" in weak.weakness
    assert "clipped" in clipped.cautions[0]
    for report in weak, clipped:
        data = report.to_dict()
        older = {key: data[key] for key in data.keys() - {"weakness", "cautions"}}
        for opened in map(uc.Report.from_dict, (data, older)):
            assert (opened.weakness, opened.cautions) == (report.weakness, report.cautions)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "its version is 2"),
        ({"passed": "false"}, "passed is 'false'"),
        ({"max_abs_error": None}, "None is not a number"),
        ({"notes": "abc"}, "notes is 'abc', not a list"),
        ({"first": {}}, "lacks the key 'index'"),
    ],
)
def test_a_damaged_report_is_refused(change, words):
    with pytest.raises(ValueError, match=words):
        uc.Report.from_dict(mixed_failure().to_dict() | change)


def test_the_summary_of_one_nameless_tensor_names_none():
    assert repr(uc.html_report(1.0, 2.0).summary).endswith("1 of 1 tensor fails>")


def indices_of_the_maxima(report):
    return report.max_abs_error_index, report.max_rel_error_index, report.max_ulp_error_index


def test_a_pass_says_where_each_maximum_is():
    expected = np.float32([[1000, 1.99, 1], [1e-30, 1, 0]])
    steps = np.int32([[1, 8, 6], [0, 6, 0]])
    report = uc.compare((expected.view(np.int32) + steps).view(float32), expected, uc.Ulp(8))
    assert report.passed
    assert indices_of_the_maxima(report) == ((0, 0), (0, 2), (0, 1))
    assert indices_of_the_maxima(uc.Report.from_dict(report.to_dict())) == ((0, 0), (0, 2), (0, 1))
    assert indices_of_the_maxima(uc.compare(expected, expected)) == (None, None, None)
    parts = uc.compare(np.complex64([9 + 1e-3j, 1.5]), np.complex64([9 + 2e-3j, 1]))
    assert indices_of_the_maxima(parts) == ((1,), (1,), (0,))


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
@pytest.mark.parametrize("share", [0.5, 1e-4])
def test_equal_maxima_go_to_the_lowest_index_in_any_layout(dtype, share, tmp_path):
    is_off = np.random.default_rng(0).random((1100, 1000)) < share
    is_off[:3, :900] = False  # The walk by columns meets the first of them late.
    expected = np.full(is_off.shape, 8, dtype)
    actual = (expected.view(f"i{expected.itemsize}") + is_off).view(dtype)
    first = np.unravel_index(is_off.argmax(), is_off.shape)
    by_columns = np.asfortranarray(actual), np.asfortranarray(expected)
    for name, side in zip(("a.npy", "e.npy"), by_columns, strict=True):
        np.save(tmp_path / name, side)
    in_files = tmp_path / "a.npy", tmp_path / "e.npy"
    for sides in (actual, expected), by_columns, (actual, by_columns[1]), in_files:
        for rule, threads in (uc.Ulp(1), 1), (uc.Within(1), 2), (uc.Exact(), 2):
            report = uc.compare(*sides, rule, threads=threads)
            assert indices_of_the_maxima(report) == (first,) * 3
