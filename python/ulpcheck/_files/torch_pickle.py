"""Interprets the calls in a PyTorch checkpoint's pickle as data, without executing any."""

from __future__ import annotations

import io
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulpcheck._base.formats import type_of
from ulpcheck._base.tensors import InMemory
from ulpcheck._files.source import File, FileError
from ulpcheck._files.unpickle import Global, Opaque, as_dict, unpickle

_STORAGE_TYPES = {
    "torch.DoubleStorage": "float64",
    "torch.FloatStorage": "float32",
    "torch.HalfStorage": "float16",
    "torch.BFloat16Storage": "bfloat16",
    "torch.LongStorage": "int64",
    "torch.IntStorage": "int32",
    "torch.ShortStorage": "int16",
    "torch.CharStorage": "int8",
    "torch.ByteStorage": "uint8",
    "torch.BoolStorage": "bool",
    "torch.ComplexFloatStorage": "complex64",
    "torch.ComplexDoubleStorage": "complex128",
    "torch.QUInt8Storage": "uint8",
    "torch.QInt8Storage": "int8",
    "torch.QInt32Storage": "int32",
    "torch.storage.UntypedStorage": "uint8",
}


@dataclass(frozen=True)
class Storage:
    key: str
    type_name: str


@dataclass(frozen=True)
class View:
    storage: Storage
    type_name: str
    offset: Any
    shape: Any
    strides: Any
    is_conjugate: bool
    is_negative: bool


class PickleReader:
    def __init__(self, file: File) -> None:
        self.file = file
        self.storages: dict[str, Storage] = {}

    def load(self, stream: io.BytesIO) -> Any:
        try:
            return unpickle(stream, self._call, self._storage)
        except FileError:
            raise
        except ValueError as error:
            raise self.file.error(f"has a cut-off or unreadable pickle ({error})") from None

    def _storage(self, identity: Any) -> Storage | Opaque:
        match identity:
            # The legacy format has a sixth item, which is None unless the storage is a view.
            case ("storage", Global(kind), str(key), _, _, *view) if view in ([], [None]):
                if kind not in _STORAGE_TYPES:
                    raise self.file.error(refusal(kind))
                self.storages[key] = Storage(key, _STORAGE_TYPES[kind])
                return self.storages[key]
            case ("module", Global(kind), *_):
                return Opaque(kind, [])
        raise ValueError("a storage is damaged")

    def _call(self, name: str, arguments: tuple[Any, ...]) -> Any:
        match name.removeprefix("torch._utils."), arguments:
            # The two ignored arguments are requires_grad and backward_hooks.
            case "_rebuild_tensor_v2", (Storage() as data, at, shape, strides, _, _, *flags):
                return View(data, data.type_name, at, shape, strides, *_lazy(flags))
            case "_rebuild_tensor_v3", (Storage() as data, at, shape, strides, _, _, dtype, *flags):
                if isinstance(dtype, Global):
                    type_name = dtype.name.removeprefix("torch.")
                    return View(data, type_name, at, shape, strides, *_lazy(flags))
            case "_rebuild_parameter" | "_rebuild_parameter_with_state", (View() as view, *_):
                return view
            case "torch._tensor._rebuild_from_type_v2", (
                Global(rebuild),
                Global("torch.Tensor"),
                tuple(inner),
                _,
            ) if rebuild != name:
                return self._call(rebuild, inner)
            case "collections.OrderedDict", _:
                return as_dict(arguments[0] if arguments else [])
            case "torch.Size", (tuple(extents),):
                return extents
            case "torch.device", (str(device), *_):
                return device
            case "collections.Counter", (dict() as counts,):
                return counts
            case "collections.defaultdict", (_,) | ():
                return {}
            case "_codecs.encode", (str(text), "latin1"):  # How protocol 2 writes bytes.
                return text.encode("latin-1")
        return Opaque(name, list(arguments))


def refusal(name: str) -> str:
    return (
        f"holds an object made by {name[:100]}, and ulpcheck runs no pickled code; "
        "save only dense tensors, as in a state_dict()"
    )


def numpy_array(node: Opaque) -> InMemory | None:
    """Decode a pickled numeric NumPy array or scalar. None for any other object."""
    match re.sub(r"^numpy\._?core\.", "", node.name), node.parts:
        case "multiarray.scalar", [Opaque() as kind, bytes(data)]:
            shape, is_fortran = (), False
        case "multiarray._reconstruct", [*_, (_, shape, Opaque() as kind, is_fortran, bytes(data))]:
            pass
        case _:
            return None
    match kind.parts:
        case [str(code), *_, (_, "<" | ">" | "|" as order, *_)]:
            if not re.fullmatch("[biufc][0-9]+", code):
                return None
            try:
                flat = np.frombuffer(data, order + code)
                array = flat.reshape(shape, order="F" if is_fortran else "C")
            except (TypeError, ValueError):
                return None
            return (element_type := type_of(array.dtype)) and InMemory(array, element_type)
    return None


def _lazy(flags: list[Any]) -> tuple[bool, bool]:
    given = as_dict(list(dict.items(flags[0]))) if flags and flags[0] else {}
    return bool(given.get("conj")), bool(given.get("neg"))
