"""What a sweep tries and reports, held to ``compare`` on the same inputs."""

import ctypes
import json
import math
import pickle
import platform
import signal
import subprocess
import sys
import threading
import time

import ml_dtypes
import numpy as np
import pytest

import ulpcheck as uc
from agreement import on_every_isa
from places import DATA
from ulpcheck._base import progress
from ulpcheck._base.formats import TYPES

NARROW = [x.name for x in TYPES.values() if x.format.is_float and x.itemsize <= 2]
NARROW = [name for name in NARROW if name == "float16" or hasattr(ml_dtypes, name)]
RULES = [
    uc.Ulp(1),
    uc.Ulp(0.5),
    uc.Ulp(3, 0.25),
    uc.Ulp(2, underflow="flush"),
    uc.Ulp(2, underflow="band"),
    uc.Ulp(4, equal_nan=False),
    uc.AbsError(2),
    uc.Close(1e-2, 1e-5),
    uc.Exact(),
    uc.Ulp(1) | uc.Within(1e-3),
    uc.Ulp(8) & uc.Within(0.5),
    uc.Ulp(0.5) + uc.Close(1e-2, 0),
]


def every_code(name):
    kind = TYPES[name]
    codes = np.arange(2**kind.format.bits, dtype=f"u{kind.itemsize}")
    return codes.view(getattr(ml_dtypes, name, name))


def rough_exp(x):
    """It is right for most inputs, and wrong in several ways for the rest."""
    values = x.astype(np.float32)
    values = np.exp(values * np.where(np.abs(values) > 1, np.float32(1.004), 1))
    return np.where(values < 1e-5, 0, np.where(x == 3, np.nan, values)).astype(x.dtype)


def same(x):
    return x


def planted(low, high):
    return lambda x: np.where((x >= low) & (x <= high), x * 1.001, x).astype(x.dtype)


@pytest.mark.parametrize("name", NARROW)
def test_every_format_and_rule_agrees_with_compare(name):
    inputs = every_code(name)
    with np.errstate(all="ignore"):
        actual, values = rough_exp(inputs), inputs.astype(float)
        expected = np.exp(values)
    for rule in RULES:
        result = uc.sweep(rough_exp, np.exp, name, rule)
        report = uc.compare(actual, expected, rule)
        for field in "passed checked mismatches max_ulp_error max_abs_error".split():
            assert getattr(result, field) == getattr(report, field), (rule, field)
        if report.worst and math.isfinite(report.worst.ulp_error):
            assert (result.worst.error, result.worst.allowed) == (
                report.worst.error,
                report.worst.allowed,
            )
        in_ranges = [(values >= low) & (values <= high) for low, high in result.bad_ranges]
        assert not uc.compare(
            actual, expected, rule, where=~np.logical_or.reduce([*in_ranges, np.isnan(values)])
        ).mismatches
        assert sum(x.count for x in result.distribution) + result.wrong_non_finite == len(inputs)


@pytest.mark.parametrize("output", NARROW)
def test_a_cast_by_ml_dtypes_is_correctly_rounded(output):
    def cast(x):
        return x.astype(np.float32).astype(getattr(ml_dtypes, output, output))

    # This format has no tie to even below its least value.
    domain = (2.0**-100, math.inf) if output == "float8_e8m0fnu" else None
    for name in "float16", "bfloat16":
        result = on_every_isa(lambda x=name: uc.sweep(cast, "identity", x, domain=domain))
        assert (result.output, result.misrounded, result.wrong_zero_signs) == (output, 0, 0)


def test_a_cast_that_cuts_in_float32_and_in_raw_bits():
    def cut(x):
        return x.view(np.uint32) >> 16

    options = {"domain": (1, 1.03125), "output": "bfloat16"}
    raw = uc.sweep(lambda x: cut(x).astype(np.uint16), same, "float32", **options)
    held = uc.sweep(lambda x: (cut(x) << 16).view(np.float32), same, "float32", **options)
    assert raw == held
    assert (raw.passed, raw.max_ulp_error) == (True, 1 - 2**-16)
    assert raw.misrounded == 4 * (2**15 - 1) + 2  # Two of the four ties round up.
    assert raw.worst_input == 1 + 2**-7 - 2**-23


