"""Reads raw dumps: elements in C order, with no metadata."""

import math

from ulpcheck._base.tensors import Tensor
from ulpcheck._files.contents import Contents, Hint, Loose, Options
from ulpcheck._files.source import File
from ulpcheck._files.stored import checked_shape, is_packable, packed_bytes, stored, stored_packed


def read_raw(file: File, options: Options) -> Contents:
    element_type, size = options.dtype, file.size - options.offset
    if element_type is None:
        raise file.error(
            "is in no format that ulpcheck knows; if it is a raw dump, name its type with "
            "--dtype or dtype="
        )
    if size <= 0:
        raise file.error(
            f"has only {file.size:,} bytes, so none after the offset {options.offset:,}"
        )

    def shaped(hint: Hint | None) -> Tensor:
        shape = options.shape_for(hint)
        if shape is None and is_packable(element_type):
            raise file.error(f"may or may not have its {element_type.name} packed; give its shape")
        shape = checked_shape(
            file, (-(-size // element_type.itemsize),) if shape is None else shape
        )
        needed = math.prod(shape) * element_type.itemsize
        if size == needed:
            return stored(file, options.offset, shape, element_type, options.byte_order)
        if size == packed_bytes(shape, element_type):
            return stored_packed(file, options.offset, shape, element_type)
        raise file.error(
            f"has {size:,} bytes of data, but shape {shape} of {element_type.name} needs "
            f"{needed:,}; it is cut off, or the type, shape or offset is wrong"
        )

    return Contents({"": Loose(shaped) if options.shape is None else shaped(None)})
