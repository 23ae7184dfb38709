"""The examples of the manual run, and print what it says."""

import doctest
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from places import ROOT
from ulpcheck._cli import compare, suggest, sweep
from ulpcheck._cli.main import main

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
MANUAL = "".join(page.read_text() for page in PAGES)


def blocks(language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", MANUAL)


@pytest.mark.parametrize("page", [p for p in PAGES if ">>>" in p.read_text()], ids=lambda p: p.name)
def test_the_sessions_on_a_page(page, in_tmp_path):
    if ">>> import dask" in page.read_text():
        pytest.importorskip("dask.array")
    if ">>> import torch" in page.read_text():
        pytest.importorskip("torch")
    assert doctest.testfile(str(page), module_relative=False).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_on_a_page(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in titles]


@pytest.mark.parametrize("source", blocks("python"), ids=lambda source: source[:30])
def test_the_python_blocks(source, in_tmp_path):
    if "import torch" in source:
        pytest.importorskip("torch")
    if "onnx" in source:
        onnx = pytest.importorskip("onnx")
        graph = """<ir_version: 8, opset_import: ["": 17]>
            net (float[batch, 4] x, float[4] mask) => (float[batch, 4] logits) {
                hidden = Mul(x, mask)
                logits = Relu(hidden)
            }"""
        onnx.save(onnx.parser.parse_model(graph), "model.onnx")
    exec(source, names := {})
    if "onnx" in source:
        assert names["step"].output_shape("hidden") == (2, 8, 4)


COMMANDS = re.findall(
    r"(?m)^ *ulpcheck ((?:compare|suggest|sweep) .*)",
    "".join([*blocks("sh"), compare._EPILOG, suggest._EPILOG, sweep._EPILOG]),
)


@pytest.mark.parametrize("command", sorted(set(COMMANDS)))
def test_the_commands_pass_on_files_of_those_names(command, in_tmp_path):
    if "libm.so" in command and sys.platform != "linux":
        pytest.skip("the C library is not glibc on x86-64")
    image = np.linspace(1, 2, 24).reshape(1, 2, 3, 4)
    for folder in "converted", "dumps", "golden":
        Path(folder).mkdir()
    np.save("out.npy", np.float32(image))
    np.save("ref.npy", image)
    image.astype(ml_dtypes.bfloat16).tofile("out.bin")
    np.save("dumps/logits.npy", np.float32(image).transpose(0, 2, 3, 1))
    np.save("golden/logits.npy", image)
    np.save("converted/weight.npy", np.float32(image))
    header = json.dumps(
        {"weight": {"dtype": "F64", "shape": image.shape, "data_offsets": [0, image.nbytes]}}
    ).encode()
    Path("model.safetensors").write_bytes(
        len(header).to_bytes(8, "little") + header + image.tobytes()
    )
    Path("rules.toml").write_text(*blocks("toml"))
    assert main(shlex.split(command)) == 0


def test_the_first_example():
    command = [sys.executable, ROOT / "examples/activations.py"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert re.search(r"tanh +float16 +0\.\d\d  pass", output)
    assert re.search(r"FAIL: [\d,]+ of 4,000,000 elements", output)
    assert "PASS: all 4,000,000 elements meet Ulp(4) | Within(1e-06)" in output
