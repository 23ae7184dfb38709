"""A side in another order is read through a panel, and must give the report of a plain copy."""

import numpy as np
import pytest

import samples
import ulpcheck as uc
from agreement import assert_short_cuts_agree, reports
from layouts import before_a_guard_page

# The lines of all but the last have whole blocks, and are joined if the threads are few.
SHAPES = [(1, 530, 2048), (2, 140, 4096), (37, 3, 3072), (3, 33, 8192), (2, 530, 1088)]
TYPES = ["uint8", "float16", "float32", "float64", "complex128"]


def turned(array):
    return before_a_guard_page(array.swapaxes(-1, -2)).swapaxes(-1, -2)


def pair(shape, name, share):
    """Returns the sides, and where they are over 1 apart."""
    rng = np.random.default_rng(shape[1])
    expected = rng.integers(1, 100, shape)
    is_wrong = rng.random(shape) < share
    actual = expected + np.where(is_wrong, rng.integers(2, 100, shape), rng.integers(0, 2, shape))
    return samples.cast(actual, name), samples.cast(expected, name), np.flatnonzero(is_wrong)


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_transposed_side_gives_the_report_of_a_copy(shape, name):
    share = [2e-5, 0.2][(SHAPES.index(shape) + TYPES.index(name)) % 2]
    actual, expected, wrong = pair(shape, name, share)
    plain = uc.compare(actual, expected, uc.Within(1)).to_dict()
    assert plain["mismatches"] == len(wrong)
    actual = turned(actual)
    assert reports(actual, expected, uc.Within(1), threads=1).to_dict() == plain
    for options in {"threads": 2}, {"threads": 9}, {"where": np.ones(shape, bool)}:
        assert uc.compare(actual, expected, uc.Within(1), **options).to_dict() == plain
    assert_short_cuts_agree(wrong, actual, expected, uc.Within(1))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_transposed_side_that_is_broadcast(shape):
    actual, expected, wrong = pair(shape[1:], "int16", 1e-4)
    actual, expected = np.broadcast_to(turned(actual), (3, *shape[1:])), np.stack([expected] * 3)
    assert reports(actual, expected, uc.Within(1)).mismatches == 3 * len(wrong)


@pytest.mark.parametrize("rows", range(150, 400, 31))
def test_a_byte_swapped_panel_reads_nothing_beyond_its_tensor(rows):
    actual, expected, wrong = pair((rows, 3072), "float32", 1e-5)
    swapped = turned(actual.astype(actual.dtype.newbyteorder()))
    assert reports(swapped, expected, uc.Within(1)).mismatches == len(wrong)


def test_sums_of_a_transposed_side_do_not_depend_on_the_threads():
    noise, expected = np.random.default_rng(0).standard_normal((2, 600, 8192), np.float32)
    actual = turned(expected + noise / 10)
    found = [uc.compare(actual, expected, uc.Cosine(0.9), threads=x).to_dict() for x in (1, 2, 9)]
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize("name", ["uint8", "float32"])
def test_lines_are_not_joined_where_other_tracks_do_not_go_on(name):
    actual, expected, wrong = pair((2048, 300), name, 0.2)
    plain = uc.compare(actual, expected, uc.Within(1))
    assert reports(actual, turned(expected), uc.Within(1)).to_dict() == plain.to_dict()
    assert_short_cuts_agree(wrong, actual, turned(expected), uc.Within(1))

    actual, expected, wrong = pair((300, 2048), name, 1e-3)
    wider = np.pad(expected, ((0, 0), (0, 1024)))
    assert reports(turned(actual), wider[:, :2048], uc.Within(1)).mismatches == len(wrong)


def test_a_panel_that_is_first_needed_amid_a_line():
    actual, expected, wrong = pair((140, 3072), "float32", 1e-3)
    where = np.tile(np.arange(3072) >= 1024, (140, 1))
    report = reports(turned(actual), expected, uc.Within(1), where=where, threads=1)
    assert report.mismatches == np.count_nonzero(where.flat[wrong])
