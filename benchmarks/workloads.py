"""Makes the tensors of a benchmark case from a description of it, and times the case."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import ulpcheck as uc
from timing import times_and_read_limit

Array = NDArray[Any]

ALL_ISAS = ["avx512", "avx2", "baseline"]
VECTOR_ISAS = ALL_ISAS[ALL_ISAS.index(uc.isa()) : -1] or ["baseline"]

DATA = ("normal", "heavy tails", "half zeros")
NOISES = ("rounding", "additive")
FAULTS = ("offset", "garbage", "zero", "nan")
LAYOUTS = ("contiguous", "transposed", "channels last", "heads exchanged")


class Workload(NamedTuple):
    actual: str
    expected: str
    rule: str  # A name in rule_for, or several joined by & or |.
    call: str = "compare"
    data: str = "normal"
    noise: str = "rounding"
    failing: float = 0  # The fraction of the elements that get the fault.
    fault: str = "offset"
    layout: str = "contiguous"
    row: int = 64  # The number of channels, or the size of a head.
    scale: float = 1

    def __str__(self) -> str:
        words = [self.call, f"{self.actual} / {self.expected}", self.rule, self.data]
        words.append(f"{self.noise} noise")
        words += [f"{self.failing:.2%} {self.fault}"] if self.failing else []
        words += [f"scale {self.scale:g}"] if self.scale != 1 else []
        words += [self.layout] if self.layout != "contiguous" else []
        words += [f"rows of {self.row}"] if self.layout in LAYOUTS[2:] else []
        return ", ".join(words)


def dtype_of(name: str) -> np.dtype[Any]:
    return np.dtype(getattr(ml_dtypes, name, name))


def _epsilon(case: Workload) -> float:
    """That of the coarser side, or 1 for integers."""
    names = case.actual, case.expected
    return 1 if "int" in case.actual else max(float(ml_dtypes.finfo(x).eps) for x in names)


def rule_for(case: Workload) -> uc.Rule:
    """All but the tight rules pass the noise."""
    step = _epsilon(case)
    floor = 2 * step * case.scale
    rules = {
        "Close": uc.Close(2 * step, floor),
        "Ulp": uc.Ulp(2 * step / float(ml_dtypes.finfo(case.actual).eps) if step < 1 else 1),
        "Within": uc.Within(1 if step == 1 else floor),
        "tight Close": uc.Close(step / 4, floor / 16),
        "tight Ulp": uc.Ulp(0.5),
        "Exact": uc.Exact(),
        "Cosine": uc.Cosine(0.9),
        "Correlation": uc.Correlation(0.9),
        "RelativeNorm": uc.RelativeNorm(0.5),
    }
    first, join, second = case.rule.partition(" & " if "&" in case.rule else " | ")
    if not join:
        return rules[first]
    return rules[first] & rules[second] if "&" in join else rules[first] | rules[second]


def _values(case: Workload, size: int, random: np.random.Generator) -> tuple[Array, Array]:
    wide = np.float64 if "64" in case.expected or "128" in case.expected else np.float32
    size *= 2 if "complex" in case.actual else 1
    exact = random.standard_normal(size, wide)
    if case.data == "heavy tails":
        exact = np.clip(exact * np.exp(random.standard_normal(size, np.float32)), -100, 100)
    elif case.data == "half zeros":
        exact = np.maximum(exact, 0)
    step = _epsilon(case)
    jitter = random.random(size, np.float32).astype(wide) * 2 - 1
    if step == 1:
        limits = np.iinfo(case.actual)
        exact = exact * min(limits.max / 5, 5000) + (limits.min + limits.max + 1) / 2
        exact = np.clip(exact, limits.min + 1, limits.max - 1)
        return np.rint(exact) + np.rint(jitter), np.rint(exact)
    exact *= case.scale
    size_of_noise = np.abs(exact) if case.noise == "rounding" else case.scale
    return exact + jitter * (step / 2) * size_of_noise, exact


def _spoil(case: Workload, actual: Array, random: np.random.Generator) -> None:
    wrong = np.flatnonzero(random.random(actual.size, np.float32) < case.failing)
    spread = actual[:4096].std()
    if case.fault == "offset":
        actual[wrong] += spread * 1.5
    elif case.fault == "garbage":
        actual[wrong] = random.standard_normal(wrong.size) * 3 * spread
    else:
        actual[wrong] = np.nan if case.fault == "nan" else 0


def _stored(values: Array, name: str) -> Array:
    if "complex" in name:
        return values.astype("f4" if name == "complex64" else "f8").view(name)
    if "int" in name:
        values = np.clip(values, np.iinfo(name).min, np.iinfo(name).max)
    return values.astype(dtype_of(name))


def _laid_out(case: Workload, actual: Array, expected: Array) -> tuple[Array, Array]:
    shape, order = {
        "contiguous": ((-1,), (0,)),
        "transposed": ((-1, 4096), (1, 0)),
        "channels last": ((-1, case.row, 64, 64), (0, 2, 3, 1)),
        "heads exchanged": ((-1, 16, 512, case.row), (0, 2, 1, 3)),
    }[case.layout]
    whole = actual.size // -np.prod(shape) * -np.prod(shape)
    actual, expected = actual[:whole].reshape(shape), expected[:whole].reshape(shape)
    return np.ascontiguousarray(actual.transpose(order)).transpose(np.argsort(order)), expected


def tensors_of(case: Workload, size: int, seed: int) -> tuple[Array, Array]:
    random = np.random.default_rng(seed)
    actual, expected = _values(case, size, random)
    expected = _stored(expected, case.expected)
    if case.rule == "Ulp":  # It allows no noise where the reference has underflowed to zero.
        actual[expected.view(expected.real.dtype) == 0] = 0
    if case.failing:
        _spoil(case, actual, random)
    return _laid_out(case, _stored(actual, case.actual), expected)


def shares_of(case: Workload, size: int, seed: int, isas: Sequence[str]) -> list[float]:
    """The share of the read limit on one thread, for each instruction set."""
    sides, rule = tensors_of(case, size, seed), rule_for(case)
    arguments = sides if case.call == "suggest" else (*sides, rule)

    def running(isa: str) -> Callable[[], object]:
        def run() -> object:
            os.environ["ULPCHECK_ISA"] = isa
            return getattr(uc, case.call)(*arguments, threads=1)

        return run

    mismatches = uc.compare(*sides, rule).mismatches
    is_tight = case.rule.startswith(("tight", "Exact"))
    if mismatches and not (case.failing or is_tight):
        raise RuntimeError(f"the case '{case}' should pass, but has {mismatches} mismatches")
    memory = [side.ravel("K") for side in sides]
    times, limit = times_and_read_limit([running(isa) for isa in isas], memory, rounds=5)
    return [limit / time for time in times]
