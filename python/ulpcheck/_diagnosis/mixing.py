"""The hypothesis that a matrix mixes the few channels of an axis, as between colour spaces."""

from collections.abc import Iterator

import numpy as np

from ulpcheck._diagnosis.evidence import Evidence, misfit
from ulpcheck._diagnosis.regression import coefficients
from ulpcheck._diagnosis.wording import many_of
from ulpcheck._results.records import Finding

_MOST_CHANNELS, _ANCHORS = 4, 256


def mixed(evidence: Evidence) -> Iterator[Finding]:
    wrong = evidence.some(evidence.wrong.finite(), _ANCHORS)
    if evidence.failing < 0.2 or wrong.size < _ANCHORS or len(np.unique(wrong.expected)) < 32:
        return
    for axis in (x for x in evidence.long_axes if evidence.extents[x] <= _MOST_CHANNELS):
        channels = np.arange(evidence.box[axis].start, evidence.box[axis].stop)
        around = np.repeat(wrong.indices[:, :, None], len(channels), axis=2)
        around[axis] = channels
        features = np.column_stack([evidence.references_at(around), np.ones(wrong.size)])
        is_own = wrong.indices[axis] == channels[:, None]
        matrix = coefficients(features[None], wrong.actual[None], is_own)
        fitted = (features * matrix[is_own.argmax(axis=0)]).sum(axis=1)
        weights = np.nan_to_num(matrix[:, :-1])
        from_others = np.abs(weights - np.diag(np.diag(weights))).max()
        from_itself = np.nanmax(np.abs(np.diag(matrix) - 1), initial=0)
        if not (misfit(wrong, fitted) < 0.15 and from_others > from_itself / 10):
            continue
        if (explained := evidence.explained_by(wrong, fitted, 0.85)) is not None:
            places = many_of(axis, len(evidence.extents))
            claim = f"Actual is the reference with its {len(channels)} {places} mixed by a matrix."
            cause = "wrong coefficients or a wrong order of inputs, as in a conversion of colours"
            yield evidence.finding_among_numbers("scaled", claim, explained, cause)
            return
