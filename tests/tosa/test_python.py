"""ulpcheck.tosa.verify, the TOSA rules, and the checks of tvf_verify_data."""

import json
import math
import pickle
import re
import warnings

import ml_dtypes
import numpy as np
import pytest

import arm_verifier
import samples
import ulpcheck as uc
from agreement import on_every_isa, reports
from cases import WEAK_PASSES, entry, pack, pair_of
from ulpcheck import tosa

HALF_ULP = entry(shape=(2, 3), ulp_info={"ulp": 0.5})
REFERENCE = np.linspace(1, 2, 6).reshape(2, 3)
RESULT = np.float32(REFERENCE)


def test_every_form_of_configuration(tmp_path):
    compliance = {"version": "1.2", "tensors": {"result": HALF_ULP}}
    descriptor = {"ofm_name": ["result"], "meta": {"compliance": compliance}}
    path = tmp_path / "desc.json"
    path.write_text(json.dumps(descriptor), encoding="utf-8-sig")
    forms = [compliance, descriptor, json.dumps(compliance), path, str(path)]
    forms.append(HALF_ULP | {"shape": np.array([2, 3])})
    report = tosa.verify(RESULT, REFERENCE, HALF_ULP)
    assert (report.passed, report.tolerance_used) == (True, report.max_ulp_error / 0.5)
    assert [tosa.verify(RESULT, REFERENCE, form) for form in forms] == [report] * len(forms)


def test_strides_count():
    matrix = np.int32([[1, 2], [3, 4]])
    report = tosa.verify(matrix.T, matrix, entry("EXACT", "INT32", (2, 2)))
    assert (report.mismatches, report.first.index, report.first.actual) == (2, (0, 1), 3)


@pytest.mark.parametrize(
    ("data_type", "actual"),
    [
        ("BF16", np.ones(2, ml_dtypes.bfloat16)),
        ("BF16", np.uint16([0x3F80] * 2)),
        ("BF16", np.uint16([0x3F80] * 2).view("V2")),
        ("FP8E5M2", np.ones(2, ml_dtypes.float8_e5m2)),
        ("FP4E2M1", np.ones(2, ml_dtypes.float4_e2m1fn)),
        ("FP4E2M1", np.uint8([0x22])),
        ("FP8UE8M0", np.ones(2, ml_dtypes.float8_e8m0fnu)),
        ("MXINT8", np.int8([64, 64])),
        ("INT4", np.ones(2, ml_dtypes.int4)),
        ("INT8", np.uint8([1, 1])),
        ("INT64", np.int64([1, 1])),
        ("BOOL", np.ones(2, bool)),
    ],
)
def test_values_and_raw_bits(data_type, actual):
    kind = actual.dtype if data_type[:3] in ("INT", "BOO") else np.float64
    config = entry("EXACT", data_type)
    assert tosa.verify(actual, np.ones(2, kind), config)
    assert tosa.verify(actual, np.array([1, 0], kind), config).first.index == (1,)


@pytest.mark.parametrize(("data_type", "bits"), [("FP4E2M1", 4), ("FP6E3M2", 6), ("FP8E4M3", 8)])
@pytest.mark.parametrize("order", "CF")
def test_a_large_block_scaled_pair(data_type, bits, order):
    rng, shape = np.random.default_rng(0), (300, 240)
    data = samples.cast(rng.uniform(-4, 4, shape), arm_verifier.TYPES[data_type][0])
    scales = rng.integers(100, 150, (300, 10)).astype(np.uint8)
    # The implementation chose scales twice as large as the reference's.
    reference = np.array(2 * data.astype(np.float64), order=order), 2.0 ** (scales - 128.0)
    reference[0][250, 239] += 9
    actual = np.array(pack(data.view(np.uint8), bits), order=order), scales
    config = {"tensors": pair_of(data_type, shape, block_size=24)}
    report = on_every_isa(lambda: tosa.verify(actual, reference, config))
    assert (report.shape, report.checked, report.mismatches) == (shape, 72_000, 1)
    assert report.first.index == (250, 239)

    scales[7, 3] += 1
    report = tosa.verify(actual, reference, config)
    assert (report.rule, report.first.index) == ("TOSA ULP for 'out_scale'", (7, 3))


