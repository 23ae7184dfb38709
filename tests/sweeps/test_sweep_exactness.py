"""Sweeps against MPFR, mpmath and glibc, with each figure worked out again input by input."""

import ctypes
import functools
import math
import platform
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import ulpcheck as uc
from agreement import on_every_isa
from ulpcheck._sweep.named import NAMED
from ulpcheck._sweep.settle import exact_values

gmpy2 = pytest.importorskip("gmpy2")

WIDE = gmpy2.context(precision=400)
PLAIN = {
    "sigmoid": lambda x: 1 / (1 + gmpy2.exp(-x)),
    "silu": lambda x: x / (1 + gmpy2.exp(-x)),
    "softplus": lambda x: gmpy2.log1p(gmpy2.exp(x)),
}


def rounding_to(dtype):
    info = ml_dtypes.finfo(dtype)
    emin = info.minexp - info.nmant + 1
    return gmpy2.context(precision=info.nmant + 1, emin=emin, emax=info.maxexp, subnormalize=True)


def widened(array):
    with np.errstate(all="ignore"):
        return array.astype(np.float64)


def looked_up(table):
    return lambda x: table[x.view(np.uint16)]


@functools.cache
def correctly_rounded(name, dtype):
    """By code, from MPFR's own rounding to the format."""
    inputs = widened(np.arange(2**16, dtype=np.uint16).view(dtype)).tolist()
    return np.array(list(map(getattr(rounding_to(dtype), name), inputs)), float).astype(dtype)


def in_c(name, kind=ctypes.c_float, arity=1):
    function = ctypes.CDLL(None)[name]
    function.argtypes, function.restype = [kind] * arity, kind
    return function


def errors_in_ulps(name, inputs, results):
    """Each as an MPFR number, or None unless both sides are finite."""
    info = ml_dtypes.finfo(results.dtype)
    with gmpy2.context(WIDE):
        function = PLAIN.get(name) or getattr(gmpy2, name)
        columns = (map(gmpy2.mpfr, widened(x).tolist()) for x in (*inputs, results))
        found = []
        for *arguments, actual in zip(*columns, strict=True):
            exact = function(*arguments)
            exponent = max(gmpy2.get_exp(exact) - 1 if exact else info.minexp, info.minexp)
            error = gmpy2.mul_2exp(abs(actual - exact), 2000) / 2 ** (exponent - info.nmant + 2000)
            found.append(error if gmpy2.is_finite(error) else None)
    return found


def between(low, high, dtype):
    """Every value, for ends of one sign."""
    codes = np.sort(np.array([low, high], dtype).view(f"u{np.dtype(dtype).itemsize}"))
    return (codes[0] + np.arange(int(codes[1] - codes[0]) + 1, dtype=codes.dtype)).view(dtype)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("name", ["exp", "log", "sin", "tanh"])
def test_every_16_bit_input_against_mpfr(name, dtype):
    table = correctly_rounded(name, dtype)
    for rule in uc.Ulp(0.5), uc.Exact(bitwise=True):
        result = uc.sweep(looked_up(table), name, dtype, rule)
        assert (result.passed, result.checked, result.misrounded) == (True, 2**16, 0)
    assert (result.exhaustive, result.wrong_zero_signs, result.bad_ranges) == (True, 0, [])

    # A third of the ordinary results move by one step, on the asymptotes too.
    ordinary = np.abs(widened(table)) < 1e4
    moved = ordinary & (np.random.default_rng(0).random(2**16) < 0.3)
    faulty = (table.view(np.uint16) + moved).view(dtype)
    result = on_every_isa(lambda: uc.sweep(looked_up(faulty), name, dtype, uc.Ulp(0.5)))
    assert result.misrounded == result.mismatches == moved.sum()
    assert result.checked - result.distribution[0].count == moved.sum()


