"""Hexadecimal memory dumps, as Verilog's ``$readmemh`` reads and ``$writememh`` writes them."""

from __future__ import annotations

import functools
import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.formats import TYPES, ElementType
from ulpcheck._base.tensors import Box, Piecewise, Tensor
from ulpcheck._files.contents import Contents, Hint, Loose, Options
from ulpcheck._files.source import File
from ulpcheck._files.stored import checked_shape
from ulpcheck._files.table import MOST_TEXT_BYTES

_COMMENT = re.compile(r"//[^\n]*|#[^\n]*|/\*.*?(?:\*/|(?P<open>\Z))", re.DOTALL)
_TOKEN = re.compile(r"@[0-9a-f]{1,16}|[0-9a-fxz?]+")
_MOST_SKIPPED_BITS = 2**27
_MOST_WORD_BITS = 2**16
_AS_ZERO = str.maketrans("xz?", "000")
_AS_MASK = str.maketrans("123456789abcdefxz?", "0" * 15 + "fff")


def read_readmemh(file: File, options: Options) -> Contents:
    words = _words(file, options.offset)
    digits = max(map(len, words.values()))
    element_type = options.dtype or _unsigned(4 * digits)
    bits = 8 * element_type.itemsize if element_type.itemsize > 1 else element_type.format.bits
    bits = 1 if element_type.name == "bool" else bits
    width = options.word_bits or (4 * digits if digits > -(-bits // 4) else bits)
    if element_type.is_complex or width > _MOST_WORD_BITS or (width > bits and width % bits):
        raise file.error(
            f"has words of {width:,} bits, which do not divide into {element_type.name}"
        )
    if (max(words) + 1) * width > _MOST_SKIPPED_BITS + 8 * file.size * bits:
        raise file.error("has addresses far beyond its data; give the first one as the offset")
    codes, unknown = _lanes(file, words, width, min(bits, width))
    if width < bits and element_type.name.startswith("int"):
        codes[codes >> np.uint64(width - 1) != 0] |= np.uint64(2**bits - 2**width)
    values = codes.astype(f"u{element_type.itemsize}").view(element_type.storage)

    def shaped(hint: Hint | None) -> Tensor:
        if hint and not options.dtype and not hint.type.name.startswith(("uint", "bool")):
            raise file.error("holds bits of an unknown type; name it with --dtype or dtype=")
        shape = options.shape_for(hint)
        shape = checked_shape(file, values.shape if shape is None else shape)
        count = math.prod(shape)
        if not 0 <= values.size - count < max(1, width // bits):  # Spare lanes fill the last word.
            raise file.error(
                f"has {values.size:,} elements of {element_type.name}, but shape {shape} needs "
                f"{count:,}; it is cut off, or the type or shape is wrong"
            )
        undefined = _piecewise(unknown[:count].reshape(shape), TYPES["bool"])
        tensor = _piecewise(values[:count].reshape(shape), element_type)
        return tensor._replace(undefined=undefined if unknown.any() else None)

    return Contents({"": Loose(shaped)})


def _unsigned(bits: int) -> ElementType:
    return TYPES[f"uint{next((size for size in (8, 16, 32) if bits <= size), 64)}"]


def _piecewise(array: NDArray[Any], element_type: ElementType) -> Piecewise:
    return Piecewise(array.shape, element_type, functools.partial(_cut, array))


def _cut(array: NDArray[Any], box: Box) -> NDArray[Any]:
    return np.asarray(array[box])


def _words(file: File, first_address: int) -> dict[int, str]:
    def blank(comment: re.Match[str]) -> str:
        if comment["open"] is not None:
            raise file.error("is cut off inside a comment; write or copy it again")
        return " " + "\n" * comment[0].count("\n")

    words, address = {}, 0
    for number, line in enumerate(_COMMENT.sub(blank, file.text(MOST_TEXT_BYTES)).split("\n"), 1):
        for token in line.lower().replace("_", "").split():
            if not _TOKEN.fullmatch(token):
                raise file.error(f"has, in line {number}, {token[:40]!r}, which is not hexadecimal")
            if token[0] != "@":
                words[address], address = token, address + 1
            elif (address := int(token[1:], 16) - first_address) < 0:
                raise file.error(f"has, in line {number}, an address below the offset")
    if not words:
        raise file.error("has no words; write or copy it again")
    if all(word.startswith("0x") for word in words.values()):
        raise file.error("starts every word with 0x, where x is an unknown digit; remove the 0x")
    return words


def _lanes(
    file: File, words: dict[int, str], width: int, bits: int
) -> tuple[NDArray[np.uint64], NDArray[np.bool_]]:
    """The codes, with lane 0 on the right of each word, and which are unknown or never written."""
    shifts, ones = range(0, width, bits), 2**bits - 1
    codes = np.zeros((max(words) + 1, len(shifts)), np.uint64)
    unknown = np.ones(codes.shape, bool)
    for address, word in words.items():
        value, mask = int(word.translate(_AS_ZERO), 16), int(word.translate(_AS_MASK), 16)
        if value >> width:
            raise file.error(f"has the word {word[:40]}, which does not fit in {width} bits")
        if word[0] in "xz?":  # As in Verilog, a leading unknown extends to the left.
            mask |= -1 << 4 * len(word)
        codes[address] = [value >> shift & ones for shift in shifts]
        unknown[address] = [bool(mask >> shift & ones) for shift in shifts]
    return codes.ravel(), unknown.ravel()
