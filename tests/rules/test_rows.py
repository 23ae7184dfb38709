"""Rules that judge each row, against NumPy."""

import pickle

import numpy as np
import pytest

import ulpcheck as uc
from agreement import reports
from ulpcheck._cli.main import main
from ulpcheck._engine import pieces

pytestmark = pytest.mark.usefixtures("in_tmp_path")

KINDS = [uc.RelativeNorm, uc.Cosine, uc.Correlation, uc.KLDivergence]
EXPECTED, NOISE = np.random.default_rng(0).standard_normal((2, 5, 37, 601))
ACTUAL = np.float32(EXPECTED + 0.1 * NOISE)


def figures(kind, actual, expected, axis):
    a, e = (np.moveaxis(np.float64(x), axis, -1) for x in (actual, expected))
    if kind is uc.KLDivergence:
        a, e = (x - np.logaddexp.reduce(x, -1, keepdims=True) for x in (a, e))
        return (np.exp(e) * (e - a)).sum(-1)
    if kind is uc.Correlation:
        a, e = (x - x.mean(-1, keepdims=True) for x in (a, e))
    of_a, of_e, of_error = (np.linalg.norm(x, axis=-1) for x in (a, e, a - e))
    return of_error / of_e if kind is uc.RelativeNorm else (a * e).sum(-1) / of_a / of_e


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("axis", [-1, 0, 1])
@pytest.mark.parametrize("source", ["memory", "fortran", "file"])
def test_the_worst_row_decides(kind, axis, source, tmp_path, monkeypatch):
    right = figures(kind, ACTUAL, EXPECTED, axis)
    sign = -1 if kind in (uc.Cosine, uc.Correlation) else 1
    row = list(map(str, np.unravel_index((sign * right).argmax(), right.shape)))
    row.insert(axis % 3, ":")
    worst = sign * (sign * right).max()

    actual, expected = ACTUAL, np.asfortranarray(EXPECTED) if source == "fortran" else EXPECTED
    if source == "file":
        monkeypatch.setattr(pieces, "PIECE_ELEMENTS", 200)
        np.save(actual := tmp_path / "actual.npy", np.asfortranarray(ACTUAL) if axis else ACTUAL)
    assert uc.compare(actual, expected, kind(worst + sign * 1e-9, axis=axis))
    report = uc.compare(actual, expected, kind(worst - sign * 1e-9, axis=axis))
    assert (report.passed, report.statistics[0].where) == (False, f"[{', '.join(row)}]")
    assert report.statistics[0].value == pytest.approx(worst, rel=1e-10)
    assert f"fails in 1 of {right.size:,} rows" in str(report)
    if kind is uc.KLDivergence:
        agreement = np.mean(ACTUAL.argmax(axis) == EXPECTED.argmax(axis))
        assert [x.value for x in report.statistics[1:]] == pytest.approx([right.mean(), agreement])


@pytest.mark.parametrize("kind", KINDS)
def test_masks_regions_threads_and_instruction_sets(kind):
    rule = pickle.loads(
        pickle.dumps(kind(0.5, axis=-1) & uc.RelativeNorm(9, axis=1) & uc.Cosine(0))
    )
    region, kept = uc.Region((1, 2, 0), (3, 30, 601)), np.arange(601) % 3 > 0
    found = reports(ACTUAL, EXPECTED, rule, region=region, where=kept)
    cut = uc.compare(*(x[1:4, 2:32, kept] for x in (ACTUAL, EXPECTED)), rule)
    assert [x.value for x in found.statistics] == pytest.approx(
        [x.value for x in cut.statistics], rel=1e-5
    )
    large = [np.tile(x, (20, 1, 1)) for x in (ACTUAL, EXPECTED)]
    assert uc.compare(*large, rule, threads=1) == uc.compare(*large, rule, threads=2)
    assert uc.Report.from_dict(found.to_dict()) == found


