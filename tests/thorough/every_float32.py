"""All 2^32 float32 codes on each instruction set, against the oracle's rules in vectorised form.

Each code is tried against a float64 at or near the edge of Ulp(0.5), and against a nearby float32
under Close. Only one block in 64 has an edge beyond the limit, so the fast paths do most of it.
"""

import os
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "support"))
import oracle
import ulpcheck as uc
from agreement import BLOCK, ISAS
from ulpcheck import _core
from ulpcheck._api.prepare import prepare
from ulpcheck._engine.run import run

STEP = 2**16
FORMAT = oracle.FORMATS["float32"]
ULP, CLOSE = uc.Ulp(0.5), uc.Close(rtol=1.5 * 2**-23, atol=2**-149)


def ulps(x):
    power = (x.view(np.uint64) & np.uint64(0x7FF << 52)).view(np.float64)
    return np.maximum(power, FORMAT.min_normal) * 2.0**-FORMAT.fraction_bits


def passes_ulp(a, e):
    a, e = np.where(np.signbit(e), -a, a), np.abs(e)
    bound = np.where((e == 0) | np.isinf(e), 0, ULP.n * ulps(e))
    low, high = (np.where(x > FORMAT.max, np.inf, x) for x in (e - bound, e + bound))
    return ((low <= a) & (a <= high)) | (np.isnan(a) & np.isnan(e))


def passes_close(a, e):
    within = np.abs(a - e) <= CLOSE.atol + CLOSE.rtol * np.abs(e)
    return (within & np.isfinite(a) & np.isfinite(e)) | (a == e) | (np.isnan(a) & np.isnan(e))


def disagreements(actual, expected, rule, passes, asks_oracle):
    failed = ~passes(actual.astype(np.float64), expected.astype(np.float64, copy=False))
    if asks_oracle:  # That the vectorised form is the oracle's rule.
        few = np.s_[:: STEP // 200]
        assert oracle.compare(actual[few], expected[few], rule).failed == [
            *np.flatnonzero(failed[few])
        ]
    job, count = prepare(actual, expected, rule), 0
    for os.environ["ULPCHECK_ISA"] in ISAS:
        for goal in _core.Goal.report, _core.Goal.mismatches:
            marks = np.zeros(STEP, bool)
            run(job._replace(goal=goal, marks=marks))
            count += np.count_nonzero(marks != failed)
    return np.array([count, np.count_nonzero(failed)])


@np.errstate(all="ignore")
def main():
    random = np.random.default_rng(0)
    is_risky = np.arange(2 * STEP) // BLOCK % 64 == 0
    edges = [0.5, -0.5, 0.5 + 2**-28, -0.5 - 2**-28, 0.5 - 2**-28, 0.25]
    halves = np.where(
        is_risky, random.choice(edges, 2 * STEP), random.choice([0.5, -0.5, 0.1], 2 * STEP)
    )
    steps = np.where(is_risky, random.integers(-3, 4, 2 * STEP), random.integers(-1, 2, 2 * STEP))
    steps, totals = steps.astype(np.uint32), np.zeros(2, np.int64)
    for number, start in enumerate(range(0, 2**32, STEP)):
        codes = np.uint32(start) + np.arange(STEP, dtype=np.uint32)
        actual, window = codes.view(np.float32), np.s_[number * BLOCK % STEP :]
        wide = actual.astype(np.float64)
        expected = np.where(np.isinf(wide), wide, wide + halves[window][:STEP] * ulps(wide))
        nearby = (codes + steps[window][:STEP]).view(np.float32)
        totals += disagreements(actual, expected, ULP, passes_ulp, number % 127 == 0)
        totals += disagreements(actual, nearby, CLOSE, passes_close, number % 127 == 0)
    print(f"{', '.join(ISAS)}: {totals[0]:,} disagreements; {totals[1]:,} of the 2^33 pairs fail")
    return int(totals[0] > 0)


if __name__ == "__main__":
    sys.exit(main())
