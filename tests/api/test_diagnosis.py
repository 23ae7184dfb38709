"""uc.diagnose."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import faults
import ulpcheck as uc

RULE = uc.Close(1e-5, 1e-6)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def spoiled(expected, place):
    actual = expected.astype(np.float32)
    actual[place] += 1 + np.random.default_rng(1).random(np.shape(actual[place]))
    return actual


def first(actual, expected, rule=RULE, **options):
    findings = uc.diagnose(actual, expected, rule, **options)
    return (findings[0].kind, findings[0].text) if findings else (None, "")


@pytest.mark.parametrize("seed", range(8))
def test_faults_planted_in_real_computations(seed):
    found = {case.label: first(*case[2:])[0] for case in faults.cases(seed)}
    assert found == {case.label: case.kind for case in faults.cases(seed)}


@pytest.mark.parametrize(
    ("shape", "place", "kind", "text"),
    [
        (
            (96, 130),
            np.s_[:, 127:],
            "slice",
            (
                "All 288 mismatches lie in the last 3 columns (127 to 129), "
                "and every element there is wrong."
            ),
        ),
        ((8, 8), np.s_[3], "slice", "in row 3,"),
        ((4, 6), np.s_[:, 0], "slice", "in the first column (0)"),
        ((1003,), np.s_[1000:], "slice", "the last 3 elements (1,000 to 1,002)"),
        ((10**6,), np.s_[-5000:], "slice", "the last 5,000 elements"),
        ((10**6,), np.s_[3::8], "slice", "one element in every 8, from 3"),
        ((64, 256), np.s_[:, np.arange(256) % 64 >= 32], "slice", "columns 32 to 63 of every 64"),
        ((64, 64), np.s_[[3, 17, 40]], "slice", "rows 3, 17 and 40"),
        ((64, 64), np.s_[1:], "slice", "the last 63 rows"),
        ((2, 3, 16, 16), np.s_[:, 1], "slice", "index 1 of axis 1"),
        ((64, 64), np.s_[16:20, 8:12], "block", "rows 16 to 19 and columns 8 to 11"),
        ((64, 64), np.s_[5:7, 8:10], "block", "rows 5 to 6 and columns 8 to 9"),
        ((2, 3, 16, 16), np.s_[1, 2], "block", "(1) and the last index of axis 1 (2)"),
        (
            (50, 70),
            np.add.outer(np.arange(50) >= 48, np.arange(70) >= 64),
            "slice",
            "(48 to 49) or in the last 6",
        ),
        (
            (30, 30),
            np.pad(np.zeros((28, 28), bool), 1, constant_values=True),
            "slice",
            "rows 0 and 29 or in columns 0 and 29",
        ),
        ((50, 31), np.arange(50 * 31).reshape(50, 31) % 4 == 1, "slice", "of the flattened tensor"),
        ((64, 64), np.tri(64, dtype=bool), None, ""),
        ((64, 64), np.s_[5, 7], None, ""),
        ((64, 64), np.s_[...], None, ""),
    ],
)
def test_places(shape, place, kind, text):
    expected = normal(*shape)
    found = first(spoiled(expected, place), expected)
    assert found[0] == kind
    assert text in found[1]


def test_strays_do_not_hide_a_place_and_are_owned_up_to():
    expected = normal(200, 200)
    actual = spoiled(expected, np.s_[:, -2:])
    actual[np.arange(0, 200, 10), np.arange(0, 100, 5)] += 0.01
    (finding,) = uc.diagnose(actual, expected, RULE)
    assert finding.text.startswith("400 of the 420 mismatches (95%) lie in the last 2 columns")
    assert finding.share == 400 / 420


def test_masked_and_blank_elements_make_no_edge():
    expected = np.tril(normal(64, 64))
    actual = expected.copy()
    actual[8:16] *= 1 + normal(8, 64) ** 2
    assert first(actual, expected)[0] == "slice"
    mask = np.arange(64) < 20
    assert first(spoiled(expected, ...), expected, where=mask)[0] is None


def test_a_region_reports_indices_of_the_whole():
    expected = normal(64, 64)
    found = first(spoiled(expected, 20), expected, region=uc.Region((10, 10), (30, 30)))
    assert "All 30 mismatches lie in row 20," in found[1]


@pytest.mark.parametrize(
    "shape", [(4, 4), (5, 9), (2, 3, 4), (3, 1, 4, 5), (2, 3, 2, 4, 2), (2,) * 7]
)
@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.complex64])
def test_the_recipe_for_a_transposition_is_right(shape, dtype):
    expected = (normal(*shape) * 1000).astype(dtype)
    order = np.roll(range(len(shape)), 1)
    for actual in expected.transpose(order).reshape(shape), expected.reshape(shape[::-1]).T:
        kind, text = first(actual, expected, uc.Exact())
        assert kind == "transposed"
        recipe = text.split("matches ")[1].split(". That")[0]
        assert np.array_equal(eval(recipe), actual)


@pytest.mark.parametrize(
    ("change", "kind", "text"),
    [
        (lambda x: np.roll(x, 37, 1), "shifted", "by +37 along axis 1, and wrap round"),
        (
            lambda x: np.roll(x, -1),
            "shifted",
            "by -1 along axis 1: index i has what belongs at i + 1",
        ),
        (lambda x: np.roll(x, (1, 1), (0, 1)), "shifted", "+1 along axis 0 and by +1 along axis 1"),
        (lambda x: -x, "scaled", "times -1."),
        (lambda x: x * 1.001, "scaled", "times 1.001."),
        (lambda x: x + 1e-4, "offset", "plus 0.0001"),
        (lambda x: np.maximum(x, 0), "saturated", "from below at 0,"),
        (lambda x: np.minimum(x, 3), "saturated", "from above at 3,"),
        (lambda x: x * 0, "zeros", "never written"),
        (lambda x: x * np.nan, "nonfinite", "is NaN"),
        (lambda x: x.astype(ml_dtypes.bfloat16), "low_precision", "through bfloat16"),
        (lambda x: x.astype(np.float16), "low_precision", "through float16"),
        (lambda x: x.astype(ml_dtypes.float8_e4m3fn), "low_precision", "through float8_e4m3fn"),
        (lambda x: (x.view("u4") & 0xFFFF0000).view("f4"), "truncated", "toward zero in bfloat16"),
        (lambda x: x.byteswap(), "byte_swapped", "The 4 bytes"),
        (lambda x: x[::-1], "permuted", "The rows are in reverse order"),
        (lambda x: x + normal(*x.shape, seed=5), None, ""),
        (lambda x: x * (1 + 1e-3 * normal(*x.shape, seed=5)), None, ""),
    ],
)
@pytest.mark.parametrize("source", ["memory", "file"])
def test_values(change, kind, text, source, tmp_path):
    expected = normal(600, 500)
    actual = change(expected.astype(np.float32)).astype(np.float32)
    if source == "file":
        np.save(tmp_path / "a.npy", actual)
        np.save(tmp_path / "e.npy", np.asfortranarray(expected))
        actual, expected = tmp_path / "a.npy", tmp_path / "e.npy"
    found = first(actual, expected)
    assert found[0] == kind
    assert text in found[1]


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (lambda x: x + 1, "offset"),
        (lambda x: x * 2, "scaled"),
        (lambda x: x >> 1, "scaled"),
        (lambda x: x.clip(-128, 127), "saturated"),
        (lambda x: x.astype(np.int8), "low_precision"),
    ],
)
@pytest.mark.parametrize(
    "expected", [np.arange(-300, 300).reshape(20, 30), (normal(20, 30) * 200).astype(int)]
)
def test_integers(change, kind, expected):
    assert first(change(expected).astype(np.int32), expected, uc.Exact())[0] == kind


def test_a_float_cut_to_an_integer_is_truncated():
    expected = normal(500) * 100
    assert first(expected.astype(np.int32), expected, uc.Within(0.5))[0] == "truncated"


def test_the_layout_comes_before_the_values():
    expected = normal(64, 64)
    actual = expected.copy()
    actual[:, -3:] = 0
    assert [x.kind for x in uc.diagnose(actual, expected, RULE)] == ["slice", "zeros"]


@pytest.mark.parametrize("shape", [(300,), (40, 50), (2, 3, 20, 20)])
@pytest.mark.parametrize("count", [1, 2, 3, 10, 100])
def test_scattered_corruption_gets_no_finding(shape, count):
    for seed in range(10):
        random = np.random.default_rng(seed)
        expected = random.standard_normal(shape)
        actual = expected.astype(np.float32)
        at = random.choice(actual.size, count, replace=False)
        actual.flat[at] = [random.standard_normal(count), actual.flat[at] + 1][seed % 2]
        assert uc.diagnose(actual, expected, RULE) == []


def test_findings_reach_the_message_and_the_json():
    expected = normal(32, 32)
    assert uc.diagnose(expected, expected) == []
    with pytest.raises(uc.MismatchError, match="transposed: The axes") as caught:
        uc.check(expected.T, expected)
    report = caught.value.report
    assert report.to_dict()["findings"][0]["kind"] == "transposed"
    assert uc.Report.from_dict(report.to_dict()).findings == report.findings
    assert first(expected.T, expected, uc.Correlation(0.99))[0] == "transposed"


def test_a_sample_is_called_one():
    expected = normal(300, 300)
    assert "sampled mismatches" in first(-expected, expected)[1]


TYPES = "float64 >f4 float16 bfloat16 float8_e4m3fn float4_e2m1fn int64 uint8 int4 bool complex64"
VALUES = [0, 1, -1, 2, 0.3, 1e-40, 1e300, -1e308, np.inf, np.nan]


@settings(max_examples=300)
@given(st.integers(0, 2**32))
def test_no_input_breaks_it(seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(1, 10, random.integers(4)).tolist())
    with np.errstate(all="ignore"):
        actual, expected = (
            np.asarray(random.choice(random.choice(VALUES, random.integers(1, 9)), shape)).astype(x)
            for x in random.choice(TYPES.split(), 2).tolist()
        )
    rules = [uc.Exact(), uc.Exact(True), RULE, uc.Within(np.zeros(shape)), uc.Cosine(0.9)]
    rule = rules[random.integers(len(rules))]
    where = random.random(shape) < 0.3 if random.integers(2) else None
    if random.integers(4) == 0:
        expected = expected.flat[0]
    findings = uc.diagnose(actual, expected, rule, where=where)
    assert all(0 < finding.share <= 1 for finding in findings)
    assert not (findings and uc.compare(actual, expected, rule, where=where))


def test_references_near_the_largest_float64():
    expected = np.array([-1e308, -1.5e308, 1.2e308, 1.7e308])
    assert "times 0.5" in uc.diagnose(expected / 2, expected)[0].text


@pytest.mark.parametrize("alpha", [0, 3])
def test_a_factor_for_each_pixel_beside_a_channel_that_is_right(alpha):
    expected = np.random.default_rng(0).uniform(0.1, 0.9, (60, 70, 4))
    actual = expected * expected[..., [alpha]]
    actual[..., alpha] = expected[..., alpha]
    kind, text = first(actual, expected)
    assert kind == "scaled"
    assert text.startswith(f"Apart from index {alpha} of axis 2, actual is the reference times a")


def test_wrong_carries_between_the_blocks_of_a_scan():
    terms = np.random.default_rng(0).integers(0, 9, (64, 128))
    kind, text = first(terms.cumsum(axis=1).ravel(), terms.cumsum(), uc.Exact())
    assert kind == "offset"
    assert "each group of 128 elements" in text


def test_a_flipped_top_bit_is_found_at_any_scale():
    codes = np.int8(np.clip(normal(5000) * 40, -127, 127))
    kind, text = first((codes.view(np.uint8) - 128.0) * 0.3, codes * 0.3)
    assert kind == "reinterpreted"
    assert "raised by 38.4" in text


def test_a_gentle_curve_of_integers_is_not_taken_for_a_line():
    expected = np.rint(np.clip(190 + 14 * normal(200, 300), 0, 255))
    actual = np.rint(255 * (expected / 255) ** (1 / 2.2))
    assert first(np.uint8(actual), np.uint8(expected), uc.Within(1))[0] == "systematic"


@pytest.mark.parametrize("seed", range(4))
def test_ties_that_grow_more_common_with_size_are_not_a_scale(seed):
    values = np.float64(
        (normal(64, 512, seed=seed) * 30).astype(ml_dtypes.bfloat16).clip(-127, 127)
    )
    away = np.trunc(values + np.sign(values) / 2)
    assert "Ties are rounded away" in first(np.int8(away), np.int8(values.round()), uc.Exact())[1]


def test_one_large_row_of_nans_is_not_blamed_on_a_threshold():
    expected = normal(16, 64)
    expected[5] = 300 + expected[5]
    actual = np.where(expected > 100, np.nan, expected)
    assert not any("at least" in x.text for x in uc.diagnose(actual, expected, RULE))


def test_no_floor_is_advised_for_a_gelu_in_16_bits():
    def gelu(x):
        return np.float16(0.5 * x * (1 + np.tanh(0.79788456 * (x + 0.044715 * x * x * x))))

    x = np.float16(normal(64, 256))
    assert first(gelu(x), gelu(np.float32(x)), uc.Close(1e-3, 1e-5))[0] != "cancellation"


def test_a_factor_or_an_offset_that_holds_only_roughly():
    terms = np.random.default_rng(0).exponential(1, (500, 2048))
    assert "times about 0.11" in first(terms[:, :225].sum(axis=1), terms.sum(axis=1))[1]
    expected = 100 * normal(500)
    assert "plus about 19, give" in first(expected + 19 + 1.7 * normal(500, seed=1), expected)[1]


def test_values_that_saturate_too_soon():
    expected = (normal(64, 512) * 120).clip(-448, 448)
    actual = np.where(np.abs(expected) >= 256, 448 * np.sign(expected), expected)
    sides = [x.astype(ml_dtypes.float8_e4m3fn) for x in (actual, expected)]
    assert "jumps to the end of the range" in first(*sides, uc.Exact())[1]


def test_codes_that_are_inverted_at_random_get_no_finding():
    expected = np.uint8(128 + 100 * np.sin(np.arange(2331) / 40)).reshape(7, 333)
    actual = np.where(np.random.default_rng(0).random(expected.shape) < 0.22, ~expected, expected)
    assert first(actual, expected, uc.Exact())[0] is None


def test_no_floor_is_advised_for_a_softplus_without_log1p():
    x = np.float32(4 * normal(64, 256))
    actual, expected = np.log(1 + np.exp(x)), np.log1p(np.exp(np.float64(x)))
    assert first(actual, expected, uc.Close(1e-4, 0))[0] != "cancellation"


def test_no_line_is_fitted_to_packed_words():
    low, high = np.random.default_rng(0).integers(0, 16, (2, 4000))
    actual, expected = 0xABCD0000 + (high << 12) + (low << 4), 0xABCD0000 + (high << 8) + low * 16
    sides = [np.uint32(x).reshape(50, 80) for x in (actual, expected)]
    assert first(*sides, uc.Exact())[0] is None


def test_repeated_samples_and_groups_that_nearly_vanish():
    expected = normal(16_000)
    assert "belongs at i // 2" in first(np.repeat(expected, 2)[:16_000], expected)[1]
    is_lost = np.repeat(normal(1000, seed=1) > 1, 16)
    assert "nearly zero" in first(np.where(is_lost, 2.0**-112, 1) * expected, expected)[1]


def test_nans_beside_a_factor_for_each_row_are_not_counted_as_explained():
    expected = normal(32, 64)
    actual = expected * np.linspace(1.1, 2, 32)[:, None]
    actual[[3, 17]] = np.nan
    scaled, *others = uc.diagnose(actual, expected, RULE)
    assert (scaled.kind, scaled.share) == ("scaled", pytest.approx(30 / 32))
    assert others[-1].kind == "nonfinite"


def test_a_place_that_fails_for_its_small_references_is_not_said_to_err_more():
    expected = np.abs(1e5 * normal(16, 500)) + 1e4
    expected[:, 300:] = 0
    kind, text = first(np.float32(expected + 0.02 * normal(16, 500, seed=1)), expected)
    assert kind == "slice"
    assert "no larger than elsewhere" in text


def test_one_of_two_like_channels_that_is_early_is_not_a_shift_across_them():
    signal = normal(4097)
    text = first(np.c_[signal[:-1], signal[1:]], np.c_[signal[:-1], signal[:-1]])[1]
    assert "by -1 in the flattened tensor" in text


def test_a_constant_is_not_taken_for_the_bits_of_small_references():
    expected = np.random.default_rng(0).uniform(0, 0.002, (64, 64))
    text = first(np.ones((64, 64), np.float32), expected, uc.Close(1e-2, 1e-5))[1]
    assert text.startswith("Actual is 1, whatever the reference.")


def test_one_channel_that_copies_another_is_not_a_pitch():
    expected = normal(40, 50, 3)
    assert first(expected[..., [0, 2, 2]], expected)[0] == "slice"


def test_a_softmax_along_the_wrong_axis_of_each_matrix():
    powers = np.exp(normal(6, 20, 30))
    kind, text = first(*(powers / powers.sum(axis, keepdims=True) for axis in (1, 2)))
    assert (kind, text[:18]) == ("scaled", "Within each matrix")


def test_an_offset_among_integers_is_never_a_curve():
    for seed in range(40):
        expected = np.int32(normal(30, 60, seed=seed) * 8000)
        for offset in 37 * (seed + 1), -4487.5:
            assert first(np.int32(expected + offset), expected, uc.Exact())[0] == "offset"


def test_a_scan_that_never_ran_lacks_what_came_before():
    terms = np.random.default_rng(0).poisson(3, 5000)
    kind, text = first(terms, terms.cumsum(), uc.Exact())
    assert kind == "accumulated"
    assert "lacks element i - 1 of the reference." in text
    assert "running sum" in text


def test_a_doubled_border_is_put_down_to_padding_and_not_to_the_batch():
    expected = normal(4, 3, 29, 29)
    actual = expected * 2
    actual[..., 1:-1, 1:-1] /= 2
    place, factor = uc.diagnose(actual, expected, RULE)
    assert "padding at the edge" in place.text
    assert factor.text.startswith("There, actual is the reference times 2.")
    assert "an axis has that length" not in factor.text


def test_whole_lines_that_fail_at_random_are_only_counted():
    for seed in range(5):
        lines = np.random.default_rng(seed).random((4, 200)) < 0.15
        expected = normal(4, 200, 16)
        text = first(expected + lines[..., None] * normal(4, 200, 16, seed=1), expected)[1]
        assert f"fill about {round(lines.sum(), -1)} lines along axis 2. Usual" in text
        text = first(np.where(lines[..., None], np.arange(16), expected), expected)[1]
        assert "lines along axis 2. They all hold the same values." in text


def test_a_place_after_a_cause_gives_no_other_cause():
    expected = normal(200, 64)
    factors = np.r_[np.ones(6), np.linspace(1.1, 3, 194)][:, None]
    cause, place = uc.diagnose(expected * factors, expected, RULE)
    assert "padding" not in cause.text  # That would make the factors less than 1.
    assert "Usual cause: the same fault" in place.text


def test_a_few_zeros_among_data_that_is_half_zeros_are_chance():
    expected = np.maximum(normal(5000), 0)
    actual, wrong = expected.copy(), np.flatnonzero(expected)[[3, 700, 900, 1500, 2100]]
    actual[wrong] = [0, 0, 5, 0, 0]
    assert first(actual, expected)[0] is None


def test_an_unwritten_half_is_named_although_the_rest_is_wrong_too():
    actual = normal(6, 50, 128, seed=1)
    actual[..., 64:] = 0
    kind, text = first(actual, normal(6, 50, 128))
    assert kind == "zeros"
    assert "in the last 64 indices of axis 2" in text


def test_the_least_integer_everywhere_and_a_floor_for_a_ceiling():
    values = np.random.default_rng(0).integers(1, 3000, 500, np.int32)
    assert "the least int32" in first(np.full_like(values, -(2**31)), -values, uc.Exact())[1]
    assert "floor on one side and ceil" in first(values // 3, -(-values // 3), uc.Exact())[1]


def test_a_division_in_integers_is_named():
    random = np.random.default_rng(0)
    x, y = random.integers(1, 5000, 2048), random.integers(1, 400, 2048)
    assert first(np.float32(x // y), np.float32(x / y))[0] == "truncated"
    x -= 2500
    assert "C's integer division" in first(np.int32(x / 7), np.int32(x // 7), uc.Exact())[1]


def test_a_clamp_that_is_left_out_is_named():
    actual = np.int8(normal(24, 24, 32) * 25)
    text = first(actual, np.clip(actual, -30, 45), uc.Within(1))[1]
    assert text.startswith("The reference is clamped from below at -30 and from above at 45,")


def test_an_infinity_for_a_nan_is_not_called_an_overflow():
    actual, expected = normal(50, 80), normal(50, 80)
    special = normal(50, 80, seed=1) > 2
    actual[special], expected[special] = np.inf, np.nan
    text = first(actual, expected)[1]
    assert text.startswith("Actual is infinite where the reference is NaN.")
    assert "overflow" not in text


def test_a_floor_is_advised_only_if_the_terms_may_be_rounded():
    terms = normal(8, 16, 2816)
    actual = np.float32(terms.astype(ml_dtypes.bfloat16)).sum(0).astype(ml_dtypes.bfloat16)
    text = first(actual, terms.sum(0), uc.Close(8e-3, 1e-4))[1]
    assert "wider than bfloat16, that is a fault" in text


def test_a_line_is_not_fitted_to_errors_that_dwarf_the_reference():
    random = np.random.default_rng(0)
    expected = np.where(random.random((200, 50)) < 0.02, -0.02, 4e-4) * random.random((200, 50))
    actual = np.where(expected < 0, 1.9, -0.019 - 0.57 * expected + 1e-4 * normal(200, 50))
    assert "times about" not in first(actual, expected)[1]
