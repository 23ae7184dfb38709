"""Scattered faults in real noise, in the layouts that kernels give, against the oracle."""

import contextlib
import random

import ml_dtypes
import numpy as np
import pytest

import samples
import ulpcheck as uc
from agreement import assert_report_agrees, judged, reports
from layouts import before_a_guard_page

TYPES = [
    *((x, y) for x in ("float32", "bfloat16", "float16", "float8_e4m3fn") for y in (x, "float32")),
    *((x, x) for x in ("float64", "complex64", "int8", "uint16")),
    ("bfloat16", "float64"),
]
LAYOUTS = [
    ((20_000,), (0,)),
    ((37, 601), (1, 0)),
    ((1030, 19), (1, 0)),
    ((2, 3, 61, 55), (0, 2, 3, 1)),
    ((2, 24, 20, 21), (0, 2, 3, 1)),
    ((2, 4, 33, 80), (0, 2, 1, 3)),
]


def in_order(array, order):
    return np.ascontiguousarray(array.transpose(order)).transpose(np.argsort(order))


@pytest.mark.parametrize("seed", range(78))
def test_scattered_faults(seed):
    chance, rng = random.Random(seed), np.random.default_rng(seed)
    (tested, reference), (shape, order) = TYPES[seed % len(TYPES)], LAYOUTS[seed % len(LAYOUTS)]
    exact = rng.standard_normal(shape) * chance.choice([1, np.exp(rng.standard_normal(shape))])
    exact = np.maximum(exact, chance.choice([0, -np.inf]))
    if "int" in tested:
        exact = np.clip(np.rint(exact * 20), -60, 60) + 61 * (tested == "uint16")
        actual, rule, faults = exact + rng.integers(-1, 2, shape), uc.Within(1), [0, 9]
    else:
        exact = exact * (0.6 + 0.8j) if tested == "complex64" else exact
        step = float(ml_dtypes.finfo(samples.dtype_of(tested)).eps)
        actual, faults = exact * (1 + step * rng.uniform(-1, 1, shape)), [0, 9, np.nan, np.inf]
        rule = chance.choice([uc.Close(2 * step, step), uc.Ulp(3), uc.Ulp(0.5), uc.Exact()])
    actual[rng.random(shape) < chance.choice([3e-4, 0.02, 0.02, 0.5])] = chance.choice(faults)

    sides = [samples.cast(actual, tested), samples.cast(exact, reference)]
    turned = chance.randrange(2)
    sides[turned] = in_order(sides[turned], order)
    where = chance.choice([None, None, rng.random(shape) < 0.9])
    assert_report_agrees(*sides, rule, where=where)


@pytest.mark.parametrize("tested", ["int8", "uint8", "int16", "int32", "float8_e5m2", "float16"])
@pytest.mark.parametrize("reference", ["bfloat16", "float8_e4m3fn", "float32", "float64"])
@pytest.mark.parametrize("rule", [uc.Within(0.5), uc.Ulp(0.5) | uc.Within(2**-9)], ids=repr)
def test_a_conversion_against_what_it_was_made_from(tested, reference, rule):
    rng = np.random.default_rng(0)
    expected = samples.cast(rng.uniform(0, 100, 12_000), reference)
    exact = expected.astype(np.float64)
    actual = samples.cast(np.rint(exact) if "int" in tested else exact, tested)
    actual[rng.random(actual.size) < 0.02] = 3
    actual[[10_000, 10_100]] = 1
    expected[[10_000, 10_100, 11_000]] = samples.cast(
        np.array([0.5, 0.5 - 2**-25, np.nan]), reference
    )
    assert_report_agrees(actual, expected, rule)


@pytest.mark.parametrize("tested", ["float32", "bfloat16", "float8_e4m3fn"])
@pytest.mark.parametrize("reference", ["float32", "float64"])
def test_a_sum_of_allowances_passes_what_neither_does_alone(tested, reference):
    rng, step = np.random.default_rng(0), float(ml_dtypes.finfo(samples.dtype_of(tested)).eps)
    errors = rng.choice([0, 1, 2, 3, 4], 200_000, p=[0.5, 0.49, 0.006, 0.003, 0.001]) * step
    sides = samples.cast(np.ones(errors.size), tested), (1 + errors).astype(reference)
    report = reports(*sides, uc.Ulp(1) + uc.Within(2 * step))
    assert report.mismatches == np.count_nonzero(errors > 3 * step)


