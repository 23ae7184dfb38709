"""Causes that the diagnosis recovers from the data, and noise in which it must find none."""

import re

import ml_dtypes
import numpy as np
import pytest

import causes
import ulpcheck as uc
from causes import RULE, first, normal
from ulpcheck._api.prepare import prepare
from ulpcheck._cli.main import main
from ulpcheck._diagnosis.evidence import Evidence
from ulpcheck._diagnosis.gather import take

BF16 = ml_dtypes.bfloat16


@pytest.mark.parametrize("name", causes.FAULTS)
def test_in_any_shape_and_type(name):
    kind, text, _ = causes.FAULTS[name]
    for seed in range(5):
        if not uc.compare(*(case := causes.planted(name, seed))):
            found = first(*case)
            assert found[0] == kind
            assert text in found[1]
            assert ("Usual cause: " if kind else "No cause was found. ") in found[1]


@pytest.mark.parametrize(
    "name",
    ["swizzle", "tiles", "any columns", "group offset", "carried", "curve", "read wider", "noise"],
)
def test_in_files(name, tmp_path):
    actual, expected, rule = causes.planted(name, 0, shape=(1000, 640))
    np.save(tmp_path / "a.npy", actual)
    np.save(tmp_path / "e.npy", np.asfortranarray(expected))
    findings = uc.diagnose(tmp_path / "a.npy", tmp_path / "e.npy", rule)
    assert (findings[0].kind if findings else None) == causes.FAULTS[name][0]


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "i1", "<c8"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("count", [0, 1, 30, 5000])
def test_samples_from_a_file_are_the_elements_asked_for(dtype, order, count, tmp_path):
    values = (normal(7, 300, 211) * 30).astype(dtype, order)
    np.save(tmp_path / "a.npy", values)
    indices = np.random.default_rng(0).integers(0, values.shape, (count, 3)).T
    indices = np.hstack([indices, indices[:, :2]])
    found = take(prepare(tmp_path / "a.npy", values, None).actual, indices)
    assert np.array_equal(found.values(), values[tuple(indices)])


@pytest.mark.parametrize(
    ("split", "order"),
    [((4, 3, 5, 8), (0, 2, 1, 3)), ((2, 6, 2, 20), (2, 1, 3, 0)), ((15, 2, 16), (0, 2, 1))],
)
@pytest.mark.parametrize("dtype", [np.float32, BF16, np.int8])
def test_the_recipe_for_a_layout_is_right(split, order, dtype):
    expected = (normal(10, 48) * 4).astype(dtype)
    actual = expected.reshape(split).transpose(order).reshape(expected.shape)
    kind, text = first(actual, expected, uc.Exact())
    assert kind == "permuted"
    assert np.array_equal(eval(text.split("matches ")[1].split(". That")[0]), actual)


def test_a_table_is_given_for_its_shortest_period():
    expected = normal(4096)
    actual = expected.reshape(-1, 8)[:, [0, 1, 4, 7, 2, 3, 6, 5]].ravel()
    assert (
        "run of 8 elements holds the reference's 0, 1, 4, 7, 2, 3, 6, 5,"
        in first(actual, expected)[1]
    )
    expected = normal(30, 128)
    actual = expected.reshape(30, 4, 32)[:, [0, 2, 3, 1]].reshape(30, 128)
    assert "32 to 95 from 64 to 127, 96 to 127 from 32 to 63." in first(actual, expected)[1]


def test_ties_in_a_top_k():
    scores = np.rint(normal(64, 500) * 16)
    expected = np.argsort(-scores, kind="stable")[:, :32]
    actual = 499 - np.argsort(-scores[:, ::-1], kind="stable")[:, :32]
    kind, text = first(actual, expected, uc.Exact())
    assert kind == "permuted"
    assert "ties" in text


def test_the_numbers_in_a_text_are_those_planted():
    x = normal(48, 60)
    padded = np.pad(x, ((0, 0), (0, 4))).ravel()[: x.size].reshape(x.shape)
    assert "written 64 apart, and read 60 apart" in first(padded, x)[1]
    assert "times 1.0000045" in first(x * 1.0000045, x, uc.Close(1e-6, 0))[1]
    assert "sqrt(60)" in first(x / 60**0.5, x)[1]
    assert "about +0.3 along axis 1" in first(0.7 * x + 0.3 * np.roll(x, 1, 1), x)[1]