@pytest.mark.parametrize(
    "rule",
    [uc.RelativeNorm(0.05, axis=-1), uc.Cosine(0.999, axis=-1), uc.Correlation(0.999, axis=-1)],
)
def test_huge_rows_hide_nothing_and_empty_rows_fail_nothing(rule):
    expected = EXPECTED[0].copy()
    expected[:2] *= 1e4
    expected[2:4] *= [[0], [1e-12]]
    uc.check(expected + 1e-5 * NOISE[0], expected, rule)
    for row in 2, 9:
        actual = expected.copy()
        actual[row] = 0.1 * NOISE[0, 0]
        assert uc.compare(actual, expected, rule).statistics[0].where == f"[{row}, :]"
        assert not uc.compare(actual, expected, rule)
    assert not uc.compare(expected * 0, expected, rule)
    assert not uc.compare(expected + 1e-5, expected, type(rule)(0.5, axis=-1, floor=0))
    for scale in 1e-170, 1e170:
        assert not uc.compare(-EXPECTED * scale, EXPECTED * scale, rule)


def test_logits_may_be_shifted_or_masked():
    logits = EXPECTED[0].copy()
    logits[:, 5] = -np.inf
    uc.check(logits + 1000, logits, uc.KLDivergence(1e-10))
    assert not uc.compare(np.nan_to_num(logits, neginf=0), logits, uc.KLDivergence(9))
    assert "top token agreement: 0.0% of the rows" in str(
        uc.compare(-EXPECTED, EXPECTED, uc.KLDivergence(1))
    )


