"""Types and values that tests draw on."""

import functools
import importlib

import ml_dtypes
import numpy as np

import oracle

NARROW = [name for name in oracle.FORMATS if "_e" in name]
FLOATS = [name for name in oracle.FORMATS if name != "tfloat32"]
INTEGERS = [f"{sign}int{bits}" for bits in (2, 4, 8, 16, 32, 64) for sign in ("", "u")]
ALL_TYPES = [*FLOATS, *INTEGERS, "bool", "complex64", "complex128"]


def dtype_of(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def cast(values, name):
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(dtype_of(name))


def every_code(name):
    dtype = dtype_of(name)
    return np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=f"u{dtype.itemsize}").view(dtype)


def all_pairs(actual, expected):
    return np.repeat(actual, expected.size), np.tile(expected, actual.size)


def with_neighbours(values, steps):
    """The values, and those up to `steps` away from each in their own type."""
    found, up, down = [values], values, values
    with np.errstate(all="ignore"):
        for _ in range(steps):
            up, down = np.nextafter(up, values.dtype.type(np.inf)), np.nextafter(down, -np.inf)
            found += [up, down.astype(values.dtype)]
    return np.concatenate(found)


def float_edges(name):
    """Float64 values at and around everything special about a format, of both signs."""
    format = oracle.FORMATS[name]
    step, top_step = oracle.ulp(0, format), oracle.ulp(format.max, format)
    epsilon = 2.0**-format.fraction_bits
    values = [0, 5e-324, 2.0**-1022, 2.0**-80, 0.1, 1.5, 3, 2.0**1023, 1.3e308, np.inf, np.nan]
    values += [step * k for k in (0.25, 0.5, 1, 1.5, 2, 3)]
    for anchor, unit in (format.min_normal, step), (1, epsilon), (format.max, top_step):
        values += [anchor + unit * k for k in (-2, -1, -0.5, 0, 0.5, 1, 2)]
    return np.concatenate([values, np.negative(values)])


def integer_edges(name):
    limits = ml_dtypes.iinfo(dtype_of(name))
    anchors = [0, int(limits.min), int(limits.max), *(2**k for k in (7, 24, 50, 53, 54, 60, 63))]
    values = {sign * anchor + k for anchor in anchors for sign in (1, -1) for k in (-1, 0, 1, 3)}
    inside = sorted(value for value in values if int(limits.min) <= value <= int(limits.max))
    return np.array(inside, dtype_of(name))


def edges(name):
    if name == "bool":
        return np.array([False, True])
    if name in INTEGERS:
        return integer_edges(name)
    if name in oracle.PARTS:
        parts = [0, 1, -1.5, 3, 4, 2.0**-140, 1e30, np.inf, np.nan]
        return cast([complex(x, y) for x in parts for y in parts], name)
    return cast(float_edges(name), name)


@functools.cache
def start_lazy_device():
    """torch's device that needs no hardware. It can be started only once."""
    importlib.import_module("torch._lazy.ts_backend").init()
