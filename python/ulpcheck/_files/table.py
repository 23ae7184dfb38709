"""CSV and plain text. docs/files.md says how each dialect is told from the others."""

from __future__ import annotations

import csv
import math
import re
from typing import Any

from numpy.typing import NDArray

from ulpcheck._base.formats import TYPES
from ulpcheck._base.tensors import InMemory, Tensor
from ulpcheck._files.contents import Contents, Hint, Loose, Options
from ulpcheck._files.decimals import as_array, number_in, restored, significant_digits
from ulpcheck._files.source import File
from ulpcheck._files.stored import checked_shape

MOST_TEXT_BYTES = 2**28

Lines = list[tuple[int, str]]
Rows = list[tuple[int, list[str]]]

_SPREADSHEET_ERROR = r"#N/A|#[\w/]+[!?]|Err:\d"
_COMMENT = re.compile(rf"(?!{_SPREADSHEET_ERROR})(#|//|%|sep=.$)", re.IGNORECASE)
_WITH_COMMA = re.compile(r"[+-]?[0-9]+,[0-9]+([eE][+-]?[0-9]+)?")
_PLAIN_SIGNS = str.maketrans("\u2212\u00a0\u202f\ufeff", "-   ")


def read_table(file: File, options: Options) -> Contents:
    text = file.text(MOST_TEXT_BYTES).translate(_PLAIN_SIGNS)
    numbered = enumerate(text.split("\n"), 1)
    lines = [(at, x) for at, x in numbered if x.strip(" \t,;") and not _COMMENT.match(x.strip())]
    titles = next((at for at, (_, line) in enumerate(lines) if not _is_title(line)), len(lines))
    if titles == len(lines):
        raise file.error("has no numbers; write or copy it again")
    header, lines = lines[titles - 1][1] if titles else "", lines[titles:]

    def table(delimiter: str | None) -> _Table:
        return _Table(file, _without_index(_split(file, lines, delimiter), header))

    delimiter = _delimiter(lines)
    is_ambiguous = delimiter == "," and all(_may_be_one_number(line) for _, line in lines)
    if is_ambiguous and _has_decimal_commas(lines):
        delimiter, is_ambiguous = None, False
    found = table(delimiter)

    def shaped(hint: Hint | None) -> Tensor:
        shape = options.shape_for(hint)
        is_one_column = is_ambiguous and shape is not None and math.prod(shape) == len(lines)
        chosen = table(None) if is_one_column else found
        values = chosen.shaped(shape, options.shape is not None)
        named = options.dtype if options.rounds_text and not (hint and hint.is_printed) else None
        if values.dtype.kind == "f" and named and named.format.is_float and named.itemsize < 8:
            values = restored(values.ravel(), chosen.cells, named).reshape(values.shape)
        return InMemory(values, TYPES[values.dtype.name])

    return Contents({"": Loose(shaped, found.has_rows, significant_digits(found.cells))})


def _is_title(line: str) -> bool:
    """A row of data with one bad cell must not pass for a title."""
    if re.fullmatch(r"[,;\t]0([,;\t][0-9]+)*\s*", line):  # pandas numbers its columns.
        return True
    words = [word for word in re.split(r"""[\s,;"']+""", line) if word]
    if (
        not words
        or re.match(rf"[+-]?\.?\d|{_SPREADSHEET_ERROR}", words[0])
        or number_in(words[0]) is not None
    ):
        return False
    is_one_cell = not re.search(r"[,;\t]", line.strip(" \t,;")) and not re.search(r"\d\.\d", line)
    numbers = sum(number_in(word) is not None for word in words)
    return 2 * numbers < len(words) + is_one_cell


def _delimiter(lines: Lines) -> str | None:
    """None stands for white space."""
    if any(";" in line for _, line in lines):
        return ";"
    spaced = [bool(re.search(r"[^,\s]\s+[^,\s]", line)) for _, line in lines[:100]]
    if 2 * sum(spaced) >= len(spaced):
        return "\t" if all("\t" in line.strip() for _, line in lines) else None
    return "," if any("," in line for _, line in lines) else None


