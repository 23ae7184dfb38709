"""Whole-tensor rules, NoWorseThan, suggest and the warning for a weak check."""

import warnings

import ml_dtypes
import numpy as np
import pytest

import ulpcheck as uc
from ulpcheck._cli.main import main
from ulpcheck._cli.rule_text import parse_rule

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal(5000)
NOISY = X + 0.01 * RANDOM.standard_normal(5000)
ALL_THREE = uc.Correlation(-1) & uc.Cosine(-1) & uc.RelativeNorm(np.inf)


def figures(actual, expected, **options):
    return [x.value for x in uc.compare(actual, expected, ALL_THREE, **options).statistics]


def by_numpy(a, e):
    a, e = (np.asarray(x, np.longdouble) for x in (a, e))

    def cosine(x, y):
        return x @ y / np.sqrt(x @ x) / np.sqrt(y @ y)

    return [cosine(a - a.mean(), e - e.mean()), cosine(a, e), np.sqrt((a - e) @ (a - e) / (e @ e))]


@pytest.mark.parametrize("isa", ["avx512", "avx2", "baseline"])
@pytest.mark.parametrize("size", [3, 513, 5000])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e9), (2.0**900, 0), (2.0**-900, 0)])
def test_the_figures_are_stable_at_any_scale(isa, size, scale, offset, monkeypatch):
    monkeypatch.setenv("ULPCHECK_ISA", isa)
    a, e = NOISY[:size] + offset, X[:size] + offset
    assert figures(a * scale, e * scale) == pytest.approx(by_numpy(a, e), rel=1e-9)


def test_threads_masks_and_layouts_change_nothing_that_matters():
    e = RANDOM.standard_normal((1100, 1000))
    a = (e + 0.1).astype(np.float16)
    assert figures(a, e, threads=1) == figures(a, e, threads=2)
    assert figures(np.asfortranarray(a), e) == pytest.approx(figures(a, e), rel=1e-12)
    assert figures(a, e, where=e > 0) == pytest.approx(by_numpy(a[e > 0], e[e > 0]), rel=1e-9)


@pytest.mark.parametrize(
    ("kind", "place"), [(uc.Correlation, 0), (uc.Cosine, 1), (uc.RelativeNorm, 2)]
)
def test_the_limit_decides(kind, place):
    value = figures(NOISY, X)[place]
    stricter = np.nextafter(value, -1 if kind is uc.RelativeNorm else 1)
    assert uc.compare(NOISY, X, kind(value))
    assert not uc.compare(NOISY, X, kind(value) & uc.Within(1e-3))
    with pytest.raises(uc.MismatchError, match="of the whole tensor fails"):
        uc.check(NOISY, X, uc.Within(1) & kind(stricter), max_mismatches=9999)


def test_a_correlation_never_exceeds_one():
    assert all(
        max(figures(X[:n] * k + 1e-9, X[:n])[:2]) <= 1 for n in range(2, 60) for k in (1, 3, 0.1)
    )


@pytest.mark.parametrize("rule", [uc.Correlation(0.5), uc.Cosine(0.5), uc.RelativeNorm(0.5)])
def test_nothing_passes_by_accident(rule):
    zeros = np.zeros_like(X)
    for special in np.nan, np.inf:
        spoiled = np.append(X[:-1], special)
        assert not uc.compare(spoiled, X, rule)
        assert not uc.compare(X, spoiled, rule)
        assert uc.compare(spoiled, spoiled, rule)
        assert not uc.compare(-spoiled, spoiled, rule)
    assert not uc.compare(zeros, X, rule)
    assert not uc.compare(X, zeros, rule)
    assert not uc.compare(zeros + 0.1, X, rule)
    assert not uc.compare(zeros + 0.1, zeros + 0.7, uc.Correlation(0.5))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: uc.Correlation(1.5), "min"),
        (lambda: uc.Cosine(np.nan), "min"),
        (lambda: uc.RelativeNorm(-1), "max"),
        (lambda: uc.Ulp(1) | uc.Cosine(0.9), "&"),
        (lambda: uc.NoWorseThan(X, 0), "factor must be positive"),
        (lambda: uc.compare(X, X, uc.NoWorseThan(X[1:])), "baseline has shape"),
        (lambda: uc.compare(X, X, uc.NoWorseThan(X * np.nan)), "no finite error"),
        (lambda: uc.suggest(X, X, headroom=0.5), "headroom must be 1 or more"),
        (lambda: uc.suggest(X * np.nan, X), "no tolerance can pass"),
        (lambda: uc.suggest([], []), "no element"),
    ],
)
def test_bad_arguments(make, words):
    with pytest.raises(ValueError, match=words):
        make()


def test_zeros_that_fail_only_as_a_whole_give_no_warning():
    assert uc.compare(X, X, uc.DotProduct(2.0**53 / 4, 4, abs_bound=99)).notes == ()


