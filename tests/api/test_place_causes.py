"""What the text of a place, or of a note, suggests from the shape and the size of the errors."""

import numpy as np
import pytest

import ulpcheck as uc
from causes import first, normal

X = np.float32(normal(200, 256))
OTHER = X[::-1, ::-1] * np.float32(1.37)


def replaced(where, values=OTHER, expected=X):
    actual = expected.copy()
    actual[where] = np.broadcast_to(values, expected.shape)[where]
    return actual


def note(actual, expected):
    report = uc.compare_all({"x": actual}, {"x": expected}, diagnose=True).reports["x"]
    assert not report.findings
    return report.notes[-1]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (np.s_[192:], "the partial tile that tiles of 16 or more leave"),
        (np.s_[160:], "a grid or an index that ends at 160."),
        (np.s_[128:], "ends at 128, or a partial tile"),
        (np.s_[197:], "padding at the edge, or a partial tile"),
        (np.s_[24:], "ends at 24, or state that is not carried"),
        (np.s_[:199], "a causal mask that only one"),
        (np.s_[:2], "a wrong start of a loop"),
    ],
)
def test_the_hint_follows_from_where_a_slice_ends(rows, words):
    kind, text = first(X + replaced(rows, np.float32(normal(256, 200).T ** 3), X * 0), X)
    assert kind == "slice"
    assert words in text


