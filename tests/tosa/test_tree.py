"""ulpcheck tosa DIR."""

import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from cases import WEAK_PASSES, entry, write_test
from ulpcheck._base import progress


def write(folder, error_in_ulps, operator="ADD", **descriptor):
    tensors = {"out": entry(ulp_info={"ulp": 4})}
    actual = np.float32([1, 1 + error_in_ulps * 2**-23])
    write_test(
        folder, tensors, actual, np.ones(2), test_details={"operator": operator}, **descriptor
    )


@pytest.fixture
def tree(tmp_path):
    write(tmp_path / "add/a", 1)
    write(tmp_path / "add/b", 3)
    write(tmp_path / "mul/deep/c", 0, "MUL")
    write(tmp_path / "mul/error_if", 99, "MUL", expected_failure=True)
    return tmp_path


def test_a_passing_tree_and_its_margins(tree, ulpcheck_tosa):
    code, out, err = ulpcheck_tosa(tree, "-v")
    assert (code, err) == (0, "")
    assert out.splitlines() == [
        "passed: add/a out [npu], margin 75.0%",
        "passed: add/b out [npu], margin 25.0%",
        "passed: mul/deep/c out [npu], margin 100.0%",
        "skipped: mul/error_if, margin -",
        "operator  type  passed  failed  error  skipped  warned  least margin",
        "ADD       FP32  2       0       0      0        0       25.0%",
        "MUL             0       0       0      1        0       -",
        "MUL       FP32  1       0       0      0        0       100.0%",
        "all             3       0       0      1        0       25.0%",
    ]


@pytest.mark.parametrize(
    ("damage", "code", "words"),
    [
        (lambda test: write(test, 5), 1, "FAIL: 1 of 2 elements (50%) fails TOSA ULP for 'out'"),
        (lambda test: (test / "ref-out.npu.npy").unlink(), 1, "there is no result ref-out.*.npy"),
        (lambda test: np.save(test / "ref-out.npu.npy", np.ones(2)), 1, "has the type '<f8'"),
        (lambda test: (test / "ref-out.npu.npy").write_bytes(b"\x93NUMPY\xff"), 2, "cut off"),
        (lambda test: (test / "ref-out.npy").unlink(), 2, "No such file"),
        (lambda test: (test / "desc.json").write_text("{"), 2, "desc.json cannot be read"),
        (lambda test: (test / "desc.json").write_text("[]"), 2, "desc.json cannot be read"),
        (lambda test: write(test, 0, ofm_file=None), 2, "lacks the field 'ofm_file'"),
    ],
)
def test_one_bad_test_is_reported_and_the_rest_still_run(tree, ulpcheck_tosa, damage, code, words):
    damage(tree / "add/a")
    outputs = "--json", tree / "out.json", "--junit", tree / "out.xml"
    found, out, _ = ulpcheck_tosa(tree, *outputs)
    assert (found, words in out) == (code, True)
    document = json.loads((tree / "out.json").read_text())
    assert (document["version"], document["passed"], document["totals"]["passed"]) == (1, False, 2)
    case = ElementTree.parse(tree / "out.xml").find("testsuite/testcase")
    assert words in case.find("failure" if code == 1 else "error").text


@pytest.mark.parametrize("words", WEAK_PASSES)
def test_weak_passes_with_pairs_and_bounds(tmp_path, ulpcheck_tosa, words):
    strict_fails, *test = WEAK_PASSES[words]
    write_test(tmp_path, *test)
    code, out, _ = ulpcheck_tosa(tmp_path)
    assert (code, out.startswith("warning: "), words in out) == (0, True, True)
    assert ulpcheck_tosa(tmp_path, "--strict")[0] == strict_fails


def test_patterns_for_another_layout(tmp_path, ulpcheck_tosa):
    write(tmp_path, 1)
    (tmp_path / "npu").mkdir()
    shutil.move(tmp_path / "ref-out.npu.npy", tmp_path / "npu/out.npy")
    assert ulpcheck_tosa(tmp_path)[0] == 1
    assert ulpcheck_tosa(tmp_path, "--actual", "npu/{name}.npy")[0] == 0
    code, out, _ = ulpcheck_tosa(tmp_path, "--actual", "{stem}.npy")
    assert (code, "are one file" in out) == (2, True)


def test_names_stay_text(tmp_path, ulpcheck_tosa):
    write(tmp_path / "<a&\x1b[2J>", 9, operator="\x07]]>")
    _, out, _ = ulpcheck_tosa(tmp_path, "--junit", tmp_path / "out.xml")
    assert not {"\x1b", "\x07"} & set(out)
    case = ElementTree.parse(tmp_path / "out.xml").find("testsuite/testcase")
    assert (case.get("classname"), case.get("name")) == ("\\x07]]>", "<a&\\x1b[2J> out [npu]")


def test_nothing_to_verify_is_no_pass(tree, ulpcheck_tosa):
    assert ulpcheck_tosa(tree / "mul/error_if")[0] == ulpcheck_tosa(tree / "absent")[0] == 2


def test_no_output_goes_over_an_input(tree, ulpcheck_tosa):
    code, _, err = ulpcheck_tosa(tree, "--json", tree / "add/a/desc.json")
    assert (code, "could be one of the inputs" in err) == (2, True)


def test_outputs_that_cannot_be_written_are_refused_before_the_work(tree, ulpcheck_tosa):
    for flags in ["--json", "-", "--junit", "-"], ["--junit", tree / "absent/out.xml"]:
        code, out, err = ulpcheck_tosa(tree, *flags)
        assert (code, out, "; name a" in err) == (2, "", True)


def test_progress_goes_to_standard_error(tree, ulpcheck_tosa, monkeypatch):
    monkeypatch.setattr(progress, "LOG_INTERVAL", 0)
    _, out, err = ulpcheck_tosa(tree, "--json", "-")
    assert json.loads(out)["passed"]
    assert err.splitlines()[-1] == "3 of 4 tests"
