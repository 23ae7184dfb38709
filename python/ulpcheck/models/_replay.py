"""Gives a port's own inputs to the reference's modules, at a wider precision and at the port's."""

import contextlib
import copy
import itertools
from collections import Counter, OrderedDict
from collections.abc import Iterable
from typing import Any

import torch
from torch import nn

from ulpcheck.models._arguments import Arguments
from ulpcheck.models._calls import Call, by_name
from ulpcheck.models._values import Path, Tensor, converted, map_tensors, tensors_in

FLOATS = torch.float64, torch.float32, torch.float16, torch.bfloat16


def state_of(model: nn.Module) -> dict[str, Tensor]:
    return dict(itertools.chain(model.named_parameters(), model.named_buffers()))


def main_dtype(tensors: Iterable[Tensor]) -> torch.dtype | None:
    """That of most of the floats of 16 bits or more."""
    sizes: Counter[torch.dtype] = Counter()
    for tensor in tensors:
        if tensor.is_floating_point() and tensor.element_size() > 1:
            sizes[tensor.dtype] += tensor.numel()
    return sizes.most_common(1)[0][0] if sizes else None


def device_of(model: nn.Module) -> torch.device | None:
    return next((x.device for x in itertools.chain(model.parameters(), model.buffers())), None)


class Replayer:
    """A copy of the reference in one precision. It shares the weights that need no conversion."""

    def __init__(
        self,
        reference: nn.Module,
        dtype: torch.dtype,
        like: dict[str, Tensor],
        autocast: torch.dtype | None = None,
    ) -> None:
        """``like`` has the port's weights, whose types those of the same name are to get."""
        state = state_of(reference)
        own = main_dtype(state.values())
        # deepcopy would spend most of its time on each module's empty tables of hooks.
        copies: dict[int, Any] = {
            id(x): x.copy()
            for module in reference.modules()
            for x in vars(module).values()
            if type(x) in (dict, OrderedDict, set) and not x
        }
        for name, tensor in state.items():
            wanted = dtype if tensor.dtype == own or dtype == torch.float64 else tensor.dtype
            wanted = main_dtype([like[name]] if name in like else []) or wanted
            is_parameter = isinstance(tensor, nn.Parameter)
            data = tensor.detach().to(
                wanted if tensor.is_floating_point() else tensor.dtype, copy=not is_parameter
            )
            copies[id(tensor)] = nn.Parameter(data, requires_grad=False) if is_parameter else data
        self.model = copy.deepcopy(reference, copies)
        self._modules = dict(self.model.named_modules())
        for module in self._modules.values() if dtype == torch.float64 else ():
            module.register_forward_pre_hook(_keep_masks_within_float32, with_kwargs=True)
        self.dtype, self._device, self._autocast = dtype, device_of(reference), autocast

    def converted(self, value: Any, *dtypes: torch.dtype) -> Any:
        return converted(value, dict.fromkeys(dtypes, self.dtype), self._device)

    def run(self, name: str, arguments: Arguments) -> Any:
        kind = self._device.type if self._device else "cpu"
        with torch.autocast(kind, self._autocast) if self._autocast else contextlib.nullcontext():
            return self._modules[name](*arguments[0], **arguments[1])


def _keep_masks_within_float32(module: nn.Module, args: Any, kwargs: dict[str, Any]) -> None:
    """Models take a softmax in float32, where the least float64 would turn a padded row to NaN."""
    for name, x in by_name(module, (args, kwargs)).items():
        if "mask" in str(name) and isinstance(x, Tensor) and x.dtype == torch.float64:
            x.data = x.masked_fill(x == torch.finfo(x.dtype).min, torch.finfo(torch.float32).min)


def with_inputs_of(port: Call, reference: Call, module: nn.Module) -> Arguments | None:
    """The reference's own call, with the port's tensors wherever it has ones of that kind.

    A mask that only one of them passes, or passes in another form, so stays the reference's. None
    if the two calls do not take the same activations.
    """
    theirs = tensors_in(reference.inputs)
    ours = tensors_in(port.inputs)
    if isinstance(port.inputs, list):
        paired = {
            path: found
            for path, x in theirs.items()
            if (found := nearest(x, port.inputs)) is not None
        }
    else:
        paired = {
            path: ours[path]
            for path, x in theirs.items()
            if path in ours and is_like(ours[path], x)
        }
        # Arguments that the port has renamed pair up in order.
        spare = [x for path, x in ours.items() if path[0] not in reference.inputs]
        for path, x in theirs.items():
            if path[0] not in port.inputs and spare and is_like(spare[0], x):
                paired[path] = spare.pop(0)
    if theirs and next(iter(theirs)) not in paired:
        return None
    names = list(by_name(module, (reference.arguments[0], {})))

    def replace(path: Path, tensor: Any) -> Any:
        return paired.get((names[path[1]] if path[0] == 0 else path[1], *path[2:]), tensor)

    arguments: Arguments = map_tensors(replace, reference.arguments)
    return arguments


def are_the_same(given: Arguments, own: Arguments) -> bool:
    """Whether the port has changed no input, as where all are tokens. Floats always differ."""
    return all(
        x is y or (not x.is_floating_point() and x.device == y.device and torch.equal(x, y))
        for x, y in zip(tensors_in(given).values(), tensors_in(own).values(), strict=True)
    )


def is_like(x: Tensor, y: Tensor) -> bool:
    kinds = [(z.is_floating_point(), z.dtype == torch.bool) for z in (x, y)]
    return x.shape == y.shape and kinds[0] == kinds[1]


def nearest(tensor: Tensor, candidates: list[Tensor]) -> Tensor | None:
    """An ONNX model's values have no roles, so each stands for the tensor that it is most like."""
    alike = [x for x in candidates if is_like(x, tensor)]
    if len(alike) < 2:
        return next(iter(alike), None)
    return min(alike, key=lambda x: float((x.double() - tensor.cpu().double()).nan_to_num().norm()))