@pytest.mark.parametrize(
    ("name", "reference"),
    [*((x, x) for x in ("bfloat16", "float16")), ("bfloat16", "float32"), ("float16", "float64")],
)
@pytest.mark.parametrize(
    "rule",
    [uc.Close(2**-6, 2**-5), uc.Within(2**-4), uc.Ulp(2) | uc.Within(2**-5)],
    ids=repr,
)
@pytest.mark.parametrize("joined", [False, True])
@pytest.mark.parametrize(
    "late",
    [(1.0625 + 2**-7, 1), (np.nan, 1), (1, np.inf), (1, np.nan), (2**-6, 2**-20), (4.0625, 4)],
    ids=str,
)
def test_one_late_element_is_seen_among_blocks_that_pass_throughout(
    name, reference, rule, joined, late
):
    rng = np.random.default_rng(0)
    expected = rng.uniform(2**-10, 1, 400_000)
    actual = expected + rng.uniform(-1, 1, expected.size) * 2**-6
    step = 2**-4 if isinstance(rule, uc.Within) else 2**-3  # The next two hold the maxima.
    expected[:2] = step / float(ml_dtypes.finfo(samples.dtype_of(name)).eps), 2**-14
    actual[:2] = expected[0] + step, 2**-6
    actual[390_011], expected[390_011] = late
    sides = samples.cast(actual, name), samples.cast(expected, reference)
    whole = rule & uc.Cosine(0) if joined else rule
    report, alone = reports(*sides, whole), uc.compare(*(x[390_011] for x in sides), rule)
    assert report.mismatches == alone.mismatches
    assert (report.max_rel_error_index == (390_011,)) == (late[1] == 2**-20)
    with contextlib.nullcontext() if alone.passed else pytest.raises(uc.MismatchError):
        uc.check(*sides, whole)


@pytest.mark.parametrize("name", ["uint8", "uint16", "uint32", "uint64", "complex128"])
@pytest.mark.parametrize(
    "shape", [(2, 4099), (3, 700), (131, 1030), (1100, 515), (3, 300, 520), (1024, 1056)]
)
def test_a_transposed_side_is_read_whole(name, shape):
    values = np.random.default_rng(0).integers(0, 250, shape).astype(name)
    for order in np.roll(range(len(shape)), 1), np.arange(len(shape))[::-1]:
        turned = in_order(values, order)
        assert reports(turned, values, uc.Exact())
        assert reports(values, turned, uc.Exact())
        assert reports(turned + 1, values, uc.Exact()).mismatches == values.size


@pytest.mark.parametrize("name", ["uint8", "float16", "float32"])
@pytest.mark.parametrize("channels", [2, 3, 5, 16])
def test_nothing_is_read_beyond_the_last_page(name, channels):
    turned = before_a_guard_page(np.zeros((2048, channels), name)).T
    assert reports(turned, np.zeros(turned.shape, name))
    assert reports(np.zeros(turned.shape, name), turned)


@pytest.mark.parametrize("name", ["float32", "float16"])
@pytest.mark.parametrize("kind", [uc.Within, uc.AbsError])
def test_each_block_of_a_run_gets_its_own_bounds(name, kind):
    expected, bounds = np.ones(40_000), np.full(40_000, 2.0**30)
    actual = samples.cast(expected + 0.25, name)
    bounds[30_001] = 0.125
    assert assert_report_agrees(actual, expected, kind(bounds)).failed == [30_001]
    bounds[30_001] = -1
    with pytest.raises(ValueError, match="30001"):
        uc.check(samples.cast(expected, name), expected, kind(bounds))


def test_a_mask_holds_among_blocks_that_pass():
    expected = np.ones(40_000, np.float32)
    assert_report_agrees(expected, expected, uc.Close(), where=np.arange(40_000) % 3 > 0)


