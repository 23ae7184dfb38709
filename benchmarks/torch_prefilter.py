"""The prefilter for torch's devices, run on the CPU, against torch. Exits 1 if it is the slower."""

import functools
import sys
from collections.abc import Iterator
from typing import Any

import torch

import ulpcheck as uc
from timing import best_times, conclude
from ulpcheck._base.formats import type_named
from ulpcheck._inputs.torch_tensors import left_on_device
from ulpcheck._rules import default_rule
from ulpcheck.compat._verdict import failure_of

SIZE = 2**24


def on_device(tensor: torch.Tensor) -> Any:
    return left_on_device(tensor, type_named(tensor.dtype))


def cases(dtype: torch.dtype) -> Iterator[tuple[str, uc.Rule, dict[str, Any]]]:
    """A name, a rule, and the nearest tolerances that torch has."""
    exact = {"rtol": 0, "atol": 0}
    if dtype.is_floating_point:
        yield "default", default_rule(type_named(dtype).format), {"equal_nan": True}
        yield "1 ULP", uc.Ulp(1), {"rtol": torch.finfo(dtype).eps, "atol": 0, "equal_nan": True}
        yield "exact", uc.Exact(), exact | {"equal_nan": True}
        yield "exact, no NaN", uc.Exact(equal_nan=False), exact
    else:
        yield "exact", uc.Exact(), {}
        if dtype != torch.bool:
            yield "within 1", uc.Within(1), {"rtol": 0, "atol": 1}


def main() -> int:
    print(f"A pass of {SIZE:,} elements, in ms\n")
    print("| type | rule | drop-in's prefilter | `check` | `assert_close` |\n|---|---|---|---|---|")
    targets = []
    for name in "float64", "float32", "bfloat16", "float16", "int64", "int32", "uint8", "bool":
        dtype = getattr(torch, name)
        expected = (torch.randn(SIZE).abs() * 20 + 2).to(dtype)
        for label, rule, tolerances in cases(dtype):
            actual = expected.clone()
            if not label.startswith("exact"):
                actual.view(getattr(torch, f"int{8 * dtype.itemsize}"))[::2] += 1
            sides = on_device(actual), on_device(expected)
            functions = [functools.partial(check, *sides, rule) for check in (failure_of, uc.check)]
            peer = functools.partial(torch.testing.assert_close, actual, expected, **tolerances)
            times = best_times([*functions, peer], 5)
            print(f"| {name} | {label} | " + " | ".join(f"{x * 1e3:.0f}" for x in times) + " |")
            targets.append((f"{name}, {label}: times torch's speed", times[2] / max(times[:2]), 1))
    return conclude(targets)


if __name__ == "__main__":
    sys.exit(main())
