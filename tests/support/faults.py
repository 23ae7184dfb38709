"""Real computations with ordinary rounding error, and faults to plant in them."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import ulpcheck as uc

Array = NDArray[Any]
Random = np.random.Generator

TYPES = np.float32, np.float16, ml_dtypes.bfloat16, np.float64, np.int32


class Case(NamedTuple):
    label: str
    kind: str | None  # None for scattered corruption, which must get no finding.
    actual: Array
    expected: Array
    rule: uc.Rule


def _size(random: Random, low: int, high: int) -> int:
    return int(random.integers(low, high))


def matmul(random: Random) -> tuple[Callable[..., Array], list[tuple[int, ...]]]:
    rows, inner, columns = (_size(random, 24, 300) for _ in range(3))

    def tiled(a: Array, b: Array) -> Array:
        return sum(a[:, k : k + 32] @ b[k : k + 32] for k in range(0, inner, 32))

    return tiled, [(rows, inner), (inner, rows if random.random() < 0.3 else columns)]


def convolution(random: Random) -> tuple[Callable[..., Array], list[tuple[int, ...]]]:
    def convolve(x: Array, w: Array) -> Array:
        return np.einsum(
            "nchwij,ocij->nohw", sliding_window_view(x, (3, 3), (2, 3)), w, optimize=True
        )

    channels = _size(random, 2, 12)
    image = _size(random, 1, 4), channels, _size(random, 12, 40), _size(random, 12, 40)
    return convolve, [image, (_size(random, 4, 24), channels, 3, 3)]


def _softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def softmax(random: Random) -> tuple[Callable[..., Array], list[tuple[int, ...]]]:
    shape = _size(random, 2, 6), _size(random, 16, 80), _size(random, 16, 200)
    return _softmax, [shape[_size(random, 0, 2) :]]


def attention(random: Random) -> tuple[Callable[..., Array], list[tuple[int, ...]]]:
    shape = (
        _size(random, 1, 3),
        _size(random, 2, 6),
        _size(random, 16, 100),
        16 * _size(random, 1, 5),
    )

    def attend(q: Array, k: Array, v: Array) -> Array:
        scores = q @ k.swapaxes(-1, -2) / q.dtype.type(shape[-1] ** 0.5)
        return _softmax(np.where(np.tri(shape[2], dtype=bool), scores, -np.inf)) @ v

    return attend, [shape] * 3


def _computed(computation: Any, dtype: Any, random: Random) -> tuple[Array, Array, uc.Rule]:
    """The result before its last rounding, the reference, and a rule that it meets."""
    function, shapes = computation(random)
    if dtype is np.int32:
        inputs = [random.integers(-50, 50, shape) for shape in shapes]
        return function(*inputs).astype(float), function(*inputs).astype(dtype), uc.Exact()
    inputs = [random.standard_normal(shape).astype(dtype) for shape in shapes]
    expected = function(*(x.astype(np.float64) for x in inputs))
    wide = function(
        *(x.astype(np.longdouble if dtype is np.float64 else np.float32) for x in inputs)
    )
    unit = float(ml_dtypes.finfo(dtype).eps)
    floor = 2 * float(np.abs(wide - expected).max()) + float(
        ml_dtypes.finfo(dtype).smallest_subnormal
    )
    return wide.astype(np.float64), expected, uc.Close(unit * random.choice([1, 4]), floor)


def _faults(x: Array, dtype: Any, random: Random) -> Iterator[tuple[str, str | None, Array]]:
    spread = x.std()
    long = [axis for axis, extent in enumerate(x.shape) if extent >= 8]
    axis = int(random.choice(long))
    extent = x.shape[axis]

    def spoiled(place: Any) -> Array:
        result, part = x.copy(), x[place]
        ways = (
            part + random.normal(0, spread, part.shape),
            0,
            np.nan,
            part / 2,
            np.flip(part) + spread,
        )
        result[place] = ways[random.choice([0, 1, 3, 4] if dtype is np.int32 else 5)]
        return result

    def along(cut: Any) -> tuple[Any, ...]:
        return (*[slice(None)] * axis, cut)

    yield "the tail", "slice", spoiled(along(slice(-_size(random, 1, 4), None)))
    yield "one index", "slice", spoiled(along(_size(random, 0, extent)))
    yield (
        "every k-th",
        "slice",
        spoiled(along(slice(_size(random, 0, 2), None, _size(random, 2, 5)))),
    )
    corner = [_size(random, 0, n - 4) for n in x.shape[-2:]]
    tile = (
        slice(at, at + _size(random, 3, n // 2)) for at, n in zip(corner, x.shape[-2:], strict=True)
    )
    yield "one tile", "block", spoiled((..., *tile))

    order = [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2] if x.ndim < 4 else [0, 2, 3, 1]
    yield "another axis order", "transposed", x.transpose(order).reshape(x.shape)
    by = int(random.choice([-1, 1, 2, -3, extent // 3]))
    rolled = np.roll(x, by, axis)
    yield "rolled", "shifted", rolled.copy()
    rolled[along(slice(0, by) if by > 0 else slice(by, None))] = 0
    yield "shifted, with zeros", "shifted", rolled

    yield "a factor", "scaled", x * random.choice([-1, 2, 0.5, 0.125, 1.1, 2**0.5])
    yield "a constant", "offset", x + random.choice([-1, 0.1, 3]) * max(spread, dtype is np.int32)
    scattered = random.random(x.shape) < random.choice([0.003, 0.02, 0.3])
    yield "lost writes", "zeros", np.where(scattered, 0, x)
    limit = np.quantile(np.abs(x), random.choice([0.7, 0.99]))
    yield "a clamp", "saturated", x.clip(-limit, limit)
    yield "corruption", None, np.where(scattered, x + random.normal(0, 3 * spread, x.shape), x)
    few = x.copy()
    few.flat[random.integers(0, x.size, _size(random, 1, 12))] += 5 * spread
    yield "a few corrupted", None, few
    if dtype is not np.int32:
        yield "overflows", "nonfinite", np.where(scattered, random.choice([np.nan, np.inf]), x)
        narrower = {np.float64: np.float32, np.float32: random.choice(TYPES[1:3])}
        yield (
            "a narrow store",
            "low_precision",
            x.astype(narrower.get(dtype, ml_dtypes.float8_e5m2)),
        )


def cases(seed: int) -> Iterator[Case]:
    """Each fault once, in one computation and type. Any that passes is left out."""
    random = np.random.default_rng(seed)
    computation = (matmul, convolution, softmax, attention)[seed % 4]
    dtype = TYPES[seed // 4 % (5 if computation in (matmul, convolution) else 4)]
    wide, expected, rule = _computed(computation, dtype, random)
    result = wide.astype(dtype)
    assert uc.compare(result, expected, rule)

    found = [
        (*fault[:2], fault[2].astype(dtype), expected, rule)
        for fault in _faults(wide, dtype, random)
    ]
    bits = result.copy().view(f"u{result.itemsize}")
    found.append(("swapped bytes", "byte_swapped", bits.byteswap().view(dtype), expected, rule))
    if dtype in TYPES[1:3]:
        lowered = (bits - (np.abs(result.astype(float)) > np.abs(wide))).astype(bits.dtype)
        found.append(
            (
                "no rounding",
                "truncated",
                lowered.view(dtype),
                expected,
                uc.Ulp(0.6) | uc.Within(rule.atol),
            )
        )
        scale = float(ml_dtypes.finfo(dtype).smallest_normal) / 2.0 ** np.frexp(wide.std() / 4)[1]
        small = (wide * scale).astype(dtype)
        small[np.abs(small) < ml_dtypes.finfo(dtype).smallest_normal] = 0
        found.append(
            (
                "flush to zero",
                "flushed",
                small,
                expected * scale,
                uc.Ulp(1) | uc.Within(rule.atol * scale),
            )
        )
    if dtype is np.float32 and computation is not softmax:
        found.append(("no floor", "cancellation", result, expected, uc.Close(1e-5, 0)))

    for label, *rest in found:
        case = Case(f"{label} in {computation.__name__}, {result.dtype} {result.shape}", *rest)
        if not uc.compare(*case[2:]):
            yield case
