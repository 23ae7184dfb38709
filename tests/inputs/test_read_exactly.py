"""Every tensor, in every role, is read exactly or refused with advice that works."""

import contextlib
import json
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import ulpcheck as uc
from command_line import X, gguf, saved, ulpcheck, written
from ulpcheck.compat import numpy as for_numpy

pytestmark = pytest.mark.usefixtures("in_tmp_path")
LARGE = 17 * 10**17 + 100
TOSA_ULP = {"mode": "ULP", "data_type": "FP32", "ulp_info": {"ulp": 0.5}}


def roles(shape):
    """Each way in which a tensor can be passed, but as one of the two sides."""
    ones = np.ones(shape)
    yield lambda x: uc.compare(ones, ones, where=x)
    yield lambda x: uc.compare(ones, ones, uc.Within(x))
    yield lambda x: uc.compare(ones, ones, cap=uc.AbsError(x))
    yield lambda x: uc.compare(ones, ones, uc.NoWorseThan(x))
    yield lambda x: uc.derive.sum(x)
    yield lambda x: uc.tosa.verify(x, ones, TOSA_ULP)
    yield lambda x: uc.vision.Extrema.of(x)


def assert_refused(value, shape, words, as_a_side=True):
    import ulpcheck.vision  # noqa: F401

    ones = np.ones(shape)
    sides = [
        lambda x: uc.compare(x, ones),
        lambda x: uc.check(ones, x),
        lambda x: uc.compare_all({"a": x}, {"a": ones}),
        lambda x: uc.compare([x], [ones]),
    ]
    for use in [*roles(shape), *sides * as_a_side]:
        with pytest.raises((TypeError, ValueError), match=words):
            use(value)


def test_raw_bits_in_hdf5_and_dask_need_their_type_named():
    h5py, da = pytest.importorskip("h5py"), pytest.importorskip("dask.array")
    with h5py.File("x.h5", "w") as file:
        file["a"], file["e"] = (np.array(x, ml_dtypes.bfloat16) for x in ([2, 4], [1, 2]))
        for actual in file["a"], da.from_array(file["a"]):
            assert_refused(actual, 2, "raw bits")
            assert uc.compare(actual, file["e"], dtype="bfloat16").max_abs_error == 2


def test_tensors_that_torch_is_tracing():
    torch = pytest.importorskip("torch")
    from torch._subclasses import FakeTensorMode

    from ulpcheck.compat.torch import assert_close

    def body(x):
        assert_refused(x + 1, x.shape, "being traced")
        return x.sum()

    def with_the_drop_in(x):
        with pytest.raises(AssertionError):
            assert_close(x + 1, x + 5)
        return x

    for transform in torch.func.functionalize, torch.func.grad, torch.func.vmap:
        transform(body)(torch.ones(3, 3))
    torch.func.functionalize(with_the_drop_in)(torch.ones(2**20))
    assert_refused(FakeTensorMode().from_tensor(torch.ones(3)), 3, "outside FakeTensorMode")
    freed = torch.ones(3)
    freed.untyped_storage().resize_(0)
    assert_refused(freed, 3, "no memory")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_advice_for_other_kinds_of_tensor_works():
    torch = pytest.importorskip("torch")
    from torch.distributed.tensor import DTensor, Replicate, init_device_mesh
    from torch.testing._internal.distributed.fake_pg import FakeStore

    x = torch.tensor([[1.0, 2], [0, 4]])
    for sparse in x.to_sparse(), x.to_sparse_csr():
        assert_refused(sparse, x.shape, r"\.to_dense\(\)")
        uc.check(sparse.to_dense(), x)
    for layout in torch.jagged, torch.strided:
        jagged = torch.nested.nested_tensor([x[0], x[1, :1]], layout=layout)
        assert_refused(jagged, 2, r"list\(x.unbind\(\)\) to compare_all")
        uc.check_all(list(jagged.unbind()), [x[0], x[1, :1]])
    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=1)
    try:
        spread = DTensor.from_local(x, init_device_mesh("cpu", (1,)), [Replicate()])
        assert_refused(spread, x.shape, r"is a DTensor.*\.full_tensor\(\)")
        uc.check(spread.full_tensor(), x)
    finally:
        torch.distributed.destroy_process_group()


