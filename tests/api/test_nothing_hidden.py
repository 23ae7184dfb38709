"""Whatever is skipped, clipped or guessed shows in every form of the result."""

import json
from pathlib import Path
from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import pytest

import ulpcheck as uc
from command_line import X, gguf, saved, ulpcheck, written

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def assert_shown(words, actual, expected, *flags, **options):
    """A pass, of which every form has these words."""
    with pytest.warns(uc.WeakCheckWarning) as caught:
        uc.check_all(actual, expected, **options)
    assert any(words in str(warning.message) for warning in caught)
    outputs = ["--json", "r.json", "--junit", "r.xml", "--html", "r.html"]
    code, out = ulpcheck("compare", actual, expected, *flags, *outputs)
    assert code == 0
    for text in out, *(Path(name).read_text("utf-8") for name in outputs[1::2]):
        assert words in text


@pytest.mark.parametrize(
    ("flags", "table", "rule"),
    [
        ("--ulp 1 --no-equal-nan", "ulp = 2", "Ulp(2, equal_nan=False)"),
        ("--no-equal-nan", "rule = 'Within(1)'", "Within(1, equal_nan=False)"),
        (
            "--no-equal-nan",
            "max_mismatches = 1",
            "Close(rtol=1.3e-06, atol=1e-05, equal_nan=False)",
        ),
        ("--ulp 1 --no-equal-nan", "equal_nan = true", "Ulp(1)"),
        ("--ulp 1", "cosine = 0.9", "Cosine(0.9) & Ulp(1)"),
        ("--ulp 1 --cosine 0.9", "within = 2", "Within(2) & Cosine(0.9)"),
        ("--rule Ulp(1)&Cosine(0.9)", "cosine = 0.8", "Cosine(0.8) & Ulp(1)"),
        ("--exact --bitwise", "exact = true", "Exact(bitwise=True)"),
        ("--ulp 2 --ulp-lower 0", "ulp = 3", "Ulp(3, lower=0)"),
        ("--ulp 2", "ulp_lower = 1", "Ulp(2, lower=1)"),
    ],
)
def test_a_rule_file_drops_no_check_of_the_command_line(flags, table, rule):
    rules = written("r.toml", f'[rules."*"]\n{table}\n')
    saved("x.npy", X)
    out = ulpcheck("compare", "x.npy", "x.npy", *flags.split(), "--rules", rules, "--json", "-")[1]
    assert json.loads(out)["tensors"]["x"]["rule"] == rule


@pytest.mark.parametrize(
    ("actual", "expected", "line"),
    [
        ("a,b\n,\n1.5,2.5\n3.5,4.5\n", "a,b\n1.5,2.5\n,\n3.5,4.5\n", 2),
        ("y = 9.5\n2.5\n3.5\n", "y = 1.5\n2.5\n3.5\n", 1),
        ("y=nan\n2.5\n", "y=1\n2.5\n", 1),
        ("ERR,ERR,7\n1,2,3\n", "ERR,ERR,8\n1,2,3\n", 1),
        ("a,b\n,\n1e-9,0.0\n,\n", 0.0, 2),
        ('a\n""\n0.0\n', 0.0, 2),
        ("a\tb\n0.0\t0.0\n\t\n", 0.0, 3),
        ("None\n0.0\n", 0.0, 1),
        ("a,b,c\n0.0,0.0,\n0.0,0.0,\n", 0.0, 2),
        ("a,b\n,1.5\n,2.5\n", "a,b\n1.5,\n2.5,\n", 2),
        ("a,b\n1.5,2.5\n,\n", np.array([[1.5, 2.5], [np.nan, np.nan]]), 3),
    ],
)
def test_a_line_that_could_be_data_needs_the_other_side_to_confirm_it(actual, expected, line):
    expected = written("e.csv", expected) if isinstance(expected, str) else expected
    opened = uc.open_tensor(written("a.csv", actual))
    for check, tensor in (uc.check, "a.csv"), (uc.check_all, "a.csv"), (uc.compare, opened):
        with pytest.raises(ValueError, match=rf"a\.csv has, in line {line},.* could be data"):
            check(tensor, expected, uc.Within(1e-6))


