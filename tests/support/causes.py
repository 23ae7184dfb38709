"""Faults with a cause that two tensors can show, and noise with none, in any shape and type."""

import math

import ml_dtypes
import numpy as np

import ulpcheck as uc

RULE = uc.Close(1e-5, 1e-5)
RULES = {
    np.float32: uc.Close(1e-5, 1e-5),
    np.float16: uc.Close(2e-3, 1e-3),
    ml_dtypes.bfloat16: uc.Close(1.6e-2, 1e-2),
    np.float64: uc.Close(1e-9, 1e-9),
    np.int16: uc.Exact(),
}
SHAPES = (96, 128), (3, 40, 64), (2, 6, 24, 32), (50, 192), (2, 3, 4, 16, 48), (816, 320)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def first(actual, expected, rule=RULE, **options):
    """The first finding's kind and text, or else None and the note."""
    report = uc.compare_all({"x": actual}, {"x": expected}, rule, diagnose=True, **options)
    report = report.reports["x"]
    assert not report
    return (
        (report.findings[0].kind, report.findings[0].text)
        if report.findings
        else (None, report.notes[-1])
    )


def _per(x, random, *axes):
    """Numbers from 0.5 to 1.5 that vary only along these axes."""
    kept = [axis % x.ndim for axis in axes]
    return random.uniform(0.5, 1.5, [n if axis in kept else 1 for axis, n in enumerate(x.shape)])


