"""Causes that single out some references or some tiles, and their likenesses in noise."""

import numpy as np
import pytest

import ulpcheck as uc
from causes import first, normal

X = np.float32(normal(96, 200))
SOME = np.random.default_rng(1).random(X.shape) < 0.02
WITH_NANS = np.where(SOME, np.nan, X)
ABOVE = np.triu(np.ones((96, 96), bool), 1)
SMALL = np.float32(10 ** np.random.default_rng(2).uniform(-8, 0, 20_000))
POSITIVE = np.abs(X) + 0.1
RELATIVE = uc.Close(1e-5, 0)


@pytest.mark.parametrize(
    ("actual", "expected", "kind", "text"),
    [
        (np.fmax(WITH_NANS, 0), np.maximum(WITH_NANS, 0), "nonfinite", "NaN, where actual is 0."),
        (X, WITH_NANS, "nonfinite", "NaN, where actual is finite."),
        (X[:, :96], np.where(ABOVE, -np.inf, X[:, :96]), "nonfinite", "above the diagonal"),
        (np.where(SOME, -1e4, X), np.where(SOME, -np.inf, X), "saturated", "-10000 where the"),
        (np.where(SOME, 5, X), np.where(SOME, 0, X), "systematic", "5 wherever the reference is 0"),
        (np.where(SOME, 0, X), np.where(SOME, -1, X), "zeros", "wherever the reference is -1."),
        (WITH_NANS, np.where(SOME, 1, X), "nonfinite", "NaN wherever the reference is 1."),
        (np.where(np.abs(X) < 0.1, 0, X), X, "zeros", "at most about 0.1 in size"),
        (np.where(np.abs(X) < 2**-6, 0, X), X, "flushed", "of float8_e4m3fn are flushed"),
        (np.where(np.abs(X) < 1 / 8, 0, X / 2048), X / 2048, "flushed", "of float16 or"),
        (np.exp(SMALL) - 1, np.expm1(np.float64(SMALL)), "low_precision", "of about 2^-23,"),
        (np.log(1 + SMALL), np.log1p(np.float64(SMALL)), "low_precision", "formula that cancels"),
        (np.abs(X), X, "systematic", "its absolute value"),
        (POSITIVE**2, POSITIVE, "systematic", "its square."),
        (1 / POSITIVE, POSITIVE, "systematic", "its reciprocal"),
        (1 / (1 + np.exp(-X)), X, "systematic", "its sigmoid"),
        (np.exp2(X), np.exp(X), "systematic", "to the power 0.6931."),
        (np.maximum(X, X / 5), np.maximum(X, X / 100), "systematic", "times 20 where"),
        (X + np.sin(X) / 50, X, "systematic", "of the reference, not noise"),
    ],
)
def test_by_the_reference(actual, expected, kind, text):
    found = first(np.float32(actual), expected, RELATIVE)
    assert found[0] == kind
    assert text in found[1]


def test_zeros_where_the_reference_saturates():
    expected = np.uint16(np.abs(X * 60_000).clip(max=65_535))
    text = first(expected * ~(SOME & (expected == 65_535)), expected, uc.Exact())[1]
    assert "zero in places where the reference is 65535." in text
    assert "an overflow" in text


def test_the_sign_of_zero_is_not_cancellation():
    found = first(np.where(SOME, 0.0, X), np.where(SOME, -0.0, X), uc.Exact(bitwise=True))
    assert found[0] == "zeros"
    assert "Only the sign of zero differs." in found[1]


@pytest.mark.parametrize("rate", [0.002, 0.02, 0.1, 0.35, 0.8, 1])
def test_booleans_are_inverted_only_if_all_are(rate):
    flips = np.random.default_rng(0).random(X.shape) < rate
    assert first((X > 0) ^ flips, X > 0, uc.Exact())[0] == ("systematic" if rate == 1 else None)


