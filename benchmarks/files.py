"""Speed and memory on files. It needs 9 GiB of disk, and a model. Exits 1 on a missed target."""

import functools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import ml_dtypes  # noqa: F401 (it teaches NumPy the name bfloat16)
import numpy as np
import safetensors.numpy
import safetensors.torch
from huggingface_hub import hf_hub_download

import ulpcheck as uc
from timing import Target, best_times, conclude

SIDES = [
    ("float32", "float64"),
    ("float32", "float32"),
    ("float16", "float32"),
    ("bfloat16", "float32"),
]

# A child that a large process forks inherits its peak, so the command reports its own.
MEASURED = """
import re, sys
from ulpcheck._cli.main import main
main(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr)
"""


def read(paths: list[Path], step: int) -> None:
    buffer = bytearray(step)
    for path in paths:
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def speed(folder: Path) -> Iterator[Target]:
    reference = np.random.default_rng(0).standard_normal((2**13, 2**13))
    writers = {
        "npy": np.save,
        "safetensors": lambda path, x: safetensors.numpy.save_file({"x": x}, path),
    }
    print("Share of the speed at which one thread merely reads both files\n")
    print(
        "| format | sides | reading, GB/s | default threads | one thread |\n|---|---|---|---|---|"
    )
    for suffix, write in writers.items():
        for types in SIDES:
            paths = [folder / f"{name}.{suffix}" for name in ("out", "ref")]
            # Even sides of one type differ, so comparing bytes would not do.
            write(paths[0], (reference * (1 + 2**-25)).astype(types[0]))
            write(paths[1], reference.astype(types[1]))
            compare = functools.partial(uc.compare, *paths, uc.Ulp(1), dtype=types[0])
            calls = [functools.partial(compare, threads=threads) for threads in (None, 1)]
            assert calls[0]()
            readers = [functools.partial(read, paths, step) for step in (2**17, 2**20, 2**23)]
            usual, single, *reads = best_times([*calls, *readers], 7)
            size, sides = sum(path.stat().st_size for path in paths), " / ".join(types)
            shares = " | ".join(f"{min(reads) / time:.0%}" for time in (usual, single))
            print(f"| {suffix} | {sides} | {size / min(reads) / 1e9:.1f} | {shares} |")
            yield f"share of merely reading, {suffix}, {sides}", min(reads) / usual, 0.6
            for path in paths:
                path.unlink()


def command(name: str, *arguments: object) -> tuple[dict, Target]:
    start = time.perf_counter()
    line = [sys.executable, "-c", MEASURED, "compare", *map(str, arguments), "--json", "-"]
    run = subprocess.run(line, capture_output=True, text=True, check=True)
    peak = int(run.stderr.split()[-1]) / 1024
    print(f"\n{name}: {time.perf_counter() - start:.1f} s, {peak:.0f} MiB resident at most")
    return json.loads(run.stdout), (f"256 MiB over the memory taken, {name}", 256 / peak, 1)


def beyond_32_bits(folder: Path) -> Target:
    block, blocks = np.random.default_rng(0).integers(0, 100, 2**24, np.int8), 2**8 + 1
    header = {"descr": "|i1", "fortran_order": False, "shape": (blocks * block.size,)}
    for name in "ref", "out":
        with (folder / f"{name}.npy").open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            for number in range(blocks):
                block[-1] = name == "out" and number == blocks - 1
                block.tofile(file)
    found, target = command("over 2^32 elements", folder / "out.npy", folder / "ref.npy")
    report = found["tensors"]["ref"]
    assert (report["mismatches"], report["first"]["index"]) == (1, [blocks * block.size - 1])
    return target


def unlike_orders(folder: Path) -> Target:
    """The widest type and the most readers, with a failure to diagnose and draw."""
    reference = np.random.default_rng(0).standard_normal((6000, 12000)).view(np.complex128)
    np.save(folder / "out.npy", np.asfortranarray(2 * reference))
    np.save(folder / "ref.npy", reference)
    flags = "--threads", 64, "--html", folder / "report.html"
    found, target = command("unlike orders", folder / "out.npy", folder / "ref.npy", *flags)
    assert found["tensors"]["ref"]["mismatches"] == reference.size
    return target


def checkpoint(folder: Path) -> Target:
    original = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    tensors = safetensors.torch.load_file(original)
    narrow = {name: x.bfloat16() if x.is_floating_point() else x for name, x in tensors.items()}
    safetensors.torch.save_file(narrow, converted := folder / "bfloat16.safetensors")
    found, target = command("MiniLM in bfloat16", converted, original, "--ulp", 0.5)
    worst = max(report["max_ulp_error"] for report in found["tensors"].values())
    print(f"{len(found['tensors'])} tensors, passed: {found['passed']}, at most {worst} ULP")
    return target


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        sys.exit(
            conclude([*speed(work), checkpoint(work), unlike_orders(work), beyond_32_bits(work)])
        )
