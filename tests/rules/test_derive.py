"""uc.derive."""

import ml_dtypes
import numpy as np
import pytest

import ulpcheck as uc


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


@pytest.mark.parametrize("inner", [8, 100, 4096])
@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, np.float16])
def test_correct_products_pass_and_faults_fail(inner, dtype):
    pytest.importorskip("torch")
    from products import DATA, INDEPENDENT, verdicts

    for data in DATA:
        for name, is_correct, passed in verdicts(data, dtype, inner, seed=7):
            assert passed == is_correct or (passed and data not in INDEPENDENT), (data, name)


@pytest.mark.parametrize(
    "shapes",
    [
        [(9,), (9,)],
        [(9,), (2, 9, 4)],
        [(3, 1, 5, 9), (2, 9, 4)],
        [(5, 9), (9,)],
        [(2, 0), (0, 3)],
        [(0, 4), (4, 3)],
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_shapes_of_matmul(shapes, dtype):
    a, b = (normal(*shape, dtype=dtype) for shape in shapes)
    bias = normal(*(a @ b).shape[-1:], dtype=dtype)
    expected, rule = uc.derive.matmul(a, b, bias)
    assert (expected.dtype, expected.shape) == (np.float64, (a @ b).shape)
    assert uc.compare(a @ b + bias, expected, rule)
    assert not expected.size or not uc.compare(a @ b, expected, rule)


def test_the_formats_can_be_named():
    a, b = normal(20, 300, dtype=np.float16), normal(300, 20, dtype=np.float16)
    in_half = np.add.accumulate(a[:, :, None] * b, axis=1)[:, -1]
    assert not uc.compare(in_half, *uc.derive.matmul(a, b))
    assert uc.compare(in_half, *uc.derive.matmul(a, b, accumulate="float16"))
    wide = np.float32(a) @ np.float32(b)
    assert uc.compare(wide, *uc.derive.matmul(a, b, output=np.float32))
    assert not uc.compare(np.float16(wide), *uc.derive.matmul(a, b, output=np.float32))
    assert uc.compare(np.float32(np.float16(wide)), *uc.derive.matmul(a, b))


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2), ()])
@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("name", ["sum", "mean"])
def test_sums_and_means(axis, keepdims, name):
    for x in normal(7, 9, 11), np.full((300, 2, 40), 0.1, np.float32):
        expected, rule = getattr(uc.derive, name)(x, axis, keepdims=keepdims)
        assert uc.compare(getattr(np, name)(x, axis, keepdims=keepdims), expected, rule)
        assert not uc.compare(getattr(np, name)(x * 1.01, axis, keepdims=keepdims), expected, rule)


