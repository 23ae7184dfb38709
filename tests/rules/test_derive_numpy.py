"""uc.derive.function with NumPy."""

import functools

import ml_dtypes
import numpy as np
import pytest

import ulpcheck as uc

derive = uc.derive.function
WEIGHT = np.random.default_rng(1).standard_normal((40, 40)).astype(np.float16)


def normal(dtype):
    return np.random.default_rng(0).standard_normal((64, 40)).astype(dtype)


def softmax(x, axis=-1):
    x = np.asarray(x)
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis=axis, keepdims=True)


def in_loops(x):
    out = np.zeros((len(x), 38), np.float32)
    for row, values in enumerate(x):
        for tap in range(3):
            out[row] += values[tap : tap + 38] * (tap + 0.1)
    x[:] = 0
    return out.astype(x.dtype)


def scattered(x):
    out = np.zeros_like(x, shape=(5, 40))
    np.add.at(out, np.arange(64) % 5, x)
    return out


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    "reference",
    [
        softmax,
        functools.partial(softmax, axis=1),
        lambda x: softmax(x @ x.T / 6.3) @ x,
        lambda x: (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5),
        lambda x: np.tensordot(np.where(x > 0, x, np.expm1(x)), WEIGHT, 1),
        lambda x: np.average(x, 1, np.abs(x[0])) + np.median(x, 1),
        lambda x: np.einsum("ij,kj->ik", x[:, None, :2].squeeze(1), x[:, :2]),
        lambda x: np.concatenate(
            [x.T.reshape(-1)[:64], np.linalg.norm(x, axis=1), np.diff(x).std(1)]
        ),
        lambda x: np.take_along_axis(np.tanh(x) ** 3, np.argsort(x, kind="stable"), 1),
        lambda x: np.percentile(x, [30, 99.5], 1) + np.quantile(abs(x), 0.9, keepdims=True),
        lambda x: np.interp(x, np.int8([-2, -2, 0, 1, 1]), np.arange(5) ** 2 + 1).astype(x.dtype),
        lambda x: np.percentile(np.concatenate([x, x[:37] / 3]), 30, 0, method="linear"),
        lambda x: np.polyval([0.25, 0.5, 1], x) * np.heaviside(x, 0.5),
        lambda x: np.nanmean(np.where(x > 0, x, np.nan), 1).astype(x.dtype),
        lambda x: np.take(x[0], np.digitize(x, [-1, 0, 1]) + np.searchsorted([0.5, 2], x)) / 3,
    ],
)
def test_a_reference_passes_its_own_rule_and_fails_when_scaled(reference, dtype):
    x = normal(dtype)
    expected, rule = derive(reference, x)
    uc.check(expected, reference(np.float64(x)), uc.Close(1e-12, 1e-14))
    uc.check(reference(x), expected, rule)
    assert not uc.compare(reference(x) * dtype(1 + 200 * np.finfo(dtype).eps), expected, rule)


@pytest.mark.parametrize(
    "reference", [in_loops, scattered, lambda x: x.cumsum(), lambda x: (1 + x / 9).prod(1)]
)
def test_loops_and_writes(reference):
    x = normal(np.float32)
    expected, rule = derive(reference, x)
    uc.check(x, normal(np.float32), uc.Exact())
    uc.check(reference(x.copy()), expected, rule)
    assert not uc.compare(reference(np.float32(np.float16(x))), expected, rule)


def test_integers_and_bfloat16_go_in_and_several_outputs_come_out():
    def reference(codes, scales, shift):
        values = codes.astype(np.float32) * scales + shift
        return values, values.argmax(1), values.sum()

    codes, scales = np.int8(normal(np.float32) * 30), normal(ml_dtypes.bfloat16)
    expected, rules = derive(reference, codes, scales, 0.1, compute="float32")
    found = reference(codes, np.float32(scales), 0.1)
    uc.check_all(found, expected, rules)
    assert (
        uc.compare_all((found[0], found[1][::-1], found[2]), expected, rules).first_failure == "1"
    )


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (lambda x: np.linalg.inv(x[:40]), "numpy.inv"),
        (lambda x: np.fft.fft(x), "numpy.fft"),
        (lambda x: np.float32(x), "plain NumPy array"),
        (lambda x: WEIGHT.copy().__setitem__(0, x[0]), "plain NumPy array"),
        (lambda x: x * 1j, "complex"),
        (lambda x: np.quantile(x, 0.5, method="lower"), "quantile with method=.lower"),
        (lambda x: np.interp(x, [0, 1], [0, 1], period=2), "interp with these arguments"),
        (lambda x: x + np.finfo(x.dtype).eps, "name the format"),
    ],
)
def test_what_it_cannot_follow_is_an_error(reference, words):
    with pytest.raises(NotImplementedError, match=words):
        derive(reference, normal(np.float32))


