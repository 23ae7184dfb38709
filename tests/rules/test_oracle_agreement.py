"""Every verdict and figure, against the oracle, on every instruction set."""

import itertools

import numpy as np
import pytest

import oracle
import samples
import ulpcheck as uc
from agreement import (
    BLOCK,
    after_easy_blocks,
    assert_each_verdict_agrees,
    assert_report_agrees,
    assert_short_cuts_agree,
    reports,
)

MODES = ["strict", "flush", "band"]
INTERVAL_RULES = [
    *(uc.Ulp(n, underflow=mode) for n in (0.5, 1) for mode in MODES),
    uc.Ulp(0),
    uc.Ulp(2.5, lower=0.75),
    uc.Ulp(0, lower=3, underflow="band", equal_nan=False),
    uc.Ulp(2**24),
    uc.Ulp(np.inf),
]
DIFFERENCE_RULES = [
    uc.Exact(),
    uc.Exact(bitwise=True),
    uc.Exact(equal_nan=False),
    uc.Close(rtol=0.125, atol=2**-9),
    uc.Close(rtol=1, atol=0, equal_nan=False),
    uc.Close(rtol=np.inf, atol=0),
    uc.Within(1),
    uc.Within(np.inf),
]
ABS_ERROR_OPTIONS = [
    {},
    {"underflow": "flush", "normal_divisor": 2},
    {"underflow": "band", "lower_bound": 0.5},
    {"lower_bound": 3, "normal_divisor": 1.5},
]
RULES = INTERVAL_RULES + DIFFERENCE_RULES


def mixed_bounds(size):
    return np.random.default_rng(size).choice([0, 0.5, 1, 1, 2, 3.7, 1e6, 1e300, np.inf], size)


def assert_tensor_bounds_agree(actual, expected, dtype=None):
    bounds = mixed_bounds(actual.size)
    assert_each_verdict_agrees(actual, expected, uc.Within, bounds, dtype)
    for options in ABS_ERROR_OPTIONS:

        def make_rule(bounds, options=options):
            return uc.AbsError(bounds, **options)

        assert_each_verdict_agrees(actual, expected, make_rule, bounds, dtype)


@pytest.mark.parametrize("name", samples.NARROW)
class TestEveryPairOfNarrowCodes:
    @pytest.mark.parametrize("rule", RULES, ids=repr)
    def test_rule(self, name, rule):
        codes = samples.every_code(name)
        assert_each_verdict_agrees(*samples.all_pairs(codes, codes), rule)

    def test_tensor_bounds(self, name):
        codes = samples.every_code(name)
        assert_tensor_bounds_agree(*samples.all_pairs(codes, codes))


@pytest.mark.parametrize("name", ["int8", "uint8", "int4", "uint4", "int2", "uint2"])
@pytest.mark.parametrize("rule", [uc.Close(0.25, 1), uc.Within(1, wrap=256)], ids=repr)
def test_every_pair_of_narrow_integers(name, rule):
    values = np.arange(2 ** int(name[-1]), dtype=np.uint8).view(samples.dtype_of(name))
    assert_each_verdict_agrees(*samples.all_pairs(values, values), rule)


@pytest.mark.parametrize("name", ["float16", "bfloat16", *samples.NARROW])
def test_every_code_decodes_as_numpy_and_ml_dtypes_do(name):
    codes = samples.every_code(name)
    values = samples.cast(codes, "float64")
    assert reports(codes, values, uc.Exact()).passed
    assert reports(values, codes, uc.Exact()).passed
    assert reports(codes.view(f"u{codes.itemsize}"), values, uc.Exact(), dtype=name).passed
    assert reports(codes, values, uc.Exact(equal_nan=False)).mismatches == np.isnan(values).sum()
    nans = codes[np.isnan(values)].repeat(BLOCK)
    assert_short_cuts_agree(range(nans.size), nans, np.zeros(nans.size), uc.Within(np.inf))


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
class TestEvery16BitCode:
    @pytest.mark.parametrize("rule", [*INTERVAL_RULES[:3], uc.Close(2**-11, 0)], ids=repr)
    def test_at_the_edge_of_half_an_ulp(self, name, rule):
        codes = samples.every_code(name)
        values = samples.cast(codes, "float64")
        format, rng = oracle.FORMATS[name], np.random.default_rng(0)
        half = np.array([oracle.ulp(x, format) / 2 for x in np.nan_to_num(values).tolist()])
        with np.errstate(all="ignore"):
            midpoints = values + half * rng.choice([-1, -0.5, 1], codes.size)
            nudged = midpoints * (1 + rng.choice([-1, 0, 1], codes.size) * 2.0**-52)
        outcome = assert_each_verdict_agrees(codes, nudged, rule)
        assert 0 < len(outcome.failed) < codes.size

    @pytest.mark.parametrize("shift", [-2, -1, 1])
    @pytest.mark.parametrize("is_relative", [False, True])
    def test_against_its_neighbours(self, name, shift, is_relative):
        codes = samples.every_code(name)
        rule = uc.Close(0.75 * 2.0 ** -oracle.FORMATS[name][0], 1e-7) if is_relative else uc.Ulp(1)
        assert_each_verdict_agrees(codes, np.roll(codes, shift), rule)