def test_every_code_of_tfloat32_is_tried_once():
    seen = []
    result = uc.sweep(lambda x: seen.append(x.view("u4")) or x, same, "tfloat32", uc.Exact())
    assert np.array_equal(np.sort(np.concatenate(seen)), np.arange(2**19) << 13)
    assert (result.passed, result.checked) == (True, 2**19)
    assert uc.sweep(same, same, "tfloat32", domain=(1, 2)).checked == 1025


@pytest.mark.parametrize("wrong", [1.001, math.nan, math.inf, 0])
@pytest.mark.parametrize("bad", [1.0, 1.2345677614212036, 1.5])
def test_one_planted_input_is_found(bad, wrong):
    def function(x):
        return np.where(x == bad, np.float32(wrong) * x, x)

    result = uc.sweep(function, same, "float32", domain=(1, 1.5))
    assert (result.checked, result.mismatches, result.misrounded) == (2**22 + 1, 1, 1)
    assert (result.worst_input, result.bad_ranges) == (bad, [(bad, bad)])


def test_a_finite_result_does_not_pass_for_an_infinite_reference():
    result = uc.sweep(lambda x: np.clip(x, -65504, 65504), same, "float16")
    assert result.bad_ranges == [(-math.inf, -math.inf), (math.inf, math.inf)]


def test_the_worst_mismatch_need_not_be_the_largest_error():
    def function(x):
        return x + np.where(x == 0.25, 0.0625, 0).astype(x.dtype) + (x == 512)

    result = uc.sweep(function, same, "float16", uc.Within(0.5))
    assert (result.worst_input, result.largest_few[0].inputs) == (512, (0.25,))
    assert uc.sweep(function, same, "float16", uc.Within(1)).worst_input == 0.25


def test_ranges_are_exact_while_few_and_joined_when_many():
    def three(x):
        return planted(-3, -2)(planted(1, 1.5)(planted(100, 128)(x))) * 1

    result = uc.sweep(three, same, "float16", uc.Exact())
    assert result.bad_ranges == [(-3, -2), (1, 1.5), (100, 128)]
    assert all(x.mismatches == x.inputs for x in result.failing_ranges)

    def scattered(x):
        return np.where((x.view(np.uint32) % 7 == 0) & ((x < 1.1) | (x > 1.4)), -x, x)

    result = uc.sweep(scattered, same, "float32", domain=(1, 1.5))
    assert 2 <= len(result.bad_ranges) <= 8
    assert not any(low < 1.25 < high for low, high in result.bad_ranges)
    assert sum(x.mismatches for x in result.failing_ranges) == result.mismatches


def test_special_inputs_are_reported_apart():
    def function(x):
        return np.where(np.isnan(x), 1, np.where(np.abs(x) < 2**-14, 0, x)).astype(x.dtype)

    result = uc.sweep(function, same, "float16")
    found = {x.kind: (x.checked, x.mismatches, x.wrong_zero_signs) for x in result.special}
    assert found == {
        "zero": (2, 0, 1),
        "subnormal": (2046, 2044, 0),
        "infinite": (2, 0, 0),
        "nan": (2046, 2046, 0),
    }
    assert "-0 gives 0, not -0" in str(result)
    assert "underflow='flush'" in str(result)
    assert uc.sweep(function, same, "float16", uc.Ulp(1, underflow="flush"), domain=(-9, 9))
    assert uc.sweep(lambda x: x + 0, same, "float16", uc.Exact(bitwise=True)).mismatches == 1


