"""Whole checks of tensors on torch's lazy device, and on a CUDA GPU if there is one."""

import logging
import pickle
import warnings

import numpy as np
import pytest

import samples
import ulpcheck as uc
from devices import HAS_CUDA, Traffic, as_torch, torch
from ulpcheck._engine.device import prefilter
from ulpcheck.compat.torch import assert_close

SHAPE = 300, 1000
WAYS = [("lazy", "cuda")] + [("cuda", "torch"), ("cuda", "cuda")] * HAS_CUDA


@pytest.fixture(params=WAYS, ids=lambda way: f"{way[0]}, up to {way[1]}")
def on(request, monkeypatch):
    """Moves an array to the device. Each tensor of SHAPE makes several pieces."""
    monkeypatch.setenv("ULPCHECK_DEVICE", request.param[1])
    monkeypatch.setattr(prefilter, "PIECE_BYTES", 2**19)
    return lambda array: as_torch(array, request.param[0])


def pair(name="float32", ulps=1):
    rng = np.random.default_rng(0)
    if name in samples.INTEGERS:
        expected = rng.integers(2, 100, SHAPE)
        return samples.cast(expected + rng.integers(-1, 2, SHAPE) * ulps, name), samples.cast(
            expected, name
        )
    expected = samples.cast(rng.normal(0, 3, SHAPE), name)
    codes = expected.view(f"i{expected.itemsize}")
    actual = (codes + (rng.integers(0, 2, SHAPE) * ulps).astype(codes.dtype)).view(expected.dtype)
    actual[expected == 0] = 0
    actual[1, :4] = expected[1, :4] = [np.inf, -np.inf, np.nan, 0]
    return actual, expected


def assert_stays(check, *arguments, most_waits=1, **options):
    with Traffic() as traffic:
        check(*arguments, **options)
    assert traffic.waits <= most_waits
    assert traffic.bytes < 3000


@pytest.mark.parametrize("name", ["float64", "float32", "bfloat16", "float16", "uint8", "int64"])
def test_an_ordinary_pass_stays_on_the_device(on, name):
    actual, expected = map(on, pair(name))
    joined = (uc.Ulp(1, 0) | uc.Within(1)) & uc.Close(0.5, 1e-3)
    for rule in uc.Ulp(1), uc.Close(0.01, 1.1), uc.Within(1), joined:
        assert_stays(uc.check, actual, expected, rule)
    for rule in None, uc.Exact(), uc.Exact(bitwise=True):
        assert_stays(uc.check, expected.clone(), expected, rule)
    assert_stays(assert_close, actual, expected, rtol=0.5, atol=1e-3, equal_nan=True)


def test_masks_bounds_regions_and_budgets_stay_too(on):
    actual, expected = pair()
    actual[:, 7] = 50
    kept, bounds = np.arange(1000) != 7, np.abs(np.nan_to_num(expected, posinf=0, neginf=0)) / 1000
    sides = on(actual), on(expected)
    for where in kept, on(kept), on(np.tile(kept, (300, 1))), on(np.float16(kept[None])):
        assert_stays(uc.check, *sides, where=where)
    for given in on(bounds), bounds.astype(np.float64):
        assert_stays(uc.check, *sides, uc.Within(given), where=on(kept))
    assert_stays(uc.check, *sides, region=uc.Region((0, 8), (300, 992)))
    assert_stays(uc.check, *sides, max_mismatches=300, cap=uc.Within(70))
    assert_stays(uc.check, sides[0].T[8:], sides[1].T[8:])
    assert_stays(uc.check, on(np.full(SHAPE, 0.1, np.float32)), 0.1)
    for options in {"max_mismatches": 299}, {"max_mismatches": 300, "cap": uc.Within(45)}:
        with pytest.raises(uc.MismatchError):
            uc.check(*sides, **options)


def test_a_failure_has_the_hosts_report(on):
    actual, expected = pair()
    actual[200:203] *= 2
    for check, wrap in (uc.check, lambda x: x), (uc.check_all, lambda x: [x[:9], x, x[9:20]]):
        with pytest.raises(uc.MismatchError) as on_host:
            check(wrap(actual), wrap(expected))
        with pytest.raises(uc.MismatchError) as on_device:
            check(wrap(on(actual)), wrap(on(expected)))
        assert str(on_device.value) == str(on_host.value)
        assert on_device.value.report.to_dict() == on_host.value.report.to_dict()
    with pytest.raises(AssertionError) as on_host:
        assert_close(as_torch(actual), as_torch(expected), equal_nan=True)
    with pytest.raises(AssertionError) as on_device:
        assert_close(on(actual), on(expected), equal_nan=True)
    assert str(on_device.value) == str(on_host.value)


@pytest.mark.parametrize("index", [(0, 0), (131, 71), (131, 72), (299, 999)])
def test_one_wrong_element_is_found_anywhere(on, index):
    actual, expected = pair()
    actual[index] = np.nextafter(expected[index] * np.float32(1 + 2**-10), np.float32(0))
    with pytest.raises(uc.MismatchError) as caught:
        uc.check(on(actual), on(expected), uc.Close(2.0**-10 - 2.0**-21, 0))
    assert caught.value.report.first.index == index


def test_only_a_doubtful_piece_goes_to_the_host(on):
    actual, expected = pair()
    expected[5, 5], actual[5, 5] = 10, 13  # The limit is 3 in float64, and less on the device.
    sides = on(actual), on(expected)
    with Traffic() as traffic:
        uc.check(*sides, uc.Close(0.3, 1e-30))
    assert traffic.bytes < actual.nbytes


