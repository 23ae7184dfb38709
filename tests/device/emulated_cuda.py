"""Stands in for the CUDA driver, with the kernel built for the CPU by emulated_cuda.cpp."""

import contextlib
import ctypes
import functools
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from ulpcheck import _core

FLOAT16 = """
inline float float16_value(unsigned short code) {
  const int exponent = code >> 10 & 31, fraction = code & 1023;
  const float finite = ldexp(exponent ? fraction + 1024 : fraction, exponent - 25 + !exponent);
  return (code >> 15 ? -1 : 1) * (exponent < 31 ? finite : fraction ? NAN : INFINITY);
}
"""


@functools.cache
def build(source):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "cuda", "device").mkdir(parents=True)
        Path(folder, "cuda", "device", "float16.cuh").write_text(FLOAT16)
        Path(folder, "kernel.cu").write_text(source)
        flags = ["-std=c++20", "-w", "-ffp-contract=off", "-frounding-math", "-shared", "-fPIC"]
        flags += ["-U_FORTIFY_SOURCE", "-fvisibility=hidden", '-DKERNEL_SOURCE="kernel.cu"']
        flags += ["-I", folder, "-I", Path(_core.__file__).with_name("_cuda_source")]
        command = [os.environ.get("CXX", "c++"), *flags, Path(__file__).with_suffix(".cpp")]
        subprocess.run([*command, "-o", Path(folder, "kernel.so")], check=True)
        return ctypes.CDLL(str(Path(folder, "kernel.so"))).launch


class Gpu:
    processors = 1
    stream = 0

    def __init__(self):
        self.gpu = self
        self._results = np.full(2**22, 0xA5, np.uint8)
        self.results = self._results.ctypes.data

    @contextlib.contextmanager
    def queue(self, stream):
        self._reserved = []
        yield self

    def kernel_for(self, plan):
        return build(plan.source())

    def reserve(self, size):
        self._reserved.append(np.full(size + 1, 0xA5, np.uint8))
        return self._reserved[-1].ctypes.data

    def zero(self, address, size):
        ctypes.memset(address, 0, size)

    def write(self, address, array):
        ctypes.memmove(address, array.ctypes.data, array.nbytes)

    def launch(self, kernel, blocks, arguments):
        kernel(blocks, _core.CudaPlan.THREADS, ctypes.c_void_p(arguments))

    def wait(self):
        pass
