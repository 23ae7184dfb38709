"""Many tensors: in containers, in folders and on the command line."""

import collections
import dataclasses
import json
import os
import pickle
import pty
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import ulpcheck as uc
from places import DATA
from ulpcheck._base import progress
from ulpcheck._cli.main import main

X = np.linspace(1, 2, 6).reshape(2, 3)

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture
def run(capsys):
    def run(*arguments):
        return main(["compare", *arguments]), *capsys.readouterr()

    return run


def model(**changes):
    return {
        "embed": X,
        "layers": [{"w": X, "bias": X[0]}, {"w": X, "bias": X[0]}],
        "head": X,
    } | changes


def test_containers_are_walked_and_named():
    Pair = collections.namedtuple("Pair", "left right")
    Box = dataclasses.make_dataclass("Box", ["inside"])
    tree = {"a": Pair(X, Box([X, None, (X, 2.0)])), 3: [[1, 2], [3, 4]], "label": "text"}
    summary = uc.compare_all(tree, tree)
    assert summary
    assert list(summary.reports) == [
        "a.left",
        "a.right.inside.0",
        "a.right.inside.2.0",
        "a.right.inside.2.1",
        "3",
    ]


def test_deep_lists_do_not_take_exponential_time():
    deep = 1.0
    for _ in range(30):
        deep = [deep]
    assert uc.compare_all({"x": deep}, {"x": deep}).reports["x"].shape == (1,) * 30


def test_it_goes_on_past_failures_and_leads_with_the_first():
    actual = model(layers=[{"w": X, "bias": X[0] + 1}, {"w": X.T, "extra": X}], head=-X)
    summary = uc.compare_all(dict(reversed(actual.items())), model())
    assert (summary.passed, summary.first_failure) == (False, "layers.0.bias")
    assert [report.passed for report in summary.reports.values()] == [
        True,
        True,
        False,
        False,
        False,
    ]
    assert (summary.missing, summary.unexpected) == (["layers.1.bias"], ["layers.1.extra"])
    assert str(summary).startswith(
        "FAIL: 3 of 5 tensors fail; the first to diverge is layers.0.bias; 1 missing"
    )
    assert "actual has shape (3, 2) but expected has (2, 3)" in str(summary)
    with pytest.raises(uc.MismatchError, match="scaled") as caught:
        uc.check_all(actual, model())
    assert pickle.loads(pickle.dumps(caught.value)).report.first_failure == "layers.0.bias"


def test_the_first_pattern_that_matches_gives_the_rule():
    rules = {"*.0.bias": uc.Exact(), "*.bias": uc.Ulp(1), "hed": uc.Ulp(2)}
    summary = uc.compare_all(model(), model(), rules)
    found = [summary.reports[name].rule for name in ("layers.0.bias", "layers.1.bias", "head")]
    assert found == ["Exact()", "Ulp(1)", "Close(rtol=1e-07, atol=1e-07)"]
    assert summary.notes == ["The pattern 'hed' matches no tensor."]


def test_names_on_one_side_fail_unless_allowed():
    assert not uc.compare_all({"a": X}, {"a": X, "b": X}, allow_unexpected=True)
    assert uc.compare_all({"a": X}, {"a": X, "b": X}, allow_missing=True)
    assert uc.compare_all({"a": X, "b": X}, {"a": X}, allow_unexpected=True)
    assert not uc.compare_all({"a": X}, {"b": X}, allow_missing=True, allow_unexpected=True)
    assert not uc.compare_all({"a": None}, {"a": X})
    with pytest.warns(uc.WeakCheckWarning, match="no tensor was compared"):
        uc.check_all({}, {})


@pytest.mark.parametrize(
    ("actual", "options", "error", "words"),
    [
        ({"a.b": X, "a": {"b": X}}, {}, ValueError, "two tensors named 'a.b'"),
        ({"a": X, "b": object()}, {}, TypeError, "b: actual is <object"),
        ({"a": X}, {"rule": {"a": 1}}, TypeError, "rule must be a rule"),
        ({"a": X, "b": X}, {"rename": {".": "c"}}, ValueError, "two tensors the name 'c'"),
        ({"a": X}, {"rename": "a"}, TypeError, "rename must map"),
        ({"a": X}, {"include": 3}, TypeError, "include must be a pattern"),
    ],
)
def test_bad_input(actual, options, error, words):
    with pytest.raises(error, match=words):
        uc.compare_all(actual, {"a": X, "b": X}, **options)


