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
    Accuracy.EXPONENTIAL: "exp exp2 pow cosh i0 special_i0e special_i1 special_i1e special_erfcx",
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
    """max min topk sort kthvalue median nanmedian cummax cummin max_pool2d_with_indices
    max_pool3d_with_indices adaptive_max_pool2d adaptive_max_pool3d""".split()
)

INTERPOLATIONS = frozenset(
    """upsample_linear1d_backward upsample_bilinear2d_backward upsample_trilinear3d_backward
    upsample_bicubic2d_backward _upsample_bicubic2d_aa _upsample_bicubic2d_aa_backward
    _upsample_bilinear2d_aa _upsample_bilinear2d_aa_backward""".split()
)

# They are linear in their floats, with weights up to 1. Only the cubics have negative ones.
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
