"""Calls the C entry point of Arm's TOSA verifier, from the tosa-tools package."""

import ctypes
import functools
import importlib.util
import json
from pathlib import Path

# Each of TOSA's types: its name in NumPy or ml_dtypes, and its C enum.
TYPES = {
    "FP32": ("float32", 3),
    "FP16": ("float16", 2),
    "BF16": ("bfloat16", 0),
    "FP8E4M3": ("float8_e4m3fn", 12),
    "FP8E5M2": ("float8_e5m2", 13),
    "FP6E2M3": ("float6_e2m3fn", 15),
    "FP6E3M2": ("float6_e3m2fn", 16),
    "FP4E2M1": ("float4_e2m1fn", 17),
    "FP8UE8M0": ("float8_e8m0fnu", 18),
    "BOOL": ("bool", 1),
    "INT8": ("int8", 8),
    "INT16": ("int16", 4),
    "INT32": ("int32", 5),
    "INT64": ("int64", 14),
    "MXINT8": ("int8", 19),
    "INT4": ("int8", 7),
    "INT48": ("int64", 6),
    "SHAPE": ("int64", 11),
}
FLOATS = [dtype for name, (dtype, _) in TYPES.items() if name[:2] in ("FP", "BF")][:8]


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


def packaged(pattern):
    folder = Path(importlib.util.find_spec("tosa_tools").submodule_search_locations[0])
    return next(folder.rglob(pattern))


def executable():
    return packaged("bin/tosa_verify")


@functools.cache
def entry_point(library=None):
    """Arm's tvf_verify_data, or that of another library."""
    function = ctypes.CDLL(
        str(library or packaged("libtosa_reference_verify_lib.*"))
    ).tvf_verify_data
    function.argtypes = [ctypes.POINTER(Tensor)] * 3 + [ctypes.c_char_p]
    function.restype = ctypes.c_bool
    return function


def describe(array, data_type):
    assert array.flags.c_contiguous, "Arm's verifier knows no strides"
    shape = (ctypes.c_int32 * array.ndim)(*array.shape)
    code = 99 if array.dtype.name == "float64" else TYPES[data_type][1]
    return Tensor(b"out", shape, array.ndim, code, array.ctypes.data, array.nbytes)


def settings_for(dtype, mode, **info):
    """A tensor's entry in the configuration. `dtype` is TOSA's name or NumPy's."""
    data_type = dtype if dtype in TYPES else next(k for k, v in TYPES.items() if v[0] == dtype)
    return {"mode": mode, "data_type": data_type} | ({f"{mode.lower()}_info": info} if info else {})


def call(settings, actual, reference, bounds=None, library=None):
    config = json.dumps({"version": "0.1", "tensors": {"out": settings}}).encode()
    tensors = [
        None if x is None else describe(x, settings["data_type"])
        for x in (reference, bounds, actual)
    ]
    return entry_point(library)(*tensors, config)


def verify(actual, reference, mode, bounds=None, **info):
    """Arm's verdict in a mode, whose options are the keywords."""
    return call(settings_for(actual.dtype.name, mode, **info), actual, reference, bounds)