@pytest.mark.parametrize(("heads", "shared"), [(8, 2), (8, 4), (32, 8), (12, 3)])
def test_heads_that_are_tiled_in_place_of_repeated(heads, shared):
    queries, keys = normal(heads, 24, 16), normal(shared, 16, 20)
    index = np.arange(heads)
    text = first(queries @ keys[index % shared], queries @ keys[index // (heads // shared)])[1]
    assert f"i % {shared} for i // {heads // shared}" in text


@pytest.mark.parametrize(
    ("values", "words"),
    [(0, "are zero"), (np.nan, "NaN or infinite"), (X * 2, "are scaled"), (X + 1, "an offset")],
)
def test_a_place_says_what_it_holds(values, words):
    place, _ = uc.diagnose(replaced(np.s_[70:75], values), X)
    assert place.kind == "slice"
    assert words in place.text


def test_a_tile_that_holds_another():
    place, copy = uc.diagnose(replaced(np.s_[32:64, 64:128], np.roll(X, (-96, -128), (0, 1))), X)
    assert (place.kind, copy.kind) == ("block", "permuted")
    assert "at +96 along axis 0 and +128 along axis 1" in copy.text
    assert [x.kind for x in uc.diagnose(replaced(np.s_[32:64, 64:128]), X)] == ["block"]


def test_a_lane_that_holds_another():
    expected = X[:40, :6].copy()
    actual = expected.reshape(-1, 4)[:, [0, 1, 2, 1]].reshape(expected.shape)
    assert "at -2 in the flattened" in uc.diagnose(actual, expected)[1].text


def test_codes_that_are_unpacked_in_another_order_before_their_scales():
    codes, scales = np.rint(X * 2.5).clip(-8, 7), np.float32(1 + abs(normal(256)))
    moved = codes.reshape(200, -1, 8)[..., [0, 4, 1, 5, 2, 6, 3, 7]].reshape(X.shape)
    kind, text = first(moved * scales, codes * scales)
    assert kind == "permuted"
    assert "Apart from a factor" in text
    assert "0, 4, 1, 5, 2, 6, 3, 7" in text


@pytest.mark.parametrize("seed", range(5))
def test_unrelated_values_with_rows_of_very_different_sizes_follow_no_slice(seed):
    random = np.random.default_rng(seed)
    sizes = random.lognormal(0, 3, (200, 1))
    assert not uc.diagnose(*(random.standard_normal((2, 200, 64)) * sizes))


def test_a_note_suggests_a_source_only_where_the_errors_have_its_marks():
    is_close = np.random.default_rng(0).random(X.shape) < 0.003
    assert "close calls" in note(np.floor(X * 9) + is_close, np.floor(X * 9))
    assert "often come from" not in note(X + is_close, X)
    assert "each is 0.5 times" in note(np.where(is_close, X / 2, X), X)
    assert "a maximum that misses" in note(X.T[:, :120].max(1), X.T.max(1))
    assert "often come from" not in note(X + OTHER / 100, X)


def test_a_note_on_slight_errors_does_not_excuse_sums_in_a_narrow_type():
    a, b = np.float16(normal(64, 1024)), np.float16(normal(1024, 48, seed=1) / 32)
    running = sum(a[:, [k]] * b[k] for k in range(1024))
    text = note(running, np.float16(np.float64(a) @ b))
    assert "kept in float16" in text
    assert "order of a sum" not in text
    assert "fused multiply-add" in first(X / np.float32(3) / 7, X / np.float32(21), uc.Exact())[1]


def test_an_index_that_saturates():
    tall = np.float32(normal(40_000, 4))
    assert "saturates at 32,767" in first(tall[np.minimum(np.arange(40_000), 32_767)], tall)[1]


def test_a_transposition_before_a_softmax():
    square = np.exp(normal(48, 48))
    kind, text = first(*(x / x.sum(-1, keepdims=True) for x in (square.T, square)))
    assert kind == "transposed"
    assert "is near expected.transpose(1, 0)" in text


def test_a_causal_mask_that_is_missing_in_packed_sequences():
    parts = [normal(n, 64, seed=n) for n in (37, 64, 50)]
    weights = [np.exp(normal(len(x), len(x)) / 2) for x in parts]
    actual, expected = (
        np.vstack(
            [cut(w) / cut(w).sum(1, keepdims=True) @ x for w, x in zip(weights, parts, strict=True)]
        )
        for cut in (np.asarray, np.tril)
    )
    assert "a causal mask that only one" in first(actual, expected)[1]


def test_bytes_of_another_width_that_were_widened_since():
    expected = X / 2 + 1
    actual = np.float32(expected.ravel().view(np.float16)[: X.size]).reshape(X.shape)
    assert "in float32, read as float16" in first(actual, expected, uc.Close(1e-2, 1e-2))[1]


@pytest.mark.parametrize("seed", range(6))
def test_lines_that_fall_short_of_a_constant_get_no_place_and_no_recurrence(seed):
    shortfalls = np.random.default_rng(seed).gamma(6, 0.006, (2, 64, 1))
    expected = np.ones((2, 64, 32), np.float32)
    assert not uc.diagnose(np.float32(expected - shortfalls), expected, uc.Close(0.026, 0))


def test_nans_that_fill_lines_are_put_down_to_what_a_line_shares():
    expected = normal(4, 50, 16)
    actual = np.where(np.random.default_rng(0).random((4, 50, 1)) < 0.1, np.nan, expected)
    assert "each line shares" in first(actual, expected)[1]


def test_nans_among_honest_noise_are_not_called_slight():
    expected = normal(33_000, 4)
    actual = np.float32(expected)
    actual[32_768:] = np.nan
    assert "overflows 16 bits" in first(actual, expected)[1]


def test_a_stream_that_repeats_an_element_midway():
    expected = np.int16(normal(3000, 2) * 5000)
    actual = np.append(expected.ravel()[:216], expected.ravel()[215:-1]).reshape(-1, 2)
    kind, text = first(actual, expected, uc.Exact())
    assert kind == "shifted"
    assert "at -1 in the flattened" in text


def test_zero_points_that_are_interleaved_before_a_product():
    zeros = np.random.default_rng(0).integers(5, 11, (4, 192))
    moved = zeros.reshape(4, -1, 8)[..., [0, 2, 4, 6, 1, 3, 5, 7]].reshape(4, 192)
    expected = normal(16, 192)
    assert (
        "an interleave of each 8" in first(expected + normal(16, 4) @ (moved - zeros), expected)[1]
    )


def test_one_part_of_a_complex_column():
    expected = np.fft.rfft(normal(12, 64))
    actual = expected.copy()
    actual.imag[:, -1] = normal(12)
    assert "Only the imaginary part" in first(actual, expected)[1]


CODES = np.random.default_rng(0).integers(100, 125, (128, 64), np.uint8)
IS_STRAY = (np.random.default_rng(1).random(CODES.shape) < 0.04) & (np.arange(64) % 4 < 3)
PRODUCTS = np.uint16(np.minimum(np.abs(X) * 400_000, 65_535))


@pytest.mark.parametrize(
    ("actual", "expected", "kind", "words"),
    [
        (np.float32(X > 0).view(np.int32), np.int32(X > 0), "reinterpreted", "float32, read as"),
        (CODES | np.uint8(IS_STRAY * 128), CODES, "slice", "bit 7 that is set"),
        (PRODUCTS * (np.abs(X) < 2), PRODUCTS, "zeros", "before the clamp"),
        (np.rint(X / 0.7) * np.float32(0.7), X, "low_precision", "steps of about 0.7"),
        (np.float16(X * 0), np.float16(np.abs(X) * 1e-5), "flushed", "any lost result"),
        (np.vstack([X[5:6, :30], X[:5, :30] * 0]), X[:6, :30], "zeros", "the last 5 rows"),
    ],
)
def test_a_hint_fits_what_the_values_show(actual, expected, kind, words):
    found = first(actual, expected, uc.Exact())
    assert found[0] == kind
    assert words in found[1]


def test_a_resize_that_rounds_its_indices_down():
    rows, columns = np.linspace(0, 9, 23), np.linspace(0, 11, 29)
    image = normal(10, 12, 3)
    actual, expected = (image[np.int64(rows + x)][:, np.int64(columns + x)] for x in (0, 0.5))
    assert "one or two places away" in first(actual, expected)[1]


def test_codes_that_were_never_dequantized_are_scaled_and_not_cut():
    expected = np.abs(X) / 4
    assert first(np.rint(expected * 64), expected, uc.Close(0.02, 0.03))[0] == "scaled"


@pytest.mark.parametrize("seed", range(4))
def test_entries_that_are_dropped_late_in_sorted_rows_are_no_drift_of_the_whole(seed):
    random = np.random.default_rng(seed)
    rows = -np.sort(-random.standard_normal((8, 20_000)))
    actual = np.stack([np.delete(x, random.integers(200, 256, 4))[:256] for x in rows])
    assert "at the start of" not in first(actual, rows[:, :256], uc.Exact())[1]


def test_hints_on_signs_and_logarithms():
    codes = np.int32(X * 2000)
    assert "as unsigned" in first(np.int32(codes.view("u4") >> 3), codes >> 3, uc.Exact())[1]
    logarithms = -np.abs(X) * 50
    actual = np.where(logarithms < -104, -np.inf, logarithms)
    assert "a value that underflowed" in first(actual, logarithms)[1]
    assert "other sign" in first(*(np.where(X > 2, x, X) for x in (np.inf, -np.inf)))[1]


def test_overflows_of_integers_on_the_way_and_in_a_conversion():
    sums = np.int32(X * 9000)
    is_hit = np.random.default_rng(0).random(X.shape) < 0.01
    assert "multiple of 2^16" in first(sums - is_hit * np.int32(2**16), sums, uc.Exact())[1]
    wide = np.float64(X) * 1.2e9
    actual = np.int32(wide.clip(-(2**31), 2**31 - 1))
    text = first(actual, np.where(wide >= 2**31, np.int32(-(2**31)), actual), uc.Exact())[1]
    assert "the largest int32 where the reference is the least" in text


def test_short_axes_get_no_hints_of_transforms_or_lanes():
    image = normal(3, 32, 40)
    assert "0, 2, 1" in first(image[[0, 2, 1]], image)[1]
    batch = normal(4, 32, 40)
    assert "lane" not in first(replaced(np.s_[1::2], normal(4, 32, 40, seed=1), batch), batch)[1]


@pytest.mark.parametrize("seed", range(6))
def test_a_box_that_matches_is_not_narrowed_by_chance(seed):
    expected, other = np.int16(normal(2, 2, 40, 3, 3, seed=seed) * 20)
    other[..., 2, 2] = expected[..., 2, 2]
    text = first(other, expected, uc.Exact())[1]
    assert "of axis 2" in text
    assert "of axis 0" not in text