@pytest.mark.parametrize("name", ["float32", "float64", "int16"])
def test_a_tie_that_is_met_late_can_have_the_lower_index(name):
    actual, expected = np.full((2, 60, 600), 4, name).transpose(0, 2, 1)
    actual[0, 0], actual[300:], actual[2:40, 55] = 5, 6, 6
    assert_report_agrees(actual, expected, uc.Within(0.5))


@pytest.mark.parametrize("name", ["float16", "float32", "float64"])
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_equal_errors_at_zero_references_rank_by_their_index(name, order):
    expected = np.maximum(np.random.default_rng(0).standard_normal((600, 60)), 0)
    actual = expected + 0.75
    actual[500, 7], expected[500, 7] = 0.875, 0
    actual[590, 9], expected[590, 9] = 0.8125, 0
    actual[0, 0], expected[0, 0] = 1e4 + 64, 1e4  # With this the others raise no maximum.
    actual[0, 1], expected[0, 1] = 0.5, 1e-30
    sides = [in_order(x.astype(name), order) for x in (actual, expected)]
    assert_report_agrees(*sides, uc.Close(0.01, 0.1))
    assert_report_agrees(*sides, uc.Ulp(2) | uc.Within(0.1))


@pytest.mark.parametrize(
    ("tested", "tiny_side"),
    [*((x, y) for x in ("float32", "bfloat16") for y in (0, 1)), ("int8", 1), ("int16", 1)],
)
def test_a_difference_that_rounds_to_the_limit_fails_among_true_ties(tested, tiny_side):
    sides = [np.zeros(40_000), np.zeros(40_000)]
    sides[1 - tiny_side][:] = 1
    sides[tiny_side][30_001] = -(2.0**-30)
    actual, expected = samples.cast(sides[0], tested), np.float32(sides[1])
    assert assert_report_agrees(actual, expected, uc.Within(1)).failed == [30_001]
    with pytest.raises(uc.MismatchError):
        uc.check(actual, expected, uc.Within(1))


@pytest.mark.parametrize("tested", ["float32", "bfloat16"])
@pytest.mark.parametrize("limit", [1, 1 - 2.0**-24, 1.5, 1.5 - 2.0**-23])
@pytest.mark.parametrize("kind", [uc.Within, lambda x: uc.Close(0.125, x)], ids=["Within", "Close"])
@pytest.mark.parametrize("failing", [False, True])
@pytest.mark.parametrize("other", [0, np.inf])
def test_ties_at_zero_references_pass_and_the_next_value_fails(tested, limit, kind, failing, other):
    """Equal infinities make the screen take its loop for exact errors."""
    actual, expected = np.zeros((2, 60_000), np.float32)
    actual[::3] = limit if tested == "float32" else np.floor(limit * 128) / 128
    actual[1::7] = 9 * failing
    actual[14::5] = expected[14::5] = other
    actual[:2], expected[:2] = [64, 0.5], [2.0**-20, 0]  # The maxima now admit inexact errors.
    actual[2:9] = 20 * failing
    actual[50_001] = np.nextafter(*np.float32([limit, 2])) if tested == "float32" else limit + 2**-7
    assert (
        50_001 in assert_report_agrees(samples.cast(actual, tested), expected, kind(limit)).failed
    )


@pytest.mark.parametrize("name", ["float32", "float64"])
def test_a_constant_offset_is_ranked_by_its_last_bits(name):
    expected = np.maximum(np.random.default_rng(0).normal(0, 4, 60_000), 0).astype(name)
    actual = expected + 3.3
    actual[:2], expected[:2] = [2**24 + 64, 3], [2**24, 2.0**-140]  # These hold the maxima.
    actual[55_000], expected[55_000] = 3.3 + 2**-20, 2**-24
    rule = uc.Ulp(2) | uc.Within(2**-20)
    assert 55_000 in assert_report_agrees(actual, expected, rule).worst


