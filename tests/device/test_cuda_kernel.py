"""The CUDA kernel's reports equal the host's: on a GPU if there is one, and otherwise emulated."""

import sys
import warnings

import numpy as np
import pytest

import emulated_cuda
import samples
import ulpcheck as uc
from devices import HAS_CUDA, as_torch, hard_pairs, held, put
from ulpcheck._api.prepare import prepare
from ulpcheck._engine import reporting
from ulpcheck._engine.device import cuda_kernel

DEVICE = "cuda" if HAS_CUDA else "cpu"
SIZE = 2**22 if HAS_CUDA else 2**15

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the emulation needs Linux")


@pytest.fixture(autouse=True)
def answers(monkeypatch):
    """Whether the kernel answered each job that it was given."""
    if HAS_CUDA:
        pytest.importorskip("cuda.core")
    else:
        gpu = emulated_cuda.Gpu()
        monkeypatch.setattr(cuda_kernel, "_gpu", lambda index: gpu)
        monkeypatch.setattr(cuda_kernel, "gpu_of", lambda array: 0)
        monkeypatch.setattr(cuda_kernel, "stream_for", lambda arrays, index: 0)
    found, original = [], cuda_kernel.tallies_of

    def recording(jobs):
        results = original(jobs)
        found.extend(result is not None for result in results)
        return results

    monkeypatch.setattr(cuda_kernel, "tallies_of", recording)
    return found


@pytest.fixture
def agree(answers):
    def assert_agrees(actual, expected, rule=None, by_kernel=True, **options):
        """Torch tensors go to the device as they are laid out, and other arguments stay."""

        def moved(x):
            if isinstance(x, uc.Rule):
                return x._map_bounds(lambda bounds: put(bounds.values(), DEVICE))
            if not hasattr(x, "untyped_storage"):
                return x
            memory = x.new_empty(0, device=DEVICE)
            storage = x.untyped_storage().cuda() if HAS_CUDA else x.untyped_storage()
            return held(memory.set_(storage, x.storage_offset(), x.shape, x.stride()))

        sides = [as_torch(x) if isinstance(x, np.ndarray) else x for x in (actual, expected)]
        wanted = uc.compare(*sides, rule, **options)
        answers.clear()
        options = {name: moved(value) for name, value in options.items()}
        report = uc.compare(*map(moved, (*sides, rule)), **options)
        assert report.to_dict() == wanted.to_dict()
        assert answers[0] == by_kernel
        return report

    return assert_agrees


def noisy(name, shape=SIZE + 77, ulps=3, reference_type=None):
    rng = np.random.default_rng(0)
    values = rng.normal(0, 30, shape)
    codes = samples.cast(values, name).view(f"i{samples.dtype_of(name).itemsize}")
    moves = np.round(rng.normal(0, ulps / 4, shape)).astype(codes.dtype)
    return (codes + moves).view(samples.dtype_of(name)), samples.cast(
        values, reference_type or name
    )


CLOSE = [uc.Close(1e-3, 1e-5), uc.Close(0.25, 0, equal_nan=False), uc.Exact(), uc.Within(np.inf)]
ULPS = [uc.Ulp(1), uc.Ulp(0.75, equal_nan=False), uc.Ulp(3, 0), uc.Ulp(2, underflow="flush")]
OTHERS = [
    [uc.Ulp(2.5, underflow="band")],
    [uc.Exact(bitwise=True), uc.Exact(bitwise=True, equal_nan=False)],
    [(uc.Ulp(2) & uc.Close(1e-2, 0, equal_nan=False)) | uc.Within(1e-4)],
]
TYPES = [(name, name) for name in ("float32", "bfloat16", "float16", "float64", "int8", "uint64")]
TYPES += [("float32", "float64"), ("float8_e4m3fn", "float32")]
MORE_TYPES = [(name, name) for name in ("bool", "uint8", "int16", "uint16", "int32", "int64")]
MORE_TYPES += [("float8_e5m2", "float8_e5m2"), ("float8_e4m3fnuz", "float16"), ("int8", "float32")]
MORE_TYPES += [("bfloat16", "float32"), ("float16", "float64"), ("float32", "bfloat16")]
MORE_TYPES += [("uint32", "int32"), ("float32", "int32"), ("float8_e8m0fnu", "float32")]

# Each case is a kernel to compile, so the emulation takes a sample of them.
CASES = [(x, rules) for x in TYPES + MORE_TYPES for rules in (CLOSE, ULPS, *OTHERS)]
CASES = CASES if HAS_CUDA else CASES[: 5 * len(TYPES) : 3]


@pytest.mark.parametrize(("types", "rules"), CASES, ids=lambda x: "-".join(map(str, x))[:24])
def test_values_on_the_limits(agree, types, rules):
    for rule in rules:
        if types[0] == "float8_e8m0fnu":
            codes = samples.every_code(types[0])
            actual, expected = samples.all_pairs(codes, samples.cast(codes, types[1]))
        else:
            actual, expected = hard_pairs(*types, rule)
        agree(actual, expected, rule)
        # The prefilter is loosest once it has met the largest errors.
        agree(np.resize(actual, SIZE), np.resize(expected, SIZE), rule)