@pytest.mark.parametrize(
    ("name", "domain"),
    [
        ("exp", (-(2.0**-60), -(2.0**-60) * 1.0003)),  # Just below 1, where the ULP is halved.
        ("exp", (-103.99, -103.96)),  # Round half the least subnormal.
        ("cos", (2.0**-30, 2.0**-30 * 1.0003)),
        ("tanh", (30, 30.005)),
        ("sin", (2.0**-40 * 0.9999, 2.0**-40 * 1.0001)),
        ("log", (1.00001, 1.0003)),
        ("silu", (2.0**-149, 2.0**-138)),  # Every other result is nearly a tie.
        ("softplus", (50, 50.01)),
    ],
)
def test_results_at_the_limit_of_the_rule_in_float32(name, domain):
    inputs = between(*domain, np.float32)
    with gmpy2.context(WIDE):
        exact = map(PLAIN.get(name) or getattr(gmpy2, name), map(gmpy2.mpfr, inputs.tolist()))
        nearest = np.array(list(map(rounding_to(np.float32).plus, exact)), np.float32)
    first = inputs.view(np.uint32)[0]
    for steps in 0, 1, -1, 2:
        results = np.maximum(nearest.view(np.int32) + steps, 0).astype(np.int32).view(np.float32)
        errors = errors_in_ulps(name, [inputs], results)
        for limit in 0.5, 1, 2:
            result = uc.sweep(
                lambda x, results=results: results[x.view(np.uint32) - first],
                name,
                "float32",
                uc.Ulp(limit),
                domain=sorted(inputs[[0, -1]].tolist()),
            )
            assert result.checked == len(inputs)
            assert result.mismatches == sum(error > limit for error in errors), (steps, limit)
            assert result.misrounded == np.count_nonzero(results != nearest)
            assert result.max_ulp_error == pytest.approx(float(max(errors)), abs=1e-6)


def test_an_exact_result_passes_exact_and_no_other_does():
    result = uc.sweep(lambda x: x * 0 + 3, "cbrt", "float32", uc.Exact(), domain=(26.9999, 27.0001))
    assert result.checked - result.mismatches == 1
    assert not uc.sweep(lambda x: x, "sin", "float32", uc.Exact(), domain=(2.0**-99, 2.0**-99))
    zeros = uc.sweep(np.zeros_like, "exp", "float16", uc.Close(0.5, 0), domain=(-2000, -1000))
    assert zeros.mismatches == zeros.checked


@pytest.mark.parametrize(
    ("name", "start"), [("exp", 0.7), ("exp", -730.0), ("exp", -(2.0**-70)), ("sinh", 1.2)]
)
def test_float64_is_measured_to_a_fraction_of_a_ulp(name, start):
    inputs = (np.array(start).view(np.uint64) + np.arange(600, dtype=np.uint64)).view(float)
    domain = sorted(inputs[[0, -1]].tolist())

    def function(x):
        steps = (x.view(np.uint64) % 5 == 0).astype(np.int64) - (x.view(np.uint64) % 7 == 0)
        return (getattr(np, name)(x).view(np.int64) + steps).view(float)

    errors = errors_in_ulps(name, [inputs], function(inputs))
    for limit in 0.3, 0.5, 1:
        result = uc.sweep(function, name, "float64", uc.Ulp(limit), domain=domain)
        assert result.mismatches == sum(error > limit for error in errors)
    assert result.misrounded == sum(error > 0.5 for error in errors) > 0
    assert result.max_ulp_error == pytest.approx(float(max(errors)), abs=1e-11)
    bitwise = uc.sweep(function, name, "float64", uc.Exact(bitwise=True), domain=domain)
    assert bitwise.mismatches == result.misrounded


def test_sqrt_is_correctly_rounded_in_float64_on_all_kinds_of_input():
    result = uc.sweep(np.sqrt, "sqrt", "float64", uc.Ulp(0.5), samples=4000)
    assert (result.passed, result.exhaustive, result.misrounded) == (True, False, 0)
    assert 0.499 < result.max_ulp_error < 0.5
    assert [x.kind for x in result.special] == ["zero", "subnormal", "infinite", "nan"]


@pytest.mark.parametrize("name", ["pow", "hypot", "atan2"])
def test_pairs_with_exact_ties(name):
    values = between(0.25, 48, ml_dtypes.float8_e4m3fn)
    pairs = [x.ravel() for x in np.meshgrid(values, values, indexing="ij")]
    nearest = map(getattr(rounding_to(np.float16), name), *(widened(x).tolist() for x in pairs))
    table = np.zeros((256, 256), np.float16)
    table[tuple(x.view(np.uint8) for x in pairs)] = np.array(list(nearest), float)
    arguments = name, values.dtype, uc.Ulp(0.5)

    def function(x, y):
        return table[x.view(np.uint8), y.view(np.uint8)]

    result = uc.sweep(function, *arguments, domain=(0.25, 48), arity=2)
    assert (result.passed, result.checked, result.misrounded) == (True, len(values) ** 2, 0)


def test_the_float64_form_of_every_name_is_within_its_slack():
    random = np.random.default_rng(0)
    sizes = [*2 ** random.uniform(-149, 128, 60), *random.uniform(0, 40, 60), *random.random(60)]
    special = [0, 1, 2, math.inf, math.nan]
    values = widened(np.float32([*sizes, *special, *np.negative([*sizes, *special])]))
    for name, named in NAMED.items():
        arguments = [values, random.permutation(values)][: named.arity]
        with np.errstate(all="ignore"):
            rough = named.in_float64(*arguments)
            exact = exact_values(named, arguments, rough)[0] if named.mpfr else rough
        uc.check(rough, exact, uc.Close(named.slack / 2, 2.0**-1001))
        assert (np.signbit(rough) == np.signbit(exact))[~np.isnan(exact)].all(), name


