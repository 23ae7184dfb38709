"""Runs a port and its reference, and judges each module on the port's own inputs."""

import contextlib
import dataclasses
import re
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import nn

from ulpcheck._base.words import listed
from ulpcheck._inputs.arrays import as_unmasked_tensor
from ulpcheck.models._arguments import Arguments
from ulpcheck.models._calls import Call, record_calls
from ulpcheck.models._differences import differences_between
from ulpcheck.models._judge import Judge, Judged, OnnxValues, paired_outputs
from ulpcheck.models._matching import matched_names, parent_of
from ulpcheck.models._onnx import OnnxRun
from ulpcheck.models._replay import Replayer, device_of, main_dtype, state_of, with_inputs_of
from ulpcheck.models._values import Tensor, converted, tensors_in

_FLOATS = torch.float64, torch.float32, torch.float16, torch.bfloat16
_GROSS = 10  # Times its limit. Rounding never gets there.


class Isolation:
    """``judged`` has the worst call of each module, by the port's name. Inner ones come first."""

    def __init__(
        self,
        port: Any,
        reference: nn.Module,
        arguments: Arguments,
        where: Any,
        rename: Mapping[str, str],
        factor: float,
    ) -> None:
        self._port, self._reference = port if isinstance(port, nn.Module) else None, reference
        self._modules = dict(reference.named_modules())
        self.judged: dict[str, Judged] = {}
        self.notes: list[str] = []
        self.cautions: list[str] = []
        for label, model in ("port", self._port), ("reference", reference):
            _refuse_dropout(label, model)
        with torch.inference_mode(False), torch.no_grad():
            ours = self._run_port(port, arguments)
            self._make_replayers(ours)
            with _running("reference", self._exact.model):
                theirs = record_calls(self._exact.model, self._exact.converted(arguments, *_FLOATS))
            self._names, self._guessed = matched_names(self._port, reference, ours, theirs, rename)
            has_channels = any(isinstance(x, nn.Conv2d | nn.Conv3d) for x in reference.modules())
            self._judge = Judge(factor, self._precision, _mask_of(where, theirs[-1]), has_channels)
            self._judge_calls(ours, theirs)
        self._excuse_what_was_restructured()

    def _run_port(self, port: Any, arguments: Arguments) -> list[Call]:
        if self._port is None:
            onnx = OnnxRun(port, arguments)
            results = [onnx.made[x] for x in onnx.outputs if x in onnx.made]
            return [
                Call(
                    name,
                    1,
                    OnnxValues(map(torch.tensor, entering)),
                    OnnxValues(map(torch.tensor, leaving)),
                )
                for name, entering, leaving in [*onnx.modules(), ("", [], results)]
            ]
        dtype = main_dtype(state_of(port).values())
        given = converted(
            arguments, dict.fromkeys(_FLOATS, dtype) if dtype else {}, device_of(port)
        )
        with _running("port", port):
            return record_calls(port, given)

    def _make_replayers(self, calls: list[Call]) -> None:
        weights = state_of(self._port) if self._port is not None else {}
        outputs = [x for call in calls for x in tensors_in(call.output).values()]
        stored = main_dtype(weights.values()) or main_dtype(outputs) or torch.float32
        narrow = main_dtype(x for x in outputs if x.element_size() == 2)
        autocast = narrow if stored.itemsize > 2 else None  # Wide weights, yet narrow results.
        self._precision = autocast or stored
        own = main_dtype(state_of(self._reference).values()) or torch.float32
        wider = torch.float32 if self._precision.itemsize == 2 else torch.float64
        self._exact = Replayer(self._reference, max(own, wider, key=lambda x: x.itemsize), {})
        self._baseline = Replayer(self._reference, stored, weights, autocast)

        # Transformers' eager attention rounds its scores, so its limits must come from itself.
        if getattr(getattr(self._port, "config", None), "_attn_implementation", None) == "eager":
            for replayer in self._exact, self._baseline:
                getattr(replayer.model, "set_attn_implementation", str)("eager")

    def _judge_calls(self, ours: list[Call], theirs: list[Call]) -> None:
        by_key = {(x.name, x.number): x for x in theirs}
        kinds = {} if self._port is None else dict(self._port.named_modules())
        still_run = {
            self._names.get(x.name) for x in ours if type(kinds.get(x.name)) is not nn.Identity
        }
        counts = [{x.name: x.number for x in calls} for calls in (ours, theirs)]
        readers: dict[
            int, Call
        ] = {}  # Of each tensor: a module with no other input that the port lacks.
        for call in theirs:
            inputs = list(tensors_in(call.inputs).values())
            if len(inputs) == 1 and call.name not in still_run:
                readers.setdefault(id(inputs[0]), call)

        absorbed: set[str] = set()
        containers: set[str] = set()
        unjudged: dict[str, None] = {}
        for call in ours:
            name = self._names.get(call.name)
            if name is None or name in absorbed:
                continue
            reference = by_key.get((name, call.number))
            if name and reference and self._only_passes_on(call, reference, containers):
                containers.add(call.name)
                continue
            # With another number of calls, there is no telling which belong together.
            is_paired = counts[0][call.name] == counts[1].get(name)
            found = (
                self._judge_call(call, by_key[name, call.number], readers, absorbed)
                if is_paired
                else None
            )
            if found is None:
                if not name:
                    raise ValueError(_unlike_results(call, theirs[-1]))
                unjudged[call.name] = None
            elif call.name not in self.judged or found.share > self.judged[call.name].share:
                if call.name not in self.judged or self.judged[call.name].report.passed:
                    self.judged.pop(call.name, None)  # It takes the place of its first failure.
                self.judged[call.name] = found._replace(output=_place(call, counts[0], found))
        if self._port is not None:
            unjudged |= dict.fromkeys(x.name for x in ours if x.name not in self._names)
        if left := [name for name in unjudged if name not in self.judged]:
            self.notes.append(
                f"Judged only as a part of the modules around them: {listed(left, 10)}."
            )
        lacking = (
            tensors_in(theirs[-1].output).keys()
            - paired_outputs(ours[-1].output, theirs[-1].output).keys()
        )
        if lacking and self._port is not None:
            names = sorted(".".join(map(str, path)) for path in lacking)
            self.cautions.append(f"Only the reference returns {listed(names, 10)}.")

    def _only_passes_on(self, port: Call, reference: Call, containers: set[str]) -> bool:
        """Such a module adds no error of its own, and running it again would only take time."""
        if port.wiring is None or port.wiring != reference.wiring:
            return False
        children = [name for name, _ in port.wiring[:-1]]
        return all(
            x in containers or (x in self.judged and self.judged[x].report.passed) for x in children
        )

    def _judge_call(
        self, port: Call, reference: Call, readers: dict[int, Call], absorbed: set[str]
    ) -> Judged | None:
        name, wide = reference.name, self._exact
        given = (
            with_inputs_of(port, reference, self._modules[name]) if name else reference.arguments
        )
        if given is None:
            return None
        try:
            exact = wide.run(name, wide.converted(given, *_FLOATS)) if name else reference.output
            baseline = self._baseline.run(name, self._baseline.converted(given, wide.dtype))
        except (RuntimeError, IndexError, ValueError, TypeError) as error:
            if not name:
                raise ValueError(
                    f"the reference cannot run in {self._precision}, which sets the limits: {error}"
                ) from error
            return None
        best = self._judge.worst_output(port.output, exact, baseline, reference.output)

        # The port may have folded the next steps into this one, as a batch norm into a convolution.
        steps: list[str] = []
        while (
            best
            and not best.report.passed
            and (step := readers.get(id(reference.output)))
            and step.name not in steps
        ):
            steps.append(step.name)
            exact, baseline = (
                wide.run(step.name, ((exact,), {})),
                self._baseline.run(step.name, ((baseline,), {})),
            )
            reference, found = (
                step,
                self._judge.worst_output(port.output, exact, baseline, step.output),
            )
            if found and found.share < best.share:
                note = f"The port has fused it with {' and '.join(steps)}."
                best = found._replace(
                    report=dataclasses.replace(found.report, notes=(*found.report.notes, note))
                )
                absorbed.update(steps)
        return best

    def _excuse_what_was_restructured(self) -> None:
        """Modules can trade work, as a scale that moves from a norm to the next weight."""
        suspects: dict[str, list[str]] = {}
        for name, found in self.judged.items():
            if name and not found.report.passed and (found.share > _GROSS or name in self._guessed):
                suspects.setdefault(parent_of(name, self.judged), []).append(name)
        for parent, names in suspects.items():
            if self.judged[parent].report.passed and (len(names) > 1 or names[0] in self._guessed):
                for name in names:
                    del self.judged[name]
                self.cautions.append(
                    f"{listed(names, 10)} differ from the reference's, but {parent or 'the model'} "
                    "as a whole matches, so they were taken to be restructured."
                )

    def differences_in(self, name: str) -> Iterator[str]:
        if self._port is not None:
            yield from differences_between(
                self._port.get_submodule(name), self._modules[self._names[name]]
            )


