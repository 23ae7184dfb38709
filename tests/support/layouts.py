"""Hypothesis strategies for shapes and for the ways in which an array can lie in memory."""

import ctypes
import math
import mmap

import numpy as np
from hypothesis import strategies as st

import samples

extents = (
    st.integers(0, 5) | st.integers(1, 40) | st.sampled_from([64, 65, 511, 512, 513, 1024, 1100])
)
shapes = st.lists(extents, max_size=5).map(tuple).filter(lambda shape: math.prod(shape) <= 6000)


def noisy_pair(data, shape, actual_type, expected_type):
    rng = np.random.default_rng(data.draw(st.integers(0, 1000)))
    values = rng.integers(0, 8, shape)
    noise = rng.integers(1, 4, shape) * (
        rng.random(shape) < data.draw(st.sampled_from([0, 0.01, 1]))
    )
    return samples.cast(values + noise, actual_type), samples.cast(values, expected_type)


def laid_out(data, array):
    """A read-only copy, with any axis order, steps, byte order and alignment."""
    rank = array.ndim
    order = data.draw(st.permutations(range(rank)))
    steps = data.draw(st.lists(st.sampled_from([1, 1, 1, -1, 2, -3]), min_size=rank, max_size=rank))
    dtype = array.dtype
    if dtype.type.__module__ == "numpy" and data.draw(st.booleans()):
        dtype = dtype.newbyteorder()

    padded = [array.shape[axis] * abs(steps[axis]) for axis in order]
    offset = data.draw(st.sampled_from([0, 0, 1, 3]))
    memory = np.full(math.prod(padded) * dtype.itemsize + offset, 0x7F, np.uint8)
    whole = np.ndarray(padded, dtype, memory, offset).transpose(np.argsort(order).astype(int))
    view = whole[(*(slice(None, None, step) for step in steps), ...)]
    view[...] = array
    view.flags.writeable = False
    return view


def before_a_guard_page(array):
    """A copy that ends where memory does, so that reading past it crashes."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    guard = ctypes.c_void_p(memory.ctypes.data + size)
    assert ctypes.CDLL(None).mprotect(guard, mmap.PAGESIZE, 0) == 0
    copy = memory[size - array.nbytes : size].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
