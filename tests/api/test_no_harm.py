"""A check changes nothing that it reads, and its outputs destroy nothing."""

import multiprocessing
import os
import pickle
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import ulpcheck as uc
from command_line import X, in_a_shell, saved, ulpcheck, written
from ulpcheck.compat.numpy import assert_allclose

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_a_tensor_stays_resizable_in_every_role():
    torch = pytest.importorskip("torch")
    from ulpcheck.compat.torch import assert_close

    x, ones = torch.ones(3), np.ones(3)
    rule = uc.Within(x) & uc.NoWorseThan(x)
    assert_close(x, x.clone())
    assert_allclose(x, ones)
    uc.check([x], [ones], where=x)
    uc.derive.sum(x)
    assert uc.Within(x) == uc.Within(x) == pickle.loads(pickle.dumps(uc.Within(x)))
    x.resize_(2**22)[:3] = torch.tensor([1, 1, 0.5])  # The rule must follow it to its new memory.
    assert uc.compare(ones + 0.75, ones, rule).mismatches == 1


@pytest.mark.parametrize("first", ["numpy", "ulpcheck.compat.numpy", "numpy.testing"])
def test_the_patch_imports_no_numpy_before_a_conftest(first):
    written("conftest.py", "import sys\nassert 'numpy' not in sys.modules\n")
    test = "def test(): assert 'ulpcheck' in numpy.testing.assert_allclose.__module__"
    written("test_x.py", f"import {first}\nimport numpy\n{test}\n")
    command = f"{sys.executable} -m pytest -p _ulpcheck_pytest --ulpcheck-patch"
    code, out = in_a_shell(f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {command}")
    assert code == 0, out


@pytest.mark.parametrize("to", ["/dev/stdout >>", "/dev/stderr 2>>", "/dev/fd/5 5>>", "log.txt >>"])
def test_an_output_does_not_replace_a_log(to):
    saved("a.npy", X)
    written("log.txt", "earlier\n")
    assert in_a_shell(f"ulpcheck compare a.npy a.npy --json {to} log.txt")[0] == 0
    text = Path("log.txt").read_text()
    assert text.startswith("earlier\n")
    assert '"passed": true' in text


def test_an_output_does_not_replace_data():
    kept = [saved(name, X) for name in ("E/a.npy", "E/b.npy", "elsewhere.npy")]
    kept += [written("E/config.json", "{}"), written("E/.hidden", "1")]
    before = [Path(name).read_bytes() for name in kept]
    for name in kept:
        for flag in "--json", "--junit":
            assert ulpcheck("compare", "E", "E", "--exclude", "b", flag, name)[0] == 2
            assert ulpcheck("compare", "absent", "E", flag, name)[0] == 2
    with pytest.raises(ValueError, match="a file of tensors"):
        uc.html_report(kept[0], kept[1]).save(kept[0])
    assert [Path(name).read_bytes() for name in kept] == before
    for _ in range(2):
        assert ulpcheck("compare", "E", "E", "--json", "E/result.json")[0] == 0


def test_an_output_keeps_its_mode_and_a_loop_is_refused():
    os.chmod(written("o.json", ""), 0o600)
    ulpcheck("compare", saved("a.npy", X), "a.npy", "--json", "o.json")
    assert os.stat("o.json").st_mode & 0o777 == 0o600
    os.symlink("one", "two")
    os.symlink("two", "one")
    assert ulpcheck("compare", "a.npy", "a.npy", "--json", "one")[1].count("\n") == 1


def test_outputs_outlive_the_terminal():
    np.savez("a.npz", **{f"\xe9{n}": X for n in range(2000)})
    code, _ = in_a_shell("set -o pipefail; ulpcheck compare a.npz a.npz --json o.json | head -1")
    assert (code, Path("o.json").exists()) == (0, True)
    in_a_shell("PYTHONIOENCODING=latin-1 ulpcheck compare a.npz a.npz --junit - > o.xml")
    assert ElementTree.parse("o.xml").find(".//testcase").get("name") == "\xe90"


def test_a_full_temporary_folder_only_slows_a_check():
    zeros = np.zeros((1100, 4096), np.float32)
    np.savez_compressed("a.npz", zeros)
    saved("e.npy", zeros + 1)
    assert in_a_shell("ulimit -f 1024; ulpcheck compare a.npz e.npy --html /dev/null")[0] == 1


def mismatches_in_columns(start):
    region = uc.Region((0, start), (len(VALUES), 8))
    return uc.compare(TENSOR, VALUES, uc.Exact(), region=region).mismatches


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("earlier_reads", [1, 4])  # After four it lies in a temporary file.
def test_forked_workers_share_no_position_in_a_file(earlier_reads):
    global TENSOR, VALUES
    VALUES = np.random.default_rng(0).integers(0, 4, (1100, 4096)).astype(np.float32)
    np.savez_compressed("c.npz", VALUES)
    TENSOR = uc.open_tensor("c.npz")
    for _ in range(earlier_reads):
        assert uc.compare(TENSOR, VALUES, uc.Exact())
    with multiprocessing.get_context("fork").Pool(4) as pool:
        assert not any(pool.map(mismatches_in_columns, range(0, 800, 8), 1))
