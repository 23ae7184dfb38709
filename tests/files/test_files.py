"""The binary formats, each written by its own library."""

import io
import json
import os
import pickle
import tracemalloc
import zipfile
from pathlib import Path
from unittest import mock

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ulpcheck as uc
from ulpcheck._engine import pieces
from ulpcheck._files import archive, source, stored

VALUES = np.random.default_rng(0).uniform(1, 3, (3, 4, 6))
BITWISE = uc.Exact(bitwise=True)

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_ELEMENTS", 7)
    monkeypatch.setattr(pieces, "_TILE_ELEMENTS", 11)
    monkeypatch.setattr(source, "_UNPACKED_AT_ONCE", 5)


def assert_holds(tensor, array, **options):
    """The same type and bits, and a change in the last element is seen."""
    report = uc.compare(tensor, array, BITWISE, **options)
    assert (report.mismatches, report.checked) == (0, np.prod(report.shape))
    if isinstance(array, np.ndarray) and array.size:
        changed = array.copy()
        changed.flat[-1] = not changed.flat[-1]
        assert uc.compare(tensor, changed, BITWISE, **options).first.index == tuple(
            np.array(array.shape) - 1
        )


@pytest.mark.parametrize(
    "dtype", ["<f8", ">f4", "f2", ">i2", "u8", "?", ">c8", ml_dtypes.float8_e5m2]
)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_numpy_files_whatever_they_are_called(dtype, order, save):
    array = VALUES.astype(dtype, order=order)
    with open("résultat.OUT", "wb") as file:
        save(file, array)
    assert_holds("résultat.OUT", array)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float4_e2m1fn", "int4"])
def test_void_types_need_a_name(name):
    np.save("x.npy", array := VALUES.astype(name))
    assert_holds("x.npy", array, dtype=name)
    with pytest.raises(ValueError, match=r"x\.npy has the void type.*--dtype"):
        uc.compare("x.npy", array)


def test_the_report_is_that_of_arrays_in_memory():
    actual = np.asfortranarray(VALUES, np.float16)
    np.save("a.npy", actual)
    np.save("e.npy", VALUES)
    np.save("bounds.npy", VALUES * 1e-4)
    options = {"where": VALUES[0] > 1.5, "region": uc.Region((1, 0, 1), (2, 4, 4))}
    report = uc.compare(actual, VALUES, uc.Within(VALUES * 1e-4), **options)
    assert not report
    for threads in 1, 3:
        assert (
            uc.compare(
                "a.npy", Path("e.npy"), uc.Within(Path("bounds.npy")), threads=threads, **options
            )
            == report
        )


def test_a_compressed_member_can_be_read_in_any_order(monkeypatch):
    monkeypatch.setattr(archive, "_LARGE", 0)
    np.savez_compressed("c.npz", VALUES)
    np.save("f.npy", np.asfortranarray(VALUES))
    assert uc.compare("f.npy", "c.npz", BITWISE).checked == VALUES.size
    uc.check("f.npy", "c.npz", BITWISE)


def test_a_compressed_stream_that_ends_early_is_refused():
    with zipfile.ZipFile("x.npz", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("x.npy", b"\x93NUMPY\1\0\x76\0" + b" " * 20)
        file.writestr("after.npy", bytes(range(256)))
        file.filelist[0].file_size += 200
        file.filelist[0].compress_size += 200
    with pytest.raises(ValueError, match="damaged member"):
        uc.open_tensors("x.npz")


TORCH_TYPES = [
    "float64",
    "float32",
    "float16",
    "bfloat16",
    "float8_e4m3fn",
    "float8_e5m2",
    "float8_e4m3fnuz",
    "float8_e5m2fnuz",
    "float8_e8m0fnu",
    "int64",
    "int32",
    "int16",
    "int8",
    "uint64",
    "uint32",
    "uint16",
    "uint8",
    "bool",
    "complex64",
]


def torch_tensors():
    torch = pytest.importorskip("torch")
    tensors = {name: torch.from_numpy(VALUES).to(getattr(torch, name)) for name in TORCH_TYPES}
    pairs = torch.arange(0, 240, 10, dtype=torch.uint8).reshape(8, 3)
    extra = {"empty": torch.ones(0, 3), "scalar": torch.tensor(2.0)}
    return torch, tensors | extra | {"float4": pairs.view(torch.float4_e2m1fn_x2)}


def test_safetensors_of_every_type():
    _, tensors = torch_tensors()
    pytest.importorskip("safetensors.torch").save_file(tensors, "weights", {"note": "text"})
    opened = uc.open_tensors("weights")
    assert opened.keys() == tensors.keys()
    for name, tensor in tensors.items():
        assert_holds(opened[name], tensor)


def write_safetensors(path, header, data):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + data)


