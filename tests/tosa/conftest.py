import subprocess
import sys

import pytest

from ulpcheck._cli.main import main


@pytest.fixture(scope="session")
def our_library():
    command = [sys.executable, "-m", "ulpcheck", "config", "--library"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


@pytest.fixture
def ulpcheck_tosa(capsys):
    """Runs `ulpcheck tosa`, giving its exit code, standard output and standard error."""
    return lambda *arguments: (main(["tosa", *map(str, arguments)]), *capsys.readouterr())