@pytest.mark.parametrize("name", ["float32", "bfloat16", "complex64"])
@pytest.mark.parametrize("rule", [uc.Close(0.1, 0.1), uc.Close(2, 0), uc.Cosine(0)], ids=repr)
def test_a_tiny_value_of_the_wrong_sign_is_worse_than_many_zeros(name, rule):
    rng = np.random.default_rng(0)
    expected = rng.uniform(1, 2, 200_000) * (0.6 + 0.8j if name == "complex64" else 1)
    actual = np.where(rng.random(expected.size) < 0.3, 0, expected)
    actual[:6], expected[:6] = 0, 63.75
    actual[150_000] = -(2.0**-30) * expected[150_000]
    report = reports(samples.cast(actual, name), samples.cast(expected, name), rule)
    assert report.max_rel_error_index == (150_000,)


@pytest.mark.parametrize("name", ["bfloat16", "float16", "float8_e4m3fn"])
@pytest.mark.parametrize("ulps", [0.5, 1 - 2**-23, 1, 1 + 2**-23, 1.5 - 2**-22, 2])
@pytest.mark.parametrize("floor", [None, 2**-12])
def test_steps_that_tie_with_an_allowance_in_ulps_pass_among_failures(name, ulps, floor):
    rng = np.random.default_rng(0)
    expected = samples.cast(rng.choice([1, 1.125, 2, 3], 150_000), name)
    actual = expected.copy()
    actual.view(f"i{actual.itemsize}")[:] += rng.integers(-3, 4, actual.size, np.int8)
    actual[:6], expected[:6] = 64, 2**-6  # The maxima now admit inexact errors.
    rule = uc.Ulp(ulps) | uc.Within(floor) if floor else uc.Ulp(ulps)
    step = float(ml_dtypes.finfo(actual.dtype).eps) * 2 ** np.floor(np.log2(expected.astype("f8")))
    errors = abs(actual.astype("f8") - expected.astype("f8"))
    failed = errors > np.maximum(ulps * step, floor or 0)
    assert reports(actual, expected, rule).mismatches == failed.sum()


def test_a_difference_that_rounds_to_an_allowance_of_a_whole_binade_fails():
    actual, expected = np.zeros(150_000), samples.cast(np.ones(150_000), "bfloat16")
    actual[140_000] = -(2.0**-30)
    actual[0] = expected[0] = 1.5  # If zeros passed throughout, the warning would need a report.
    with pytest.raises(uc.MismatchError, match="140000"):
        uc.check(samples.cast(actual, "bfloat16"), expected, uc.Ulp(128) | uc.Within(2**-9))


def test_complex_zeros_just_beyond_their_allowance_fail():
    rng = np.random.default_rng(0)
    expected = np.exp(1j * rng.uniform(0, 7, 60_000)) * (1 + rng.uniform(-3e-6, 3e-6, 60_000))
    expected = expected.astype(np.complex64)
    actual = np.where(rng.random(expected.size) < 0.5, 0, expected)
    actual[:6], expected[:6] = 0, 63.999996
    assert_report_agrees(actual, expected, uc.Close(0.75, 0.25))


def test_a_part_whose_error_rounds_to_the_most_ulps_raises_them():
    actual, expected = np.full(40_000, 100j, np.complex64), np.full(40_000, 1 + 100j, np.complex64)
    actual[0], expected[0] = 1400, 1000
    actual[30_001] -= 2.0**-30
    assert reports(actual, expected, uc.Close(0.5)).max_ulp_error == 2**23 + 2**-7


def test_a_tie_in_ulps_goes_to_the_larger_error():
    expected = np.ones(20_000, np.float32)
    expected[7], expected[19_000] = 4, 2
    actual = expected + 2 * np.spacing(expected)
    actual[7] = 4 + np.spacing(expected[7])
    assert assert_report_agrees(actual, expected, uc.Ulp(1)).worst[0] == 19_000


def test_an_error_in_a_part_that_should_be_zero_is_relative_to_the_whole_number():
    expected = np.repeat(np.complex64([1, 0.01]), 10_000)
    actual = expected.copy()
    actual[:1024] += 1e-3j
    actual[10 * 1024 : 11 * 1024] += 5e-4j
    assert_report_agrees(actual, expected, uc.Close(0, 0.01))


