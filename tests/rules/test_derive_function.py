"""uc.derive.function with torch."""

import copy
import functools
import math
import pickle
import warnings

import numpy as np
import pytest

import ulpcheck as uc
from agreement import ISAS, using

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402

from model_operations import OPERATIONS, gradient_of, results  # noqa: E402

derive = uc.derive.function


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(math.prod(shape))).to(dtype)


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize(
    ("data", "dtype"), [("normal", torch.float32), ("outliers", torch.bfloat16)]
)
def test_honest_kernels_pass_and_faulty_ones_fail(name, data, dtype):
    operation = OPERATIONS[name]
    inputs = operation.inputs(data, dtype, seed=11)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", uc.WeakCheckWarning)  # Peaked attention in bfloat16.
        _, honest, faulty = results(operation, inputs)
        expected, rule = derive(operation.reference, *inputs, compute="float32")
        assert uc.compare(operation.run("eager", inputs), *derive(operation.reference, *inputs))
    wide = (x.double() if x.is_floating_point() and name != "scaled_matmul" else x for x in inputs)
    assert uc.compare(operation.reference(*wide), expected, uc.RelativeNorm(1e-5))
    rule = pickle.loads(pickle.dumps(rule))  # It then seeks no looser rule for each failure.
    assert [k for k, x in honest.items() if not uc.compare(x, expected, rule)] == []
    assert faulty
    assert [k for k, x in faulty.items() if uc.compare(x, expected, rule)] == []


@pytest.mark.parametrize("name", OPERATIONS)
def test_memory_that_is_used_again_changes_nothing(name, monkeypatch):
    operation = OPERATIONS[name]
    inputs = operation.inputs("normal", torch.float32, seed=5)
    found = []
    for fewest in 1, math.inf:
        monkeypatch.setattr("ulpcheck.derive._torch_memory._FEWEST_ELEMENTS", fewest)
        expected, rule = derive(operation.reference, *inputs)
        report = uc.compare(operation.run("eager", inputs), expected, rule)
        found.append((expected.tobytes(), [x.value for x in report.statistics]))
    assert found[0] == found[1]


def test_a_large_temporary_keeps_its_layout_and_outlives_the_runs():
    kept = []

    def reference(x):
        kept.append((x * 2)[3])
        return (x.T * 3).T.view(-1) + (x * 1j).imag.flatten()

    x = normal(512, 512)
    expected, _ = derive(reference, x)
    assert uc.compare(expected, x.double().flatten() * 4, uc.Exact())
    assert all(uc.compare(row, x[3] * 2, uc.Exact()) for row in kept)


def in_place(x):
    y = x.mul_(3).exp_()
    y[0] += y[1]
    return torch.addmm(y, y, y.T @ y, alpha=0.5, out=torch.empty_like(y))


def complex_rotation(x):
    x = x.to(torch.promote_types(x.dtype, torch.float32))
    turns = torch.polar(x.new_ones(20), torch.arange(20, dtype=x.dtype) / 3)
    return torch.view_as_real(torch.view_as_complex(x.reshape(-1, 20, 2)) * turns)


def experts(x):
    weights, chosen = x[:, :4].topk(2)
    out = torch.zeros_like(x)
    for expert in range(4):
        rows, places = torch.where(chosen == expert)
        out.index_add_(
            0, rows, x[rows].roll(expert, 1).tanh() * weights.softmax(-1)[rows, places, None]
        )
    return out


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize(
    "reference",
    [
        in_place,
        complex_rotation,
        experts,
        lambda x: x.std(0) + x.norm(dim=0) + x.logcumsumexp(0)[-1],
        lambda x: (1 + x / 50).cumprod(1),
        lambda x: functional.rms_norm(x / 1000, [40]),
        lambda x: functional.max_pool2d(
            functional.interpolate(x[None, None], (75, 90), mode="bilinear"), 3
        ),
        lambda x: functional.scaled_dot_product_attention(
            x[None], x[None], x[None], x[:, :1] + x[:, 1] > -1
        ),
        lambda x: gradient_of(lambda y: functional.mish(y.log_softmax(-1)))(x, x.flip(0)),
        lambda x: x.masked_fill(x < -1, torch.finfo(x.dtype).min).softmax(-1),
        lambda x: x.sort(-1).values.cumsum(-1),
        lambda x: torch.full_like(x, 0.1).repeat(1, 10).sum(-1),
    ],
)
def test_a_reference_passes_its_own_rule_and_fails_when_scaled(reference, dtype):
    x = normal(64, 40, dtype=dtype) / 2
    result = reference(x.clone())
    expected, rule = derive(reference, x)
    uc.check(result, expected, rule)
    assert not uc.compare(result * (1 + min(1000 * torch.finfo(dtype).eps, 0.1)), expected, rule)


