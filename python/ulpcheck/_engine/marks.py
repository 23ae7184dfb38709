"""Finds where a tensor's mismatches lie."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._base.tensors import Box, extents_of
from ulpcheck._engine.budget import NO_BUDGET
from ulpcheck._engine.job import Job
from ulpcheck._engine.pieces import pieces
from ulpcheck._engine.run import run

_MARKED_AT_ONCE = 2**23


def marked_pieces(job: Job) -> Iterator[tuple[Box, NDArray[np.bool_], int]]:
    """Yield (box, mismatch mask, count) for each piece that has mismatches."""
    job = job._replace(goal=_core.Goal.mismatches, budget=NO_BUDGET)
    boxes = list(pieces(job.box(), job.tensors(), _MARKED_AT_ONCE if job.is_in_memory() else None))
    if len(boxes) > 1 and job.is_on_device():  # Pieces that pass need not come to the host.
        from ulpcheck._engine import device

        tallies = device.passing_tallies([job.within(box) for box in boxes])
        boxes = [box for box, tally in zip(boxes, tallies, strict=True) if tally is None]
    for box in boxes:
        marks = np.zeros(extents_of(box), bool)
        if count := run(job.within(box)._replace(marks=marks)).mismatches:
            yield box, marks, count
