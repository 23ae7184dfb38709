"""Cases drawn from a seed, as shares of the read limit. Exits 1 if a target is missed."""

import argparse
import random
import sys

import numpy as np

from timing import conclude
from workloads import DATA, FAULTS, LAYOUTS, NOISES, VECTOR_ISAS, Workload, shares_of

FLOAT8 = "float8_e4m3fn"
TYPES = [
    *((x, y) for x in ("bfloat16", "float16") for y in (x, "float32", "float64")),
    ("float32", "float32"),
    ("float32", "float64"),
    ("float64", "float64"),
    (FLOAT8, FLOAT8),
    (FLOAT8, "float32"),
    ("complex64", "complex64"),
    *((x, x) for x in ("int8", "uint8", "int16", "int32")),
]
FLOAT_RULES = [
    *("Close", "Close", "Ulp", "Ulp | Within", "tight Close", "Exact"),
    *("Cosine", "Correlation", "RelativeNorm", "Close & Cosine"),
]


def draw(chance: random.Random) -> Workload:
    """Half of the cases have faults, and a third have one side in another layout."""
    actual, expected = chance.choice(TYPES)
    is_float = "int" not in actual
    rule = chance.choice(FLOAT_RULES if is_float else ["Within", "Within", "Exact", "Cosine"])
    failing = chance.choice([0] * 6 + [1e-4, 1e-3, 0.02, 0.1, 0.5, 1])
    can_check = not failing and not rule.startswith(("tight", "Exact"))
    # Additive noise fails these: in a complex number, one part can need each member of the rule.
    needs_rounding = rule == "Ulp" or (rule == "Ulp | Within" and actual == "complex64")
    return Workload(
        actual,
        expected,
        rule,
        call="check" if can_check and chance.random() < 0.5 else "compare",
        data=chance.choice(DATA),
        noise="rounding" if needs_rounding or not is_float else chance.choice(NOISES),
        failing=failing,
        fault=chance.choice(FAULTS if is_float else FAULTS[:-1]),
        layout=chance.choice([LAYOUTS[0]] * 5 + list(LAYOUTS)),
        row=chance.choice([32, 64, 96, 128]),
        scale=chance.choice([0.1, 1, 1, 4]) if is_float and actual != FLOAT8 else 1,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--slowest", type=int, default=12, help="how many cases to list")
    parser.add_argument("--log2-size", type=int, default=25, choices=range(24, 29))
    arguments = parser.parse_args()
    chance = random.Random(arguments.seed)
    cases = [draw(chance) for _ in range(arguments.cases)]
    size = 2**arguments.log2_size
    shares = np.array([shares_of(x, size, chance.getrandbits(32), VECTOR_ISAS) for x in cases])

    targets = []
    for isa, found in zip(VECTOR_ISAS, shares.T, strict=True):
        median, tenth = np.percentile(found, [50, 10])
        print(f"{isa}: the median is {median:.0%}, and the tenth percentile {tenth:.0%}")
        for number in np.argsort(found)[: arguments.slowest]:
            print(f"  {found[number]:4.0%} {cases[number]}")
        targets += [
            (f"the median, {isa}", median, 0.6),
            (f"the tenth percentile, {isa}", tenth, 0.3),
        ]
    return conclude(targets)


if __name__ == "__main__":
    sys.exit(main())
