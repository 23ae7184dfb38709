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

_MOST_JOBS_AT_ONCE = 2**14  # Their totals take a quarter of the workspace.
_TOTALS_BYTES = _core.CudaPlan.TOTALS_BYTES

_unusable: set[int] = set()  # The GPUs for which the kernel could not be compiled or loaded.


class _Launched(NamedTuple):
    plan: _core.CudaPlan
    extremes: int  # An address, or zero if only the counts are wanted.
    locations: Sequence[Location]


def tallies_of(jobs: Sequence[Job]) -> list[_core.Tally | None]:
    """A tally equal to the host's for each job that the kernel supports, and None for the rest."""
    tallies: list[_core.Tally | None] = [None] * len(jobs)
    batches: dict[tuple[int, int, int], list[int]] = {}
    for number, job in enumerate(jobs):
        arrays = [x.on_device.array for x in job.tensors() if type(x) is Piecewise and x.on_device]
        index, *others = set(map(gpu_of, arrays))
        if index is not None and not others and index not in _unusable and _gpu(index):
            batch = index, stream_for(arrays, index), number // _MOST_JOBS_AT_ONCE
            batches.setdefault(batch, []).append(number)
    for (index, stream, _), numbers in batches.items():
        found = _run_together([jobs[number] for number in numbers], index, stream)
        for number, tally in zip(numbers, found, strict=True):
            tallies[number] = tally
    return tallies


@functools.cache
def _gpu(index: int) -> Gpu | None:
    try:
        gpu: Gpu = importlib.import_module("ulpcheck._engine.device.cuda_driver").Gpu(index)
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
        first = queue.reserve(size)
        assert first is not None
        queue.zero(first, size)
        launches = [
            _launch(queue, job, first + number * _TOTALS_BYTES, index)
            for number, job in enumerate(jobs)
        ]
        totals = queue.read(first, size) if any(launches) else b""
        return [
            launched and _tally(queue, launched, totals[at : at + _TOTALS_BYTES])
            for launched, at in zip(launches, range(0, size, _TOTALS_BYTES), strict=True)
        ]


def _launch(queue: Queue, job: Job, totals: int, index: int) -> _Launched | None:
    tensors = job.tensors()
    if job.histogram_steps is not None or any(x.type.is_complex for x in tensors):
        return None
    locations = [found for x in tensors if (found := _place(queue, x, len(job.actual.shape)))]
    if len(locations) < len(tensors):
        return None
    try:
        plan = _core.plan_cuda(
            job, [(x.address, x.strides) for x in locations], queue.gpu.processors
        )
    except (TypeError, ValueError):  # The host raises it again, where the tensor's name is known.
        return None
    if plan is None or index in _unusable:
        return None
    extremes = queue.reserve(plan.blocks * plan.EXTREMES_BYTES) if _wants_report(job) else 0
    if extremes is None:
        return None
    try:
        kernel = queue.gpu.kernel_for(plan)
    except Exception as error:
        _do_without(index, error)
        return None
    queue.launch(kernel, plan, totals, extremes)
    return _Launched(plan, extremes, locations)


def _wants_report(job: Job) -> bool:
    return job.goal == _core.Goal.report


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
    return Location(address, [stride if extent > 1 else 0 for stride, extent in strides], None)


def _tally(queue: Queue, launched: _Launched, totals: bytes) -> _core.Tally | None:
    plan = launched.plan
    size = plan.listed_blocks(totals) * plan.EXTREMES_BYTES
    return plan.tally(totals, queue.read(launched.extremes, size) if size else b"")