@pytest.mark.parametrize("zeros", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("rate", [0.002, 0.2])
def test_steps_scattered_over_sparse_data_single_out_no_value(zeros, rate):
    random = np.random.default_rng(0)
    expected = np.where(random.random(X.shape) < zeros, 0, X)
    assert first(expected + (random.random(X.shape) < rate), expected)[0] is None


@pytest.mark.parametrize("seed", range(40))
def test_a_floor_is_not_advised_for_a_rule_that_is_only_a_floor(seed):
    expected = np.maximum(normal(3960, seed=seed), 0)
    actual = expected + 1.5e-15 * normal(3960, seed=seed + 100)
    assert first(actual, expected, uc.Close(0, 3.9e-15))[0] is None


def test_a_lost_carry():
    expected = np.random.default_rng(0).integers(9, size=30_000).cumsum()
    actual = np.concatenate([expected[:4096], expected[4096:] - 700])
    cause, place = uc.diagnose(actual, expected)
    assert "plus -700." in cause.text
    assert "carry" in cause.text
    assert "4,096 to 29,999" in place.text


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("shape", "tile", "text"),
    [
        ((256, 512), (16, 32), "tiles of 16 by 32."),
        ((3, 128, 96), (1, 8, 4), "tiles of 8 by 4 on axes 1 and 2."),
        ((256, 512), (1, 32), "runs of 32 elements (256 bytes)."),
        ((40_000,), (4,), "runs of 4 elements"),
    ],
)
def test_scattered_tiles(shape, tile, text, seed):
    chosen = np.random.default_rng(seed).random(np.array(shape) // tile) < 0.06
    expected = normal(*shape)
    found = first(expected + np.kron(chosen, np.ones(tile)) * normal(*shape, seed=1), expected)
    assert found[0] == "block"
    assert text in found[1]


def test_runs_are_aligned_in_memory_where_rows_are_not():
    actual = X.copy()
    actual.reshape(-1, 16)[np.random.default_rng(0).random(X.size // 16) < 0.05] = 0
    cause, place = uc.diagnose(actual, X)
    assert cause.kind == "zeros"
    assert "runs of 16 elements (64 bytes)" in place.text


@pytest.mark.parametrize("length", [3, 4, 8, 16, 30, 64, 200])
@pytest.mark.parametrize("count", [3, 10, 100])
def test_bursts_that_start_anywhere_are_not_aligned(length, count):
    expected = normal(100_000)
    actual = expected.copy()
    starts = np.random.default_rng(length).integers(99_000, size=(count, 1))
    actual[starts + np.arange(length)] += normal(count, length)
    assert "aligned" not in first(actual, expected)[1]


@pytest.mark.parametrize("trues", [0.5, 0.85, 0.99])
@pytest.mark.parametrize("rate", [0.002, 0.3])
def test_flips_of_booleans_are_not_zeros(trues, rate):
    first_draw, second_draw = np.random.default_rng(0).random((2, *X.shape))
    expected = first_draw < trues
    assert first(expected ^ (second_draw < rate), expected, uc.Exact())[0] is None
    assert first(expected & False, expected, uc.Exact())[0] == "zeros"


def test_two_hits_on_exact_zeros_are_not_cancellation():
    expected = np.float16(np.maximum(X, 0))
    actual = expected.copy()
    actual.flat[np.flatnonzero(expected == 0)[[5, 900]]] = 2**-14
    assert not uc.diagnose(actual, expected, uc.Close(1e-3, 1e-5))


def test_a_zero_point_for_half_the_channels_is_not_truncation():
    expected = np.uint8(X * 20 + 128)
    lowered = np.random.default_rng(0).random((96, 1)) < 0.5
    kind, text = first(expected - lowered, expected, uc.Exact())
    assert kind == "offset"
    assert "zero point" in text


@pytest.mark.parametrize(
    ("round", "words"),
    [(np.floor, "down to whole"), (np.rint, "rounded to whole"), (np.float16, "to float16.")],
)
def test_a_rounding_that_only_the_reference_has(round, words):
    kind, text = first(X * 6, np.float32(round(X * 6)))
    assert kind == "rounding"
    assert words in text


def test_saturation_in_place_of_wrapping_and_salt_and_pepper():
    wide = np.int32(X * 90)
    text = first(np.int8(wide.clip(-128, 127)), wide.astype(np.int8), uc.Exact())[1]
    assert "saturates at -128 and 127, where the reference wraps" in text
    dark = np.uint8(np.abs(X) * 15)
    assert first(np.where(SOME, 255, dark), dark, uc.Exact())[0] is None


@pytest.mark.parametrize(("dtype", "by"), [("i2", 1), ("i4", -1), ("f4", 2), ("f8", -3)])
def test_a_buffer_that_is_displaced_by_part_of_an_element(dtype, by):
    expected = (X * 5000).astype(dtype)
    actual = np.roll(expected.view("u1"), by).view(dtype)
    kind, text = first(actual, expected, uc.Exact())
    assert kind == "shifted"
    assert f"displaced by {by:+}," in text


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


CODES = np.rint(X * 60).clip(-128, 127)


@pytest.mark.parametrize(
    ("actual", "expected", "kind", "text"),
    [
        (np.where(X < 0, np.nan, X), X, "nonfinite", "NaN where the reference is negative."),
        (np.where(X < 0, 9, X), X, "systematic", "is 9 where the reference is negative."),
        (CODES, np.abs(CODES), "systematic", "The reference is the absolute value of actual."),
        (softmax(X * 0.9), softmax(X), "systematic", "to the power 0.9, times a factor for each"),
        ((X + 0.5).clip(max=2), X, "offset", "plus 0.5, and then clamped at 2."),
        (2.2 * X + normal(96, 200, seed=3) / 4, X, "scaled", "about 2.2, with noise of 0.25."),
        (np.where(np.arange(200) < 9, 7, X), X, "slice", "Actual is 7 at each."),
    ],
)
def test_by_a_sign_a_power_or_a_rough_line(actual, expected, kind, text):
    found = first(actual, expected)
    assert found[0] == kind
    assert text in found[1]


@pytest.mark.parametrize("rate", [0.005, 0.1, 0.3])
@pytest.mark.parametrize(
    "expected",
    [1.0 * SOME, np.rint(X), X * SOME, np.where(X < 1.3, -np.inf, X)],
    ids=["one-hot", "whole", "sparse", "masked"],
)
def test_scattered_noise_on_data_with_few_values(expected, rate):
    random = np.random.default_rng(0)
    for noise in random.permuted(expected), np.nan_to_num(expected, neginf=0) + X[::-1] / 50:
        assert not uc.diagnose(np.where(random.random(X.shape) < rate, noise, expected), expected)


def test_a_mask_that_selects_nothing_of_the_sample():
    expected = np.int16(normal(600, 600) * 900)
    chosen = np.zeros(expected.shape, bool)
    chosen[5, 7] = True
    assert not uc.diagnose(expected + 3, expected, uc.Exact(), where=chosen)


@pytest.mark.parametrize("block", [2, 3])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)])
def test_the_two_modes_of_depth_to_space(block, order):
    x = normal(5 * block**2, 6, 7)
    dcr, crd = (
        y.reshape(5, 6 * block, 7 * block).transpose(order)
        for y in (
            x.reshape(block, block, 5, 6, 7).transpose(2, 3, 0, 4, 1),
            x.reshape(5, block, block, 6, 7).transpose(0, 3, 1, 4, 2),
        )
    )
    assert f"{block} block are mixed, as by a depth-to-space in DCR" in first(dcr, crd)[1]
    assert "in CRD order" in first(crd, dcr)[1]