def test_each_member_of_a_joined_rule_counts():
    expected = np.ones(20_000, np.float32)
    assert_report_agrees(expected + 0.25, expected, uc.Within(1) & uc.Within(0.1))


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2fnuz"])
@pytest.mark.parametrize("rule", [uc.Ulp(1), uc.Ulp(8), uc.Close(0.3, 0)], ids=repr)
def test_one_step_from_a_tiny_reference_is_seen_in_a_page_that_is_otherwise_near(name, rule):
    for code in 0, 1, 2:
        expected = samples.cast(np.ones(20_000), name)
        actual = expected.copy()
        actual.view(f"u{actual.itemsize}")[::7] += 1
        actual[9000], expected[9000] = samples.every_code(name)[[code + 1, code]]
        assert_report_agrees(actual, expected, rule)


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_a_late_error_that_float32_would_round_away_is_still_the_largest(name):
    expected = np.full(400_000, 1024.0)  # The first maxima are known only after some 130,000.
    actual = samples.cast(expected, name)
    expected[0], actual[0] = 2**-10, 1.5 * 2**-10  # The other maxima are now out of the way.
    expected[1], expected[390_000] = 1024.25 + 2**-16, 1024.25 + 2**-15
    assert reports(actual, expected, uc.Ulp(1000)).max_abs_error_index == (390_000,)


def test_a_late_zero_that_passes_has_the_largest_relative_error():
    expected = np.ones(400_000)
    actual = np.float16(expected)
    actual[0] += 3 * 2**-10
    actual[390_000], expected[390_000] = 0, 2**-24
    assert reports(actual, expected, uc.Ulp(4)).max_rel_error_index == (390_000,)


