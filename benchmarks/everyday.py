"""Everyday work as a share of the read limit, on one thread. Exits 1 if a target is missed."""

import argparse
import sys
from collections.abc import Iterator

from timing import conclude
from workloads import NOISES, VECTOR_ISAS, Workload, shares_of

HALVES = ("bfloat16", "float16")
WHOLE = ("Cosine", "Correlation", "RelativeNorm")
FLOAT8 = "float8_e4m3fn"


def rows() -> Iterator[tuple[str, float, list[Workload]]]:
    """Each row's name, its target, and the cases that it stands for."""

    def both(names: tuple[str, ...], rule: str, **options: object) -> list[Workload]:
        return [Workload(x, x, rule, noise=noise, **options) for x in names for noise in NOISES]

    against_float32 = [Workload(x, "float32", "Close") for x in ("float32", *HALVES)]
    scattered = [x._replace(failing=rate) for x in against_float32 for rate in (1e-4, 1e-3, 0.02)]
    yield "0.01% to 2% wrong, against float32", 0.6, scattered
    nans = [x._replace(failing=rate, fault="nan") for x in against_float32 for rate in (0.5, 1)]
    yield "half or all of the output NaN", 0.6, nans
    yield "16 bits on both sides, passing", 0.6, both(HALVES, "Close")
    tight = both(HALVES, "tight Close") + both(HALVES, "tight Ulp")
    yield "16 bits on both sides, a large share failing", 0.35, tight
    floats = ("float32", *HALVES)
    yield "a whole-tensor rule", 0.7, [case for rule in WHOLE for case in both(floats, rule)]
    joined = [case for rule in WHOLE for case in both(floats, f"Close & {rule}")]
    yield "a whole-tensor rule and `Close`", 0.4, joined
    integers = [Workload(x, x, "Within") for x in ("int8", "uint8", "int16", "uint16")]
    yield "8- and 16-bit integers, `Within`", 0.8, integers
    for name, targets in ("complex64", (0.6, 0.35)), (FLOAT8, (0.4, 0.25)):
        for call, target in zip(("check", "compare"), targets, strict=True):
            yield f"{name} on both sides, `{call}`", target, both((name,), "Close", call=call)
    single = Workload("float32", "float32", "Close")
    turned = [single._replace(layout="channels last", row=row) for row in (3, 64, 256)]
    yield "transposed or channels last", 0.4, [single._replace(layout="transposed"), *turned]
    heads = [single._replace(layout="heads exchanged", row=row) for row in (64, 80, 128)]
    yield "heads and tokens exchanged", 0.55, heads
    for call in "suggest", "html_report":
        yield f"`{call}`", 0.1, [case._replace(call=call) for case in against_float32]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log2-size", type=int, default=25, choices=range(24, 29))
    parser.add_argument("--only", default="", help="the rows with this in their names")
    parser.add_argument("--verbose", action="store_true", help="print each case of a row")
    arguments = parser.parse_args()

    print(f"| work | target | {' | '.join(VECTOR_ISAS)} |\n|---|---|{'---|' * len(VECTOR_ISAS)}")
    targets = []
    for name, target, cases in filter(lambda row: arguments.only in row[0], rows()):
        shares = [shares_of(case, 2**arguments.log2_size, 0, VECTOR_ISAS) for case in cases]
        by_isa = list(zip(*shares, strict=True))
        cells = [f"{min(found):.0%} to {max(found):.0%}" for found in by_isa]
        print(f"| {name} | {target:.0%} | {' | '.join(cells)} |", flush=True)
        for case, found in zip(cases, shares, strict=True) if arguments.verbose else ():
            print("   ", *(f"{share:.0%}" for share in found), case)
        targets += [
            (f"{name}, {x}", min(y), target) for x, y in zip(VECTOR_ISAS, by_isa, strict=True)
        ]
    return conclude(targets)


if __name__ == "__main__":
    sys.exit(main())
