"""The checks of Arm Compute Library's validation. Ids such as T3 name worked examples."""

import re

import ml_dtypes
import numpy as np
import pytest
from numpy import float32, inf, int16, nan, uint8

import ulpcheck as uc
from ulpcheck import Region, vision
from ulpcheck.vision import Extrema, Padding


def holds(check, *arguments, **options):
    try:
        result = check(*arguments, **options)
    except AssertionError:
        return False
    assert result is None
    return True


def wrong(count, size):
    return uint8(np.arange(size) < count)


def budget(fraction, **options):
    return {"max_mismatch_fraction": fraction, **options}


EDGES, RAMP = uint8([9, 2, 3, 9]), uint8([1, 2, 3, 4])
FIRST_WRONG = uint8([9, 2, 3, 4])
EXACT, ONE, WRAP = uc.Within(0), uc.Within(1), uc.Within(1, wrap=256)
FALLBACK = uc.Close(0.125, 0) | uc.Within(0.5)

TENSORS = {
    "T1": (True, uint8([11]), uint8([10]), ONE, {}),
    "T2": (False, uint8([12]), uint8([10]), ONE, {}),
    "T3": (False, int16([-5]), int16([5]), EXACT, {}),
    "T4": (False, int16([10001]), int16([10000]), EXACT, {}),
    "N1": (True, wrong(2, 10), wrong(0, 10), EXACT, budget(0.25)),
    "N2": (False, wrong(3, 10), wrong(0, 10), EXACT, budget(0.25)),
    "N3": (True, wrong(53, 100), wrong(0, 100), EXACT, budget(0.53)),
    "N4": (True, wrong(29, 100), wrong(0, 100), EXACT, budget(0.29)),
    "W1": (True, uint8([255]), uint8([0]), WRAP, {}),
    "W2": (False, uint8([254]), uint8([0]), WRAP, {}),
    "W3": (False, uint8([100]), uint8([0]), WRAP, {}),
    "R1": (True, EDGES, RAMP, EXACT, {"region": Region((1,), (2,))}),
    "R2": (False, EDGES, RAMP, EXACT, {"region": Region((1,), (3,))}),
    "R3": (False, EDGES, RAMP, EXACT, budget(0.25, region=Region((1,), (3,)))),
    "M1": (True, FIRST_WRONG, RAMP, EXACT, {"where": uint8([0, 1, 1, 1])}),
    "M2": (False, FIRST_WRONG, RAMP, EXACT, {"where": uint8([255, 1, 1, 1])}),
    "M3": (False, FIRST_WRONG, RAMP, EXACT, budget(0.25, where=uint8([1, 0, 0, 0]))),
    "C1": (True, uint8([7, 7]), 7, None, {}),
    "C2": (False, uint8([7, 8]), 7, None, {}),
    "C3": (False, int16([-7]), 7, None, {}),
    "A1": (True, float32([1.5]), float32([1]), uc.Within(0.5), {}),
    "A2": (True, float32([inf]), float32([inf]), EXACT, {}),
    "A3": (False, float32([nan]), float32([inf]), EXACT, {}),
    "Q1": (True, float32([5]), float32([4]), uc.Close(0.25, 0), {}),
    "Q2": (False, float32([4]), float32([3]), uc.Close(0.25, 0), {}),
    "Q3": (False, float32([0.009]), float32([0]), uc.Close(0.001, 0), {}),
    "F1": (True, float32([1.5]), float32([1]), FALLBACK, {}),
    "F2": (True, float32([1.5, 1.5, 1.5, 9]), float32([1] * 4), FALLBACK, budget(0.25)),
    "V1": (True, uint8([255]), uint8([0]), WRAP, {}),
    "V2": (True, int16([32767]), int16([-32768]), uc.Within(1, wrap=2**16), {}),
    "V3": (False, uint8([100]), uint8([155]), WRAP, {}),
    "V4": (True, uint8([255]), uint8([1]), uc.Within(2, wrap=256), {}),
}


@pytest.mark.filterwarnings("ignore::ulpcheck.WeakCheckWarning")  # In V4, zero would pass too.
@pytest.mark.parametrize("example", TENSORS)
def test_tensor_example(example):
    passes, *arguments, options = TENSORS[example]
    assert holds(uc.check, *arguments, **options) is passes


def test_example_r4_a_region_outside_the_tensor_is_an_error():
    with pytest.raises(ValueError, match="leaves the tensor"):
        uc.check(EDGES, RAMP, region=Region((4,), (2,)))


def rings(corner):
    planes = np.pad(np.full((2, 1, 1), 5), [(0, 0), (1, 1), (1, 1)])
    planes[1, 2, 2] = corner
    return planes