def test_a_domain_has_both_ends_and_both_zeros():
    def tried(domain, dtype="float16"):
        seen = []
        result = uc.sweep(lambda x: seen.extend(x.tolist()) or x, same, dtype, domain=domain)
        assert result.checked == len(seen)
        return seen

    assert repr(tried((0, 2**-24))) == repr([-0.0, 0.0, 2**-24])
    assert tried((0.9999, 1.001)) == [1, 1 + 2**-10]
    assert tried((65504, math.inf)) == [65504, math.inf]
    assert len(set(tried((-math.inf, math.inf)))) == 2**16 - 2046 - 1
    assert tried((-5e-324, 5e-324), "float64") == [-5e-324, 0, 0, 5e-324]
    assert tried((4, 99), "float4_e2m1fn") == [4, 6]


@pytest.mark.parametrize("bad", [1.3, 1.7, -1.7])
def test_a_printed_input_can_be_either_end_of_a_domain(bad):
    function = planted(np.float32(bad), np.float32(bad))
    for domain in (bad, bad + 1e-4), (bad - 1e-4, bad), (bad, bad):
        assert uc.sweep(function, "identity", "float32", domain=domain).mismatches == 1
    assert uc.sweep(function, "identity", "float32", domain=(bad + 1e-7, bad + 1e-4))


def test_all_pairs():
    def function(x, y):
        return np.where((x == 1.5) & (y >= -3) & (y <= -2), 0, x + y).astype(x.dtype)

    result = uc.sweep(function, np.add, "float8_e5m2", uc.Ulp(0.5), arity=2)
    assert (result.checked, result.mismatches) == (2**16, 3)
    assert result.bad_ranges == [((1.5, -3), (1.5, -2))]
    assert result.worst_input == (1.5, -3)
    for domain, count in [
        ([(1, 2), (-2.5, -2.5)], 1025),
        ([(1.5, 1.5), (-4, 4)], 2 * 17 * 1024 + 2),
    ]:
        result = uc.sweep(function, np.add, "float16", arity=2, domain=domain)
        assert (result.checked, result.passed) == (count, False)


@pytest.mark.parametrize(("dtype", "arity"), [("float64", 1), ("float32", 2), ("float16", 1)])
def test_a_sample_has_no_repeats_and_follows_its_seed(dtype, arity):
    def tried(seed):
        seen = []

        def function(*arguments):
            seen.append(np.stack([x.view(f"u{x.itemsize}") for x in arguments], axis=1))
            return arguments[0]

        options = {"arity": arity, "samples": 20_000, "seed": seed, "threads": 1}
        result = uc.sweep(function, lambda *x: x[0], dtype, **options)
        assert "lower bound" in str(result)
        assert len(np.unique(np.concatenate(seen), axis=0)) == result.checked > 15_000
        return np.concatenate(seen).tobytes()

    assert tried(1) == tried(1) != tried(2)


@pytest.mark.parametrize("bad", [0.0, 5e-324, 2.0**-1022, 2.0**700, 1 - 2**-53, -math.inf])
def test_a_sample_has_the_special_values_and_edges(bad):
    result = uc.sweep(lambda x: np.where(x == bad, 7, x), same, "float64", samples=100)
    assert result.worst_input == bad


def test_scattered_failures_are_split_at_a_wide_gap_and_not_at_a_batch():
    def function(x):
        place = x.view("i4") - np.float32(1).view("i4")
        return np.where((place % 2 == 0) & (abs(place - 150_000) > 2500), -x, x)

    assert len(uc.sweep(function, "identity", "float32", domain=(1, 1.05)).bad_ranges) == 2


def test_the_search_climbs_a_narrow_peak():
    def function(x):
        return x * (1 + 1e-9 / (1 + (np.abs(np.minimum(x, 9) - 1.37) * 1e7) ** 0.5))

    result = uc.sweep(function, same, "float64", uc.Ulp(math.inf), samples=2**17)
    assert result.worst_input == pytest.approx(1.37, abs=1e-9)


def test_the_result_is_the_same_for_any_number_of_threads():
    callers = set()

    def function(x):
        callers.add(threading.get_ident())
        time.sleep(0)
        return np.where(x.view(f"u{x.itemsize}") % 1001 == 0, x * 1.001, x)

    for options in {"dtype": "float32", "domain": (1, 1.2)}, {"dtype": "float64", "samples": 2**18}:
        results = [uc.sweep(function, same, threads=n, **options) for n in (1, 2, 5)]
        assert results[0] == results[1] == results[2]
    assert len(callers) > 1


