"""The prefilter may clear only what the oracle passes, element by element, on any device."""

import contextlib
import functools
from unittest import mock

import numpy as np
import pytest

import oracle
import samples
import ulpcheck as uc
from devices import HAS_CUDA, FakingFloat64, Flushing, RefusingFloat64, hard_pairs, put, torch
from ulpcheck._api.prepare import prepare
from ulpcheck._engine.budget import Budget
from ulpcheck._engine.device import prefilter
from ulpcheck._engine.device.prefilter import values

RULES = [
    uc.Exact(),
    uc.Exact(equal_nan=False),
    uc.Exact(bitwise=True),
    uc.Exact(bitwise=True, equal_nan=False) | uc.Within(2.0**-140),
    uc.Close(1e-3, 1e-5),
    uc.Close(0.3, 0, equal_nan=False),
    uc.Close(2.0**-3, 1e-30),
    uc.Close(1e30, 1e-44),
    uc.Within(1),
    uc.Within(0.1),
    uc.Within(np.inf),
    uc.Ulp(1),
    uc.Ulp(0.75, equal_nan=False),
    uc.Ulp(3, 0),
    uc.Ulp(0, 2.0**30),
    uc.Ulp(2, underflow="flush"),
    uc.Ulp(2.0**25, underflow="band"),
    uc.Ulp(1.5, underflow="band") | uc.Within(1e-4),
    (uc.Ulp(2) & uc.Close(1e-2, 0, equal_nan=False)) | uc.Exact(),
]
WRAPPING = [uc.Within(1, wrap=256), uc.Within(3, wrap=2**32) | uc.Within(9), uc.Within(2, wrap=7)]
TYPES = [(name, name) for name in ("float64", "float32", "bfloat16", "float16", "float8_e4m3fn")]
TYPES += [(name, name) for name in ("bool", "int8", "uint8", "int32", "uint32", "int64", "uint64")]
TYPES += [
    ("float32", "float64"),
    ("bfloat16", "float32"),
    ("float16", "float64"),
    ("float32", "float16"),
    ("float8_e5m2fnuz", "bfloat16"),
    ("int16", "uint16"),
    ("uint64", "int64"),
    ("int32", "float32"),
    ("float64", "int64"),
]


@contextlib.contextmanager
def flushing_in_hardware():
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextlib.contextmanager
def as_a_compiled_device(flushing):
    """No probe can vouch for such a device, so the arithmetic itself must be safe."""
    with flushing(), mock.patch.object(values, "EAGER_DEVICES", ()):
        yield


FLUSHING = Flushing, flushing_in_hardware
DEVICES = [("cpu", contextlib.nullcontext)]
DEVICES += [("cpu", functools.partial(as_a_compiled_device, x)) for x in FLUSHING]
DEVICES += [("lazy", contextlib.nullcontext)]
DEVICES += [("cuda", contextlib.nullcontext)] * HAS_CUDA


def prefiltered(job):
    """Where the prefilter says that the value passes, that zero passes, and that zero fails."""
    job = job._replace(probes_zero_output=True, budget=Budget(1, 0.0))
    judge = prefilter._started(job).judge_of(job.box())
    excess, of_zero = judge.judge(job.rule)
    found = excess, of_zero, judge.without_tiny_references(of_zero), judge.piece.unreadable
    excess, of_zero, surely, unreadable = (0 if x is None else x.cpu().numpy() for x in found)
    return [
        claim & (unreadable <= 0) for claim in (excess <= 0, of_zero <= 0, surely > prefilter.SLACK)
    ]


def assert_claims_hold(actual, expected, rule, dtype=None, rule_on=None):
    def passes(tested):
        format = oracle.FORMATS.get(dtype or actual.dtype.name)
        references = np.broadcast_to(expected, actual.shape)
        return np.array([x.passed for x in oracle.verdicts(rule, tested, references, format)])

    zero_passes = passes(np.zeros_like(actual))
    truths = passes(actual), zero_passes, ~zero_passes
    for device, mode in DEVICES:
        reference = put(expected, device) if np.ndim(expected) else expected
        used = rule_on(device) if rule_on else rule
        job = prepare(put(actual, device), reference, used, dtype=dtype)
        with mode():
            claims = prefiltered(job)
        for number, (claim, truth) in enumerate(zip(claims, truths, strict=True)):
            wrong = claim & ~truth
            pairs = actual[wrong], np.broadcast_to(expected, actual.shape)[wrong]
            assert not wrong.any(), (rule, device, mode, number, pairs)
        if mode is contextlib.nullcontext:
            cleared = claims[0].sum()
    return cleared, truths[0].sum()