def test_a_factor_that_varies_is_not_called_constant():
    expected = np.abs(normal(64, 256)) * 1e-3
    actual = expected * np.linspace(0.8, 0.9, 64)[:, None]
    assert "a factor for each row, from 0.8" in first(actual, expected, uc.Close(0, 2e-4))[1]


def test_a_bias_before_a_relu_and_an_epsilon_before_a_bias():
    x, bias = normal(64, 96), normal(96, seed=1)
    assert first(np.maximum(x, 0), np.maximum(x + bias, 0))[0] == "offset"
    factors = 1 - np.abs(normal(64, 1, seed=2)) / 100
    assert "Apart from a bias for each column" in first(x * factors + bias, x + bias)[1]


@pytest.mark.parametrize(
    ("dtype", "rtol"), [(np.float32, 1e-6), (np.float16, 1e-3), (BF16, 1.6e-2)]
)
@pytest.mark.parametrize("spread", [1, 3])
def test_another_gelu_is_not_cancellation(dtype, rtol, spread):
    x = (normal(64, 256) * spread).astype(dtype).astype(float)
    found = first(causes.gelu(x, False).astype(dtype), causes.gelu(x, True), uc.Close(rtol, 1e-5))
    assert found[0] == "systematic"


@pytest.mark.parametrize(("parts", "kind"), [(1, "cancellation"), (8, None), (16, None)])
def test_partial_sums_in_bfloat16_are_not_cancellation(parts, kind):
    a, b = normal(32, 2048), normal(2048, 128, seed=1) / 45
    total = np.zeros((32, 128), BF16)
    for part in np.split(np.arange(2048), parts):
        total += ((a.astype(BF16) if parts == 1 else a)[:, part].astype(float) @ b[part]).astype(
            BF16
        )
    assert first(total, a @ b, uc.Close(1.6e-2, 1e-3))[0] == kind


X = normal(64, 256)
Z = X + 1j * normal(64, 256, seed=1)
HALVES = np.rint(X * 60) / 2
CODES = np.rint(X * 70)
BYTES = CODES.clip(-128, 127).astype(np.int8)
SQUARE = normal(32, 32)
PIXELS = np.random.default_rng(0).integers(0, 256, (64, 64))


