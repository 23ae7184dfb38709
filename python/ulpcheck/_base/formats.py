"""Element types: maps a NumPy dtype or a name to its row in the core's table of formats."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._base.arguments import shown

_NUMPYS_OWN = frozenset(np.dtype(code).name for code in "?bBhHiIqQefdFD")


class ElementType(NamedTuple):
    name: str
    row: int
    format: _core.Format  # Of each part, if complex.
    is_complex: bool
    itemsize: int
    storage: np.dtype[Any]  # NumPy's own type, or else the unsigned one that holds the bits.

    def __reduce__(self) -> tuple[Any, ...]:
        return type_named, (self.name,)


def _element_type(name: str, row: int, format: _core.Format, parts: int = 1) -> ElementType:
    size = parts * format.bytes
    storage = np.dtype(name if name in _NUMPYS_OWN else f"u{size}")
    return ElementType(name, row, format, parts == 2, size, storage)


TYPES = {x.name: _element_type(x.name, row, x) for row, x in enumerate(_core.formats())}
TYPES |= {
    name: _element_type(name, TYPES[part].row, TYPES[part].format, parts=2)
    for name, part in [("complex128", "float64"), ("complex64", "float32")]
}

# A cache: NumPy recomputes dtype.name on each use, which would dominate a small check.
_by_scalar_type: dict[type, ElementType] = {}


def type_of(dtype: np.dtype[Any]) -> ElementType | None:
    """The element type of a dtype, or None if it is unsupported."""
    found = _by_scalar_type.get(dtype.type)
    if found is None and (found := TYPES.get(dtype.name)):
        _by_scalar_type[dtype.type] = found
    return found


def is_void(dtype: np.dtype[Any]) -> bool:
    """True for unstructured void, which is how NumPy and HDF5 save types they do not know."""
    return dtype.type is np.void and dtype.names is None


def ulps_at(format: _core.Format, values: Any) -> NDArray[Any]:
    """The ULP at each magnitude, of a real or complex value. NaN where that is not finite."""
    return format.ulps(np.abs(values))


def type_if_named(dtype: Any) -> ElementType | None:
    return None if dtype is None else type_named(dtype)


def type_named(dtype: Any) -> ElementType:
    """The type that a ``dtype=`` argument names."""
    if isinstance(dtype, str):
        if dtype not in TYPES:
            raise ValueError(f"dtype must be one of {', '.join(TYPES)}, but got {dtype!r}")
        return TYPES[dtype]
    if type(dtype).__module__ == "torch":
        return type_named(str(dtype).removeprefix("torch.").removesuffix("_x2"))
    try:
        found = type_of(np.dtype(dtype))
    except (TypeError, ValueError):
        found = None
    if found is None:
        raise TypeError(f"dtype must name a format, such as 'bfloat16', but got {shown(dtype)}")
    return found
