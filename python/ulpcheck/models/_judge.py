"""Judges one call of a port's module by the error that the reference has at that precision."""

import dataclasses
import math
from typing import Any, NamedTuple

import torch

from ulpcheck._api.prepare import prepare
from ulpcheck._engine.budget import Budget
from ulpcheck._engine.job import Job
from ulpcheck._engine.reporting import report_on
from ulpcheck._engine.run import run
from ulpcheck._results.margins import INHERITED, share_used
from ulpcheck._results.records import Statistic
from ulpcheck._results.report import Report
from ulpcheck._rules import Exact
from ulpcheck._rules.whole import RelativeNorm
from ulpcheck.models._replay import is_like, nearest
from ulpcheck.models._values import Path, Tensor, tensors_in

_SHORTEST_ROW = 8

# In half ULPs: the least error that is put down to the reference. Wide formats have more room, as
# other kernels differ there by their order of summation, which 16 bits hide.
_LEAST_ERROR = {2: 0.5, 4: 32, 8: 32}


class Judged(NamedTuple):
    job: Job
    report: Report
    output: str  # Which of the module's tensors it is about, if not the first.

    @property
    def share(self) -> float:
        """Any failure ranks above any pass."""
        share = share_used(self.report) or 0
        return share if self.report.passed else max(share, 1 + 1e-9)


def paired_outputs(port: Any, reference: Any) -> dict[Path, Tensor]:
    """The port's tensors, under the paths that they have in the reference's result."""
    theirs, ours = tensors_in(reference), tensors_in(port)
    if isinstance(port, OnnxValues):
        return {
            path: found for path, x in theirs.items() if (found := nearest(x, port)) is not None
        }
    if theirs.keys() & ours.keys():
        return {path: ours[path] for path in theirs if path in ours}
    return dict(zip(theirs, ours.values(), strict=False))


class OnnxValues(list[Tensor]):
    """The values that enter or leave a module's nodes, in no meaningful order."""


class Judge(NamedTuple):
    factor: float
    precision: torch.dtype  # The port's.
    mask: Tensor | None
    has_channels: bool  # Whether tensors of four axes or more are images.

    def worst_output(self, port: Any, exact: Any, baseline: Any, chained: Any) -> Judged | None:
        """None if the two have no tensor in common. ``chained`` is from the reference's own run."""
        exacts, baselines, chains = map(tensors_in, (exact, baseline, chained))
        judged = []
        for number, (path, found) in enumerate(paired_outputs(port, exact).items()):
            if found.numel() and is_like(found, exacts[path]):
                others = (
                    x if x is not None and is_like(x, found) else None
                    for x in (baselines.get(path), chains.get(path))
                )
                label = ".".join(map(str, path)) if number else ""
                judged.append(Judged(*self._judge(found, exacts[path], *others), label))
            elif not number and found.shape != exacts[path].shape:
                return None
        return max(judged, key=lambda x: x.share, default=None)

    def _judge(
        self, found: Tensor, exact: Tensor, baseline: Tensor | None, chained: Tensor | None
    ) -> tuple[Job, Report]:
        where = self._mask_for(found.shape)
        if not (found.is_floating_point() or found.is_complex()):  # A near tie may go either way.
            ties = (
                0 if baseline is None else run(prepare(baseline, exact, Exact(), where)).mismatches
            )
            return _reported(
                prepare(found, exact, Exact(), where, budget=Budget(int(self.factor * ties), 0.0))
            )
        axis: int | None = 1 if self.has_channels and found.ndim > 3 else -1
        if not found.ndim or found.shape[axis or 0] < _SHORTEST_ROW:
            axis = None

        def error_of(tensor: Tensor, reference: Tensor) -> float:
            job = prepare(tensor, reference, RelativeNorm(math.inf, axis=axis), where)
            figure = job.verdict(run(job)).statistics[0].value
            return figure if figure < math.inf else 0

        coarsest = max(found.dtype.to_real(), self.precision, key=lambda x: torch.finfo(x).eps)
        least = _LEAST_ERROR[max(coarsest.itemsize, 2)] * torch.finfo(coarsest).eps / 2
        usual = 0 if baseline is None else error_of(baseline, exact)
        limit = float(f"{self.factor * max(usual, least):.3g}")
        job, report = _reported(prepare(found, exact, RelativeNorm(limit, axis=axis), where))
        if chained is not None:
            inherited = Statistic(INHERITED, error_of(found, chained), limit, True)
            report = dataclasses.replace(report, statistics=(*report.statistics, inherited))
        return job, report

    def _mask_for(self, shape: tuple[int, ...]) -> Tensor | None:
        """The mask covers the leading axes, or the batch and the tokens on both sides of heads."""
        mask = self.mask
        if mask is None:
            return None
        if (
            mask.ndim == 2
            and len(shape) == 4
            and not self.has_channels
            and (shape[0], shape[2]) == mask.shape
        ):
            return mask[:, None, :, None] if shape[1] != shape[2] else None
        if shape[: mask.ndim] == mask.shape:
            return mask.reshape(*mask.shape, *[1] * (len(shape) - mask.ndim))
        is_flattened = len(shape) == 2 and mask.ndim == 2 and shape[0] == mask.numel() > len(mask)
        return mask.reshape(-1, 1) if is_flattened else None


def _reported(job: Job) -> tuple[Job, Report]:
    tally = run(job)
    return job, report_on(job, tally, job.verdict(tally))