@pytest.mark.parametrize("types", TYPES, ids="-".join)
def test_values_on_the_limits(types):
    are_integers = not set(types) & set(oracle.FORMATS)
    cleared, passed = np.sum(
        [
            assert_claims_hold(*hard_pairs(*types, rule), rule)
            for rule in RULES + WRAPPING * are_integers
        ],
        axis=0,
    )
    assert cleared > passed / 4  # Even of these. Integers beyond a float's digits are left.


@pytest.mark.parametrize("dtype", ["float16", "tfloat32", "float8_e4m3fn"])
def test_values_held_in_a_wider_type(dtype):
    for rule in uc.Ulp(1), uc.Ulp(0.5, underflow="flush") | uc.Close(1e-5, 0):
        edges = samples.cast(samples.float_edges(dtype), "float32")
        assert assert_claims_hold(*samples.all_pairs(edges, edges), rule, dtype)[0]
        assert assert_claims_hold(*hard_pairs("float32", "float32", rule, dtype), rule, dtype)[0]


@pytest.mark.parametrize("name", ["float32", "float16", "uint8", "int64"])
def test_a_scalar_reference(name):
    actual = np.append(samples.edges(name), samples.cast([0.1, 1, 2, 3, 2**24, 2**24 + 2], name))
    for scalar in 0, -0.0, 0.1, 1e-45, 2, 2**24 + 1, True, np.inf, np.nan, actual[3]:
        for rule in uc.Exact(), uc.Within(1), uc.Ulp(1):
            assert_claims_hold(actual, scalar, rule)


@pytest.mark.parametrize("bound_type", ["float64", "float32", "float16", "int32"])
@pytest.mark.parametrize("name", ["float32", "bfloat16", "int32"])
def test_a_bound_for_each_element(name, bound_type):
    actual, expected = hard_pairs(name, name, uc.Within(0.1) | uc.Within(1e-43))
    with np.errstate(all="ignore"):
        errors = np.abs(samples.cast(actual, "float64") - samples.cast(expected, "float64"))
        errors *= np.resize([1, 1 - 2.0**-30, 1 + 2.0**-30, 0.5, 2, 0, 1], errors.size)
    bounds = np.abs(samples.cast(np.minimum(np.nan_to_num(errors), 2e9), bound_type))
    rule = uc.Within(bounds)
    assert assert_claims_hold(actual, expected, rule)[0]
    assert assert_claims_hold(actual, expected, rule, None, lambda x: uc.Within(put(bounds, x)))[0]


@pytest.mark.parametrize("mode", [RefusingFloat64, FakingFloat64])
def test_a_device_without_float64(mode):
    def is_cleared(actual, expected, rule):
        reference = put(expected, "cpu") if np.ndim(expected) else expected
        job = prepare(put(actual, "cpu"), reference, rule)._replace(probes_zero_output=True)
        with mode():
            return prefilter.passing_tallies([job])[0] is not None

    ones = np.ones(100, np.float32)
    assert not is_cleared(ones, 1 + 2.0**-40, uc.Within(1e-15))
    assert not is_cleared(ones, np.full(100, 1 + 2.0**-40), uc.Within(1e-15))
    assert is_cleared(ones, ones * np.float32(1 + 1e-6), uc.Close(1e-5, 1e-8) & uc.Ulp(9))
    assert is_cleared(ones, 1.5, uc.Within(np.full(100, 0.6)))
    assert is_cleared(ones.astype(np.int32), ones.astype(np.int64) + 1, uc.Close(0.6, 0))


@pytest.mark.parametrize("mode", FLUSHING)
@pytest.mark.parametrize("name", ["float64", "float32", "bfloat16", "float16", "float8_e5m2"])
def test_a_probe_finds_an_eager_device_that_flushes(mode, name):
    zeros = samples.cast(np.zeros(100), name)
    least = np.ones(100, f"u{zeros.itemsize}").view(zeros.dtype)
    for rule in uc.Exact(), uc.Exact(equal_nan=False), uc.Close(0.1, 0), uc.Ulp(0.5):
        for sides in (least, zeros), (zeros, least), (least, samples.cast(zeros, "float64")):
            job = prepare(*(put(x, "cpu") for x in sides), rule)
            with mode():
                assert prefilter.passing_tallies([job]) == [None]
        job = prepare(put(least, "cpu"), put(least, "cpu"), rule)
        assert prefilter.passing_tallies([job]) != [None]