def test_an_onnx_sequence_is_named_and_its_advice_works():
    onnx = pytest.importorskip("onnx")
    data = onnx.numpy_helper.from_list([X, 2 * X], "outputs").SerializeToString()
    with pytest.raises(ValueError, match=r"x\.pb is an ONNX sequence.*to_list"):
        uc.open_tensor(written("x.pb", data))
    uc.check_all(onnx.numpy_helper.to_list(onnx.SequenceProto.FromString(data)), [X, 2 * X])


def test_tables_do_not_round_integers():
    pd, pa = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    columns = {"ns": [LARGE, 1], "value": [0.5, 1]}
    for table in pd.DataFrame(columns), pa.table(columns), pa.record_batch(columns):
        assert_refused(table, (2, 2), f"the integer {LARGE}")
    gaps = pd.Series([LARGE, None], dtype="Int64"), pd.Categorical([LARGE, None])
    for column in *gaps, pa.array([LARGE, None]), pa.chunked_array([[LARGE], [None]]):
        assert_refused(column, 2, f"the integer {LARGE}")
    assert_refused([np.array([LARGE]), np.array([0.5])], (2, 1), "the integer", as_a_side=False)
    for table in (
        pd.DataFrame({"a": [2**60, 1], "b": [1e300, 1]}),
        pa.table({"a": [2**60, 1], "b": [1e300, 1]}),
    ):
        uc.check(table, [[2.0**60, 1e300], [1, 1]], uc.Exact())
    for column in pd.Series([LARGE, 1], index=["unit", "units"]), pa.array([LARGE, 1]):
        assert uc.compare(column, [LARGE - 1, 1]).mismatches == 1


def test_units_are_not_dropped():
    units = pytest.importorskip("pint").UnitRegistry()
    metres, kilometres = np.ones(2) * units.m, np.ones(2) * units.km
    assert_refused(metres, 2, "with units")
    assert not for_numpy.allclose(metres, kilometres)
    assert for_numpy.allclose(1000 * metres, kilometres)


@pytest.mark.filterwarnings("ignore:invalid value")  # From NumPy 1.
@pytest.mark.parametrize("size", [1, 70_000])
def test_the_drop_ins_judge_a_complex_infinity_as_their_peers_do(size):
    actual, expected = (np.full(size, complex(np.inf, x)) for x in (1, 1.05))
    if np.lib.NumpyVersion(np.__version__) >= "2.0.0":  # Earlier ones skip any complex infinity.
        with pytest.raises(AssertionError):
            for_numpy.assert_allclose(actual, expected, atol=0.1)
    assert not for_numpy.allclose(actual, expected, atol=0.1)
    torch = pytest.importorskip("torch")
    from ulpcheck.compat.torch import assert_close

    with pytest.raises(AssertionError):
        assert_close(torch.tensor(actual), torch.tensor(expected), atol=0.1, rtol=0)


