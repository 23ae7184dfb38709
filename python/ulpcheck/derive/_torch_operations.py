"""torch's operations, by the way in which they err. The names are those of ATen."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ulpcheck.derive._rounding import Accuracy

Tensor = torch.Tensor

# They move, select or make values, and round nothing. Views need no entry.
EXACT = frozenset(
    """abs alias_copy all amax amin aminmax angle any as_strided as_strided_scatter
    _assert_async block_diag cat channel_shuffle clamp clamp_max clamp_min clone complex
    _conj_physical conj_physical constant_pad_nd copy copysign count_nonzero detach
    diag_embed diagonal_backward diagonal_scatter _efficientzerotensor embedding empty
    empty_like empty_strided eq equal eye fill flip fmax fmin full full_like gather
    hardshrink_backward hardtanh im2col index index_copy index_fill index_put
    _index_put_impl index_select is_same_size isfinite isin isinf isnan isneginf isposinf
    _local_scalar_dense logical_and logical_not logical_or logical_xor masked_fill
    masked_scatter masked_select maximum minimum nan_to_num native_channel_shuffle ne neg
    new_empty new_empty_strided new_full new_ones new_zeros nonzero nonzero_static ones
    ones_like pixel_shuffle pixel_unshuffle put reflection_pad1d reflection_pad2d
    reflection_pad3d repeat replication_pad1d replication_pad2d replication_pad3d
    _reshape_copy resize roll rot90 scalar_tensor scatter select_backward select_scatter
    slice_backward slice_scatter softshrink_backward squeeze stack t take
    threshold_backward transpose tril triu _unique2 unique_consecutive _unsafe_index
    _unsafe_index_put unsafe_split unsafe_split_with_sizes _unsafe_view unsqueeze
    upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d
    _upsample_nearest_exact2d _upsample_nearest_exact3d where zero zeros zeros_like""".split()
)

_FUNCTIONS = {
    Accuracy.ROUNDED: "mul arange linspace ldexp polar",
    Accuracy.APPROXIMATE: "div reciprocal sqrt rsqrt hypot atan2 asin acos atan tan logspace",
    Accuracy.EXPONENTIAL: "exp exp2 pow cosh i0 i1 special_i0e special_i1e special_erfcx",
    Accuracy.CANCELLING: """sinh asinh acosh atanh tanh sin cos sinc log log2 log10 log1p expm1 erf
        erfc erfinv lgamma digamma special_ndtri special_log_ndtr sigmoid softplus elu celu""",
}
FUNCTIONS = {name: kind for kind, names in _FUNCTIONS.items() for name in names.split()}

GATED = frozenset({"gelu", "silu", "mish"})
ADDITIONS = frozenset({"add", "sub", "rsub"})
COMPARISONS = frozenset({"lt", "le", "gt", "ge"})

# Their result jumps with their first argument.
STEPS = frozenset(
    "round floor ceil trunc sign sgn signbit argmax argmin bucketize searchsorted".split()
)

# They give values, and then the indices of those, unless they reduce the whole tensor.
SELECTIONS = frozenset(
    """max min topk sort kthvalue median cummax cummin max_pool2d_with_indices
    max_pool3d_with_indices adaptive_max_pool2d adaptive_max_pool3d""".split()
)

INTERPOLATIONS = frozenset(
    f"upsample_{x}_backward" for x in ("linear1d", "bilinear2d", "trilinear3d")
)

# They are linear in their floats, with weights from 0 to 1.
SUMS = INTERPOLATIONS.union(
    """sum nansum mean trace index_add scatter_add embedding_dense_backward col2im unfold_backward
    avg_pool2d avg_pool3d avg_pool2d_backward avg_pool3d_backward _adaptive_avg_pool2d
    _adaptive_avg_pool3d _adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward
    max_pool2d_with_indices_backward max_pool3d_with_indices_backward adaptive_max_pool2d_backward
    adaptive_max_pool3d_backward reflection_pad1d_backward reflection_pad2d_backward
    reflection_pad3d_backward replication_pad1d_backward replication_pad2d_backward
    replication_pad3d_backward upsample_nearest1d_backward upsample_nearest2d_backward
    upsample_nearest3d_backward _upsample_nearest_exact1d_backward
    _upsample_nearest_exact2d_backward _upsample_nearest_exact3d_backward""".split()
)


def _terms_of_convolution(x: Tensor, weight: Tensor, *options: Any) -> list[int]:
    is_transposed, groups = options[4], options[6]
    channels = len(weight) // groups if is_transposed else weight.shape[1]
    return [channels * math.prod(weight.shape[2:])]


def _terms_of_gradients(gradient: Tensor, x: Tensor, weight: Tensor, *_: Any) -> list[int]:
    places = gradient.numel() // max(gradient.shape[1], 1)
    return [weight.numel() // max(x.shape[1], 1), places, places]


# For each matrix product, the number of terms in the sums of each of its results.
PRODUCTS: dict[str, Callable[..., list[int]]] = {
    **dict.fromkeys(["mm", "bmm", "mv", "dot", "vdot"], lambda a, *_: [a.shape[-1]]),
    "convolution": _terms_of_convolution,
    "convolution_backward": _terms_of_gradients,
}


def kind_of_reduction(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> str:
    """The name of an operation that errs alike, for one whose arguments say how it reduces."""
    if name in ("index_put", "_index_put_impl", "_unsafe_index_put", "put"):
        return "index_add" if arguments[3:4] == (True,) or options.get("accumulate") else name
    if name in ("scatter", "scatter_reduce", "index_reduce"):
        way = options.get("reduce", arguments[4] if len(arguments) > 4 else "amax")
        known = {"amax": "scatter", "amin": "scatter", "sum": "index_add", "add": "index_add"}
        return "index_add" if way == "mean" else known.get(way, f"{name} by {way}")
    return name


def _with_addend(multiply: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Tensor]:
    def add(addend: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
        product = multiply(a, b) if alpha == 1 else alpha * multiply(a, b)
        return product + (addend if beta == 1 else beta * addend) if beta else product

    return add


def _variance_and_mean(
    x: Tensor, dim: Any = None, *, correction: float | None = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    mean = x.mean(dim, keepdim=True)
    count = x.numel() // max(mean.numel(), 1) - (1 if correction is None else correction)
    variance = (x - mean).square().sum(dim, keepdim=keepdim) / max(count, 0)
    return variance, mean.reshape(variance.shape)


def _deviation_and_mean(*arguments: Any, **options: Any) -> tuple[Tensor, Tensor]:
    variance, mean = _variance_and_mean(*arguments, **options)
    return variance.sqrt(), mean


def _divided(a: Tensor, b: Any, *, rounding_mode: str | None) -> Tensor:
    quotient = torch.div(a, b)
    return getattr(quotient, rounding_mode)() if rounding_mode else quotient


_aten = torch.ops.aten

# torch has no decomposition of these, or one that hides a sum or a choice.
DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    _aten.addmm.default: _with_addend(torch.mm),
    _aten.addmv.default: _with_addend(torch.mv),
    _aten.baddbmm.default: _with_addend(torch.bmm),
    _aten.addbmm.default: _with_addend(lambda a, b: torch.bmm(a, b).sum(0)),
    _aten.var_mean.correction: _variance_and_mean,
    _aten.std_mean.correction: _deviation_and_mean,
    _aten.var.correction: lambda *x, **options: _variance_and_mean(*x, **options)[0],
    _aten.std.correction: lambda *x, **options: _deviation_and_mean(*x, **options)[0],
    _aten.div.Tensor_mode: _divided,
    _aten.div.Scalar_mode: _divided,
    _aten.floor_divide.default: lambda a, b: (a / b).floor(),
    _aten._cdist_forward.default: lambda a, b, p, _: torch.linalg.vector_norm(
        a[..., None, :] - b[..., None, :, :], p, -1
    ),
}


def one_by_one(name: str) -> Callable[..., Any] | None:
    """The formula of ``_foreach_<name>``, which optimisers use on lists of tensors."""
    if (
        operation := getattr(_aten, "linalg_vector_norm" if name == "norm" else name, None)
    ) is None:
        return None

    def on_one(*arguments: Any, **options: Any) -> Any:
        if name.startswith("addc") and len(arguments) > 3:
            return operation(*arguments[:3], value=arguments[3])
        return operation(*arguments[: 2 if name == "norm" else None], **options)

    def on_each(*arguments: Any, **options: Any) -> list[Tensor] | None:
        count = max(len(x) for x in arguments if isinstance(x, list))
        columns = [x if isinstance(x, list) else [x] * count for x in arguments]
        results = [on_one(*row, **options) for row in zip(*columns, strict=True)]
        return None if name.endswith("_") else results

    return on_each


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """torch's own formula scales the operands first, which would allow them another rounding."""
    if enable_gqa:
        key, value = (x.repeat_interleave(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    scores = query @ key.mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        scores = scores.masked_fill(
            scores.new_ones(scores.shape[-2:], dtype=torch.bool).triu(1), -math.inf
        )
    if attn_mask is not None:
        is_flags = attn_mask.dtype == torch.bool
        scores = scores.masked_fill(~attn_mask, -math.inf) if is_flags else scores + attn_mask
    weights = scores.softmax(-1) if attn_mask is None else _aten._safe_softmax(scores, -1)
    return torch.dropout(weights, dropout_p, True) @ value
