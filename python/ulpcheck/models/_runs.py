"""Runs a port and its reference once each, and prepares the reference's copies for the replays."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import nn

from ulpcheck.models._arguments import Arguments
from ulpcheck.models._calls import Call, record_calls
from ulpcheck.models._judge import OnnxValues
from ulpcheck.models._onnx import OnnxRun
from ulpcheck.models._replay import FLOATS, Replayer, device_of, main_dtype, state_of
from ulpcheck.models._values import converted, tensors_in


class Runs(NamedTuple):
    ours: list[Call]  # The port's. The model's own call is the last.
    theirs: list[Call]
    exact: Replayer
    baseline: Replayer
    precision: torch.dtype  # The port's.
    notes: list[str]

    @property
    def least_error(self) -> float:
        """Wide formats get more, as 16 bits hide the order in which another kernel sums."""
        epsilons = 0.25 if self.precision.itemsize == 2 else 16
        has_no_wider = self.exact.dtype == self.precision  # The baseline then shows no error.
        return epsilons * torch.finfo(self.precision).eps * (8 if has_no_wider else 1)


def run_both(port: Any, reference: nn.Module, arguments: Arguments) -> Runs:
    _refuse_dropout("reference", reference)
    is_torch = isinstance(port, nn.Module)
    ours = _run_module(port, arguments) if is_torch else _run_onnx(port, arguments)

    weights = state_of(port) if is_torch else {}
    outputs = [x for call in ours for x in tensors_in(call.output).values()]
    stored = main_dtype(weights.values()) or main_dtype(outputs) or torch.float32
    # Wide weights with narrow results are the mark of autocast.
    autocast = (
        main_dtype(x for x in outputs if x.element_size() == 2) if stored.itemsize > 2 else None
    )
    precision = autocast or stored
    own = main_dtype(state_of(reference).values()) or torch.float32
    wider = max(
        own, torch.float32 if precision.itemsize == 2 else torch.float64, key=lambda x: x.itemsize
    )
    notes = [f"The reference is in {own}, narrower than the port. Are they swapped?"] * (
        own.itemsize < precision.itemsize
    )

    def replayer(*options: Any) -> Replayer:
        made = Replayer(reference, *options)
        # Transformers' eager attention rounds its scores, so its limits must come from itself.
        is_eager = getattr(getattr(port, "config", None), "_attn_implementation", None) == "eager"
        if is_eager and (choose := getattr(made.model, "set_attn_implementation", None)):
            choose("eager")
        return made

    def record(exact: Replayer) -> list[Call]:
        with _running("reference", exact.model):
            return record_calls(exact.model, exact.converted(arguments, *FLOATS))

    try:
        theirs = record(exact := replayer(wider, {}))
    except ValueError:
        if wider == own:
            raise
        theirs = record(exact := replayer(own, {}))
        notes.append(
            f"The reference does not run in {wider}, so its results in {own} count as exact."
        )
    return Runs(ours, theirs, exact, replayer(stored, weights, autocast), precision, notes)


def _run_module(port: nn.Module, arguments: Arguments) -> list[Call]:
    _refuse_dropout("port", port)
    dtype = main_dtype(state_of(port).values())
    given = converted(arguments, dict.fromkeys(FLOATS, dtype) if dtype else {}, device_of(port))
    with _running("port", port):
        return record_calls(port, given)


def _run_onnx(port: Any, arguments: Arguments) -> list[Call]:
    def values(arrays: list[Any]) -> OnnxValues:
        return OnnxValues(map(torch.tensor, arrays))

    run = OnnxRun(port, arguments)
    calls = [
        Call(name, 1, values(entering), values(leaving))
        for name, entering, leaving in run.modules()
    ]
    return [
        *calls,
        Call("", 1, values([]), values([run.made[x] for x in run.outputs if x in run.made])),
    ]


def _refuse_dropout(label: str, model: nn.Module) -> None:
    for name, module in model.named_modules():
        if module.training and "Dropout" in type(module).__name__ and getattr(module, "p", 0):
            raise ValueError(
                f"the {label} is in training mode, and its {name} is random; call .eval()"
            )


@contextlib.contextmanager
def _running(label: str, model: nn.Module) -> Iterator[None]:
    """Leaves the model's buffers and the random state as they were, and words any error."""
    owners = [(x._buffers, dict(x._buffers)) for x in model.modules()]
    values = [(x, x.clone()) for x in model.buffers() if not x.is_inference()]
    state = torch.get_rng_state()
    try:
        yield
        is_random = not torch.equal(state, torch.get_rng_state())
    except Exception as error:
        raise ValueError(
            f"the {label} rejects these inputs: {type(error).__name__}: {error}"
        ) from error
    finally:
        torch.set_rng_state(state)
        for buffers, before in owners:
            buffers.update(before)
        for buffer, value in values:
            buffer.data.copy_(value)
    if is_random and any(x.training for x in model.modules()):
        raise ValueError(
            f"the {label} is in training mode, and has dropout or the like; call .eval()"
        )
