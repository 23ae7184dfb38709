"""That time and memory grow in proportion to the input. Exits 1 if a target is missed."""

import contextlib
import io
import os
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np

import ulpcheck as uc
from timing import Target, best_times, conclude
from ulpcheck._cli.main import main as command

X = np.arange(1.0, 5)
USUAL = 1000


def peak_bytes(function: Callable[[], Any]) -> int:
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def text() -> Iterator[Target]:
    rng, size = np.random.default_rng(0), 1_000_000
    floats, digits = rng.standard_normal(size), rng.integers(0, 10, size)
    print("| text | MB | ms | `loadtxt`, ms | memory over the file's size |\n|---|---|---|---|---|")
    for name, values, format in [
        ("one column of floats", floats, "%.6f"),
        ("100 columns of floats", floats.reshape(-1, 100), "%.17g"),
        ("one row of floats", floats[None], "%.6f"),
        ("one column of digits", digits, "%d"),
        ("100 columns of integers", rng.integers(0, 2**62, (size // 100, 100)), "%d"),
        ("hex bytes", digits, "%02x"),
        ("hex words", rng.integers(0, 2**32, size), "%x"),
    ]:
        path = Path("x.hex" if "x" in format else "x.csv")
        np.savetxt(path, values, format, ",")
        functions = [lambda path=path: uc.open_tensor(path)]
        if "x" not in format:
            functions.append(lambda path=path, x=values: np.loadtxt(path, x.dtype, delimiter=","))
        ours, *theirs = best_times(functions, 3)
        share = peak_bytes(functions[0]) / path.stat().st_size
        peer = f"{theirs[0] * 1e3:,.0f}" if theirs else ""
        megabytes = path.stat().st_size / 1e6
        print(f"| {name} | {megabytes:.0f} | {ours * 1e3:,.0f} | {peer} | {share:.1f} |")
        yield f"{name}: 4 times the size over the memory", 4 / share, 1
        if theirs:
            yield f"{name}: twice loadtxt's time over ours", 2 * theirs[0] / ours, 1


def quietly(*arguments: str) -> Callable[[], None]:
    def run() -> None:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            if command(["compare", *arguments]):
                raise RuntimeError("equal data failed")

    return run


def dask_chunks(count: int) -> Callable[[], Any]:
    expected = da.arange(10 * count, chunks=10, dtype="f8")
    return lambda: uc.check(expected.astype("f4"), expected)


def rules_by_name(count: int) -> Callable[[], Any]:
    np.savez(f"{count}.npz", **{f"layer.{n}.weight": X for n in range(count)})
    lines = (f'"layer.{n}.{"*" if n % 2 else "weight"}" = "Ulp(1)"\n' for n in range(count))
    Path(f"{count}.toml").write_text("[rules]\n" + "".join(lines))
    return quietly(f"{count}.npz", f"{count}.npz", "--rules", f"{count}.toml")


def unread_files(count: int) -> Callable[[], Any]:
    (folder := Path(f"folder{count}")).mkdir()
    np.save(folder / "x.npy", X)
    for number in range(count):
        (folder / f"{number}.log").write_text("done")
    return quietly(str(folder), str(folder))


def compressed_members(count: int) -> Callable[[], Any]:
    np.savez_compressed(f"packed{count}.npz", **{f"t{n}": X for n in range(count)})
    return quietly(f"packed{count}.npz", f"packed{count}.npz")


def many_parts() -> Iterator[Target]:
    print("\n| many | counts | microseconds for each |\n|---|---|---|")
    for make in dask_chunks, rules_by_name, unread_files, compressed_members:
        name, counts = make.__name__.replace("_", " "), (USUAL, 10 * USUAL)
        functions = [make(count) for count in counts]
        few, many = (x / count for x, count in zip(best_times(functions, 2), counts, strict=True))
        print(
            f"| {name} | {counts[0]:,} and {counts[1]:,} | {few * 1e6:,.0f} and {many * 1e6:,.0f} |"
        )
        yield f"{name}: speed at ten times the count, as a share", few / many, 0.67
    each = peak_bytes(compressed_members(USUAL)) / USUAL / 1024
    print(f"\nA compressed member takes {each:.1f} KiB with its report. An inflater takes 40.")
    yield "10 KiB over the memory for each compressed member", 10 / each, 1


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, dask.config.set(scheduler="sync"):
        os.chdir(folder)
        return conclude([*text(), *many_parts()])


if __name__ == "__main__":
    sys.exit(main())