@pytest.mark.parametrize(
    ("name", "start", "words"),
    [
        ("x.bin", b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
        ("x", b"\x1f\x8b\x08\0", "unpack it"),
        ("x.safetensors", b"version https://git-lfs.github.com", "git lfs pull"),
        ("x.onnx", b"\x08\x07", "a .onnx file"),
    ],
)
def test_other_formats_are_not_taken_for_raw_dumps(name, start, words):
    written(name, start.ljust(64, b"\0"))
    code, out = ulpcheck("compare", name, name, "--dtype", "float32")
    assert (code, words in out) == (2, True)
    assert ulpcheck("compare", name, name, "--dtype", "float32", "--format", "raw")[0] == 0


def test_gguf_is_not_taken_for_a_raw_dump():
    weights = np.random.default_rng(0).normal(0, 0.02, (8, 32))
    files = gguf("bad.gguf", weights * (np.arange(32) % 2)), gguf("good.gguf", weights)
    assert "bad.gguf is a GGUF" in ulpcheck("compare", *files, "--dtype", "float32")[1]


def test_an_unknown_digit_is_never_a_zero():
    dump = uc.open_tensor(written("a.hex", "3f800000\nxxxxxxxx\n"), dtype="float32")
    assert_refused(dump, 2, "x or z digit", as_a_side=False)
    with pytest.raises(ValueError, match="x or z digit"):
        uc.suggest(dump, [1.0, 0.0])
    with pytest.raises(ValueError, match="x or z digit"):
        uc.compare(np.zeros(3), uc.open_tensor(written("s.hex", "xx"), shape=()))
    sides = saved("a.npy", [1, 99]), saved("e.npy", [1, 2])
    assert ulpcheck("compare", *sides, "--where", written("m.hex", "1 x"))[0] == 2

    page = uc.html_report(written("b.hex", "01 xx 03 04"), np.uint8([1, 0, 3, 4]))
    same = uc.html_report(np.float32([1, np.nan, 3, 4]), np.uint8([1, 0, 3, 4]))
    data = [json.loads(x.html.split('id="tensors">')[1].split("</")[0])[0] for x in (page, same)]
    assert data[0]["histogram"]["exact"] == [3, 0]
    assert data[0]["map"] == data[1]["map"]


@pytest.mark.parametrize(("flag", "code"), [(False, 1), ("false", 2), ("no", 2), (True, 0)])
def test_a_tosa_test_is_skipped_only_if_it_says_so(flag, code):
    compliance = {"compliance": {"tensors": {"o": {**TOSA_ULP, "shape": [2]}}}}
    for name, value, expected_failure in ("good", 1, False), ("bad", 9, flag):
        saved(f"{name}/o.npy", np.ones(2))
        saved(f"{name}/o.npu.npy", np.float32([1, value]))
        fields = {"ofm_name": ["o"], "ofm_file": ["o.npy"], "expected_failure": expected_failure}
        written(f"{name}/desc.json", json.dumps({**fields, "meta": compliance}))
    assert ulpcheck("tosa", ".")[0] == code


def test_jax_arrays_on_any_mesh():
    pytest.importorskip("jax")
    script = """if True:
        import os
        os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"
        import jax, ml_dtypes, numpy as np, pytest, ulpcheck as uc
        grid = np.reshape(jax.devices(), (2, 2))
        meshes = jax.make_mesh((2, 2), ("x", "y")), jax.sharding.Mesh(grid, ("x", "y"))
        for name in "float32", "bfloat16", "float8_e5m2", "int2":
            dtype = np.dtype(getattr(ml_dtypes, name, name))
            shape, end = (1100, 2048 * dtype.itemsize), 4 if name == "int2" else 256
            values = np.random.default_rng(0).integers(0, end, shape, "u1").view(dtype)
            for mesh, axes in zip(meshes * 2, [("x", "y"), (None, "y"), ("x",), ()]):
                spread = jax.device_put(values, jax.NamedSharding(mesh, jax.P(*axes)))
                assert uc.compare(spread, values, uc.Exact(bitwise=True)).passed, (name, axes)
            assert uc.compare(jax.numpy.asarray(values), values, uc.Exact(bitwise=True))
        with pytest.raises(TypeError, match="being traced"):
            jax.jit(lambda x: uc.check(x, x))(np.ones(3))
        with pytest.raises(TypeError, match="key_data"):
            uc.check(jax.random.key(0), 0)
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_raw_bits_in_a_baseline_or_in_bounds():
    expected = np.array([64.0, 96, 128, 160])
    good, bad = ((x * expected).astype(ml_dtypes.float8_e4m3fn).view(np.uint8) for x in (1, 0.5))
    assert uc.compare(bad, expected, uc.NoWorseThan(good), dtype="float8_e4m3fn").mismatches == 4
    with pytest.raises(TypeError, match="numbers or the bits"):
        uc.compare(bad, expected, uc.Within(good), dtype="float8_e4m3fn")
    sides = written("a.hex", bad.tobytes().hex(" ")), saved("e.npy", expected)
    for flags in (
        ["--no-worse-than", written("good.hex", good.tobytes().hex(" "))],
        ["--no-worse-than", written("good.bin", good.tobytes())],
        ["--rule", f"Within({written('ones.hex', '38 ' * 4)!r})"],
    ):
        assert "4 of 4" in ulpcheck("compare", *sides, "--dtype", "float8_e4m3fn", *flags)[1]


def test_gaps_and_mixed_columns():
    pd, pa = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    coded = pa.chunked_array([pa.array([7, None, 8]).dictionary_encode()])
    with contextlib.suppress(ValueError):  # A release of Arrow may keep the gap.
        assert not uc.compare(coded, [7, 8, 8])
    frame = pd.DataFrame({"on": [True, False], "x": [0.5, None]})
    for table in frame, frame.convert_dtypes():
        uc.check(table, [[1, 0.5], [0, np.nan]])
    with pytest.raises(ValueError, match="would be rounded"):
        uc.check(frame.assign(x=[LARGE, 1], y=0.5), 0)
