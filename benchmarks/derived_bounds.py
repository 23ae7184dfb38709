"""What derive.matmul passes and what it catches. Exits 1 on a false alarm or a missed fault."""

import sys
from pathlib import Path

import numpy as np

from timing import conclude

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from products import DATA, INDEPENDENT, TYPES, verdicts

INNER_SIZES = 8, 16, 64, 256, 1024, 4096


def main() -> int:
    names = [
        "NumPy",
        "torch",
        "naive loop",
        "dropped term",
        "float16 sums",
        "tfloat32 inputs",
        "bfloat16 inputs",
    ]
    print(f"Products rejected, of 3 for each inner size in {INNER_SIZES}\n")
    print(f"| type | data | {' | '.join(names)} |\n|---|---|{'---|' * len(names)}")
    passes, catches = [], []
    for dtype in TYPES:
        for data in DATA:
            found = [
                x for k in INNER_SIZES for seed in range(3) for x in verdicts(data, dtype, k, seed)
            ]
            columns = [[not passed for x, _, passed in found if x == name] for name in names]
            cells = " | ".join(str(sum(column)) if column else "-" for column in columns)
            print(f"| {np.dtype(dtype).name} | {data} | {cells} |")
            passes += [passed for _, is_correct, passed in found if is_correct]
            catches += [
                not passed
                for _, is_correct, passed in found
                if not is_correct and data in INDEPENDENT
            ]
    return conclude(
        [
            ("share of correct products passed", np.mean(passes), 1),
            ("share of faults caught in independent data", np.mean(catches), 1),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
