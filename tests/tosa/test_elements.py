"""Every mode against Arm's library, one element at a time, on edge values."""

import warnings

import ml_dtypes
import numpy as np
import pytest

import arm_verifier
import oracle
import samples
import ulpcheck as uc
from agreement import BLOCK, on_every_isa
from arm_verifier import call, settings_for
from layouts import before_a_guard_page

pytestmark = pytest.mark.skipif(not arm_verifier.is_installed(), reason="needs tosa-tools")

WIDE_AND_FP8 = arm_verifier.FLOATS[:5]
ODD_BOUNDS = [0, -0.0, -1, -np.inf, np.inf, np.nan, 1e-320, 1e-40, 1e30, 1e300]
PLAIN_BOUNDS = [2.0**-20, 0.01, 0.5, 1, 1, 2, 3.7, 100, 65500]

# The mode, its options, and whether it takes bounds.
MODES = [
    ("EXACT", {}, False),
    ("ULP", {}, False),
    ("ULP", {"ulp": 0.5}, False),
    ("ULP", {"ulp": 3, "ulp_lower": 0}, False),
    ("ULP", {"ulp": 1e30}, False),
    ("ABS_ERROR", {}, True),
    ("ABS_ERROR", {"lower_bound": 0.5, "normal_divisor": 2}, True),
    ("ABS_ERROR", {"base_bound": 2, "max_compare": 1e-3}, True),
    ("ABS_ERROR", {"bound_as_magnitude": True, "base_bound": 3, "normal_divisor": 2}, True),
    ("ABS_ERROR", {"bound_as_magnitude": True, "lower_bound": 1}, True),
    ("PRECOMPUTED", {}, True),
    ("FROM_BLOCK", {}, True),
    ("MAX_RELATIVE", {"max": 1, "scale": 0.006, "ulp_bound": 20}, False),
    ("MAX_RELATIVE", {"max": 0, "scale": 0, "ulp_bound": 2}, False),
    ("REDUCE_PRODUCT", {"n": 0}, False),
    ("REDUCE_PRODUCT", {"n": 7}, False),
    ("REDUCE_PRODUCT", {"n": 1}, True),
    ("REDUCE_PRODUCT", {"n": 7}, True),
    ("REDUCE_PRODUCT", {"n": 2000}, True),
    ("DOT_PRODUCT", {"s": 0, "ksb": 1, "variance_error_bound": 1e9}, True),
    ("DOT_PRODUCT", {"s": 3, "ksb": 9, "abs_bound": 2.9, "variance_error_bound": 1e9}, True),
    ("FP_SPECIAL", {}, True),
]


def ours(settings, actual, reference, bounds):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", uc.WeakCheckWarning)
        return uc.tosa.verify(actual, reference, settings, bounds, threads=1)


