"""Each case as a share of the read limit, on one thread. Exits 1 if a target is missed."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

import ulpcheck as uc
from timing import conclude, times_and_read_limit

Array = NDArray[Any]

FLOAT8 = ml_dtypes.float8_e4m3fn
TYPES = np.float32, np.float16, ml_dtypes.bfloat16, FLOAT8


class Case(NamedTuple):
    function: Callable[..., Any]
    name: str
    target: float | None
    arrays: list[Array]  # All that is read.
    rule: uc.Rule
    where: Array | None = None


def cases(reference: Array) -> Iterator[Case]:
    bounds = np.full_like(reference, 1)
    for dtype in TYPES:
        name, actual = np.dtype(dtype).name, reference.astype(dtype)
        yield Case(uc.check, f"{name} / float64, `Ulp`", 0.85, [actual, reference], uc.Ulp(1))
        arrays, rule = [actual, reference, bounds], uc.AbsError(bounds)
        yield Case(uc.check, f"{name} / float64, `AbsError`", 0.85, arrays, rule)
        yield Case(uc.compare, f"{name} / float64, `Ulp`", 0.75, [actual, reference], uc.Ulp(1))

        # Some pairs in every block differ, so comparing bytes would not do.
        limits = ml_dtypes.finfo(dtype)
        nearby = (reference * (1 + float(limits.eps) / 4)).astype(dtype)
        rule = uc.Close(2 * float(limits.eps), 2 * float(limits.smallest_subnormal))
        target = 0.4 if dtype is FLOAT8 else 0.85
        yield Case(uc.check, f"{name} / {name}, `Close`", target, [nearby, actual], rule)
    del bounds, arrays
    for dtype in np.int32, np.int8:
        name, whole = np.dtype(dtype).name, (reference * 20).astype(dtype)
        yield Case(uc.check, f"{name} / {name}, `Exact`", 0.85, [whole, whole.copy()], uc.Exact())

    single, rule = reference.astype(np.float32), uc.Ulp(1)
    yield Case(uc.compare, "every element wrong", 0.5, [single + 1, reference], rule)
    mask = np.random.default_rng(1).random(reference.shape) < 0.5
    hidden = np.where(mask, -np.inf, reference)
    yield Case(uc.compare, "half the elements -inf", 0.5, [np.float32(hidden), hidden], rule)
    yield Case(
        uc.compare, "one side transposed", 0.25, [np.asfortranarray(single), reference], rule
    )

    yield Case(uc.compare, "a random mask", None, [single, reference, mask], rule, mask)
    yield Case(uc.compare, "`Ulp \\| Within`", None, [single, reference], rule | uc.Within(1e-6))
    yield Case(uc.compare, "`Correlation`", None, [single, reference], uc.Correlation(0.9))
    waves = reference.view(np.complex128)
    yield Case(uc.compare, "complex64 / complex128", None, [np.complex64(waves), waves], uc.Close())


def running(case: Case, isa: str) -> Callable[[], Any]:
    def run() -> Any:
        os.environ["ULPCHECK_ISA"] = isa
        return case.function(*case.arrays[:2], case.rule, where=case.where, threads=1)

    return run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log2-size", type=int, default=26, choices=range(24, 29))
    parser.add_argument("--only", default="", help="the cases with this in their names")
    arguments = parser.parse_args()
    names = ["avx512", "avx2", "baseline"]
    isas = names[names.index(uc.isa()) :]
    reference = np.random.default_rng(0).standard_normal((2 ** (arguments.log2_size - 13), 2**13))

    print(f"| call | case | target | {' | '.join(isas)} |\n|---|---|---|{'---|' * len(isas)}")
    targets = []
    for case in filter(lambda case: arguments.only in case.name, cases(reference)):
        runs = [running(case, isa) for isa in isas]
        if case.function is uc.compare and runs[0]().passed == ("wrong" in case.name):
            raise RuntimeError(f"the case '{case.name}' does not measure what it says")
        times, limit = times_and_read_limit(runs, case.arrays, rounds=15)
        call, shares = case.function.__name__, [limit / time for time in times]
        cells = ["-" if share is None else f"{share:.0%}" for share in (case.target, *shares)]
        print(f"| `{call}` | {case.name} | {' | '.join(cells)} |", flush=True)
        for isa, share in zip(isas, shares, strict=True):
            if case.target and (isa != "baseline" or len(isas) == 1):
                targets.append((f"{call}, {case.name}, {isa}", share, case.target))
    return conclude(targets)


if __name__ == "__main__":
    sys.exit(main())