def minima(*locations):
    return Extrema(0, 9, locations, [(2, 2)], len(locations), 1)


REPLICATED = [[[1, 1, 2, 2], [1, 1, 2, 2], [3, 3, 4, 4], [3, 3, 4, 4]]]
STRIPED = [[[9, 1, 2, 9]] * 4]
VALID = Region((1, 1), (6, 8))

OTHERS = {
    "D1": (True, vision.check_dimensions, (1, 1, 3, 4), (3, 4)),
    "D2": (False, vision.check_dimensions, (3, 4, 1), (3, 4)),
    "D3": (False, vision.check_dimensions, (3, 4), (4, 3)),
    "E1": (True, vision.check_region, VALID, Region((1, 1), (1, 6, 8))),
    "E2": (False, vision.check_region, VALID, Region((0, 1), (6, 8))),
    "E3": (True, vision.check_region, VALID, Region((0, 1, 1), (6, 8))),
    "P1": (True, vision.check_padding, Padding(1, 2, 1, 2), Padding(1, 2)),
    "P2": (False, vision.check_padding, Padding(0, 8, 0, 0), Padding(0, 7, 0, 0)),
    "B1": (True, vision.check_border, rings(0), Padding(1), "constant", 0),
    "B2": (False, vision.check_border, rings(9), Padding(1), "constant", 0),
    "B3": (True, vision.check_border, REPLICATED, Padding(1), "replicate"),
    "B4": (False, vision.check_border, STRIPED, Padding(1), "REPLICATE"),
    "B5": (True, vision.check_border, STRIPED, Padding(1), "undefined"),
    "L1": (True, vision.check_labels, [3, 1, 2], np.array([3, 1, 2])),
    "L2": (False, vision.check_labels, [1, 3, 2], [3, 1, 2]),
    "L3": (False, vision.check_labels, [], []),
    "S1": (True, vision.check_scalar, 1.5, 1, 0.5, 0),
    "S2": (True, vision.check_scalar, 4, 3, 0, 0.25),
    "S3": (False, vision.check_scalar, -1, 1),
    "S4": (True, vision.check_scalar, inf, inf),
    "X1": (True, vision.check_extrema, minima((0, 1), (0, 0)), minima((0, 0), (0, 1))),
    "X2": (False, vision.check_extrema, minima((0, 0), (0, 0)), minima((0, 0), (0, 1))),
    "X3": (False, vision.check_extrema, minima((0, 0)), minima((0, 0), (0, 1))),
    "the relative part is symmetric": (True, vision.check_scalar, 3, 4, 0, 0.25),
    "the two parts do not add": (False, vision.check_scalar, 2, 1, 0.6, 0.3),
    "NaN matches nothing": (False, vision.check_scalar, nan, nan),
    "infinity matches only itself": (False, vision.check_scalar, 1, inf, inf, inf),
    "integers are exact": (False, vision.check_scalar, 2**60 + 1, 2**60, 0, 0),
    "a NaN border": (False, vision.check_border, np.full((3, 3), nan), Padding(1), "replicate"),
    "a constant too large": (
        False,
        vision.check_border,
        uint8(rings(0)),
        Padding(1),
        "constant",
        256,
    ),
    "NaN extrema": (False, vision.check_extrema, Extrema.of([nan, 1]), Extrema.of([nan, 1])),
}


@pytest.mark.parametrize("example", OTHERS)
def test_other_example(example):
    passes, *call = OTHERS[example]
    assert holds(*call) is passes


def test_examples_h1_and_h2_channels_last():
    assert holds(vision.check_dimensions, (6, 8, 3), (3, 6, 8), channels_last=True)
    assert not holds(vision.check_dimensions, (3, 6, 8), (3, 6, 8), channels_last=True)
    assert holds(vision.check_dimensions, (1, 6, 8, 1), (6, 8), channels_last=True)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("mode", ["constant", "replicate"])