def test_close_calls_may_go_either_way():
    x, weight, upstream = (normal(512, n, dtype=torch.bfloat16) for n in (96, 512, 512))
    backward = gradient_of(lambda x, w: (x @ w[:96] + 1).relu())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", uc.WeakCheckWarning)
        uc.check(backward(x, weight, upstream), *derive(backward, x, weight, upstream))

    def quantised(x):
        return (x / (x.abs().amax(1, keepdim=True) / 127)).round().to(torch.int8)

    x = normal(1024, 1024, dtype=torch.bfloat16).float()
    by_reciprocal = (x * (127 / x.abs().amax(1, keepdim=True))).round().to(torch.int8)
    expected, rule = derive(quantised, x)
    assert (by_reciprocal.numpy() != expected).any()
    uc.check(by_reciprocal, expected, rule)
    assert not uc.compare(
        (x * (127 / x.abs().amax(1, keepdim=True))).to(torch.int8), expected, rule
    )


def test_a_module_with_its_gradients_is_left_as_it_was():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv1d(4, 8, 3), nn.BatchNorm1d(8), nn.GELU(), nn.Linear(30, 5))
    x, twin, before = normal(6, 4, 32), copy.deepcopy(model), copy.deepcopy(model.state_dict())
    states = torch.get_rng_state(), np.random.get_state()[1].copy()  # noqa: NPY002

    def step(network, x):
        loss = network(x.mul_(2)).square().mean()
        loss.backward()
        return {"loss": loss, "gradients": [network[0].weight.grad, network[3].weight.grad]}

    expected, rules = derive(lambda x: step(model, x), x)
    uc.check_all(model.state_dict(), before, uc.Exact(bitwise=True))
    uc.check(x, normal(6, 4, 32), uc.Exact())
    uc.check_all([torch.get_rng_state(), np.random.get_state()[1]], list(states))  # noqa: NPY002
    assert all(parameter.grad is None for parameter in model.parameters())
    assert torch.get_default_dtype() == torch.float32

    found = step(twin, x)
    uc.check_all(found, expected, rules)
    found["gradients"][1] *= 1.001
    assert uc.compare_all(found, expected, rules).first_failure == "gradients.1"


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_a_transformer_layer_with_tokens_as_its_input(mode):
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    model, tokens = (
        nn.Sequential(nn.Embedding(50, 32), layer).bfloat16(),
        torch.randint(50, (3, 20)),
    )
    with mode():
        with pytest.raises(NotImplementedError, match=r"which is random; call \.eval"):
            derive(model, tokens)
        expected, rule = derive(model.eval(), tokens)
        assert repr(rule) == "derive.function[bfloat16 intermediates]"
        uc.check(model(tokens), expected, rule)
        assert not uc.compare(model(tokens) * 1.05, expected, rule)


def test_the_seed_alone_decides_the_rule(monkeypatch):
    x = normal(600, 500)
    rule = derive(torch.sigmoid, x)[1]
    monkeypatch.setenv("ULPCHECK_THREADS", "1")
    for isa in ISAS:
        with using(isa):
            assert derive(torch.sigmoid, x)[1] == rule
    assert derive(torch.sigmoid, x, seed=1)[1] != rule


@pytest.mark.parametrize(
    ("cut", "name", "where"),
    [
        (np.s_[1, 17], "row", "[1, 17, :]"),
        (np.s_[..., 99], "column", "[:, :, 99]"),
        (np.s_[2, 64:, 96:], "tile", "[2, 64:70, 96:100]"),
    ],
)
def test_one_bad_row_or_tile_is_found_although_each_element_passes(cut, name, where):
    a, b = normal(3, 70, 200), normal(200, 100)
    expected, rule = derive(torch.matmul, a, b)
    product = (a @ b).numpy()
    product[cut] += 6 * rule._members()[-1].bounds[cut]
    report = uc.compare(product, expected, rule)
    assert not report.mismatches
    assert [x.where for x in report.statistics if x.name == f"{name} scatter" and not x.passed] == [
        where
    ]
    assert str(report).startswith(f"FAIL: the {name} {where} has at least")
    assert uc.Report.from_dict(report.to_dict()) == report
    assert (
        uc.compare(np.asfortranarray(product), np.asfortranarray(expected), rule).statistics[1:]
        == report.statistics[1:]
    )
    kept = np.ones(product.shape, bool)
    kept[cut] = False
    uc.check(product, expected, rule, where=kept)


