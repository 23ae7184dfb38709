"""Runs jobs in the CUDA kernel of csrc/cuda, which reads each tensor once, in place."""

from __future__ import annotations

import functools
import importlib
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ulpcheck import _core
from ulpcheck._base.tensors import InMemory, OnDevice, Piecewise, Tensor, without_repeats
from ulpcheck._engine.device.cuda_arrays import Location, gpu_of, locate, stream_for
from ulpcheck._engine.job import Job

if TYPE_CHECKING:
    from ulpcheck._engine.device.cuda_driver import Gpu, Queue

MOST_JOBS_AT_ONCE = 2**12  # The result of each takes about 1 KiB of pinned memory.
_TOTALS_BYTES = _core.CudaPlan.TOTALS_BYTES
_LISTED_BYTES = _core.CudaPlan.LISTED_BYTES
_RESULT_BYTES = _core.CudaPlan.RESULT_BYTES

_unusable: set[int] = set()  # The GPUs for which the kernel could not be compiled or loaded.


class _Planned(NamedTuple):
    plan: _core.CudaPlan
    kernel: object
    locations: Sequence[Location]  # These keep the operands alive.


def tallies_of(jobs: Sequence[Job]) -> list[_core.Tally | None]:
    """A tally equal to the host's for each job that the kernel supports, and None for the rest."""
    tallies: list[_core.Tally | None] = [None] * len(jobs)
    batches: dict[tuple[int, int, int], list[int]] = {}
    for number, job in enumerate(jobs):
        arrays = [x.on_device.array for x in job.tensors() if type(x) is Piecewise and x.on_device]
        index, *others = set(map(gpu_of, arrays))
        if index is not None and not others and index not in _unusable and _gpu(index):
            batch = index, stream_for(arrays, index), number // MOST_JOBS_AT_ONCE
            batches.setdefault(batch, []).append(number)
    for (index, stream, _), numbers in batches.items():
        found = _run_together([jobs[number] for number in numbers], index, stream)
        for number, tally in zip(numbers, found, strict=True):
            tallies[number] = tally
    return tallies


@functools.cache
def _gpu(index: int) -> Gpu | None:
    try:
        driver = importlib.import_module("ulpcheck._engine.device.cuda_driver")
        gpu: Gpu = driver.Gpu(index, MOST_JOBS_AT_ONCE * _RESULT_BYTES)
    except Exception as error:
        is_not_installed = isinstance(error, ModuleNotFoundError)
        if not is_not_installed:
            _do_without(index, error)
        return None
    return gpu


def _do_without(index: int, error: Exception) -> None:
    _unusable.add(index)
    warnings.warn(
        f"ulpcheck cannot use its CUDA kernel on GPU {index}, so checks there are slower: {error}",
        RuntimeWarning,
        stacklevel=2,
    )


def _run_together(jobs: Sequence[Job], index: int, stream: int) -> list[_core.Tally | None]:
    gpu, size = _gpu(index), len(jobs) * _TOTALS_BYTES
    assert gpu is not None
    with gpu.queue(stream) as queue:
        # The kernels of one stream run in turn, so they can share the room for their lists.
        listed = queue.reserve(_LISTED_BYTES + size)
        assert listed is not None
        totals = listed + _LISTED_BYTES
        queue.zero(totals, size)
        launched = []
        for number, job in enumerate(jobs):
            if planned := _plan(queue, job, index):
                arguments = planned.plan.arguments(
                    totals + number * _TOTALS_BYTES, listed, gpu.results + number * _RESULT_BYTES
                )
                queue.launch(planned.kernel, planned.plan.blocks, arguments)
            launched.append(planned)
        queue.wait()
        return [planned and planned.plan.tally() for planned in launched]


def _plan(queue: Queue, job: Job, index: int) -> _Planned | None:
    if job.histogram_steps is not None or index in _unusable:
        return None
    locations, axes = [], len(job.actual.shape)
    for tensor in job.tensors():
        if tensor.type.is_complex or (found := _place(queue, tensor, axes)) is None:
            return None
        locations.append(found)
    try:
        plan = _core.plan_cuda(job, [x[:2] for x in locations], queue.gpu.processors)
    except (TypeError, ValueError):  # The host raises it again, where the tensor's name is known.
        return None
    try:
        return _Planned(plan, queue.gpu.kernel_for(plan), locations) if plan else None
    except Exception as error:
        _do_without(index, error)
        return None


def _place(queue: Queue, tensor: Tensor, axes: int) -> Location | None:
    """Where the kernel can read the tensor. A small one from the host is copied to the GPU."""
    if isinstance(tensor, InMemory):
        found = _upload(queue, tensor)
    else:
        found = _on_device(queue, tensor.on_device)
    return found._replace(strides=[0] * axes) if found and not tensor.shape else found


def _on_device(queue: Queue, tensor: OnDevice | None) -> Location | None:
    return tensor and locate(tensor, queue.stream)


def _upload(queue: Queue, tensor: InMemory) -> Location | None:
    array = without_repeats(tensor.array)
    address = queue.reserve(array.nbytes) if array.size and tensor.cut_from is None else None
    if address is None:
        return None
    array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    queue.write(address, array)
    strides = zip(array.strides, array.shape, strict=True)
    return Location(address, [stride if extent > 1 else 0 for stride, extent in strides], array)
