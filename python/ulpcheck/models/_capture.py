"""``capture``: a model's intermediate outputs, by name."""

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ulpcheck._api.open import open_tensors
from ulpcheck._base.arguments import flag, is_instance
from ulpcheck._base.nested import flatten
from ulpcheck.models._arguments import Arguments, is_onnx, read_arguments
from ulpcheck.models._onnx import OnnxRun


def capture(
    model: Any,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    gradients: bool | Callable[[Any], Any] = False,
    folder: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Run a model once, and return a copy of each intermediate output, in the order of the run.

    Args:
        model: A torch module, or an ONNX model or its path.
        args, kwargs: What it is called with.
        gradients: Also record the gradient of each output and parameter, as ``"name:grad"``. A
            function turns the model's result into the loss. With True, the loss is the result's
            ``loss``, or else a fixed weighted sum of its first tensor.
        folder: A new or empty folder. The tensors are written there as they come, and are not held
            in memory. ``ulpcheck compare`` reads it in the same order.

    Returns:
        A module's first tensor has its name, and any others ``"name:1"`` or ``"name:key"``. A
        second call is ``"name#2"``, and the model's own result is ``"output"``. The names of an
        ONNX model are those of its values.
    """
    arguments, runs_onnx = read_arguments(args, kwargs), is_onnx("model", model)
    wants_gradients = callable(gradients) or flag("gradients", gradients)
    if runs_onnx and wants_gradients:
        raise ValueError("gradients are only for a torch module, and model is an ONNX model")
    store = _Store(None if folder is None else Path(folder))
    if runs_onnx:
        for name, value in OnnxRun(model, arguments).made.items():
            store.add(name, value)
    else:
        _capture_modules(model, arguments, gradients, store)
    return store.finish()


class _Store:
    _INDEX = "capture.index.json"

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._kept: dict[str, Any] = {}  # Each tensor, or the name of its file.
        if folder:
            if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
                raise ValueError(f"folder {folder} is not an empty folder; name a new one")
            folder.mkdir(parents=True, exist_ok=True)

    def unused(self, name: str) -> str:
        number = 1
        while (found := name if number == 1 else f"{name}#{number}") in self._kept:
            number += 1
        return found

    def add(self, name: str, tensor: Any) -> None:
        is_torch = is_instance(tensor, "torch", "Tensor")
        self._kept[name] = tensor.detach().clone() if is_torch else tensor
        if self._folder:
            path = self._folder / f"{len(self._kept):05}.{'pt' if is_torch else 'npz'}"
            if is_torch:
                sys.modules["torch"].save({name: self._kept[name].cpu()}, path)
            else:
                np.savez(path, **{name: tensor})
            self._kept[name] = path.name

    def finish(self) -> dict[str, Any]:
        if not self._folder:
            return self._kept
        index = {"metadata": {"order": "run"}, "weight_map": self._kept}
        (self._folder / self._INDEX).write_text(json.dumps(index, indent=2), "utf-8")
        return open_tensors(self._folder)


def _capture_modules(model: Any, arguments: Arguments, gradients: Any, store: _Store) -> None:
    import torch

    from ulpcheck.models._calls import hooked, without_fused_layers

    def after(module: str, output: Any) -> None:
        first = store.unused(module or "output")
        tensors = [x for x in flatten("a result", output).items() if isinstance(x[1], torch.Tensor)]
        for number, (key, tensor) in enumerate(tensors):
            store.add(name := f"{first}:{key}" if number else first, tensor)
            if gradients and tensor.requires_grad and not tensor.is_leaf:
                tensor.register_hook(lambda found, name=name: store.add(f"{name}:grad", found))

    with torch.set_grad_enabled(bool(gradients)), without_fused_layers(), hooked(model, after):
        result = model(*arguments[0], **arguments[1])
        if not gradients:
            return
        loss = gradients(result) if callable(gradients) else _loss_of(flatten("the result", result))
    parameters = {name: x for name, x in model.named_parameters() if x.requires_grad}
    if not (
        parameters and isinstance(loss, torch.Tensor) and loss.requires_grad and loss.numel() == 1
    ):
        raise ValueError(
            "gradients need a loss that is one number, and a parameter that requires grad"
        )
    found = torch.autograd.grad(loss, list(parameters.values()), allow_unused=True)
    for name, gradient in zip(parameters, found, strict=True):
        if gradient is not None:
            store.add(f"{name}:grad", gradient.to_dense())


def _loss_of(results: dict[str, Any]) -> Any:
    """A plain sum would have no gradient behind a softmax or a norm."""
    first = results.get("loss", next(iter(results.values()), None))
    if first is None or first.numel() == 1:
        return first
    weights = np.random.default_rng(0).integers(-8, 9, tuple(first.shape)) / 8
    return (first * first.new_tensor(weights)).sum()
