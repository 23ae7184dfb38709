"""The examples of the manual run, and print what it says."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", [p for p in PAGES if ">>>" in p.read_text()], ids=lambda p: p.name)
def test_the_sessions_on_a_page(page, in_tmp_path):
    assert doctest.testfile(str(page), module_relative=False).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_on_a_page(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_first_example():
    command = [sys.executable, ROOT / "examples/activations.py"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.search(r"tanh +float16 +0\.\d\d  pass", output)
    assert re.search(r"FAIL: [\d,]+ of 4,000,000 elements", output)
    assert "PASS: all 4,000,000 elements meet Ulp(4) | Within(1e-06)" in output
