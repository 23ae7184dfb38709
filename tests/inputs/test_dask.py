"""Dask arrays, and files spread over a real cluster of worker processes."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest

import ulpcheck as uc
from ulpcheck._cli.main import main

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

pytestmark = pytest.mark.usefixtures("in_tmp_path")

EXPECTED = np.random.default_rng(0).standard_normal((120, 90))
ACTUAL = EXPECTED.astype(np.float16)
ACTUAL[[5, 100], [80, 3]] = np.nan, 7
RULE = uc.Ulp(0.4)


@pytest.fixture(scope="module")
def cluster():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": "127.0.0.1:0",
        "host": "127.0.0.1",
    }
    with distributed.LocalCluster(**options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"where": EXPECTED[0] > 0, "max_mismatches": 10**4, "cap": uc.Ulp(1)},
        {"region": uc.Region((7, 1), (100, 50))},
        {"rule": uc.Within(np.abs(EXPECTED) / 5000)},
        {"rule": uc.Ulp(0.3) + uc.Within(np.abs(EXPECTED[:1]) / 50000)},
        {"rule": uc.derive.function(np.tanh, np.float32(EXPECTED))[1]},
        {"rule": uc.NoWorseThan(np.float32(EXPECTED), 1000)},
        {"rule": uc.DotProduct(np.abs(EXPECTED), 4)},
    ],
)
def test_unlike_chunks_give_the_report_of_one_machine(client, options):
    options = {"rule": RULE} | options
    report = uc.compare(ACTUAL, EXPECTED, **options)
    chunked = da.from_array(ACTUAL, (50, 17)), da.from_array(EXPECTED, (23, 64))
    for sides in chunked, (ACTUAL, chunked[1]):
        found = uc.compare(*sides, **options)
        assert found.to_dict() | {"statistics": 0} == report.to_dict() | {"statistics": 0}
        assert [x.value for x in found.statistics] == pytest.approx(
            [x.value for x in report.statistics], nan_ok=True
        )


def test_whole_tensor_rules_and_findings(client):
    chunked = da.from_array(EXPECTED, 40)
    rule = uc.Correlation(0.5) & uc.RelativeNorm(1)
    found, wanted = (uc.compare(x + 1e6, EXPECTED**3, rule).statistics for x in (chunked, EXPECTED))
    assert [x.value for x in found] == pytest.approx([x.value for x in wanted], rel=1e-9)
    assert uc.diagnose(-chunked, chunked)[0].kind == "scaled"


def test_only_outcomes_leave_the_workers(client):
    here = os.getpid()

    def elsewhere(block):
        assert os.getpid() != here
        return block

    chunked = da.from_array(EXPECTED, 40).map_blocks(elsewhere, meta=EXPECTED[:0, :0])
    assert uc.compare(chunked, chunked.rechunk(33), uc.Exact()).checked == EXPECTED.size


def test_a_worker_may_be_killed(client, tmp_path):
    def die_once(block, block_id=None):
        if block_id == (2, 1) and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    actual = da.from_array(ACTUAL, 25).map_blocks(die_once, meta=ACTUAL[:0, :0])
    assert uc.compare(actual, da.from_array(EXPECTED, 31), RULE) == uc.compare(
        ACTUAL, EXPECTED, RULE
    )
    assert (tmp_path / "killed").exists()


def test_files_over_a_scheduler(client, capsys, monkeypatch):
    monkeypatch.setattr("ulpcheck._engine.cluster._TASK_ELEMENTS", 500)
    np.save("a.npy", ACTUAL)
    np.savez("e.npz", np.asfortranarray(EXPECTED))
    command = ["compare", "a.npy", "e.npz", "--ulp", "0.4", "--json", "-"]
    assert main(command) == 1
    alone = json.loads(capsys.readouterr().out)

    def tasks_done():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    before = tasks_done()
    assert main([*command, "--scheduler", client.scheduler.address]) == 1
    assert json.loads(capsys.readouterr().out) == alone
    assert tasks_done() - before > 20


def test_zarr_and_hdf5():
    zarr, h5py = pytest.importorskip("zarr"), pytest.importorskip("h5py")
    stored = zarr.array(ACTUAL, chunks=(32, 32), store="a.zarr")
    with h5py.File("e.h5", "w") as file:
        dataset = file.create_dataset("e", data=EXPECTED, chunks=(10, 90))
        for sides in (stored, dataset), (da.from_zarr(stored), da.from_array(dataset)):
            assert uc.compare(*sides, RULE) == uc.compare(ACTUAL, EXPECTED, RULE)


def test_chunks_that_belie_their_array_are_refused():
    chunked = da.from_array(EXPECTED, 40)
    with pytest.raises(ValueError, match="a chunk is float32"):
        uc.compare(chunked.map_blocks(np.float32, dtype=float), EXPECTED)
    with pytest.raises(ValueError, match="unknown size"):
        uc.compare(chunked[chunked > 0], 1)


def test_a_page_over_a_scheduler(client, monkeypatch):
    monkeypatch.setattr("ulpcheck._engine.cluster._TASK_ELEMENTS", 500)
    np.save("a.npy", ACTUAL)
    np.save("e.npy", EXPECTED)
    command = ["compare", "a.npy", "e.npy", "--html"]
    assert main([*command, "alone.html"]) == 1
    assert main([*command, "spread.html", "--scheduler", client.scheduler.address]) == 1
    assert Path("spread.html").read_text("utf-8") == Path("alone.html").read_text("utf-8")