@pytest.mark.parametrize("name", ["sigmoid", "silu", "softplus", "gelu", "gelu_tanh"])
def test_the_activations_against_their_definitions_in_mpmath(name):
    mp = pytest.importorskip("mpmath").mp
    definition = {
        "sigmoid": lambda x: 1 / (1 + mp.exp(-x)),
        "silu": lambda x: x / (1 + mp.exp(-x)),
        "softplus": lambda x: mp.log(1 + mp.exp(x)),
        "gelu": lambda x: x / 2 * (1 + mp.erf(x / mp.sqrt(2))),
        "gelu_tanh": lambda x: (
            x / 2 * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3)))
        ),
    }[name]
    inputs = np.array([-14, -5.3, -1, -1e-30, 1e-30, 0.3, 2, 9, 14])
    cut, fractions = exact_values(NAMED[name], [inputs], NAMED[name].in_float64(inputs))
    with mp.workprec(1500):
        for x, whole, fraction in zip(inputs, cut.tolist(), fractions.tolist(), strict=True):
            beyond = (abs(definition(mp.mpf(x))) - abs(whole)) / math.ulp(whole)
            assert 0 < beyond < 1
            assert abs(beyond - fraction) < 2**-42
    limits = NAMED[name].in_float64(np.array([-math.inf, math.inf]))
    assert limits.tolist() == [0, 1 if name == "sigmoid" else math.inf]


def test_a_float64_library_that_is_too_inexact_is_not_trusted(monkeypatch):
    monkeypatch.setitem(NAMED, "exp", NAMED["exp"]._replace(in_float64=np.ones_like))
    with pytest.raises(RuntimeError, match="too inexact"):
        uc.sweep(lambda x: x, "exp", "float32", domain=(2, 2))


def test_c_functions_against_mpfr():
    inputs = between(1.0234, 1.0237, np.float32)
    logf = in_c("logf")
    errors = errors_in_ulps("log", [inputs], np.float32([logf(x) for x in inputs.tolist()]))
    result = uc.sweep(logf, "log", "float32", domain=inputs[[0, -1]])
    assert result.max_ulp_error == pytest.approx(float(max(errors)), abs=1e-6)
    assert result.worst_input == inputs[errors.index(max(errors))]
    assert result.misrounded == sum(error > Fraction(1, 2) for error in errors)
    assert uc.sweep(in_c("powf", arity=2), "pow", "float32", arity=2, samples=2**15)
    assert uc.sweep(in_c("fmaxf", arity=2), "fmax", "float32", uc.Exact(), arity=2, samples=2**15)
    assert uc.sweep(in_c("exp", ctypes.c_double), "exp", "float64", domain=(-9, 9), samples=999)


def test_the_published_error_of_glibcs_logf():
    if platform.libc_ver()[0] != "glibc" or platform.machine() != "x86_64":
        pytest.skip("the C library is not glibc on x86-64")
    result = uc.sweep(in_c("logf"), "log", "float32", domain=(1, 1.1))
    assert round(result.max_ulp_error, 3) == 0.818
    assert result.worst_input == float.fromhex("0x1.060106p+0")


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
@pytest.mark.parametrize("name", ["softplus", "silu", "gelu", "gelu_tanh"])
def test_an_asymptote_meets_an_absolute_limit_below_the_last_bit_of_its_reference(name, dtype):
    def run(rule):
        return uc.sweep(np.copy, name, dtype, rule, domain=(100, 3e38), samples=300)

    for rule in uc.Within(1e-30), uc.Close(0, 0.05) & uc.Ulp(1), uc.Within(1) | uc.Exact():
        result = run(rule)
        assert (result.passed, result.max_abs_error) == (True, 0)
    for rule in uc.Ulp(0), uc.Within(1) & uc.Exact():
        result = run(rule)
        assert (result.mismatches, result.max_abs_error) == (result.checked, 0)


