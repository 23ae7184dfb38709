"""The C library, as the package installs it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ulpcheck as uc
from places import ROOT

SCRIPTS = Path(sys.executable).parent


def run(*command):
    path = f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PATH": path}
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def config(flag):
    return Path(run("ulpcheck", "config", flag).strip())


def compiled(source, folder):
    library, program = config("--library"), folder / "test"
    flags = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-pthread"]
    places = [f"-I{config('--include-dir')}", library, f"-Wl,-rpath,{library.parent}"]
    run("cc", *flags, source, *places, "-o", program)
    return program


def test_the_api_from_c(tmp_path):
    program = compiled(ROOT / "tests/native/c_api_test.c", tmp_path)
    assert run(program).split() == [uc.__version__, uc.isa()]


def test_the_example_in_the_manual(tmp_path):
    example = (ROOT / "docs/c-library.md").read_text().split("```c\n")[1].split("```")[0]
    (source := tmp_path / "example.c").write_text(
        "#include <stdio.h>\n#include <ulpcheck.h>\nint main(void) {\n"
        "enum { rows = 1, columns = 2 };\n"
        "float results[] = {1, 2};\ndouble references[] = {1, 3};\n"
        f"{example.replace('stderr', 'stdout')}}}\n"
    )
    assert run(compiled(source, tmp_path)).startswith("FAIL: 1 of 2 elements")


def test_the_example_harness_builds_with_find_package(tmp_path):
    package = f"-Dulpcheck_DIR={config('--cmake-dir')}"
    run("cmake", "-S", ROOT / "examples/harness", "-B", tmp_path, "-G", "Ninja", package)
    run("cmake", "--build", tmp_path)
    output = run(tmp_path / "harness")
    assert "expm1(x)\nPASS: 0 of 262144 elements fail" in output
    assert "exp(x) - 1\nFAIL: " in output


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("nm"), reason="needs GNU binutils")
class TestBinaries:
    def test_the_library_exports_only_its_interface(self):
        symbols = run("nm", "-D", "--defined-only", config("--library")).split()[2::3]
        assert sorted(symbols) == [
            "tvf_verify_data",
            "ulpcheck_compare",
            "ulpcheck_isa",
            "ulpcheck_last_error",
            "ulpcheck_report_free",
            "ulpcheck_version",
        ]

    def test_neither_binary_needs_python(self):
        for binary in config("--library"), SCRIPTS / "ulpcheck-tosa-verify":
            lines = run("readelf", "--dynamic", binary).splitlines()
            needed = " ".join(line for line in lines if "NEEDED" in line)
            assert "libc.so" in needed
            assert "python" not in needed
