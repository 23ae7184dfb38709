"""``ulpcheck sweep``."""

import ctypes.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import ulpcheck as uc
from command_line import ulpcheck, written

pytestmark = pytest.mark.usefixtures("in_tmp_path")

KERNELS = """
#include <stdint.h>
#include <string.h>
extern "C" uint16_t cut(float x) { uint32_t bits; memcpy(&bits, &x, 4); return bits >> 16; }
extern "C" float larger(float x, float y) { return x > y ? x : y; }
"""
EXP = ["numpy:exp", "--reference", "numpy:exp", "--dtype", "float16"]


@pytest.fixture(autouse=True)
def own_search_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def as_json(*arguments):
    code, output = ulpcheck("sweep", *arguments, "--json", "-")
    return code, uc.SweepResult.from_dict(json.loads(output))


def test_exit_codes_and_rules():
    code, output = ulpcheck("sweep", *EXP)
    assert (code, output.splitlines()[0]) == (0, "PASS: all 65,536 inputs meet Ulp(1)")
    for flags, rule, wanted in [
        (["--ulp", "0.25"], "Ulp(0.25)", 1),
        (["--underflow", "flush"], "Ulp(1, underflow='flush')", 0),
        (["--no-equal-nan"], "Ulp(1, equal_nan=False)", 1),
        (["--rule", "Ulp(1) | Within(1)"], "Ulp(1) | Within(1)", 0),
    ]:
        code, result = as_json(*EXP, *flags)
        assert (code, result.rule) == (wanted, rule)


@pytest.mark.parametrize("words", [["-1e0,0x1p1"], ["-1", "2"], ["-0x1p0:2"]])
def test_a_domain_may_be_negative_or_in_hex(words):
    assert as_json(*EXP, "--domain", *words)[1].domain == ((-1, 2),)


def test_functions_in_a_shared_library():
    compiler = os.environ.get("CXX", "c++")
    subprocess.run(
        [compiler, "-shared", "-fPIC", written("k.cpp", KERNELS), "-o", "k.so"], check=True
    )
    cast = ["k.so:cut", "--reference", "identity", "--dtype", "float32", "--domain", "1,1.01"]
    code, result = as_json(*cast, "--signature", "uint16_t(float)", "--output", "bfloat16")
    assert (code, result.max_ulp_error) == (0, 1 - 2**-16)
    code, result = as_json(
        "k.so:larger", "--reference", "fmax", "--dtype", "float32", "--samples", 99
    )
    assert (code, result.arity, result.bad_ranges) == (1, 2, [])  # It fails only for NaNs.
    code, output = ulpcheck("sweep", "k.so:nothing", *cast[1:])
    assert (code, "k.so has no symbol nothing" in output) == (2, True)


@pytest.mark.parametrize("symbol", ["log", "logf"])
def test_a_c_function_that_is_far_off_may_have_another_signature(symbol):
    function = f"{ctypes.util.find_library('m')}:{symbol}"
    _, result = as_json(
        function, "--reference", "log", "--dtype", "float32", "--domain", "2,2.01", "--ulp", 0
    )
    assert ("its signature" in " ".join(result.notes)) == (symbol == "log")


def test_a_function_in_a_file_may_print(capsys):
    written("mine.py", "def twice(x):\n    print('hello')\n    return x + x\n")
    arguments = ["mine.py:twice", "--reference", "mine.py:twice", "--dtype", "float16"]
    code, output = ulpcheck("sweep", *arguments, "--json", "out.json")
    assert (code, json.loads(Path("out.json").read_text())["function"]) == (0, "mine.py:twice")
    assert "hello" in output
    assert ulpcheck("sweep", *arguments, "--html", "mine.py")[0] == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["exp", *EXP[1:]], "must be MODULE:NAME"),
        (["numpy:nothing", *EXP[1:]], "numpy has no function nothing"),
        (["absent:f", *EXP[1:]], "absent cannot be loaded"),
        (["leaves.py:f", *EXP[1:]], "leaves.py cannot be loaded: SystemExit"),
        (["absent.so:f", *EXP[1:]], "give --signature"),
        (["absent.so:f", *EXP[1:], "--signature", "float(float)"], "absent.so cannot be loaded"),
        ([*EXP, "--signature", "int(int)"], "--signature must be like"),
        ([*EXP, "--reference", "\x1b[2J"], "no reference named '\\x1b[2J'"),
        ([*EXP, "--domain", "2,1"], "is empty"),
        ([*EXP, "--domain", "1"], "--domain must be LOW,HIGH"),
        ([*EXP, "--rule", "Within('bounds.npy')"], "no tensor to give bounds for"),
    ],
)
def test_an_error_exits_with_2_and_leaves_no_stale_pass(arguments, words):
    written("leaves.py", "raise SystemExit(0)")
    written("out.json", '{\n  "version": 1,\n  "passed": true}')
    code, output = ulpcheck("sweep", *arguments, "--json", "out.json")
    assert (code, output.count("\n")) == (2, 1)
    assert words in output
    assert json.loads(Path("out.json").read_text())["passed"] is False


def test_an_interrupted_run_leaves_no_earlier_pass(in_tmp_path):
    Path("stop.py").write_text("def stop(x):\n    raise KeyboardInterrupt\n")
    flags = "--reference", "fabs", "--dtype", "float16", "--json", "result.json"
    assert ulpcheck("sweep", "numpy:abs", *flags)[0] == 0
    assert ulpcheck("sweep", "stop.py:stop", *flags)[0] == 130
    assert json.loads(Path("result.json").read_text())["passed"] is False
