"""Hexadecimal memory dumps, as Verilog's ``$readmemh`` reads and ``$writememh`` writes them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck import _core
from ulpcheck._base.formats import TYPES, ElementType
from ulpcheck._base.tensors import Tensor
from ulpcheck._files.contents import Contents, Hint, Loose, Options
from ulpcheck._files.source import TEXT_BLOCK, File, Reads
from ulpcheck._files.stored import checked_shape, stored
from ulpcheck._files.table import MOST_TEXT_BYTES

_COMMENT = re.compile(r"(?://|#)[^\n]*(?P<line>\Z)?|/\*.*?(?:\*/|(?P<block>\Z))", re.DOTALL)
_TOKEN = re.compile(r"@[0-9a-f]{1,16}|[0-9a-fxz?]+")
_OTHER_THAN_WORDS = re.compile(r"[^0-9a-fxz?\s]")
_MOST_SKIPPED_BITS = 2**27
_MOST_WORD_BITS = 2**16
_DECODED_AT_ONCE = 2**16
_AS_ZERO = str.maketrans("xz?", "000")
_AS_MASK = str.maketrans("123456789abcdefxz?", "0" * 15 + "fff")


def read_readmemh(file: File, options: Options) -> Contents:
    file.limit_size(MOST_TEXT_BYTES)
    digits, count, has_no_prefix = 0, 0, False
    for address, words in _runs(file, options.offset):
        digits, count = max(digits, *map(len, words)), max(count, address + len(words))
        has_no_prefix = has_no_prefix or not all(word.startswith("0x") for word in words)
    if not count:
        raise file.error("has no words; write or copy it again")
    if not has_no_prefix:
        raise file.error("starts every word with 0x, where x is an unknown digit; remove the 0x")

    element_type = options.dtype or _unsigned(4 * digits)
    bits = 8 * element_type.itemsize if element_type.itemsize > 1 else element_type.format.bits
    bits = 1 if element_type.name == "bool" else bits
    width = options.word_bits or (4 * digits if digits > -(-bits // 4) else bits)
    if (
        element_type.is_complex
        or max(width, digits) > _MOST_WORD_BITS
        or (width > bits and width % bits)
    ):
        raise file.error(
            f"has words of {width:,} bits, which do not divide into {element_type.name}"
        )
    if count * width > _MOST_SKIPPED_BITS + 8 * file.size * bits:
        raise file.error("has addresses far beyond its data; give the first one as the offset")
    values, unknown = _load(file, options.offset, count, digits, width)
    lanes = max(1, width // bits)

    def shaped(hint: Hint | None) -> Tensor:
        if hint and not options.dtype and not hint.type.name.startswith(("uint", "bool")):
            raise file.error("holds bits of an unknown type; name it with --dtype or dtype=")
        shape = options.shape_for(hint)
        shape = checked_shape(file, (count * lanes,) if shape is None else shape)
        if not 0 <= count * lanes - math.prod(shape) < lanes:  # The last word may be padded.
            raise file.error(
                f"has {count * lanes:,} elements of {element_type.name}, but shape {shape} needs "
                f"{math.prod(shape):,}; it is cut off, or the type or shape is wrong"
            )
        tensor = stored(
            _Lanes(values, width, min(bits, width), element_type), 0, shape, element_type
        )
        if unknown is None:
            return tensor
        flags = _Lanes(unknown, width, min(bits, width), None)
        if not flags.has_any(math.prod(shape)):
            return tensor
        return tensor._replace(undefined=stored(flags, 0, shape, TYPES["bool"]))

    return Contents({"": Loose(shaped)})


def _unsigned(bits: int) -> ElementType:
    return TYPES[f"uint{next((size for size in (8, 16, 32) if bits <= size), 64)}"]


def _without_comments(file: File) -> Iterator[str]:
    """Blocks of text, split between words. Newlines are kept, for line numbers."""
    rest = ""

    def blank(comment: re.Match[str]) -> str:
        nonlocal rest
        if comment["line"] is not None:
            rest = "#" + rest
        elif comment["block"] is not None:
            rest = "/* " + rest
        return " " + "\n" * comment[0].count("\n")

    with file.open_text() as stream:
        while True:
            text = rest + ((more := stream.read(TEXT_BLOCK)) or "\n")
            end = max(map(text.rfind, " \t\n")) + 1
            text, rest = text[:end], text[end:]
            if len(rest) > _MOST_WORD_BITS:
                raise file.error(f"has a word of over {_MOST_WORD_BITS:,} digits")
            yield _COMMENT.sub(blank, text) if "/" in text or "#" in text else text
            if not more:
                break
    if rest:
        raise file.error("is cut off inside a comment; write or copy it again")


def _runs(file: File, first_address: int) -> Iterator[tuple[int, list[str]]]:
    """Each run of words at consecutive addresses, with the address of its first word."""
    address, line = 0, 1
    for block in _without_comments(file):
        text = block.lower().replace("_", "")
        if not _OTHER_THAN_WORDS.search(text):
            words = text.split()
        else:
            words = []
            for number, row in enumerate(text.split("\n"), line):
                for token in row.split():
                    if not _TOKEN.fullmatch(token):
                        raise file.error(
                            f"has, in line {number}, {token[:40]!r}, which is not hexadecimal"
                        )
                    if token[0] != "@":
                        words.append(token)
                    elif (place := int(token[1:], 16) - first_address) < 0:
                        raise file.error(f"has, in line {number}, an address below the offset")
                    elif place != address + len(words):
                        yield from [(address, words)] if words else []
                        address, words = place, []
        yield from [(address, words)] if words else []
        address, line = address + len(words), line + text.count("\n")


def _load(
    file: File, first_address: int, count: int, digits: int, width: int
) -> tuple[NDArray[np.uint8], NDArray[np.uint8] | None]:
    """Each word's bytes, little-endian, and a mask of the x, z or skipped bits if any exist."""
    size = -(-digits // 2)
    values, unknown, end = np.zeros((count, size), np.uint8), None, 0

    def as_bytes(text: str) -> NDArray[np.uint8]:
        return np.frombuffer(bytes.fromhex(text), np.uint8).reshape(-1, size)[:, ::-1]

    for first, run in _runs(file, first_address):
        for at in range(0, len(run), step := max(1, TEXT_BLOCK // size)):
            words, address = run[at : at + step], first + at
            if len(text := "".join(words)) < 2 * size * len(words):
                # As in Verilog, a leading x or z digit extends to the left.
                text = "".join(x.rjust(2 * size, "x" if x[0] in "xz?" else "0") for x in words)
            place = slice(address, address + len(words))
            values[place] = as_bytes(known := text.translate(_AS_ZERO))
            if (
                8 * size > width
                and np.unpackbits(values[place], 1, None, "little")[:, width:].any()
            ):
                word = next(x for x in words if int(x.translate(_AS_ZERO), 16) >> width)
                raise file.error(f"has the word {word[:40]}, which does not fit in {width} bits")
            if unknown is None and (address > end or known != text):
                unknown = np.zeros_like(values)
                unknown[end:] = 255
            if unknown is not None:
                unknown[place] = as_bytes(text.translate(_AS_MASK))
            end = max(end, place.stop)
    return values, unknown


class _Lanes:
    """A byte source of the elements packed in words, least significant lane first."""

    is_shareable = False

    def __init__(
        self, words: NDArray[np.uint8], width: int, bits: int, as_type: ElementType | None
    ) -> None:
        """With no type, the words are masks of unknown bits, and each element is a flag."""
        self._words, self._bits, self._type = words, bits, as_type
        self._per_word = width // bits

    def has_any(self, count: int) -> bool:
        starts = range(0, count, _DECODED_AT_ONCE)
        return any(self._codes(at, min(_DECODED_AT_ONCE, count - at)).any() for at in starts)

    def read_into(self, reads: Reads) -> None:
        size = self._type.itemsize if self._type else 1
        for position, buffer in reads:
            codes = buffer.view(f"<u{size}")
            for at in range(0, len(codes), _DECODED_AT_ONCE):
                part = codes[at : at + _DECODED_AT_ONCE]
                part[:] = self._codes(position // size + at, len(part))

    def _codes(self, first: int, count: int) -> NDArray[Any]:
        bits, per_word = self._bits, self._per_word
        given = self._words[first // per_word : -(-(first + count) // per_word)]
        words = np.zeros((len(given), -(-bits * per_word // 8) if per_word > 1 else 8), np.uint8)
        shared = min(given.shape[1], words.shape[1])
        words[:, :shared] = given[:, :shared]
        if self._type is None:  # A leading x or z digit extends over the rest of the word.
            words[:, shared:] = np.where(given[:, -1:] >= 0xF0, 255, 0)
        if per_word == 1:
            codes = words.view("<u8") & np.uint64(2**bits - 1)
        elif bits >= 8:
            codes = words.view(f"<u{bits // 8}")
        else:
            padded = np.pad(words, [(0, 0), (0, -words.shape[1] % 3 if bits == 6 else 0)])
            in_word = padded.shape[1] * 8 // bits
            codes = _core.unpack_codes(padded.ravel(), bits, 0, len(padded) * in_word)
            codes = codes.reshape(-1, in_word)
        codes = codes[:, :per_word].ravel()[first % per_word :][:count]
        if self._type is None:
            return np.asarray(codes != 0)
        if self._type.name.startswith("int") and bits < self._type.format.bits:
            extension = np.uint64(2**self._type.format.bits - 2**bits)
            codes = np.where(codes >> np.uint64(bits - 1), codes | extension, codes)
        return np.asarray(codes)
