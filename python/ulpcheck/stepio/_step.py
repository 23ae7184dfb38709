"""StepIO: the host buffers for one step (one run call) of a model."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from ulpcheck._base.arguments import instance_of, shown, whole_number
from ulpcheck.stepio._buffers import Layout
from ulpcheck.stepio._problems import Problem, StepIOError, UnusedInputWarning, raise_any
from ulpcheck.stepio._tensors import Input, Output

if TYPE_CHECKING:
    from onnx import ModelProto

_Value = TypeVar("_Value")


class StepIO:
    """Knows how large each host buffer of a step must be.

    Args:
        inputs: The inputs that the program reads, by name.
        outputs: The tensors that it returns, by name.
        batches_per_step: How many batches one step runs.
        accumulation: How many micro-batches make a batch.
        replicas: How many copies of the model run side by side.
        unused_inputs: Inputs of the model that were folded away.
        internal_tensors: Other tensors of the program, so that naming one gets a better error.

    Raises:
        StepIOError: The numbers do not fit together.
    """

    def __init__(
        self,
        inputs: Mapping[str, Input] | None = None,
        outputs: Mapping[str, Output] | None = None,
        batches_per_step: int = 1,
        accumulation: int = 1,
        replicas: int = 1,
        unused_inputs: Iterable[str] = (),
        internal_tensors: Iterable[str] = (),
    ) -> None:
        self.inputs = _by_name("inputs", inputs, Input)
        self.outputs = _by_name("outputs", outputs, Output)
        self.batches_per_step = whole_number("batches_per_step", batches_per_step)
        self.accumulation = whole_number("accumulation", accumulation)
        self.replicas = whole_number("replicas", replicas)
        self.unused_inputs = _names("unused_inputs", unused_inputs)
        self.internal_tensors = _names("internal_tensors", internal_tensors)
        raise_any(self._configuration_problems())

    @classmethod
    def from_onnx(
        cls,
        model: ModelProto | str | os.PathLike[str],
        outputs: Mapping[str, str | tuple[str, int]] | None = None,
        *,
        dims: Mapping[str, int] | None = None,
        broadcast: Iterable[str] = (),
        batches_per_step: int = 1,
        accumulation: int = 1,
        replicas: int = 1,
    ) -> StepIO:
        """Take the names and shapes from an ONNX model. This needs the ``onnx`` extra.

        Args:
            model: The model, or the path of its file.
            outputs: The return type of each tensor wanted, such as ``"final"`` or
                ``("every_n", 2)``. Inner tensors may be named. By default, ``"all"`` of the
                model's outputs.
            dims: The value of each symbolic dimension, by name.
            broadcast: The inputs that all replicas share.
        """
        from ulpcheck.stepio._onnx import Graph

        graph = Graph(model, _by_name("dims", dims, object))
        shared = _names("broadcast", broadcast)
        wanted = dict.fromkeys(graph.outputs, "all") if outputs is None else outputs
        requests = {
            name: how if isinstance(how, tuple) else (how, None)
            for name, how in _by_name("outputs", wanted, object).items()
        }
        raise_any(graph.problems_with(shared, requests))
        return cls(
            {name: Input(graph.shape(name), name in shared) for name in graph.used_inputs},
            {name: Output(graph.shape(name), *how) for name, how in requests.items()},
            batches_per_step,
            accumulation,
            replicas,
            graph.unused_inputs,
            graph.internal_tensors,
        )

    def input_size(self, name: str) -> int:
        """How many elements the buffer for this input has."""
        return _found(self._input(name)).size

    def output_size(self, name: str) -> int:
        """How many elements the buffer for this output has."""
        return _found(self._output(name)).size

    def input_shape(self, name: str) -> tuple[int, ...]:
        """(batches, accumulation, replicas, *shape), without leading axes of length 1."""
        return _found(self._input(name)).shape

    def output_shape(self, name: str) -> tuple[int, ...]:
        """(batches, accumulation, replicas, *shape), without leading axes of length 1.

        ``"final"`` and ``"sum"`` keep only replicas; ``"every_n"`` divides batches by its period.
        """
        return _found(self._output(name)).shape

    def check(
        self,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | None = None,
        complete: bool = False,
        strict_shapes: bool = False,
    ) -> None:
        """Check buffers, given as arrays of any library or as counts of elements.

        Args:
            complete: Every input and output must have a buffer.
            strict_shapes: An array must have the right shape, not only the right size.

        Raises:
            StepIOError: With every problem: those of inputs first, each group in order of name.
        """
        __tracebackhide__ = True
        given_inputs = _by_name("inputs", inputs, object)
        for name in sorted(self.unused_inputs & given_inputs.keys()):
            del given_inputs[name]
            text = f"unused_input: input {name!r} was folded away, so its buffer is not checked"
            warnings.warn(text, UnusedInputWarning, stacklevel=2)

        problems: list[Problem | None] = []
        for buffers, declared, look_up in (
            (given_inputs, self.inputs, self._input),
            (_by_name("outputs", outputs, object), self.outputs, self._output),
        ):
            for name in sorted({*buffers, *(declared if complete else ())}):
                layout = look_up(name)
                if isinstance(layout, Problem):
                    problems.append(layout)
                elif name in buffers:
                    problems.append(layout.problem_with(buffers[name], strict_shapes))
                else:
                    text = f"{layout.direction} {name!r} needs a buffer of {layout.size} elements"
                    problems.append(Problem("missing_buffer", name, text))
        raise_any(filter(None, problems))

    def _input(self, name: str) -> Layout | Problem:
        if tensor := self.inputs.get(name):
            leading = {"batches per step": self.batches_per_step, "accumulation": self.accumulation}
            if tensor.broadcast:
                return Layout("input", name, " (broadcast)", leading, tensor.shape)
            return Layout("input", name, "", leading | {"replicas": self.replicas}, tensor.shape)
        choices = f"the inputs are {sorted(self.inputs)}"
        if name in self.unused_inputs:
            return Problem("unused_input", name, f"input {name!r} was folded away; {choices}")
        if name in self.outputs or name in self.internal_tensors:
            text = f"{name!r} is a tensor of the program, but not an input of the model; {choices}"
            return Problem("not_a_model_input", name, text)
        return Problem("unknown_input", name, f"there is no input {name!r}; {choices}")

    def _output(self, name: str) -> Layout | Problem:
        if tensor := self.outputs.get(name):
            leading = {"replicas": self.replicas}
            if tensor.return_type in ("all", "every_n"):
                batches = "batches per step"
                if tensor.period:
                    batches = f"({self.batches_per_step} {batches} / period {tensor.period})"
                returned = self.batches_per_step // (tensor.period or 1)
                leading = {batches: returned, "accumulation": self.accumulation} | leading
            return Layout("output", name, f" ({tensor.return_type})", leading, tensor.shape)
        choices = f"the outputs are {sorted(self.outputs)}"
        if name in self.inputs or name in self.internal_tensors:
            text = f"{name!r} is a tensor of the program, but is not returned; {choices}"
            return Problem("not_anchored", name, text)
        return Problem("unknown_output", name, f"there is no output {name!r}; {choices}")

    def _configuration_problems(self) -> Iterator[Problem]:
        for factor in "batches_per_step", "accumulation", "replicas":
            if (value := getattr(self, factor)) < 1:
                text = f"{factor} must be at least 1, but got {value}"
                yield Problem("factor_not_positive", None, text)
        for name in sorted(self.unused_inputs & self.inputs.keys()):
            text = f"{name!r} is in both inputs and unused_inputs; leave it in one"
            yield Problem("conflicting_name", name, text)
        batches = self.batches_per_step
        for name, output in sorted(self.outputs.items()):
            if output.period and batches > 0 and batches % output.period:
                kind = "period_too_large" if output.period > batches else "period_not_a_factor"
                text = f"output {name!r} has period {output.period}, which must divide the "
                yield Problem(kind, name, f"{text}{batches} batches per step")


def _found(layout: Layout | Problem) -> Layout:
    if isinstance(layout, Problem):
        raise StepIOError([layout])
    return layout


def _by_name(argument: str, given: Mapping[str, _Value] | None, kind: type) -> dict[str, _Value]:
    if given is None:
        return {}
    instance_of(argument, given, Mapping)
    for name, value in given.items():
        instance_of(f"each name in {argument}", name, str)
        instance_of(f"{argument}[{name!r}]", value, kind)
    return dict(given)


def _names(argument: str, given: Iterable[str]) -> frozenset[str]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"{argument} must be a list of names, but got {shown(given)}")
    return frozenset(given)
