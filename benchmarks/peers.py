"""Speed against Arm's verifier, NumPy, torch and numkong. Exits 1 if a target is missed."""

import argparse
import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numkong
import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray

import ulpcheck as uc
from timing import Target, best_times, conclude, times_and_read_limit
from ulpcheck.compat.numpy import assert_allclose
from ulpcheck.compat.torch import assert_close
from workloads import dtype_of

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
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


def against_peers(reference: Array, isas: list[str], chart: Path | None) -> Iterator[Target]:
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
    if chart:
        draw({"read limit": limit} | seconds, size, chart)

    yield "share of the read limit", limit / times[0], 0.7
    yield "times Arm's speed", seconds["Arm's tvf_verify_data"] / times[0], 40

    mask = np.random.default_rng(1).random(actual.shape) < 0.5
    masked = comparing(isas[0], actual, reference, rule, where=mask)
    with_mask, without = best_times([masked, next(iter(ours.values()))], 25)
    yield "speed with a random mask, as a share of that without", without / with_mask, 0.5


def drop_ins(reference: Array) -> Iterator[Target]:
    os.environ["ULPCHECK_THREADS"] = "1"
    expected = reference.astype(np.float32)
    nearby = (reference * (1 + 2.0**-25)).astype(np.float32)
    one_wrong = nearby.copy()
    one_wrong[-1, -1] += 1
    sides = {"a pass": nearby, "one element wrong": one_wrong, "all wrong": expected + 1}
    peers = {
        "assert_allclose": (15, np.asarray, assert_allclose, np.testing.assert_allclose),
        "assert_close": (40, torch.from_numpy, assert_close, torch.testing.assert_close),
    }

    def call(function: Callable[..., None], actual: Any, expected: Any) -> None:
        with contextlib.suppress(AssertionError):
            function(actual, expected, rtol=1.3e-6, atol=1e-5)

    print("\nfloat32 on both sides\n")
    print("| function | case | drop-in, ms | peer, ms | times faster |\n|---|---|---|---|---|")
    for name, (target, convert, *functions) in peers.items():
        functions[0](convert(nearby), convert(expected), rtol=1.3e-6, atol=1e-5)
        for case, actual in sides.items():
            calls = [
                functools.partial(call, f, convert(actual), convert(expected)) for f in functions
            ]
            ours, theirs = best_times(calls, 9)
            print(
                f"| {name} | {case} | {ours * 1e3:.1f} | {theirs * 1e3:.0f} | {theirs / ours:.1f} |"
            )
            yield (
                f"times faster than {name}, {case}",
                theirs / ours,
                target if actual is nearby else 1,
            )


def against_numkong(reference: Array) -> Iterator[Target]:
    print("\ncosine similarity, with one type on both sides\n")
    print("| type | `check`, ms | `compare`, ms | numkong, ms |\n|---|---|---|---|")
    noisy = reference + 0.01 * np.random.default_rng(1).standard_normal(reference.shape)
    for name, short in ("float32", "f32"), ("float16", "f16"), ("bfloat16", "bf16"):
        sides = [x.ravel().astype(dtype_of(name)) for x in (noisy, reference)]
        codes = [x.view("u2") if short == "bf16" else x for x in sides]
        calls = [
            *(
                functools.partial(f, *sides, uc.Cosine(0.9), threads=1)
                for f in (uc.check, uc.compare)
            ),
            functools.partial(numkong.angular, *codes, short),
        ]
        if abs(1 - calls[2]() - calls[1]().statistics[0].value) > 0.05:
            raise RuntimeError(f"numkong finds another cosine for {name}")
        times = best_times(calls, 15)
        print(f"| {name} | {' | '.join(f'{time * 1e3:.1f}' for time in times)} |")
        yield f"times faster than numkong, `check` of {name}", times[2] / times[0], 1


def small_calls() -> Iterator[Target]:
    expected = np.linspace(1, 2, 16)
    arrays, rule = (expected.astype(np.float32), expected), uc.Close()
    cases = {
        "NumPy": (arrays, np.testing.assert_allclose, 8),
        **{
            str(dtype): ([torch.from_numpy(x).to(dtype) for x in arrays], torch.allclose, 1)
            for dtype in (torch.float32, torch.bfloat16)
        },
    }
    print("\n| 16 elements | `check`, µs | `compare`, µs | peer, µs |\n|---|---|---|---|")
    for name, (sides, peer, target) in cases.items():
        calls = [functools.partial(f, *sides, rule) for f in (uc.check, uc.compare)]
        calls.append(functools.partial(peer, *sides))
        times = best_times([call for call in calls for _ in range(3)], 2000)[2::3]  # When warm.
        print(f"| {name} | {' | '.join(f'{time * 1e6:.1f}' for time in times)} |")
        yield f"times faster than {peer.__name__}, {name}", times[2] / times[0], target


def draw(seconds: dict[str, float], size: int, path: Path) -> None:
    figure = Figure(figsize=(7.5, 3.2), layout="constrained")
    axes = figure.subplots()
    speeds = [size / time / 1e9 for time in seconds.values()]
    colours = ["#0072b2" if "ulpcheck" in name else "#999999" for name in seconds]
    axes.bar_label(axes.barh(list(seconds), speeds, color=colours), fmt=" %.3g")
    axes.invert_yaxis()
    axes.margins(x=0.08)
    axes.set_xlabel("GB/s, float32 against float64")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log2-size", type=int, default=24, choices=range(24, 31))
    parser.add_argument("--chart", type=Path, help="draw the first table in this file")
    arguments = parser.parse_args()
    log2_size = arguments.log2_size
    torch.set_num_threads(1)
    isas = instruction_sets()
    reference = np.random.default_rng(0).standard_normal((2 ** (log2_size - 12), 2**12))
    print(f"2^{log2_size} elements, one thread unless stated")
    print(f"NumPy {np.__version__}, torch {torch.__version__}\n")

    targets = list(against_peers(reference, isas, arguments.chart))
    os.environ["ULPCHECK_ISA"] = isas[0]
    return conclude([*targets, *drop_ins(reference), *against_numkong(reference), *small_calls()])


if __name__ == "__main__":
    sys.exit(main())
