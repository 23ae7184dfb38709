"""Reads safetensors. The official library maps the whole file, and has no NumPy narrow floats."""

import json
from typing import Any

from ulpcheck._base.formats import TYPES
from ulpcheck._files.contents import Contents, Options
from ulpcheck._files.source import File
from ulpcheck._files.stored import MOST_HEADER_BYTES, checked_shape, packed_bytes, stored_packed

_TYPE_NAMES = {
    "BOOL": "bool",
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "C64": "complex64",
    "F4": "float4_e2m1fn",
    "F6_E2M3": "float6_e2m3fn",
    "F6_E3M2": "float6_e3m2fn",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "float8_e8m0fnu",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
}


def read_safetensors(file: File, options: Options) -> Contents:
    length = int.from_bytes(file.read(0, 8), "little")
    if length > MOST_HEADER_BYTES:
        raise file.error(
            f"is not a safetensors file, or its header is over {MOST_HEADER_BYTES:,} bytes"
        )
    if 8 + length > file.size:
        raise file.error("is cut off in its header; write or copy it again")
    header = json_object(file, file.read(8, length))
    header.pop("__metadata__", None)

    tensors, spans = {}, []
    for name, entry in header.items():
        match entry:
            case {"dtype": str(code), "shape": shape, "data_offsets": [int(begin), int(end)]}:
                shape = checked_shape(file, shape)
            case _:
                raise file.error(f"has a damaged entry for {name!r}; save it again")
        if code not in _TYPE_NAMES:
            raise file.error(f"gives {name!r} the unknown type {code[:40]!r}")
        element_type = TYPES[_TYPE_NAMES[code]]
        if end - begin != packed_bytes(shape, element_type):
            raise file.error(f"contradicts itself: the offsets of {name!r} do not fit its shape")
        tensors[name] = stored_packed(file, 8 + length + begin, shape, element_type)
        spans.append((begin, end))

    covered = 0
    for begin, end in sorted(spans):
        if begin != covered:
            raise file.error("contradicts itself: its tensors overlap or leave a gap")
        covered = end
    if (found := file.size - 8 - length) != covered:
        fault = "is cut off" if found < covered else "has bytes after its tensors"
        raise file.error(f"{fault}: they need {covered:,} bytes, and it has {found:,}")
    return Contents(tensors)


def json_object(file: File, text: str | bytes) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("a name appears twice")
        return found

    try:
        document = json.loads(text, object_pairs_hook=without_repeats)
    except RecursionError:
        raise file.error("has JSON that is nested too deeply; save it again") from None
    except ValueError as error:
        raise file.error(f"has damaged JSON ({error}); save it again") from None
    if not isinstance(document, dict):
        raise file.error("has JSON that is not an object; save it again")
    return document
