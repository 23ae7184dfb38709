"""The pytest plugin, in runs of its own."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("in_tmp_path")

SUITE = """
import numpy as np, ulpcheck as uc
from numpy.testing import assert_allclose
X = np.arange(1.0, 5)
def test_flaky():
    assert_allclose(X, X)
    assert_allclose(X * 1.0009, X, rtol=1e-3)
def test_loose(): uc.check(X + 1e-6, X, uc.Within(0.1))
def test_vacuous(): assert_allclose(X, X, atol=9)
def test_fails(): assert_allclose(-X, X)
def test_check_fails(): uc.check_all({"x": -X}, {"x": X})
def test_nothing(): pass
"""


def run(suite, *flags):
    Path("test_suite.py").write_text(suite)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *flags]
    return subprocess.run(command, capture_output=True, text=True).stdout


def test_it_costs_nothing_until_it_is_used(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # Other plugins import NumPy.
    suite = "import sys\ndef test(): assert not {'ulpcheck', 'numpy'} & set(sys.modules)"
    assert "1 passed" in run(suite, "-p", "ulpcheck", "--strict-config")


@pytest.mark.parametrize("workers", ["0", "2"])
def test_the_report(workers):
    out = run(SUITE, "--ulpcheck-patch", "--ulpcheck-report", "-n", workers)
    rows = [re.split(r"\s\s+", line) for line in out.split("tolerance used")[1].split("\n")[2:5]]
    assert rows == [
        ["90%", "near the limit", "2", "test_suite.py::test_flaky", "Close(rtol=0.001, atol=0)"],
        ["0.001%", "loose", "1", "test_suite.py::test_loose", "Within(0.1)"],
        ["0%", "proves little", "1", "test_suite.py::test_vacuous", "Close(rtol=1e-07, atol=9)"],
    ]
    assert "2 failed, 4 passed" in out


def test_tracebacks_end_at_the_users_line():
    out = run(SUITE, "--ulpcheck-patch", "--ulpcheck-warn-weak", "--tb=short")
    assert set(re.findall(r"(\S+):\d+: in ", out)) == {"test_suite.py"}
    assert "ulpcheck: FAIL: 4 of 4" in out
    assert "WeakCheckWarning" in out


def test_torch_is_patched_once_the_suite_imports_it():
    pytest.importorskip("torch")
    Path("conftest.py").write_text("import sys\nassert 'torch' not in sys.modules")
    suite = "from torch import ones, testing\ndef test(): testing.assert_close(ones(2), -ones(2))"
    out = run(suite, "--ulpcheck-patch", "--tb=short")
    assert "ulpcheck: FAIL: 2 of 2" in out
    assert set(re.findall(r"(\S+):\d+: in ", out)) == {"test_suite.py"}


def test_a_long_report_shows_only_what_needs_attention():
    suite = """
import numpy as np, pytest, ulpcheck as uc
X = np.linspace(1, 9, 999)
@pytest.mark.parametrize("n", range(30))
def test_rounds(n): uc.check(np.float16(X + n), X + n, uc.Ulp(0.5) + uc.Within(1e-9))
def test_derived(): uc.check(np.float16(X) * 3, *uc.derive.function(lambda x: x * 3, np.float16(X)))
@pytest.mark.parametrize("n", range(9))
def test_flaky(n): uc.check(X + 0.9 + n / 100, X, uc.Within(1))
"""
    lines = run(suite, "--ulpcheck-report").split("tolerance used")[1].split("\n")[2:4]
    assert re.split(r"\s\s+", lines[0])[:4] == [
        "98%",
        "near the limit",
        "1",
        "test_suite.py::test_flaky[8]",
    ]
    assert lines[1].startswith("40 tests: 9 near the limit.")
    whole = run(suite, "--ulpcheck-report-all")
    assert whole.count("test_suite.py::") == 40
    assert re.search(r"1 +test_suite.py::test_derived +derive.function", whole)