def test_a_failure_names_an_overflow_on_the_way():
    def rms_norm(x):
        return x * x.square().mean(-1, keepdim=True).rsqrt()

    def softmax(x):
        return x.exp() / x.exp().sum(-1, keepdim=True)

    x = normal(64, 64, dtype=torch.float16) * 200
    derived = derive(rms_norm, x)
    assert "float16 ends at 65504" in str(uc.compare(rms_norm(x), *derived))
    assert "overflows" not in str(uc.compare((rms_norm(x.float()) * 1.1).half(), *derived))
    assert "overflows" not in str(uc.compare(x * 0, *derive(rms_norm, x / 200)))
    logits = x.float() / 4
    assert "float32 ends at" in str(uc.compare(softmax(logits), *derive(softmax, logits)))


def test_swapped_sides_and_a_slice_are_named():
    x = normal(64, 64, dtype=torch.float16)
    expected, rule = derive(torch.sigmoid, x)
    swapped = str(uc.compare(expected, x.sigmoid() * 1.01, rule))
    assert "Are they swapped?" in swapped
    assert "would pass" not in swapped
    with pytest.raises(ValueError, match=r"derived for the shape \(64, 64\).*region="):
        uc.check(x.sigmoid()[:8], expected[:8], rule)
    uc.check(x.sigmoid(), expected, rule, region=uc.Region((0, 0), (8, 64)))


def test_a_failure_names_what_would_let_it_pass():
    x = normal(64, 64, dtype=torch.bfloat16)

    def reference(x):
        return x.exp() - x.sigmoid() * 2

    strict = derive(reference, x, compute="float32")
    with pytest.raises(
        uc.MismatchError, match="narrower intermediates, compute='bfloat16'"
    ) as raised:
        uc.check(reference(x), *strict)
    assert "times the expected rounding error" in str(raised.value)
    assert "cancellation" not in str(raised.value)
    fused = reference(x.float()).bfloat16()
    assert "output='bfloat16'" in str(uc.compare(fused.float(), *strict))
    assert "would pass" not in str(uc.compare(fused * 1.2, *strict))

    stale = derive(reference, x, compute="float32")
    eager = reference(x)
    x *= 100
    assert "would pass" not in str(uc.compare(eager, *stale))


def test_a_cast_widens_the_rule_unless_it_is_the_last_step():
    x = normal(64, 64)
    for reference in lambda x: x.exp().bfloat16().float() - 1, lambda x: x.exp().bfloat16():
        expected, rule = derive(reference, x)
        assert expected.dtype == np.float64
        uc.check(reference(x), expected, rule)
    assert not uc.compare((x.exp() * 1.001).bfloat16(), expected, rule)


def test_a_correct_overflow_passes():
    x = torch.linspace(9, 13, 999).half()
    expected, rule = derive(torch.exp, x, compute="float32")
    uc.check(x.exp(), expected, rule)
    uc.check(x.exp(), *derive(torch.exp, x, output="float16"))
    assert not uc.compare(x.exp().clamp(max=65504), expected, rule)


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (lambda x: (x + 1e4).square().mean(1) - (x + 1e4).mean(1).square(), "ill-conditioned"),
        (lambda x: (x.exp().log() - x + 1e-9).sqrt(), "into NaN"),
        (lambda x: (x + 1e7 * (torch.arange(50) < 2)[:, None]).softmax(-1), "ill-conditioned"),
        (lambda x: (x.exp().log() - x).argmax(1), "close calls"),
    ],
)
def test_it_warns_where_the_rule_proves_little(reference, words):
    with pytest.warns(uc.WeakCheckWarning, match=words) as caught:
        derive(reference, normal(50, 50))
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("reference", "options", "error", "words"),
    [
        (torch.linalg.inv, {}, NotImplementedError, "linalg_inv"),
        (lambda x: torch.fft.rfft(x).abs(), {}, NotImplementedError, "fft"),
        (lambda x: x + torch.rand_like(x), {}, NotImplementedError, "rand_like.*random"),
        (lambda x: x.view(torch.int32), {}, NotImplementedError, "bits"),
        (lambda x: torch.from_numpy(x.numpy() * 3), {}, NotImplementedError, "Tensor.numpy"),
        (lambda x: x + np.random.default_rng().random(), {}, ValueError, "different results"),
        (lambda x: x[x.exp().log() > x], {}, ValueError, "shape of the reference's result"),
        (lambda x: x + torch.finfo(x.dtype).eps, {}, NotImplementedError, "name the format"),
        (lambda x: None, {}, TypeError, "no tensor"),
        (lambda x: "text", {}, TypeError, "must return real tensors"),
        (lambda x: torch.complex(x, x), {}, TypeError, "two parts"),
        (3, {}, TypeError, "reference must be"),
        (abs, {"compute": "int8"}, ValueError, "compute must be a real"),
        (abs, {"accumulate": "fp32"}, ValueError, "accumulate must be one of"),
        (abs, {"truncating": 1}, TypeError, "truncating"),
        (abs, {"seed": -1}, ValueError, "seed"),
    ],
)
def test_what_it_refuses(reference, options, error, words):
    state = torch.get_rng_state()
    with pytest.raises(error, match=words):
        derive(reference, normal(9, 9), **options)
    assert torch.get_default_dtype() == torch.float32
    assert isinstance(torch.finfo, type)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("rest", [0, 1e-4])