COUNTS = np.int32((X > 0).cumsum(1))
SOUND = np.int16(X * 5000)


@pytest.mark.parametrize(
    ("actual", "expected", "text"),
    [
        (COUNTS % 2, COUNTS, "wraps round, modulo 2."),
        (np.int16(np.where(SOUND < 0, -32768, 32767)), SOUND, "limits of int16, with the ref"),
        (np.full(X.shape, 2**63 - 1), np.int64(SOUND), "a limit of int64"),
        (np.rint(X.clip(0, 1)), X.clip(0, 1), "rounded to whole numbers"),
        (np.where(np.abs(X) < 0.05, np.nan, X), X, "NaN where the reference is at most about 0.05"),
        (np.where(ABOVE, np.nan, 1)[:, 48:], np.where(ABOVE, 0, 1)[:, 48:], "NaN wherever the ref"),
    ],
)
def test_few_values_in_actual(actual, expected, text):
    assert text in first(actual, expected, uc.Exact())[1]


def test_a_factor_is_not_fitted_to_unrelated_flags():
    assert first(np.int32(X[::-1] > 0), COUNTS, uc.Exact())[0] is None


@pytest.mark.parametrize("spread", [1, 5000, 10**7])
def test_scattered_steps_in_integers_that_float64_cannot_hold(spread):
    expected = 2**60 + np.int64(X * spread)
    assert not uc.diagnose(expected + SOME * np.int64(X[::-1] * 9), expected, uc.Exact())


