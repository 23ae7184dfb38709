"""Reads .npy and .npz. NumPy's own reader refuses ``<f1``, the descr of ml_dtypes' float8_e5m2."""

import ast
import functools
import math
import re
import warnings
from typing import Any

from ulpcheck._base.formats import TYPES, ElementType
from ulpcheck._base.tensors import Piecewise
from ulpcheck._files.archive import Member
from ulpcheck._files.contents import Contents, Options, Unread
from ulpcheck._files.source import File, FileError, digest_of, read_bytes
from ulpcheck._files.stored import c_strides, check_size, checked_shape, stored

MAGIC = b"\x93NUMPY"

_MOST_HEADER_BYTES = 2**16
_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}


def read_npy(file: File, options: Options) -> Contents:
    return Contents({"": _array(file, Member(file, 0, file.size), options)})


def read_npz(file: File, members: dict[str, Member], options: Options) -> Contents:
    arrays: dict[str, Any] = {}
    for name, member in members.items():
        digest = functools.partial(digest_of, *member)
        if not name.endswith(".npy"):
            reason = f"holds {name!r}, which is not a .npy file; save it with numpy.savez"
            arrays[name] = Unread(str(file.error(reason)), digest)
            continue
        descr = _header(file, member)[0]["descr"]
        try:
            _element_type(file, descr, options.dtype)
        except FileError as error:
            is_text = isinstance(descr, str) and descr.lstrip("<>|=")[:1] in "USM"
            arrays[name[:-4]] = Unread(str(error), None if is_text else digest)
        else:
            arrays[name[:-4]] = _array(file, member, options)
    if len(arrays) < len(members):
        raise file.error("has two members of one name; save it again")
    return Contents(arrays, is_ordered=True)


def _array(file: File, member: Member, options: Options) -> Piecewise:
    header, length = _header(file, member)
    shape = checked_shape(file, header["shape"])
    element_type, byte_order = _element_type(file, header["descr"], options.dtype)
    needed = math.prod(shape) * element_type.itemsize
    check_size(file, f"shape {shape} of {element_type.name}", needed, member.size - length)
    strides = c_strides(shape[::-1])[::-1] if header["fortran_order"] else None
    return stored(member.source, member.start + length, shape, element_type, byte_order, strides)


def _header(file: File, member: Member) -> tuple[dict[str, Any], int]:
    """The header's fields, and the offset of the data within the member."""
    cut_off = file.error("is cut off in its header; write or copy it again")
    start = read_bytes(member.source, member.start, min(member.size, 12))
    if not MAGIC.startswith(start[:6]):
        raise file.error("is not a .npy file; save the array with numpy.save")
    if len(start) < 12:
        raise cut_off
    if start[6] not in (1, 2, 3) or start[7]:
        raise file.error(f"cannot be read: .npy version {start[6]}.{start[7]} is unknown")
    lead = 10 if start[6] == 1 else 12
    length = int.from_bytes(start[8:lead], "little")
    if length > _MOST_HEADER_BYTES:
        raise file.error(f"has a header of {length:,} bytes; the limit is {_MOST_HEADER_BYTES:,}")
    if lead + length > member.size:
        raise cut_off
    text = start[lead:] + read_bytes(member.source, member.start + 12, max(0, lead + length - 12))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # Python 2 wrote an L after each extent.
            header = ast.literal_eval(re.sub(r"(?<=\d)L", "", text.decode("latin-1")).strip())
    except (SyntaxError, ValueError, TypeError, OverflowError, MemoryError, RecursionError):
        header = None
    is_whole = isinstance(header, dict) and set(header) == {"descr", "fortran_order", "shape"}
    if not is_whole or not isinstance(header["fortran_order"], bool):
        raise file.error("has a damaged or unreadable header; save it again")
    return header, lead + length


def _element_type(file: File, descr: Any, named: ElementType | None) -> tuple[ElementType, str]:
    if not isinstance(descr, str):
        raise file.error("holds records; save each field as an array of its own")
    byte_order, code = "big" if descr[:1] == ">" else "little", descr.lstrip("<>|=")
    if code.startswith("O"):
        raise file.error("holds pickled Python objects; save an array of numbers")
    if code.startswith(("U", "S")):
        raise file.error("holds text; save an array of numbers")
    name = {"b1": "bool", "f1": "float8_e5m2"}.get(code, code)  # No other type is saved as f1.
    if name not in TYPES and re.fullmatch("[fiucV][0-9][0-9]?", code):
        size = int(code[1:])
        if code[0] in "uV" and named and named.itemsize == size:
            name = named.name
        elif code[0] != "V":
            name = f"{_KINDS[code[0]]}{8 * size}"
        else:
            raise file.error(
                f"has the void type {descr}, which is raw bits; name their {8 * size}-bit format "
                "with --dtype or dtype="
            )
    if name not in TYPES:
        raise file.error(f"has the type {descr[:40]!r}, which ulpcheck does not read; save numbers")
    return TYPES[name], byte_order
