"""Every entry point, with every kind of source and option, gives the result of arrays in memory.

A new source, option or entry point belongs in one of the three tables here.
"""

import importlib
import itertools
import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import samples
import ulpcheck as uc
from command_line import ulpcheck, written
from ulpcheck._engine import pieces

pytestmark = pytest.mark.usefixtures("in_tmp_path")
PIECE = 256  # Elements of 8 bytes, in place of the usual half million.
numbers = itertools.count()


def in_a_file(suffix, save, **options):
    def source(array):
        save(name := f"{next(numbers)}{suffix}", array)
        if options:
            return uc.open_tensor(name, shape=array.shape, dtype=array.dtype, **options)
        return Path(name)

    return source


def with_library(name, convert):
    return lambda array: convert(importlib.import_module(name), array)


def on_the_lazy_device(torch, array):
    samples.start_lazy_device()
    return torch.tensor(array).to("lazy")


def in_hdf5(h5py, array):
    file = h5py.File(f"{next(numbers)}.h5", "w", driver="core", backing_store=False)
    return file.create_dataset("x", data=array)


def as_hex(name, array):
    written(name, "\n".join(f"{x:x}" for x in array.view(f"u{array.itemsize}").flat))


SOURCES = {
    "fortran": np.asfortranarray,
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "npy": in_a_file(".npy", lambda name, x: np.save(name, np.asfortranarray(x))),
    "npz": in_a_file(".npz", np.savez_compressed),
    "raw": in_a_file(".raw", lambda name, x: x.tofile(name), offset=0),
    "hex": in_a_file(".hex", as_hex, offset=0),
    "safetensors": with_library(
        "safetensors.numpy",
        lambda m, x: in_a_file(".safetensors", lambda n, y: m.save_file({"x": y}, n))(x),
    ),
    "checkpoint": with_library(
        "torch", lambda m, x: in_a_file(".pt", lambda n, y: m.save(m.tensor(y), n))(x)
    ),
    "onnx": with_library(
        "onnx",
        lambda m, x: in_a_file(
            ".pb", lambda n, y: written(n, m.numpy_helper.from_array(y).SerializeToString())
        )(x),
    ),
    "torch": with_library("torch", lambda torch, x: torch.tensor(x)),
    "lazy": with_library("torch", on_the_lazy_device),
    "jax": with_library("jax.numpy", lambda jnp, x: jnp.asarray(x)),
    "dask": with_library("dask.array", lambda da, x: da.from_array(x, (-1, 1 + x.shape[1] // 2))),
    "small chunks": with_library("dask.array", lambda da, x: da.from_array(x, (7, 20))),
    "zarr": with_library("zarr", lambda zarr, x: zarr.array(x, chunks=(16, 16))),
    "hdf5": with_library("h5py", in_hdf5),
    "frame": with_library("pandas", lambda pd, x: pd.DataFrame(x)),
}
# Text is read as float64, so it can stand only for a tensor whose type a report does not show.
UNTYPED_SOURCES = {"text": in_a_file(".csv", lambda name, x: np.savetxt(name, x, delimiter=","))}

# Each is given a function that brings a third tensor from a source, and the reference.
OPTIONS = {
    "none": lambda bring, x: {},
    "ulps": lambda bring, x: {"rule": uc.Ulp(2) | uc.Within(1e-6)},
    "mask": lambda bring, x: {"where": bring(np.float32(x > -1))},
    "bounds": lambda bring, x: {"rule": uc.Within(bring(np.abs(x) / 512))},
    "baseline": lambda bring, x: {"rule": uc.NoWorseThan(bring(x + np.float32(1e-3)))},
    "region": lambda bring, x: {"region": uc.Region((1, 2), (x.shape[0] - 1, x.shape[1] - 3))},
    "budget": lambda bring, x: {"max_mismatches": 40, "cap": uc.AbsError(bring(x * 0 + 2**23))},
    "dtype": lambda bring, x: {"dtype": "float32", "rule": uc.Ulp(1), "threads": 2},
}


def without_rule(report):
    """The text of a rule names the type of its bounds."""
    return {**report.to_dict(), "rule": None, "cap": None}


def by_check(actual, expected, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", uc.WeakCheckWarning)
        try:
            uc.check(actual, expected, **options)
        except uc.MismatchError as error:
            return without_rule(error.report)
    return [str(warning.message) for warning in caught]


def by_compare_all(actual, expected, where=None, region=None, **options):
    sides = ({"x": uc.open_tensor(x) if isinstance(x, Path) else x} for x in (actual, expected))
    return without_rule(uc.compare_all(*sides, diagnose=True, **options).reports["x"])


def by_page(actual, expected, **options):
    page = uc.html_report(actual, expected, **options)
    (data,) = json.loads(page.html.split('id="tensors">')[1].split("</")[0])
    return bool(page), [
        data[key] for key in ("map", "histogram", "error_by_magnitude", "worst", "findings")
    ]


def by_suggest(actual, expected, where=None, region=None, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", uc.WeakCheckWarning)
        return uc.suggest(actual, expected, where=where, region=region)


def by_command(actual, expected, **options):
    """It takes only files, so any other source goes through derive and tosa.verify instead."""
    if isinstance(actual, Path) and isinstance(expected, Path):
        (found,) = json.loads(ulpcheck("compare", actual, expected, "--json", "-")[1])[
            "tensors"
        ].values()
    else:
        found = by_compare_all(actual, expected)
    config = {"mode": "ULP", "data_type": "FP32", "ulp_info": {"ulp": 2}}
    sums, _ = uc.derive.sum(expected, axis=())
    return {**found, "rule": None}, uc.tosa.verify(actual, sums, config).to_dict()


ENTRY_POINTS = {
    "compare": lambda *sides, **options: without_rule(uc.compare(*sides, **options)),
    "check": by_check,
    "compare_all": by_compare_all,
    "html_report": by_page,
    "suggest": by_suggest,
    "command": by_command,
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32))
def test_the_result_is_that_of_arrays_in_memory(entry_point, source, seed, monkeypatch):
    for module in "torch", "jax", "dask", "zarr", "h5py", "onnx", "pandas", "safetensors":
        pytest.importorskip(module)
    monkeypatch.setattr(pieces, "PIECE_ELEMENTS", PIECE)
    monkeypatch.setattr(pieces, "_TILE_ELEMENTS", 2 * PIECE)
    rng = np.random.default_rng([seed, *(entry_point + source).encode()])
    shape = [(5, 9), (16, 32), (19, 27), (33, 70)][rng.integers(4)]  # Up to a piece, and beyond.
    expected = rng.standard_normal(shape, np.float32)
    actual = np.nextafter(expected, np.float32(rng.choice([0, 9])))
    actual[-1] *= rng.choice([1, 1.5, 1e-3])
    sources = [SOURCES[source], SOURCES[rng.choice(list(SOURCES))]][:: rng.choice([1, -1])]
    third = (SOURCES | UNTYPED_SOURCES)[rng.choice([*SOURCES, *UNTYPED_SOURCES])]
    options, run = OPTIONS[rng.choice(list(OPTIONS))], ENTRY_POINTS[entry_point]

    wanted = run(actual, expected, **options(lambda x: x, expected))
    assert run(sources[0](actual), sources[1](expected), **options(third, expected)) == wanted


def test_dask_against_a_file_at_the_real_size_of_a_piece():
    da = pytest.importorskip("dask.array")
    values = np.arange(pieces.PIECE_ELEMENTS + 1.0)
    np.save("e.npy", values)
    values[-1] = 0
    assert uc.compare(da.from_array(values), "e.npy") == uc.compare(values, np.load("e.npy"))
