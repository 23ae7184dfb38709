"""Compiles the CUDA kernel and runs it. This needs the ``cuda`` extra."""

from __future__ import annotations

import contextlib
import importlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core

cuda: Any = importlib.import_module("cuda.core")
driver: Any = importlib.import_module("cuda.bindings.driver")

SOURCE = Path(_core.__file__).with_name("_cuda_source")
_WORKSPACE_BYTES = 2**23
_ALIGNMENT = 16


def compile_kernel(source: str, architecture: str) -> bytes:
    options = cuda.ProgramOptions(
        name="ulpcheck",
        arch=architecture,
        std="c++20",
        fma=False,  # The rules round a product and a sum separately, as the host does.
        device_as_default_execution_space=True,
        include_path=[str(SOURCE), str(SOURCE / "cuda" / "device" / "std")],
    )
    return bytes(cuda.Program(source, code_type="c++", options=options).compile("cubin").code)


def _call(name: str, *arguments: Any) -> Any:
    status, *results = getattr(driver, name)(*arguments)
    if int(status):
        raise RuntimeError(f"the GPU refused {name}: {status.name}")
    return results[0] if results else None


class Gpu:
    """One GPU, through its primary context, which the frameworks share."""

    def __init__(self, number: int) -> None:
        _call("cuInit", 0)
        device, asked = _call("cuDeviceGet", number), driver.CUdevice_attribute
        self.processors, major, minor = (
            _call("cuDeviceGetAttribute", getattr(asked, f"CU_DEVICE_ATTRIBUTE_{name}"), device)
            for name in (
                "MULTIPROCESSOR_COUNT",
                "COMPUTE_CAPABILITY_MAJOR",
                "COMPUTE_CAPABILITY_MINOR",
            )
        )
        self._architecture = f"sm_{major}{minor}"
        self._context = _call("cuDevicePrimaryCtxRetain", device)
        self._kernels: dict[str, Any] = {}
        self._lock = threading.Lock()
        with self._as_current():
            self._workspace = int(_call("cuMemAlloc", _WORKSPACE_BYTES))

    @contextlib.contextmanager
    def _as_current(self) -> Iterator[None]:
        _call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            driver.cuCtxPopCurrent()

    @contextlib.contextmanager
    def queue(self, stream: int) -> Iterator[Queue]:
        """Locks the workspace for one queue, and synchronises the stream before releasing it."""
        with self._lock, self._as_current():
            try:
                yield Queue(self, stream, self._workspace)
            finally:
                _call("cuStreamSynchronize", stream)

    def kernel_for(self, plan: _core.CudaPlan) -> Any:
        variant = plan.variant
        if variant not in self._kernels:
            module = _call("cuModuleLoadData", compile_kernel(plan.source(), self._architecture))
            self._kernels[variant] = _call("cuModuleGetFunction", module, b"compare")
        return self._kernels[variant]


class Queue:
    """One CUDA stream, with a bump allocator over the GPU's workspace."""

    def __init__(self, gpu: Gpu, stream: int, workspace: int) -> None:
        self.gpu, self.stream = gpu, stream
        self._free, self._end = workspace, workspace + _WORKSPACE_BYTES

    def reserve(self, size: int) -> int | None:
        """The address of ``size`` bytes of the workspace, or None if they do not fit."""
        address = self._free
        if address + size > self._end:
            return None
        self._free += -(-size // _ALIGNMENT) * _ALIGNMENT
        return address

    def zero(self, address: int, size: int) -> None:
        _call("cuMemsetD8Async", address, 0, size, self.stream)

    def write(self, address: int, array: NDArray[Any]) -> None:
        """The driver has copied the array, which must be contiguous, when this returns."""
        _call("cuMemcpyHtoDAsync", address, array.ctypes.data, array.nbytes, self.stream)

    def read(self, address: int, size: int) -> bytes:
        """Blocks until earlier work on the stream ends, as any copy to pageable memory does."""
        array = np.zeros(size, np.uint8)
        _call("cuMemcpyDtoHAsync", array.ctypes.data, address, size, self.stream)
        return array.tobytes()

    def launch(self, kernel: Any, plan: _core.CudaPlan, totals: int, extremes: int) -> None:
        grid, block = (plan.blocks, 1, 1), (plan.THREADS, 1, 1)
        arguments = plan.arguments(totals, extremes)
        _call("cuLaunchKernel", kernel, *grid, *block, 0, self.stream, arguments, 0)