@pytest.mark.parametrize("words", WEAK_PASSES)
def test_a_pass_that_proves_nothing_warns(words):
    strict_fails, tensors, actual, reference, bounds = WEAK_PASSES[words]
    with pytest.warns(uc.WeakCheckWarning, match=words):
        assert tosa.verify(actual, reference, {"tensors": tensors}, bounds)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        report = tosa.verify(actual, reference, {"tensors": tensors}, bounds, strict=True)
    assert (report.passed, words in str(report)) == (not strict_fails, True)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (
            (REFERENCE, REFERENCE, HALF_ULP),
            TypeError,
            "actual is float64, but config needs float32",
        ),
        ((RESULT, np.int64(RESULT), HALF_ULP), TypeError, "expected is int64"),
        ((RESULT.T, REFERENCE, HALF_ULP), ValueError, "shape (3, 2), but should have (2, 3)"),
        ((RESULT, REFERENCE[0], HALF_ULP), ValueError, "the reference of result has shape (3,)"),
        ((RESULT, REFERENCE, HALF_ULP | {"mode": "FROM_BLOCK"}), ValueError, "needs the bounds"),
        ((RESULT, REFERENCE, {"tensors": {"a": HALF_ULP, "b": HALF_ULP}}), ValueError, "a b"),
        ((RESULT, REFERENCE, {"tensors": pair_of("FP4E2M1")}), TypeError, "(data, scales)"),
        ((RESULT, REFERENCE, "{"), ValueError, "config: it is not valid JSON"),
        ((RESULT, REFERENCE, 0.5), TypeError, "config must be a mapping"),
    ],
)
def test_bad_input(arguments, error, words):
    with pytest.raises(error, match=re.escape(words)):
        tosa.verify(*arguments)


def matrix_product():
    rng = np.random.default_rng(0)
    a, b = np.float32(rng.standard_normal((1500, 64))), np.float32(rng.standard_normal((64, 1500)))
    return a, b, np.float64(a) @ np.float64(b), np.float64(abs(a)) @ np.float64(abs(b))


def test_the_sums_of_a_dot_product_do_not_depend_on_the_threads():
    a, b, expected, bounds = matrix_product()
    actual, mask = a @ b, expected > 0
    rule = uc.DotProduct(bounds, ksb=64, s=3)
    found = [reports(actual, expected, rule, where=mask, threads=n) for n in (1, 2, 4)]
    assert found[0].passed
    assert found == [found[0]] * 3
    errors = ((actual - expected) / (bounds * 2.0**-24))[mask]
    variance, bias = found[0].statistics
    assert variance.value == pytest.approx(math.fsum(errors**2), rel=1e-13)
    assert bias.value == pytest.approx(abs(math.fsum(errors)), rel=1e-10)
    assert (variance.limit, bias.limit) == (102.4 * mask.sum(), math.sqrt(1024 * mask.sum()))


@pytest.mark.parametrize("odd_bound", [1, 0, np.nan, np.inf, 1e39])
def test_whole_blocks_give_the_sums_of_the_general_path(odd_bound):
    _, _, expected, bounds = matrix_product()
    bounds[::7, ::600] = odd_bound
    actual, rule = np.float32(expected), uc.DotProduct(bounds, 64, s=3)
    actual[::7, ::600] += 1e31 if odd_bound > 1 else 0
    general = uc.compare(actual, expected, rule & uc.Within(np.inf))
    found = uc.compare(actual, expected, rule)
    assert (found.statistics, found.mismatches) == (general.statistics, general.mismatches)


