"""Judges one call of a port's module by the error that the reference has at that precision."""

import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

import torch

from ulpcheck import _core
from ulpcheck._api.pairs import Settings, job_for
from ulpcheck._api.prepare import prepare
from ulpcheck._engine.budget import Budget
from ulpcheck._engine.job import Job
from ulpcheck._engine.reporting import report_on
from ulpcheck._engine.run import run
from ulpcheck._results.margins import END_TO_END, share_used
from ulpcheck._results.records import Statistic
from ulpcheck._results.report import Report
from ulpcheck._rules import Exact
from ulpcheck._rules.whole import RelativeNorm
from ulpcheck.models._replay import is_like, nearest
from ulpcheck.models._values import Path, Tensor, tensors_in

_SHORTEST_ROW = 8
_MASKED_BELOW = -1e4  # A logit of -1e9 would be all of its row's norm.

# An output of zeros has a relative norm of 1, and must fail even if the reference's is no better.
_HIGHEST_LIMIT = 0.9


class Judged(NamedTuple):
    job: Job | None
    report: Report
    place: str = ""  # Which of the module's calls and tensors it is about, if there are several.

    @property
    def share(self) -> float:
        """Any failure ranks above any pass."""
        share = share_used(self.report) or 0
        return share if self.report.passed else max(share, 1 + 1e-9)


class OnnxValues(list[Tensor]):
    """The values that enter or leave a module's nodes, in no meaningful order."""


def paired_outputs(port: object, reference: object) -> dict[Path, Tensor]:
    """The port's tensors, under the paths that they have in the reference's result."""
    theirs, ours = tensors_in(reference), tensors_in(port)
    if isinstance(port, OnnxValues):
        return {
            path: found for path, x in theirs.items() if (found := nearest(x, port)) is not None
        }
    if theirs.keys() & ours.keys():
        return {path: ours[path] for path in theirs if path in ours}
    return dict(zip(theirs, ours.values(), strict=False))


class Versions(NamedTuple):
    """One output, four ways."""

    port: Tensor
    exact: Tensor  # The reference's module on the port's inputs, in a wider precision.
    baseline: Tensor | None  # The same, in the port's precision.
    chained: Tensor | None  # From the reference's own run.


class Judge(NamedTuple):
    factor: float
    precision: torch.dtype  # The port's.
    least_error: float  # That which is put down to the baseline, however well it did.
    mask: Tensor | None
    is_mask_given: bool
    has_channels: bool  # Whether tensors of four axes or more are images.

    def worst_output(
        self,
        port: object,
        exact: object,
        baseline: object,
        chained: object,
        *,
        is_final: bool = False,
    ) -> Judged | None:
        """None if the two have no tensor in common."""
        exacts, *others = map(tensors_in, (exact, baseline, chained))
        judged = []
        for number, (path, found) in enumerate(paired_outputs(port, exact).items()):
            place = f"the output {'.'.join(map(str, path))}" if number else ""
            if found.shape != exacts[path].shape:
                if not number:
                    return None
                # Deeper in, a cache may be allocated to another length.
                if len(path) == 1 and isinstance(
                    unlike := job_for(found, exacts[path], Settings(), False), Report
                ):
                    judged.append(Judged(None, unlike, place))
            elif found.numel():
                first, second = (
                    x[path] if path in x and is_like(x[path], exacts[path]) else None
                    for x in others
                )
                versions = Versions(found, exacts[path], first, second)
                judged += (
                    x._replace(place=place)
                    for x in self._judge(versions, is_final and len(path) < 2)
                )
        return max(judged, key=lambda x: x.share, default=None)

    def _judge(self, versions: Versions, by_columns_too: bool) -> Iterator[Judged]:
        found, exact, baseline, _ = versions
        where = self._mask_for(found.shape)
        if not (found.is_floating_point() or found.is_complex()):  # A near tie may go either way.
            ties = (
                0 if baseline is None else run(prepare(baseline, exact, Exact(), where)).mismatches
            )
            job = prepare(found, exact, Exact(), where, budget=Budget(int(self.factor * ties), 0.0))
            tally = run(job)
            yield Judged(job, report_on(job, tally, job.verdict(tally)))
            return
        if exact.is_floating_point() and found.element_size() > 1 and exact.min() <= _MASKED_BELOW:
            is_live = (exact > _MASKED_BELOW).cpu() | (found > _MASKED_BELOW / 2).cpu()
            if is_live.any() and exact.max() < -_MASKED_BELOW / 10:
                where = is_live if where is None else where & is_live

        row = 1 if self.has_channels and found.ndim > 3 else -1
        long_axes = [x for x, extent in enumerate(found.shape) if extent >= _SHORTEST_ROW]
        has_rows = found.ndim and row % found.ndim in long_axes
        columns: list[int | None] = [x for x in long_axes if x != row % found.ndim]
        del columns[:-1]
        # A large column, such as a coordinate beside a score, hides the rest of its row.
        for axis in [row, *columns * by_columns_too] if has_rows else columns or [None]:
            yield self._by_rows(versions, axis, where)

    def _by_rows(self, versions: Versions, axis: int | None, where: Tensor | None) -> Judged:
        found, exact, baseline, chained = versions

        def errors_of(tensor: Tensor, reference: Tensor) -> tuple[float, float]:
            """Those of the worst row and of the mean one."""
            job = prepare(tensor, reference, RelativeNorm(math.inf, axis=axis), where)
            job = job._replace(goal=_core.Goal.mismatches)  # It needs no maxima.
            figure = job.verdict(run(job)).statistics[0]
            return (figure.value, figure.mean) if figure.value < math.inf else (0, 0)

        least = self.least_error
        if found.element_size() < self.precision.itemsize:
            least = max(least, torch.finfo(found.dtype).eps / 4)
        least *= 4 if found.numel() < 64 else 1  # The baseline may be lucky in a few elements.
        usual = (0, 0) if baseline is None else errors_of(baseline, exact)
        limit, mean_limit = (
            min(float(f"{self.factor * max(x, least):.3g}"), _HIGHEST_LIMIT) for x in usual
        )

        job = prepare(found, exact, RelativeNorm(limit, axis=axis), where)
        verdict = job.verdict(tally := run(job))
        report = report_on(job, tally, verdict)
        statistics, notes = list(report.statistics), list(report.notes)
        # One ill-conditioned row raises the limit for the worst, but hardly that for the mean.
        if verdict.passed and (mean := verdict.statistics[0].mean) > mean_limit:
            statistics.append(Statistic("mean relative norm", mean, mean_limit, False))
        if chained is not None:
            statistics.append(Statistic(END_TO_END, errors_of(found, chained)[0], limit, True))
        if self.factor * usual[0] > _HIGHEST_LIMIT:
            notes.append(
                f"The reference itself is off by {usual[0]:.2g} here in {self.precision}, so this "
                "step needs a wider format."
            )
        passed = report.passed and all(x.passed for x in statistics)
        return Judged(
            job,
            dataclasses.replace(
                report, passed=passed, statistics=tuple(statistics), notes=tuple(notes)
            ),
        )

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
        if shape == mask.shape and not self.is_mask_given:  # There may be as many labels as tokens.
            return None
        if shape[: mask.ndim] == mask.shape:
            return mask.reshape(*mask.shape, *[1] * (len(shape) - mask.ndim))
        is_flattened = len(shape) == 2 and mask.ndim == 2 and shape[0] == mask.numel() > len(mask)
        return mask.reshape(-1, 1) if is_flattened else None
