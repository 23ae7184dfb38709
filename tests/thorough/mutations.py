"""Breaks a copy of the core in many small ways, and checks that the tests notice each.

It needs the build and pytest groups of pyproject.toml, in an environment with no ulpcheck in it.
The arguments are the numbers of the mutations to try. With none, it tries them all.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from planted_faults import MUTATIONS, NATIVE

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip"]
INSTALL = [
    *("install", ".", "--no-build-isolation", "--no-deps", "--force-reinstall"),
    *("-Cbuild-dir=build", "-Ccmake.define.ULPCHECK_TESTS=ON"),
    "-Ccmake.define.CMAKE_CXX_FLAGS_RELEASE=-O1",  # It builds sooner.
]


def complaint(copy, tests):
    """Builds the copy, and returns the first line of a failure of these tests, if there is one."""

    def run(*command, check=False):
        return subprocess.run(command, cwd=copy, capture_output=True, text=True, check=check)

    run(*PIP, *INSTALL, check=True)
    if tests == NATIVE:
        result = run(f"build/{NATIVE}")
        return result.returncode and (result.stderr.split("\n")[0] or "it crashed")
    result = run(sys.executable, "-m", "pytest", "-qx", "--tb=no", "-rf", "-k", tests)
    if result.returncode < 0:
        return "it crashed"
    return next((line for line in result.stdout.split("\n") if line.startswith("FAILED")), None)


def main(*numbers):
    chosen = {int(x): MUTATIONS[int(x)] for x in numbers or range(len(MUTATIONS))}
    survivors = 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "ulpcheck")
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "build"))
        if found := complaint(copy, NATIVE):
            sys.exit(f"the native test fails with no fault planted: {found}")
        for number, (name, old, new, tests) in chosen.items():
            source = (path := copy / "csrc" / name).read_text()
            assert source.count(old) == 1, (name, old)
            path.write_text(source.replace(old, new))
            found = complaint(copy, tests)
            path.write_text(source)
            print(number, name, found[:120] if found else "SURVIVED", flush=True)
            survivors += not found
        subprocess.run([*PIP, "uninstall", "--quiet", "--yes", "ulpcheck"], check=True)
    return int(survivors > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
