"""Speed on a CUDA GPU, against its read limit and torch. Exits 1 if a target is missed."""

import collections
import functools
import itertools
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch

import ulpcheck as uc
from timing import Target, best_times, conclude
from ulpcheck.compat.torch import assert_close

TYPES = torch.float32, torch.bfloat16, torch.float16

READ_LOOP = """
extern "C" __global__ void read(const uint4* x, const uint4* y, long long count, unsigned* sink) {
  unsigned seen = 0;
  const long long step = (long long)gridDim.x * blockDim.x;
  #pragma unroll 4
  for (long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x; i < count; i += step) {
    const uint4 p = x[i], q = y[i];
    seen |= p.x ^ p.y ^ p.z ^ p.w ^ q.x ^ q.y ^ q.z ^ q.w;
  }
  if (seen == 0x12345678) *sink = seen;
}
"""


def read_limit(size: int) -> float:
    """The bytes a second of the fastest of several kernels that only read two buffers."""
    gpu = Device()
    gpu.set_current()
    options = ProgramOptions(arch=f"sm_{gpu.arch}")
    kernel = Program(READ_LOOP, "c++", options).compile("cubin").get_kernel("read")
    buffers = torch.randint(0, 256, (2, size), dtype=torch.uint8, device="cuda")
    stream, processors = gpu.create_stream(), gpu.properties.multiprocessor_count
    arguments = *(x.data_ptr() for x in buffers), np.int64(size // 16), buffers.data_ptr()
    torch.cuda.synchronize()

    def read(blocks: int, threads: int) -> None:
        for _ in range(5):  # So that the wait at the end counts for little.
            launch(stream, LaunchConfig(grid=blocks, block=threads), kernel, *arguments)
        stream.sync()

    shapes = [(processors * n, threads) for n in (2, 4, 8, 64) for threads in (256, 1024)]
    return 5 * 2 * size / min(best_times([functools.partial(read, *x) for x in shapes], 3))


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def pair(dtype: torch.dtype, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Normal values, about half of which are one step from their reference."""
    expected = torch.randn(size, device="cuda", dtype=dtype)
    codes = expected.view({2: torch.int16, 4: torch.int32, 8: torch.int64}[dtype.itemsize])
    steps = torch.randint(0, 2, (size,), device="cuda", dtype=torch.int8) * (expected != 0)
    return (codes + steps).view(dtype), expected


def using(
    way: str, check: Callable[..., Any], *arguments: Any, **options: Any
) -> Callable[[], Any]:
    def run() -> Any:
        os.environ["ULPCHECK_DEVICE"] = way
        return check(*arguments, **options)

    return run


def extra_mib(function: Callable[[], Any]) -> float:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    function()
    return (torch.cuda.max_memory_allocated() - before) / 2**20


def passes(size: int, limit: float) -> Iterator[Target]:
    print(f"\nA pass of {size:,} elements at the default tolerance, in ms\n")
    print(
        "| type | `compare` | share of the read limit | `check` | drop-in | `assert_close` |",
        end="",
    )
    print(" `check` with no kernel | MiB with no kernel | MiB of `assert_close` |")
    print("|---" * 9 + "|")
    for dtype in TYPES:
        sides = pair(dtype, size)
        functions = [using("cuda", check, *sides) for check in (uc.compare, uc.check, assert_close)]
        functions += [using("cuda", torch.testing.assert_close, *sides)]
        functions += [using("torch", uc.check, *sides)]
        if not functions[0]():
            raise RuntimeError("errors of one step failed the default tolerance")
        times = [best_times([function], 10)[0] for function in functions]
        share = 2 * sides[0].nbytes / times[0] / limit
        ours, theirs = extra_mib(functions[4]), extra_mib(functions[3])
        name, cells = name_of(dtype), [f"{x * 1e3:.2f}" for x in times]
        print(f"| {name} | {cells[0]} | {share:.0%} | {' | '.join(cells[1:])} |", end="")
        print(f" {ours:.0f} | {theirs:,.0f} |")
        yield f"{name}, share of the read limit", share, 0.8
        yield f"{name}, times the speed of assert_close", times[3] / max(times[:3]), 5
        yield f"{name}, 256 MiB over the memory used with no kernel", 256 / ours, 1


class Work(NamedTuple):
    actual: torch.Tensor
    expected: Any
    rule: uc.Rule | None = None
    where: torch.Tensor | None = None
    bounds: torch.Tensor | None = None

    def report(self) -> uc.Report:
        return uc.compare(self.actual, self.expected, self.rule, where=self.where)

    def bytes_read(self) -> int:
        return sum(x.nbytes for x in self if torch.is_tensor(x))


def everyday_work(dtype: torch.dtype, size: int) -> Iterator[tuple[str, Work]]:
    actual, expected = (x.view(2**14, -1) for x in pair(dtype, size))
    mask, epsilon = expected > 0, torch.finfo(dtype).eps

    def spoiled(share: float) -> torch.Tensor:
        return torch.where(torch.rand(actual.shape, device="cuda") < share, actual + 1, actual)

    yield "identical", Work(expected.clone(), expected)
    yield "`Ulp(1)`", Work(actual, expected, uc.Ulp(1))
    yield "`Ulp(1)` or `Within(1e-3)`", Work(actual, expected, uc.Ulp(1) | uc.Within(1e-3))
    noisy = torch.randn_like(expected).mul_(epsilon).add_(expected)
    yield "absolute errors", Work(noisy, expected, uc.Close(2 * epsilon, 8 * epsilon))
    del noisy
    for name, value in ("zero", 0), ("-inf", -torch.inf), ("NaN", torch.nan):
        yield f"half are {name}", Work(*(x.masked_fill(mask, value) for x in (actual, expected)))
    yield "with a mask", Work(actual, expected, where=mask)
    bounds = expected.abs().add_(1).mul_(2 * epsilon)
    yield "with bounds", Work(actual, expected, uc.Within(bounds), bounds=bounds)
    del bounds
    wide = torch.float64 if dtype == torch.float32 else torch.float32
    reference = torch.randn_like(expected, dtype=wide)
    yield "against a wider type", Work(reference.to(dtype), reference, uc.Ulp(1))
    del reference
    yield "both sides transposed", Work(actual.T, expected.T)
    yield "one side transposed", Work(actual.T.contiguous().T, expected)
    yield "half of each row", Work(actual.chunk(2, 1)[0], expected.chunk(2, 1)[0])
    yield "rows that are not aligned", Work(actual[:, 1:], expected[:, 1:])
    for name, share in ("1 in 10,000 fails", 1e-4), ("1 in 100 fails", 1e-2), ("half fail", 0.5):
        yield name, Work(spoiled(share), expected)


def other_types(size: int) -> Iterator[tuple[str, Work]]:
    yield "float64", Work(*pair(torch.float64, size))
    values = torch.randn(size, device="cuda")
    yield "float8_e4m3fn against float32", Work(values.to(torch.float8_e4m3fn), values, uc.Ulp(1))
    for dtype in torch.int32, torch.int8:
        codes = values.view(dtype)[:size]
        yield f"{name_of(dtype)}, identical", Work(codes.clone(), codes)


def other_work(size: int, limit: float) -> None:
    def share(work: Work) -> str:
        seconds = best_times([using("cuda", work.report)], 6)[0]
        return f"{work.bytes_read() / seconds / limit:.0%}"

    rows = collections.defaultdict(list)
    for dtype in TYPES:
        for name, work in everyday_work(dtype, size):
            rows[name].append(share(work))
        for power in 28, 26, 24:
            rows[f"2^{power} elements"].append(share(Work(*pair(dtype, min(size, 2**power)))))
    print(f"\nOther full reports of {size:,} elements, as shares of the read limit\n")
    print(f"| work | {' | '.join(map(name_of, TYPES))} |\n|---|---|---|---|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")
    print()
    for name, work in other_types(size):
        print(f"{name}: {share(work)}")


def smaller_tensors() -> None:
    print("\nA pass of float32, in microseconds\n")
    print("| elements | drop-in | `assert_close` | drop-in with no kernel | drop-in on the host |")
    print("|---" * 5 + "|")
    for power in 10, 16, 20, 24:
        sides = pair(torch.float32, 2**power)
        functions = [using(way, assert_close, *sides) for way in ("cuda", "torch", "host")]
        functions.insert(1, using("cuda", torch.testing.assert_close, *sides))
        print(
            f"| 2^{power} | "
            + " | ".join(f"{x * 1e6:,.0f}" for x in best_times(functions, 20))
            + " |"
        )


def tensor_cores() -> None:
    print("\nFloat32 products of 512 by K by 512 on tensor cores, that `derive.matmul` accepts\n")
    print("| inputs | data | K | median error, ULPs | `truncating=False` | `truncating=True` |")
    print("|---" * 6 + "|")
    one = torch.ones((), device="cuda")
    products = {
        name: functools.partial(torch.mm, out_dtype=torch.float32)
        for name in ("float16", "bfloat16")
    }
    if torch.cuda.get_device_capability() >= (8, 9):
        products["float8_e4m3fn"] = lambda a, b: torch._scaled_mm(
            a, b, one, one, None, None, torch.float32
        )
    for (name, multiply), draw, inner in itertools.product(
        products.items(), (torch.rand, torch.randn), (256, 4096)
    ):
        a, b = draw(2, 512, inner, device="cuda").to(getattr(torch, name))
        product = multiply(a, b.T).cpu().numpy()
        rules = [uc.derive.matmul(a, b.T, output="float32", truncating=x) for x in (False, True)]
        exact = rules[0][0]
        bias = np.median((np.abs(product) - np.abs(exact)) / np.spacing(np.abs(product)))
        verdicts = " | ".join("yes" if uc.compare(product, *x) else "no" for x in rules)
        print(f"| {name} | `{draw.__name__}` | {inner:,} | {bias:,.0f} | {verdicts} |")


def main() -> int:
    if not torch.cuda.is_available():
        sys.exit("There is no CUDA GPU here, so nothing was measured.")
    size = min(2**30, 1 << (torch.cuda.mem_get_info()[0] // 48).bit_length() - 1)
    limit = read_limit(4 * size)
    print(f"{torch.cuda.get_device_name()} reads {limit / 1e9:,.0f} GB/s.")
    sides, start = pair(torch.float32, 2**20), time.perf_counter()
    uc.check(*sides)
    print(f"The first check took {time.perf_counter() - start:.2f} s.")
    targets = list(passes(size, limit))
    other_work(size, limit)
    smaller_tensors()
    tensor_cores()
    return conclude(targets)


if __name__ == "__main__":
    sys.exit(main())
