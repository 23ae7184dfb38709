"""Finds the row of the core's precision table for a NumPy type or a name."""

from typing import Any, NamedTuple

import numpy as np

from ulpcheck import _core
from ulpcheck._arguments import shown


class ElementType(NamedTuple):
    name: str
    row: int
    format: _core.Format  # Of each part, if complex.
    is_complex: bool

    @property
    def itemsize(self) -> int:
        return self.format.bytes * (2 if self.is_complex else 1)


_REAL = {
    format.name: ElementType(format.name, row, format, False)
    for row, format in enumerate(_core.formats())
}
TYPES = _REAL | {
    name: _REAL[part]._replace(name=name, is_complex=True)
    for name, part in [("complex128", "float64"), ("complex64", "float32")]
}

# dtype.name is computed on each use, which would dominate a small check.
_by_scalar_type: dict[type, ElementType] = {}


def type_of(dtype: np.dtype[Any]) -> ElementType | None:
    """The type that elements of this dtype have, or None if ulpcheck does not read it."""
    found = _by_scalar_type.get(dtype.type)
    if found is None and (found := TYPES.get(dtype.name)):
        _by_scalar_type[dtype.type] = found
    return found


def type_named(dtype: Any) -> ElementType:
    """The type that a ``dtype=`` argument names."""
    if isinstance(dtype, str):
        if dtype not in TYPES:
            raise ValueError(f"dtype must be one of {', '.join(TYPES)}, but got {dtype!r}")
        return TYPES[dtype]
    try:
        found = type_of(np.dtype(dtype))
    except (TypeError, ValueError):
        found = None
    if found is None:
        raise TypeError(f"dtype must name a format, such as 'bfloat16', but got {shown(dtype)}")
    return found
