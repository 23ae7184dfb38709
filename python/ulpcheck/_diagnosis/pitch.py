"""The hypothesis that rows were written with one length and read with another."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck._diagnosis.evidence import Evidence, Points
from ulpcheck._diagnosis.gather import Indices
from ulpcheck._diagnosis.index_maps import IndexMap, best_confirmed, flat_map, holds_value_of
from ulpcheck._results.records import Finding

_NEAR = 130  # Pitches this close to the length are all tried.
_LEAST_PLANE = 8  # Among fewer elements, some pitch fits a mere copy of one.
_LEAST_SHARE = 0.15  # The padding, and rows read from beyond the end, are unexplained.
_USUAL_CAUSE = "a padded row pitch or leading dimension, or a stride taken from another tensor"


class _Rows(NamedTuple):
    shape: tuple[int, ...]
    first_axis: int  # The axes from this one on make a row.
    plane: int  # The count starts again after this many elements.
    is_fortran: bool = False

    @property
    def length(self) -> int:
        return math.prod(self.shape[self.first_axis :])

    def sources(self, indices: Indices, pitch: Any, is_written: bool) -> Indices:
        def move(flat: NDArray[Any]) -> NDArray[Any]:
            read, written = (self.length, pitch) if is_written else (pitch, self.length)
            within = flat % self.plane
            row, column = np.divmod(within // self.length * read + within % self.length, written)
            source = row * self.length + column
            exists = (column < self.length) & (source < self.plane)
            return np.where(exists, flat - within + source, -1)

        order = slice(None, None, -1 if self.is_fortran else 1)
        return flat_map(self.shape, move)(indices[order])[order]

    def map(self, pitch: int, is_written: bool) -> IndexMap:
        rows = "Columns" if self.is_fortran else "Rows" if self.length > 1 else "Elements"
        if self.length > 1:
            rows += f" of {self.length:,} elements"
        if len(self.shape) > 2:
            rows += f" (one for each index up to axis {self.first_axis - 1})"
        written, read = (pitch, self.length) if is_written else (self.length, pitch)
        claim = f"{rows} were written {written:,} apart, and read {read:,} apart."
        return IndexMap(
            "pitch", claim, _USUAL_CAUSE, lambda x: self.sources(x, pitch, is_written), _LEAST_SHARE
        )


def pitch(evidence: Evidence) -> Iterator[Finding]:
    shape, wrong = evidence.job.expected.shape, evidence.wrong
    if evidence.failing < 0.1 or not wrong.indices[:, 0].any():  # No pitch moves the first element.
        return
    # Early mismatches have their sources inside the tensor, and near one another in a file.
    trial = evidence.varied(wrong.first(max(48, wrong.size // 8)))
    scored = [x for rows in _ways_to_cut(shape) for x in _best_pitches(evidence, trial, rows)]
    scored.sort(key=lambda entry: -entry[0])
    yield from best_confirmed(evidence, [map for _, map in scored[:4]])


def _ways_to_cut(shape: tuple[int, ...]) -> Iterator[_Rows]:
    size = math.prod(shape)
    for axis in range(1, len(shape) + 1):
        if shape[axis - 1] > 1:
            planes = dict.fromkeys([size, math.prod(shape[axis - 1 :])])
            yield from (_Rows(shape, axis, plane) for plane in planes if plane >= _LEAST_PLANE)
    if len(shape) == 2:
        yield _Rows(shape[::-1], 1, size, is_fortran=True)


def _best_pitches(evidence: Evidence, trial: Points, rows: _Rows) -> Iterator[tuple[int, IndexMap]]:
    length, inner = rows.length, math.prod(rows.shape[rows.first_axis + 1 :])
    steps, others = np.arange(-_NEAR, _NEAR), np.array(rows.shape)
    start = evidence.wrong.indices[:: -1 if rows.is_fortran else 1, 0]
    first_wrong = int(np.ravel_multi_index(tuple(start), rows.shape))
    pitches = np.unique(
        np.r_[
            length + steps,
            length + inner * steps[::-1][_NEAR - 33 : _NEAR + 32],
            length * np.arange(2, 9),
            length // np.arange(2, 9),
            -(-length // 2 ** np.arange(14)) * 2 ** np.arange(14),
            -(-length // inner // 2 ** np.arange(14)) * 2 ** np.arange(14) * inner,
            others * inner,
            [first_wrong, first_wrong // inner * inner],  # Where a shorter row ends.
        ]
    )
    pitches = pitches[(pitches > 0) & (pitches != length)]
    repeated = trial.where(np.tile(np.arange(trial.size), len(pitches)))
    for is_written in True, False:
        sources = rows.sources(repeated.indices, np.repeat(pitches, trial.size), is_written)
        scores = (
            holds_value_of(evidence, repeated, sources)[0].reshape(len(pitches), -1).sum(axis=1)
        )
        for best in np.argsort(-scores, kind="stable")[:2]:
            if scores[best] >= 3:
                yield int(scores[best]), rows.map(int(pitches[best]), is_written)