def rotated(x, angles, apart):
    first, second = np.moveaxis(x.reshape(len(x), -1, 2, apart), 2, 0)
    turned = (first + 1j * second) * np.exp(1j * angles.reshape(first.shape))
    return np.float32(np.stack([turned.real, turned.imag], 2).reshape(x.shape))


def message(actual, expected, rule=RELATIVE):
    with pytest.raises(uc.MismatchError) as caught:
        uc.check(actual, expected, rule)
    return str(caught.value)


UNEVEN = (
    np.random.default_rng(3).random(X.shape)
    < np.r_[[0] * 40, [0.3, 0.04, 0.05, 0.06] * 14][:, None]
)
CODES = np.int32(X * 60)
HEADS = X[:, :128]
ANGLES = np.arange(96)[:, None] * np.tile(0.9 ** np.arange(32), 2)


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize(
    ("angles", "apart", "expected_apart", "text"),
    [
        (ANGLES / 8, 32, 32, "pair of columns that are 32 apart has the right norm"),
        (-ANGLES, 1, 1, "pair of neighbouring columns has the right norm"),
        (ANGLES, 1, 32, "vector of 64 columns has the right norm"),
    ],
)
def test_a_wrong_rotary_embedding_keeps_norms(start, angles, apart, expected_apart, text):
    sides = rotated(HEADS, angles, apart)[start:], rotated(HEADS, ANGLES, expected_apart)[start:]
    assert text in message(*sides)
    assert first(*sides, RELATIVE)[0] == (None if start else "slice")


def test_a_normalised_output_is_not_called_rotated():
    sides = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (HEADS + X[::-1, 72:], HEADS))
    assert "rotated" not in message(*sides)


def test_rows_that_collapse_to_one_vector():
    actual = X.copy()
    actual[[3, 10, 11, 40, 77]] = normal(200) / 7
    assert "The wrong rows all hold the same values" in first(actual, X, RELATIVE)[1]


@pytest.mark.parametrize("lowest", [-8, 0])
def test_quantized_codes_with_their_top_bit_misread(lowest):
    rng = np.random.default_rng(0)
    codes, scales = rng.integers(-8, 8, (64, 8, 32)), rng.uniform(0.01, 0.1, (64, 8, 1))
    misread = np.where(codes < 0, codes + (8 if lowest else 16), codes + lowest)
    sides = (np.float32(x * scales).reshape(64, -1) for x in (misread, codes))
    assert "group of 32 columns, the error depends only on the sign" in first(*sides, RELATIVE)[1]