def entry(dtype, shape, begin, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def test_six_bit_codes_are_packed_lowest_first():
    codes = np.arange(3, 63, 3, dtype=np.uint8)
    packed = sum(int(code) << 6 * place for place, code in enumerate(codes)).to_bytes(15, "little")
    write_safetensors("x.safetensors", {"x": entry("F6_E3M2", [20], 0, 15)}, packed)
    assert_holds("x.safetensors", codes.view(ml_dtypes.float6_e3m2fn))


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ({"x": entry("F32", [3], 0, 8)}, "do not fit its shape"),
        ({"x": entry("F32", [2], 0, 8), "y": entry("F32", [1], 4, 8)}, "overlap or leave a gap"),
        ({"x": entry("F32", [2**40], 0, 2**42)}, "is cut off"),
        ({"x": entry("F32", [1], 0, 4)}, "has bytes after"),
        ({"x": entry("F32", [1] * 99 + [2], 0, 8)}, "100 axes, and the limit is 32"),
        ({"x": entry("F32", [-1, -2], 0, 8)}, "impossible shape"),
        ({"x": entry("F31", [2], 0, 8)}, "unknown type"),
        ({"x": []}, "damaged entry"),
        (b'{"x": 1, "x": 2}', "appears twice"),
        (b"[" * 200_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_safetensors_that_contradict_themselves(header, words):
    write_safetensors("x.safetensors", header, bytes(8))
    with pytest.raises(ValueError, match=rf"x\.safetensors .*{words}"):
        uc.open_tensors("x.safetensors")


@pytest.mark.parametrize("is_zip", [True, False])
def test_torch_checkpoints_with_views(is_zip):
    torch, tensors = torch_tensors()
    if not is_zip:
        tensors = {
            name: tensors[name] for name in ("float32", "bfloat16", "bool", "empty", "scalar")
        }
    whole = torch.from_numpy(VALUES)
    waves = torch.complex(whole, whole)
    views = [
        whole[1:, ::2, 3],
        whole.permute(2, 0, 1),
        whole[0, 0].expand(5, 6),
        waves.conj(),
        waves.clone().conj().imag,
    ]
    saved = {
        "model": torch.nn.Linear(2, 3).state_dict(),
        "all": tensors,
        "views": views,
        "epoch": 3,
        "name": "net",
        "p": torch.nn.Parameter(whole),
    }
    torch.save(saved, "model.bin", _use_new_zipfile_serialization=is_zip)
    summary = uc.compare_all("model.bin", saved, BITWISE)
    assert summary, summary
    assert len(summary.reports) == len(tensors) + len(views) + 4
    assert not uc.compare_all("model.bin", saved | {"name": "other"})


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize("is_zip", [True, False])
def test_pickled_code_is_never_run(is_zip):
    torch = pytest.importorskip("torch")
    for saved, name in (Trap(), "mkdir"), (torch.nn.Linear(2, 2), "Linear"):
        torch.save({"w": torch.ones(2), "x": saved}, "x.pt", _use_new_zipfile_serialization=is_zip)
        with pytest.raises(ValueError, match=f"{name}, and ulpcheck runs no pickled code"):
            uc.compare_all("x.pt", {"w": [1, 1], "x": 0})
        assert list(uc.open_tensors("x.pt")) == ["w"]
    assert not Path("sprung").exists()


def test_pickles_that_grow_without_end_are_refused():
    doubling = [1]
    for _ in range(70):
        doubling = [doubling, doubling]
    deep_key = b"\x80\x02})" + b"\x85" * 500_000 + b"K\x01s."
    for data in pickle.dumps(doubling, 2), deep_key, b"\x80\x04\x8e" + b"\x7f" * 8:
        with zipfile.ZipFile("x.pt", "w") as file:
            file.writestr("x/data.pkl", data)
        with pytest.raises(ValueError, match=r"x\.pt (is nested|has a cut-off)"):
            uc.open_tensors("x.pt")


@pytest.mark.parametrize(
    "dtype",
    [
        "f8",
        "f4",
        "f2",
        "i1",
        "u8",
        "?",
        "c8",
        "bfloat16",
        "float8_e5m2",
        "int4",
        "int2",
        "float6_e2m3fn",
        "float4_e2m1fn",
    ],
)
@pytest.mark.parametrize("form", ["raw", "typed", "external"])
def test_onnx_tensors(dtype, form):
    onnx = pytest.importorskip("onnx")
    if dtype == "float6_e2m3fn" and not hasattr(onnx.TensorProto, "FLOAT6E2M3"):
        pytest.skip("this onnx has no 6-bit floats")
    values = np.trunc(2 * VALUES - 4.5) if dtype == "int2" else VALUES  # It holds -2 to 1.
    array = values[:, :3, :3].astype(dtype)
    proto = onnx.numpy_helper.from_array(array, "x")
    if form == "typed":
        proto = onnx.helper.make_tensor("x", proto.data_type, array.shape, array)
    elif form == "external":
        Path("data").write_bytes(b"abc" + proto.raw_data)
        onnx.external_data_helper.set_external_data(proto, "data", 3, len(proto.raw_data))
        proto.ClearField("raw_data")
    onnx.save_tensor(proto, "x.pb")
    assert_holds("x.pb", array)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_onnx_integers_of_every_length_are_read_in_steps(dtype, monkeypatch):
    onnx = pytest.importorskip("onnx")
    monkeypatch.setattr("ulpcheck._files.varints._STEP", 23)
    random = np.random.default_rng(0)
    bits = random.integers(0, 2**64, (9, 31), np.uint64) >> random.integers(0, 64, 31, np.uint64)
    array = bits.astype(dtype)
    kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    onnx.save_tensor(onnx.helper.make_tensor("x", kind, array.shape, array), "x.pb")
    assert_holds("x.pb", array)
    assert uc.compare_all("x.pb", {"x": array.T}, uc.Exact(), permute=(1, 0)).passed


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (b":\3\1\2\3", "needs 16 bytes"),
        (b":\3\1\2\x83", "cut off or too long"),
        (b":\x0c\1" + b"\x80" * 10 + b"\1", "cut off or too long"),
        (b"*\2\1\2", "has int32_data for int64"),
    ],
)
def test_onnx_integers_that_do_not_fit(values, words):
    pytest.importorskip("onnx")
    Path("x.pb").write_bytes(b"\x08\2\x10\7" + values)  # Two of int64.
    with pytest.raises(ValueError, match=words):
        uc.open_tensor("x.pb")