def test_a_gate_may_cancel_among_values_that_are_mostly_tiny(rest):
    x = normal(256, 256) * torch.where(torch.arange(256) % 64 == 0, 1, rest)
    uc.check(functional.gelu(x), *derive(functional.gelu, x))
    uc.check(x / 2 * (1 + torch.tanh(x / 2)), *derive(functional.silu, x))
    assert not uc.compare(functional.gelu(x, approximate="tanh"), *derive(functional.gelu, x))


def test_a_report_says_that_its_rule_is_ill_conditioned():
    x = 1 + normal(64, 64, dtype=torch.bfloat16) / 100
    with pytest.warns(uc.WeakCheckWarning, match="ill-conditioned"):
        expected, rule = derive(lambda x: x * x - x, x)
    assert "ill-conditioned" in str(uc.compare(x * x - x, expected, rule))


GRID = functional.affine_grid(torch.eye(2, 3)[None], (1, 2, 65, 65), align_corners=True)


@pytest.mark.parametrize(
    "resize",
    [
        lambda x: functional.interpolate(x, 112, mode="bicubic", align_corners=True),
        lambda x: functional.interpolate(x, 99, mode="bicubic"),
        lambda x: functional.grid_sample(x, GRID, align_corners=True),
        lambda x: functional.grid_sample(x, GRID * 1.25, "bicubic", align_corners=True),
    ],
)
def test_a_floor_and_the_index_made_of_it_decide_a_close_call_alike(resize):
    x = normal(1, 2, 33, 33)
    expected, rule = derive(resize, x)
    uc.check(resize(x), expected, rule)
    for row in 0, 16, 32, -1:
        faulty = resize(x)
        faulty[..., row, :] += 0.01
        assert not uc.compare(faulty, expected, rule)


@pytest.mark.parametrize(
    "update", [lambda m, g: 0.9 * m + 0.1 * g, lambda m, g: (m * 0.9).add(g, alpha=0.1)]
)
def test_products_with_two_constants_do_not_cancel_exactly(update):
    m, g = normal(2, 512, 512, dtype=torch.bfloat16)
    fused = update(m.float(), g.float()).bfloat16()
    uc.check(fused, *derive(update, m, g, compute="float32"))


def test_products_with_two_constants_in_numpy():
    m = np.arange(1, 200, dtype=np.float32)
    g = np.where(m % 2, -9 * m, m)
    uc.check(0.9 * m + 0.1 * g, *derive(lambda m, g: 0.9 * m + 0.1 * g, m, g))


class Cached(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.by_length = None, {}

    def forward(self, x):
        self.table = torch.arange(64).mul(0.1).cos() if self.table is None else self.table
        return x * self.table + self.by_length.setdefault(64, self.table.exp())


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: m.forward, lambda m: lambda x: m(x)])
def test_a_module_keeps_nothing_of_the_runs(wrap):
    module, x = Cached(), normal(32, 64)
    derived = derive(wrap(module), x)
    assert (module.table, module.by_length) == (None, {})
    uc.check(module(x), *derived)