def test_torch():
    torch = pytest.importorskip("torch")
    for dtype in torch.bfloat16, torch.float16:
        results = [uc.sweep(torch.exp, x, dtype, library="torch") for x in (np.exp, torch.exp)]
        assert [(x.passed, x.checked) for x in results] == [(True, 2**16)] * 2
    cast = uc.sweep(lambda x: x.to(torch.float8_e5m2), "identity", "float16", library="torch")
    assert (cast.output, cast.misrounded) == ("float8_e5m2", 0)
    with pytest.raises(ValueError, match=r"wrote to its argument, first over .* 1 = 0x1p\+0"):
        uc.sweep(torch.exp_, np.exp, "float32", domain=(1, 2), library="torch")
    with pytest.raises(ValueError, match="pass library='torch'"):
        uc.sweep(torch.exp, np.exp, "float16")
    with pytest.raises(ValueError, match="torch has no type"):
        uc.sweep(torch.exp, np.exp, "float6_e3m2fn", library="torch")


def test_only_the_function_feels_flush_to_zero():
    torch = pytest.importorskip("torch")
    domain = (2.0**-149, 2.0**-140)
    assert torch.set_flush_denormal(True)
    try:
        result = uc.sweep(lambda x: x * 1, same, "float32", uc.Exact(), domain=domain)
    finally:
        torch.set_flush_denormal(False)
    assert (result.checked, result.mismatches, result.bad_ranges) == (512, 512, [domain])


def test_c_functions_of_bits_and_of_wider_floats():
    negate = ctypes.CFUNCTYPE(ctypes.c_uint8, ctypes.c_uint8)(lambda code: code ^ 0x80)
    assert uc.sweep(negate, np.negative, "float8_e5m2", uc.Exact(bitwise=True)).checked == 256
    assert uc.sweep(negate, np.negative, "float8_e5m2", uc.Exact(bitwise=True)).passed
    halve = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_float)(lambda x: x / 2)
    result = uc.sweep(halve, lambda x: x / 2, "float8_e4m3fn", uc.Exact())
    assert (result.passed, result.output) == (True, "float64")
    stray = ctypes.CFUNCTYPE(ctypes.c_uint8, ctypes.c_uint8)(lambda code: code | 0x40)
    with pytest.raises(ValueError, match="invalid result for the 16 float4_e2m1fn inputs"):
        uc.sweep(stray, same, "float4_e2m1fn")


def raising(error):
    def function(x):
        if (x == 1.5).any():
            raise error
        return x

    return function


def writing(x):
    x[x == 1.5] = 0
    return x


