"""The required size and shape of a host buffer, and the check of a given one."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from ulpcheck._base.arguments import dimensions, shown, whole_number
from ulpcheck.stepio._problems import Problem


class Layout(NamedTuple):
    direction: str  # "input" or "output"
    name: str
    remark: str  # Follows the name in messages, such as " (broadcast)" or the return type.
    leading: dict[str, int]  # The extent of each leading axis by its description, outermost first.
    tensor_shape: tuple[int, ...]

    @property
    def full_shape(self) -> tuple[int, ...]:
        return (*self.leading.values(), *self.tensor_shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return (*(extent for extent in self.leading.values() if extent != 1), *self.tensor_shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def problem_with(self, buffer: Any, strict_shapes: bool) -> Problem | None:
        subject = f"{self.direction} {self.name!r}"
        size, shape = _measure(subject, buffer)
        factors = [f"{extent} {what}" for what, extent in self.leading.items()]
        factors.append(f"{math.prod(self.tensor_shape)} elements of shape {self.tensor_shape}")
        if size != self.size:
            kind, found, needed = "size", f"{size} elements", f"{self.size} ="
        elif strict_shapes and shape not in (None, self.shape, self.full_shape):
            kind, found, needed = "shape", f"shape {shape}", f"{self.shape}, from"
        else:
            return None
        text = f"{subject}{self.remark} has {found}, but needs {needed} {' x '.join(factors)}"
        return Problem(f"{self.direction}_{kind}", self.name, text)


def _measure(subject: str, buffer: Any) -> tuple[int, tuple[int, ...] | None]:
    """The count of elements, and the shape unless only a count was given."""
    if isinstance(buffer, numbers.Integral):
        return whole_number(f"the element count of {subject}", buffer, least=0), None
    if hasattr(buffer, "shape"):
        shape = dimensions(f"the shape of {subject}", tuple(buffer.shape))
    elif isinstance(buffer, list | tuple):
        shape = np.shape(buffer)
    else:
        try:
            shape = memoryview(buffer).shape or ()
        except TypeError:
            raise TypeError(
                f"{subject} must be an array or a count of elements, but got {shown(buffer)}"
            ) from None
    return math.prod(shape), shape
