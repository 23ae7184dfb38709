"""What only a real GPU shows: streams, other libraries, memory, and very large tensors."""

import threading

import numpy as np
import pytest

import ulpcheck as uc
from devices import needs_cuda, torch
from ulpcheck import _core
from ulpcheck._engine.device import cuda_kernel

pytestmark = needs_cuda
SIZE = 2**22
PAUSE = 2 * 10**8  # Clock cycles.


@pytest.fixture
def no_host(monkeypatch):
    """Fails a test in which the host compares any element."""
    original = _core.compare

    def compare(job, *arguments):
        assert job.actual.shape == (0,)
        return original(job, *arguments)

    monkeypatch.setattr(_core, "compare", compare)


@pytest.mark.parametrize("way", ["cuda", "torch", "host"])
def test_a_check_follows_the_work_on_torchs_stream(way, monkeypatch):
    monkeypatch.setenv("ULPCHECK_DEVICE", way)
    actual, expected = torch.ones(2, SIZE, device="cuda")
    uc.check(actual, expected)
    for stream in torch.cuda.Stream(), torch.cuda.default_stream():
        with torch.cuda.stream(stream):
            torch.cuda._sleep(PAUSE)
            actual.fill_(2)
            with pytest.raises(uc.MismatchError):
                uc.check(actual, expected)
            torch.cuda._sleep(PAUSE)
            actual.fill_(1)
            uc.check(actual, expected)


@pytest.mark.parametrize("way", ["cuda", "host"])
def test_a_check_follows_the_work_on_cupys_stream(way, monkeypatch):
    cupy = pytest.importorskip("cupy")
    monkeypatch.setenv("ULPCHECK_DEVICE", way)
    actual, on_torch = cupy.ones(SIZE, "float32"), torch.ones(SIZE, device="cuda")
    stream = cupy.cuda.Stream(non_blocking=True)
    for expected in cupy.ones(SIZE, "float32"), on_torch:
        uc.check(actual, expected)
        torch.cuda.synchronize()
        with stream, torch.cuda.stream(torch.cuda.Stream()):
            for value in 2, 1:
                with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
                    torch.cuda._sleep(PAUSE)
                actual.fill(value)
                assert uc.compare(actual, expected).mismatches == (value - 1) * SIZE


@pytest.mark.parametrize("name", ["float32", "float16", "int64", "bool"])
@pytest.mark.parametrize("library", ["cupy", "jax.numpy"])
def test_other_libraries(library, name, monkeypatch):
    module = pytest.importorskip(library)
    expected = np.random.default_rng(0).integers(0, 9, (1500, 2000)).astype(name)
    actual = expected.copy()
    actual[700] = 0
    sides = module.asarray(actual), module.asarray(expected)
    actual, expected = actual.astype(sides[0].dtype), expected.astype(sides[0].dtype)
    views = [lambda x: x, lambda x: x.T, lambda x: x[::-1, 1::2], lambda x: x[700, 5:]]
    wanted = [uc.compare(view(actual), view(expected)) for view in views]
    assert uc.diagnose(*sides) == uc.diagnose(actual, expected)
    assert [uc.compare(view(sides[0]), view(expected)) for view in views] == wanted
    monkeypatch.setattr(_core, "compare", None)
    assert [uc.compare(*map(view, sides)) for view in views] == wanted


@pytest.mark.parametrize("way", ["cuda", "torch"])
@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "int64"])
def test_memory_is_bounded(way, dtype, monkeypatch, no_host):
    monkeypatch.setenv("ULPCHECK_DEVICE", way)
    expected = torch.randint(1, 100, (2**26,), device="cuda").to(getattr(torch, dtype))
    actual, mask, bounds = expected.clone(), expected > 5, expected / 8
    rule = (uc.Ulp(2.5, 1, underflow="band") | uc.Close(2.0**-7, 0)) & uc.Within(bounds)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    uc.check(actual, expected, rule, where=mask, max_mismatches=5, cap=uc.Ulp(9))
    for single in uc.Ulp(2.5, 1, underflow="band"), uc.Close(2.0**-7, 0), uc.Exact():
        uc.check(actual, expected, single, max_mismatches=5)
    uc.check(actual, expected)
    assert torch.cuda.max_memory_allocated() - before <= 240 * 2**20


def test_more_elements_than_32_bits_count(no_host):
    size = 2**32 + 2**20 + 3
    if torch.cuda.mem_get_info()[0] < 2 * size:
        pytest.skip("the GPU has too little memory")
    actual = torch.zeros(size, dtype=torch.uint8, device="cuda")
    actual[2**32 + 5] = actual[-1] = 1
    report = uc.compare(actual, 0)
    assert (report.checked, report.mismatches, report.first.index) == (size, 2, (2**32 + 5,))
    assert uc.compare(actual, 2).mismatches == size


def test_threads_do_not_disturb_each_other(no_host):
    wrong = []

    def work(count):
        with torch.cuda.stream(torch.cuda.Stream()):
            actual = torch.ones(SIZE, device="cuda")
            actual[:count] = 2
            found = [uc.compare(actual, 1.0).mismatches for _ in range(50)]
        wrong.append(set(found) != {count})

    threads = [threading.Thread(target=work, args=(count,)) for count in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == [False] * 4


def test_tensors_whose_memory_is_not_their_values():
    values = torch.arange(1.0, 5000, device="cuda")
    negated = torch.complex(values, values).conj().imag
    uc.check(negated, -values)
    assert not uc.compare(negated, values)
    uc.check(torch.nn.Parameter(values), values)
    freed = values.clone()
    freed.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="no memory"):
        uc.check(freed, values)


def test_frozen_parameters_are_read_in_place(no_host):
    weights = torch.nn.Parameter(torch.ones(SIZE, device="cuda"), requires_grad=False)
    assert uc.compare(weights, weights * 2).mismatches == SIZE


def test_more_tensors_than_one_wait_covers(no_host):
    rows = torch.arange(1.0, cuda_kernel.MOST_JOBS_AT_ONCE + 9, device="cuda")[:, None].repeat(1, 3)
    uc.check_all(list(rows), list(rows.clone()))


def test_a_kernel_that_cannot_be_made_leaves_the_check_to_torch(monkeypatch):
    from ulpcheck._engine.device import cuda_driver

    monkeypatch.setattr(cuda_kernel, "_unusable", set())
    monkeypatch.setattr(cuda_kernel._gpu(0), "_kernels", {})
    monkeypatch.setattr(cuda_driver, "SOURCE", cuda_driver.SOURCE / "missing")
    ones = torch.ones(SIZE, device="cuda")
    with pytest.warns(RuntimeWarning, match="cannot use its CUDA kernel"):
        uc.check(ones, ones)
    assert not uc.compare(ones, ones * 2)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_derived_bounds_allow_for_tensor_cores(dtype):
    torch.manual_seed(0)
    for inner in 16, 256, 4096:
        for draw in torch.rand, torch.randn:
            a, b = draw(2, 512, inner, device="cuda").to(getattr(torch, dtype))
            product = torch.mm(a, b.T, out_dtype=torch.float32)
            derived = uc.derive.matmul(a, b.T, output="float32")
            uc.check(product, *derived)
            assert not uc.compare(product - a[:, -1:].float() * b[:, -1].float(), *derived)