@pytest.mark.parametrize(
    "name", ["float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2fnuz"]
)
class TestOneTypeOnBothSides:
    """A verdict alone is first sought in float32."""

    @pytest.mark.parametrize("rule", RULES, ids=repr)
    def test_edges(self, name, rule):
        values = samples.cast(samples.float_edges(name), name)
        assert_each_verdict_agrees(*samples.all_pairs(values, values), rule)

    def test_each_code_near_an_edge_against_its_neighbours(self, name):
        """Such pairs are passed by their codes alone, in pages of 4,096 bytes."""
        dtype, unit = np.dtype(samples.dtype_of(name)), 2.0 ** -oracle.FORMATS[name][0]
        unsigned = f"u{dtype.itemsize}"
        edges = samples.cast(samples.float_edges(name), name).view(unsigned)
        codes = np.unique([edges + np.array(by).astype(unsigned) for by in (-1, 0, 1)])
        steps = np.array([-2, -1, 1, 2]).astype(unsigned)
        actual, expected = (codes[:, None] + steps).ravel().view(dtype), codes.repeat(4).view(dtype)
        least = oracle.ulp(0, oracle.FORMATS[name])
        rules = [uc.Close(k * unit, j * least) for k in (0.99, 1) for j in (0, 0.6, 1)]
        for rule in *rules, uc.Ulp(1), uc.Ulp(1, lower=0.9), uc.Ulp(1, underflow="flush"):
            failed = np.isin(range(actual.size), oracle.compare(actual, expected, rule).failed)
            page = 4096 // dtype.itemsize
            # An easy page comes before each, so that the engine does not give the short cut up.
            ones = np.ones((actual.size, 2 * page), dtype)
            sides = [np.hstack([ones, x[:, None].repeat(page, 1)]) for x in (actual, expected)]
            marked = np.hstack([np.zeros(ones.shape, bool), failed[:, None].repeat(page, 1)])
            assert_short_cuts_agree(np.flatnonzero(marked), *sides, rule)

    def test_a_miss_by_one_rounding_of_float64(self, name):
        random = np.random.default_rng(0)
        values = samples.cast(samples.float_edges(name), name)
        pool = np.append(values, samples.cast(random.uniform(-9, 9, 50), name))
        pool = pool[np.isfinite(samples.cast(pool, "float64"))]
        for pair in random.choice(pool, (300, 2)):
            a, e = samples.cast(pair, "float64").tolist()
            if a == e or e == 0:
                continue
            less = abs(a - e) * (1 - 2**-50)
            for rule in (
                uc.Within(less),
                uc.Close(less / abs(e), 0),
                uc.Close(less / abs(e) / 2, less / 2),
            ):
                assert_short_cuts_agree(range(BLOCK), *pair[:, None].repeat(BLOCK, 1), rule)


def edge_pairs(name):
    storage = "float32" if name == "tfloat32" else name
    actual = samples.cast(samples.float_edges(name), storage)
    return samples.all_pairs(actual, samples.with_neighbours(samples.float_edges(name), 1))