def test_numpys_sums_down_a_column_are_kept_in_float16():
    x = abs(normal(np.float16))
    assert "accumulate='float16'" in str(uc.compare(x.sum(0), *derive(lambda x: x.sum(0), x)))
    uc.check(x.sum(0), *derive(lambda x: x.sum(0), x, accumulate="float16"))


def test_the_inputs_must_include_an_array():
    with pytest.raises(TypeError, match="no input is a tensor"):
        derive(softmax, [1.0, 2.0])


def test_a_wider_tensor_than_the_stated_output_is_a_weak_pass():
    x = normal(np.float32)
    derived = derive(softmax, x, output="bfloat16")
    with pytest.warns(uc.WeakCheckWarning, match="output='float32'"):
        uc.check(softmax(x), *derived)
    uc.check(np.float32(softmax(x).astype(ml_dtypes.bfloat16)), *derived, dtype="bfloat16")


def test_files_and_threads_give_the_same_statistics(tmp_path):
    x = np.random.default_rng(0).standard_normal((1500, 1001), np.float32)
    expected, rule = derive(np.tanh, x)
    result = np.tanh(x)
    result[1400] *= np.float32(1 + 2e-6)
    np.save(tmp_path / "result.npy", np.asfortranarray(result))
    report = uc.compare(result, expected, rule, threads=1)
    assert report.statistics[1].where == "[1400, :]"
    assert uc.compare(result, expected, rule, threads=2) == report
    assert (
        uc.compare(tmp_path / "result.npy", expected, rule).statistics[1:] == report.statistics[1:]
    )


LONG = 8192
LINES = {
    "a wave": lambda x: np.sin(np.arange(LONG) * 2 * np.pi / LONG) + x / 10,
    "terms too small to count": lambda x: np.square(x / np.arange(1, LONG + 1)),
    "short squares": lambda x: np.square(x.astype(ml_dtypes.bfloat16).astype(float)),
    "heavy tails": lambda x: np.exp(6 * x),
}


@pytest.mark.parametrize("kind", LINES)
@pytest.mark.parametrize("axis", [0, 1])
def test_a_plain_loop_passes_however_its_partial_sums_grow(kind, axis):
    x = LINES[kind](np.random.default_rng(2).standard_normal((96, LONG))).astype(np.float32)
    x = x if axis else x.T
    in_order = x.cumsum(axis).take(-1, axis)
    uc.check(in_order, *derive(lambda x: x.sum(axis), x))
    uc.check(in_order / LONG, *derive(lambda x: np.mean(x, axis=axis), x))


def test_one_line_that_a_loop_sums_badly_does_not_loosen_the_others():
    x = np.random.default_rng(3).random((64, LONG), np.float32)
    x[0, 0] = 2**24  # A loop then loses each of its other terms.
    expected, rule = derive(lambda x: x.sum(-1), x)
    in_order = x.cumsum(-1)[:, -1]
    uc.check(in_order, expected, rule)
    in_order[1:] *= 1 + 4e-6
    assert not uc.compare(in_order, expected, rule)


def test_the_rounding_of_the_output_does_not_hide_a_bias_of_one_ulp():
    def norm(x, lost=0):
        return x / np.sqrt((x * x).sum(-1, keepdims=True) / (x.shape[-1] - lost))

    x = np.random.default_rng(4).standard_normal((128, 700)).astype(np.float16)
    expected, rule = derive(norm, x)
    uc.check(norm(x), expected, rule)
    assert not uc.compare(norm(x.astype(float), lost=1).astype(np.float16), expected, rule)


@pytest.mark.parametrize("offset", [0, 0.5, 1, 2])
def test_results_beside_a_tie_may_all_round_the_wrong_way_by_chance(offset):
    ties = 1 + (2 * np.arange(512) + 1) * 2.0**-11
    x = (np.tile(ties, (64, 1)) / 3).astype(np.float32) + np.float32(offset * 2.0**-25)
    uc.check((x * 3).astype(np.float16), *derive(lambda x: x * 3, x))


@pytest.mark.parametrize("spread", [0, 1e-6, 1e-4, 1e-3, 1e-2])
def test_only_terms_that_are_equal_on_the_grid_of_the_sum_are_taken_to_drift(spread):
    x = (1.1 + spread * np.random.default_rng(5).standard_normal((32, LONG))).astype(np.float32)
    expected, rule = derive(lambda x: x.sum(-1), x)
    uc.check(x.cumsum(-1)[:, -1], expected, rule)
    uc.check(x.reshape(32, -1, 4).cumsum(1)[:, -1].sum(-1), expected, rule)
    assert uc.compare(np.float32(expected * (1 + 3e-5)), expected, rule).passed == (spread < 0.01)
