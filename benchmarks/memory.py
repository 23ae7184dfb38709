"""Memory used beyond the inputs, on Linux. Exits 1 if ulpcheck needs 16 MiB or more."""

import multiprocessing
import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import ulpcheck as uc

LIMIT_MIB = 16


def prepare(case: str) -> Callable[[], object]:
    expected = np.random.default_rng(0).standard_normal((4096, 4096))
    actual, rule = expected.astype(np.float32), uc.Ulp(0.5)
    options = {}
    match case:
        case "numpy assert_allclose":
            return lambda: np.testing.assert_allclose(actual, expected, rtol=1e-7)
        case "numpy assert_array_max_ulp":
            return lambda: np.testing.assert_array_max_ulp(actual, expected, dtype=np.float32)
        case "torch assert_close":
            import torch

            tensors = torch.from_numpy(actual), torch.from_numpy(expected)
            torch.testing.assert_close(tensors[0][0], tensors[1][0], check_dtype=False)  # Imports.
            return lambda: torch.testing.assert_close(*tensors, check_dtype=False)
        case "ulpcheck, every element wrong":
            actual += 1
        case "ulpcheck, transposed and byte-swapped":
            actual = np.asfortranarray(actual).astype(">f4")
        case "ulpcheck, mask, region and bounds":
            rule = rule | uc.Within(np.abs(actual))
            options = {"where": expected > 0, "region": uc.Region((1, 1), (4000, 4000))}
        case "ulpcheck, transposed, 64 threads":
            sides = np.asfortranarray(actual), expected
            actual, expected = (np.broadcast_to(x, (16, *x.shape)) for x in sides)
            options = {"threads": 64}
        case "ulpcheck, 2^32 elements, 64 threads":
            actual, expected = (np.broadcast_to(x, (256, *x.shape)) for x in (actual, expected))
            options = {"threads": 64}
    return lambda: uc.compare(actual, expected, rule, **options)


def status_mib(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def extra_mib(case: str) -> float:
    run = prepare(case)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak to what is resident now.
    before = status_mib("VmRSS")
    run()
    return status_mib("VmHWM") - before


def main() -> int:
    cases = [
        "ulpcheck, passing",
        "ulpcheck, every element wrong",
        "ulpcheck, transposed and byte-swapped",
        "ulpcheck, mask, region and bounds",
        "ulpcheck, transposed, 64 threads",
        "ulpcheck, 2^32 elements, 64 threads",
        "numpy assert_allclose",
        "numpy assert_array_max_ulp",
        "torch assert_close",
    ]
    # A fresh process each, so that no case reuses memory that another has freed.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        used = dict(zip(cases, pool.map(extra_mib, cases, chunksize=1), strict=True))
    print("float32 against float64, 2^24 elements unless stated\n")
    print("| case | peak MiB beyond the inputs |\n|---|---|")
    for case, mib in used.items():
        print(f"| {case} | {mib:.1f} |")
    most = max(mib for case, mib in used.items() if case.startswith("ulpcheck"))
    print(f"\n{'met' if most < LIMIT_MIB else 'MISSED'}: {most:.1f} MiB, target under {LIMIT_MIB}")
    return int(most >= LIMIT_MIB)


if __name__ == "__main__":
    sys.exit(main())
