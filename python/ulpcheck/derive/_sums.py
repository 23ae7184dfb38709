"""Matrix products, sums and means."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ulpcheck._base.arguments import flag, whole_number
from ulpcheck._rules import Rule
from ulpcheck.derive._bounds import Array, Sums, derived, read_inputs

Axes = int | Iterable[int] | None


@np.errstate(all="ignore")
def matmul(
    a: Any,
    b: Any,
    bias: Any = None,
    *,
    accumulate: DTypeLike | None = None,
    output: DTypeLike | None = None,
    truncating: bool | None = None,
    bias_after_rounding: bool = False,
) -> tuple[Array, Rule]:
    """The float64 value of ``a @ b + bias``, and a rule that any order of summation meets.

    Args:
        a, b: The inputs as the kernel got them, with the shapes of ``numpy.matmul``.
        bias: Broadcast to the shape of the product.
        accumulate: The format of the sums. By default float32, or float64 for such inputs.
        output: The format of the result. By default that of the inputs.
        truncating: Whether the sums round toward zero, as on tensor cores. By default true for
            inputs of up to 16 bits on an accelerator.
        bias_after_rounding: Whether the product may be rounded to ``output`` before the bias is
            added, as in ``a @ b + bias`` in eager code.
    """
    given = {"a": a, "b": b} | ({} if bias is None else {"bias": bias})
    (left, right, *added), formats = read_inputs(
        given, accumulate, output, truncating, multiplies=True
    )
    try:
        reference = np.asarray(left @ right)
    except ValueError:
        raise ValueError(
            f"a has shape {left.shape} and b has shape {right.shape}, which cannot be multiplied"
        ) from None
    rows = np.atleast_2d(left)
    columns = np.swapaxes(right, -1, -2) if right.ndim > 1 else right[None]
    batch = np.broadcast_shapes(rows.shape[:-2], columns.shape[:-2])
    rows, columns = (np.broadcast_to(x, batch + x.shape[-2:]) for x in (rows, columns))

    def terms_of(flat: NDArray[Any]) -> Array:
        *at, row, column = np.unravel_index(flat, (*batch, rows.shape[-2], columns.shape[-2]))
        terms: Array = rows[(*at, row)] * columns[(*at, column)]
        return terms

    sums = Sums(reference, np.asarray(np.abs(left) @ np.abs(right)), left.shape[-1], terms_of)
    formats = formats._replace(rounds_before_bias=flag("bias_after_rounding", bias_after_rounding))
    return derived("matmul", with_bias(sums, added[0]) if added else sums, formats)


def with_bias(sums: Sums, bias: Array) -> Sums:
    try:
        bias = np.broadcast_to(bias, sums.reference.shape)
    except ValueError:
        raise ValueError(
            f"bias has shape {bias.shape}, which does not broadcast to the result's, "
            f"{sums.reference.shape}"
        ) from None
    return Sums(
        np.asarray(sums.reference + bias),
        np.asarray(sums.magnitudes + np.abs(bias)),
        sums.length + 1,
        lambda flat: np.column_stack([sums.terms_of(flat), bias.flat[flat]]),
        bias=bias,
    )


@np.errstate(all="ignore")
def sum(
    x: Any,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    accumulate: DTypeLike | None = None,
    output: DTypeLike | None = None,
    truncating: bool | None = None,
) -> tuple[Array, Rule]:
    """The float64 sum along these axes, or all, and its rule. See :func:`matmul`."""
    (values,), formats = read_inputs({"x": x}, accumulate, output, truncating)
    return derived("sum", _along(values, axis, keepdims), formats)


@np.errstate(all="ignore")
def mean(
    x: Any,
    axis: Axes = None,
    *,
    keepdims: bool = False,
    accumulate: DTypeLike | None = None,
    output: DTypeLike | None = None,
    truncating: bool | None = None,
) -> tuple[Array, Rule]:
    """The float64 mean along these axes, or all, and its rule. See :func:`matmul`."""
    (values,), formats = read_inputs({"x": x}, accumulate, output, truncating)
    sums = _along(values, axis, keepdims)
    if not sums.length:
        raise ValueError(f"x has shape {values.shape}, so there is nothing to take the mean of")
    return derived("mean", sums._replace(divisor=sums.length), formats)


def _along(values: Array, axis: Axes, keepdims: bool) -> Sums:
    given = range(values.ndim) if axis is None else axis if isinstance(axis, Iterable) else [axis]
    axes = [whole_number("axis", entry) for entry in given]
    distinct = {x % values.ndim for x in axes if -values.ndim <= x < values.ndim}
    if len(distinct) < len(axes):
        raise ValueError(f"axis must name different axes of shape {values.shape}, but got {axis}")
    moved = np.moveaxis(values, axes, range(-len(axes), 0))
    kept = moved.shape[: values.ndim - len(axes)]
    rows = moved.reshape(math.prod(kept), math.prod(moved.shape[len(kept) :]))
    shape = kept
    if flag("keepdims", keepdims):
        shape = tuple(1 if at in distinct else n for at, n in enumerate(values.shape))
    return Sums(
        rows.sum(axis=1).reshape(shape),
        np.abs(rows).sum(axis=1).reshape(shape),
        rows.shape[1],
        lambda flat: rows[flat],
    )
