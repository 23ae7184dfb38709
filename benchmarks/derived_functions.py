"""What derive.function passes and catches, and what it costs. Exits 1 if a target is missed."""

import argparse
import functools
import itertools
import sys
import timeit
import warnings
from collections import Counter
from pathlib import Path

import torch

import ulpcheck as uc
from timing import conclude

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from model_operations import DATA, OPERATIONS, RULES, TYPES, results


def verdicts(seeds: range) -> list[tuple[str, float, float]]:
    alarms: Counter[str] = Counter()
    misses: Counter[str] = Counter()
    honest_count = faulty_count = 0
    for operation, data, dtype, seed in itertools.product(OPERATIONS.values(), DATA, TYPES, seeds):
        inputs = operation.inputs(data, dtype, seed)
        exact, honest, faulty = results(operation, inputs)
        honest_count, faulty_count = honest_count + len(honest), faulty_count + len(faulty)
        for name, make in RULES.items():
            rule = make(operation, inputs)
            alarms[name] += sum(not uc.compare(x, exact, rule) for x in honest.values())
            misses[name] += sum(uc.compare(x, exact, rule).passed for x in faulty.values())
    print(
        f"| rule | false alarms, of {honest_count:,} | misses, of {faulty_count:,} |\n|---|---|---|"
    )
    for name in RULES:
        cells = (alarms[name], honest_count), (misses[name], faulty_count)
        print(f"| {name} | {' | '.join(f'{x} ({x / count:.1%})' for x, count in cells)} |")
    default, stated = list(RULES)[-2:]
    return [
        *(
            (f"honest results passed, {x}", 1 - alarms[x] / honest_count, 0.99)
            for x in (default, stated)
        ),
        (f"faults caught, {default}", 1 - misses[default] / faulty_count, 0.92),
        (f"faults caught, {stated}", 1 - misses[stated] / faulty_count, 0.98),
    ]


def costs() -> list[tuple[str, float, float]]:
    print("\n| operation | ms in float64 | cost in such runs |\n|---|---|---|")
    targets = []
    for name, operation in OPERATIONS.items():
        rows = operation.shapes[0][0]
        copies = (
            2**22 // torch.Size(operation.shapes[0]).numel() // (8 if "attention" in name else 1)
        )
        shapes = [(x[0] * copies, *x[1:]) if x[0] == rows else x for x in operation.shapes]
        inputs = operation._replace(shapes=shapes).inputs("normal", torch.bfloat16, 0)
        wide = [x.double() if x.is_floating_point() else x for x in inputs]
        exact = min(
            timeit.repeat(functools.partial(operation.reference, *wide), number=1, repeat=5)
        )
        derive = functools.partial(uc.derive.function, operation.reference, *inputs)
        cost = min(timeit.repeat(derive, number=1, repeat=2)) / exact
        print(f"| {name} | {exact * 1e3:.0f} | {cost:.0f} |")
        targets.append((f"40 runs over the cost of {name}", 40 / cost, 1.0))
    return targets


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", uc.WeakCheckWarning)
    torch.set_num_threads(1)
    return conclude(
        verdicts(range(arguments.first_seed, arguments.first_seed + arguments.seeds)) + costs()
    )


if __name__ == "__main__":
    sys.exit(main())