@pytest.mark.parametrize("values", [b"8\1" + b"8\2", b":\1\1" + b":\1\2", b":\1\1" + b"8\2"])
def test_onnx_integers_in_several_fields(values):
    pytest.importorskip("onnx")
    Path("x.pb").write_bytes(b"\x08\2\x10\7" + values)
    assert_holds("x.pb", np.array([1, 2]))
    Path("x.pb").write_bytes(b"\x10\7" + b"8\5")
    assert_holds("x.pb", np.array(5))


def test_onnx_data_stays_within_the_folder_and_a_model_is_no_tensor():
    onnx = pytest.importorskip("onnx")
    proto = onnx.numpy_helper.from_array(VALUES)
    onnx.save(onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], [proto])), "m.pb")
    onnx.external_data_helper.set_external_data(proto, "../data")
    onnx.save_tensor(proto, "x.pb")
    for name, words in ("x.pb", "not within its folder"), ("m.pb", "not one ONNX TensorProto"):
        with pytest.raises(ValueError, match=words):
            uc.open_tensor(name)


def test_raw_dumps():
    array = VALUES.astype(np.float16)
    Path("x.bin").write_bytes(array.tobytes())
    assert_holds("x.bin", array, dtype="float16")
    Path("y.raw").write_bytes(b"12345" + array.astype(">f2").tobytes())
    assert_holds(
        uc.open_tensor("y.raw", dtype="float16", shape=(3, 4, 6), byte_order="big", offset=5), array
    )
    Path("z.raw").write_bytes(b"\x21\xf3")
    assert_holds("z.raw", np.array([1, 2, 3, -1], ml_dtypes.int4), dtype="int4")
    with pytest.raises(ValueError, match="name its type with --dtype"):
        uc.compare("x.bin", array)
    with pytest.raises(ValueError, match=r"144 bytes of data, but shape \(3, 4, 6\) of float32"):
        uc.compare("x.bin", array, dtype="float32")