@pytest.mark.parametrize("name", ["float32", "bfloat16", "float16"])
def test_ordinary_errors(agree, name):
    actual, expected = noisy(name)
    assert agree(actual, expected, uc.Close(0.1, 1e-3)).max_ulp_error > 2
    assert 0 < agree(actual, expected, uc.Ulp(2)).mismatches < SIZE / 100
    assert agree(actual, expected, uc.Exact()).mismatches > SIZE / 4
    growing = samples.cast(np.linspace(0, 100, actual.size), name)
    assert agree(growing, np.zeros_like(growing), uc.Within(1)).worst.actual == 100


@pytest.mark.parametrize("share", [0.5, 1e-3])
def test_equal_maxima_go_to_the_lowest_index(agree, share):
    is_off = np.random.default_rng(0).random((SIZE // 256, 256)) < share
    is_off[:3, :200] = False
    expected = np.full(is_off.shape, 8, np.float32)
    actual = expected + is_off
    for layout in as_torch, lambda x: as_torch(x.T.copy()).T:
        report = agree(layout(actual), layout(expected), uc.Within(1))
        assert report.max_ulp_error_index == np.unravel_index(is_off.argmax(), is_off.shape)


def test_integers_that_wrap(agree):
    for name, period in ("uint8", 256), ("int64", 2**63 + 5):
        rule = uc.Within(2, wrap=period)
        agree(*hard_pairs(name, name, rule), rule)


@pytest.mark.parametrize("kind", [uc.Within, uc.AbsError])
def test_bounds(agree, kind):
    actual, expected = noisy("float32", reference_type="float32")
    bounds = np.random.default_rng(1).uniform(0, 3 if kind is uc.AbsError else 1e-5, actual.size)
    assert agree(actual, expected, kind(bounds)).mismatches
    expected[5] = bounds[5] = np.nan
    agree(actual, expected, kind(bounds))
    bounds[5], bounds[SIZE // 2] = 0, -1e-300
    with pytest.raises(ValueError, match=str(SIZE // 2)):
        uc.check(put(actual, DEVICE), put(actual, DEVICE), kind(put(bounds, DEVICE)))


def test_masks_regions_and_budgets(agree):
    actual, expected = noisy("float16", (SIZE // 1024, 1024))
    rng = np.random.default_rng(2)
    mask = rng.random(actual.shape) < 0.5
    agree(actual, expected, uc.Ulp(1), where=as_torch(mask))
    agree(actual, expected, uc.Ulp(1), where=mask[0])
    agree(actual, expected, uc.Ulp(1), where=as_torch(np.float32(mask[:, :1]) * 1e-45))
    agree(actual, expected, uc.Ulp(1), region=uc.Region((3, 5), (20, 1001)))
    report = agree(actual, expected, uc.Ulp(1), max_mismatch_fraction=0.5, cap=uc.Ulp(2))
    assert report.cap_mismatches


def test_layouts(agree):
    actual, expected = map(as_torch, noisy("float32", (SIZE // 2048, 32, 64)))
    agree(actual.mT, expected.mT, uc.Ulp(1))
    agree(actual.mT.contiguous().mT, expected, uc.Ulp(1))
    agree(actual[1:, ::3, 1:], expected[1:, ::3, 1:], uc.Ulp(1))
    agree(actual, expected[:1].expand(actual.shape), uc.Ulp(1))
    agree(actual.flatten()[1:], expected.flatten()[:-1], uc.Ulp(1))
    agree(actual, 0.1, uc.Ulp(1))
    agree(actual[0, 0, 0], expected[0, 0, 1], uc.Ulp(1))


# Rows that fill vectors and tiles, that fill vectors alone, and that fill neither.
SHAPES = [(SIZE // 2**14, 128, 128), (SIZE // 2**14, 40, 168), (SIZE // 2**14, 75, 131)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(
    "types",
    [TYPES[1], TYPES[6], *[TYPES[0], TYPES[3], TYPES[4], TYPES[7]] * HAS_CUDA],
    ids="-".join,
)
def test_tiles_take_each_element_once(agree, types, shape):
    actual, expected = map(as_torch, noisy(types[0], shape, reference_type=types[1]))
    transposed = actual.mT.contiguous().mT
    assert agree(transposed, expected, uc.Ulp(1)).mismatches
    agree(actual[..., 1:], expected[..., 1:], uc.Ulp(1))
    if HAS_CUDA or types[0] == types[1]:
        mask = as_torch(np.random.default_rng(0).random(shape[1:]) < 0.5)
        agree(transposed, expected, uc.Exact(), where=mask, max_mismatch_fraction=1)


def test_values_held_in_another_type(agree):
    edges = samples.cast(samples.float_edges("float16"), "float32")
    agree(*samples.all_pairs(edges, edges), uc.Ulp(1), dtype="float16")
    actual, expected = noisy("bfloat16")
    agree(actual.view(np.uint16), expected.view(np.uint16), uc.Ulp(1), dtype="bfloat16")


def test_the_tolerance_used(agree, monkeypatch):
    monkeypatch.setattr(reporting, "observers", [lambda report: None])
    assert 0 < agree(*noisy("float32"), uc.Close(1e-5, 1e-5)).tolerance_used < 1
    assert 0 < agree(*noisy("float64"), uc.Close(1e-15, 0)).tolerance_used < 1
    actual, expected = noisy("bfloat16")
    bounds = np.float32(np.abs(expected)) / 16
    for rule in uc.Ulp(6), uc.Ulp(2), uc.Within(bounds), uc.Ulp(3) | uc.Close(0.1, 0.1):
        assert agree(actual, expected, rule).tolerance_used > 0
    for rule in CLOSE + ULPS[: 4 * HAS_CUDA]:
        actual, expected = hard_pairs("float32", "float32", rule)
        agree(np.resize(actual, SIZE), np.resize(expected, SIZE), rule)


@pytest.mark.parametrize("place", [0.3, 0.999])
@pytest.mark.parametrize("name", ["float32", "bfloat16"])
def test_one_element_beats_many_equal_ones(agree, name, place, monkeypatch):
    """The common error is a third of its reference and of its allowance, which no float holds."""
    expected, index = samples.cast(np.full(SIZE, 3), name), int(place * SIZE)
    actual = samples.cast(np.full(SIZE, 4), name)
    actual.view(f"u{actual.itemsize}")[index] += 1
    assert agree(actual, expected, uc.Within(3)).max_rel_error_index == (index,)
    assert agree(actual, expected, uc.Within(0.3)).worst.index == (index,)
    monkeypatch.setattr(reporting, "observers", [lambda report: None])
    assert agree(actual, expected, uc.Within(3)).tolerance_used > 1 / 3


@pytest.mark.parametrize("name", ["bfloat16", "float16"])
@pytest.mark.parametrize(
    ("actual", "expected"),
    [(66, 65), (1.03125, 1), (2**-10, 0), (15.125, 15), (np.nan, 1), (1, np.nan), (1, np.inf)],
)
def test_one_odd_element_is_seen_among_steps_that_clear_at_once(agree, name, actual, expected):
    """The first raises only the absolute maximum, and the fourth only fails the rule."""
    references = np.random.default_rng(0).integers(64, 128, 4 * SIZE) / 64
    values = references + np.arange(references.size) % 2 / 64
    values[::97], references[::97] = 32.5, 32  # Every warp soon knows the maxima.
    values[-777], references[-777] = actual, expected
    sides = samples.cast(values, name), samples.cast(references, name)
    agree(*sides, uc.Close(0.05, 0))
    agree(*sides, uc.Within(np.float32(np.where(references == 15, 0.1, 1))))


def test_weak_passes(agree):
    small = np.full(SIZE, 1e-9, np.float32)
    lone = small.copy()
    lone[SIZE // 3] = 1
    for values, is_weak in (small, True), (lone, False), (small * np.nan, True), (small * 0, False):
        assert bool(agree(values, values).notes) == is_weak
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            uc.check(put(values, DEVICE), put(values, DEVICE))
        assert len(caught) == is_weak
    assert agree(lone, lone, max_mismatches=1).notes
    assert not agree(lone, lone, max_mismatches=1, cap=uc.Within(0.5)).notes


def test_the_host_takes_what_the_kernel_does_not(agree):
    actual, expected = noisy("float32", 5000)
    agree(actual, expected, uc.Cosine(0.99), by_kernel=False)
    agree(actual * 1j, expected * 1j, by_kernel=False)
    agree(actual[:0], expected[:0], by_kernel=False)
    agree(np.full(3000, 2**60 + 1), np.full(3000, 2.0**60), uc.Exact(), by_kernel=False)


def test_many_tensors_and_a_diagnosis(answers):
    actual, expected = noisy("float32", (2048, 1024), ulps=0)
    ours = {f"t{n}": put(actual[n], DEVICE) for n in range(20)}
    uc.check_all(ours, {f"t{n}": put(expected[n], DEVICE) for n in range(20)})
    assert answers == [True] * 20

    actual[1500] = 0
    with pytest.raises(uc.MismatchError) as on_host:
        uc.check(actual, expected)
    with pytest.raises(uc.MismatchError) as on_device:
        uc.check(put(actual, DEVICE), put(expected, DEVICE))
    assert str(on_device.value) == str(on_host.value)
    assert all(answers)


def test_the_kernel_compiles_for_old_and_new_gpus():
    pytest.importorskip("cuda.core")
    from ulpcheck._engine.device.cuda_driver import compile_kernel

    values = np.ones(2**20, np.float16)
    job = prepare(values, values, uc.Ulp(1) | uc.Within(1))
    plan = uc._core.plan_cuda(job, [(4096, [2])] * 2, 1)
    for architecture in "sm_75", "sm_90":
        assert b"compare" in compile_kernel(plan.source(), architecture)