@pytest.mark.parametrize(
    ("scale", "options", "words"),
    [
        (1e-9, {}, "all zeros would pass"),
        (np.nan, {}, "every reference is NaN"),
        (1, {"where": np.False_}, "selects no element"),
        (1, {"max_mismatch_fraction": 1}, "all zeros would pass"),
        (0, {}, None),
        (1, {"max_mismatch_fraction": 1, "cap": uc.Within(0.5)}, None),
    ],
)
def test_the_test_for_a_weak_pass_stays(on, scale, options, words):
    values = on(np.full(SHAPE, scale, np.float32))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_stays(uc.check, values, values.clone(), **options)
    assert [words in str(x.message) for x in caught] == ([True] if words else [])
    assert all(x.filename == __file__ for x in caught)


def test_a_weak_pass_by_a_budget_for_nans_stays(on):
    nans = on(np.full(SHAPE, np.nan, np.float32))
    with pytest.warns(uc.WeakCheckWarning, match="every reference is NaN"):
        assert_stays(uc.check, nans, nans, uc.Exact(equal_nan=False), max_mismatch_fraction=1)


def test_many_tensors_share_one_wait(on):
    actual, expected = pair()
    ours, theirs = ({f"t{n}": on(x[n]) for n in range(30)} for x in (actual, expected))
    assert_stays(uc.check_all, ours, theirs)
    ours["small"] = theirs["small"] = on(np.full(9, 1e-9, np.float32))
    with pytest.warns(uc.WeakCheckWarning, match="small: This pass proves little"):
        assert_stays(uc.check_all, ours, theirs)
    assert uc.compare_all(ours, theirs).reports["t3"].checked == 1000
    with pytest.raises(uc.MismatchError) as caught:
        uc.check_all(ours, {**theirs, "more": theirs["t0"]})
    assert caught.value.report.reports["t3"].checked == 1000


def test_bad_arguments_are_refused_as_on_the_host(on):
    ones, bounds = np.ones(SHAPE, np.float32), np.ones(SHAPE, np.float32)
    for bad in -1e-45, np.nan:
        bounds[250, 3] = bad
        for rule in uc.Within(on(bounds)), uc.Exact() | uc.Within(bounds):
            with pytest.raises(ValueError, match=r"zero or positive.*\(250, 3\)"):
                uc.check(on(ones), on(ones), rule)
    with pytest.raises(TypeError, match="b: Within: wrap is for integers"):
        uc.check_all(*[{"a": on(np.ones(3, int)), "b": on(ones)}] * 2, uc.Within(0, wrap=9))
    with pytest.raises(ValueError, match="cannot hold"):
        uc.check(on(ones), on(ones), dtype="float64")
    with pytest.raises(ValueError, match="does not fit"):
        uc.check(on(ones), on(ones), region=uc.Region((1, 1), SHAPE))


def test_the_host_takes_the_rest(on, monkeypatch):
    values = np.linspace(1, 2, 50, dtype=np.float32)
    for reference, rule in (on(values), uc.Cosine(0.999)), (values, None), (on(values * 1j), None):
        actual = on(
            values * 1j if torch.is_tensor(reference) and reference.is_complex() else values
        )
        uc.check(actual, reference, rule)
        with pytest.raises(uc.MismatchError):
            uc.check(-actual, reference, rule)
    uc.check(on(values[:0]), on(values[:0]))
    uc.check(on(values[0]), on(values[0]))

    sides = on(values), on(values)
    monkeypatch.setenv("ULPCHECK_DEVICE", "host")
    with Traffic() as traffic:
        uc.check(*sides)
    assert traffic.bytes == 2 * values.nbytes
    monkeypatch.setenv("ULPCHECK_DEVICE", "gpu")
    with pytest.raises(ValueError, match="must be cuda, torch or host"):
        uc.check(*sides)


def test_the_log_names_the_backend(on, caplog, request):
    caplog.set_level(logging.DEBUG, "ulpcheck.device")
    ones = on(np.ones(SHAPE, np.float32))
    uc.check(ones, ones)
    uc.check(ones, ones, uc.Cosine(0.9))
    has_kernel = request.node.callspec.params["on"] == ("cuda", "cuda")
    backends = "the CUDA kernel" if has_kernel else "the torch prefilter", "the host"
    assert caplog.messages == [f"shape {SHAPE}: checked by {x}" for x in backends]


@pytest.mark.parametrize("kind", [uc.Within, uc.NoWorseThan, lambda x: uc.Ulp(1) | uc.AbsError(x)])
def test_a_rule_is_pickled_with_the_values_of_its_tensor(on, kind):
    actual, expected = pair("uint8")
    actual, values = np.float32(actual), np.full(SHAPE, 0.25, np.float32)
    restored = pickle.loads(pickle.dumps(kind(on(values))))
    assert uc.compare(actual * 2, expected, restored) == uc.compare(
        actual * 2, expected, kind(values)
    )


def test_a_cast_that_overflows_stays(on):
    expected = np.random.default_rng(0).normal(0, 3e4, SHAPE).astype(np.float32)
    assert_stays(uc.check, on(samples.cast(expected, "float16")), on(expected), uc.Ulp(0.5))


def test_one_element_keeps_its_bits(on):
    nans = (on(np.uint16([code]).view(np.float16)) for code in (0x7E00, 0x7E01))
    with pytest.raises(uc.MismatchError):
        uc.check(*nans, uc.Exact(bitwise=True))


def test_only_narrow_products_are_taken_to_truncate(on):
    half, single = on(np.ones((4, 4), np.float16)), on(np.ones((4, 4), np.float32))
    derived = uc.derive.matmul(half, half), uc.derive.matmul(single, single), uc.derive.sum(half)
    assert ["truncated" in repr(rule) for _, rule in derived] == [True, False, False]
