"""torch's resampling of images, written with simpler operations."""

import functools
import importlib
import itertools
from typing import Any

import torch

Tensor = torch.Tensor

_SHARPNESS = -0.75  # The constant of Keys' cubic convolution, as torch has it.


def torchs_formula(operation: Any) -> Any:
    return importlib.import_module("torch._decomp").decomposition_table.get(operation)


def linear_resize(operation: Any, x: Tensor, size: Any, align_corners: bool, *scales: Any) -> Any:
    """torch's kernel copies an axis that keeps its length, whereas its formula would rescale it."""
    kept = (None if old == new else s for old, new, s in zip(x.shape[2:], size, scales))  # noqa: B905
    return torchs_formula(operation)(x, size, align_corners, *kept)


def grid_sample(
    image: Tensor, grid: Tensor, *, mode: str, padding_mode: str, align_corners: bool | None
) -> Tensor:
    sizes = image.shape[2:]
    taps = [
        _taps(grid[..., -1 - axis].flatten(1), size, mode, padding_mode, bool(align_corners))
        for axis, size in enumerate(sizes)
    ]
    terms = []
    for corner in itertools.product(*taps):
        flat, is_inside = torch.tensor(0), torch.tensor(True)
        for (index, _), size in zip(corner, sizes, strict=True):
            flat = flat * size + index.clamp(0, size - 1)
            is_inside = is_inside & (index >= 0) & (index < size)
        values = image.flatten(2).gather(2, flat[:, None].expand(-1, image.shape[1], -1))
        weight = functools.reduce(torch.mul, (weight for _, weight in corner))
        terms.append(values.where(is_inside[:, None], 0) * weight[:, None])
    return functools.reduce(torch.add, terms).reshape(*image.shape[:2], *grid.shape[1:-1])


def _taps(
    share: Tensor, size: int, mode: str, padding: str, is_aligned: bool
) -> list[tuple[Tensor, Tensor]]:
    """The indices along one axis that each point reads, with their weights."""
    place = (share + 1) / 2 * (size - 1) if is_aligned else ((share + 1) * size - 1) / 2
    if mode != "bicubic":
        place = _padded(place, size, padding, is_aligned)
    if mode == "nearest":
        return [(place.round().long(), 1 + 0 * place)]  # Its gradient is zero, and not missing.
    low = place.detach().floor()
    t, index = place - low, low.long()
    if mode == "bilinear":
        return [(index, 1 - t), (index + 1, t)]
    near = [((_SHARPNESS + 2) * x - (_SHARPNESS + 3)) * x * x + 1 for x in (t, 1 - t)]
    far = [_SHARPNESS * (((x - 5) * x + 8) * x - 4) for x in (t + 1, 2 - t)]
    return [
        (_padded_index(index + step, size, padding, is_aligned), weight)
        for step, weight in enumerate([far[0], *near, far[1]], -1)
    ]


def _padded(place: Tensor, size: int, padding: str, is_aligned: bool) -> Tensor:
    if padding == "zeros":
        return place
    if padding == "reflection" and size > 1:
        low, span = (0, size - 1) if is_aligned else (-0.5, size)
        flips = ((place.detach() - low) / span).floor()
        within = place - low - flips * span
        place = low + within.where(flips.long() % 2 == 0, span - within)
    # On the edge itself torch has no gradient.
    return place.where((place > 0) & (place < size - 1), place.detach()).clamp(0, size - 1)


def _padded_index(index: Tensor, size: int, padding: str, is_aligned: bool) -> Tensor:
    if padding == "reflection" and size > 1:
        period = 2 * (size - is_aligned)
        index = torch.minimum(index % period, (is_aligned - 1 - index) % period)
    return index if padding == "zeros" else index.clamp(0, size - 1)
