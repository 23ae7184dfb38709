"""Models' outputs, checkpoints and folders work as they come."""

import argparse
import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import ulpcheck as uc
from command_line import X, saved, ulpcheck, written

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.mark.parametrize(
    "options", [{}, {"_use_new_zipfile_serialization": False}, {"pickle_protocol": 4}]
)
def test_a_checkpoint_with_other_objects(options):
    torch = pytest.importorskip("torch")
    model = torch.nn.Linear(2, 2)
    steps = torch.optim.lr_scheduler.MultiStepLR(torch.optim.SGD(model.parameters()), [3])
    extras = {
        "steps": steps.state_dict(),
        "arguments": argparse.Namespace(rate=1, where=Path("x"), kinds={1}, dtype=torch.half),
        "best": np.float32(0.5),
        "counts": np.arange(6).reshape(2, 3).T,
        "module": model,
    }
    torch.save({"model": model.state_dict(), **extras}, "a.pt", **options)
    only_model = uc.compare_all("a.pt", "a.pt", include="model.*")
    assert (list(only_model.reports), only_model.notes) == (["model.weight", "model.bias"], [])
    summary = uc.compare_all("a.pt", "a.pt")
    assert (summary.passed, summary.notes) == (True, ["Not read in a.pt: module, arguments."])
    uc.check_all("a.pt", extras, include=["best", "counts"])

    model.weight.data += 1
    torch.save(extras | {"best": np.float32(0.6)}, "e.pt", **options)
    reports = uc.compare_all("a.pt", "e.pt").reports
    assert [name for name, report in reports.items() if not report] == ["best", "module"]


def test_an_npz_with_other_entries():
    np.savez("a.npz", a=X, note="run 7", objects=np.array([{"x": 1}]))
    np.savez("e.npz", a=X, note="run 8", objects=np.array([{"x": 2}]))
    uc.check_all("a.npz", "e.npz", exclude=["note", "objects"])
    assert uc.compare_all("a.npz", "e.npz").first_failure == "objects"
    assert uc.compare_all("a.npz", "e.npz", exclude="objects").notes[0].endswith(": note.")
    with pytest.raises(ValueError, match="holds text"):
        uc.compare_all("a.npz", {"a": X, "note": X}, exclude="objects")


def test_a_models_folder():
    torch, safetensors = pytest.importorskip("torch"), pytest.importorskip("safetensors.numpy")
    weights = {"a": X, "b": 2 * X}
    places = {key: f"model-0000{n}-of-00002.safetensors" for n, key in enumerate(weights, 1)}
    for folder in "plain", "hub", "run1", "run2":
        written(f"{folder}/config.json", "{}")
    for key, name in places.items():
        safetensors.save_file({key: weights[key]}, f"hub/{name}")
    written("hub/model.safetensors.index.json", json.dumps({"weight_map": places}))
    written("hub/pytorch_model.bin.index.json", '{"weight_map": {"a": "absent.bin"}}')
    written("hub/LICENSE.txt", "Version 2.0\n1. Definitions.\n")
    written("hub/merges.txt", "1 2\na b\n")
    for number, folder in enumerate(["plain", "run1", "run2"]):
        safetensors.save_file(weights, f"{folder}/model.safetensors")
        if number:
            torch.save({"state": {0: {"step": torch.tensor(number)}}}, f"{folder}/optimizer.pt")
            torch.save([random.getstate(), torch.get_rng_state()], f"{folder}/rng_state.pth")
            torch.save(argparse.Namespace(rate=number), f"{folder}/training_args.bin")
    shutil.copytree("run2", "run1/checkpoint-500")
    written("hub/openvino/openvino_model.bin", bytes(8))
    for folder in "hub", "run1":
        summary = uc.compare_all(folder, "plain")
        assert (summary.passed, list(summary.reports)) == (True, ["a", "b"])
    assert uc.compare_all("run1", "run2").first_failure == "optimizer.pt/state.0.step"


def test_a_language_models_outputs():
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    sizes = {"vocab_size": 40, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=2)
    model, ids = transformers.LlamaForCausalLM(config).eval(), torch.tensor([[3, 9, 27, 4]])
    actual, expected = model(ids), model(ids)
    assert len(uc.compare_all(actual, expected).reports) == 5
    list(actual.values())[1].layers[1].values.data[0, 1, 2] += 1
    assert uc.compare_all(actual, expected).first_failure.endswith(".layers.1.values")
    options = {"max_new_tokens": 2, "return_dict_in_generate": True, "output_scores": True}
    summary = uc.compare_all(*(model.generate(ids, do_sample=False, **options) for _ in "ae"))
    assert summary.passed
    assert {"sequences", "scores.1"} < set(summary.reports)
    assert len(summary.reports) == 7


def test_torchs_named_results():
    top = pytest.importorskip("torch").randn(4, 9).topk(2)
    named = {"values": top.values, "indices": top.indices}
    assert list(uc.compare_all(top, named).reports) == list(uc.compare_all(named, top).reports)
    uc.check_all(top, named)
    for other in top, tuple(top):
        assert list(uc.compare_all(top, other).reports) == ["0", "1"]


def test_zarr_arrays_and_groups():
    zarr = pytest.importorskip("zarr", "3")
    actual, expected = {"w": zarr.array(X + 100), "b": X}, {"w": zarr.array(X), "b": X}
    assert uc.compare_all(actual, expected, include=["w", "b"]).first_failure == "w"
    group = zarr.group()
    group.create_array("a", data=X)
    group.create_group("inner").create_array("b", data=2 * X)
    uc.check_all(group, {"a": X, "inner": {"b": 2 * X}})
    for folder, values in ("A", X), ("E", X + 1):
        zarr.save_group(f"{folder}/g.zarr", a=values)
    uc.check("A/g.zarr", X)
    assert uc.compare_all("A", "E").reports["g/a"].max_abs_error == 1
    assert ulpcheck("compare", "A/g.zarr", "E/g.zarr", "--html", "o.html")[0] == 1


def test_a_page_takes_a_scalar_as_compare_does():
    for scalar in 1, np.float32(1), np.array(1.0):
        assert uc.html_report(np.ones(3), scalar)


def test_the_reason_given_is_true():
    values = np.arange(24.0).reshape(2, 3, 4)
    assert "permute=(1, 2, 0)" in str(
        uc.compare_all({"w": values.transpose(2, 0, 1)}, {"w": values})
    )
    for text, words in (str(X), "as print() shows it"), ("y = 1.5\ny = 2.5", "line 1 is 'y = 1.5'"):
        assert words in ulpcheck("compare", written("a.txt", text), saved("e.npy", X))[1]
