"""Checks the border around each plane of a padded image."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ulpcheck._api.compare import compare
from ulpcheck._base.arguments import instance_of, shown
from ulpcheck._base.tensors import InMemory
from ulpcheck._inputs.arrays import as_unmasked_tensor, as_values
from ulpcheck._results.records import Mismatch
from ulpcheck._rules import Exact
from ulpcheck.vision._geometry import Padding

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_EQUAL = Exact(equal_nan=False)


class _Band(NamedTuple):
    """A range along one axis of the plane: the leading border, interior or trailing border."""

    side: str  # Empty for the interior.
    cells: slice
    source: slice  # The interior cells that ``cells`` must equal in replicate mode.


def check_border(
    padded: ArrayLike,
    border: Padding,
    mode: str,
    value: ArrayLike = 0,
    *,
    channels_last: bool = False,
) -> None:
    """Check the border of every plane, corners included. The interior is not checked.

    Args:
        padded: The image with its border. The last two axes are the plane.
        border: The width of the border on each side.
        mode: ``"constant"``; ``"replicate"``, where a cell equals the nearest interior one; or
            ``"undefined"``, where anything passes.
        value: The constant: one number, or one for each channel. Channels lie along the axis
            before the plane. Python floats are first rounded to the image's type.
        channels_last: The image ends (H, W, C), and channels lie along the last axis.
    """
    __tracebackhide__ = True
    instance_of("border", border, Padding)
    if not isinstance(mode, str) or mode.lower() not in ("constant", "replicate", "undefined"):
        raise ValueError(
            f"mode must be 'constant', 'replicate' or 'undefined', but got {shown(mode)}"
        )
    tensor = as_unmasked_tensor("padded", padded).in_memory()
    if tensor.array.ndim < (3 if channels_last else 2):
        axes = "(H, W, C)" if channels_last else "(H, W)"
        raise ValueError(f"padded must end in the axes {axes}, but has shape {tensor.array.shape}")
    image = np.moveaxis(tensor.array, -1, -3) if channels_last else tensor.array
    rows = _bands(image.shape[-2], "rows", top=border.top, bottom=border.bottom)
    columns = _bands(image.shape[-1], "columns", left=border.left, right=border.right)
    if mode.lower() == "undefined":
        return
    constant = _constant(value, tensor, image.shape) if mode.lower() == "constant" else None

    lines, wrong = [], 0
    for row, column in itertools.product(rows, columns):
        if not row.side and not column.side:
            continue
        cells = image[..., row.cells, column.cells]
        expected = constant or InMemory(image[..., row.source, column.source], tensor.type)
        report = compare(InMemory(cells, tensor.type), expected.broadcast_to(cells.shape), _EQUAL)
        if report.first:
            wrong += report.mismatches
            corner = row.side and column.side
            part = f"{row.side}-{column.side} corner" if corner else f"{row.side}{column.side} side"
            where = _locate(report.first, row, column, channels_last)
            lines.append(
                f"  {part}: {report.mismatches:,} of {report.checked:,} wrong, first {where}: "
                f"{report.first.actual}, expected {report.first.expected}"
            )
    if lines:
        count = "1 wrong value" if wrong == 1 else f"{wrong:,} wrong values"
        raise AssertionError("\n".join([f"The {mode.lower()} border has {count}:", *lines]))


def _bands(extent: int, unit: str, **widths: int) -> list[_Band]:
    (before, start), (after, width) = widths.items()
    end = extent - width
    if start >= end:
        raise ValueError(
            f"border is too wide: {before} {start} and {after} {width} leave no interior in the "
            f"{extent} {unit} of padded; pass the image together with its border"
        )
    return [
        _Band(before, slice(0, start), slice(start, start + 1)),
        _Band("", slice(start, end), slice(start, end)),
        _Band(after, slice(end, extent), slice(end - 1, end)),
    ]


def _constant(value: Any, image: InMemory, shape: tuple[int, ...]) -> InMemory:
    constant = as_values("value", value)
    channels = shape[-3] if len(shape) > 2 else 1
    if constant.shape not in ((), (channels,)):
        raise ValueError(
            f"value must be one number, or one for each of the {channels} channels, but has shape "
            f"{constant.shape}; if channels are the last axis, pass channels_last=True"
        )
    untyped = type(value) in (float, list, tuple) and constant.dtype == np.float64
    if untyped and image.type.format.is_float:
        # Round Python floats to the image's type: a float32 border of 0.1 holds float32(0.1).
        unit = np.vectorize(image.type.format.ulp)(np.nan_to_num(constant))
        constant = np.asarray(np.rint(constant / unit) * unit)
    constant = constant.reshape((-1, 1, 1) if len(shape) > 2 else ())
    return as_unmasked_tensor("value", constant).in_memory()


def _locate(found: Mismatch, row: _Band, column: _Band, channels_last: bool) -> str:
    *plane, y, x = found.index
    y, x = y + row.cells.start, x + column.cells.start
    channel = [plane.pop()] if channels_last else []
    words = [f"plane {plane[0] if len(plane) == 1 else tuple(plane)}"] if plane else []
    words += [f"row {y}", f"column {x}", *(f"channel {number}" for number in channel)]
    return f"at index {(*plane, y, x, *channel)} ({', '.join(words)})"
