"""Operations of ordinary models, each with a reference and a kernel that has several variants.

A kernel computes in float32. Its honest variants differ in tiling or formula, and each faulty one
has a single bug.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch.nn import functional

import ulpcheck as uc

EPSILON = 1e-5
DATA = {
    "normal": lambda x: x,
    "small": lambda x: x / 50,
    "outliers": lambda x: x * torch.where(torch.arange(x.shape[-1]) % 89 == 5, 25, 1),
}
TYPES = torch.bfloat16, torch.float16, torch.float32


class Operation(NamedTuple):
    reference: Callable
    kernel: Callable
    shapes: list  # The first input has the kind of data, and the rest are normal.
    honest: list
    faulty: list
    prepare: Callable = lambda *inputs: inputs

    def inputs(self, data, dtype, seed):
        random = torch.Generator().manual_seed(seed)
        first, *rest = (torch.randn(shape, generator=random) for shape in self.shapes)
        return self.prepare(*(x.to(dtype) for x in (DATA[data](first), *rest)))

    def run(self, variant, inputs):
        if variant == "eager":
            return self.reference(*inputs)
        wide = (x.float() if x.is_floating_point() else x for x in inputs)
        return self.kernel(variant, inputs[0].dtype, *wide)


OPERATIONS: dict[str, Operation] = {}


def operation(reference, shapes, honest, faulty, **options):
    def register(kernel):
        variants = honest.split(), faulty.split()
        OPERATIONS[kernel.__name__] = Operation(reference, kernel, shapes, *variants, **options)
        return kernel

    return register


def gradient_of(forward):
    def gradient(x, *rest):
        x = x.detach().requires_grad_()
        return torch.autograd.grad(forward(x, *rest[:-1]), x, rest[-1])[0]

    return gradient


def narrowed(x, dtype=torch.bfloat16):
    return x.to(dtype).float()


def row_sums(x, variant):
    if variant == "no_tail":
        x = x[..., : x.shape[-1] // 8 * 8]
    total = 0
    for part in x.split(1 if variant == "loop" else 48, -1):
        total = total + part.sum(-1, keepdim=True)
        total = narrowed(total) if variant == "bfloat16_sums" else total
    return total


def causal_attention(q, k, v):
    hidden = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool).triu(1)
    return (q @ k.mT * q.shape[-1] ** -0.5).masked_fill(hidden, -math.inf).softmax(-1) @ v


@operation(
    causal_attention,
    [(2, 203, 48)] * 3,
    "tiles small_tiles library",
    "no_tail no_rescale wrong_scale sees_the_next one_row_leaks bfloat16_sums bfloat16_scores",
)
def attention(variant, dtype, q, k, v):
    if variant == "library":
        q, k, v = (x[None].to(dtype) for x in (q, k, v))
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True)[0]
    length, width = q.shape[-2:]
    last_seen = torch.arange(length)[:, None] + (variant == "sees_the_next")
    last_seen[length - 2] += variant == "one_row_leaks"
    tiles = torch.arange(length).split(16 if variant == "small_tiles" else 64)
    top, total, out = torch.tensor(-math.inf), 0, 0
    for keys in tiles[:-1] if variant == "no_tail" else tiles:
        scores = q @ k[:, keys].mT * (width - (variant == "wrong_scale")) ** -0.5
        scores = narrowed(scores) if variant == "bfloat16_scores" else scores
        scores = scores.where(keys <= last_seen, -math.inf)
        old, top = top, torch.maximum(top, scores.amax(-1, keepdim=True))
        weights, shrink = (scores - top).exp(), (old - top).exp()
        total = total * shrink + weights.sum(-1, keepdim=True)
        out = (
            out * (1 if variant == "no_rescale" else shrink) + narrowed(weights, dtype) @ v[:, keys]
        )
        out = narrowed(out) if variant == "bfloat16_sums" else out
    return (out / total).to(dtype)


@operation(
    gradient_of(causal_attention),
    [(2, 131, 32)] * 4,
    "plain recomputed",
    "no_row_term no_scale no_tail",
)
def attention_backward(variant, dtype, q, k, v, upstream):
    scale = q.shape[-1] ** -0.5
    scores = (q @ k.mT * scale).where(torch.ones(131, 131, dtype=torch.bool).tril(), -math.inf)
    weights = scores.softmax(-1)
    row_term = (upstream * (weights @ v)).sum(-1, keepdim=True) * (variant != "no_row_term")
    if variant == "recomputed":
        weights = (scores - scores.logsumexp(-1, keepdim=True)).exp()
    slopes = narrowed(weights * (upstream @ v.mT - row_term), dtype)
    kept = 128 if variant == "no_tail" else None
    return (slopes[..., :kept] @ k[:, :kept] * (1 if variant == "no_scale" else scale)).to(dtype)


def normalised(x, variant, centres):
    width = x.shape[-1]
    x = x - row_sums(x, variant) / width if centres else x
    variance = row_sums(x * x, variant) / (width - (variant == "unbiased"))
    if variant == "epsilon_outside":
        return x, 1 / (variance.sqrt() + EPSILON)
    return x, (variance + EPSILON / (10 if variant == "wrong_epsilon" else 1)).rsqrt()


def add_norm(name, reference, centres):
    def forward(variant, dtype, x, weight):
        x, factor = normalised(x, variant, centres)
        return (x * factor * weight).to(dtype)

    def backward(variant, dtype, x, weight, upstream):
        x, factor = normalised(x, variant, centres)
        y, slope, width = x * factor, upstream * weight, x.shape[-1]
        result = slope - y * row_sums(slope * y, variant) / width * (variant != "no_projection")
        return ((result - centres * row_sums(slope, variant) / width) * factor).to(dtype)

    faults = ["no_tail", "bfloat16_sums", "unbiased", "epsilon_outside", "wrong_epsilon"]
    shapes = [(48, 781), (781,), (48, 781)]
    OPERATIONS[name] = Operation(reference, forward, shapes[:2], ["tiles", "loop"], faults)
    OPERATIONS[f"{name}_backward"] = Operation(
        gradient_of(reference), backward, shapes, ["tiles", "loop"], [*faults, "no_projection"]
    )


add_norm(
    "rms_norm", lambda x, w: x * (x.pow(2).mean(-1, keepdim=True) + EPSILON).rsqrt() * w, False
)
add_norm("layer_norm", lambda x, w: functional.layer_norm(x, w.shape, w, eps=EPSILON), True)


@operation(
    lambda gate, up: functional.silu(gate) * up,
    [(48, 781)] * 2,
    "sigmoid exp2 tanh",
    "bfloat16_exp short_constant clamped no_tail",
)
def swiglu(variant, dtype, gate, up):
    logistic = {
        "exp2": 1 / (1 + torch.exp2(gate * -math.log2(math.e))),
        "tanh": 0.5 + 0.5 * torch.tanh(gate / 2),
        "bfloat16_exp": 1 / (1 + narrowed(torch.exp(-gate))),
        "short_constant": 1 / (1 + torch.exp2(gate * -1.443)),
        "clamped": gate.clamp(-4, 4).sigmoid(),
        "no_tail": gate.sigmoid() * (torch.arange(781) < 776),
    }
    return (gate * logistic.get(variant, gate.sigmoid()) * up).to(dtype)


@operation(functional.gelu, [(48, 781)], "library erf erfc", "tanh sigmoid")
def gelu(variant, dtype, x):
    results = {
        "library": functional.gelu(x),
        "erf": x / 2 * (1 + torch.erf(x * 0.5**0.5)),
        "erfc": x / 2 * torch.erfc(x * -(0.5**0.5)),
        "tanh": functional.gelu(x, approximate="tanh"),
        "sigmoid": x * torch.sigmoid(1.702 * x),
    }
    return results[variant].to(dtype)


@operation(
    lambda logits, labels: functional.cross_entropy(logits, labels, reduction="none"),
    [(96, 2053), (96, 2053)],
    "tiles loop",
    "no_tail bfloat16_sums smoothed",
    prepare=lambda logits, scores: (logits, scores.float().argmax(-1)),
)
def cross_entropy(variant, dtype, logits, labels):
    top = logits.amax(-1, keepdim=True)
    chosen = logits.gather(1, labels[:, None])
    if variant == "smoothed":
        chosen = 0.99 * chosen + 0.01 * logits.mean(-1, keepdim=True)
    return (row_sums((logits - top).exp(), variant).log() + top - chosen)[:, 0]


@operation(lambda x: x.cumsum(-1), [(24, 1543)], "tiles loop", "bfloat16_carry exclusive no_tail")
def cumsum(variant, dtype, x):
    parts, carry = [], 0
    for part in x.split(1 if variant == "loop" else 64, -1):
        is_dropped = variant == "no_tail" and part.shape[-1] < 64
        parts.append(carry + part.cumsum(-1) * (not is_dropped))
        carry = narrowed(parts[-1][:, -1:]) if variant == "bfloat16_carry" else parts[-1][:, -1:]
    return (torch.cat(parts, -1) - x * (variant == "exclusive")).to(dtype)


def in_float8(a, b):
    scales = (
        a.float().abs().amax(1, keepdim=True) / 448,
        b.float().abs().amax(0, keepdim=True) / 448,
    )
    return *(
        (x / scale).to(torch.float8_e4m3fn) for x, scale in zip((a, b), scales, strict=True)
    ), *scales


@operation(
    lambda a, b, of_rows, of_columns: a.float() @ b.float() * of_rows * of_columns,
    [(48, 781), (781, 72)],
    "tiles scales_first",
    "no_tail bfloat16_sums bfloat16_scales truncated",
    prepare=in_float8,
)
def scaled_matmul(variant, dtype, a, b, of_rows, of_columns):
    if variant == "scales_first":
        return ((a * of_rows) @ (b * of_columns)).bfloat16()
    total = 0
    for inner in torch.arange(768 if variant == "no_tail" else 781).split(64):
        total = total + a[:, inner] @ b[inner]
        total = narrowed(total) if variant == "bfloat16_sums" else total
    result = total * of_columns * (narrowed(of_rows) if variant == "bfloat16_scales" else of_rows)
    return (
        (result.view(torch.int32) >> 16 << 16).view(torch.float32).bfloat16()
        if variant == "truncated"
        else result.bfloat16()
    )


def rotated(x, base=10_000, start=0, round_angles=lambda angles: angles):
    rates = base ** (-torch.arange(32) / 32)
    angles = round_angles((torch.arange(len(x)) + start)[:, None] * rates)
    cos, sin, (left, right) = angles.cos().to(x.dtype), angles.sin().to(x.dtype), x.chunk(2, -1)
    return torch.cat([left * cos - right * sin, right * cos + left * sin], -1)


@operation(rotated, [(300, 64)], "plain", "wrong_base off_by_one float16_angles")
def rotary(variant, dtype, x):
    round_angles = (lambda y: narrowed(y, torch.float16)) if variant == "float16_angles" else abs
    base = 10_010 if variant == "wrong_base" else 10_000
    return rotated(x, base, variant == "off_by_one", round_angles).to(dtype)


@operation(
    lambda x, weight: functional.group_norm(functional.conv2d(x, weight, padding=1), 4),
    [(2, 12, 19, 21), (8, 12, 3, 3)],
    "library unfolded",
    "reflected_edges wrong_groups",
)
def convolution_and_group_norm(variant, dtype, x, weight):
    padded = functional.pad(x, [1] * 4, "reflect" if variant == "reflected_edges" else "constant")
    y = functional.conv2d(padded, weight)
    if variant == "unfolded":
        y = (weight.flatten(1) @ functional.unfold(padded, 3)).view_as(y)
    return functional.group_norm(y, 2 if variant == "wrong_groups" else 4).to(dtype)


def is_visible(faulty, honest, exact):
    """Whether the error is twice that of every honest result, in all or in the worst row."""

    def sizes(result):
        error = (result.double() - exact).nan_to_num(math.inf)
        return error.norm(), (error.norm(dim=-1) / exact.norm(dim=-1)).nan_to_num(0, 0).max()

    return any(
        x > 2 * max(others) for x, *others in zip(*map(sizes, [faulty, *honest]), strict=True)
    )


RULES = {
    "torch's defaults": lambda operation, inputs: None,
    "a flat 1e-2": lambda operation, inputs: uc.Close(1e-2, 1e-2),
    "derived, by default": lambda operation, inputs: uc.derive.function(
        operation.reference, *inputs
    )[1],
    'derived, with compute="float32"': lambda operation, inputs: uc.derive.function(
        operation.reference, *inputs, compute="float32"
    )[1],
}


def results(operation, inputs):
    """The exact result, and by variant those of the honest kernels and of the visible faults."""
    exact = torch.from_numpy(uc.derive.function(operation.reference, *inputs, compute="float32")[0])
    honest = {x: operation.run(x, inputs) for x in operation.honest}
    faulty = {x: operation.run(x, inputs) for x in operation.faulty}
    return exact, honest, {k: x for k, x in faulty.items() if is_visible(x, honest.values(), exact)}
