"""The ulpcheck command."""

import json
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import ulpcheck as uc
from ulpcheck._cli.main import main

EXPECTED = np.linspace(1, 2, 12).reshape(3, 4)
ACTUAL = EXPECTED.astype(np.float32)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("out.npy", ACTUAL)
    np.save("ref.npy", EXPECTED)
    np.save("bounds.npy", np.ones((3, 4)))


@pytest.fixture
def run(capsys):
    def run(flags="", actual="out.npy"):
        code = main(["compare", actual, "ref.npy", *flags.split()])
        return code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("flags", "rule", "code"),
    [
        ("", uc.Close(1.3e-6, 1e-5), 0),
        ("--ulp 0.5 --threads 2", uc.Ulp(0.5), 0),
        ("--ulp 0", uc.Ulp(0), 1),
        ("--ulp 1 --ulp-lower 0 --underflow flush", uc.Ulp(1, 0, underflow="flush"), 1),
        ("--rtol 1e-7 --atol 1e-9", uc.Close(1e-7, 1e-9), 0),
        ("--atol 1e-9", uc.Close(0, 1e-9), 1),
        ("--rtol 0", uc.Close(0, 0), 1),
        ("--within 1e-6 --no-equal-nan", uc.Within(1e-6, equal_nan=False), 0),
        ("--exact", uc.Exact(), 1),
        ("--rule Ulp(0)|Within(2**-20)", uc.Ulp(0) | uc.Within(2**-20), 0),
        (
            "--rule AbsError('bounds.npy',underflow='band')",
            uc.AbsError(np.ones((3, 4)), underflow="band"),
            0,
        ),
        (
            "--ulp 1 --cosine 0.9 --relative-norm 0",
            uc.Ulp(1) & uc.Cosine(0.9) & uc.RelativeNorm(0),
            1,
        ),
        ("--correlation 0.999", uc.Correlation(0.999), 0),
        ("--no-worse-than out.npy --factor 0.5", uc.NoWorseThan(ACTUAL, 0.5), 1),
        ("--exact --bitwise", uc.Exact(True), 1),
        ("--abs-error bounds.npy", uc.AbsError(np.ones((3, 4))), 0),
        (
            "--abs-error bounds.npy --lower-bound 3 --normal-divisor 2",
            uc.AbsError(np.ones((3, 4)), 3, 2),
            0,
        ),
    ],
)
def test_flags_make_the_rule(run, flags, rule, code):
    report = uc.compare_all({"ref": ACTUAL}, {"ref": EXPECTED}, rule, diagnose=True).reports["ref"]
    assert run(flags) == (code, f"out.npy against ref.npy\n{report}\n", "")
    status, out, _ = run(f"{flags} --json -")
    assert status == code
    assert json.loads(out) == {
        "version": 1,
        "passed": code == 0,
        "first_failure": "ref" if code else None,
        "notes": [],
        "missing": [],
        "unexpected": [],
        "tensors": {"ref": report.to_dict()},
    }


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("--max-mismatches 10 --cap Ulp(0.1)", 1),
        ("--region 0:1,0:1", 0),
        ("--region 0:1,0:2", 1),
        ("--max-mismatches 9", 1),
        ("--max-mismatches 10", 0),
        ("--max-mismatch-fraction 0.84", 0),
    ],
)
def test_the_budget(run, flags, code):
    assert run(f"--exact {flags}")[0] == code


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("array", [ACTUAL, np.asfortranarray(ACTUAL), ACTUAL.astype(">f4")])
def test_every_form_of_npy(run, version, array):
    with open("out.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    assert (run("--ulp 0.5")[0], run("--ulp 0.1")[0]) == (0, 1)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0)])
def test_scalars_and_empty_arrays(run, shape):
    np.save("out.npy", np.ones(shape))
    np.save("ref.npy", np.ones(shape))
    assert run()[0] == 0


def test_raw_bits_need_dtype(run):
    np.save("out.npy", EXPECTED.astype(ml_dtypes.bfloat16))
    assert run("--dtype bfloat16 --ulp 0.5")[0] == 0
    code, _, err = run("--ulp 0.5")
    assert code == 2
    assert "raw bits" in err


@pytest.mark.parametrize("shape", [(4, 3), ()])
def test_unequal_shapes_are_a_difference(run, shape):
    np.save("ref.npy", np.ones(shape))
    code, out, _ = run("--json report.json")
    assert code == 1
    assert f"FAIL: actual has shape (3, 4) but expected has {shape}" in out
    stored = json.loads(Path("report.json").read_text())
    assert not stored["passed"]
    assert uc.Report.from_dict(stored["tensors"]["ref"]).expected_shape == shape


def with_header(text):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode()


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:-1], "is cut off: shape (3, 4) of float32 needs 48 bytes"),
        (lambda data: data + data, "has bytes after its array"),
        (lambda data: b"1.0, 2.0\n", "is not a .npy file"),
        (lambda data: data.replace(b"NUMPY\x01", b"NUMPY\x09"), "version 9.0 is unknown"),
        (lambda data: data.replace(b"'<f4'", b"'|O' "), "pickled"),
        (lambda data: data.replace(b"(3, 4), }  ", b"(-3, -4), }"), "impossible shape"),
        (lambda data: with_header("{'descr': ((("), "damaged or unreadable header"),
        (
            lambda data: with_header(f"{dict(descr='<f4', fortran_order=False, shape=(2**62, 8))}"),  # noqa: C408
            "impossible shape",
        ),
    ],
)
def test_a_bad_file_gives_one_line_and_exit_2(run, damage, words):
    Path("out.npy").write_bytes(damage(Path("out.npy").read_bytes()))
    code, out, err = run()
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("ulpcheck: ACTUAL out.npy ")
    assert words in err


