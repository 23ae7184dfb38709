"""Dispatches a job to the back end for its tensors: in memory, host, Dask or device."""

import math
from typing import Any

import numpy as np

from ulpcheck import _core
from ulpcheck._base.formats import TYPES
from ulpcheck._base.tensors import InMemory, Piecewise
from ulpcheck._engine.job import Job, Selector
from ulpcheck._rules import Exact


def run(job: Job) -> _core.Tally:
    tally = _dispatch(job)
    if job.rule._native.judges_whole_tensor and job.verdict(tally).needs_moments:
        return _dispatch(job._replace(allows_raw_sums=False))
    return tally


def _dispatch(job: Job) -> _core.Tally:
    if job.is_in_memory():
        return _core.compare(job, job.threads, None)
    for side in "actual", "expected":
        tensor = getattr(job, side)
        if type(tensor) is Piecewise and tensor.undefined:
            defined: dict[str, Any] = {side: tensor._replace(undefined=None)}
            return _run_with_undefined(job._replace(**defined), tensor.undefined)

    # The other back ends are loaded only when a job needs them.
    from ulpcheck._engine import cluster, host

    if job.marks is not None:  # The marks array is local to this process, and covers one piece.
        return host.run_piece(job, job.box())
    if cluster.is_for_dask(job):
        return cluster.run_with_dask(job)
    if job.is_on_device():
        from ulpcheck._engine import device

        if tally := device.tally_of(job):
            return tally
    return host.run_in_pieces(job)


def passes(job: Job) -> bool:
    return job.verdict(run(job)).passed


def _run_with_undefined(job: Job, undefined: Piecewise) -> _core.Tally:
    """An element with no value, as an x in a hex dump, fails every rule and is shown as a NaN."""
    defined = (*job.selectors, Selector(undefined, selects_zeros=True))
    tally = _dispatch(job._replace(selectors=defined))
    nans = InMemory(np.asarray(math.nan), TYPES["float64"]).broadcast_to(job.actual.shape)
    failing = job.with_rule(Exact(equal_nan=False))._replace(
        actual=nans,
        expected=nans,
        under_test=nans.type,
        selectors=(*job.selectors, Selector(undefined)),
        probes_zero_output=False,
    )
    tally.merge_undefined(run(failing), job.cap is not None)
    return tally