@pytest.mark.parametrize(
    ("actual", "expected", "text"),
    [
        (np.ones_like(X), X, "Actual is 1, whatever the reference"),
        (X * np.float32(1 / np.log(2)), X, "a logarithm to base 2"),
        (np.int32(abs(X * 50)), np.int32(X * 50).clip(0), "just where the reference is 0"),
        (np.where(X > 3.3, np.nan, X), X, "NaN where the reference is at least 3.3"),
        ((X + X[::-1] / 2) * (np.arange(96) % 16 < 4)[:, None], X, "rows 4 to 15 of every 16"),
        (X + X[::-1] * np.linspace(1, 0, 96)[:, None] ** 3, X, "Only the last"),
        (X, X + np.roll(X, 7, 1)[::-1] / 3, "as if a sum lacked terms"),
        (np.where(np.arange(200) < 160, X, X[::-1] * 0.77 + 3), X, "stale or misplaced"),
        (X + normal(96, 5) @ normal(5, 200, seed=1), X, "a matrix of rank 5"),
        (X.reshape(-1, 3) @ (np.eye(3) + normal(3, 3) / 9), X.reshape(-1, 3), "3 columns mixed by"),
        (X * 12, 30 * np.tanh(X * 0.4), "without its soft cap at about 30"),
        (30 * np.tanh(X * 0.4), X * 12, "capped softly at about 30"),
        (np.uint16(CODES + 127), np.uint16(CODES * 1 + 32767), "plus -32640"),
        (np.where(np.arange(96)[:, None] < 9, X[::-1], X), X * ABOVE[8, :, None], "fully masked"),
        (np.where(ABOVE[8, :, None], X, np.nan), X * ABOVE[8, :, None], "0 / 0 in a fully masked"),
        (np.maximum(X, 0), X, "a maximum that starts from 0"),
        (
            np.int8(CODES.clip(-128, 127) + 20),
            np.int8((CODES + 20).clip(-128, 127)),
            "after the clamp",
        ),
        (np.where(np.arange(200) < 9, X, X[::-1] * 1e20), X, "memory that was never set"),
        (X * 0.7 + X[::-1] / 9 * (X > -1), X, "on the whole actual is 0.7 times"),
        (X + X[::-1] * (abs(X) > 2), X, "only the largest references fail, from about 2 "),
        (np.where(X > 1, np.nan, X), X.clip(None, 1), "where a function levels off"),
        (np.where(np.arange(40_000) < 2**15, 1, np.nan), np.ones(40_000), "overflows 16 bits"),
        (X + X[::-1] * UNEVEN, X, "lie in the last 56 rows"),
    ],
)
def test_other_clues(actual, expected, text):
    assert text in message(actual, expected)


def test_noise_is_not_called_missing_terms():
    assert "lacked" not in message(X + np.roll(X, 7, 1)[::-1] / 3, X)


def test_zeros_throughout_get_no_place_from_the_zeros_of_the_reference():
    expected = X * (np.arange(96) >= 20)[:, None]
    assert [x.kind for x in uc.diagnose(X * 0, expected)] == ["zeros"]


def test_a_factor_is_not_taken_for_the_length_of_an_axis_that_is_one_more():
    expected = normal(201, 7)
    assert "201" not in first(expected / 200, expected)[1]
    assert "off by 201" in first(expected / 201, expected)[1]


@pytest.mark.parametrize("seed", range(6))
def test_a_borrow_between_packed_lanes_is_not_called_rounding(seed):
    codes = np.random.default_rng(seed).integers(0, 16, (96, 128), np.uint8)
    actual = (codes.view(np.uint32) - np.uint32(0x08080808)).view(np.int8)
    findings = uc.diagnose(actual, np.int8(codes) - np.int8(8), uc.Exact())
    assert [x.kind for x in findings] == ["slice"]


@pytest.mark.parametrize("seed", range(4))
def test_values_drawn_from_smooth_data_are_no_shift(seed):
    rng = np.random.default_rng(seed)
    expected = np.uint8(128 + 100 * np.sin(np.arange(15_015) / 40)).reshape(3, 5, 7, 11, 13)
    drawn = rng.choice(expected.ravel(), expected.shape)
    assert not uc.diagnose(np.where(rng.random(drawn.shape) < 0.6, drawn, expected), expected)


def test_a_few_small_codes_are_no_sigmoid():
    pixels = np.uint8(abs(X) * 80)
    actual, expected = np.uint8(pixels * np.uint8(80) / 100), np.uint8(pixels * 0.8)
    assert "sigmoid" not in message(actual, expected, uc.Within(1))


def test_data_with_a_short_period_gets_no_pitch():
    actual, expected = np.resize(normal(3), (2, 512)), np.tile(np.resize(normal(3), 512), (2, 1))
    assert "pitch" not in [x.kind for x in uc.diagnose(actual, expected)]
