"""Reads an ONNX tensor, or a model's initialisers. The values stay on disk."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ulpcheck._base.formats import ElementType, type_of
from ulpcheck._base.tensors import InMemory, Tensor
from ulpcheck._files.archive import Member
from ulpcheck._files.contents import Contents, Options
from ulpcheck._files.source import File, note_input
from ulpcheck._files.stored import (
    MOST_HEADER_BYTES,
    checked_shape,
    packed_bytes,
    stored,
    stored_packed,
)
from ulpcheck._files.varints import LONGEST, Varints

_VALUE_FIELDS = {
    4: "float_data",
    5: "int32_data",
    7: "int64_data",
    9: "raw_data",
    10: "double_data",
    11: "uint64_data",
}
_WITH_LENGTH = 2  # Protobuf's LEN wire type: bytes, messages and packed numbers.
_GRAPH, _INITIALISER, _SPARSE_INITIALISER = 7, 5, 15  # Fields of a model, and of its graph.
_MOST_FIELDS = 2**20
_NOT_A_TENSOR = "is cut off, or is not one ONNX TensorProto or model"


def read_onnx(file: File, options: Options) -> Contents:
    return Contents({"": _read_tensor(file, 0, file.size)[1]})


def read_onnx_model(file: File, options: Options) -> Contents:
    def parts(number: int, start: int, end: int) -> list[tuple[int, int]]:
        fields = _fields(file, start, end)
        return [(at, stop) for tag, _, at, stop in fields if tag == number << 3 | _WITH_LENGTH]

    if len(graphs := parts(_GRAPH, 0, file.size)) != 1:
        raise file.error("is a .onnx file that is cut off, or that holds no model")
    tensors: dict[str, Any] = {}
    for span in parts(_INITIALISER, *graphs[0]):
        name, tensor = _read_tensor(file, *span)
        if name in tensors or not name:
            raise file.error(f"has an initialiser whose name, {name!r}, is empty or repeated")
        tensors[name] = tensor
    if parts(_SPARSE_INITIALISER, *graphs[0]):
        raise file.error("has sparse initialisers, which ulpcheck does not read")
    return Contents(tensors)


def _read_tensor(file: File, first: int, last: int) -> tuple[str, Tensor]:
    """The name and the values of the ``TensorProto`` between these offsets."""
    try:
        import onnx
    except ImportError:
        raise file.error("needs the onnx package; install the extra ulpcheck[onnx]") from None

    fields = list(_fields(file, first, last))
    # Field 3 holds a sequence's or optional's tensors. In a TensorProto it is the unused `segment`.
    if any(tag == 3 << 3 | _WITH_LENGTH for tag, *_ in fields):
        raise file.error(
            "is an ONNX sequence or optional, not one tensor; parse it as onnx.SequenceProto or "
            "OptionalProto, and pass what onnx.numpy_helper.to_list or to_optional gives to "
            "compare_all"
        )
    bulk = [field for field in fields if field[0] >> 3 in _VALUE_FIELDS]
    in_place = bulk[0] if len(bulk) == 1 and bulk[0][0] & 7 == _WITH_LENGTH else None
    rest = [(begin, end) for _, begin, _, end in filter(lambda field: field != in_place, fields)]
    if sum(end - begin for begin, end in rest) > MOST_HEADER_BYTES:
        raise file.error(
            f"has over {MOST_HEADER_BYTES:,} bytes in scattered fields; save it as raw"
        )
    try:
        proto = onnx.TensorProto.FromString(b"".join(file.read(at, end - at) for at, end in rest))
        element_type = type_of(np.dtype(onnx.helper.tensor_dtype_to_np_dtype(proto.data_type)))
    except Exception as error:  # protobuf and onnx raise errors of many types.
        raise file.error(_NOT_A_TENSOR) from error
    if element_type is None:
        raise file.error(f"has ONNX type {proto.data_type}, which ulpcheck cannot read")
    shape = checked_shape(file, list(proto.dims))

    tensor: Tensor
    if proto.data_location == proto.EXTERNAL:
        tensor = _external(file, proto, shape, element_type)
    elif in_place:
        tag, _, start, end = in_place
        field = _VALUE_FIELDS[tag >> 3]
        if field not in ("raw_data", onnx.helper.tensor_dtype_to_field(proto.data_type)):
            raise file.error(f"contradicts itself: it has {field} for {element_type.name}")
        if "int" in field:
            numbers = Varints(file, start, end, element_type.itemsize)
            tensor = _sized(file, Member(numbers, 0, numbers.size), shape, element_type)
        else:
            tensor = _sized(file, Member(file, start, end - start), shape, element_type)
    else:
        if math.prod(shape) > 4 * file.size:
            raise file.error(f"is cut off: it is too short for the shape {shape}")
        try:
            tensor = InMemory(onnx.numpy_helper.to_array(proto), element_type)
        except Exception as error:
            raise file.error(f"has data that does not fit shape {shape}; save it again") from error
        if type_of(tensor.array.dtype) != element_type:
            raise file.error("needs a later onnx package; install the extra ulpcheck[onnx]")
    return proto.name, tensor


def _sized(file: File, data: Member, shape: tuple[int, ...], element_type: ElementType) -> Tensor:
    # In int32_data, each 6-bit code has its own varint, while narrower codes are packed.
    is_packed = not (isinstance(data.source, Varints) and element_type.format.bits == 6)
    needed = packed_bytes(shape, element_type) if is_packed else math.prod(shape)
    if data.size != needed:
        raise file.error(
            f"is cut off or contradicts itself: shape {shape} of {element_type.name} needs "
            f"{needed:,} bytes of data"
        )
    return (stored_packed if is_packed else stored)(data.source, data.start, shape, element_type)


def _external(file: File, proto: Any, shape: tuple[int, ...], element_type: ElementType) -> Tensor:
    entries = {entry.key: entry.value for entry in proto.external_data}
    data = file.beside(entries.get("location"))
    note_input(data.path)
    try:
        start = int(entries.get("offset", 0))
        size = int(entries.get("length", data.size - start))
    except ValueError:
        raise file.error("has an external offset or length that is not a number") from None
    if not 0 <= start <= data.size - size:
        raise data.error(f"is cut off: it lacks the {size:,} bytes from offset {start:,}")
    return _sized(data, Member(data, start, size), shape, element_type)


def _fields(file: File, position: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """(tag, field offset, value offset, end offset) for each field of one message."""
    for _ in range(_MOST_FIELDS):
        if position == end:
            return
        window = file.read(position, 2 * LONGEST)
        tag, used = _varint(file, window)
        size = {1: 8, 5: 4}.get(tag & 7, 0)
        if tag & 7 in (0, 2):
            value, more = _varint(file, window[used:])
            used, size = used + more, value if tag & 7 else 0
        if tag & 7 not in (0, 1, 2, 5) or position + used + size > end:
            raise file.error(_NOT_A_TENSOR)
        yield tag, position, position + used, position + used + size
        position += used + size
    raise file.error(f"has over {_MOST_FIELDS:,} fields; save its values in raw_data")


def _varint(file: File, data: bytes) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(data[:LONGEST]):
        value |= (byte & 127) << 7 * place
        if byte < 128:
            return value, place + 1
    raise file.error(_NOT_A_TENSOR)