@pytest.mark.parametrize("border", [Padding(2, 1, 3, 2), Padding(0, 2, 1, 0), Padding(0)], ids=str)
def test_every_cell_of_a_border_made_by_numpy_is_checked(channels_last, mode, border):
    image = np.arange(2 * 3 * 2 * 4).reshape(2, 3, 2, 4)
    widths = [(0, 0), (0, 0), (border.top, border.bottom), (border.left, border.right)]
    in_border = np.pad(np.zeros(image.shape, bool), widths, constant_values=True)
    padded, values = np.pad(image, widths, "edge"), [-7, -8, -9]
    if mode == "constant":
        padded = np.where(in_border, np.reshape(values, (3, 1, 1)), padded)
    if channels_last:
        padded, in_border = np.moveaxis(padded, 1, -1), np.moveaxis(in_border, 1, -1)

    vision.check_border(padded, border, mode, values, channels_last=channels_last)
    for index in map(tuple, np.argwhere(in_border).tolist()):
        damaged = padded.copy()
        damaged[index] = 999
        words = rf"1 wrong value:\n.*{re.escape(str(index))}.*: 999, expected {padded[index]}$"
        with pytest.raises(AssertionError, match=words):
            vision.check_border(damaged, border, mode, values, channels_last=channels_last)


@pytest.mark.parametrize("dtype", [np.float64, float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("value", [0.1, 1.0, -inf])
def test_a_python_float_is_rounded_as_the_kernel_would(dtype, value):
    padded = np.full((3, 3), value, dtype)
    vision.check_border(padded, Padding(1), "constant", value)
    padded[0, 0] = np.nextafter(padded[0, 0], dtype(0))
    assert not holds(vision.check_border, padded, Padding(1), "constant", value)


def test_the_extrema_of_an_image():
    found = Extrema.of(uint8([[3, 9, 1], [1, 4, 5]]))
    assert found == Extrema(1, 9, [(0, 2), (1, 0)], [(0, 1)])
    assert (found.min_count, found.max_count) == (2, 1)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (OTHERS["D3"][1:], "actual (3, 4), expected (4, 3); axis -2 is 3, expected 4"),
        (OTHERS["E2"][1:], "differ in anchor: actual (1, 1), expected (0, 1)"),
        (OTHERS["P2"][1:], "right is 8, expected 7"),
        (
            OTHERS["B2"][1:],
            "bottom-right corner: 1 of 2 wrong, first at index (1, 2, 2) "
            "(plane 1, row 2, column 2): 9, expected 0",
        ),
        (OTHERS["B4"][1:], "left side: 2 of 2 wrong"),
        ((vision.check_labels, ["cat", "dog"], ["cat", "fox"]), "label 1 is 'dog', expected 'fox'"),
        ((vision.check_labels, [1], [1, 2]), "labels is 1, expected 2"),
        (OTHERS["S3"][1:], "The value is -1, expected 1: the error is 2.0, and 0.0001 is allowed"),
        (OTHERS["X2"][1:], "missing locations of the minimum: [(0, 1)]"),
        (
            (vision.check_extrema, Extrema.of([1, 2]), Extrema.of([1, 3])),
            "maximum is 2, expected 3",
        ),
        ((vision.check_extrema, *[Extrema(0, 0, [], [], 3)] * 2), "min_count of 3, but lists 0"),
    ],
)
def test_a_failure_says_where_and_gives_both_values(call, words):
    with pytest.raises(AssertionError, match=re.escape(words)):
        call[0](*call[1:])


PLANE = np.zeros((4, 4))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        ((vision.check_border, PLANE, Padding(3, 0), "constant"), ValueError, "top 3 and bottom 3"),
        ((vision.check_border, PLANE, Padding(0, 2), "undefined"), ValueError, "4 columns"),
        ((vision.check_border, PLANE[0], Padding(1), "constant"), ValueError, "has shape (4,)"),
        ((vision.check_border, PLANE, Padding(1), "reflect"), ValueError, "got 'reflect'"),
        ((vision.check_border, PLANE, 1, "constant"), TypeError, "border must be of type Padding"),
        ((vision.check_border, PLANE, Padding(1), "constant", [0] * 4), ValueError, "1 channels"),
        ((Padding, -1), ValueError, "top must be at least 0"),
        ((Padding, 1, 2, 3), TypeError, "one number, two, or all"),
        ((vision.check_dimensions, (2, -1), (2, -1)), ValueError, "actual_shape"),
        ((vision.check_region, VALID, (1, 1)), TypeError, "expected must be of type Region"),
        ((vision.check_labels, "ab", "ab"), TypeError, "a sequence of labels"),
        ((vision.check_scalar, [1, 2], 1), ValueError, "actual must be one number"),
        ((vision.check_scalar, 1, 1, -1), ValueError, "abs_tol must be zero or positive"),
        ((vision.check_scalar, 1, 1, 0, nan), ValueError, "rel_tol must be zero or positive"),
        ((Extrema.of, []), ValueError, "no minimum or maximum"),
        ((Extrema.of, [1j]), TypeError, "no order"),
    ],
)
def test_impossible_input(call, error, words):
    with pytest.raises(error, match=re.escape(words)):
        call[0](*call[1:])
