"""Operations of torch, written with simpler ones whose errors have a model."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from ulpcheck.derive._rounding import unmodelled
from ulpcheck.derive._torch_resampling import grid_sample, linear_resize

Tensor = torch.Tensor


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


def _distance_gradient(upstream: Tensor, a: Tensor, b: Tensor, p: float, found: Tensor) -> Tensor:
    apart, found = a[..., None, :] - b[..., None, :, :], found[..., None]
    if p == math.inf:
        slopes = apart.sign() * (apart.abs() == found)
    else:
        sizes = (apart.abs() / found) ** (p - 1) if p else 0
        slopes = torch.where(apart == 0, 0, apart.sign() * sizes)
    return (upstream[..., None] * slopes).sum(-2)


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
    _aten._cdist_backward.default: _distance_gradient,
    **{
        x.default: functools.partial(linear_resize, x.default)
        for x in (_aten.upsample_linear1d, _aten.upsample_bilinear2d, _aten.upsample_trilinear3d)
    },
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


def _attention(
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


def _bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    result = (torch.einsum("...i,oij->...oj", input1, weight) * input2[..., None, :]).sum(-1)
    return result if bias is None else result + bias


def _pairwise_distances(input: Tensor, p: float = 2) -> Tensor:
    first, second = torch.triu_indices(len(input), len(input), 1)
    apart = input[first] - input[second]
    if p == 0:  # Its gradient is zero, and not missing.
        return apart.sign().abs().nan_to_num(1).sum(-1)
    return torch.linalg.vector_norm(apart, p, -1)  # type: ignore[no-any-return]


def _multi_margin_loss(
    input: Tensor,
    target: Tensor,
    *,
    p: int,
    margin: float,
    weight: Tensor | None,
    size_average: bool | None,
    reduce: bool | None,
    reduction: str,
) -> Tensor:
    if size_average is not None or reduce is not None:
        raise unmodelled("multi_margin_loss with size_average or reduce", "pass reduction=")
    labels = target.reshape(*input.shape[:-1], 1)
    shortfalls = (margin - input.gather(-1, labels) + input).relu() ** p
    shortfalls = shortfalls if weight is None else shortfalls * weight[labels]
    losses = shortfalls.scatter(-1, labels, 0).mean(-1)
    return losses if reduction == "none" else getattr(losses, reduction)()


def _embedding_bag(
    indices: Tensor,
    weight: Tensor,
    *,
    offsets: Tensor | None,
    max_norm: float | None,
    scale_grad_by_freq: bool,
    mode: str,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int | None,
    **_: Any,
) -> Tensor:
    if max_norm is not None or scale_grad_by_freq:
        raise unmodelled("embedding_bag with max_norm or scale_grad_by_freq")
    places = torch.arange(indices.numel())
    if offsets is None:
        count, bags = len(indices), places // max(indices.shape[1], 1)
    else:
        count = len(offsets) - include_last_offset
        bags = torch.searchsorted(offsets.long(), places, right=True) - 1
    indices, is_kept = indices.flatten().long(), bags < count
    if padding_idx is not None:
        is_kept &= indices != padding_idx % len(weight)
    rows, bags = functional.embedding(indices[is_kept], weight), bags[is_kept]
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.flatten()[is_kept, None]
    zeros = weight.new_zeros(count, weight.shape[1])
    if mode == "max":
        targets, none = bags[:, None].expand_as(rows), len(rows)
        top = zeros.scatter_reduce(0, targets, rows.detach(), "amax", include_self=False)
        places = torch.arange(none)[:, None].where(rows == top[bags], none)
        first = torch.full(zeros.shape, none).scatter_reduce(0, targets, places, "amin")
        return functional.pad(rows, (0, 0, 0, 1)).gather(0, first)  # A tie goes to the first.
    sums = zeros.index_add(0, bags, rows)
    return sums if mode == "sum" else sums / bags.bincount(minlength=count).clamp_min(1)[:, None]


def _ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Any,
    target_lengths: Any,
    *,
    blank: int,
    reduction: str,
    zero_infinity: bool,
) -> Tensor:
    """The recursions of Graves et al. (2006), over the labels with blanks between them."""
    frames, labels = (
        torch.as_tensor(x).long().reshape(-1) for x in (input_lengths, target_lengths)
    )
    scores = log_probs.reshape(len(log_probs), len(frames), -1)
    is_label = torch.arange(int(labels.max())) < labels[:, None]
    given = targets if targets.ndim == 1 else targets[:, : is_label.shape[1]][is_label]
    path = torch.full((len(frames), 2 * is_label.shape[1] + 1), blank)
    path[:, 1::2][is_label] = given[: int(labels.sum())].long()
    places, last = torch.arange(path.shape[1]), 2 * labels[:, None]
    is_heard = (torch.arange(len(scores))[:, None] < frames)[..., None]
    classes = path.expand(len(scores), -1, -1)
    emitted = scores.detach().gather(2, classes)

    forward = _path_sums(emitted, path, is_heard, (places == 0).expand_as(path))
    losses = -forward[-1].where((places == last) | (places == last - 1), -math.inf).logsumexp(1)
    is_dropped = (losses == math.inf) & zero_infinity
    if scores.requires_grad:
        backward = _path_sums(
            emitted.flip(0, 2), path.flip(1), is_heard.flip(0), (places == last).flip(1)
        ).flip(0, 2)
        shares = (forward + backward + losses[:, None] - emitted).exp()
        # torch's gradient is as if a log_softmax came first.
        slopes = scores.detach().exp().scatter_add(2, classes, -shares)
        slopes = slopes.where(is_heard & ~is_dropped[:, None], 0)
        losses = _with_gradient_of(losses, (scores * slopes).sum((0, 2)))
    losses = losses.where(~is_dropped, 0)
    if reduction == "mean":
        return (losses / labels.clamp_min(1)).mean()
    return losses.sum() if reduction == "sum" else losses.reshape(log_probs.shape[1:-1])


def _path_sums(emitted: Tensor, path: Tensor, is_heard: Tensor, is_start: Tensor) -> Tensor:
    """For each frame and place on the path, the logarithm of the chance of getting there."""
    may_skip = path != functional.pad(path, (2, 0), value=-1)[:, :-2]
    sums = [emitted.new_zeros(path.shape).where(is_start, -math.inf)]
    for row, counts in zip(emitted, is_heard, strict=True):
        before = functional.pad(sums[-1], (2, 0), value=-math.inf)
        ways = [sums[-1], before[:, 1:-1], before[:, :-2].where(may_skip, -math.inf)]
        sums.append((torch.stack(ways).logsumexp(0) + row).where(counts, sums[-1]))
    return torch.stack(sums[1:])


class _WithGradientOf(torch.autograd.Function):
    """The value of its first argument, with the gradient of the sum of both."""

    @staticmethod
    def forward(context: Any, value: Tensor, other: Tensor) -> Tensor:
        return value.clone()

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor, ...]:
        return upstream * 2


_with_gradient_of: Callable[[Tensor, Tensor], Tensor] = _WithGradientOf.apply


# These replace a call above autograd, which then needs no formula for its backward pass.
CALLS: dict[Any, Callable[..., Any]] = {
    functional.scaled_dot_product_attention: _attention,
    functional.bilinear: _bilinear,
    functional.pdist: _pairwise_distances,
    functional.multi_margin_loss: _multi_margin_loss,
    functional.embedding_bag: _embedding_bag,
    functional.ctc_loss: _ctc_loss,
    functional.grid_sample: grid_sample,
}