@pytest.mark.parametrize("name", oracle.FORMATS)
class TestEdgesAgainstFloat64:
    @pytest.mark.parametrize("rule", RULES, ids=repr)
    def test_rule(self, name, rule):
        assert_each_verdict_agrees(*edge_pairs(name), rule, dtype=name)

    def test_tensor_bounds(self, name):
        assert_tensor_bounds_agree(*edge_pairs(name), dtype=name)

    @pytest.mark.parametrize("mode", MODES)
    def test_held_in_float64(self, name, mode):
        values = samples.float_edges(name)
        pairs = samples.all_pairs(values, values)
        assert_each_verdict_agrees(*pairs, uc.Ulp(1, underflow=mode), dtype=name)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float8_e5m2", "float8_e4m3fn"])
@pytest.mark.parametrize("n", [0, 2**-20, 0.5, 0.75, 1, 3])
def test_references_that_float32_rounds_across_a_limit(name, n):
    format = oracle.FORMATS[name]
    codes = samples.cast(np.append(samples.float_edges(name), 4 - 2.0 ** (1 - format[0])), name)
    values = samples.cast(codes, "float64")
    codes, values = codes[np.isfinite(values)], values[np.isfinite(values)]
    units = np.array([oracle.ulp(x, format) for x in values.tolist()])
    nudges = [sign * 2.0**-power for sign in (1, -1) for power in (24, 26, 40)]
    references = [
        (values + by * units) * (1 + nudge) for by in (-n, -n / 2, n / 2, n, 1) for nudge in nudges
    ]
    actual, expected = np.tile(codes, len(references)), np.concatenate(references)
    sizes = np.maximum(np.abs(expected), format.min_normal) * 2.0**-format.fraction_bits
    bounds = np.abs(np.tile(values, len(references)) - expected) / sizes * (1 - 2**-30)
    # The easy blocks must be easy in float32 too, or the engine stops trying it.
    actual, expected, bounds = (np.insert(x, 0, 1) for x in (actual, expected, bounds))
    for make_rule in lambda _: uc.Ulp(n), uc.AbsError:
        outcome = assert_each_verdict_agrees(actual, expected, make_rule, bounds)
        picked = after_easy_blocks(outcome.failed, outcome, actual.size)
        arguments = actual[picked], expected[picked], make_rule(bounds[picked])
        assert_short_cuts_agree(np.flatnonzero(np.isin(picked, outcome.failed)), *arguments)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float8_e5m2"])
@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_edges_against_float32(name, rule):
    actual, expected = edge_pairs(name)
    assert_each_verdict_agrees(actual, samples.cast(expected, "float32"), rule)


@pytest.mark.parametrize("name", ["float32", "float64"])
@pytest.mark.parametrize("rule", [uc.Ulp(1), uc.Ulp(2, lower=1), uc.Close(2**-23, 0)], ids=repr)
def test_neighbours_in_every_binade(name, rule):
    limits = np.finfo(name)
    powers = np.ldexp(1.0, np.arange(limits.minexp - limits.nmant, limits.maxexp)).astype(name)
    actual = samples.with_neighbours(powers, 2)
    assert_each_verdict_agrees(actual, np.tile(powers, 5), rule)
    assert_each_verdict_agrees(-np.tile(powers, 5), -actual, rule)


@pytest.mark.parametrize(
    ("actual", "expected"), list(itertools.product(samples.ALL_TYPES, repeat=2))
)
def test_every_pair_of_types(actual, expected):
    pairs = samples.all_pairs(samples.edges(actual), samples.edges(expected))
    picked = np.random.default_rng(0).permutation(pairs[0].size)[:300]
    for rule in uc.Exact(), uc.Close(rtol=0.1, atol=1.1), uc.Ulp(1.5):
        assert_report_agrees(pairs[0][picked], pairs[1][picked], rule)


WIDE = ["int64", "uint64"]


@pytest.mark.parametrize(("actual", "expected"), list(itertools.product(WIDE, [*WIDE, "int8"])))
@pytest.mark.parametrize(
    "rule",
    [
        *(uc.Within(bound) for bound in (0, 0.9, 1, 2.0**53, 2.0**63, 2.0**64)),
        *(uc.Within(3, wrap=period) for period in (1, 7, 256, 2**53 + 1, 2**64, 2**70)),
        uc.Close(rtol=2**-53, atol=0),
        uc.Close(rtol=1, atol=0),
        uc.Ulp(1, lower=3),
    ],
    ids=repr,
)
def test_wide_integers_are_exact(actual, expected, rule):
    pairs = samples.all_pairs(samples.edges(actual), samples.edges(expected))
    assert_each_verdict_agrees(*pairs, rule)


