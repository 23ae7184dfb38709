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
    # One row or one tile in a corner lies on one side too, but the diagonal does not bound it.
    reach = np.ptp(evidence.wrong.indices[[rows, columns]], axis=1).min()
    if reach < evidence.extents[rows] / 2:
        return ""
    for side, words in (-1, "below"), (1, "above"):
        has_data_across = np.count_nonzero(anywhere * side < 0) > len(anywhere) / 5
        if len(wrong) >= 24 and (wrong * side >= 0).all() and has_data_across:
            is_full = evidence.failing > 0.4 * np.mean(evidence.anywhere.expected != 0)
            on = "" if wrong.all() else "on or "
            return f" {'' if is_full else 'in places '}{on}{words} the diagonal"
    return ""
