"""Compiles the CUDA kernel and runs it. This needs the ``cuda`` extra."""

from __future__ import annotations

import importlib
import threading
from pathlib import Path
from typing import Any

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


def _checked(outcome: tuple[Any, ...]) -> Any:
    """Each of the driver's functions returns its status, and then any result."""
    if outcome[0]:
        raise RuntimeError(f"the GPU's driver reports {outcome[0].name}")
    return outcome[-1]


class Gpu:
    """One GPU, through its primary context, which the frameworks share."""

    def __init__(self, number: int, results_bytes: int) -> None:
        _checked(driver.cuInit(0))
        device = _checked(driver.cuDeviceGet(number))

        def attribute(name: str) -> int:
            asked = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return int(_checked(driver.cuDeviceGetAttribute(asked, device)))

        self.processors = attribute("MULTIPROCESSOR_COUNT")
        major, minor = (attribute(f"COMPUTE_CAPABILITY_{x}") for x in ("MAJOR", "MINOR"))
        self._architecture = f"sm_{major}{minor}"
        self._kernels: dict[str, Any] = {}
        self.lock = threading.Lock()
        self.context = _checked(driver.cuDevicePrimaryCtxRetain(device))
        _checked(driver.cuCtxPushCurrent(self.context))
        try:
            self.workspace = int(_checked(driver.cuMemAlloc(_WORKSPACE_BYTES)))
            # The GPU writes to pinned memory directly, and at the address that the host uses.
            self.results = int(_checked(driver.cuMemAllocHost(results_bytes)))
        finally:
            driver.cuCtxPopCurrent()

    def queue(self, stream: int) -> Queue:
        return Queue(self, stream)

    def kernel_for(self, plan: _core.CudaPlan) -> Any:
        variant = plan.variant
        if variant not in self._kernels:
            code = compile_kernel(plan.source(), self._architecture)
            module = _checked(driver.cuModuleLoadData(code))
            self._kernels[variant] = _checked(driver.cuModuleGetFunction(module, b"compare"))
        return self._kernels[variant]


class Queue:
    """One CUDA stream, which has the GPU's workspace and results to itself while it is entered."""

    def __init__(self, gpu: Gpu, stream: int) -> None:
        self.gpu, self.stream = gpu, stream
        self._free, self._is_busy = gpu.workspace, False

    def __enter__(self) -> Queue:
        _checked(driver.cuCtxPushCurrent(self.gpu.context))
        self.gpu.lock.acquire()
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self.wait()
        finally:
            self.gpu.lock.release()
            driver.cuCtxPopCurrent()

    def reserve(self, size: int) -> int | None:
        """The address of ``size`` bytes of the workspace, or None if they do not fit."""
        address = self._free
        if address + size > self.gpu.workspace + _WORKSPACE_BYTES:
            return None
        self._free += -(-size // _ALIGNMENT) * _ALIGNMENT
        return address

    def zero(self, address: int, size: int) -> None:
        self._is_busy = True
        _checked(driver.cuMemsetD8Async(address, 0, size, self.stream))

    def write(self, address: int, array: NDArray[Any]) -> None:
        """The array must be contiguous, and stay as it is until wait() returns."""
        self._is_busy = True
        _checked(driver.cuMemcpyHtoDAsync(address, array.ctypes.data, array.nbytes, self.stream))

    def launch(self, kernel: Any, blocks: int, arguments: int) -> None:
        self._is_busy = True
        grid_and_block = blocks, 1, 1, _core.CudaPlan.THREADS, 1, 1
        _checked(driver.cuLaunchKernel(kernel, *grid_and_block, 0, self.stream, arguments, 0))

    def wait(self) -> None:
        if self._is_busy:
            _checked(driver.cuStreamSynchronize(self.stream))
            self._is_busy = False
