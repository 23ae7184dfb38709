"""Finds which rows of a model's activations are to be judged."""

from typing import Any

import torch

from ulpcheck._inputs.arrays import as_unmasked_tensor
from ulpcheck.models._calls import Call
from ulpcheck.models._values import Tensor, tensors_in


def given_mask(where: Any, model: Call) -> Tensor:
    mask = torch.tensor(as_unmasked_tensor("where", where).in_memory().values() != 0)
    while mask.ndim > 1 and mask.shape[-1] == 1:
        mask = mask[..., 0]
    shapes = {x.shape[: mask.ndim] for x in tensors_in((model.inputs, model.output)).values()}
    if mask.shape not in shapes:
        raise ValueError(
            f"where has shape {tuple(mask.shape)}, which begins no input or result of the model"
        )
    if not mask.any():
        raise ValueError("where selects nothing")
    return mask


def attention_mask(calls: list[Call]) -> Tensor | None:
    """Kernels differ at padding, and nothing reads it there."""
    inputs = calls[-1].inputs
    mask = inputs.get("attention_mask")
    if not isinstance(mask, Tensor) or mask.ndim != 2 or mask.all() or mask.min() < 0:
        return None
    # The encoder's mask says nothing of the decoder's tokens, even if they are as many.
    has_both = all(any(part in x.name for x in calls) for part in ("encoder", "decoder."))
    tokens = inputs.get("input_ids", inputs.get("inputs_embeds", mask))
    if has_both or not mask.any() or not isinstance(tokens, Tensor) or tokens.ndim < 2:
        return None
    return mask[:, -tokens.shape[1] :].cpu() != 0  # With a cache, it covers the past too.