def in_c(**types):
    function = ctypes.CDLL(None)["expf"]
    for name, value in types.items():
        setattr(function, name, value)
    return function


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({"function": raising(KeyError("k"))}, ValueError, r"input 1.5 = 0x1.8p\+0, with KeyError"),
        ({"function": raising(SystemExit(0))}, ValueError, "input 1.5 .* SystemExit"),
        ({"reference": raising(KeyError("k"))}, ValueError, "reference failed for .* 1.5 ="),
        ({"function": writing}, ValueError, r"wrote to its argument, first over .* 1.5 ="),
        ({"function": lambda x: x[:1]}, ValueError, r"inputs from 1 = .* shape \(1,\)"),
        ({"function": lambda x: x[0]}, ValueError, r"shape \(\)"),
        ({"function": lambda x: None}, TypeError, "inputs from 1 = .* not an array"),
        ({"function": lambda x: x.astype(int)}, TypeError, "int64, and not real floats"),
        ({"function": lambda x: x + 0j}, TypeError, "complex64"),
        ({"function": lambda x: np.ma.masked_equal(x, 1)}, ValueError, "masked"),
        ({"function": lambda x: x if x[0] == 1 else x.astype("f2")}, TypeError, "float32 at first"),
        ({"function": np.add}, ValueError, "pass arity=2"),
        ({"function": 3}, TypeError, "must be a function"),
        ({"function": in_c()}, TypeError, "set its argtypes"),
        ({"function": in_c(argtypes=[ctypes.c_float])}, TypeError, "restype of function is c_int"),
        ({"function": in_c(argtypes=[ctypes.c_float] * 2)}, ValueError, "arity is 1"),
        ({"reference": lambda x: x.astype("f4")}, TypeError, "must return float64"),
        ({"reference": "epx"}, ValueError, "no reference named 'epx'.* did you mean|the names are"),
        ({"reference": "pow"}, ValueError, "pass arity=2"),
        ({"domain": (2, 1)}, ValueError, "empty: low is above high"),
        ({"domain": (0, math.nan)}, ValueError, "empty: an end is NaN"),
        ({"domain": (0.0999999999,) * 2}, ValueError, "no float32 lies in it; the nearest: 0.0999"),
        ({"domain": 3}, TypeError, r"must be \(low, high\)"),
        ({"dtype": "int8"}, TypeError, "real float format"),
        ({"output": "float64"}, TypeError, "which is narrower"),
        ({"rule": uc.Cosine(0.9)}, ValueError, "each input by itself"),
        ({"rule": uc.Within(np.ones(3))}, ValueError, "pass a number"),
        ({"rule": uc.Within(1, wrap=9)}, TypeError, "wrap is for integers"),
        ({"rule": uc.Exact(True) & uc.Ulp(0.1)}, ValueError, "joined only with"),
        ({"arity": 3}, ValueError, "1 or 2"),
        ({"samples": 0}, ValueError, "at least 1"),
        ({"library": "jax"}, ValueError, "'numpy' or 'torch'"),
    ],
)
def test_bad_input(changes, kind, words):
    usual = {"function": same, "reference": same, "dtype": "float32", "domain": (1, 1.6)}
    with pytest.raises(kind, match=words):
        uc.sweep(**usual | changes, threads=2)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc tells a symbol's type")
def test_a_variable_is_not_called():
    variable = ctypes.CDLL(None)["signgam"]
    variable.argtypes, variable.restype = [ctypes.c_float], ctypes.c_float
    with pytest.raises(ValueError, match="function is a variable of its library"):
        uc.sweep(variable, "exp", "float32", domain=(1, 2))


def test_an_exact_reference_says_that_it_needs_gmpy2(monkeypatch):
    monkeypatch.setitem(sys.modules, "gmpy2", None)
    with pytest.raises(ImportError, match=r"pip install 'ulpcheck\[exact\]'"):
        uc.sweep(np.exp, "exp", "float16")
    assert uc.sweep(np.floor, "floor", "float16", uc.Exact())


def test_a_result_that_was_widened_by_accident_is_pointed_out():
    def function(x):
        return np.exp(x).astype(np.float32)

    assert "pass output='float16'" in str(uc.sweep(function, np.exp, "float16"))
    assert uc.sweep(function, np.exp, "float16", output="float16")


@pytest.mark.parametrize("domain", [None, (0, 0), (1e300, math.inf), (-5e-324, 1e-320)])
@pytest.mark.parametrize("arity", [1, 2])
def test_the_smallest_samples(domain, arity):
    for samples in 1, 70:
        options = {"domain": domain, "arity": arity, "samples": samples}
        result = uc.sweep(lambda *x: x[0] * 0 + 7, lambda *x: x[-1], "float64", **options)
        assert result.mismatches > result.checked / 2


def test_a_pass_on_nans_alone_says_so():
    assert "proves little" in str(uc.sweep(np.log, np.log, "float16", domain=(-2, -1)))


def stored_sweeps():
    return {
        "unary": uc.sweep(planted(1, 1.5), same, "float16", uc.Exact(), domain=(1.498, 1.502)),
        "pairs": uc.sweep(np.add, np.add, "float4_e2m1fn", arity=2, domain=(0, 1)),
    }