def samples():
    """The bytes of a small file in each binary format."""
    array = VALUES[0, :2].astype(np.float32)
    writers = {"npy": np.save, "npz": np.savez, "c.npz": np.savez_compressed}
    torch, onnx = pytest.importorskip("torch"), pytest.importorskip("onnx")
    writers["pt"] = lambda file, x: torch.save({"x": torch.from_numpy(x)}, file)
    writers["old.pt"] = lambda file, x: torch.save(
        torch.from_numpy(x), file, _use_new_zipfile_serialization=False
    )
    writers["pb"] = lambda file, x: file.write(onnx.numpy_helper.from_array(x).SerializeToString())
    writers["safetensors"] = lambda file, x: file.write(
        pytest.importorskip("safetensors.numpy").save({"x": x})
    )
    for suffix, write in writers.items():
        write(buffer := io.BytesIO(), array)
        yield Path(f"sample.{suffix}"), buffer.getvalue(), array


def test_a_file_cut_off_anywhere_is_refused_by_name():
    for path, data, array in samples():
        path.write_bytes(data)
        assert_holds(path, array)
        for length in range(len(data)):
            path.write_bytes(data[:length])
            with pytest.raises(OSError, match=path.name):
                uc.compare(path, array)


def test_a_file_that_shrinks_or_changes_while_it_is_read():
    for change in lambda: os.truncate("x.npy", 200), lambda: os.utime("x.npy", ns=(1, 1)):
        np.save("x.npy", VALUES)
        tensor = uc.open_tensor("x.npy")
        change()
        with pytest.raises(OSError, match=r"x\.npy changed while it was read"):
            uc.compare(tensor, VALUES)


@given(st.data())
def test_any_box_of_any_view_of_a_storage(data):
    torch = pytest.importorskip("torch")
    limits = {"_WIDEST_GAP": [0, 30, 2**14], "_MOST_WASTE": [1, 50, 2**20]}
    limits = {name: data.draw(st.sampled_from(values)) for name, values in limits.items()}
    shape = data.draw(st.lists(st.integers(1, 5), min_size=1, max_size=4))
    strides = [data.draw(st.integers(0, 40)) for _ in shape]
    view = torch.arange(700.0).as_strided(shape, strides, data.draw(st.integers(0, 9)))
    torch.save(view, "x.pt")
    anchor = [data.draw(st.integers(0, extent - 1)) for extent in shape]
    region = uc.Region(anchor, np.subtract(shape, anchor))
    with mock.patch.multiple(stored, **limits):
        report = uc.compare("x.pt", view, BITWISE, region=region)
    assert (report.mismatches, report.checked) == (0, np.prod(region.shape))


@pytest.mark.parametrize(
    ("dtype", "shape", "orders", "columns"),
    [
        ("complex128", (2048, 2048), "FC", 2048),
        ("float64", (4096, 2000), "CC", 500),
        ("int8", (2**22, 8), "CC", 1),
    ],
)
def test_a_piece_holds_few_bytes_in_any_layout(monkeypatch, dtype, shape, orders, columns):
    monkeypatch.setattr(pieces, "PIECE_ELEMENTS", 2**21)
    monkeypatch.setattr(pieces, "_TILE_ELEMENTS", 2**21)
    for name, order in zip("ab", orders, strict=True):
        np.lib.format.open_memmap(f"{name}.npy", "w+", dtype, shape, order == "F")
    region = uc.Region((0, 0), (shape[0], columns))
    tracemalloc.start()
    try:
        assert uc.compare("a.npy", "b.npy", region=region, threads=1).checked == shape[0] * columns
        assert tracemalloc.get_traced_memory()[1] < 1.25 * pieces._MOST_BYTES
    finally:
        tracemalloc.stop()