@pytest.mark.parametrize("rows", [36, 3000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_figure_that_a_few_elements_dominate_is_a_weak_pass(rows, dtype):
    expected = np.random.default_rng(0).standard_normal((rows, 576)).astype(dtype)
    uc.check(expected, expected, uc.Cosine(0.999))
    expected[:2, :10] = 25_000
    with pytest.warns(uc.WeakCheckWarning, match="Just 20 elements .* axis="):
        uc.check(
            np.where(expected > 99, expected, 0), expected, uc.RelativeNorm(0.05) & uc.Cosine(0.999)
        )
    uc.check(expected, expected, uc.Cosine(0.999) & uc.Close())


def test_a_baseline_by_rows():
    rule = uc.NoWorseThan(ACTUAL, axis=-1)
    assert uc.compare(EXPECTED + 0.19 * NOISE, EXPECTED, rule)
    assert not uc.compare(EXPECTED + 0.21 * NOISE, EXPECTED, rule)
    uc.check(np.float16(EXPECTED), EXPECTED, uc.NoWorseThan(EXPECTED, axis=-1))


def test_findings_speak_of_no_mismatches_where_there_are_none():
    actual = ACTUAL.copy()
    actual[:, 7] = 0
    with pytest.raises(uc.MismatchError) as raised:
        uc.check(actual, EXPECTED, uc.RelativeNorm(0.2, axis=-1))
    assert raised.value.report.findings[0].kind == "slice"
    assert "mismatch" not in str(raised.value)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda: uc.compare(ACTUAL, EXPECTED, uc.Cosine(0, axis=3)),
            "axis=3, but actual has shape",
        ),
        (lambda: uc.Cosine(0, axis=1.5), "whole number"),
        (lambda: uc.Cosine(0, floor=1), "pass axis= too"),
        (lambda: uc.RelativeNorm(1, axis=0, floor=-1), "zero or positive"),
        (lambda: uc.KLDivergence(-1), "zero or positive"),
        (lambda: uc.KLDivergence(1, axis=None), "whole number"),
        (lambda: uc.compare([1j], [1j], uc.KLDivergence(1)), "real logits"),
        (lambda: uc.compare(ACTUAL, EXPECTED, uc.NoWorseThan({"a": ACTUAL})), "use compare_all"),
        (
            lambda: uc.compare_all({"b": 1.0}, {"b": 1.0}, uc.NoWorseThan({"a": 1.0})),
            "no tensor named 'b'",
        ),
        (lambda: uc.compare_all({"b": NOISE}, {"b": NOISE}, permute={"b": (1, 0)}), "its shape is"),
    ],
)
def test_bad_arguments(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()


def layers(noise, broken=None):
    return {
        f"layer{n}": EXPECTED[0] + noise * (1 + n / 100) * NOISE[0] * (1 + 9 * (n == broken))
        for n in range(40)
    }


def test_the_flags_and_a_summary_of_many(capsys):
    for name, tensors in {"good": layers(0.01), "bad": layers(0.01, 7), "right": layers(0)}.items():
        np.savez(name, **{k: np.float16(x) if name != "right" else x for k, x in tensors.items()})

    def run(*words):
        return main(["compare", *words]), capsys.readouterr().out

    status, out = run("good.npz", "right.npz", "--relative-norm", "0.02", "--axis", "-1")
    assert (status, out.count("\npass  ")) == (0, 5)
    assert "layer39" in out.split("\npass  ")[1]
    assert "limit 0.02" in out
    assert "ULP" not in out
    assert (
        run("good.npz", "right.npz", "--kl-divergence", "1e-3", "--all")[1].count("\npass  ") == 40
    )
    assert (
        "first to diverge is layer7"
        in run("bad.npz", "right.npz", "--no-worse-than", "good.npz", "--axis", "1")[1]
    )
    assert run("good.npz", "right.npz", "--ulp", "1", "--axis", "1")[0] == 2

    assert main(["suggest", "good.npz", "right.npz", "--save", "rules.toml"]) == 0
    assert run("good.npz", "right.npz", "--rules", "rules.toml")[0] == 0
    assert "1 of 40 tensors fails" in run("bad.npz", "right.npz", "--rules", "rules.toml")[1]
    assert main(["suggest", "good.npz", "right.npz", "--save", "right.npz"]) == 2


def test_an_order_that_is_not_known(tmp_path):
    for folder, sign in ("a", 1), ("b", -1):
        (tmp_path / folder).mkdir()
        for name in "xy":
            np.save(f"{folder}/{name}.npy", sign * NOISE[0, 0])
    summary = uc.compare_all("a", "b")
    assert "the first by name is x" in str(summary)
    assert uc.Summary.from_dict(summary.to_dict()) == summary


def test_masks_and_axis_orders_by_name():
    actual, expected = (
        {"a": NOISE[0].T.copy(), "b": NOISE[0].copy()},
        {"a": NOISE[0], "b": NOISE[0]},
    )
    actual["b"][3] = np.nan
    kept, options = np.arange(37)[:, None] != 3, {"permute": {"a": (1, 0)}}
    assert uc.compare_all(actual, expected, **options).first_failure == "b"
    uc.check_all(actual, expected, where=kept, **options)
    assert (
        uc.compare_all(actual, expected, where={"b": kept}, **options).reports["a"].checked
        == 37 * 601
    )
    np.savez("actual", **actual), np.savez("expected", **expected)
    assert (
        main(["compare", "actual.npz", "expected.npz", "--permute", "a=1,0", "--include", "a"]) == 0
    )


def test_suggestions_for_many_tensors():
    expected = {
        "weight": EXPECTED[0],
        "hidden": EXPECTED[1],
        "logits": EXPECTED[2],
        "ids": np.arange(9),
    }
    actual = {
        k: np.float16(x + 0.01 * NOISE[0] * (k != "weight")) if k != "ids" else x
        for k, x in expected.items()
    }
    rules = uc.suggest(actual, expected)
    assert [repr(x).partition("(")[0] for x in rules.values()] == [
        "Ulp",
        "RelativeNorm",
        "RelativeNorm",
        "Exact",
    ]
    assert "KLDivergence" in repr(rules["logits"])
    uc.check_all(actual, expected, rules)
    actual["hidden"][5] = 0
    with pytest.warns(uc.WeakCheckWarning, match="hidden: .* hide a fault"):
        uc.suggest(actual, expected)
