"""Validates a model and the arguments of its call."""

import os
from collections.abc import Mapping
from typing import Any

from ulpcheck._base.arguments import is_instance, shown

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


def read_arguments(args: Any, kwargs: Any) -> Arguments:
    if not isinstance(args, tuple | list):
        raise TypeError(f"args must be a tuple, as in args=(ids,), but got {shown(args)}")
    if not isinstance(kwargs, Mapping | None):
        raise TypeError(f"kwargs must map names to arguments, but got {shown(kwargs)}")
    return tuple(args), dict(kwargs or {})


def is_onnx(name: str, model: Any) -> bool:
    """False for a torch module."""
    if is_instance(model, "torch.jit", "ScriptModule"):
        raise TypeError(f"{name} is scripted, which hides its modules; pass the original")
    if is_instance(model, "torch.nn", "Module"):
        return False
    if isinstance(model, str | os.PathLike) or is_instance(model, "onnx", "ModelProto"):
        return True
    raise TypeError(
        f"{name} must be a torch module, or an ONNX model or its path, but got {shown(model)}"
    )