def test_a_line_that_is_confirmed_makes_no_difference():
    titled = written("a.csv", 'Run 3\n2.5\n""\n3.5\n')
    for other in (
        titled,
        [2.5, 3.5],
        written("e.csv", "2.5\n3.5\n"),
        written("f.csv", "y\n2.5\n3.5"),
    ):
        uc.check(titled, other)
        uc.check_all(other, titled)
    uc.check(written("b.csv", "Errors of run 3\na,b\n\n0.0,0.0,\n0.0,0.0,\n"), 0)


@pytest.mark.parametrize("text", ['"1,234",999\n"2,000",12\n', "1,234\t999\n2,000\t12\n"])
def test_a_comma_that_may_separate_thousands(text):
    with pytest.raises(ValueError, match="may separate thousands"):
        uc.open_tensor(written("a.csv", text))
    uc.check(written("a.csv", text.replace("2,000", "2,5")), [[1.234, 999], [2.5, 12]])
    saved("e.npy", [1.234, 999])
    assert_shown("read as a decimal mark", written("a.csv", "1,234;999"), "e.npy")


def test_a_selection_does_not_make_a_pair_of_two_names():
    for name in "A/q.npy", "A/skip.npy", "E/k.npy", "E/skip.npy":
        saved(name, X)
    np.savez("q.npz", q=X)
    np.savez("two.npz", k=X, skip=X)
    for sides in ("A", "E"), ("q.npz", "two.npz"), ("two.npz", "q.npz"), ("A/skip.npy", "two.npz"):
        assert ulpcheck("compare", *sides, "--exclude", "skip")[0] == 1
    assert ulpcheck("compare", "A/q.npy", "two.npz", "--exclude", "skip")[0] == 0
    np.savez("k.npz", k=X)
    assert_shown("as each is the only one", "q.npz", "k.npz")


def test_a_pattern_that_is_never_used():
    np.savez("x.npz", a=X, logits=X)
    sides = "x.npz", "x.npz"
    assert_shown(
        "matches no", *sides, "--include", "a", "--include", "logit", include=["a", "logit"]
    )
    assert_shown("matches no", *sides, "--exclude", "logit", exclude="logit")
    assert_shown("renames no", *sides, "--rename", "b=c", rename={"b": "c"})
    rules = written("r.toml", '[rules]\n"*" = "Ulp(9)"\nlogits = "Exact()"\n')
    by_pattern = {"*": uc.Ulp(9), "logits": uc.Exact()}
    assert_shown("is never used", *sides, "--rules", rules, rule=by_pattern)


def test_files_that_are_not_read():
    for folder in "AE":
        saved(f"{folder}/a.npy", X)
        written(f"{folder}/config.json", folder)
        written(f"{folder}/c.dat", X.tobytes())
        gguf(f"{folder}/model.gguf", np.ones((8, 32)))
    assert_shown("c.dat", "A", "E")
    for name, data in ("c.dat", (X + 1).tobytes()), ("model.gguf", b"GGUF" + bytes(9)):
        written(f"A/{name}", data)
        assert "neither is read" in uc.compare_all("A", "E").reports[name].reason
        assert ulpcheck("compare", "A", "E", "--include", name, "--include", "a")[0] == 1
    for number, folder in enumerate("AE"):
        saved(f"{folder}/.b.npy", X + number)
        written(f"{folder}/net.weights", (X + number).tobytes())
    assert not uc.compare_all("A", "E", include="*b.npy*")
    assert not uc.compare_all("A", "E", include="net*")
    with pytest.raises(ValueError, match="compare_all"):
        uc.check("A", "E")
    with pytest.warns(uc.WeakCheckWarning, match="model.gguf"):
        uc.check_all(uc.open_tensors("A"), {"a": X})
    saved("B/a.npy", X)
    written("B/log.txt", "done\n")
    with pytest.warns(uc.WeakCheckWarning, match="log.txt"):
        uc.check("B", X)