def _per_group(x, random):
    return np.repeat(random.uniform(0.5, 1.5, (*x.shape[:-1], x.shape[-1] // 16)), 16, -1)


def _relaid(x, *split):
    """The last axis is split in three, of which the last two change places."""
    return x.reshape(*x.shape[:-1], *split).swapaxes(-1, -2).reshape(x.shape)


def _tiled(x, _):
    return x.reshape(-1, 2, x.shape[-1] // 8, 8).swapaxes(1, 2).reshape(x.shape)


def _swizzled(x, _):
    rows, columns = np.ogrid[: x.shape[-2], : x.shape[-1]]
    return x[..., rows, columns ^ (rows // 2 % 4 * 4)]


def _written_wider(x, random):
    rows = x.reshape(-1, x.shape[-1])
    return np.pad(rows, ((0, 0), (0, random.integers(1, 30)))).ravel()[: x.size].reshape(x.shape)


def _read_wider(x, random):
    rows, columns = np.ogrid[: x.size // x.shape[-1], : x.shape[-1]]
    flat = rows * (x.shape[-1] + random.choice([-7, -1, 3, 16])) + columns
    return np.pad(x.ravel(), (0, x.size))[flat].reshape(x.shape)


def _carried(x, random):
    by, result = random.integers(1, 6), x.copy()
    result[..., by:, :] += x[..., :-by, :]
    return result


def _scattered(change):
    def fault(x, random):
        return np.where(
            random.random(x.shape) < random.choice([0.002, 0.05, 0.3]), change(x, random), x
        )

    return fault


def _flipped_bit(x, random):
    return (x.astype(np.float32).view("u4") ^ np.uint32(1 << random.integers(20, 25))).view("f4")


# Each takes values of about 1, and gives a kind, a part of the finding's text, and a change.
FAULTS = {
    "neighbours": ("permuted", "XOR 1", lambda x, _: x[..., np.arange(x.shape[-1]) ^ 1]),
    "flip": ("permuted", "reverse order", lambda x, _: x[..., ::-1, :]),
    "interleaved": ("permuted", "halves are interleaved", lambda x, _: _relaid(x, 1, 2, -1)),
    "halves": ("permuted", "even ones fill", lambda x, _: _relaid(x, -1, 8, 2)),
    "tiles": ("permuted", "actual matches expected.reshape", _tiled),
    "swizzle": ("permuted", "XOR (i // 2 % 4 * 4)", _swizzled),
    "any columns": ("permuted", "other places", lambda x, r: x[..., r.permutation(x.shape[-1])]),
    "any rows": ("permuted", " hold ", lambda x, r: x[..., r.permutation(x.shape[-2]), :]),
    "each row": ("permuted", "an order of its own", lambda x, r: r.permuted(x, axis=-1)),
    "shuffle": ("permuted", "in other places", lambda x, r: r.permuted(x)),
    "written wider": ("pitch", "apart", _written_wider),
    "read wider": ("pitch", "apart", _read_wider),
    "pointer": ("shifted", "displaced", lambda x, _: np.roll(x, x.shape[-1] * 3 // 2 + 1)),
    "half a step": ("shifted", "slope", lambda x, _: 0.7 * x + 0.3 * np.roll(x, 1, -1)),
    "row factor": ("scaled", "a factor for each", lambda x, r: x * _per(x, r, *range(x.ndim - 1))),
    "column factor": ("scaled", "a factor for each", lambda x, r: x * _per(x, r, -1)),
    "group factor": ("scaled", "each group of 16", lambda x, r: x * _per_group(x, r)),
    "wrong axis": ("scaled", "and another", lambda x, r: x * _per(x, r, -1) / _per(x, r, -2)),
    "line": ("scaled", "plus", lambda x, _: 2 * x - 1),
    "row line": (
        "scaled",
        "plus an offset",
        lambda x, r: x * (1 + _per(x, r, -2)) + _per(x, r, -2),
    ),
    "channel offset": ("offset", "plus an offset for each", lambda x, r: x - _per(x, r, 1) + 1),
    "group offset": ("offset", "each group of 16", lambda x, r: x + _per_group(x, r)),
    "two offsets": ("offset", "and another", lambda x, r: x + _per(x, r, -1) - _per(x, r, -2)),
    "running sum": ("accumulated", "i - 1 of actual", lambda x, _: x.cumsum(-2)),
    "carried": ("accumulated", "of the reference", _carried),
    "curve": ("systematic", "function of the reference", lambda x, _: x + 0.2 * np.sin(3 * x)),
    "no sign": ("systematic", "function of the reference", lambda x, _: np.abs(x)),
    "noise": (None, "unbiased", lambda x, r: x + r.normal(0, r.choice([0.01, 0.1, 1]), x.shape)),
    "relative noise": (None, "", lambda x, r: x * r.normal(1, r.choice([0.02, 0.3]), x.shape)),
    "biased noise": (None, "too high", lambda x, r: x + r.exponential(0.05, x.shape)),
    "unrelated": (None, "unrelated to the reference", lambda x, r: r.standard_normal(x.shape)),
    "faint noise": (None, "", lambda x, r: r.normal(0, 0.02, x.shape)),
    "lopsided noise": (None, "", lambda x, r: x + r.exponential(0.003, x.shape) * (1 + x * x)),
    "scattered noise": (None, "", _scattered(lambda x, r: r.standard_normal(x.shape))),
    "scattered signs": (None, "", _scattered(lambda x, _: -x)),
    "scattered steps": (None, "", _scattered(lambda x, _: x + 1)),
    "scattered copies": (None, "", _scattered(lambda x, r: r.permuted(x))),
    "flipped bits": (None, "", _scattered(_flipped_bit)),
}


def planted(name, seed, shape=None):
    """Actual, expected and a rule that the tensor without the fault meets."""
    random = np.random.default_rng(seed)
    shape, (dtype, rule) = (
        shape or SHAPES[seed % len(SHAPES)],
        list(RULES.items())[seed % len(RULES)],
    )
    expected = random.standard_normal(shape)
    if dtype is np.int16:
        expected = np.rint(expected * 256) / 256
        actual = np.rint(FAULTS[name][2](expected, random) * 256)
        return actual.astype(dtype), (expected * 256).astype(dtype), rule
    computed = expected + random.normal(0, ml_dtypes.finfo(dtype).eps / 8, shape)
    return FAULTS[name][2](computed, random).astype(dtype), expected, rule


def gelu(x, by_tanh):
    if by_tanh:
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))
