"""Threads, signals, fork, instruction sets and the host's floating-point mode."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import ulpcheck as uc
from agreement import ISAS, reports
from ulpcheck import _core
from ulpcheck._engine.threads import map_in_threads

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

# A check of 2^46 elements, which would run for hours.
ENDLESS = "uc.compare(np.broadcast_to(np.ones(2**16, 'f4'), (2**30, 2**16)), 1.0, threads=THREADS)"


def python(*pieces, **environment):
    script = "import os, signal, threading, time, numpy as np, ulpcheck as uc\n"
    script += "\n".join(map(textwrap.dedent, pieces))
    inherited = {name: value for name, value in os.environ.items() if name != "ULPCHECK_THREADS"}
    result = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        timeout=120,
        env=inherited | environment,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def large_pair(order="C"):
    rng = np.random.default_rng(0)
    expected = rng.standard_normal((2100, 2100))
    actual = expected.astype(np.float32, order=order)
    spots = tuple(rng.integers(0, 2100, (2, 500)))
    actual[spots], expected[spots] = 3, 2  # Equally bad, so ties decide.
    actual[1500, 7] = actual[2099, 2099] = np.nan
    return actual, expected


@pytest.mark.parametrize("order", "CF")
def test_the_thread_count_changes_nothing(order):
    actual, expected = large_pair(order)
    options = {"cap": uc.Within(0.5), "where": expected > -1}
    found = [
        reports(actual, expected, uc.Ulp(0.5), threads=n, **options) for n in (1, 2, 3, 8, 999)
    ]
    wrong = (actual != expected.astype(np.float32)) & options["where"]
    assert (found[0].mismatches, found[0].first.index) == (
        wrong.sum(),
        tuple(np.argwhere(wrong)[0]),
    )
    assert all(report == found[0] for report in found)


def test_calls_from_many_threads():
    actual, expected = large_pair()
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: uc.compare(actual, expected), range(8)))
    assert found == [uc.compare(actual, expected)] * 8


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_stops_a_check_and_other_threads_run_during_it(threads):
    # The timer's thread can send the signal only if the check has released the GIL.
    script = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        THREADS = {threads}
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {ENDLESS}
        except KeyboardInterrupt:
            print("stopped", uc.compare([1], [1]).passed)
    """
    assert python(script) == "stopped True"


@on_linux
@pytest.mark.parametrize(
    ("setup", "environment", "threads"),
    [
        ("THREADS = 3", {"ULPCHECK_THREADS": "5"}, 3),
        ("THREADS = None", {"ULPCHECK_THREADS": "5"}, 5),
        ("THREADS = None; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", {}, 1),
    ],
)
def test_how_many_threads_run(setup, environment, threads):
    script = f"""
        before = len(os.listdir("/proc/self/task"))
        def count(*_):
            print(len(os.listdir("/proc/self/task")) - before + 1, flush=True)
            os._exit(0)
        signal.signal(signal.SIGALRM, count)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        {ENDLESS}
    """
    assert python(setup, script, **environment) == str(threads)


@pytest.mark.parametrize(
    ("membership", "files", "quota"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/a", {"a/cpu.max": "50000 100000", "cpu.max": "800000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 0),
        (
            "3:cpuset:/x\n2:cpu,cpuacct:/gone",
            {"cpu/cpu.cfs_quota_us": "200", "cpu/cpu.cfs_period_us": "100"},
            2,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 0),
        ("nonsense", {}, 0),
    ],
)
def test_the_quota_of_a_control_group(tmp_path, membership, files, quota):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert _core.cgroup_cpu_quota(str(tmp_path / "membership"), str(tmp_path)) == quota


def test_a_forked_child_can_use_threads():
    script = """
        values = np.arange(2**22)
        run = lambda: uc.compare(values, 0, threads=4).mismatches
        before = run()
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(run() != before)
        print(os.wait()[1], run())
    """
    assert python(script) == f"0 {2**22 - 1}"


@pytest.mark.parametrize("isa", ["baseline", "avx2", "avx512"])
def test_the_environment_lowers_the_instruction_set(monkeypatch, isa):
    monkeypatch.delenv("ULPCHECK_ISA", raising=False)
    best = uc.isa()
    monkeypatch.setenv("ULPCHECK_ISA", isa)
    assert uc.isa() == min(isa, best, key=["baseline", "avx2", "avx512"].index)


@on_linux
@pytest.mark.skipif("ULPCHECK_ISA" in os.environ, reason="the instruction set is forced")
def test_the_best_instruction_set_is_chosen():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    avx2, avx512 = {"avx2", "f16c"} <= flags, {"avx512bw", "avx512dq", "avx512vl"} <= flags
    assert len(ISAS) == 1 + avx2 + avx512


@pytest.mark.parametrize("threads", [1, 2])
def test_a_host_that_flushes_subnormals_gets_the_same_report_and_keeps_its_mode(threads):
    torch = pytest.importorskip("torch")
    tiny = np.full(2**21, 1, np.uint16).view(ml_dtypes.bfloat16)
    subnormal = np.full(2**21, 5e-324)

    def run():
        return [
            uc.compare(tiny, 0, uc.Exact(), threads=threads),
            uc.compare(subnormal, 0, uc.Exact(), threads=threads),
            uc.compare(subnormal, 0, uc.Within(5e-324), where=subnormal, threads=threads),
        ]

    normal = run()
    assert [report.mismatches for report in normal] == [2**21, 2**21, 0]
    assert torch.set_flush_denormal(True)
    try:
        flushing = run()
        texts = list(map(str, flushing))
        still_flushes = subnormal[0] * 2 == 0
    finally:
        torch.set_flush_denormal(False)
    assert still_flushes
    assert (flushing, texts) == (normal, list(map(str, normal)))


def test_importing_needs_only_numpy():
    script = "import sys; print([m for m in ('torch', 'ml_dtypes', 'onnx') if m in sys.modules])"
    assert python(script) == "[]"


@pytest.mark.parametrize("threads", [1, 2])
def test_work_that_raises_stop_iteration_does_not_end_a_map_silently(threads):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(map_in_threads(lambda _: next(iter(())), range(3), threads))