def test_json_is_strict_and_stored_results_open():
    stored = json.loads((DATA / "sweeps_v1.json").read_text())
    assert {name: uc.SweepResult.from_dict(x) for name, x in stored.items()} == stored_sweeps()
    result = uc.sweep(rough_exp, np.exp, "float16")
    data = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert uc.SweepResult.from_dict(data) == result == pickle.loads(pickle.dumps(result))
    assert (data["worst_input"], data["worst_few"][0]["inputs_hex"]) == (3, ["0x1.8p+1"])
    with pytest.raises(ValueError, match="version is 2"):
        uc.SweepResult.from_dict(data | {"version": 2})


def test_progress_goes_to_standard_error(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOG_INTERVAL", 0)
    uc.sweep(same, same, "float16", progress=False)
    uc.sweep(same, same, "float16")
    assert capsys.readouterr() == ("", "65,536 of 65,536 inputs\n")


def test_ctrl_c_stops_a_sweep_of_all_float32():
    script = """
import numpy as np, ulpcheck as uc
calls = []
def function(x):
    calls.append(1)
    if len(calls) == 5:
        print(flush=True)
    return x
try:
    uc.sweep(function, np.positive, "float32", threads=3)
except KeyboardInterrupt:
    print(len(calls) < 2**15)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert child.stdout.read() == b"True\n"


@pytest.mark.parametrize("output", ["bfloat16", "float8_e4m3fn", "float4_e2m1fn", "float8_e8m0fnu"])
def test_a_cast_that_never_rounds_is_not_correctly_rounded(output):
    def widen(x):
        return x.astype(np.float32)

    result = uc.sweep(widen, "identity", "float16", uc.Exact(bitwise=True), output=output)
    assert result.mismatches >= result.misrounded > 40000
    loosely = uc.sweep(widen, "identity", "float16", output=output, domain=(1, 2))
    assert any(f"values that {output} does not have" in note for note in loosely.notes)


def test_a_buffer_that_both_sides_share_is_refused():
    buffer = np.empty(2**16)
    sides = [lambda x, f=f: f(x, out=buffer[: len(x)]) for f in (np.sin, np.cos)]
    with pytest.raises(ValueError, match="the same memory"):
        uc.sweep(*sides, "float64", samples=1000, threads=1)
    assert uc.sweep(lambda x: x, lambda x: x, "float64", samples=1000)


def test_an_early_overflow_that_the_rule_allows_gets_a_note():
    def early(x):
        return np.where(x == 65504, np.inf, x).astype(np.float16)

    assert "1 input near the end" in uc.sweep(early, "identity", "float16", uc.Ulp(0.5)).notes[0]
    assert uc.sweep(early, "identity", "float16", uc.Exact(bitwise=True)).worst_input == 65504


@pytest.mark.parametrize("name", ["fmax", "fmin"])
def test_either_of_two_zeros_is_the_larger(name):
    def passes(function):
        return uc.sweep(function, name, "float16", uc.Exact(bitwise=True), arity=2, domain=(0, 0))

    assert passes(lambda x, y: x)
    assert passes(lambda x, y: y)
    assert passes(lambda x, y: np.abs(x)).mismatches == 1


@pytest.mark.parametrize("domain", [(2.0**-24, 2.0**-12), (2.0**-14, 1000)])
@pytest.mark.parametrize("rtol", [1.9 * 2**-10, 2 * 2**-10, 2.1 * 2**-10, 0.01])
def test_a_relative_tolerance_holds_at_subnormals_and_at_the_foot_of_a_binade(domain, rtol):
    def two_steps_up(x):
        return (x.view(np.uint16) + np.uint16(2)).view(np.float16)

    inputs = every_code("float16")
    inputs = inputs[(inputs >= domain[0]) & (inputs <= domain[1])]
    errors = np.float64(two_steps_up(inputs)) - inputs
    result = uc.sweep(two_steps_up, same, "float16", uc.Close(rtol, 0), domain=domain)
    assert result.mismatches == np.count_nonzero(errors > rtol * np.float64(inputs))


@pytest.mark.parametrize("ulp_takes_nan", [False, True])
def test_added_allowances_take_nan_as_a_comparison_does(ulp_takes_nan):
    rule = uc.Ulp(1, equal_nan=ulp_takes_nan) + uc.Close(0.1, 0, equal_nan=not ulp_takes_nan)
    inputs = every_code("float16")
    with np.errstate(invalid="ignore"):
        report = uc.compare(inputs, np.float64(inputs), rule)
    assert uc.sweep(same, same, "float16", rule).mismatches == report.mismatches


@pytest.mark.parametrize("ulps", [0.25, 0.5, 1, 2.5])
@pytest.mark.parametrize("size", [1.3, -1.9, 2.0**-127, 2.0**-149, 1.9 * 2.0**127])
def test_scattered_failures_over_many_batches_are_those_of_a_comparison(ulps, size):
    def reference(x):
        return size * (1 + (x - 1) * 2.1 + np.sin(x * 5e3) / 300)

    def function(x):
        codes = x.view(np.uint32)
        steps = codes % 7 // 2 + (codes % 99_991 == 0) * (4 + codes % 5)
        with np.errstate(over="ignore"):
            rounded = reference(x.astype(float)).astype(np.float32)
        steps = np.minimum(steps, abs(rounded).view(np.uint32))
        return (rounded.view(np.uint32) - steps).view(np.float32)

    inputs = (np.float32(1).view(np.uint32) + np.arange(2**19 + 1, dtype=np.uint32)).view("f4")
    rule, domain = uc.Ulp(ulps), (1, float(inputs[-1]))
    result = uc.sweep(function, reference, "float32", rule, domain=domain, threads=1)
    report = uc.compare(function(inputs), reference(inputs.astype(float)), rule)
    assert (result.mismatches, result.max_ulp_error) == (report.mismatches, report.max_ulp_error)

    # A joined rule takes every verdict from the engine.
    joined = uc.sweep(function, reference, "float32", rule & rule, domain=domain, threads=1)
    assert result.to_dict() | {"rule": 0} == joined.to_dict() | {"rule": 0}


@pytest.mark.parametrize(
    "rule", [*map(uc.Ulp, [0.5, 1, 1.3, 3, 7, 9]), uc.Close(2**-22, 0), uc.Close(1e-6, 0)], ids=repr
)
@pytest.mark.parametrize("start", [1.0, -1.97, 1.3 * 2.0**-126, 1.9 * 2.0**124])
def test_skimmed_blocks_give_the_result_of_graded_ones(rule, start):
    """A result that is held in float64 is never skimmed."""
    rng, count = np.random.default_rng(0), 2**19 + 1
    first = np.float32(start).view(np.uint32)
    results = (first + np.arange(count, dtype=np.uint32)).view(np.float32)
    errors = rng.uniform(-1, 1, count) * rng.choice([0, 0.4, 0.9, 2, 7], 513).repeat(1024)[:count]
    odd = rng.integers(0, count, 300)
    errors[odd] = rng.choice([0.5, 1, -3, 7, 7.5], 300) + rng.choice([0, 2**-29, -(2**-29)], 300)
    errors[:9] = 8.5, 8.6, 8.7, 8.8, 8.9, 8.95, 8.96, 8.97, 8.98  # No later one is listed for size.
    references = results + errors * abs(np.spacing(results)).astype(float)
    references[odd[:4]] = results[odd[:4]] * np.array([-1, 2, np.nan, 1 + 2**-20])

    def swept(held_in):
        def place(x):
            return np.float32(x).view(np.uint32) - np.float32(1).view(np.uint32)

        return uc.sweep(
            lambda x: results[place(x)].astype(held_in),
            lambda x: references[place(x)],
            "float32",
            rule,
            domain=(1, 1 + 2**-4),
            output="float32",
            threads=1,
        )

    assert on_every_isa(lambda: swept(np.float32)).to_dict() == swept(np.float64).to_dict()


@pytest.mark.parametrize("ulps", [2.75, 3.25])
def test_the_maxima_of_skimmed_blocks(ulps):
    """The errors are 3 ULPs below 2, and then less, but for one late input."""

    def reference(x):
        return x + np.select([x < 2, x == 2.5 + 2**-8], [3, 2 * ulps], 4.5) * 2.0**-23

    result = uc.sweep(same, reference, "float32", uc.Ulp(4), domain=(1.75, 3), threads=1)
    assert result.max_abs_error == ulps * 2**-22
    assert result.largest_few[0].inputs[0] == (2.5 + 2**-8 if ulps > 3 else 1.75)


def test_a_late_flush_to_zero_is_named_though_worse_failures_came_first():
    def reference(x):
        return np.where(x > 1.5, 2.0**-147, 1.0)

    def function(x):
        return np.float32(np.where(x > 1.5, 0, 1 + (x < 1.001)))

    result = uc.sweep(function, reference, "float32", uc.Ulp(1), domain=(1, 2), threads=1)
    assert any(f"For {2**22:,} failing inputs the result is zero" in x for x in result.notes)


@pytest.mark.parametrize("stray", [0.4, 5.0, -1.5, np.nan])
def test_one_reference_in_another_binade_has_its_own_ulp(stray):
    odd = np.float32(1.25) + np.float32(2.0**-23 * 4_321)

    def reference(x):
        return np.where(x == odd, stray, x)

    def function(x):
        return np.where(x == odd, np.float32(1.5 if np.isnan(stray) else stray * (1 + 2.0**-20)), x)

    result = uc.sweep(function, reference, "float32", uc.Ulp(1), domain=(1, 2))
    report = uc.compare(function(odd), reference(float(odd)), uc.Ulp(1))
    assert result.mismatches == 1
    assert result.max_ulp_error == report.max_ulp_error


def test_a_pass_that_zeros_would_get_too_says_so():
    def notes(reference, rule, domain):
        return " ".join(uc.sweep(np.zeros_like, reference, "float16", rule, domain=domain).notes)

    assert "always returns zero" in notes(np.exp, uc.Within(1), (-5, -1))
    assert "always returns zero" not in notes(np.floor, uc.Ulp(1), (0.25, 0.5))
    assert not uc.sweep(np.exp, np.exp, "float16", uc.Within(1), domain=(-5, 1)).notes


def test_a_cast_that_rounds_nothing_says_so():
    copied = uc.sweep(np.copy, "identity", "float32", domain=(1, 1.001))
    assert "nothing was rounded" in " ".join(copied.notes)
    assert not uc.sweep(np.float16, "identity", "float32", domain=(1, 1.001)).notes


def test_a_failing_assert_shows_the_worst_input():
    result = uc.sweep(lambda x: np.where(x == 3, 0, x), "identity", "float16", domain=(1, 4))
    assert repr(result).endswith("worst at 3.0>")


@pytest.mark.parametrize(
    ("function", "options"),
    [(np.exp, {"domain": (1, 1.1)}), (np.hypot, {"arity": 2, "samples": 2**16})],
)
def test_a_ufunc_as_the_reference_gives_what_any_function_does(function, options):
    found = [
        uc.sweep(function, reference, "float32", uc.Ulp(0.4), **options)
        for reference in (function, lambda *x: function(*x))
    ]
    assert found[0].mismatches > 0
    assert found[0].to_dict() | {"reference": ""} == found[1].to_dict() | {"reference": ""}


def test_a_ufunc_that_gives_no_float64_is_no_reference():
    with pytest.raises(TypeError, match="the result is bool"):
        uc.sweep(np.exp, np.isnan, "float16")


def test_the_least_subnormal_for_an_exact_zero_fails_though_it_is_one_ulp_off():
    least = np.float32(2.0**-149)
    result = uc.sweep(
        lambda x: np.where(x == 1, least, x - 1),
        lambda x: x - 1,
        "float32",
        uc.Ulp(4),
        domain=(0.99, 1.01),
    )
    assert (result.mismatches, result.worst_input) == (1, 1.0)
