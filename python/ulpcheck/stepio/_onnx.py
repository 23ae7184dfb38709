"""Reads the names and shapes of an ONNX model's tensors."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ulpcheck._base.arguments import shown, whole_number
from ulpcheck.stepio._problems import Problem

try:
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
except ImportError as error:
    raise ImportError(
        "StepIO.from_onnx needs the onnx package; install ulpcheck with its extra [onnx]"
    ) from error


class Graph:
    def __init__(self, model: Any, dims: Mapping[str, Any]) -> None:
        self._dims = {name: whole_number(f"dims[{name!r}]", n, least=0) for name, n in dims.items()}
        model = _own_copy(model)
        graph = model.graph
        declared = [*graph.input, *graph.output, *graph.value_info]
        self._symbols = {dim.dim_param for dim in _dimensions(declared)} - {""}
        for dim in _dimensions(declared):
            if dim.dim_param in self._dims:
                dim.dim_value = self._dims[dim.dim_param]

        weights = {tensor.name: tensor.dims for tensor in graph.initializer}
        weights |= {tensor.values.name: tensor.dims for tensor in graph.sparse_initializer}
        self.outputs = [value.name for value in graph.output]
        needed = _needed_by(graph)
        # Older models list their weights among the inputs.
        inputs = [value.name for value in graph.input if value.name not in weights]
        self.used_inputs = [name for name in inputs if name in needed]
        self.unused_inputs = [name for name in inputs if name not in needed]
        self.internal_tensors = {*weights, *(x for node in graph.node for x in node.output)} - {""}

        inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
        self._shapes: dict[str, list[int | str]] = {name: list(x) for name, x in weights.items()}
        for value in (*inferred.value_info, *inferred.output, *inferred.input):
            if value.type.tensor_type.HasField("shape"):
                self._shapes[value.name] = list(map(_extent, _dimensions([value])))

    def shape(self, name: str) -> list[int]:
        """Valid only for a name for which :meth:`problems_with` reported nothing."""
        return [int(extent) for extent in self._shapes[name]]

    def problems_with(self, broadcast: Iterable[str], outputs: Iterable[str]) -> Iterator[Problem]:
        for name in sorted(self._dims.keys() - self._symbols):
            text = f"the model has no dimension {name!r}; it has {sorted(self._symbols)}"
            yield Problem("unknown_dimension", None, text)
        for name in sorted(set(broadcast) - {*self.used_inputs, *self.unused_inputs}):
            text = f"there is no input {name!r} to broadcast; the inputs are {self.used_inputs}"
            yield Problem("unknown_input", name, text)
        for name in dict.fromkeys([*sorted(self.used_inputs), *sorted(outputs)]):
            if name not in self.internal_tensors and name not in self.used_inputs:
                text = f"the model has no tensor {name!r}; its outputs are {self.outputs}"
                yield Problem("unknown_output", name, text)
            elif name not in self._shapes:
                yield Problem("unknown_shape", name, f"the model gives {name!r} no tensor shape")
            elif unset := [extent for extent in self._shapes[name] if isinstance(extent, str)]:
                fix = "make a StepIO with its shape instead"
                if symbols := sorted(self._symbols.intersection(unset)):
                    fix = f"give {' and '.join(map(repr, symbols))} in dims="
                yield Problem(
                    "unknown_shape", name, f"{name!r} has shape {self._shapes[name]}; {fix}"
                )


def _own_copy(model: Any) -> onnx.ModelProto:
    if isinstance(model, onnx.ModelProto):
        own = onnx.ModelProto()
        own.CopyFrom(model)
        source = "model"
    elif isinstance(model, str | os.PathLike):
        source = f"model {os.fspath(model)!r}"
        try:
            own = onnx.load(model, format="protobuf", load_external_data=False)
        except DecodeError as error:
            raise ValueError(f"{source} is not an ONNX model, or is cut off") from error
    else:
        raise TypeError(f"model must be an onnx.ModelProto or a path, but got {shown(model)}")
    if not own.graph.output:
        raise ValueError(f"{source} has no graph with outputs; it may be empty or cut off")
    return own


def _dimensions(values: Iterable[onnx.ValueInfoProto]) -> list[Any]:
    return [dim for value in values for dim in value.type.tensor_type.shape.dim]


def _extent(dim: Any) -> int | str:
    known = dim.HasField("dim_value") and dim.dim_value >= 0  # Some exporters write -1.
    return int(dim.dim_value) if known else str(dim.dim_param or "?")


def _needed_by(graph: onnx.GraphProto) -> set[str]:
    """The names that a graph reads or returns, including those that its subgraphs capture."""
    names = {value.name for value in graph.output}
    for node in graph.node:
        names.update(node.input)
        for attribute in node.attribute:
            for body in (attribute.g, *attribute.graphs):
                names |= _needed_by(body)
    return names