def test_a_file_cut_off_anywhere_never_passes(run):
    whole = Path("out.npy").read_bytes()
    for length in range(len(whole)):
        Path("out.npy").write_bytes(whole[:length])
        code, _, err = run()
        assert (code, err.count("\n")) == (2, 1)


@pytest.mark.parametrize(
    ("flags", "actual", "words"),
    [
        ("", "nowhere.npy", "ACTUAL nowhere.npy cannot be read: No such file"),
        ("", "/dev/null", "is not a regular file"),
        ("--ulp 1 --exact", "out.npy", "--ulp and --exact are different rules"),
        ("--ulp -1", "out.npy", "must be zero or positive"),
        ("--rtol nan", "out.npy", "must be zero or positive"),
        ("--underflow flush", "out.npy", "--underflow needs --ulp or --abs-error"),
        ("--abs-error gone.npy", "out.npy", "gone.npy cannot be read"),
        ("--rule Ulp(1", "out.npy", "is not a rule"),
        ("--rule print(1)", "out.npy", "print(1) is not a rule"),
        ("--rule Ulp(1/0)", "out.npy", "cannot be computed"),
        ("--rule Ulp(1) --ulp-lower 0", "out.npy", "--ulp-lower needs"),
        ("--region 0:2", "out.npy", "region"),
        ("--region a", "out.npy", "--region must be ranges"),
        ("--permute 0,0", "out.npy", "permute must have each axis"),
        ("--permute 0,2,1", "out.npy", "no tensor does"),
        ("--include nothing", "out.npy", "leave no tensor"),
        ("--rename (=x", "out.npy", "is invalid"),
        ("--json - --junit -", "out.npy", "both go to"),
        ("--abs-error bounds.npy --html bounds.npy", "out.npy", "is one of the inputs"),
        ("--dtype half", "out.npy", "dtype must be one of"),
        ("--json ./ref.npy", "out.npy", "is one of the inputs"),
        ("--json no/folder.json", "out.npy", "cannot be written"),
    ],
)
def test_a_bad_call_gives_exit_2(run, flags, actual, words):
    code, _, err = run(flags, actual)
    assert code == 2
    assert words in err
    assert np.array_equal(np.load("ref.npy"), EXPECTED)


def test_a_file_name_cannot_drive_the_terminal(run):
    name = "\x1b[2J\nPASS é.npy"
    assert "\\x1b[2J\\nPASS é.npy cannot be read" in run(actual=name)[2]
    np.save(name, ACTUAL)
    assert run(actual=name)[1].startswith("\\x1b[2J\\nPASS é.npy against")


@pytest.mark.parametrize(
    "command", [[Path(sys.executable).with_name("ulpcheck")], [sys.executable, "-m", "ulpcheck"]]
)
def test_the_installed_command(command):
    def exit_code(*arguments):
        return subprocess.run([*command, *arguments], capture_output=True).returncode

    flags = ["--ulp=1", "--exact", "--no-such-flag"]
    assert [exit_code("compare", "out.npy", "ref.npy", flag) for flag in flags] == [0, 1, 2]
    assert (exit_code(), exit_code("--version"), exit_code("compare", "--help")) == (2, 0, 0)
