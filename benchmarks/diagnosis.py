"""How often the first finding is right, and what diagnosis costs. Exits 1 on a missed target."""

import argparse
import functools
import itertools
import sys
import tempfile
import tracemalloc
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import ulpcheck as uc
from reported_faults import ALSO_TRUE, KINDS
from timing import Target, best_times, conclude

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from faults import cases


def accuracy(seeds: range) -> Iterator[Target]:
    tried: Counter[str | None] = Counter()
    right: Counter[str | None] = Counter()
    for case in (case for seed in seeds for case in cases(seed)):
        findings = uc.diagnose(*case[2:])
        tried[case.kind] += 1
        if (findings[0].kind if findings else None) == case.kind:
            right[case.kind] += 1
        else:
            print(f"missed {case.label}: {findings[0] if findings else 'no finding'}")
    print("\n| planted | cases | right |\n|---|---|---|")
    for kind, count in tried.items():
        print(f"| {kind or 'scattered corruption'} | {count} | {right[kind]} |")
    silent, scattered = right.pop(None), tried.pop(None)
    yield "share of first findings that are right", right.total() / tried.total(), 0.9
    yield "share of corruptions with no finding", silent / scattered, 1


def on_reported_faults() -> Iterator[Target]:
    outcomes: Counter[str] = Counter()
    for (case, kinds), seed in itertools.product(KINDS.items(), range(3)):
        actual, expected, rtol, atol = case(np.random.default_rng(seed))
        findings = uc.diagnose(actual, expected, uc.Close(rtol, atol))
        kind = findings[0].kind if findings else None
        outcome = (
            "right"
            if kind in kinds
            else "no finding"
            if kind is None
            else "true, but not the cause"
            if kind in ALSO_TRUE.get(case, ())
            else "not among the labels"
        )
        outcomes[f"{'hidden' if None in kinds else 'visible'} cause, {outcome}"] += 1
        if outcome != "right" and not seed:
            print(f"{case.__name__}: {findings[0] if findings else 'no finding'}")
    print("\n| reported faults | runs |\n|---|---|")
    print(*(f"| {name} | {count} |" for name, count in sorted(outcomes.items())), sep="\n")
    visible = sum(count for name, count in outcomes.items() if name.startswith("visible"))
    yield "share of visible causes named first", outcomes["visible cause, right"] / visible, 0.8


def cost() -> Iterator[Target]:
    random = np.random.default_rng(0)
    print("\n| 2^24 float32 elements | check, ms | diagnosis, ms | MiB |\n|---|---|---|---|")
    for shape in (2**24,), (2**12, 2**12), (16, 64, 128, 128), (2**22, 4):
        expected = random.standard_normal(shape)
        tail = expected.copy()
        tail[..., -3:] = 0
        lane = expected.copy()  # No hypothesis fits it, so each is tried.
        lane[..., 1::4] = random.standard_normal(lane[..., 1::4].shape)
        faults = {
            "tail": tail,
            "shift": np.roll(expected, 1, -1),
            "noise": expected + random.random(shape),
            "stale lane": lane,
        }
        for name, wrong in faults.items():
            actual = wrong.astype(np.float32)
            yield from cost_of(f"{name}, {shape}", actual, expected)
            with tempfile.TemporaryDirectory() as folder:
                paths = Path(folder, "actual.npy"), Path(folder, "expected.npy")
                np.save(paths[0], actual)
                np.save(paths[1], expected)
                yield from cost_of(f"{name}, {shape}, in files", *paths)


def cost_of(name: str, *sides: object) -> Iterator[Target]:
    calls = [functools.partial(f, *sides, uc.Ulp(1), threads=1) for f in (uc.compare, uc.diagnose)]
    check, both = best_times(calls, 3)
    tracemalloc.start()
    calls[1]()
    peak = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    print(f"| {name} | {check * 1e3:.0f} | {(both - check) * 1e3:.0f} | {peak:.0f} |")
    yield f"time allowed over time taken, {name}", (3 * check + 0.1) / (both - check), 1
    yield f"memory allowed over memory taken, {name}", 64 / peak, 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    first = parser.parse_args().first_seed
    sys.exit(conclude([*accuracy(range(first, first + 100)), *on_reported_faults(), *cost()]))