def test_a_cache_elsewhere_is_warned_of():
    table = functools.cache(lambda: torch.arange(64).mul(0.1).cos())
    with pytest.warns(RuntimeWarning, match="call the reference once"):
        derive(lambda x: x * table(), normal(32, 64))


def test_a_few_ill_conditioned_rows_are_warned_of():
    mask = torch.full((128, 128), -1e9).triu(1)
    mask[-2:] = -1e9
    with pytest.warns(uc.WeakCheckWarning, match="in 2 rows"):
        derive(lambda q, k, v, m: (q @ k.T / 8 + m).softmax(-1) @ v, *normal(3, 128, 64), mask)


def test_gradients_at_ties_and_edges_are_torchs():
    largest = gradient_of(lambda x: functional.embedding_bag(torch.tensor([[0, 1]]), x, mode="max"))
    assert derive(largest, torch.ones(2, 1), torch.ones(1, 1))[0].tolist() == [[1], [0]]
    options = {"padding_mode": "border", "align_corners": True}
    by_grid = gradient_of(lambda grid, x: functional.grid_sample(x, grid, **options))
    corners, image = torch.tensor([[[[-1.0, -1], [1, 1]]]]), normal(1, 1, 2, 2)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", uc.WeakCheckWarning)  # An edge is a close call.
        assert not derive(by_grid, corners, image, torch.ones(1, 1, 1, 2))[0].any()


def test_a_formula_that_differs_from_its_operation_is_refused(monkeypatch):
    from ulpcheck.derive._torch_formulas import CALLS

    real = CALLS[functional.pdist]
    monkeypatch.setitem(CALLS, functional.pdist, lambda x: real(x) * 1.0001)
    with pytest.raises(NotImplementedError, match=r"pdist.*gives another result"):
        derive(functional.pdist, normal(8, 8))


def test_a_count_of_differences_has_a_gradient_of_zero():
    expected, _ = derive(gradient_of(lambda x: functional.pdist(x, 0)), normal(8, 8), normal(28))
    assert np.array_equal(expected, np.zeros((8, 8)))


def test_autocast_needs_its_type_named():
    def layer(x, weight):
        with torch.autocast("cpu", torch.bfloat16):
            return functional.gelu(x @ weight)

    x, weight = normal(32, 64), normal(64, 64) / 10
    with pytest.raises(NotImplementedError, match="autocast"):
        derive(layer, x, weight)
    uc.check(layer(x, weight), *derive(layer, x, weight, compute="bfloat16"))


@pytest.mark.parametrize(
    "transformed", [torch.vmap, lambda f: torch.func.grad(lambda x: f(x).sum())]
)
def test_a_transform_is_named(transformed):
    with pytest.raises(NotImplementedError, match="grad and vmap"):
        derive(transformed(torch.sin), normal(8, 8))


def test_an_optimiser_that_works_on_lists():
    def step(weights, gradients, decay=0.1):
        parameters = [nn.Parameter(x.clone()) for x in weights]
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient.clone()
        nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        torch.optim.AdamW(parameters, 0.01, weight_decay=decay, foreach=True).step()
        return torch.stack(parameters).detach()

    inputs = normal(2, 3, 40, 50)
    derived = derive(step, *inputs)
    uc.check(step(*inputs), *derived)
    assert not uc.compare(step(*inputs, decay=0.09), *derived)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_every_close_call_of_a_rounding_goes_both_ways(dtype):
    def fake_quantised(x):
        return (x / 0.05).round().clamp(-128, 127) * 0.05

    x = normal(256, 256, dtype=dtype)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", uc.WeakCheckWarning)
        uc.check(fake_quantised(x), *derive(fake_quantised, x))


@pytest.mark.parametrize("convert", [lambda x: x, lambda x: x.numpy()])
def test_a_remainder_wraps_another_way_only_for_an_inexact_dividend(convert):
    x = normal(64, 64) * 4
    x[:, 0], x[5, 5] = 3, 30
    x = convert(x)
    derived = derive(lambda x: x % 3, x)
    uc.check(x % 3, *derived)
    assert not uc.compare(x % 3 + (x == 3), *derived)
    derived = derive(lambda x: x * 0.1 % 3, x)
    for wrapped in 0, 3:
        result = x * 0.1 % 3
        result[5, 5] = wrapped
        uc.check(result, *derived)


