"""Two-dimensional convolution."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike, NDArray

from ulpcheck._base.arguments import flag, shown, whole_number
from ulpcheck._rules import Rule
from ulpcheck.derive._bounds import Array, Sums, derived, read_inputs
from ulpcheck.derive._sums import with_bias

Pair = int | Iterable[int]


@np.errstate(all="ignore")
def conv2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    groups: int = 1,
    *,
    accumulate: DTypeLike | None = None,
    output: DTypeLike | None = None,
    truncating: bool | None = None,
    bias_after_rounding: bool = False,
) -> tuple[Array, Rule]:
    """The float64 convolution, and a rule that any order of summation meets.

    The arguments are those of ``torch.nn.functional.conv2d``, with ``x`` as NCHW. See
    :func:`matmul` for the formats.
    """
    given = {"x": x, "weight": weight} | ({} if bias is None else {"bias": bias})
    (images, filters, *added), formats = read_inputs(
        given, accumulate, output, truncating, multiplies=True
    )
    groups = whole_number("groups", groups, least=1)
    if images.ndim != 4 or filters.ndim != 4 or 0 in filters.shape:
        raise ValueError(
            f"x has shape {images.shape} and weight has shape {filters.shape}, but they must be "
            "(batch, channels, height, width) and (filters, channels / groups, height, width)"
        )
    if images.shape[1] != groups * filters.shape[1] or len(filters) % groups:
        raise ValueError(
            f"x has {images.shape[1]} channels, which do not fit weight of shape {filters.shape} "
            f"in {groups} groups"
        )
    if added and added[0].shape != (len(filters),):
        raise ValueError(f"bias must have shape ({len(filters)},), but has shape {added[0].shape}")
    strides, dilations = _pair("stride", stride, 1), _pair("dilation", dilation, 1)
    spans = [step * (n - 1) + 1 for step, n in zip(dilations, filters.shape[2:], strict=True)]
    padded = np.pad(images, [(0, 0), (0, 0), *_margins(padding, spans, strides)])
    if any(span > extent for span, extent in zip(spans, padded.shape[2:], strict=True)):
        raise ValueError(f"weight spans {tuple(spans)}, more than the padded {padded.shape[2:]}")

    def windows_of(values: Array) -> Array:
        """Indexed by batch, group, channel, row, column, and the filter's row and column."""
        grouped = values.reshape(len(values), groups, filters.shape[1], *values.shape[2:])
        windows = sliding_window_view(grouped, (spans[0], spans[1]), axis=(3, 4))  # type: ignore[call-overload, unused-ignore]
        return np.asarray(
            windows[..., :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]
        )

    reference = _convolve(windows_of(padded), filters)

    def terms_of(flat: NDArray[Any]) -> Array:
        batch, channel, row, column = np.unravel_index(flat, reference.shape)
        seen = windows_of(padded)[batch, channel // (len(filters) // groups), :, row, column]
        terms: Array = (seen * filters[channel]).reshape(len(flat), -1)
        return terms

    magnitudes = _convolve(windows_of(np.abs(padded)), np.abs(filters))
    sums = Sums(reference, magnitudes, filters[0].size, terms_of)
    formats = formats._replace(rounds_before_bias=flag("bias_after_rounding", bias_after_rounding))
    return derived("conv2d", with_bias(sums, added[0][:, None, None]) if added else sums, formats)


def _convolve(windows: Array, filters: Array) -> Array:
    batch, groups, channels, *plane = windows.shape[:5]
    grouped = filters.reshape(groups, -1, *filters.shape[1:])
    total = np.zeros((batch, groups, grouped.shape[1], math.prod(plane)))
    for row, column in np.ndindex(filters.shape[2:]):
        seen = windows[..., row, column].reshape(batch, groups, channels, math.prod(plane))
        total += np.ascontiguousarray(grouped[..., row, column]) @ seen
    return total.reshape(batch, len(filters), *plane)


def _pair(name: str, value: Pair, least: int) -> list[int]:
    entries = list(value) if isinstance(value, Iterable) else [value, value]
    if len(entries) != 2:
        raise ValueError(f"{name} must be a number or a pair of them, but got {shown(value)}")
    return [whole_number(name, entry, least=least) for entry in entries]


def _margins(padding: Pair | str, spans: list[int], strides: list[int]) -> list[tuple[int, int]]:
    if not isinstance(padding, str):
        return [(margin, margin) for margin in _pair("padding", padding, 0)]
    if padding != "valid" and (padding != "same" or strides != [1, 1]):
        raise ValueError(
            f"padding must be numbers, 'valid', or 'same' at stride 1, but got {padding!r}"
        )
    return [((span - 1) // 2, span // 2) if padding == "same" else (0, 0) for span in spans]
