"""Runs an ONNX model with every value as an output, and finds the modules behind its nodes."""

import ast
import importlib
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from ulpcheck._api.open import open_tensors
from ulpcheck._inputs.arrays import as_unmasked_tensor
from ulpcheck.models._arguments import Arguments


def _libraries() -> tuple[Any, Any]:
    try:
        return importlib.import_module("onnx"), importlib.import_module("onnxruntime")
    except ImportError as error:
        raise ImportError(f"{error}; install the extra ulpcheck[onnxruntime]") from None


def _load(model: Any, with_data: bool = True) -> Any:
    onnx, _ = _libraries()
    if not isinstance(model, str | os.PathLike):
        copy = onnx.ModelProto()
        copy.CopyFrom(model)
        return copy
    try:
        return onnx.load(model, load_external_data=with_data)
    except OSError:
        raise
    except Exception as error:  # protobuf and onnx raise errors of many types.
        raise ValueError(f"{model} is not an ONNX model: {error}") from None


def scopes_of(node: Any) -> list[str]:
    """The modules that hold a node, outermost first, as torch's exporters record them."""
    recorded = {entry.key: entry.value for entry in node.metadata_props}
    if listed := recorded.get("pkg.torch.onnx.name_scopes"):
        return [name for name in ast.literal_eval(listed)[:-1] if name]
    scopes: list[str] = []
    for part in node.name.split("/")[1:-1]:
        # The entries of a Sequential repeat its name, as in /layer1/layer1.0/conv1/Conv.
        parent = scopes[-1] if scopes else ""
        repeated = part.rpartition(".")[0]
        if repeated and f".{parent}".endswith(f".{repeated}"):
            part = part.rpartition(".")[2]
        scopes.append(f"{parent}.{part}" if parent else part)
    return scopes


class OnnxRun:
    def __init__(self, model: Any, arguments: Arguments) -> None:
        (onnx, runtime), proto = _libraries(), _load(model)
        self._nodes = list(proto.graph.node)
        self.outputs = [x.name for x in proto.graph.output]
        self._constants = {x.name for x in proto.graph.initializer}
        for node in self._nodes:
            has_graph = any(x.HasField("g") for x in node.attribute)
            if not has_graph and self._constants.issuperset(filter(None, node.input)):
                self._constants.update(set(node.output) - set(self.outputs))
        names = [x for node in self._nodes for x in node.output if x and x not in self._constants]
        proto.graph.output.extend(
            onnx.ValueInfoProto(name=x) for x in names if x not in self.outputs
        )

        options = runtime.SessionOptions()  # Fusions would remove the values between the nodes.
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        try:
            session = runtime.InferenceSession(
                proto.SerializeToString(), options, ["CPUExecutionProvider"]
            )
            self._given = _feeds(session.get_inputs(), arguments)
            values = session.run(names, self._given)
        except Exception as error:  # onnxruntime's errors have no common base.
            raise ValueError(f"the ONNX model could not be run on these inputs: {error}") from error
        self.made = {
            name: x for name, x in zip(names, values, strict=True) if isinstance(x, np.ndarray)
        }

    def modules(self) -> Iterator[tuple[str, list[Any], list[Any]]]:
        """The name of each scope, and the arrays that enter and leave it. Inner ones first."""
        members: dict[str, list[int]] = {}
        readers: dict[str, set[int]] = {name: {-1} for name in self.outputs}
        for number, node in enumerate(self._nodes):
            for scope in scopes_of(node):
                members.setdefault(scope, []).append(number)
            for name in node.input:
                readers.setdefault(name, set()).add(number)
        values = self._given | self.made
        for scope in sorted(members, key=lambda scope: (members[scope][-1], -len(scope))):
            numbers = set(members[scope])
            made = [x for number in members[scope] for x in self._nodes[number].output]
            read = dict.fromkeys(x for number in members[scope] for x in self._nodes[number].input)
            entering = [values[x] for x in read if x in values and x not in made]
            leaving = [values[x] for x in made if x in values and readers.get(x, set()) - numbers]
            yield scope, entering, leaving


def _feeds(inputs: list[Any], arguments: Arguments) -> dict[str, Any]:
    args, kwargs = arguments
    names = [x.name for x in inputs]
    given = dict(zip(names, args, strict=False)) | kwargs
    if len(args) > len(names) or given.keys() != set(names):
        raise ValueError(
            f"it takes {names}, but got {len(args)} args and the kwargs {list(kwargs)}"
        )
    floats = {
        "tensor(float16)": np.float16,
        "tensor(float)": np.float32,
        "tensor(double)": np.float64,
    }
    return {
        x.name: np.asarray(
            as_unmasked_tensor(x.name, given[x.name]).in_memory().values(), floats.get(x.type)
        )
        for x in inputs
    }


def weights(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The initialisers of an ONNX model, with the names and axes of the ``state_dict`` behind it.

    torch's exporter transposes the weight of a linear layer, and gives it a number for a name.
    """
    tensors = open_tensors(path, format="onnx-model")
    nodes = _load(path, with_data=False).graph.node
    for node in nodes:  # The exporter keeps one of several equal weights, and aliases the rest.
        if node.op_type == "Identity" and node.input[0] in tensors:
            tensors[node.output[0]] = tensors[node.input[0]]
    for node in nodes:
        name, scopes = node.input[-1] if node.input else "", scopes_of(node)
        is_numbered = name.startswith(("onnx::MatMul", "val_")) and name in tensors
        if node.op_type == "MatMul" and is_numbered and scopes and len(tensors[name].shape) == 2:
            tensors.setdefault(f"{scopes[-1]}.weight", tensors.pop(name).transpose((1, 0)))
    return tensors
