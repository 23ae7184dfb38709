"""models.compare, on small models of real architectures."""

import copy

import pytest

import ulpcheck as uc
from ulpcheck import models

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
from torch import nn  # noqa: E402

IDS = torch.randint(200, (2, 12), generator=torch.Generator().manual_seed(0))
MASK = (torch.arange(12) >= torch.tensor([[0], [4]])).long()
IMAGES = torch.randn(2, 3, 16, 16, generator=torch.Generator().manual_seed(0))


def llama(dtype=torch.float32, attention="sdpa"):
    torch.manual_seed(0)
    sizes = {
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
    }
    config = transformers.LlamaConfig(
        vocab_size=200, initializer_range=0.1, attn_implementation=attention, **sizes
    )
    return transformers.LlamaForCausalLM(config).to(dtype).eval()


def convolutional():
    torch.manual_seed(0)
    blocks = [
        nn.Sequential(nn.Conv2d(n, 16, 3), nn.BatchNorm2d(16), nn.ReLU(inplace=True))
        for n in (3, 16)
    ]
    for block in blocks:
        block[1].running_var.uniform_(0.2, 3)
    return nn.Sequential(*blocks, nn.Flatten(), nn.Linear(16 * 144, 10)).eval()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize(("ours", "theirs"), [("eager", "sdpa"), ("sdpa", "eager")])
@pytest.mark.parametrize("kwargs", [{}, {"attention_mask": MASK}], ids=["", "padded"])
def test_a_healthy_port_passes(dtype, ours, theirs, kwargs):
    models.check(llama(dtype, ours), llama(attention=theirs), (IDS,), kwargs)


def ignore_the_mask(module):
    module.register_forward_pre_hook(
        lambda _, args, kwargs: (args, kwargs | {"attention_mask": None}), with_kwargs=True
    )


@pytest.mark.parametrize(
    ("name", "plant", "words"),
    [
        (
            "model.layers.0.input_layernorm",
            lambda x: setattr(x, "variance_epsilon", 1e-3),
            "0.001 and not 1e-06",
        ),
        (
            "model.layers.1.mlp.act_fn",
            lambda x: setattr(x, "forward", nn.functional.gelu),
            "large error|fails in",
        ),
        (
            "model.layers.2.self_attn.o_proj",
            lambda x: x.weight.data.copy_(x.weight.data.T.clone()),
            "weights differ",
        ),
        ("model.layers.2.mlp.up_proj", lambda x: x.weight.data[-3:].zero_(), "last 3 rows"),
        (
            "model.layers.1.self_attn",
            lambda x: setattr(x, "scaling", 0.3),
            "weights are those of the reference",
        ),
        ("model.layers.1.self_attn", ignore_the_mask, "worst row"),
        ("model.rotary_emb", lambda x: x.inv_freq.pow_(0.9), "inv_freq"),
        ("model.layers.1", lambda x: x.register_forward_hook(lambda *y: y[2] * 1.2), "scaled"),
    ],
)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_a_fault_is_laid_at_its_module(name, plant, words, dtype):
    port = llama(dtype, "eager")
    plant(port.get_submodule(name))
    with pytest.raises(uc.MismatchError, match=words) as raised:
        models.check(port, llama(), (IDS,), {"attention_mask": MASK})
    summary = raised.value.report
    assert summary.first_failure == name
    assert all(
        f"{name}.".startswith(f"{x}.") or not x
        for x, report in summary.reports.items()
        if not report
    )
    assert uc.Summary.from_dict(summary.to_dict()) == summary


def test_an_epsilon_that_changes_too_little_to_fail_gives_a_warning():
    reference = nn.Sequential(nn.LayerNorm(16), nn.Dropout(0.1), nn.BatchNorm2d(3)).eval()
    port = copy.deepcopy(reference).bfloat16()
    port[1].p, port[2].momentum, port[2].eps = 0.0, 0.5, torch.tensor(1e-5).item()
    assert not models.compare(port, reference, (IMAGES,)).cautions
    port[0].eps = 1e-6
    with pytest.warns(UserWarning, match=r"port, 0\.eps is 1e-06 and not 1e-05\. That passes"):
        models.check(port, reference, (IMAGES,))


def test_a_fault_between_modules_is_the_models_own():
    port = llama(torch.bfloat16)
    port.register_forward_hook(
        lambda _, __, out: type(out)(out.loss, out.logits.flip(1), out.past_key_values)
    )
    summary = models.compare(port, llama(), (IDS,))
    assert (summary.passed, summary.first_failure) == (False, "")
    assert "the model itself" in repr(summary)


