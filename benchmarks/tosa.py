"""Each mode of TOSA, and the start-up time, against Arm's verifier. Exits 1 on a missed target."""

import functools
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import ulpcheck as uc
from timing import Target, best_times, conclude, times_and_read_limit

TESTS = Path(__file__).parents[1] / "tests"
sys.path.append(str(TESTS / "support"))
import arm_verifier  # noqa: E402

# The mode, its options, and the value of its bounds if it takes any.
MODES: list[tuple[str, dict[str, Any], float | None]] = [
    ("EXACT", {}, None),
    ("ULP", {"ulp": 0.5}, None),
    ("ABS_ERROR", {}, 2),
    ("PRECOMPUTED", {}, 1e-6),
    ("FROM_BLOCK", {}, 1),
    ("MAX_RELATIVE", {"max": 6, "scale": 0.006, "ulp_bound": 20}, None),
    ("REDUCE_PRODUCT", {"n": 7}, None),
    ("REDUCE_PRODUCT", {"n": 7}, 8),
    ("DOT_PRODUCT", {"s": 3, "ksb": 64}, 8),
    ("FP_SPECIAL", {}, 1),
]


def modes() -> Iterator[Target]:
    precise = np.random.default_rng(0).standard_normal(2**24)
    actual = precise.astype(np.float32)
    print(f"FP32, 2^24 elements, one thread, {uc.isa()}\n")
    print("| mode | ms | times Arm's speed | share of the read limit |\n|---|---|---|---|")
    for mode, info, bound in MODES:
        reference = actual.astype(np.float64) if mode == "EXACT" else precise
        arrays = [
            actual,
            reference,
            *([] if bound is None else [np.full(actual.size, bound, float)]),
        ]
        settings = arm_verifier.settings_for("FP32", mode, **info)
        ours = functools.partial(uc.tosa.verify, *arrays[:2], settings, *arrays[2:], threads=1)
        arms = functools.partial(arm_verifier.call, settings, *arrays)
        if not (ours() and arms()):
            raise RuntimeError(f"correctly rounded data failed {mode}")
        (time,), limit = times_and_read_limit([ours], arrays, rounds=25)
        gain, share = best_times([arms], 2)[0] / time, limit / time
        name = mode + (" with bounds" if mode == "REDUCE_PRODUCT" and bound else "")
        print(f"| {name} | {time * 1e3:.1f} | {gain:.0f} | {share:.0%} |")
        if share / 0.7 > gain / 15:  # Either is enough.
            yield f"{name}: share of the read limit", share, 0.7
        else:
            yield f"{name}: times Arm's speed", gain, 15


def start_up() -> Target:
    programs = Path(sys.executable).with_name("ulpcheck-tosa-verify"), arm_verifier.executable()
    with tempfile.TemporaryDirectory() as folder:
        generator = [sys.executable, TESTS / "tosa/make_corpus.py", folder, "--seed", "1"]
        subprocess.run(generator, check=True, capture_output=True)
        lines = Path(folder, "cases.jsonl").read_text().splitlines()
        cases = [case["args"] for case in map(json.loads, lines) if case["exit_code"] in (0, 2)]

        def run_all(program: Path) -> None:
            for arguments in cases:
                subprocess.run([program, *arguments], cwd=folder, capture_output=True)

        ours, arms = best_times([functools.partial(run_all, program) for program in programs], 3)
    print(f"\n{len(cases):,} small tests, a process each: ulpcheck {ours:.2f} s, Arm {arms:.2f} s")
    return "speed on small tests, as a share of Arm's", arms / ours, 1 / 1.5


if __name__ == "__main__":
    sys.exit(conclude([*modes(), start_up()]))