def _place(call: Call, counts: dict[str, int], found: Judged) -> str:
    parts = [f"call {call.number} of {counts[call.name]}"] * (counts[call.name] > 1)
    return ", ".join(parts + [f"the output {found.output}"] * bool(found.output))


def _unlike_results(port: Call, reference: Call) -> str:
    shapes = (
        [tuple(x.shape) for x in tensors_in(call.output).values()][:4] for call in (port, reference)
    )
    return "the port returns tensors of the shapes {}, but the reference {}".format(*shapes)


def _mask_of(where: Any, model: Call) -> Tensor | None:
    """By default the attention mask, since kernels differ at padding, and nothing reads it."""
    if where is not None:
        mask = torch.tensor(as_unmasked_tensor("where", where).in_memory().values() != 0)
        while mask.ndim > 1 and mask.shape[-1] == 1:
            mask = mask[..., 0]
        if not any(
            x.shape[: mask.ndim] == mask.shape
            for x in tensors_in((model.inputs, model.output)).values()
        ):
            raise ValueError(
                f"where has shape {tuple(mask.shape)}, which begins no input or result of the model"
            )
        if not mask.any():
            raise ValueError("where selects nothing")
        return mask
    mask, first = (
        model.inputs.get("attention_mask"),
        next(iter(tensors_in(model.inputs).values()), None),
    )
    if (
        not isinstance(mask, Tensor)
        or mask.ndim != 2
        or mask.all()
        or not mask.any()
        or mask.min() < 0
    ):
        return None
    tokens = model.inputs.get("input_ids", first)  # With a cache, the mask covers the past too.
    return mask[:, -tokens.shape[1] :].cpu() != 0 if getattr(tokens, "ndim", 0) > 1 else None


def _refuse_dropout(label: str, model: nn.Module | None) -> None:
    for name, module in () if model is None else model.named_modules():
        if (
            module.training
            and re.search("Dropout", type(module).__name__)
            and getattr(module, "p", 0)
        ):
            raise ValueError(
                f"the {label} is in training mode, and its {name} is random; call .eval()"
            )


@contextlib.contextmanager
def _running(label: str, model: nn.Module) -> Iterator[None]:
    """Leaves the model's buffers and the random state as they were, and words any error."""
    buffers = [
        (x, key, y, y.clone())
        for x in model.modules()
        for key, y in x._buffers.items()
        if y is not None
    ]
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
        for module, key, buffer, before in buffers:
            module._buffers[key] = buffer
            if not buffer.is_inference():
                buffer.copy_(before)
    if is_random and any(x.training for x in model.modules()):
        raise ValueError(
            f"the {label} is in training mode, and has dropout or the like; call .eval()"
        )