@pytest.mark.filterwarnings("ignore::FutureWarning")  # The name of the argument is changing.
def test_a_cache_is_neither_changed_nor_appended_to_twice():
    port, reference = llama(torch.bfloat16), llama()
    with torch.no_grad():
        cache = reference(IDS[:, :9], attention_mask=MASK[:, :9]).past_key_values
    kwargs = {"past_key_values": cache, "attention_mask": MASK}
    models.check(port, reference, (IDS[:, 9:],), kwargs)
    assert cache.get_seq_length() == 9
    port.model.layers[2].self_attn.scaling *= 1.3
    assert (
        models.compare(port, reference, (IDS[:, 9:],), kwargs).first_failure
        == "model.layers.2.self_attn"
    )


def test_folded_batch_norms():
    reference = convolutional()
    port = copy.deepcopy(reference)
    for block in port[:2]:
        block[0], block[1] = nn.utils.fuse_conv_bn_eval(block[0], block[1]), nn.Identity()
    models.check(port.half(), reference, (IMAGES,))
    port[1][0].bias.data[3] += 0.5
    assert models.compare(port, reference, (IMAGES,)).first_failure == "1.0"


class FusedMlp(nn.Module):
    def __init__(self, mlp):
        super().__init__()
        self.gate_up, self.out = nn.Linear(64, 192, bias=False), mlp.down_proj
        self.gate_up.weight.data = torch.cat([mlp.gate_proj.weight, mlp.up_proj.weight])

    def forward(self, hidden):
        gate, up = self.gate_up(hidden).chunk(2, -1)
        return self.out(nn.functional.silu(gate) * up)


def test_fused_and_renamed_modules():
    port = llama(torch.bfloat16)
    mlp = port.model.layers[1].mlp = FusedMlp(port.model.layers[1].mlp)
    summary = models.compare(port, llama(), (IDS,))
    assert summary.passed
    assert "model.layers.1.mlp.gate_up" in summary.notes[0]
    for module, blamed in (mlp.out, "model.layers.1.mlp.out"), (mlp.gate_up, "model.layers.1.mlp"):
        module.weight.data *= 1.25
        assert models.compare(port, llama(), (IDS,)).first_failure == blamed
        module.weight.data /= 1.25


def test_autocast_and_inference_mode():
    port = convolutional()
    port.forward = torch.autocast("cpu", torch.bfloat16)(port.forward)
    with torch.inference_mode():
        models.check(port, convolutional(), (IMAGES,))


class Applied(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def after_a_linear_layer(function):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(16, 16), Applied(function))


def test_an_overflow_fails_even_if_the_reference_would_have_it_too():
    def norm(x):
        return x * (x.square().mean(-1, keepdim=True) + 1e-6).rsqrt()

    summary = models.compare(
        after_a_linear_layer(norm).half(), after_a_linear_layer(norm), (900 * IMAGES,)
    )
    assert summary.first_failure == "1"
    assert "needs a wider format" in str(summary)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (lambda x: x.masked_fill(IMAGES > 1, -1e9), lambda x: (-x).masked_fill(IMAGES > 1, -1e9)),
        (
            lambda x: x[..., :5] * x.new_tensor([1, *[900] * 4]),
            lambda x: x[..., :5] * x.new_tensor([-1, *[900] * 4]),
        ),
        (lambda x: (x, 1.0), lambda x: (x, 5.0)),
        (lambda x: x.float().numpy(), lambda x: -x.float().numpy()),
        (lambda x: (x, x.topk(2).values), lambda x: (x, x.topk(1).values)),
        (lambda x: {"a": x, "b": x + 1}, lambda x: {"a": x}),
    ],
)
def test_nothing_in_a_result_is_hidden(right, wrong):
    reference = after_a_linear_layer(right)
    models.check(after_a_linear_layer(right).bfloat16(), reference, (IMAGES,))
    assert not models.compare(after_a_linear_layer(wrong).bfloat16(), reference, (IMAGES,))


def test_an_encoders_mask_hides_nothing_of_the_decoder():
    torch.manual_seed(0)
    config = transformers.T5Config(
        vocab_size=200, d_model=32, d_kv=8, d_ff=48, num_layers=1, num_heads=4
    )
    reference = transformers.T5ForConditionalGeneration(config).eval()
    port = copy.deepcopy(reference).bfloat16()
    kwargs = {"input_ids": IDS, "attention_mask": MASK.flip(1), "decoder_input_ids": IDS}
    models.check(port, reference, kwargs=kwargs)
    port.lm_head.register_forward_hook(lambda *x: x[2] * MASK.flip(1)[..., None])
    assert models.compare(port, reference, kwargs=kwargs).first_failure == "lm_head"


def test_torchs_own_encoder_with_padding():
    reference = nn.TransformerEncoder(
        nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), 2
    ).eval()
    kwargs = {"src_key_padding_mask": MASK.flip(1) == 0}
    models.check(copy.deepcopy(reference).half(), reference, (IMAGES[:, 0, :12],), kwargs)
    assert torch.backends.mha.get_fastpath_enabled()