def test_no_worse_than():
    expected, baseline = np.array([1.0, 2, 3]), np.float32([1, 2.25, 3])
    assert uc.compare([1.5, 2, 3], expected, uc.NoWorseThan(baseline))
    assert not uc.compare([1.5000001, 2, 3], expected, uc.NoWorseThan(baseline))
    assert not uc.compare([1.5, 2, 3], expected, uc.NoWorseThan(baseline, factor=1))
    assert not uc.compare([1.5, 2, 3], expected, uc.NoWorseThan(baseline), where=[1, 0, 1])
    assert not uc.compare([np.nan, 2, 3], expected, uc.NoWorseThan(baseline))
    with pytest.raises(uc.MismatchError, match=r"largest error is 0\.25"):
        uc.check(expected + 1, expected, uc.NoWorseThan(baseline))


def test_an_exact_baseline_allows_one_rounding():
    expected = np.float32([1, 2, 3])
    step = np.spacing(expected[2])
    assert uc.compare(expected + step, expected, uc.NoWorseThan(expected))
    assert not uc.compare(expected + 2 * step, expected, uc.NoWorseThan(expected))


def rounding_errors():
    a, b = RANDOM.standard_normal((2, 100, 100), np.float32)
    product = np.float64(a) @ np.float64(b)
    yield X, X, uc.Exact
    yield np.float32(X), X, uc.Ulp
    yield np.exp(a * 9), np.exp(np.float64(a * 9)), uc.Ulp
    yield a @ b, product, (uc.Close, uc.Within)
    yield (a @ b).astype(ml_dtypes.bfloat16), product, (uc.Ulp, uc.Close)
    yield np.float32([1e-8, 1, 2]), np.float64([0, 1, 2]), uc.Rule
    yield X * 1e200 * (1 + 2**-51), X * 1e200, uc.Ulp
    yield np.complex64(X + 1j), X + 1j, uc.Ulp
    yield np.int8([1, 2, 3]), [1, 3, 3], uc.Within


@pytest.mark.parametrize(("actual", "expected", "kind"), list(rounding_errors()))
def test_a_suggestion_passes_is_tight_and_can_be_pasted(actual, expected, kind, capsys):
    rule = uc.suggest(actual, expected, verbose=True)
    assert isinstance(rule, kind)
    assert uc.compare(actual, expected, rule)
    assert parse_rule(capsys.readouterr().out.split("\n")[0], None) == rule
    if rule != uc.Exact():
        worse = expected + 2.5 * (
            np.asarray(actual).astype(np.result_type(np.asarray(expected), float)) - expected
        )
        assert (
            not uc.compare(
                worse, expected, rule, dtype=actual.dtype if actual.dtype.kind in "fV" else None
            )
            or actual.dtype.kind == "c"
        )


def test_the_headroom_is_as_stated(capsys):
    actual = np.float32(X * (1 + 3e-7))
    rule = uc.suggest(actual, X, headroom=4, verbose=True)
    assert 4 <= rule.n / uc.compare(actual, X).max_ulp_error <= 4.4
    assert "headroom: 4." in capsys.readouterr().out


@pytest.mark.parametrize(
    "actual",
    [
        NOISY,
        np.float32(X).astype(np.float16),
        np.append(X[:-1], 0),
        X * 1.001,
        np.append(X[:-1], X[-1] + 5e-5),
    ],
)
def test_it_does_not_bless_a_bug(actual):
    with pytest.warns(uc.WeakCheckWarning, match="too large to be rounding"):
        uc.suggest(np.float32(actual), X)


@pytest.mark.usefixtures("in_tmp_path")
def test_a_kernel_that_rounds_twice_passes_its_suggestion_on_other_data():
    results = []
    for seed in range(20):
        x = np.random.default_rng(seed).standard_normal(5000)
        results.append((np.float16(np.float32(x) * np.float32(0.1)), x * 0.1))
    rule = uc.suggest(*next(x for x in results if uc.compare(*x, uc.Ulp(0.5))))
    assert not all(uc.compare(*x, uc.Ulp(0.5)) for x in results)
    assert all(uc.compare(*x, rule) for x in results)
    assert uc.suggest(np.float16(x), x, headroom=1) == uc.Ulp(0.5)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.float8_e4m3fn])
@pytest.mark.parametrize("noise", [0, 0.5])
def test_a_correct_overflow_gets_a_rule(dtype, noise):
    x = np.linspace(-2, 2, 1001) * float(ml_dtypes.finfo(dtype).max)
    with np.errstate(over="ignore"):
        actual = (x + noise).astype(dtype)
    rule = uc.suggest(actual, x)
    assert uc.compare(actual, x, rule)
    actual[520] = actual[-1]
    assert not uc.compare(actual, x, rule)
    with pytest.raises(ValueError, match="no tolerance can pass"):
        uc.suggest(actual, x)