@pytest.mark.parametrize("integer", WIDE)
@pytest.mark.parametrize("floating", ["float32", "float64"])
@pytest.mark.parametrize("rule", [uc.Exact(), uc.Within(1), uc.Ulp(0), uc.Ulp(1)], ids=repr)
def test_wide_integers_against_floats(integer, floating, rule):
    integers = samples.edges(integer)
    others = [0.5, -0.5, 0.25, 1e-30, -1e-30, 1.5, 2.0**119, 2.0**121, np.inf, np.nan]
    floats = np.concatenate([integers.astype(floating), np.array(others, floating)])
    assert_each_verdict_agrees(*samples.all_pairs(integers, floats), rule)
    assert_each_verdict_agrees(*samples.all_pairs(floats, integers), rule)


@pytest.mark.parametrize("integer", [2**53 + 1, 2**53 + 3, 2**54 + 2, -(2**53) - 1, 2**63 - 513])
@pytest.mark.parametrize("fraction", [1e-30, -1e-30, 0.5, -0.5, 1.5, 2.5 + 2**-40])
def test_the_difference_of_an_integer_and_a_float_is_rounded_once(integer, fraction):
    assert_report_agrees(np.array([integer]), np.array([fraction]), uc.Exact())


@pytest.mark.parametrize("name", oracle.PARTS)
class TestComplex:
    @pytest.mark.parametrize("rule", RULES, ids=repr)
    def test_rule(self, name, rule):
        pairs = samples.all_pairs(samples.edges(name), samples.edges(name))
        assert_each_verdict_agrees(*pairs, rule)

    def test_tensor_bounds(self, name):
        assert_tensor_bounds_agree(*samples.all_pairs(samples.edges(name), samples.edges(name)))


@pytest.mark.parametrize("scale", [2.0**-1074, 2.0**-600, 1, 2.0**600, 2.0**1021])
def test_the_modulus_neither_overflows_nor_vanishes(scale):
    actual = np.array([complex(3 * scale, 4 * scale)])
    assert reports(actual, 0, uc.Within(5 * scale)).passed
    assert reports(actual, 0, uc.Within(np.nextafter(5 * scale, 0))).max_abs_error == 5 * scale
    assert not reports(actual, 0, uc.Within(np.nextafter(5 * scale, 0))).passed


def test_a_reference_whose_modulus_overflows_does_not_allow_everything():
    assert not reports(np.array([1e308 + 1e308j]), np.array([1.5e308 + 1.5e308j]), uc.Close())


@pytest.mark.parametrize(
    "name", ["float64", "float32", "float16", "bfloat16", "float8_e4m3fn", "int64", "complex64"]
)
@pytest.mark.parametrize("size", [2 * BLOCK, 2 * BLOCK + 67])
def test_a_mismatch_at_every_position_of_a_block_and_its_tail(name, size):
    expected = samples.cast(np.ones(size), name)
    actual = expected.copy()
    actual[0] = expected[0] = 0
    for position in range(1, size):
        actual[position] = 3
        report = reports(actual, expected, uc.Ulp(1))
        assert (report.mismatches, report.first.index) == (1, (position,))
        assert_short_cuts_agree([position], actual, expected, uc.Ulp(1))
        actual[position] = 1


@pytest.mark.parametrize("rule", [uc.Within(1), uc.Close(0.5, 0), uc.Ulp(2**22)], ids=repr)
def test_an_error_at_the_limit_passes_among_dense_failures(rule):
    actual = np.full(4 * BLOCK, 4, np.float32)
    actual[:BLOCK], actual[-9] = 9, 3
    assert_report_agrees(actual, np.full(actual.size, 2.0), rule)


@pytest.mark.parametrize("size", [*range(1, 70), BLOCK - 1, BLOCK + 1])
def test_nothing_past_the_end_is_judged(size):
    actual, expected = np.ones(2 * BLOCK, np.float32), np.ones(2 * BLOCK)
    actual[size:] = np.nan
    report = reports(actual[:size], expected[:size], uc.Exact())
    assert (report.passed, report.checked) == (True, size)


