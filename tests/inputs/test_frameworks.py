"""The tensors of other libraries."""

import array
import itertools
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import ulpcheck as uc
from places import ROOT

X = np.array([[0.5, 1, -2], [3, -4, 6]])


class OnlyDlpack:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


def test_importing_imports_no_framework():
    code = "import sys, ulpcheck, ulpcheck.compat.torch, ulpcheck.compat.numpy; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "jax", "ml_dtypes", "dask", "onnx", "pytest"} & set(modules)


def test_any_two_kinds_can_be_mixed():
    torch, jnp = pytest.importorskip("torch"), pytest.importorskip("jax.numpy")

    def kinds(x):
        tensor = torch.tensor(x)
        yield from (x, x.tolist(), x.astype(ml_dtypes.float8_e5m2), memoryview(x), OnlyDlpack(x))
        yield from (tensor.to(dtype) for dtype in (torch.bfloat16, torch.float8_e4m3fn, torch.half))
        yield from (torch.tensor(x, requires_grad=True) * 1, tensor.T.contiguous().T)
        yield from (
            torch.complex(tensor, 0 * tensor).conj(),
            torch.complex(tensor, -tensor).conj().imag,
        )
        yield from (
            jnp.asarray(x, dtype)
            for dtype in ("float32", "bfloat16", "float8_e4m3fn", "float4_e2m1fn")
        )

    other = X.copy()
    other[1, 0] = 1.5
    for actual, expected in itertools.product(kinds(other), kinds(X)):
        report = uc.compare(actual, expected, uc.Exact())
        assert (report.mismatches, report.first.index, report.first.actual) == (1, (1, 0), 1.5)


def test_buffers_and_packed_float4():
    uc.check(array.array("h", [1, 2]), b"\1\2")
    torch = pytest.importorskip("torch")
    packed = torch.tensor([[0x21, 0xF7]], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    uc.check(packed, [[0.5, 1, 6, -6]], uc.Exact())


PEAK_GROWTH = """
import re, jax.numpy as jnp, torch, ulpcheck as uc

def peak_growth(work):
    def peak():
        return int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) * 1024

    with open("/proc/self/clear_refs", "w") as file:
        file.write("5")
    before = peak()
    work()
    return peak() - before

def tensors(rows):
    ones = torch.ones(rows, 2**12)
    in_jax = jnp.ones(ones.T.shape, "bfloat16").block_until_ready()
    return ones.T, [ones.bfloat16().T, in_jax, ones.T.cfloat().conj()]

expected, all_kinds = tensors(8)
assert all(uc.compare(x, expected) for x in all_kinds)  # Loads the code that is measured below.
expected, all_kinds = tensors(2**13)
print(peak_growth(all_kinds[0].clone))
print(*[peak_growth(lambda: uc.check(x, expected)) for x in all_kinds])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_nothing_is_copied_whole():
    """The kernel's count of resident memory sees torch's and JAX's allocators too."""
    pytest.importorskip("torch"), pytest.importorskip("jax")
    output = subprocess.check_output([sys.executable, "-c", PEAK_GROWTH], text=True)
    of_a_copy, *of_checks = map(int, output.split())
    assert of_a_copy > 2**25  # The smallest tensor has 2**26 bytes.
    assert max(of_checks) < 2**24, of_checks


def test_a_host_that_flushes_subnormals_gets_the_same_and_keeps_its_mode():
    torch = pytest.importorskip("torch")
    from ulpcheck.compat.torch import assert_close

    tiny = torch.arange(1, 2001) * 1e-42
    pairs = [
        (tiny * 0, tiny),
        (tiny, tiny.double()),
        ((tiny * 100).bfloat16(), (tiny * 400).bfloat16()),
    ]

    def results():
        with pytest.raises(AssertionError):
            assert_close(*pairs[0], rtol=1e-3, atol=0)
        return [
            (uc.compare(*pair, uc.Ulp(1)).to_dict(), uc.diagnose(*pair, uc.Ulp(1)))
            for pair in pairs
        ]

    usual = results()
    assert torch.set_flush_denormal(True)
    try:
        flushing = results()
        assert (tiny * 1).sum() == 0
    finally:
        torch.set_flush_denormal(False)
    assert flushing == usual


def test_the_example_finds_the_broken_layer_of_a_real_model():
    pytest.importorskip("transformers")
    run = subprocess.run(
        [sys.executable, ROOT / "examples/model_layers.py"],
        capture_output=True,
        text=True,
    )
    if "LocalEntryNotFoundError" in run.stderr:  # Neither in the cache nor reachable.
        pytest.skip("the model hub cannot be reached")
    assert run.stdout.count("PASS: ") == 3, run.stdout + run.stderr
    assert "the innermost is encoder.layer.3.intermediate.dense" in run.stdout


def test_the_bound_of_a_rule_made_from_a_torch_tensor_is_a_numpy_array():
    bound = uc.Within(pytest.importorskip("torch").tensor([1.0, 2.0])).bound
    assert type(bound) is np.ndarray
    assert bound.tolist() == [1, 2]