def test_a_summary_stored_in_format_1_opens_whole():
    stored = json.loads((DATA / "summary_v1.json").read_text())
    assert uc.Summary.from_dict(stored).to_dict() == stored
    assert uc.Summary.from_dict(stored).first_failure == "a"
    with pytest.raises(ValueError, match="version is 2"):
        uc.Summary.from_dict(stored | {"version": 2})


def folder(name, tensors):
    for key, tensor in tensors.items():
        Path(name, key).parent.mkdir(parents=True, exist_ok=True)
        np.save(Path(name, key), tensor)
    return name


def test_folders_are_in_natural_order_and_pair_any_formats(run):
    folder("golden", {f"layer{n}/out": X for n in (10, 2, 1)})
    folder("dumps", {"layer10/out": -X, "layer2/out": -X})
    Path("dumps/layer1").mkdir()
    np.savetxt("dumps/layer1/out.CSV", X)
    Path("dumps/notes.md").write_text("a note")
    code, out, _ = run("dumps", "golden", "--json", "-")
    found = json.loads(out)
    assert (code, found["first_failure"]) == (1, "layer2/out")
    assert list(found["tensors"]) == ["layer1/out", "layer2/out", "layer10/out"]
    assert found["notes"] == ["Not read in dumps: notes.md."]
    assert run("dumps", "golden", "--include", "layer1/*")[0] == 0
    assert run("dumps", "golden", "--exclude", "layer2/*", "--exclude", "layer10/*")[0] == 0


def test_the_saved_order_is_kept_unless_it_is_unnatural():
    for names, expected in [("stem b1 a1 b2 a2", "stem b1 a1 b2 a2"), ("n10 n2 a", "a n2 n10")]:
        np.savez("x.npz", **dict.fromkeys(names.split(), X))
        assert list(uc.open_tensors("x.npz")) == expected.split()


def test_lone_tensors_are_paired_whatever_their_names(run):
    np.save("out.npy", X)
    np.savez("one.npz", logits=X)
    np.savez("two.npz", a=-X, b=X)
    assert run("out.npy", "one.npz")[0] == 0
    assert run("out.npy", "two.npz")[0] == 1
    assert run("out.npy", "two.npz", "--include", "b")[0] == 0
    with pytest.raises(ValueError, match="holds 2 tensors; compare them with compare_all"):
        uc.compare("out.npy", "two.npz")


def test_renaming_and_a_channels_last_dump(run):
    image = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4)
    np.savez("ref.npz", conv_1=image, bias_1=X)
    np.savez("out.npz", **{"net/conv1": image.transpose(0, 2, 3, 1), "net/bias1": X})
    flags = "--rename", r"net/(\D+)(\d)=\1_\2", "--permute", "0,3,1,2"
    assert (run("out.npz", "ref.npz", *flags)[0], run("out.npz", "ref.npz", *flags[:2])[0]) == (
        0,
        1,
    )
    image.transpose(0, 2, 3, 1).astype(np.float16).tofile("out.raw")
    np.save("ref.npy", image)
    image.astype(">f8").tofile("ref.raw")
    flags = ["--dtype", "float16", "--permute", "0,3,1,2"]
    assert run("out.raw", "ref.npy", *flags)[0] == 0
    assert run("out.raw", "ref.npy", *flags, "--shape", "1x3x4x2")[0] == 0
    own = [
        "--expected-dtype",
        "float64",
        "--expected-byte-order",
        "big",
        "--expected-shape",
        "1,2,3,4",
    ]
    assert run("out.raw", "ref.raw", *flags, *own)[0] == 0


def test_a_checkpoint_matches_itself_however_it_is_split(run):
    transformers = pytest.importorskip("transformers")
    config = transformers.BertConfig(
        vocab_size=50,
        hidden_size=8,
        num_hidden_layers=11,
        num_attention_heads=1,
        intermediate_size=8,
    )
    bert = transformers.BertModel(config)
    bert.save_pretrained("whole")
    bert.save_pretrained("split", max_shard_size="10KB")
    Path("whole/vocab.txt").write_text("word")
    index = Path("split/model.safetensors.index.json")
    for sides in ("split", "whole"), (str(index), "whole/model.safetensors"):
        code, out, _ = run(*sides, "--exact", "--json", "-")
        assert (code, len(json.loads(out)["tensors"])) == (0, len(bert.state_dict()))
    uc.check_all(bert.state_dict(), "split", uc.Exact(bitwise=True))
    shard = sorted(Path("split").glob("*-of-*"))[1]
    assert "is one of the inputs" in run(str(index), "whole", "--json", str(shard))[2]
    shard.unlink()
    code, _, err = run("split", "whole")
    assert (code, shard.name in err) == (2, True)