@pytest.mark.parametrize("figure", range(3), ids=["absolute", "relative", "ulp"])
@pytest.mark.parametrize("scale", [2.0**-1040, 2.0**-1000, 1, 2.0**900])
def test_a_barely_larger_error_in_a_later_block_is_the_maximum(figure, scale):
    rng = np.random.default_rng(figure)
    for _ in range(30):
        # Errors as large as the values can be told apart in their last bit.
        expected = np.full(3, rng.uniform(1.2, 1.8)) * scale
        actual = samples.with_neighbours(expected[:1] * rng.uniform(2.1, 3.9), 1)[[2, 0, 1]]
        if figure == 0:  # This one holds the other two records.
            actual[0], expected[0] = expected[0] / 4, expected[0] / 1024
        elif figure == 1:
            actual[0], expected[0] = 1e300, 0
        else:
            actual[0], expected[0] = 4 * actual[0] * 0.99 * 1.1 / expected[0] * scale, 4 * scale
        outcome = oracle.compare(actual, expected, uc.Within(np.inf))
        report = reports(actual.repeat(BLOCK), expected.repeat(BLOCK), uc.Within(np.inf))
        assert (report.max_abs_error, report.max_rel_error, report.max_ulp_error) == outcome.figures


def assert_runs_agree(actual, expected, rule):
    """Before each pair come enough easy blocks for every fast path to be in use again."""
    actual, expected = (np.insert(x, range(x.size), 1) for x in (actual, expected))
    outcome = oracle.compare(actual, expected, rule)
    lengths = np.tile([10 * BLOCK, BLOCK], actual.size // 2)
    sides = actual.repeat(lengths), expected.repeat(lengths)
    failed = np.flatnonzero(np.isin(range(actual.size), outcome.failed).repeat(lengths))
    report = reports(*sides, rule)
    assert report.mismatches == failed.size
    assert (report.max_abs_error, report.max_rel_error, report.max_ulp_error) == outcome.figures
    assert_short_cuts_agree(failed, *sides, rule)


@pytest.mark.parametrize("name", ["float32", "float16", "bfloat16", "float8_e4m3fn"])
@pytest.mark.parametrize("reference", ["the same", "float32", "float64"])
def test_the_maxima_hold_where_a_report_is_sought_in_float32(name, reference):
    """Errors here tie, or nearly, with those of earlier blocks."""
    random, format = np.random.default_rng(0), oracle.FORMATS[name]
    least = oracle.ulp(0, format)
    for _ in range(80):
        values = random.choice([0, least, format.min_normal, 1, 1.25, 2], 2)[[0, 0, 0, 1, 1, 0]]
        units = np.array([oracle.ulp(x, format) for x in values])
        errors = random.choice([-0.5, 0.3, 1, -1, 2]) * units
        nudges = random.choice([0, 0, 2**-40, 2**-24, 2**-23, 2**-21, 2**-12, 1], 6)
        wide = values + errors * (1 + nudges * random.choice([-1, 1], 6))
        if random.random() < 0.2:  # Such a difference is rounded in float32.
            wide = -values * nudges
        actual = samples.cast(values, name)
        expected = samples.cast(wide, name if reference == "the same" else reference)
        for rule in uc.Ulp(1), uc.Ulp(2**30), uc.Within(abs(errors[0])), uc.Within(9):
            assert_runs_agree(actual, expected, rule)


@pytest.mark.parametrize(
    ("actual", "expected", "rule"),
    [
        # The two references round to one float32.
        (np.float16([1, 1]), [1 + 2**-11 + 2**-26, 1 + 2**-11 + 2**-25], uc.Ulp(9)),
        # The second rounds into the next binade.
        (np.float16([4, 2 + 2**-9]), [4 + 1.5 * 2**-8, 2 - 2**-40], uc.Ulp(9)),
        # Both errors round to 1.
        (np.float32([1, 1]), np.float32([2**-60, -(2**-30)]), uc.Within(9)),
        # So does the limit.
        (np.float32([1, 1 + 2**-23]), np.float32([1, 1]), uc.Ulp(1 - 2**-28)),
    ],
)
def test_the_maxima_hold_where_float32_would_hide_a_difference(actual, expected, rule):
    assert_runs_agree(actual, np.asarray(expected), rule)


def test_the_oracle_and_ml_dtypes_agree_on_the_precision_table():
    for name in samples.FLOATS:
        limits = samples.ml_dtypes.finfo(samples.dtype_of(name))
        facts = limits.nmant, float(limits.smallest_normal), float(limits.max)
        assert oracle.FORMATS[name][:3] == facts