def _may_be_one_number(line: str) -> bool:
    return bool(_WITH_COMMA.fullmatch(line.strip())) or not re.search("[,.]", line)


def _has_decimal_commas(lines: Lines) -> bool:
    """Whether lines such as ``1,5`` show that they are not two whole numbers."""
    return any(re.search(r"^\s*-0,|,0[0-9]|,[0-9]+[eE]", line) for _, line in lines)


def _split(file: File, lines: Lines, delimiter: str | None) -> Rows:
    def cells_of(line: str) -> list[str]:
        if delimiter is None:
            return [cell.strip('"') for cell in line.split()]
        if '"' not in line:
            return [cell.strip() for cell in line.split(delimiter)]
        return [
            x.strip() for x in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        ]

    try:
        rows = [(at, cells_of(line)) for at, line in lines]
    except csv.Error as error:
        raise file.error(f"is not valid CSV ({error})") from None
    for edge in -1, 0:  # A delimiter may end, or begin, every line.
        while all(len(cells) > 1 and not cells[edge] for _, cells in rows):
            for _, cells in rows:
                del cells[edge]
    return rows


def _without_index(rows: Rows, header: str) -> Rows:
    """pandas writes row numbers, in a first column that has no title."""
    counts = all(len(cells) > 1 and cells[0] == str(row) for row, (_, cells) in enumerate(rows))
    if counts and re.match(r'("")?[,;\t]', header):
        return [(at, cells[1:]) for at, cells in rows]
    return rows


class _Table:
    def __init__(self, file: File, rows: Rows) -> None:
        self.file, self.rows, self.columns = file, len(rows), len(rows[0][1])
        self.uneven = next(((at, len(x)) for at, x in rows if len(x) != self.columns), None)
        self.wraps = all(len(cells) == self.columns for _, cells in rows[:-1])
        self.has_rows = self.rows > 1 and self.columns > 1 and not self.uneven

        cells = _with_points(file, [cell for _, cells in rows for cell in cells])
        numbers = list(map(number_in, cells))
        if None in numbers:
            line, cell = [(at, x) for at, cells in rows for x in cells][numbers.index(None)]
            found = f"{cell[:40]!r}, which is not a float64" if cell else "an empty cell; write nan"
            raise file.error(f"has, in line {line}, {found}")
        if (values := as_array(numbers)) is None:
            raise file.error("has an integer that would be rounded to share a type with the rest")
        self.values, self.cells = values, cells

    def shaped(self, shape: tuple[int, ...] | None, is_given: bool) -> NDArray[Any]:
        if shape is not None and math.prod(shape) == self.values.size:
            # A table of 3 by 4 is not one of 4 by 3.
            fits = not self.has_rows or len(shape) < 2 or self.columns in _trailing_sizes(shape)
            if (is_given or fits) and self.wraps:
                return self.values.reshape(checked_shape(self.file, shape))
        if self.uneven:
            raise self.file.error(
                f"has {self.uneven[1]:,} numbers in line {self.uneven[0]}, but {self.columns:,} in "
                "its first row; it is cut off, or a cell is missing"
            )
        if is_given:
            raise self.file.error(
                f"has {self.values.size:,} numbers, which do not fill shape {shape}"
            )
        return self.values.reshape(self.rows, self.columns) if self.has_rows else self.values


def _trailing_sizes(shape: tuple[int, ...]) -> list[int]:
    return [math.prod(shape[axis:]) for axis in range(1, len(shape))]


def _with_points(file: File, cells: list[str]) -> list[str]:
    commas = [cell for cell in cells if "," in cell]
    if not commas:
        return cells
    if pointed := next((x for x in cells if "." in x and number_in(x) == number_in(x)), None):
        raise file.error(
            f"has both {commas[0][:40]!r} and {pointed[:40]!r}, so its decimal mark is unclear; "
            "save it with one mark, and no separators for thousands"
        )
    return [cell.replace(",", ".") for cell in cells]
