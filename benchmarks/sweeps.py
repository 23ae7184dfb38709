"""A sweep's time against that of its function and reference alone, and its memory.

With the argument ``table`` it prints the table of errors in docs/sweeps.md instead.
"""

import ctypes
import functools
import platform
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import ulpcheck as uc
from timing import conclude
from ulpcheck._sweep.c_function import CFunction
from ulpcheck._sweep.named import NAMED

BATCH = 2**16
IN_FULL = ("exp", "log", "sin")  # All of float32 would take too long for the other rows.
SAMPLES = 2**26


def in_c(name: str) -> Any:
    function = ctypes.CDLL(None)[f"{name}f"]
    function.argtypes, function.restype = [ctypes.c_float], ctypes.c_float
    return function


def time_alone(function: Callable[..., Any], reference: Callable[..., Any], codes: range) -> float:
    """Only the two calls are timed, on batches that are in the cache, and the cast between them."""
    total, steps = 0.0, np.arange(BATCH, dtype=np.uint32)
    with np.errstate(all="ignore"):
        for first in codes[::BATCH]:
            inputs = (steps + np.uint32(first)).view(np.float32)
            start = time.thread_time()
            function(inputs)
            reference(inputs.astype(np.float64))
            total += time.thread_time() - start
    return total


def speed(name: str, function: Any, reference: Any, rule: uc.Rule, domain: Any) -> float:
    """The sweep's CPU time on one thread, over that of its two functions."""
    start = time.thread_time()
    result = uc.sweep(
        function, reference, "float32", rule, domain=domain, threads=1, progress=False
    )
    whole = time.thread_time() - start
    first = int(np.float32(domain[0]).view(np.uint32)) if domain else 0
    alone = time_alone(
        function if isinstance(function, np.ufunc) else CFunction(name, function, 1),
        NAMED[reference].in_float64 if isinstance(reference, str) else reference,
        range(first, first + result.checked),
    )
    each = 1e9 / result.checked
    print(f"{name:50} {alone * each:8.2f} {whole * each:8.2f} {whole / alone:6.2f}", flush=True)
    return whole / alone


def extra_memory(arguments: str) -> float:
    """In MiB, beyond a process that has imported NumPy and ulpcheck."""
    peak = "resource.getrusage(resource.RUSAGE_SELF).ru_maxrss"
    script = (
        f"import resource, numpy as np, ulpcheck as uc\nbefore = {peak}\n"
        f"uc.sweep({arguments}, progress=False)\nprint({peak} - before)"
    )
    mebibytes = int(subprocess.check_output([sys.executable, "-c", script])) / 1024
    print(f"{mebibytes:6.1f} MiB  {arguments}", flush=True)
    return mebibytes


def figures() -> int:
    memory = [
        extra_memory(f"{arguments}, threads={threads}")
        for arguments in (
            "np.exp, 'exp', 'float32', domain=(2**-10, 88)",
            "np.hypot, np.hypot, 'float32', arity=2",
            "np.add, np.add, 'float16', uc.Ulp(0.2), arity=2, domain=[(1, 2), (-9, 9)]",
        )
        for threads in (1, 64)
    ]
    print(f"\n{'ns for each input':50} {'alone':>8} {'swept':>8} {'ratio':>6}")
    loose, ordinary = uc.Ulp(4), (2.0**-10, 64)
    cases = [
        ("numpy.exp against numpy.exp, all of float32", np.exp, np.exp, loose, None),
        ("numpy.exp against 'exp', all of float32", np.exp, "exp", loose, None),
        ("expf against 'exp', all of float32", in_c("exp"), "exp", loose, None),
        ("numpy.sin against 'sin', 2^-10 to 64", np.sin, "sin", loose, ordinary),
        ("erff against 'erf', 2^-10 to 64", in_c("erf"), "erf", loose, ordinary),
        ("numpy.exp against numpy.exp, 2^-10 to 64", np.exp, np.exp, loose, ordinary),
        ("the same against 'exp', by Close", np.exp, "exp", uc.Close(1e-6, 0), ordinary),
        ("the same by Ulp(0.5), which many fail", np.exp, "exp", uc.Ulp(0.5), ordinary),
        ("numpy.sqrt against 'sqrt', 2^-10 to 64", np.sqrt, "sqrt", loose, ordinary),
    ]
    targets = [(f"alone over swept for {x[0]}", 1 / speed(*x), 1 / 1.25) for x in cases]
    return conclude([*targets, ("128 MiB over the most memory used", 128 / max(memory), 1)])


def table() -> int:
    import torch

    torch.set_num_threads(1)
    layers = torch.nn.functional
    activations = {
        "sigmoid": torch.sigmoid,
        "silu": layers.silu,
        "gelu": layers.gelu,
        "gelu_tanh": functools.partial(layers.gelu, approximate="tanh"),
    }
    glibc = " ".join(platform.libc_ver())
    print(f"| function | inputs | NumPy {np.__version__} | torch {torch.__version__} | {glibc} |")
    print("|---|---|---|---|---|")
    for name in *IN_FULL, "cos", "tan", "tanh", "expm1", "log10", "erf", *activations:
        subjects = [
            (getattr(np, name, None), "numpy"),
            (activations.get(name) or getattr(torch, name), "torch"),
            (name not in activations and in_c(name), "numpy"),
        ]
        options: Any = {"samples": None if name in IN_FULL else SAMPLES, "progress": False}
        cells = [
            cell(uc.sweep(function, name, "float32", library=library, **options))
            if function
            else ""
            for function, library in subjects
        ]
        inputs = "all: a proof" if name in IN_FULL else "sampled: a lower bound"
        print(f"| {name} | {inputs} | {' | '.join(cells)} |", flush=True)
    used = resource.getrusage(resource.RUSAGE_SELF)
    print(f"\n{used.ru_utime + used.ru_stime:.0f} s of CPU time")
    return 0


def cell(result: uc.SweepResult) -> str:
    ulps = result.max_ulp_error
    text = f"{ulps:.3f}" if ulps < 1000 else f"{ulps:.2g}"
    return f"{text} at {result.largest_few[0].inputs[0]:.6g}" + " †" * bool(result.wrong_non_finite)


if __name__ == "__main__":
    sys.exit(table() if sys.argv[1:] == ["table"] else figures())