def draw_mask(chance, rng, shape):
    size = np.prod(shape)
    return chance.choice(
        [
            rng.random(shape) < 0.5,
            rng.random(shape) < 0.001,
            rng.random(shape[-1]) < 0.7,
            (np.arange(size) // 5000 % 3 > 0).reshape(shape),  # Some blocks are left out whole.
        ]
    )


@pytest.mark.parametrize("name", ["int8", "int64", "bfloat16", "float32"])
@pytest.mark.parametrize("rule", [uc.Exact(), uc.Within(1)], ids=repr)
@pytest.mark.parametrize("seed", range(6))
def test_a_masked_run_counts_only_what_is_selected(name, rule, seed):
    chance, rng = random.Random(seed), np.random.default_rng(seed)
    expected = samples.cast(rng.integers(1, 50, 400_000) * 1.0, name)
    actual, where = expected.copy(), draw_mask(chance, rng, expected.shape)
    wrong = rng.random(actual.size) < [1e-5, 0.3][seed % 2]
    wrong[:100_000] = False
    actual[wrong] = 99 if "int" in name else [99, np.nan][seed // 2 % 2]
    if seed == 3:
        actual[200_000:], wrong[200_000:] = actual[wrong][0], True
    report = reports(actual, expected, rule, where=where)
    assert (report.checked, report.mismatches) == (where.sum(), (where & wrong).sum())


def test_masked_nans_are_not_counted_among_whole_blocks_of_them():
    expected, where = np.ones(400_000, np.float32), np.arange(400_000) % 3 > 0
    report = reports(expected * np.nan, expected, uc.Close(), where=where)
    assert report.checked == report.mismatches == report.nan_mismatches == where.sum()


def test_a_nan_at_negative_zero_is_no_zero():
    expected = np.resize(np.float32([0, 1]), 200_000)
    actual = samples.cast(expected, "float8_e4m3fnuz")
    actual[190_000] = np.nan
    assert reports(actual, expected, uc.Close()).nan_mismatches == 1


RUNS = [
    ((500_000,), (0,)),
    ((250, 2048), (1, 0)),
    ((3, 40, 64, 64), (0, 2, 3, 1)),
    ((2, 8, 300, 96), (0, 2, 1, 3)),  # Its blocks have only 960 lanes.
    ((2, 16, 250, 64), (0, 2, 1, 3)),
    ((4, 2, 60_000), (1, 0, 2)),
]


@pytest.mark.parametrize(
    ("seed", "layout"), [(x, y) for x in range(65) for y in (RUNS[0], RUNS[1 + (x + x // 13) % 5])]
)
@pytest.mark.parametrize("is_masked", [False, True])
def test_long_runs_give_the_report_of_the_judge_alone(seed, layout, is_masked):
    chance, rng, size = random.Random(seed), np.random.default_rng(seed), np.prod(layout[0])
    tested, reference = TYPES[seed % len(TYPES)]
    exact = np.maximum(rng.standard_normal(size), chance.choice([0, -np.inf]))
    if "int" in tested:
        exact = np.rint(exact * 15) + 90 * (tested == "uint16")
        actual, close, fault = exact + rng.integers(-1, 2, size), uc.Within(1), 9
    else:
        step = float(ml_dtypes.finfo(samples.dtype_of(tested)).eps)
        actual = exact + step * rng.uniform(-1, 1, size) * chance.choice([exact, 1])
        close, fault = uc.Close(2 * step, 2 * step), chance.choice([0, 9, np.nan])
    whole = [uc.Cosine(0.5), uc.Correlation(0.5), uc.RelativeNorm(0.5)][seed % 3]
    rule = [close, whole, close, whole, close & whole][seed // len(TYPES)]
    actual[rng.random(size) < chance.choice([0, 1e-4, 1e-3, 0.02, 0.5])] = fault
    actual[rng.integers(size // 2, size, 4)] = [20, 30, 40, 0]
    shape, order = layout
    sides = [samples.cast(x, y).reshape(shape) for x, y in ((actual, tested), (exact, reference))]

    where = draw_mask(chance, rng, shape) if is_masked else None
    if is_masked and chance.random() < 0.5:
        sides[0][~np.broadcast_to(where, shape)] = 100 if "int" in tested else np.nan

    in_blocks = judged(*sides, rule, where).to_dict()
    turned = chance.randrange(2)
    sides[turned] = in_order(sides[turned], order)
    in_runs = reports(*sides, rule, where=where).to_dict()
    for x, y in zip(in_runs.pop("statistics"), in_blocks.pop("statistics"), strict=True):
        assert x == y | {"value": pytest.approx(y["value"], rel=1e-4)}
    assert in_runs == in_blocks


@pytest.mark.parametrize(("tested", "reference"), [x for x in TYPES if "float" in x[0]])
def test_other_special_values_are_told_from_many_nans(tested, reference):
    actual, expected = np.ones((2, 30_000))
    actual[::2] = np.nan
    expected[[9000, 9066]], expected[14_003], actual[20_001] = np.nan, -np.inf, np.inf
    sides = samples.cast(actual, tested), samples.cast(expected, reference)
    assert_report_agrees(*sides, uc.Close(0.1, 0.1))
    assert_report_agrees(*sides, uc.Ulp(1))


@pytest.mark.parametrize(
    ("tested", "reference"),
    [*(x for x in TYPES if x[1] in ("float32", "float64")), ("float8_e4m3", "float32")],
)
@pytest.mark.parametrize("rule", [uc.Close(0.5, 0.5), uc.Ulp(2**30)], ids=repr)
def test_a_run_tells_other_special_values_from_its_nans(tested, reference, rule):
    expected = np.random.default_rng(0).uniform(1, 2, 300_000)
    actual = expected * 1.1
    actual[::2] = np.nan
    expected[[250_000, 250_067]], expected[[260_000, 260_003]] = np.nan, -np.inf
    actual[270_001], actual[280_001] = np.inf, 30
    sides = samples.cast(actual, tested), samples.cast(expected, reference)
    assert_report_agrees(*sides, rule)


def test_a_run_passes_the_nan_of_an_overflow_among_nans_that_fail():
    expected = np.random.default_rng(0).uniform(1, 2, 300_000).astype(np.float32)
    expected[250_000] = 470
    actual = samples.cast(expected, "float8_e4m3fn")
    actual[::2] = np.nan
    assert len(assert_report_agrees(actual, expected, uc.Ulp(1)).failed) == 149_999


@pytest.mark.parametrize("name", ["bfloat16", "float16", "float32"])
@pytest.mark.parametrize("rule", [uc.Correlation(0), uc.Cosine(0) & uc.Close(1, 9)], ids=repr)
@pytest.mark.parametrize("wider", [None, "float64"])
def test_a_late_maximum_is_seen_while_the_sums_are_taken(name, rule, wider):
    expected = np.random.default_rng(0).integers(64, 128, 400_000) * 1.0
    actual = expected + np.arange(400_000) % 2
    expected[[0, 1, 380_020]], actual[[0, 1, 380_020]] = [128, 16, 128], [130, 16.5, 131]
    expected[390_009], actual[390_009] = 8, 8.3125
    report = reports(samples.cast(actual, name), samples.cast(expected, wider or name), rule)
    assert report.max_abs_error_index == (380_020,)
    assert report.max_rel_error_index == report.max_ulp_error_index == (390_009,)


@pytest.mark.parametrize(
    ("tested", "reference"), [x for x in TYPES if "float" in x[0]] + [("float8_e4m3", "float32")]
)
@pytest.mark.parametrize("share", [2e-4, 0.5])
@pytest.mark.parametrize("joined", [False, True])
def test_nans_are_counted_and_left_out_while_the_sums_are_taken(tested, reference, share, joined):
    rng = np.random.default_rng(0)
    expected = rng.uniform(1, 2, 400_000)
    actual = expected * rng.uniform(0.9, 1.1, expected.size)
    actual[rng.random(actual.size) < share] = np.nan
    actual[:2], expected[:2] = [21, 0.5], [20, 1]
    actual[[250_000, 260_000]], expected[[250_000, 260_000]] = np.nan, [np.nan, np.inf]
    actual[[270_000, 280_000]], expected[[270_000, 280_000]] = 1, [np.nan, -np.inf]
    actual[[290_000, 300_000, 300_001]] = np.inf, np.nan, 30
    actual[[310_000, 310_001]], expected[310_001] = [np.nan, 1.875], 1
    sides = samples.cast(actual, tested), samples.cast(expected, reference)
    rule = uc.Correlation(0) & uc.Close(0.3, 0.3) if joined else uc.Cosine(0)
    report = reports(*sides, rule)

    x, y = (samples.cast(side, "float64") for side in sides)
    finite = np.isfinite(x) & np.isfinite(y)
    assert report.nan_mismatches == np.count_nonzero(np.isnan(x) != np.isnan(y))
    assert (
        report.mismatches == np.count_nonzero(~finite & ~(np.isnan(x) & np.isnan(y))) + 2 * joined
    )
    assert report.max_abs_error_index == (300_001,)
    x, y = (side[finite] - joined * side[finite].mean() for side in (x, y))
    figure = x @ y / np.sqrt((x @ x) * (y @ y))
    assert report.statistics[0].value == pytest.approx(figure, rel=1e-5)


def test_a_late_error_that_rounds_to_the_maximum_is_seen_while_the_sums_are_taken():
    expected = np.random.default_rng(0).integers(64, 128, 400_000) * 1.0
    actual = expected + np.arange(400_000) % 2 / 2
    expected[:2], actual[:2] = [2**-60, 64], [2**-10, 65]
    expected[390_000], actual[390_000] = -(2**-30), 1
    sides = (samples.cast(x, "bfloat16") for x in (actual, expected))
    assert reports(*sides, uc.Cosine(0)).max_abs_error_index == (390_000,)


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz"])
@pytest.mark.parametrize("rule", [uc.Exact(), uc.Close(0.2, 0.01), uc.Ulp(2)], ids=repr)
@pytest.mark.parametrize("reach", [3, 40])
def test_many_failures_in_eight_bits(name, rule, reach):
    rng = np.random.default_rng(reach)
    codes = rng.integers(0, 70, 30_000)
    moved = np.abs(codes + rng.integers(-reach, reach + 1, codes.size))
    signs = 128 * (rng.random(codes.size) < 0.5)
    flipped = np.where(rng.random(codes.size) < 0.01, 128 - signs, signs)
    sides = [
        samples.every_code(name)[x + y * (x > 0)] for x, y in ((moved, flipped), (codes, signs))
    ]
    assert_report_agrees(*sides, rule)


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz"])
@pytest.mark.parametrize(
    "rule", [uc.Exact(), uc.Close(0.2, 0.3), uc.Ulp(2), uc.Within(9)], ids=repr
)
@pytest.mark.parametrize("stuck", [0, 1.5, -0.25])
def test_eight_bits_that_are_stuck_at_one_value(name, rule, stuck):
    rng = np.random.default_rng(0)
    expected = np.maximum(rng.standard_normal(40_000), -1)
    actual = np.where(rng.random(expected.size) < 0.3, stuck, expected)
    actual[-3000::100] *= rng.uniform(-1.5, 1.5, 30)
    actual[-2950::100] -= 2.0**-8
    assert_report_agrees(samples.cast(actual, name), samples.cast(expected, name), rule)


@pytest.mark.parametrize("name", ["int8", "int32"])
def test_a_late_error_at_a_small_integer_raises_the_relative_maximum(name):
    expected = np.resize(np.array([0, 1, 2, -1, 50], name), 400_000)
    actual = expected + np.resize(np.array([9, 8, 9, 8, 9], name), expected.size)
    actual[390_001] += 1
    assert reports(actual, expected, uc.Within(1)).max_rel_error_index == (390_001,)
    assert reports(actual, expected, uc.Within(9)).max_rel_error_index == (390_001,)


@pytest.mark.parametrize("name", ["float32", "float64"])
def test_a_run_that_begins_amid_a_panel_ends_with_it(name):
    noise, expected = np.random.default_rng(0).standard_normal((2, 300, 2048)).astype(name)
    actual = expected + noise / 10
    figure = np.linalg.norm(np.float64(actual) - expected) / np.linalg.norm(np.float64(expected))
    report = reports(in_order(actual, (1, 0)), expected, uc.RelativeNorm(0.5))
    assert report.statistics[0].value == pytest.approx(figure, 1e-5)


INTEGERS = ["bool", *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]


def nearest_integers(values, name):
    low, high = (0, 1) if name == "bool" else (np.iinfo(name).min, np.iinfo(name).max)
    return np.array([min(max(x, low), high) for x in values], name)


@pytest.mark.parametrize("tested", INTEGERS)
@pytest.mark.parametrize("reference", INTEGERS)
def test_integers_of_two_types(tested, reference):
    chance = random.Random(tested + reference)
    values = [chance.randrange(-140, 270) for _ in range(9000)]
    expected = nearest_integers(values, reference)
    actual = nearest_integers([int(x) + chance.choice([-1, 0, 0, 1]) for x in expected], tested)
    rule = chance.choice([uc.Within(1), uc.Within(150), uc.Ulp(1), uc.Close(0.01, 1), uc.Exact()])
    assert_report_agrees(in_order(actual.reshape(90, 100), (1, 0)), expected.reshape(90, 100), rule)


@pytest.mark.parametrize("tested", INTEGERS)
@pytest.mark.parametrize("reference", INTEGERS)
def test_integers_that_share_only_their_low_bits_differ(tested, reference):
    for value in -1, 2**8 + 1, 2**16 + 1, 2**32 + 1, 2**64 - 1:
        expected = np.ones(9000, reference)
        expected[8000] = nearest_integers([value], reference)[0]
        actual = expected.astype(tested)
        differ = int(actual[8000]) != int(expected[8000])
        for rule in uc.Exact(), uc.Within(0.5), uc.Ulp(0):
            assert reports(actual, expected, rule).mismatches == differ
            assert reports(expected, actual, rule).mismatches == differ


def test_any_byte_but_zero_is_true():
    counts = np.resize(np.uint8([0, 1, 1]), 9000)
    counts[8000] = 2
    assert reports(counts.view(bool), counts != 0, uc.Exact()).passed
    assert reports(counts.view(bool), counts, uc.Exact()).mismatches == 1