@pytest.mark.parametrize("name", ["float4_e2m1fn", "float6_e3m2fn"])
@pytest.mark.parametrize("beyond", [1000, -np.inf, np.nan])
def test_references_that_pass_by_being_clipped(name, beyond):
    actual = np.float32([1, 2, np.copysign(30, beyond)]).astype(getattr(ml_dtypes, name))
    expected = np.float32([1, 2, beyond])
    with pytest.warns(uc.WeakCheckWarning, match="1 of the 3 references"):
        uc.check(actual, expected, uc.Ulp(0.5))
    uc.check(actual, expected, uc.Ulp(0.5), where=[1, 1, 0])
    sides = saved("a.npy", np.float32(actual)), saved("e.npy", expected)
    assert_shown("being clipped", *sides, "--dtype", name, dtype=name)


def test_junit_cannot_hide_a_failure():
    for name, values in ("golden", X), ("good", X), ("bad", X + 1):
        np.savez(f"{name}.npz", out=values)
        ulpcheck("compare", f"{name}.npz", "golden.npz", "--junit", f"{name}.xml")
    cases = [ElementTree.parse(f"{name}.xml").find(".//testcase") for name in ("good", "bad")]
    assert cases[0].attrib != cases[1].attrib

    outputs = "--junit", "r.xml", "--json", "r.json", "--html", "r.html"
    for broken in ["absent.npz"], ["good.npz", "--ulp", "-1"]:
        assert ulpcheck("compare", "good.npz", "golden.npz", *outputs)[0] == 0
        assert ulpcheck("compare", *broken, "golden.npz", *outputs)[0] == 2
        assert ElementTree.parse("r.xml").find(".//error") is not None
        assert not uc.Summary.from_dict(json.loads(Path("r.json").read_text()))
        assert "PASS" not in Path("r.html").read_text()
    assert ulpcheck("tosa", "absent", "--junit", "good.xml")[0] == 2
    assert ElementTree.parse("good.xml").find(".//error") is not None


def test_the_row_and_column_numbers_of_pandas():
    pd = pytest.importorskip("pandas")
    values = np.random.default_rng(0).random((50, 2)) / 100
    for name, table in ("a", values), ("negated", -values):
        pd.DataFrame(table, columns=["x", "y"]).iloc[1:].to_csv(f"{name}.csv")
    assert not uc.compare("a.csv", "negated.csv", uc.Cosine(0.9))
    uc.check("a.csv", values[1:])
    pd.DataFrame(values[1:], range(2, 51), ["x", "y"]).to_csv("moved.csv")
    with pytest.raises(ValueError, match="row numbers"):
        uc.check("a.csv", "moved.csv")
    pd.DataFrame(values).to_csv("bare.csv", index=False)
    assert_shown("taken for titles", "bare.csv", saved("e.npy", values))


def test_cautions_reach_derive_caps_and_folders():
    with pytest.warns(uc.WeakCheckWarning, match="decimal mark"):
        uc.derive.sum(Path(written("a.csv", "1,234;2,345")))
    sides = np.array([6, 1], ml_dtypes.float4_e2m1fn), [100.0, 1]
    with pytest.warns(uc.WeakCheckWarning, match="clipped"):
        uc.check(*sides, uc.Exact(), max_mismatches=1, cap=uc.Ulp(1))
    for folder in "AE":
        saved(f"{folder}/x.npy", X)
        written(f"{folder}/config.json", "{}")
    uc.check_all("A", "E")
    written("A/logits.json", "[1]")
    assert_shown("logits.json", "A", "E")
