"""Least squares for many small problems at once, and the statistics that go with it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def coefficients(features: NDArray[Any], targets: NDArray[Any], weights: Any = 1) -> NDArray[Any]:
    """``features`` has the axes (..., observation, feature). What is not finite is left out.

    The result is NaN for a problem with too few observations.
    """
    usable = np.isfinite(features).all(axis=-1) & np.isfinite(targets) & (weights > 0)
    features = np.where(usable[..., None], features * np.asarray(weights)[..., None], 0)
    targets = np.where(usable, targets * weights, 0)
    sizes = np.abs(features).max(axis=-2, keepdims=True, initial=0)
    sizes[sizes == 0] = 1
    features = features / sizes
    transposed = features.conj().swapaxes(-1, -2)
    gram = transposed @ features + 1e-12 * np.eye(features.shape[-1])
    solved = np.linalg.solve(gram, transposed @ targets[..., None])[..., 0] / sizes[..., 0, :]
    return np.where((usable.sum(axis=-1) >= features.shape[-1])[..., None], solved, np.nan)


def rms(values: NDArray[Any]) -> np.float64:
    largest = np.abs(values).max(initial=0)
    return np.float64(largest and largest * np.sqrt(np.mean(np.abs(values / largest) ** 2)))


def correlation(first: NDArray[Any], second: NDArray[Any]) -> Any:
    first, second = (x / rms(x) for x in (first - first.mean(), second - second.mean()))
    return np.mean(first * second.conj())


def ranks(values: NDArray[Any]) -> NDArray[Any]:
    return np.searchsorted(np.sort(values), values)
