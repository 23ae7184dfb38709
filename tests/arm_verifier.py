"""Calls the C entry point of Arm's TOSA verifier, from the tosa-tools package."""

import ctypes
import functools
import importlib.util
import json
from pathlib import Path

# The name and the C enum of each format.
TYPES = {
    "float32": ("FP32", 3),
    "float16": ("FP16", 2),
    "bfloat16": ("BF16", 0),
    "float8_e4m3fn": ("FP8E4M3", 12),
    "float8_e5m2": ("FP8E5M2", 13),
    "float6_e2m3fn": ("FP6E2M3", 15),
    "float6_e3m2fn": ("FP6E3M2", 16),
    "float4_e2m1fn": ("FP4E2M1", 17),
    "float64": ("FP64", 99),
}


class Tensor(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("shape", ctypes.POINTER(ctypes.c_int32)),
        ("rank", ctypes.c_int32),
        ("type", ctypes.c_int),
        ("data", ctypes.c_void_p),
        ("bytes", ctypes.c_size_t),
    )


def is_installed():
    return importlib.util.find_spec("tosa_tools") is not None


@functools.cache
def entry_point():
    folder = Path(importlib.util.find_spec("tosa_tools").submodule_search_locations[0])
    library = ctypes.CDLL(str(next(folder.rglob("libtosa_reference_verify_lib.*"))))
    library.tvf_verify_data.argtypes = [ctypes.POINTER(Tensor)] * 3 + [ctypes.c_char_p]
    library.tvf_verify_data.restype = ctypes.c_bool
    return library.tvf_verify_data


def describe(array):
    assert array.flags.c_contiguous, "Arm's verifier knows no strides"
    shape = (ctypes.c_int32 * array.ndim)(*array.shape)
    code = TYPES[array.dtype.name][1]
    return Tensor(b"out", shape, array.ndim, code, array.ctypes.data, array.nbytes)


def verify(actual, reference, mode, bounds=None, **info):
    """Arm's verdict in the mode ULP or ABS_ERROR, whose options are the keywords."""
    settings = {
        "mode": mode,
        "data_type": TYPES[actual.dtype.name][0],
        f"{mode.lower()}_info": info,
    }
    config = json.dumps({"version": "0.1", "tensors": {"out": settings}}).encode()
    limits = None if bounds is None else describe(bounds)
    return entry_point()(describe(reference), limits, describe(actual), config)