def test_a_biased_dot_product_fails_with_no_mismatch():
    _, _, expected, bounds = matrix_product()
    actual = np.float32(expected + bounds * 2.0**-24)
    assert uc.compare(actual, expected, uc.DotProduct(bounds, 64))
    with pytest.raises(uc.MismatchError, match="the bias of the whole tensor fails") as caught:
        uc.check(actual, expected, uc.Within(1) & uc.DotProduct(bounds, 64, s=4), max_mismatches=9)
    report = caught.value.report
    assert (report.mismatches, uc.Report.from_dict(report.to_dict())) == (0, report)


@pytest.mark.parametrize(
    ("rule", "allowed"),
    [
        (uc.ReduceProduct(4), 2 * ((1 + 2**-11) ** 4 - 1)),
        (uc.ReduceProduct(4, np.array([2.0])), 2 * ((1 + 2**-11) ** 4 - 1)),
        (uc.MaxRelative(10, 0.006), 0.06),
        (uc.MaxRelative(10, 0.006, 20), 200 * 2**-10),
        (uc.DotProduct(3.0, 5), 30 * 2**-11),
        (uc.DotProduct(3.0, 5, abs_bound=1), 3 * 2**-11),
    ],
    ids=str,
)
def test_the_tosa_rules_are_ordinary_rules(rule, allowed):
    assert reports(np.float16([3]), [2], rule).first.allowed == allowed
    assert (
        reports(np.float32([3]), 2.0, rule & uc.Within(1), dtype="float16").first.allowed == allowed
    )
    assert reports(np.float16([2]), np.float16([2]), rule).passed
    assert pickle.loads(pickle.dumps(rule)) == rule


@pytest.mark.parametrize(
    ("action", "error", "words"),
    [
        (lambda: uc.DotProduct(1, -1), ValueError, "ksb must be zero or positive"),
        (lambda: uc.DotProduct(1, 2) | uc.Exact(), ValueError, "only with &"),
        (lambda: uc.DotProduct(1, 2) & uc.DotProduct(1, 3), ValueError, "only one DotProduct"),
        (lambda: uc.compare(1.0, 1.0, cap=uc.DotProduct(1, 2)), ValueError, "cap judges single"),
        (lambda: uc.ReduceProduct(0, 1.0), ValueError, "n must be at least 1"),
        (lambda: uc.MaxRelative(1, np.nan), ValueError, "scale must be zero or positive"),
        (lambda: uc.compare(1, 1, uc.ReduceProduct(2)), TypeError, "actual is int64"),
        (lambda: uc.compare(1j, 1j, uc.ReduceProduct(2)), TypeError, "a side is complex"),
    ],
)
def test_a_bad_tosa_rule(action, error, words):
    with pytest.raises(error, match=words):
        action()


@pytest.mark.parametrize(
    ("side", "change", "words"),
    [
        (0, {"bytes": 47}, "ref has a size of 47 bytes"),
        (1, {"bytes": 8}, "ref_bnd has a size of 8 bytes"),
        (1, {"rank": 1}, "the bounds of out has shape (2,)"),
        (2, {"bytes": 0}, "imp has a size of 0 bytes"),
        (2, {"data": None}, "imp has a size of 0 bytes"),
        (2, {"rank": 1}, "imp has shape (2,), but ref has (2, 3)"),
        (2, {"rank": -1}, "num_dims -1"),
        (2, {"type": 2}, "imp has data_type 2, but FP32 needs 3"),
        (0, {"type": 3}, "ref has data_type 3"),
        (0, {"name": b"other"}, "tensors.other is missing"),
        (0, {"name": None}, "must not be null"),
    ],
)
def test_the_entry_point_checks_what_it_is_given(our_library, capfd, side, change, words):
    tensors = [arm_verifier.describe(x, "FP32") for x in (REFERENCE, REFERENCE, RESULT)]
    config = json.dumps({"tensors": {"out": entry("PRECOMPUTED")}}).encode()
    entry_point = arm_verifier.entry_point(our_library)
    assert entry_point(*tensors, config)
    for field, value in change.items():
        setattr(tensors[side], field, value)
    assert not entry_point(*tensors, config)
    assert words in capfd.readouterr().err
