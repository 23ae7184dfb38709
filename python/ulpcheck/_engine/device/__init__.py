"""Checks tensors on the device that holds them. docs/gpu.md describes both backends.

``cuda_kernel`` is a CUDA kernel that gives all that a report needs. ``prefilter`` uses torch's own
operations on any device, and can say only that a tensor passes.
"""

import logging
import os
from collections.abc import Sequence

from ulpcheck import _core
from ulpcheck._engine.device import cuda_kernel, prefilter
from ulpcheck._engine.job import Job

_WAYS = ("cuda", "torch", "host")  # The fastest first.
_KERNEL = "the CUDA kernel"
_log = logging.getLogger("ulpcheck.device")


def _may_use(way: str) -> bool:
    fastest = os.environ.get("ULPCHECK_DEVICE") or _WAYS[0]
    if fastest not in _WAYS:
        raise ValueError(f"ULPCHECK_DEVICE must be cuda, torch or host, but is {fastest!r}")
    return _WAYS.index(way) >= _WAYS.index(fastest)


def tally_of(job: Job) -> _core.Tally | None:
    """The CUDA kernel's tally, equal to the host's, or None if the host must run the job."""
    tally = cuda_kernel.tallies_of([job])[0] if _may_use("cuda") else None
    _log.debug("shape %s: checked by %s", job.actual.shape, _KERNEL if tally else "the host")
    return tally


def passing_tallies(jobs: Sequence[Job]) -> list[_core.Tally | None]:
    """For each job that passes, a tally with enough in it to detect a weak pass.

    None means a failure, or a job that the host must run. The jobs share one synchronisation.
    """
    jobs = [job._replace(goal=_core.Goal.verdict) for job in jobs]
    by_kernel = cuda_kernel.tallies_of(jobs) if _may_use("cuda") else [None] * len(jobs)
    left = [job for job, tally in zip(jobs, by_kernel, strict=True) if tally is None]
    by_torch = iter(prefilter.passing_tallies(left) if _may_use("torch") else [None] * len(left))
    tallies = [tally or next(by_torch) for tally in by_kernel]
    passes = [
        tally if tally and job.verdict(tally).passed else None
        for job, tally in zip(jobs, tallies, strict=True)
    ]
    for job, passed, of_kernel in zip(jobs, passes, by_kernel, strict=True):
        if passed:
            backend = _KERNEL if of_kernel else "the torch prefilter"
            _log.debug("shape %s: checked by %s", job.actual.shape, backend)
    return passes