def test_a_reference_that_cannot_run_in_float64():
    reference = after_a_linear_layer(lambda x: x @ torch.ones(16, 16))
    summary = models.compare(copy.deepcopy(reference), reference, (IMAGES,))
    assert summary.passed
    assert "does not run in torch.float64" in summary.notes[0]


def test_a_module_that_is_called_twice():
    shared = nn.Tanh()
    reference = nn.Sequential(shared, nn.Linear(16, 16), shared)
    port = copy.deepcopy(reference)
    port[0].forward = lambda x: x.tanh() if x.abs().max() > 3 else x.sin()
    summary = models.compare(port, reference, (IMAGES,))
    assert (summary.first_failure, summary.reports["0"].notes[1]) == ("0", "This is call 2 of 2.")


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda x: x.append(nn.Dropout(0.1)).train(), {}, "port is in training mode"),
        (lambda x: nn.ModuleDict({"other": x}), {}, "port rejects these inputs"),
        (lambda x: x.train(), {"args": (IMAGES[:, :, :9],)}, "port rejects these inputs"),
        (lambda x: x.append(nn.Flatten(0)), {}, r"shapes \[\(20,\)\]"),
        (lambda x: x, {"rename": {"^": "x"}}, "no module in common"),
        (lambda x: x, {"args": IMAGES}, "must be a tuple"),
        (lambda x: x, {"where": torch.ones(7)}, "where has shape"),
        (lambda x: x, {"factor": 0}, "factor must be"),
        (lambda x: x.forward, {}, "must be a torch module"),
    ],
)
def test_bad_input_leaves_both_as_they_were(change, options, words):
    inner, reference = convolutional(), convolutional()
    with pytest.raises((TypeError, ValueError), match=words):
        models.compare(change(inner), reference, **{"args": (IMAGES,)} | options)
    for model in inner, reference:
        uc.check_all(model.state_dict(), convolutional().state_dict(), uc.Exact(bitwise=True))
        assert not any(x._forward_hooks or x._forward_pre_hooks for x in model.modules())


def test_a_capture_copies_numbers_and_differentiates():
    model = convolutional()
    model[1][2] = model[0][2]
    outputs = models.capture(model, (IMAGES,), gradients=lambda y: y.square().sum())
    assert list(outputs)[:10] == ["0.0", "0.1", "0.2", "0", "1.0", "1.1", "0.2#2", "1", "2", "3"]
    assert outputs["0.1"].min() < 0
    assert all(x.grad is None for x in model.parameters())
    uc.check(outputs["0.1:grad"], outputs["0.2:grad"] * (outputs["0.1"] > 0), uc.Exact())
    model(IMAGES).square().sum().backward()
    uc.check(outputs["0.0.weight:grad"], model[0][0].weight.grad)
    assert not any(x._forward_hooks for x in model.modules())


def test_a_folder_keeps_the_order_of_the_run(tmp_path):
    port = llama(torch.bfloat16)
    port.model.layers[1].self_attn.v_proj.weight.data *= 2
    in_memory = models.capture(port, (IDS,), gradients=True)
    spilled = models.capture(port, (IDS,), gradients=True, folder=tmp_path / "port")
    assert list(spilled) == list(in_memory)
    uc.check_all(spilled, in_memory, uc.Exact(bitwise=True))
    models.capture(llama(), (IDS,), gradients=True, folder=tmp_path / "reference")
    summary = uc.compare_all(
        tmp_path / "port", tmp_path / "reference", uc.RelativeNorm(0.2, axis=-1)
    )
    assert "the first to diverge is model.layers.1.self_attn.v_proj" in repr(summary)
    with pytest.raises(ValueError, match="not an empty folder"):
        models.capture(port, (IDS,), folder=tmp_path / "port")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_onnx_export(tmp_path):
    onnx, _ = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    reference, path = convolutional(), tmp_path / "model.onnx"
    reference[2] = nn.Flatten(2)
    reference[3] = nn.Linear(144, 10)
    torch.onnx.export(reference, (IMAGES,), path, dynamo=False)
    outputs = models.capture(path, (IMAGES,))
    assert next(iter(outputs)) == "/0/0.0/Conv_output_0"
    uc.check(list(outputs.values())[-1], reference(IMAGES))
    uc.check(models.weights(path)["3.weight"], reference[3].weight, uc.Exact())
    models.check(path, reference, (IMAGES,))

    proto = onnx.load(path)
    stored = {x.name: onnx.numpy_helper.to_array(x) for x in proto.graph.initializer}
    uc.check_all(path, stored, uc.Exact(bitwise=True))
    [x for x in proto.graph.node if x.op_type == "Relu"][1].op_type = "Abs"
    assert models.compare(proto, reference, (IMAGES,)).first_failure == "1.2"
    with pytest.raises(ValueError, match="it takes"):
        models.capture(path, kwargs={"images": IMAGES})
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(ValueError, match="cut off"):
        uc.open_tensors(path)
