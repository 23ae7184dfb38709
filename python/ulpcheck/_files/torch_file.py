"""Reads ``torch.save`` files, in the zip and the legacy format, without importing torch."""

from __future__ import annotations

import hashlib
import io
from collections.abc import Callable
from typing import Any

import numpy as np

from ulpcheck._base.formats import TYPES
from ulpcheck._base.nested import flatten
from ulpcheck._base.tensors import Box, Piecewise
from ulpcheck._files.archive import Member
from ulpcheck._files.contents import Contents, Options, Unread
from ulpcheck._files.source import File, Unpacked, digest_of, read_bytes
from ulpcheck._files.stored import MOST_ELEMENTS, checked_shape, stored
from ulpcheck._files.torch_pickle import PickleReader, Storage, View, numpy_array, refusal
from ulpcheck._files.unpickle import Global, Opaque

LEGACY_MAGIC = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"

_MOST_PICKLE_BYTES = 2**25
_MOST_DEPTH, _MOST_ENTRIES = 64, 2**21


def read_torch_zip(file: File, members: dict[str, Member], options: Options) -> Contents:
    inside = {name.partition("/")[2]: member for name, member in members.items()}
    if "constants.pkl" in inside:
        raise file.error("is a TorchScript program; save its state_dict() with torch.save")

    def whole(name: str) -> bytes:
        source, start, size = inside[name]
        if size > _MOST_PICKLE_BYTES:
            raise file.error(f"has a {name} of {size:,} bytes; the limit is {_MOST_PICKLE_BYTES:,}")
        return read_bytes(source, start, size)

    tree = PickleReader(file).load(io.BytesIO(whole("data.pkl")))
    order = "big" if "byteorder" in inside and whole("byteorder") == b"big" else "little"
    return _contents(file, tree, lambda storage: inside.get(f"data/{storage.key}"), order)


def read_torch_legacy(file: File, options: Options) -> Contents:
    if LEGACY_MAGIC not in file.read(0, 32):
        raise file.error("is not a file of torch.save, or is cut off")
    stream, reader = io.BytesIO(file.read(0, _MOST_PICKLE_BYTES)), PickleReader(file)
    *_, tree, keys = [reader.load(stream) for _ in range(5)]
    members, position = {}, stream.tell()
    for key in keys if isinstance(keys, list) else [None]:
        if not isinstance(key, str) or key not in reader.storages:
            raise file.error("has a damaged list of storages; save it again")
        count = int.from_bytes(file.read(position, 8), "little")
        size = count * TYPES[reader.storages[key].type_name].itemsize
        members[key], position = Member(file, position + 8, size), position + 8 + size
    if position != file.size:
        raise file.error("is cut off, or has bytes after its tensors; write or copy it again")
    return _contents(file, tree, lambda storage: members.get(storage.key), "little")


def _contents(
    file: File, tree: Any, member_of: Callable[[Storage], Member | None], byte_order: str
) -> Contents:
    entries = 0

    def resolved(node: Any, depth: int) -> Any:
        nonlocal entries
        entries += 1
        if depth > _MOST_DEPTH or entries > _MOST_ENTRIES:
            raise file.error(
                f"is nested over {_MOST_DEPTH} deep or has over {_MOST_ENTRIES:,} entries"
            )
        match node:
            case View():
                return _tensor(file, node, member_of(node.storage), byte_order)
            case Opaque():
                return numpy_array(node) or _unread(file, node, refusal(node.name), member_of)
            case bytes() | bytearray():
                return bytes(node)
            case dict():
                return {key: resolved(value, depth + 1) for key, value in node.items()}
            case list() | tuple():
                return [resolved(value, depth + 1) for value in node]
            case Global(name):
                return name
            case int() if not -(2**63) <= node < 2**64:
                return hex(node)
            case Storage():
                return _unread(file, node, "holds a bare storage; save tensors", member_of)
        return node

    tensors = resolved(tree, 0)
    try:
        return Contents(flatten("it", tensors), is_ordered=True)
    except ValueError as error:
        raise file.error(f"cannot be read: {error}") from None


def _unread(
    file: File, root: Any, reason: str, member_of: Callable[[Storage], Member | None]
) -> Unread:
    """An unreadable object with tensors inside gets a digest, so a change to them still fails."""
    labels, members, has_arrays = hashlib.sha256(), [], False
    stack, seen = [root], set()
    while stack:
        node = stack.pop()
        if isinstance(node, Opaque | dict | list | tuple):
            if id(node) in seen:
                continue
            seen.add(id(node))
        match node:
            case Opaque(name, parts):
                has_arrays |= name.endswith(("multiarray._reconstruct", "numeric._frombuffer"))
                label, children = name, parts
            case dict():
                label, children = "dict", [*node, *node.values()]
            case list() | tuple():
                label, children = "list", list(node)
            case View():
                label, children = "view", list(vars(node).values())
            case Storage():
                members.append(member_of(node))
                label, children = node.type_name, []
            case _:
                label, children = hex(node) if type(node) is int else repr(node), []
        labels.update(f"{label}/{len(children)}/".encode(errors="backslashreplace"))
        stack += children

    def digest() -> bytes:
        return labels.digest() + b"".join(digest_of(*member) for member in members if member)

    return Unread(str(file.error(reason)), digest if members or has_arrays else None)


def _tensor(file: File, view: View, member: Member | None, byte_order: str) -> Piecewise:
    shape, strides = checked_shape(file, view.shape), view.strides
    is_pairs = view.type_name == "float4_e2m1fn_x2"
    element_type = TYPES.get("uint8" if is_pairs else view.type_name)
    if element_type is None or (element_type.format.bits < 8 and element_type.name != "bool"):
        raise file.error(f"has the type {view.type_name[:40]}, which ulpcheck does not read")
    has_strides = isinstance(strides, tuple) and len(strides) == len(shape)
    steps = [view.offset, *strides] if has_strides else [None]
    if member is None or not all(type(x) is int and 0 <= x <= MOST_ELEMENTS for x in steps):
        raise file.error("has a tensor whose storage is missing or damaged; save it again")
    last = view.offset + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
    if 0 not in shape and (last + 1) * element_type.itemsize > member.size:
        raise file.error("contradicts itself: a tensor reaches beyond its storage")

    source, start = member.source, member.start + view.offset * element_type.itemsize
    if is_pairs:
        if shape and shape[-1] > 1 and strides[-1] != 1:
            raise file.error("has packed float4 whose last axis is strided; make it contiguous")
        shape = (*shape[:-1], 2 * (shape[-1] if shape else 1))
        strides = (*(2 * stride for stride in strides[:-1]), 1)
        source, start, element_type = Unpacked(source, start, 4), 0, TYPES["float4_e2m1fn"]
    tensor = stored(source, start, shape, element_type, byte_order, strides)
    if not (view.is_conjugate or view.is_negative):
        return tensor
    if element_type.storage.kind not in "fci":
        raise file.error("has a lazily negated tensor; call .resolve_neg() before saving")

    def fetch(box: Box) -> Any:
        values = np.conj(tensor.fetch(box)) if view.is_conjugate else tensor.fetch(box)
        return np.asarray(-values if view.is_negative else values)

    return tensor._replace(fetch=fetch, is_shareable=False)
