"""Real conformance tests from Arm's generator, and our verifier inside Arm's own tools."""

import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import arm_verifier

pytestmark = pytest.mark.skipif(not arm_verifier.is_installed(), reason="needs tosa-tools")

SCRIPTS = Path(sys.executable).parent
VERIFIER = SCRIPTS / "ulpcheck-tosa-verify"
STDOUT = {
    0: "Test results: Pass - compliant\n",
    1: "",
    2: "Test results: Failure - non-compliant\n",
}

# A system under test that is the reference model, with the first element of each result spoilt.
FAULTY_SYSTEM = """
import numpy as np
from tosa_tools.runner import tosa_refmodel_sut_run

class TosaSUTRunner(tosa_refmodel_sut_run.TosaSUTRunner):
    def runTestGraph(self):
        outcome = super().runTestGraph()
        path = self.testDirPath / self.testDesc["ofm_file"][0]
        header, _, data = path.read_bytes().partition(b"\\n")
        path.write_bytes(header + b"\\n" + bytes(byte ^ 0x55 for byte in data[:4]) + data[4:])
        return outcome
"""


@pytest.mark.parametrize("seed", os.environ.get("ULPCHECK_CORPUS_SEEDS", "1").split())
def test_exit_codes_agree_on_a_generated_corpus(tmp_path, seed):
    generator = Path(__file__).with_name("make_corpus.py")
    subprocess.run([sys.executable, generator, tmp_path, "--seed", seed], check=True)
    cases = [json.loads(line) for line in (tmp_path / "cases.jsonl").read_text().splitlines()]
    assert len({case["mode"] for case in cases}) == 10
    assert len(cases) > 1000

    differing = []
    for case in cases:
        # Arm blames the implementation when it is not given the bounds.
        wrong_call = case["mutation"] == "bounds_omitted" and case["mode"] != "REDUCE_PRODUCT"
        code = 1 if wrong_call else case["exit_code"]
        result = subprocess.run(
            [VERIFIER, *case["args"]], cwd=tmp_path, capture_output=True, text=True
        )
        silent = case["mutation"] == "unchanged" and code == 0
        if (result.returncode, result.stdout) != (code, STDOUT[code]) or (
            result.stderr != "" if silent else code and not result.stderr
        ):
            differing.append((case, result.returncode, result.stderr))
    assert differing == []


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """Three tests, run by Arm's runner on a sound and a faulty system, with our verifier."""
    root = tmp_path_factory.mktemp("tree")
    for operator in "exp", "cast_to_block_scaled", "reverse":
        options = [f"--filter=^{operator}$", "--target-shape=2,32", "--test-type=positive"]
        subprocess.run([SCRIPTS / "tosa_verif_build_tests", "-o", root, *options], check=True)
    patterns = ["exp/*f32", "cast_to_block_scaled/*f32_outf4e2m1*bksz32", "reverse/*f6e2m3_axis1"]
    chosen = [sorted(root.glob(pattern))[0] for pattern in patterns]
    (root / "chosen").mkdir()
    tests = [test.rename(root / "chosen" / test.name) for test in chosen]
    (root / "faulty.py").write_text(FAULTY_SYSTEM)

    systems = ["tosa_tools.runner.tosa_refmodel_sut_run", "faulty"]
    command = [SCRIPTS / "tosa_verif_run_tests", "--verify-path", VERIFIER, "-t", *tests]
    command += ["--sut-module", *systems, "--xunit-file", root / "arm.xml", "--no-color"]
    environment = os.environ | {"PYTHONPATH": str(root)}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=root)
    return root, result.stdout


def test_as_the_verify_path_of_arms_runner(tree):
    root, output = tree
    assert output.count("tosa_refmodel_sut_run: Result PASS") == 3
    assert output.count("faulty: Result FAIL") == 3
    assert "Internal error" not in output
    assert "first at (0, 0)" in (root / "arm.xml").read_text()


def test_ulpcheck_tosa_reads_what_arms_runner_leaves(tree, ulpcheck_tosa, tmp_path):
    code, out, _ = ulpcheck_tosa(tree[0] / "chosen", "--json", "-", "--junit", tmp_path / "out.xml")
    document = json.loads(out)
    assert code == 1
    assert {(x["operator"], x["passed"], x["failed"], x["error"]) for x in document["groups"]} == {
        (operator, 1, 1, 0) for operator in ("EXP", "CAST_TO_BLOCK_SCALED", "REVERSE")
    }
    for result in document["results"]:
        assert (result["status"] == "failed") == ("[faulty]" in result["output"])
    assert ElementTree.parse(tmp_path / "out.xml").find("testsuite").get("failures") == "3"


def test_arms_verifier_library_class_loads_ours(our_library):
    from tosa_tools.checker.verifier import VerifierLibrary

    library = VerifierLibrary(Path(our_library))
    settings = arm_verifier.settings_for("FP32", "ULP", ulp=0.5)
    config = {"version": "0.1", "tensors": {"out": settings}}
    reference = np.linspace(1, 2, 24).reshape(2, 3, 4)
    assert library.verify_data("out", config, reference.astype(np.float32), reference)
    assert not library.verify_data("out", config, reference.astype(np.float32), reference + 1e-6)