def test_the_percentiles_are_those_of_the_errors(capsys):
    expected = np.ones(10 * 512, np.float32)
    actual = expected + np.spacing(expected) * np.repeat(np.float32([3, 40]), [7 * 512, 3 * 512])
    uc.suggest(actual, expected, verbose=True)
    assert "50% up to 3.25, 90% up to 40," in capsys.readouterr().out


def test_the_command(capsys, in_tmp_path):
    np.save("ref.npy", X)
    for actual, code, words in (
        (X, 0, "Ulp(0.75)\n  headroom"),
        (-X, 1, "times -1"),
        (X[1:], 1, "shape"),
    ):
        np.save("out.npy", np.float32(actual))
        assert main(["suggest", "out.npy", "ref.npy"]) == code
        assert words in capsys.readouterr().out


@pytest.mark.parametrize(
    ("actual", "expected", "options", "words"),
    [
        (X, X, {"where": False}, "selects no element"),
        (np.ones(0), 1.0, {}, "actual is empty"),
        (X * np.nan, X * np.nan, {}, "every reference is NaN"),
        (X * 1e-9, X * 1e-9, {}, "all zeros would pass"),
        (X, X, {"rule": uc.RelativeNorm(1.5)}, "all zeros would pass"),
        (X, X, {"rule": uc.DotProduct(1e17, 4)}, "all zeros would pass"),
        (X, X, {"max_mismatch_fraction": 1}, "all zeros would pass"),
    ],
)
def test_a_pass_that_proves_nothing(actual, expected, options, words):
    with pytest.warns(uc.WeakCheckWarning, match=words) as caught:
        uc.check(actual, expected, **options)
    assert caught[0].filename == __file__
    assert words in uc.compare(actual, expected, **options).notes[0]


@pytest.mark.parametrize(
    "values", [X, X * 0, np.ones(0), np.append(np.zeros(10**6), 1), np.append(X * np.nan, 1)]
)
def test_a_sound_pass_is_silent(values):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        uc.check(values, values.copy())
    assert uc.compare(values, values.copy()).notes == ()


def large_and_rounded(dtype=np.float32):
    expected = np.random.default_rng(0).standard_normal((1030, 1030))
    return (expected * (1 + 1e-7)).astype(dtype), expected


def test_a_large_tensor_gets_its_percentiles_from_a_sample(tmp_path, capsys):
    actual, expected = large_and_rounded()
    rule = uc.suggest(actual, expected, verbose=True)
    assert "percentiles of a sample" in capsys.readouterr().out
    assert 1.5 <= rule.n / uc.compare(actual, expected).max_ulp_error < 1.6
    np.save(tmp_path / "actual.npy", actual)
    assert uc.suggest(tmp_path / "actual.npy", expected) == rule


@pytest.mark.parametrize("reference", [0, 1e-3, 1, 50])
def test_one_fault_outside_the_sample_is_not_hidden(reference):
    actual, expected = large_and_rounded()
    expected[517, 3], actual[517, 3] = reference, reference + 0.01
    with pytest.warns(uc.WeakCheckWarning, match="too large to be rounding"):
        assert uc.compare(actual, expected, uc.suggest(actual, expected))
    where = np.ones(actual.shape, bool)
    where[517, 3] = False
    assert uc.suggest(actual, expected, where=where).n < 4
    assert uc.suggest(actual, expected, region=uc.Region((0, 4), (1030, 1026))).n < 4


@pytest.mark.parametrize("reference", [1.0, 1.5, 1.875])
def test_suggest_warns_of_the_same_error_throughout_a_binade(reference):
    expected = np.linspace(1, 1.99, 20_000)
    actual = np.float32(expected + np.random.default_rng(0).uniform(-100, 100, 20_000) * 2**-23)
    expected[-1], actual[-1] = reference, reference + 1500 * 2**-23
    with pytest.warns(uc.WeakCheckWarning, match=r"about 1.5e\+03 ULPs"):
        uc.suggest(actual, expected)


@pytest.mark.parametrize("size", [10, 1_500_000])
def test_suggest_with_one_huge_value(size):
    expected = np.full(size, 3.3)
    actual = expected.copy()
    for actual[-1], ulps in (1e100, r"2.3e\+115"), (1e300, "inf"):
        with pytest.warns(uc.WeakCheckWarning, match=ulps):
            rule = uc.suggest(actual, expected)
        assert uc.compare(actual, expected, rule)
    actual[-1] = 1.7e308
    with pytest.raises(ValueError, match="no finite tolerance"):
        uc.suggest(actual, expected)


def test_suggest_names_an_overflow_that_rounding_does_not_explain():
    with pytest.raises(ValueError, match="65450 would not make it so"):
        uc.suggest(np.float16([60000, np.inf]), np.array([60000.0, 65450]))
