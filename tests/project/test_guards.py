"""The project's own guards can fail, and still point at what they guard."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from include_order import violations

from places import ROOT

MUTATIONS = runpy.run_path(str(ROOT / "tests/thorough/planted_faults.py"))["MUTATIONS"]


@pytest.mark.parametrize(("name", "old"), [x[:2] for x in MUTATIONS], ids=range(len(MUTATIONS)))
def test_each_planted_mutation_still_applies(name, old):
    assert (ROOT / "csrc" / name).read_text().count(old) == 1


@pytest.mark.parametrize(
    ("name", "header", "is_allowed"),
    [
        ("engine/a.cpp", "model/b.hpp", True),
        ("engine/a.cpp", "engine/b.hpp", True),
        ("model/a.cpp", "engine/b.hpp", False),
        ("cuda/a.cpp", "tosa/b.hpp", False),
        ("model/a.cpp", "model/../engine/b.hpp", False),
        ("unlisted/a.cpp", "model/b.hpp", False),
    ],
)
def test_includes_point_down(tmp_path, name, header, is_allowed):
    (tmp_path / name).parent.mkdir()
    (tmp_path / name).write_text(f'#include "{header}"\n')
    assert len(list(violations(tmp_path))) == (not is_allowed)


@pytest.mark.parametrize(
    ("body", "passes"),
    [
        ("pytest.importorskip('absent')\ndef test(): pass", False),
        ("def test(): pytest.importorskip('absent')", False),
        ("@pytest.mark.skipif(True, reason='needs a tool')\ndef test(): pass", False),
        ("def test(): pytest.skip('there is no CUDA GPU')", True),
    ],
)
def test_a_missing_dependency_can_be_made_to_fail(in_tmp_path, body, passes):
    shutil.copy(ROOT / "tests/conftest.py", ".")
    Path("test_it.py").write_text(f"import pytest\n{body}\n")
    command = [sys.executable, "-m", "pytest", "--require-dependencies"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode == 0, "A dependency is missing" in run.stdout) == (passes, not passes)


def test_a_plain_check_loads_only_what_it_needs():
    code = """
import json, sys, numpy, ulpcheck
ulpcheck.check(numpy.ones(3), numpy.ones(3))
ulpcheck.compare(numpy.ones(3), numpy.zeros(3))
print(json.dumps(list(sys.modules)))
"""
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    parts = "_cli _diagnosis _files _html _engine.cluster _engine.device compat derive tosa"
    parts += " _inputs.frameworks _rules.whole _sweep"
    assert not {f"ulpcheck.{part}" for part in parts.split()} & set(loaded)


@pytest.mark.parametrize("planted", [None, "nlohmann/json.hpp", "vector"])
def test_the_repackaged_json_headers_must_be_upstreams(tmp_path, planted):
    package = pytest.importorskip("nlohmann_json")
    copy = shutil.copytree(package.__path__[0], tmp_path / "nlohmann_json")
    if planted:
        with (copy / "include" / planted).open("a") as header:
            header.write("\n")
    # An empty value stops the search for a system copy, which this machine may have.
    command = ["cmake", "-DULPCHECK_JSON_INCLUDE=", f"-DCMAKE_PREFIX_PATH={tmp_path}"]
    run = subprocess.run(
        [*command, "-P", ROOT / "cmake/json.cmake"], capture_output=True, text=True
    )
    assert (run.returncode, "SHA-256" in run.stderr) == (bool(planted), bool(planted))
    assert (str(copy) in run.stdout) == (not planted)