def assert_same_verdicts(settings, actual, reference, bounds, library):
    def pick(chosen):
        return actual[chosen], reference[chosen], None if bounds is None else bounds[chosen]

    singles = [pick(slice(i, i + 1)) for i in range(actual.size)]
    passes = np.array([call(settings, *single) for single in singles])
    differing = [
        x
        for x, passed in zip(singles, passes, strict=True)
        if call(settings, *x, library) != passed
    ]
    assert differing == []
    assert 0 < passes.sum() < passes.size

    # Then all together, with each failure alone in a block once the screen is at its loosest.
    everything, failed = np.arange(actual.size), np.flatnonzero(~passes)
    chosen = np.concatenate(
        [np.resize(everything, -(-actual.size // BLOCK) * BLOCK), failed.repeat(BLOCK)]
    )
    arguments = pick(chosen)
    assert on_every_isa(lambda: ours(settings, *arguments)).mismatches == (~passes[chosen]).sum()


def edge_cases(name, settings, takes_bounds):
    """Results at and next to the ends of what the mode allows, and at the format's own edges."""
    rng, count = np.random.default_rng(0), 700
    edges = samples.float_edges(name)
    reference = rng.choice(np.concatenate([edges, rng.standard_normal(edges.size)]), count)
    bounds = None
    if takes_bounds:
        top = oracle.FORMATS[name].max
        near_overflow = top + oracle.ulp(top, oracle.FORMATS[name]) * np.arange(-6, 2) / 2
        bounds = rng.choice([*ODD_BOUNDS, *PLAIN_BOUNDS * 3, *near_overflow], count)

    def allowed(i):
        nan = samples.cast([np.nan if name in WIDE_AND_FP8 else 99], name)
        found = ours(
            settings, nan, reference[i : i + 1], None if bounds is None else bounds[i : i + 1]
        )
        return found.first.allowed if found.first else 0

    with np.errstate(all="ignore"):
        ends = reference + np.array(list(map(allowed, range(count)))) * rng.choice([-1, 1], count)
    codes = samples.cast(ends, name).view(f"u{samples.dtype_of(name).itemsize}")
    codes = (codes + rng.integers(-1, 2, count)) % 2 ** ml_dtypes.finfo(samples.dtype_of(name)).bits
    near = codes.astype(f"u{samples.dtype_of(name).itemsize}").view(samples.dtype_of(name))
    others = [samples.cast(values, name) for values in (reference, rng.choice(edges, count))]
    return (
        np.concatenate([near, *others]),
        np.tile(reference, 3),
        None if bounds is None else np.tile(bounds, 3),
    )


@pytest.mark.parametrize(
    ("name", "mode", "info", "takes_bounds"),
    [
        (name, *mode)
        for name in arm_verifier.FLOATS
        for mode in MODES
        if name in WIDE_AND_FP8 or mode[0] in ("EXACT", "ULP")
    ],
    ids=str,
)
def test_floats(name, mode, info, takes_bounds, our_library):
    settings = settings_for(name, mode, **info)
    if name not in WIDE_AND_FP8 and info == {"ulp": 1e30}:
        settings["ulp_info"]["ulp"] = 1.5  # So large a bound would leave nothing to fail.
    assert_same_verdicts(settings, *edge_cases(name, settings, takes_bounds), our_library)


@pytest.mark.parametrize("name", WIDE_AND_FP8)
def test_where_a_dot_product_overflows(name, our_library):
    format = oracle.FORMATS[name]
    tie = format.max + oracle.ulp(format.max, format) / 2
    ties = np.array([tie, tie - oracle.ulp(tie, oracle.FORMATS["float32"]) / 2])
    bounds = samples.with_neighbours(ties / (1 + 2.0**-format.fraction_bits), 3)
    bounds = np.concatenate([bounds, -bounds, [np.nan, 1]])
    actual = samples.cast(np.full(bounds.size, np.nan), name)
    settings = settings_for(name, "DOT_PRODUCT", s=0, ksb=1)
    assert_same_verdicts(settings, actual, np.ones(bounds.size), bounds, our_library)


@pytest.mark.parametrize("name", WIDE_AND_FP8)
def test_a_dot_product_reads_nothing_beyond_its_tensors(name, our_library):
    ones = np.ones(8 * BLOCK)
    tensors = map(before_a_guard_page, (samples.cast(ones, name), ones, ones))
    assert call(settings_for(name, "DOT_PRODUCT", s=0, ksb=10), *tensors, our_library)


@pytest.mark.parametrize("name", WIDE_AND_FP8[:3])
@pytest.mark.parametrize("s", [0, 3, 5])
def test_the_variance_and_bias_of_a_dot_product(name, s):
    rng = np.random.default_rng(s)
    settings = settings_for(name, "DOT_PRODUCT", s=s, ksb=10)
    reference, bounds = rng.uniform(-1, 1, 1500), np.full(1500, 8.0)
    unit = 4 * 2.0 ** -oracle.FORMATS[name].fraction_bits
    found = set()
    for spread in np.linspace(0, 8, 17):
        for bias in np.linspace(0, 0.6, 7):
            actual = samples.cast(
                reference + unit * (rng.uniform(-spread, spread, 1500) + bias), name
            )
            report = on_every_isa(lambda: ours(settings, actual, reference, bounds))  # noqa: B023
            assert report.passed == call(settings, actual, reference, bounds)
            found |= {test.name for test in report.statistics if not test.passed}
    assert found == ({"variance", "bias"} if s else {"variance"})


@pytest.mark.parametrize("data_type", ["MXINT8", "FP8UE8M0"])
def test_every_code_of_the_types_for_blocks(data_type, our_library):
    codes = np.arange(256, dtype=np.uint8)
    values = codes.view(np.int8) / 64
    if data_type == "FP8UE8M0":
        values = samples.cast(codes.view(ml_dtypes.float8_e8m0fnu), "float64")
    reference = np.concatenate([values, np.roll(values, 1), values * 1.001, np.full(256, np.nan)])
    settings = settings_for(data_type, "EXACT")
    assert_same_verdicts(settings, np.tile(codes, 4), reference, None, our_library)


@pytest.mark.parametrize("data_type", ["INT4", "INT8", "INT16", "INT32", "INT48", "INT64", "SHAPE"])
def test_exact_integers(data_type, our_library):
    edges = samples.edges(arm_verifier.TYPES[data_type][0])
    pairs = np.tile(edges, 2), np.concatenate([edges, np.roll(edges, 1)])
    assert_same_verdicts(settings_for(data_type, "EXACT"), *pairs, None, our_library)


def test_the_entry_point_compares_the_bytes_of_booleans(our_library):
    for pair in (1, 1), (0, 1), (1, 2):
        sides = [np.uint8([byte]).view(bool) for byte in pair]
        settings = settings_for("BOOL", "EXACT")
        assert (
            call(settings, *sides, library=our_library)
            == call(settings, *sides)
            == (pair == (1, 1))
        )


@pytest.mark.parametrize(
    ("name", "unsigned"),
    [("int8", False), ("int8", True), ("int16", False), ("int16", True), ("int32", False)],
)
def test_rescale_inexact(name, unsigned, our_library):
    columns = np.random.default_rng(0).choice(samples.edges(name), (3, 900))
    columns[0, :200] = columns[1, :200]
    settings = settings_for(name, "RESCALE_INEXACT", unsigned_data=unsigned)
    assert_same_verdicts(settings, *columns, our_library)


@pytest.mark.parametrize(("mode", "info", "takes_bounds"), MODES, ids=str)
@pytest.mark.parametrize("shape", [(0,), (2, 0), ()])
def test_empty_tensors_and_scalars(mode, info, takes_bounds, shape, our_library):
    arguments = np.ones(shape, np.float32), np.ones(shape), np.ones(shape) if takes_bounds else None
    settings = settings_for("FP32", mode, **info)
    assert call(settings, *arguments, our_library) == call(settings, *arguments)
