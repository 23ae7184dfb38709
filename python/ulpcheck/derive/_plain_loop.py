"""The error of a float32 loop that adds the terms of a sum one by one, as a simple kernel does."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

FEWEST_TERMS = 64  # A shorter loop errs no more than the steps around it.
_SAMPLES = 32  # Of the partial sums of each loop.
_UNIT = 2.0**-24
_EXPONENT_BITS = 0x7F800000
# For the squared error of a loop, over its variance: what chance explains, and how many times the
# median is too odd for a line to stand for the rest.
_CHANCE_RATIO, _ODD_RATIO = 4, 20


class Reduction(NamedTuple):
    """A sum or a mean along axes, whose terms are at hand."""

    terms: NDArray[Any]
    axes: int | Sequence[int] | None
    is_mean: bool

    def loop_squares(self) -> NDArray[Any]:
        """For each result, in a flat array, the mean square size of what its loop rounds.

        A rounding errs by up to half an epsilon times that size.
        """
        axes = np.atleast_1d(
            np.arange(self.terms.ndim) if self.axes is None else self.axes
        ).tolist()
        count = math.prod(self.terms.shape[x] for x in axes)
        lines = np.moveaxis(self.terms, axes, range(-len(axes), 0)).reshape(-1, count)
        partial_sums = lines.astype(np.float32)
        partial_sums.cumsum(-1, out=partial_sums)
        sampled = partial_sums[:, :: -(count // _SAMPLES)]
        binades = (sampled.view(np.uint32) & _EXPONENT_BITS).view(np.float32)
        squares: NDArray[Any] = np.square(binades, dtype=np.float64).mean(-1)

        # Equal or tiny terms all round one way. The loop's own errors show how much that adds.
        errors = partial_sums[:, -1] - lines.sum(-1)
        ratios = np.square(errors / _UNIT) / (count / 3 * squares)
        ratios[~np.isfinite(ratios)] = 0
        # One odd line must not loosen the others, so it speaks only for itself.
        usual = np.minimum(ratios, _ODD_RATIO * np.median(ratios)).mean()
        squares *= np.maximum(ratios - _CHANCE_RATIO, max(1, usual))
        return squares / count**2 if self.is_mean else squares
