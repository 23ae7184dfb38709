"""Places that the diagonal of a square matrix bounds."""

import numpy as np

from ulpcheck._diagnosis.evidence import Evidence


def by_the_diagonal(evidence: Evidence) -> str:
    """Words such as " below the diagonal", if all the mismatches lie there."""
    if len(evidence.long_axes) < 2 or evidence.wrong.size < 8 or evidence.job.selectors:
        return ""
    rows, columns = evidence.long_axes[-2:]
    if evidence.extents[rows] != evidence.extents[columns] or evidence.extents[rows] < 4:
        return ""
    wrong, anywhere = (
        x.indices[columns] - x.indices[rows]
        for x in (evidence.wrong, evidence.anywhere.where(evidence.anywhere.expected != 0))
    )
    for distance, words in (0, "on"), (1, "just above"), (-1, "just below"):
        if (wrong == distance).all():
            return f" {words} the diagonal"
    for side, words in (-1, "below"), (1, "above"):
        has_data_across = np.count_nonzero(anywhere * side < 0) > len(anywhere) / 5
        if len(wrong) >= 24 and (wrong * side >= 0).all() and has_data_across:
            return f" {'' if wrong.all() else 'on or '}{words} the diagonal"
    return ""