@pytest.mark.parametrize("limit", [0.05, 0.5, 3e-9])
@pytest.mark.parametrize(
    ("dtype", "large"),
    [(ml_dtypes.bfloat16, 2.0**n * 1.25) for n in (40, 45, 46, 47, 100)]
    + [(np.float64, 2.0**n * 1.25) for n in (90, 92, 300)],
)
@pytest.mark.parametrize("name", ["hypot", "fdim"])
def test_errors_below_the_last_bit_of_the_reference_fall_on_the_right_side(
    name, dtype, large, limit
):
    """The result is the first argument, so the error crosses the limit along the second."""
    crossing = math.sqrt(2 * large * limit) if name == "hypot" else limit
    reach = 1 + 2.0**-48 if dtype is np.float64 else 8
    small = widened(between(crossing / reach, crossing * reach, dtype)).tolist()
    x, bound = Fraction(large), Fraction(limit)
    most_square = (x + bound) ** 2 - x**2 if name == "hypot" else bound**2
    failing = [y for y in small if Fraction(y) ** 2 > most_square]
    domain = [(large, large), (small[0], small[-1])]
    result = uc.sweep(lambda x, y: x.copy(), name, dtype, uc.Within(limit), arity=2, domain=domain)
    assert (result.checked, result.mismatches) == (len(small), len(failing))
    assert result.bad_ranges == [((large, failing[0]), (large, failing[-1]))]


@pytest.mark.parametrize("reference", ["identity", np.copy])
@pytest.mark.parametrize("start", [1e-320, 2.0**-1022, 2.0**-1021])
@pytest.mark.parametrize(("steps", "limit"), [(1, 0.51), (1, 0.75), (2, 1.5), (4, 3.9)])
def test_a_fraction_of_the_least_ulp_of_float64_is_not_rounded_up(reference, start, steps, limit):
    def moved(x):
        return (x.view(np.int64) + steps).view(np.float64)

    domain = (start, start + 100 * math.ulp(start))
    assert uc.sweep(moved, reference, "float64", uc.Ulp(limit), domain=domain).mismatches == 101
    assert uc.sweep(moved, reference, "float64", uc.Ulp(steps), domain=domain).passed


@pytest.mark.parametrize("reference", ["exp", np.exp])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_a_result_of_the_wrong_sign_errs_by_more_than_its_size(dtype, reference):
    def run(value, rule):
        def constant(x):
            return np.full(x.shape, value, dtype)

        return uc.sweep(constant, reference, "float16", rule, domain=(-600, -200))

    assert run(1, uc.Within(1)).passed
    assert (result := run(-1, uc.Within(1))).mismatches == result.checked
    assert run(-1, uc.Within(1.001)).passed
    if dtype is not np.float64:
        least = float(ml_dtypes.finfo(dtype).smallest_subnormal)
        assert run(least, uc.Ulp(1)).passed
        assert (result := run(-least, uc.Ulp(1))).mismatches == result.checked


def test_a_relative_limit_below_the_last_bit_of_the_reference():
    fine = uc.Close(rtol=1e-14, atol=0)
    assert uc.sweep(np.copy, "sin", "float64", fine, domain=(-1e-321, 1e-321)).passed
    result = uc.sweep(np.ones_like, "tanh", "float16", uc.Close(2**-70, 0), domain=(20, 100))
    # 1 - tanh(x) is 2 * exp(-2 * x) here.
    failing = [x for x in between(20, 100, np.float16).tolist() if x < 71 / 2 * math.log(2)]
    assert (result.mismatches, result.bad_ranges) == (len(failing), [(20, failing[-1])])


@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize("name", ["exp", "silu"])
@pytest.mark.parametrize("domain", [(-6e4, -800), (-760, -730), (-744, -743)])
def test_zero_is_wholly_wrong_for_a_reference_too_faint_for_float64(dtype, name, domain):
    def swept(rule):
        return uc.sweep(lambda x: np.zeros(x.shape, dtype), name, "float16", rule, domain=domain)

    for rtol in 0.5, 0.875, 0.9, 0.999999:
        half = uc.Close(rtol / 2, 0)
        for rule in uc.Close(rtol, 0), half + half, uc.Close(rtol, 0) | uc.Exact():
            result = swept(rule)
            assert result.mismatches == result.checked
    assert swept(uc.Close(1 if dtype == "float16" else 2, 0)).passed
    assert swept(uc.Close(0.9, 1e-310)).passed


def test_floors_that_are_added_count_together():
    def swept(rule):  # Here softplus(x) - x is 8.8e-27.
        return uc.sweep(lambda x: x.copy(), "softplus", "float16", rule, domain=(60, 60))

    assert swept(uc.Within(5e-27) + uc.Within(5e-27)).passed
    assert not swept(uc.Within(4e-27) + uc.Within(4e-27)).passed


def test_correct_overflows_that_fail_are_explained():
    def notes(function, rule):
        return " ".join(uc.sweep(function, "exp", "float16", rule, domain=(10, 12)).notes)

    assert "correct overflows" in notes(np.exp, uc.Close(1e-3, 0))
    assert "correct overflows" not in notes(np.exp, uc.Close(1e-3, 0) | uc.Ulp(0.5))
    assert "correct overflows" not in notes(lambda x: -np.exp(x), uc.Close(1e-3, 0))