def test_a_rule_file_of_format_1(run):
    names = ["layer.bias", "logits", "mask", "wrapped", "other"]
    np.savez("x.npz", **dict.fromkeys(names, X) | {"wrapped": np.uint8([1])})
    text = (DATA / "rules_v1.toml").read_text()
    for variant, encoding in (
        (text, "utf-8"),
        (text.replace("\n", "\r\n"), "utf-8-sig"),
        (text, "utf-16"),
    ):
        Path("RÈGLES.TOML").write_bytes(variant.encode(encoding))
        code, out, _ = run("x.npz", "x.npz", "--rules", "RÈGLES.TOML", "--ulp", "7", "--json", "-")
        reports = json.loads(out)["tensors"].values()
        assert code == 0
        assert [
            (x["rule"], x["allowed_mismatches"], x["cap"], x["checked"], x["dtype"])
            for x in reports
        ] == [
            ("Close(rtol=0.001, atol=1e-05)", 2, "Within(1)", 6, "float64"),
            ("Ulp(2) | Within(1e-06)", 0, None, 2, "bfloat16"),
            ("Exact()", 0, None, 6, "float64"),
            ("Within(1, wrap=256)", 0, None, 1, "uint8"),
            ("Ulp(7)", 0, None, 6, "float64"),
        ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has no rules"),
        ("version = 2", "has version 2"),
        ("[rules.a]\nrtol = 1,5", "line 2"),
        ("[rules.a]\nupl = 1", "unknown key 'upl' (is it ulp?)"),
        ("[rule.a]\nulp = 1", "unknown key 'rule'"),
        ("[rules.a.b]\nulp = 1", "needs quotes"),
        ("[rules.a]\nulp = '1'", "must be a real number"),
        ("[rules.a]\nexact = false", "can only be true"),
        ("[rules.a]\nrule = 3", "must be in quotes"),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
    ids=range(10),
)
def test_a_bad_rule_file(run, text, words):
    np.save("x.npy", X)
    Path("r.toml").write_text(text)
    code, _, err = run("x.npy", "x.npy", "--rules", "r.toml")
    assert (code, err.count("\n")) == (2, 1)
    assert "r.toml" in err
    assert words in err


def test_names_stay_text(run):
    name = "\x1b[2J</testcase>&\nPASS"
    np.savez("a.npz", **{name: -X, "b": X, "c": X})
    np.savez("e.npz", **{name: X, "b": X, "d": X})
    code, out, _ = run("a.npz", "e.npz", "--junit", "r.xml", "--json", "r.json", "--allow-missing")
    assert (code, "\x1b" in out, "\nPASS" in out) == (1, False, False)
    assert json.loads(Path("r.json").read_text())["first_failure"] == name
    cases = {x.get("name"): x[0].tag for x in ElementTree.parse("r.xml").iter("testcase")}
    assert cases == {
        "\\x1b[2J</testcase>&\\nPASS": "failure",
        "b": "system-out",
        "d": "skipped",
        "c": "failure",
    }


def test_colour_is_only_for_a_terminal():
    np.save("x.npy", X)
    command = [sys.executable, "-m", "ulpcheck", "compare", "x.npy", "x.npy"]
    reader, terminal = pty.openpty()
    subprocess.run(
        command, stdout=terminal, check=True, env=os.environ | {"TERM": "xterm", "NO_COLOR": ""}
    )
    assert b"\x1b[1;32mPASS" in os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)
    assert b"\x1b" not in subprocess.check_output(command)


def test_progress_goes_to_standard_error(run, monkeypatch):
    monkeypatch.setattr(progress, "LOG_INTERVAL", 0)
    np.save("x.npy", np.ones(2**20))
    _, out, err = run("x.npy", "x.npy", "--json", "-")
    assert json.loads(out)["passed"]
    assert "524,288 of 1,048,576 elements" in err