@pytest.mark.parametrize(
    ("actual", "expected", "kind", "text"),
    [
        (Z.conj(), Z, "conjugated", "the conjugate"),
        (1j * Z.conj(), Z, "conjugated", "exchanged"),
        (X.astype("f2").view(BF16), X, "reinterpreted", "in float16, read as bfloat16"),
        (X.astype(BF16).view("f2").astype("f4"), X, "reinterpreted", "bfloat16, read as float16"),
        (
            X.astype("f4").view("f2").ravel()[: X.size].reshape(X.shape),
            X,
            "reinterpreted",
            "float32",
        ),
        (X.astype(BF16).view("u2").astype("u4").view("f4"), X, "reinterpreted", "in bfloat16,"),
        (CODES.astype("i4").view("f4"), CODES, "reinterpreted", "in int32, read as float32"),
        (BYTES.view("u1").astype("f4"), BYTES, "reinterpreted", "in int8, read as uint8"),
        (CODES.astype(int).astype("i1"), BYTES, "wrapped", "saturates at -128 and 127"),
        (CODES.astype(int).astype("i1") * 0.05, BYTES * 0.05, "wrapped", "at -6.4 and 6.35"),
        ((X + 2) % 4 - 2, X, "wrapped", "modulo 4."),
        (np.trunc(HALVES + np.sign(X) / 2).astype(int), np.rint(HALVES), "rounding", "away from"),
        (np.floor(HALVES + 0.5) * 0.1, np.rint(HALVES) * 0.1, "rounding", "Ties are rounded up"),
        (X.astype("f2").astype(BF16), X.astype(BF16), "rounding", "twice"),
        (np.floor(X * 50).astype(int), np.rint(X * 50).astype(int), "rounding", "always down"),
        (np.trunc(X * 50).astype(int), np.rint(X * 50).astype(int), "truncated", "toward zero"),
        (np.float32(PIXELS / 256), PIXELS / 255, "scaled", "times 0.996094"),
        (Z.real + 0j, Z, "zeros", "imaginary part"),
        (X < 0, X >= 0, "systematic", "inverted"),
        (np.tri(32, k=1), np.tri(32), None, "just above the diagonal"),
        (np.triu(SQUARE), SQUARE, "zeros", "zero below the diagonal"),
        (SQUARE, np.tril(SQUARE), None, "the reference is 0 at every mismatch"),
        (X, np.maximum(X, 0), "saturated", "The reference is clamped from below at 0,"),
        (np.abs(X), np.maximum(X, 0), "saturated", "wrong just where the reference is 0"),
        (PIXELS + (PIXELS.T % 7 - 3), PIXELS, None, "in size, unbiased"),
        (np.stack([X, X]), np.stack([X, X[::-1] + 1]), "slice", "the last index of axis 0"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_signatures_and_plain_faults(actual, expected, kind, text):
    found = first(actual, expected)
    assert found[0] == kind
    assert text in found[1]


def test_double_rounding_against_an_exact_reference():
    found = first(X.astype("f2").astype(BF16), X, uc.Ulp(0.5))
    assert "twice, to float16 and then to bfloat16" in found[1]


@pytest.mark.parametrize(
    ("right", "text"),
    [
        (np.s_[0], "Only the first row (0) matches."),
        (np.s_[[3, 40]], "Only rows 3 and 40 match."),
        (np.s_[:16, :32], "Only the box of the first 16 rows (0 to 15) and the first 32 columns"),
    ],
)
def test_what_is_right_is_named_where_nearly_all_fails(right, text):
    actual = normal(64, 256, seed=1)
    actual[right] = X[right]
    assert first(actual, X)[1].startswith(text)


def test_no_period_is_found_among_a_few_heads():
    actual, expected = normal(2, 8, 16, 16, seed=1), normal(2, 8, 16, 16)
    actual[:, [0, 2, 5, 7]] = expected[:, [0, 2, 5, 7]]
    assert "indices 1, 3 to 4 and 6 of axis 1" in first(actual, expected)[1]


def test_a_mask_and_a_region_hide_what_would_spoil_a_fit():
    actual = X * np.linspace(2, 3, 64)[:, None]
    actual[:, 200:] = 7
    for options in {"where": np.arange(256) < 200}, {"region": uc.Region((8, 0), (40, 200))}:
        assert "a factor for each row" in uc.diagnose(actual, X, RULE, **options)[0].text


def test_shapes_that_differ(in_tmp_path, capsys):
    expected = normal(6, 4, 6, 5)
    actual = expected.transpose(2, 3, 0, 1).astype(np.float32)
    (finding,) = uc.diagnose(actual, expected)
    assert (finding.kind, finding.share) == ("transposed", 1)
    assert "expected.transpose(2, 3, 0, 1)" in finding.text
    assert "expected.reshape(256, 64)" in uc.diagnose(X.reshape(256, 64), X)[0].text
    with pytest.raises(ValueError, match=r"transposed: The shapes differ, but actual matches"):
        uc.check(actual, expected)
    for sides in (actual + 1, expected), (np.ones((2, 3)), np.ones((3, 2))):
        with pytest.raises(ValueError, match="shapes must be equal"):
            uc.diagnose(*sides)
    np.save("a.npy", actual)
    np.save("e.npy", expected)
    assert main(["compare", "a.npy", "e.npy"]) == 1
    assert finding.text in capsys.readouterr().out


def test_a_ragged_mask_makes_no_place():
    mask = np.arange(256) < np.random.default_rng(0).integers(5, 160, (64, 1))
    assert uc.diagnose(X + normal(64, 256, seed=1) / 100, X, RULE, where=mask) == []


def test_a_correct_cast_is_not_a_fault():
    small = np.exp(4 * X - 12)
    kind, text = first(small.astype(ml_dtypes.float8_e4m3fn), small, uc.Close(0.07, 0))
    assert kind in ("zeros", None)
    assert "too small for" in text or "correctly rounded" in text
    outliers = X * np.where(np.arange(256) % 100 == 7, 60, 1)
    kind, text = first(outliers.astype(BF16), outliers, uc.Within(0.02))
    assert kind is None
    assert "the rule asks more than bfloat16 can give" in text


def test_drift_in_a_long_sum_is_not_blamed_on_an_index():
    terms = np.random.default_rng(15).random(100000).astype(np.float32)
    assert "stride" not in first(terms.cumsum(), terms.astype(float).cumsum(), uc.Ulp(1))[1]


def test_a_scan_without_its_carry():
    terms = np.random.default_rng(0).random(5000)
    text = first(terms.reshape(20, 250).cumsum(1).ravel(), terms.cumsum())[1]
    assert "an offset for each group of 250 elements" in text


def test_a_few_small_integers_fit_no_factor():
    assert uc.diagnose([0, 1, 1, 2, 2, 2], [0, 2, 3, 2, 3, 3]) == []


def test_the_sample_of_all_elements_has_the_size_that_its_weight_assumes():
    evidence = Evidence(prepare(-X[:9], X[:9], RULE))
    assert evidence.anywhere.size * evidence.weight == X[:9].size


def test_equal_rows_where_the_reference_is_zero_are_no_running_sum():
    actual, expected = X.copy(), X.copy()
    actual[20:], expected[20:] = X.mean(axis=0), 0
    assert [x.kind for x in uc.diagnose(actual, expected, RULE)] == ["slice"]


@pytest.mark.parametrize("dtype", [np.float32, BF16])
def test_a_fine_ripple_is_a_function_of_the_reference(dtype):
    expected = normal(512, 512)
    actual = (expected + 0.2 * np.sin(30 * expected)).astype(dtype)
    assert uc.diagnose(actual, expected, uc.Close(0.01, 0.01))[0].kind == "systematic"


@pytest.mark.parametrize("strides", [(136, 8, 1), (260, 12, 1), (500, 22, 2)])
def test_strides_of_another_shape(strides):
    expected = normal(12, 21, 10)
    places = np.tensordot(strides, np.indices(expected.shape), 1)
    kind, text = first(np.append(expected, np.zeros(9999))[places], expected)
    assert kind == "pitch"
    assert f"read with the strides {strides}, where the shape has (210, 10, 1)" in text
    if strides[0] > 210:
        buffer = np.zeros(9999)
        buffer[places] = expected
        assert (
            f"written with the strides {strides}"
            in first(buffer[:2520].reshape(12, 21, 10), expected)[1]
        )


@pytest.mark.parametrize("right", [np.s_[0, :20], np.s_[:16, :16], np.s_[0]])
def test_zeros_that_fill_nearly_all_come_first(right):
    expected = normal(135, 240)
    actual = np.zeros_like(expected)
    actual[right] = expected[right]
    assert [x.kind for x in uc.diagnose(actual, expected, RULE)] == ["zeros", "slice"]


def test_zeros_among_like_references_are_no_ties():
    expected = 0.02 + normal(40, 125) * 1e-5
    assert first(np.where(normal(40, 125, seed=1) > 2, 0, expected), expected)[0] == "zeros"


@pytest.mark.parametrize(("stuck_at", "kind"), [(2048, "saturated"), (2100, "systematic")])
def test_a_constant_is_no_factor(stuck_at, kind):
    expected = np.float16(3000 + 20 * normal(6, 35))
    assert first(np.full_like(expected, stuck_at), expected, uc.Ulp(2))[0] == kind


def test_a_conversion_that_overflows_int32():
    expected = np.int64(normal(1003) * 1.5e9)
    actual = np.where(np.abs(expected) >= 2**31, -(2**31), expected)
    assert "-2^31 wherever the reference is beyond int32" in first(actual, expected, uc.Exact())[1]


def test_a_lost_minimum_is_no_wrapping():
    actual = np.int32(normal(9, 35) * 1e4)
    expected = np.where(normal(9, 35, seed=1) > 0.7, np.int32(-(2**31)), actual)
    assert "wrong just where the reference is -2" in first(actual, expected, uc.Exact())[1]


def test_one_lost_term_of_a_product_is_no_normalisation():
    a, b = normal(7, 30), normal(30, 60, seed=1)
    assert first(a[:, 1:] @ b[1:], a @ b)[0] is None


def test_truncated_terms_of_a_short_sum_are_no_factors():
    x = np.random.default_rng(0).random((6, 8, 9, 7)) * 20
    assert first(np.int16(np.int16(x).cumsum(0)), np.int16(x.cumsum(0)), uc.Exact())[0] == "slice"


def test_a_division_that_truncates_where_it_should_floor():
    x = np.random.default_rng(0).integers(-999, 999, 1501)
    assert first(np.int64(x / 7), x // 7, uc.Exact())[0] == "truncated"


@pytest.mark.parametrize(
    ("whole", "through", "bits"), [("i4", "float32", 24), ("i8", "float64", 56)]
)
def test_integers_that_went_through_a_float(whole, through, bits):
    expected = np.random.default_rng(0).integers(2**bits, 2 ** (bits + 1), (40, 56), whole)
    found = first(expected.astype(through).astype(whole), expected, uc.Exact())
    assert found[1].startswith(f"Actual went through {through}")
    assert first(expected ^ 1, expected, uc.Exact())[0] != "low_precision"


def test_garbage_in_place_of_zeros_is_no_wrapping():
    random = np.random.default_rng(0)
    expected = np.uint16(random.poisson(600, (9, 24, 31)))
    expected[7:] = 0
    actual = np.where(expected, expected, random.integers(0, 2**16, expected.shape, np.uint16))
    assert first(actual, expected, uc.Exact())[0] == "slice"


def test_sections_cut_as_one_are_a_permutation_before_a_pitch():
    fused = normal(192, 40)
    expected = np.hstack([x.reshape(4, -1, 40) for x in np.split(fused, [128, 160])])
    assert [x.kind for x in uc.diagnose(fused.reshape(4, 48, 40), expected)] == [
        "permuted",
        "pitch",
    ]


def test_one_peak_that_wraps():
    expected = np.int16(normal(5003) * 3000)
    actual = expected.copy()
    actual[77], expected[77] = -32768, 32767
    assert first(actual, expected, uc.Exact())[0] == "wrapped"


def test_nans_among_other_errors_are_named():
    x = normal(40, 50, 4)
    with np.errstate(invalid="ignore"):
        found = first((x**3).sum(-1) ** (1 / 3), (np.abs(x) ** 3).sum(-1) ** (1 / 3))
    assert found[0] == "nonfinite"


@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float32])
@pytest.mark.parametrize("seed", range(4))
def test_noise_on_sparse_data_is_no_other_format(dtype, seed):
    expected = normal(64, 64, seed=seed) * (normal(64, 64, seed=9) > 1.4)
    actual = expected + 0.01 * normal(64, 64, seed=8) * 10.0**-seed
    kind = first(actual.astype(dtype), expected.astype(dtype), uc.Close(0.02, 1e-5))[0]
    assert kind in (None, "cancellation")


def test_noise_in_rows_of_few_integers_is_no_permutation():
    expected = np.rint(25 * normal(7, 1) + 2.5 * normal(7, 1024, seed=1))
    actual = np.rint(expected + 3 * normal(7, 1024, seed=2))
    assert first(np.int8(actual), np.int8(expected), uc.Exact())[0] is None


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("factor", "offset"), [(0.999, 0), (1.00125, 0), (0.998, 0), (0.997, 0), (1, 0.01)]
)
def test_a_fault_below_one_ulp_is_not_sized_by_the_mismatches_alone(factor, offset, seed):
    expected = normal(128, 512, seed=seed) + 12 * bool(offset)
    kind, text = first((expected * factor + offset).astype(BF16), expected, uc.Ulp(0.5))
    assert kind == ("offset" if offset else "scaled")
    number = float(re.search(r"reference \w+ (?:about )?([\d.]+\d)", text)[1])
    assert number - (not offset) == pytest.approx(offset or factor - 1, rel=0.3)


def test_the_ends_of_a_region_are_not_those_of_the_tensor():
    expected = normal(128, 64)
    actual = expected.copy()
    actual[48:64] += normal(16, 64, seed=1)
    for start in 0, 48:
        (place,) = uc.diagnose(actual, expected, region=uc.Region((start, 0), (64, 64)))
        assert "lie in rows 48 to 63," in place.text
        assert "edge" not in place.text


def test_the_note_on_bias():
    expected = normal(128, 512)
    slight = first(np.float16(expected * 0.9999), expected, uc.Ulp(0.5))
    assert "(100% of the mismatches are toward zero)" in slight[1]
    unrelated = first(normal(128, 512, seed=1), expected)
    assert "unrelated" in unrelated[1]
    assert "biased" not in unrelated[1]


def test_a_sample_does_not_show_that_only_the_start_matches():
    expected = normal(2, 40, 256)
    wrong = np.random.default_rng(1).random(expected.shape) < 0.9
    wrong[:, 0], wrong[:, :, ::32] = False, False
    assert "flattened" not in first(expected + wrong * normal(2, 40, 256, seed=2), expected)[1]


@pytest.mark.parametrize("hertz", [50, 440, 997])
def test_a_pure_tone_that_drifts_by_one_sample(hertz):
    actual, expected = (
        np.sin(2 * np.pi * hertz * np.linspace(0, 1, 48000, endpoint=x)) for x in (True, False)
    )
    kind, text = first(np.float32(actual), expected)
    assert kind == "shifted"
    assert "0.00 at the start of axis 0 to -1.00 at its end" in text


@pytest.mark.parametrize(("dtype", "top"), [(np.int8, 128), (np.int16, 32768)])
def test_a_scale_that_is_one_code_short_is_no_truncation(dtype, top):
    x = np.random.default_rng(0).uniform(-0.99, 0.99, (128, 128))
    expected = dtype(np.rint(x * top))
    kind, text = first(dtype(np.rint(x * (top - 1))), expected, uc.Exact())
    assert kind == "scaled"
    assert 1 - float(re.search(r"about ([\d.]+),", text)[1]) == pytest.approx(1 / top, rel=0.2)
    assert first(dtype(x * top), expected, uc.Exact())[0] == "truncated"


def test_fixed_point_is_not_taken_for_a_narrow_float():
    expected = normal(300, 300)
    assert (
        "multiples of 0.00390625" in first(np.float32(np.rint(expected * 256) / 256), expected)[1]
    )
    assert "through float16" in first(np.float32(np.float16(expected)), expected)[1]


@pytest.mark.parametrize("place", [np.s_[0], np.s_[:16, 48:]])
def test_a_row_or_a_corner_is_not_placed_by_the_diagonal(place):
    expected = normal(64, 64)
    actual = expected.copy()
    actual[place] = 0
    assert not any("diagonal" in x.text for x in uc.diagnose(actual, expected))


def test_the_note_tells_what_the_mismatches_share():
    x = normal(200, 200)
    chosen = np.random.default_rng(1).random(x.shape) < 0.4
    assert "only the sign is wrong" in first(np.where(chosen, -x, x), x)[1]
    assert "each is about -3" in first(x - 3 * chosen, x)[1]
    assert "the reference is 0 at about" in first(x + normal(200, 200, seed=2), x * chosen)[1]
    tiny = np.float32(10 ** np.random.default_rng(0).uniform(-9, 0, 20000))
    noisy = np.float32(tiny + 3e-8 * normal(20000))
    assert "ULPs at the median mismatch" in first(noisy, np.float64(tiny), uc.Ulp(4))[1]


def test_a_running_sum_that_stalls_after_other_errors():
    terms = np.random.default_rng(0).random((8, 6000))
    kind, text = first(np.cumsum(np.float16(terms), -1), terms.cumsum(-1), uc.Close(1e-3, 1e-5))
    assert (kind, "stops at 2,048" in text) == ("saturated", True)


def test_one_bias_before_a_relu():
    x = normal(64, 256)
    kind, text = first(np.maximum(x + 0.5, 0), np.maximum(x, 0))
    assert kind == "offset"
    assert "plus about 0.5. About 2" in text


def test_a_start_is_not_said_to_be_all_that_matches():
    expected = normal(100_000)
    wrong = (np.arange(100_000) > 2000) & (np.random.default_rng(1).random(100_000) < 0.55)
    assert "Only" not in first(expected + wrong * normal(100_000, seed=2), expected)[1]


def test_a_few_nans_among_many_zeros_are_named():
    expected = normal(64, 512)
    actual = expected.copy()
    actual[:4], actual[:4, :2] = 0, np.nan
    assert [x.kind for x in uc.diagnose(actual, expected)] == ["slice", "zeros", "nonfinite"]


def test_four_partial_sums_in_bfloat16_are_told_by_their_zero_bits():
    parts = normal(4, 64, 256) * 7
    kind, note = first(sum(parts.astype(BF16)), parts.sum(0), uc.Close(1e-2, 1e-2))
    assert kind is None
    assert note.endswith("as if partial sums were kept in bfloat16.")


def test_a_line_that_leaves_mismatches_says_how_rough_it_is():
    kind, text = first(0.8 * (X + 9) + 0.002 * normal(64, 256, seed=3), X + 9)
    assert kind == "scaled"
    assert "times about 0.8, give or take 0.002" in text


def test_a_power_law_is_no_line():
    light = np.random.default_rng(0).beta(5, 5, (100, 420))
    sides = (np.uint8(np.rint(255 * light ** (1 / 2.2**n))) for n in (2, 1))
    assert first(*sides, uc.Within(1))[0] == "systematic"


def test_a_sum_of_floats_that_is_kept_in_an_integer():
    terms = np.abs(normal(4000)) * 6
    assert "only whole numbers" in first(np.floor(terms).cumsum(), terms.cumsum())[1]


def test_a_remainder_with_the_sign_of_the_dividend():
    x = np.int32(X * 500)
    assert "The reference wraps round, modulo 37." in first(np.fmod(x, 37), x % 37, uc.Exact())[1]


def test_a_shift_in_place_of_a_division():
    x = np.int16(X * 5000)
    text = first(x >> 2, np.int16(x / 4), uc.Exact())[1]
    assert "rounded down, where the reference is rounded toward zero" in text


def test_bytes_that_are_swapped_in_one_part():
    expected = np.uint16(np.abs(X) * 9000)
    actual = np.concatenate([expected[:20], expected[20:].byteswap()])
    assert [x.kind for x in uc.diagnose(actual, expected)] == ["byte_swapped", "slice"]


def test_a_long_edge_does_not_hide_a_short_one():
    actual = X.copy()
    actual[62:], actual[:, 216:] = np.nan, np.nan
    assert "the last 2 rows (62 to 63) or in the last 40 columns" in first(actual, X)[1]


def test_runs_of_mismatches_that_spare_an_end_by_chance_have_no_place():
    wave = np.sin(np.arange(4780) / 7 + 0.1 * normal(4780).cumsum())
    expected = np.append(wave, np.ones(20))[:, None] + 0.01 * normal(4800, 2)
    assert first(np.where(expected < 0, 0.123, expected), expected)[0] != "slice"


def test_a_conjugate_with_a_factor():
    assert "the conjugate of the reference, times 0.125." in first(Z.conj() / 8, Z)[1]
    assert first(X * (1 + 1j) * 3j, X * (1 + 1j))[0] == "scaled"


def test_values_of_the_right_size_are_not_unrelated():
    phases = np.exp(1j * np.pi * normal(64, 256, seed=5))
    assert "unrelated" not in first(Z * phases, Z)[1]


def test_codes_with_a_scale_for_each_group_are_no_single_function():
    codes = np.clip(np.rint(normal(256, 16, 32) * 3), -8, 7)
    scales = 0.005 + 0.007 * np.random.default_rng(0).random((256, 16, 1))
    sides = (
        (x * scales).reshape(256, 512) for x in (np.where(codes > 0, codes - 16, codes), codes)
    )
    assert "is a function of" not in first(*sides)[1]


def test_channels_that_are_reversed_in_a_few_columns_only():
    expected = normal(100, 133, 3)
    actual = np.concatenate([expected[:, :4, ::-1], expected[:, 4:]], 1)
    cause, place = uc.diagnose(actual, expected)
    assert cause.text.startswith("In part of the tensor, the indices of axis 2 hold")
    assert "the first 4 indices of axis 1" in place.text


@pytest.mark.parametrize("blank", [0, np.nan])
def test_results_that_are_lost_beyond_a_threshold_point_to_an_overflow(blank):
    text = first(np.where(X > 1.5, blank, X), X)[1]
    assert re.search(r"where the reference is at least 1\.50.*Usual cause: an overflow", text)


def test_float64_that_is_one_ulp_short_is_not_scaled():
    expected = np.abs(X) + 1
    actual = np.where(normal(64, 256, seed=2) > 0, np.nextafter(expected, 0), expected)
    assert first(actual, expected, uc.Exact())[0] == "truncated"


@pytest.mark.parametrize("seed", range(8))
def test_a_few_bursts_have_no_period(seed):
    expected = normal(22_000)
    starts = np.random.default_rng(seed).integers(21_000, size=(7, 1))
    actual = expected.copy()
    actual[starts + np.arange(30)] += normal(7, 30)
    assert "of every" not in first(actual, expected)[1]