def test_a_table_is_cast_to_the_format_of_what_it_is_added_to():
    x = normal(64, 64, dtype=torch.float16)
    for add, given in (
        (lambda x: x + torch.arange(64.0).sin().to(x.dtype), x),
        (lambda x: x + np.sin(np.arange(64.0)).astype(x.dtype), x.numpy()),
    ):
        uc.check(add(given), *derive(add, given))


def test_an_ill_conditioned_column_is_warned_of():
    x = normal(256, 256)
    x[:, 0] = 1
    with pytest.warns(uc.WeakCheckWarning, match="in 1 column"):
        derive(lambda x: (x - x.mean(0)) / (x.std(0) + 1e-6), x)


@pytest.mark.filterwarnings("ignore::ulpcheck.WeakCheckWarning")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda x, y: x % (2 * math.pi),
        lambda x, y: torch.fmod(x, 0.7),
        lambda x, y: x % y,
        lambda x, y: 9 % y + x,
        lambda x, y: torch.arange(256) % y + x,
    ],
)
def test_a_remainder_by_an_inexact_divisor(wrap, dtype):
    x, y = (normal(256, 256) * 10).to(dtype), (normal(256).abs() + 2).to(dtype)
    derived = derive(wrap, x, y)
    uc.check(wrap(x, y), *derived)
    assert not uc.compare(wrap(x, y) + 0.5, *derived)


def bagged(x, **options):
    indices = torch.arange(300) ** 2 % 64
    return functional.embedding_bag(indices, x, torch.tensor([0, 7, 7, 120]), **options)


def transcribed(x, **options):
    labels = torch.arange(24).reshape(4, 6) ** 2 % 7 + 1
    scores = x.reshape(32, 4, 20).log_softmax(-1)
    return functional.ctc_loss(scores, labels, [32, 20, 9, 3], [6, 4, 0, 5], **options)


def sampled(x, **options):
    grid = x.reshape(2, 16, 40, 2)[:, :4]
    return functional.grid_sample(x.reshape(2, 16, 8, 10), grid, **options)


def resized(x, mode):
    return functional.interpolate(x[None, None], (23, 57), mode=mode, antialias=True)


@pytest.mark.parametrize("backward", [False, True])
@pytest.mark.parametrize(
    "forward",
    [
        bagged,
        functools.partial(bagged, mode="max"),
        functools.partial(bagged, mode="sum", per_sample_weights=None, padding_idx=-63),
        functools.partial(transcribed, zero_infinity=True),
        functools.partial(transcribed, zero_infinity=True, reduction="none"),
        functools.partial(resized, mode="bilinear"),
        functools.partial(resized, mode="bicubic"),
        lambda x: functional.interpolate(x[None, None], scale_factor=1.5, mode="bicubic"),
        lambda x: functional.bilinear(x[:, :8], x[:, 8:16], x[:8].reshape(5, 8, 8), x[0, :5]),
        lambda x: functional.interpolate(x[None, None], scale_factor=1.02, mode="bilinear"),
        lambda x: functional.grid_sample(
            x.reshape(1, 2, 4, 8, 40), x[:, :39].reshape(1, 4, 16, 13, 3) / 2, align_corners=True
        ),
        *(
            functools.partial(sampled, mode=mode, padding_mode=padding, align_corners=is_aligned)
            for mode, padding, is_aligned in [
                ("bilinear", "border", False),
                ("bilinear", "reflection", False),
                ("bicubic", "zeros", True),
                ("bicubic", "reflection", True),
                ("bicubic", "reflection", False),
            ]
        ),
        lambda x: torch.cdist(x[:20], x[20:], 3),
        functional.pdist,
        lambda x: functional.pdist(x, 0) + functional.pdist(x),
        lambda x: functional.multi_margin_loss(x, torch.arange(64) % 40, reduction="none"),
        lambda x: functional.multi_margin_loss(
            x,
            torch.arange(64) % 40,
            2,
            0.5,
            torch.linspace(1, 2, 40, dtype=x.dtype),
            reduction="none",
        ),
    ],
)
def test_a_formula_gives_what_torchs_own_operation_does(forward, backward):
    x = normal(64, 40)
    inputs = [x, normal(*forward(x).shape, 1)[..., 0]] if backward else [x]
    reference = gradient_of(forward) if backward else forward
    expected, rule = derive(reference, *inputs)
    uc.check(reference(*(x.double() for x in inputs)), expected, uc.Close(1e-9, 1e-11))
    uc.check(reference(*inputs), expected, rule)
    assert not uc.compare(reference(*inputs) * 1.002, expected, rule)
