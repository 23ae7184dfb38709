"""Speed against the read limit and the peers. Exits 1 if a target is missed."""

import argparse
import functools
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray

import ulpcheck as uc
from timing import Target, best_times, conclude, times_and_read_limit

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import arm_verifier

Array = NDArray[Any]


def instruction_sets() -> list[str]:
    names = ["avx512", "avx2", "baseline"]
    return names[names.index(uc.isa()) :]


def comparing(isa: str, *arguments: Any, threads: int = 1, **options: Any) -> Callable[[], Any]:
    def compare() -> uc.Report:
        os.environ["ULPCHECK_ISA"] = isa
        return uc.compare(*arguments, threads=threads, **options)

    return compare


def against_peers(reference: Array, isas: list[str]) -> Iterator[Target]:
    actual = reference.astype(np.float32)
    rule = uc.Ulp(0.5)
    ours = {f"ulpcheck, {isa}": comparing(isa, actual, reference, rule) for isa in isas}
    ours[f"ulpcheck, {isas[0]}, 2 threads"] = comparing(isas[0], actual, reference, rule, threads=2)
    tensors = torch.from_numpy(actual), torch.from_numpy(reference)
    peers = {
        "Arm's tvf_verify_data": lambda: arm_verifier.verify(actual, reference, "ULP", ulp=0.5),
        "numpy assert_allclose": lambda: np.testing.assert_allclose(actual, reference, rtol=1e-7),
        "numpy assert_array_max_ulp": lambda: np.testing.assert_array_max_ulp(
            actual, reference, maxulp=1, dtype=np.float32
        ),
        "torch assert_close": lambda: torch.testing.assert_close(*tensors, check_dtype=False),
    }
    if not all(run() for run in [*ours.values(), peers["Arm's tvf_verify_data"]]):
        raise RuntimeError("correctly rounded data failed a check")

    times, limit = times_and_read_limit(list(ours.values()), [actual, reference], rounds=25)
    seconds = dict(zip(ours | peers, times + best_times(list(peers.values()), 3), strict=True))
    size = actual.nbytes + reference.nbytes
    print("float32 against float64, Ulp(0.5), full report\n")
    print("| checker | ms | GB/s | share of the read limit |\n|---|---|---|---|")
    for name, time in ({"read limit": limit} | seconds).items():
        print(f"| {name} | {time * 1e3:.1f} | {size / time / 1e9:.2f} | {limit / time:.1%} |")

    yield "share of the read limit", limit / times[0], 0.7
    yield "times Arm's speed", seconds["Arm's tvf_verify_data"] / times[0], 40

    mask = np.random.default_rng(1).random(actual.shape) < 0.5
    masked = comparing(isas[0], actual, reference, rule, where=mask)
    with_mask, without = best_times([masked, next(iter(ours.values()))], 25)
    yield "speed with a random mask, as a share of that without", without / with_mask, 0.5


def cases(reference: Array) -> Iterator[tuple[str, list[Array], uc.Rule, dict[str, Any]]]:
    """The name, the arrays that are read, the rule and the options."""
    single, half_ulp = reference.astype(np.float32), uc.Ulp(0.5)
    for dtype in np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn:
        name = np.dtype(dtype).name
        yield f"{name} / float64, `Ulp`", [reference.astype(dtype), reference], uc.Ulp(1), {}
    bounds = np.ones_like(reference)
    yield "float32 / float64, `AbsError`", [single, reference, bounds], uc.AbsError(bounds), {}
    yield "float32 / float64, `Ulp \\| Within`", [single, reference], half_ulp | uc.Within(1e-6), {}
    mask = np.random.default_rng(1).random(reference.shape) < 0.5
    yield "float32 / float64, random mask", [single, reference, mask], half_ulp, {"where": mask}

    nearby = reference * (1 + 2.0**-22)
    yield "float32 / float32, `Close`", [nearby.astype(np.float32), single], uc.Close(), {}
    pair = [x.astype(ml_dtypes.bfloat16) for x in (reference * (1 + 2.0**-10), reference)]
    yield "bfloat16 / bfloat16, `Close`", pair, uc.Close(rtol=0.016), {}
    whole = (reference * 1000).astype(np.int32)
    yield "int32 / int32, `Exact`", [whole, whole.copy()], uc.Exact(), {}
    waves = reference.view(np.complex128)
    yield "complex64 / complex128, `Close`", [waves.astype(np.complex64), waves], uc.Close(), {}

    yield "every element wrong", [single + 1, reference], half_ulp, {}
    hidden = np.where(mask, -np.inf, reference)
    yield "half the elements -inf", [hidden.astype(np.float32), hidden], half_ulp, {}
    yield "one side transposed", [np.asfortranarray(single), reference], half_ulp, {}


def other_cases(reference: Array, isas: list[str]) -> None:
    print("\nShare of the read limit in other cases\n")
    print(f"| actual / expected | {' | '.join(isas)} |\n|---|{'---|' * len(isas)}")
    for name, arrays, rule, options in cases(reference):
        runs = [comparing(isa, *arrays[:2], rule, **options) for isa in isas]
        if runs[0]().passed == (name == "every element wrong"):
            raise RuntimeError(f"the case '{name}' does not measure what it says")
        times, limit = times_and_read_limit(runs, arrays)
        print(f"| {name} | {' | '.join(f'{limit / time:.0%}' for time in times)} |")


def small_check() -> None:
    expected = np.linspace(1, 2, 16)
    actual = expected.astype(np.float32)
    calls = [
        functools.partial(uc.check, actual, expected, uc.Close()),
        functools.partial(np.testing.assert_allclose, actual, expected),
    ]
    ours, numpys = best_times(calls, 5000)
    print(f"\n16 elements: check {ours * 1e6:.1f} us, assert_allclose {numpys * 1e6:.1f} us")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log2-size", type=int, default=24, choices=range(24, 31))
    log2_size = parser.parse_args().log2_size
    torch.set_num_threads(1)
    isas = instruction_sets()
    reference = np.random.default_rng(0).standard_normal((2 ** (log2_size - 12), 2**12))
    print(f"2^{log2_size} elements, one thread unless stated")
    print(f"NumPy {np.__version__}, torch {torch.__version__}\n")

    targets = list(against_peers(reference, isas))
    other_cases(reference, isas)
    os.environ["ULPCHECK_ISA"] = isas[0]
    small_check()
    return conclude(targets)


if __name__ == "__main__":
    sys.exit(main())
