"""Large tensors take their sums in float32. That must never change a verdict."""

import numpy as np
import pytest

import samples
import ulpcheck as uc
from agreement import reports

SIZE = 2**18 + 77
KINDS = [uc.Correlation, uc.Cosine, uc.RelativeNorm]
ALL_THREE = uc.Correlation(-1) & uc.Cosine(-1) & uc.RelativeNorm(np.inf)


def noisy(tested="float32", reference="float32", scale=1.0, offset=0.0):
    exact, noise = np.random.default_rng(0).standard_normal((2, SIZE))
    exact += offset
    actual = exact + 0.1 * noise
    return samples.cast(actual * scale, tested), samples.cast(exact * scale, reference)


def true_figures(actual, expected):
    a, e = (x.astype(np.float64).astype(np.longdouble) for x in (actual, expected))

    def cosine(x, y):
        return (x * y).sum() / np.sqrt((x * x).sum() * (y * y).sum())

    norm = np.sqrt(((a - e) ** 2).sum() / (e * e).sum())
    return [float(x) for x in (cosine(a - a.mean(), e - e.mean()), cosine(a, e), norm)]


def figures(actual, expected, **options):
    return [x.value for x in reports(actual, expected, ALL_THREE, **options).statistics]


@pytest.mark.parametrize(
    "types",
    [
        *((x, y) for x in ("bfloat16", "float16", "float8_e4m3fn") for y in (x, "float32")),
        *(("float32", y) for y in ("float32", "float64")),
    ],
    ids="-".join,
)
@pytest.mark.parametrize("kind", KINDS)
def test_a_limit_within_the_rounding_of_float32_decides_rightly(types, kind):
    actual, expected = noisy(*types)
    figure = true_figures(actual, expected)[KINDS.index(kind)]
    margin = -1e-13 if kind is uc.RelativeNorm else 1e-13
    assert reports(actual, expected, kind(figure - margin))
    assert not reports(actual, expected, kind(figure + margin))
    uc.check(actual, expected, kind(figure - margin))
    with pytest.raises(uc.MismatchError):
        uc.check(actual, expected, kind(figure + margin))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_integers_over_their_whole_range(dtype):
    limits, random = np.iinfo(dtype), np.random.default_rng(0)
    actual, expected = random.integers(limits.min, limits.max, (2, SIZE), dtype, endpoint=True)
    actual[::2] = expected[::2]
    assert figures(actual, expected) == pytest.approx(true_figures(actual, expected), rel=1e-5)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32"])
@pytest.mark.parametrize("kind", KINDS)
def test_integers_that_nearly_agree(dtype, kind):
    random, least = np.random.default_rng(0), max(np.iinfo(dtype).min, -128)
    expected = random.integers(least + 3, least + 253, SIZE)
    sides = [x.astype(dtype) for x in (expected + random.integers(-3, 4, SIZE), expected)]
    (found,) = reports(*sides, kind(0.5)).statistics
    assert found.value == pytest.approx(true_figures(*sides)[KINDS.index(kind)], rel=1e-6)


@pytest.mark.parametrize("scale", [1, 1e-19, 1e-22, 1e-30, 1e17, 1e30])
@pytest.mark.parametrize("offset", [0, 30, 1e5])
def test_the_figures_hold_where_float32_overflows_vanishes_or_cancels(scale, offset):
    actual, expected = noisy(scale=scale, offset=offset)
    assert figures(actual, expected) == pytest.approx(true_figures(actual, expected), rel=1e-5)


@pytest.mark.parametrize("scale", [1, 2**-60, 2**-62, 2**40])
def test_every_cpu_rounds_long_and_tiny_products_alike(scale):
    random = np.random.default_rng(0)
    values = random.standard_normal((2, SIZE)) * np.exp2(random.integers(-12, 1, (2, SIZE)))
    values[0] = np.where(random.random(SIZE) < 0.5, values[0] / 8, 0) + values[1]
    values[0, ::5] = random.standard_normal(values[0, ::5].size)
    sides = [samples.cast(x * scale, "bfloat16") for x in values]
    assert figures(*sides) == pytest.approx(true_figures(*sides), rel=1e-4)


def test_a_huge_value_in_a_passing_run_counts():
    actual, expected = noisy()
    actual[100_000] = expected[100_000] = 1e30
    assert figures(actual, expected) == pytest.approx(true_figures(actual, expected), rel=1e-5)
    actual[100_000] = -1e30
    with pytest.raises(uc.MismatchError):
        uc.check(actual, expected, uc.Cosine(0.9))


def test_masked_and_non_finite_pairs_are_left_out():
    actual, expected = noisy("bfloat16")
    kept = np.random.default_rng(1).random(SIZE) < 0.7
    right = pytest.approx(true_figures(actual[kept], expected[kept]), rel=1e-5)
    assert figures(actual, expected, where=kept) == right
    actual[~kept] = np.nan
    assert figures(actual, expected) == right


@pytest.mark.parametrize("reference", ["float32", "float64"])
def test_a_complex_number_is_left_out_with_both_of_its_parts(reference):
    parts = [x[1:].reshape(-1, 2) for x in noisy("float32", reference)]
    actual, expected = (x.view(f"c{2 * x.itemsize}")[:, 0] for x in parts)
    kept = np.random.default_rng(1).random(actual.size) < 0.7
    right = pytest.approx(true_figures(*(x[kept].ravel() for x in parts)), rel=1e-5)
    assert figures(actual, expected, where=kept) == right
    left_out = np.flatnonzero(~kept)
    parts[0][left_out[0::3], 0], parts[0][left_out[1::3], 1] = np.nan, np.inf
    parts[1][left_out[2::3], 1] = np.nan
    assert figures(actual, expected) == right


def test_the_number_of_threads_changes_no_digit():
    actual, expected = (np.tile(x, 8) for x in noisy())
    assert figures(actual, expected, threads=1) == figures(actual, expected, threads=2)


@pytest.mark.parametrize("name", ["bfloat16", "float32", "complex64", "int16"])
@pytest.mark.parametrize("rule", [uc.Cosine(1e-9), uc.Correlation(1e-9)], ids=repr)
def test_an_output_of_zeros_has_no_similarity_but_one_more_value_gives_it_some(name, rule):
    expected = samples.cast(np.random.default_rng(0).integers(-99, 99, 300_000), name)
    actual = np.zeros_like(expected)
    assert reports(actual, actual, rule).statistics[0].value == 1
    report = reports(actual, expected, rule)
    assert not report.passed
    assert np.isnan(report.statistics[0].value)

    expected[290_001], actual[290_001] = 99, 1 if name == "int16" else 2**-40
    assert reports(actual, expected, rule).statistics[0].value == pytest.approx(0.0032, rel=0.5)
