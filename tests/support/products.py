"""Matrix products, correct and faulty, and the verdicts of derive.matmul on them."""

from collections.abc import Callable, Iterator
from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray

import ulpcheck as uc

Array = NDArray[Any]

DATA: dict[str, Callable[[np.random.Generator, tuple[int, int]], Array]] = {
    "signed": lambda random, shape: random.standard_normal(shape),
    "positive": lambda random, shape: random.random(shape),
    "from 1 to 2": lambda random, shape: 1 + random.random(shape),
    "constant": lambda random, shape: np.full(shape, random.uniform(0.1, 3)),
    "nearly constant": lambda random, shape: 0.3 + 1e-6 * random.random(shape),
    "equal rows": lambda random, shape: np.tile(random.random(shape[1]), (shape[0], 1)),
    "heavy tails": lambda random, shape: np.exp(3 * random.standard_normal(shape) - 7),
}
INDEPENDENT = "signed", "positive", "from 1 to 2"
TYPES = np.float32, ml_dtypes.bfloat16, np.float16


def looped(a: Array, b: Array, accumulate: Any = np.float32) -> Array:
    total = np.zeros((len(a), b.shape[1]), accumulate)
    for column, row in zip(np.float32(a.T), np.float32(b), strict=True):
        total = (total + np.outer(column, row)).astype(accumulate)
    return total.astype(a.dtype)


def by_torch(a: Array, b: Array) -> Array:
    x, y = (torch.from_numpy(np.float32(z)).to(getattr(torch, a.dtype.name)) for z in (a, b))
    return (x @ y).float().numpy().astype(a.dtype)


def as_tfloat32(x: Array) -> Array:
    return ((x.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32)


def results(a: Array, b: Array) -> Iterator[tuple[str, bool, Array]]:
    """The name, whether it is correct, and the product."""
    x, y = np.float32(a), np.float32(b)
    yield "NumPy", True, (x @ y).astype(a.dtype)
    yield "torch", True, by_torch(a, b)
    yield "naive loop", True, looped(a, b)
    yield "dropped term", False, (x[:, :-1] @ y[:-1]).astype(a.dtype)
    yield "float16 sums", False, looped(a, b, np.float16)
    if a.dtype == np.float32:
        yield "tfloat32 inputs", False, as_tfloat32(x) @ as_tfloat32(y)
        yield (
            "bfloat16 inputs",
            False,
            np.float32(x.astype(TYPES[1])) @ np.float32(y.astype(TYPES[1])),
        )


def verdicts(data: str, dtype: Any, inner: int, seed: int) -> Iterator[tuple[str, bool, bool]]:
    """The name, whether it is correct, and whether it passed."""
    random = np.random.default_rng([inner, seed])
    a, b = (DATA[data](random, shape).astype(dtype) for shape in ((32, inner), (inner, 48)))
    expected, rule = uc.derive.matmul(a, b)
    for name, is_correct, product in results(a, b):
        yield name, is_correct, uc.compare(product, expected, rule).passed