@pytest.mark.parametrize(
    "options",
    [{}, {"stride": (2, 1), "padding": (1, 2)}, {"dilation": 2, "padding": "same"}, {"groups": 2}],
)
def test_convolutions_against_torch(options):
    torch = pytest.importorskip("torch")
    convolve = torch.nn.functional.conv2d
    x, weight, bias = map(
        torch.from_numpy,
        [normal(2, 8, 13, 11), normal(6, 8 // options.get("groups", 1), 3, 5), normal(6)],
    )
    expected, rule = uc.derive.conv2d(x, weight, bias, **options)
    uc.check(
        expected, convolve(x.double(), weight.double(), bias.double(), **options), uc.Within(1e-12)
    )
    uc.check(convolve(x, weight, bias, **options), expected, rule)
    assert not uc.compare(convolve(x.half().float(), weight, bias, **options), expected, rule)


def test_special_values_must_match_and_spoil_nothing_else():
    a, b = normal(4, 9), normal(9, 4)
    a[0, 0], a[1, 0], a[2] = np.inf, np.nan, 0
    expected, rule = uc.derive.matmul(a, b)
    with np.errstate(invalid="ignore"):
        product = a @ b
    assert uc.compare(product, expected, rule)
    for row in range(4):
        assert not uc.compare(
            np.where(np.arange(4)[:, None] == row, np.float32(1e-30), product), expected, rule
        )


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: uc.derive.matmul(x, x), ValueError, "cannot be multiplied"),
        (lambda x: uc.derive.matmul(x, x.T, x), ValueError, "bias has shape"),
        (lambda x: uc.derive.matmul([[1]], [[1]]), TypeError, "a is int64"),
        (lambda x: uc.derive.sum(x, accumulate="int8"), ValueError, "accumulate must be a real"),
        (lambda x: uc.derive.sum(x, output="half"), ValueError, "output must be one of"),
        (lambda x: uc.derive.sum(x, (0, -2)), ValueError, "different axes"),
        (lambda x: uc.derive.mean(x[:0]), ValueError, "nothing to take the mean of"),
        (lambda x: uc.derive.conv2d(x, x), ValueError, "they must be"),
        (
            lambda x: uc.derive.conv2d(x[None, None], x.T[None, None]),
            ValueError,
            "more than the padded",
        ),
        (lambda x: uc.derive.conv2d(x[None, None], x[None, None], stride=0), ValueError, "stride"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call(normal(2, 3))


def on_tensor_cores(a, b, fraction_bits, group):
    """Exact products, each cut toward zero beside the largest of its group, and the sum cut too."""

    def cut(values, largest, bits):
        grid = np.ldexp(1.0, np.frexp(largest)[1] - 1 - bits)
        return np.trunc(values / grid) * grid

    total = np.zeros((len(a), 1, b.shape[1]))
    for start in range(0, len(b), group):
        products = np.float64(a[:, start : start + group, None]) * np.float64(b[start:][:group])
        terms = np.concatenate([total, products], axis=1)
        total = cut(terms, np.abs(terms).max(1, keepdims=True), fraction_bits).sum(1, keepdims=True)
        total = cut(total, total, 23)
    return np.float32(total[:, 0])


@pytest.mark.parametrize(("fraction_bits", "group"), [(23, 1), (23, 4), (24, 8), (25, 16)])
@pytest.mark.parametrize("inner", [4, 256, 2048])
def test_sums_that_truncate(fraction_bits, group, inner):
    a, b = normal(24, inner, dtype=np.float16), normal(inner, 25, dtype=np.float16)
    up_then_down = np.where(np.arange(inner) < inner / 2, 1, -1).astype(np.float16)
    tenths = np.full_like(a, 0.1), np.full_like(b, 0.1)
    for x, y in (a, b), (abs(a), abs(b)), (abs(a) * up_then_down, abs(b)), tenths:
        product = on_tensor_cores(x, y, fraction_bits, group)
        derived = uc.derive.matmul(x, y, output="float32", truncating=True)
        uc.check(product, *derived)
        assert not uc.compare(product - np.float32(x[:, -1:]) * np.float32(y[-1]), *derived)
    positive = on_tensor_cores(abs(a), abs(b), fraction_bits, group)
    if inner == 2048:
        assert not uc.compare(positive, *uc.derive.matmul(abs(a), abs(b), output="float32"))
    with pytest.raises(TypeError, match="truncating"):
        uc.derive.sum(a, truncating="yes")


@pytest.mark.parametrize(
    ("kind", "chip", "instruction"),
    [
        ("MMA", "Volta", "m8n8k4.f32.f16.f16.f32"),
        ("MMA", "Ampere", "m16n8k16.f32.bf16.bf16.f32"),
        ("WGMMA", "Hopper", "m64n8k16.f32.f16.f16"),
        ("MMA", "RTX Blackwell", "m16n8k32.f32.e4m3.e4m3.f32"),
    ],
)
def test_against_a_published_model_of_tensor_cores(kind, chip, instruction):
    torch, model = pytest.importorskip("torch"), pytest.importorskip("mmasim.nv_ptx.sim")
    multiply = getattr(model, kind)(chip, instruction)
    a, b = torch.from_numpy(normal(multiply.m, 1024)), torch.from_numpy(normal(1024, multiply.n))
    for x, y in (a, b), (a.abs(), b.abs()):
        x, y = x.to(multiply.a_type), y.to(multiply.b_type)
        product = multiply(x, y, torch.zeros(multiply.m, multiply.n))
        for derived in (
            uc.derive.matmul(x, y, output="float32", truncating=True),
            uc.derive.function(torch.matmul, x, y, compute="float32", truncating=True),
        ):
            uc.check(product, *derived)
            assert not uc.compare(product - x[:, -1:].float() * y[-1].float(), *derived)
    if chip == "Hopper":
        assert "pass with truncating=True" in str(
            uc.compare(product, *uc.derive.matmul(x, y, output="float32"))
        )


def test_float8_on_hopper_needs_the_bound_of_the_manual():
    torch, model = pytest.importorskip("torch"), pytest.importorskip("mmasim.nv_ptx.sim")
    multiply = model.WGMMA("Hopper", "m64n8k32.f32.e4m3.e4m3")
    for inner in 32, 1024:
        a, b = (
            torch.from_numpy(abs(normal(*x))).to(multiply.a_type) for x in [(64, inner), (inner, 8)]
        )
        product = multiply(a, b, torch.zeros(64, 8))
        expected, rule = uc.derive.matmul(a, b, output="float32", truncating=True)
        assert not uc.compare(product, expected, rule)
        uc.check(product, expected, uc.Ulp(0.5) + uc.Within(1.125 * inner * 2**-13 * expected))


@pytest.mark.parametrize("inner", [16_384, 65_536])
@pytest.mark.parametrize("corner", [np.s_[-8:], np.s_[:8], np.s_[35:43]])
@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_one_tile_that_drops_eight_terms(inner, corner, dtype):
    a, b = normal(100, inner, dtype=dtype), normal(inner, 132, dtype=dtype)
    derived = uc.derive.matmul(a, b)
    a, b = np.float32(a), np.float32(b)
    product = a @ b
    uc.check(product.astype(dtype), *derived)
    product[corner, corner] -= a[corner, -8:] @ b[-8:, corner]
    assert not uc.compare(product.astype(dtype), *derived)


def test_a_bias_that_is_added_after_rounding():
    torch = pytest.importorskip("torch")
    x, weight, bias = (
        torch.from_numpy(normal(*x)).bfloat16() for x in [(9, 4, 64), (48, 64), (48,)]
    )
    x = x.transpose(0, 1)
    result = torch.nn.functional.linear(x, weight, bias)
    with pytest.raises(uc.MismatchError, match="would pass with bias_after_rounding=True"):
        uc.check(result, *uc.derive.matmul(x, weight.T, bias))
    derived = uc.derive.matmul(x, weight.T, bias, bias_after_rounding=True)
    uc.check(result, *derived)
    assert not uc.compare(result * 1.02, *derived)


def test_a_result_that_is_wider_than_its_float8_inputs():
    a = normal(20, 64, dtype=ml_dtypes.float8_e4m3fn)
    product = np.float32(a) @ np.float32(a.T)
    with pytest.warns(uc.WeakCheckWarning, match="output='float32'"):
        uc.check(product, *uc.derive.matmul(a, a.T))
    uc.check(product, *uc.derive.matmul(a, a.T, output="float32"))
