"""Checks for image kernels: geometry, borders, labels, scalars and extrema.

Axes are in NumPy's order. Each check returns None, or raises AssertionError.
"""

from ulpcheck._base.exports import publish as _publish
from ulpcheck.vision._border import check_border
from ulpcheck.vision._extrema import Extrema, check_extrema
from ulpcheck.vision._geometry import Padding, check_dimensions, check_padding, check_region
from ulpcheck.vision._values import check_labels, check_scalar

__all__ = [
    "Extrema",
    "Padding",
    "check_border",
    "check_dimensions",
    "check_extrema",
    "check_labels",
    "check_padding",
    "check_region",
    "check_scalar",
]
_publish(globals())
