"""CSV and plain text, read a block at a time: by NumPy if possible, or else cell by cell."""

from __future__ import annotations

import csv
import hashlib
import math
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck._base.formats import TYPES, ElementType
from ulpcheck._base.tensors import SkippedLine, Tensor
from ulpcheck._files.contents import Contents, Hint, Loose, Options
from ulpcheck._files.decimals import (
    DecimalMark,
    as_array,
    common_type,
    number_in,
    plain_numbers,
    restored,
    significant_digits,
)
from ulpcheck._files.dialect import (
    ROW_NUMBER,
    Dialect,
    cells_of,
    dialect_of,
    holds_nothing,
    is_empty_row,
    with_plain_signs,
)
from ulpcheck._files.in_chunks import Chunks
from ulpcheck._files.source import TEXT_BLOCK, File
from ulpcheck._files.stored import checked_shape, stored

MOST_TEXT_BYTES = 2**28

_MOST_SKIPPED_LINES = 2**16
_ROUNDED = "has an integer that would be rounded to share a type with the rest"


def read_table(file: File, options: Options) -> Contents:
    file.limit_size(MOST_TEXT_BYTES)
    dialect = _dialect_of(file)

    def shaped(hint: Hint | None) -> Tensor:
        shape = options.shape_for(hint)
        named = options.dtype if options.rounds_text and not (hint and hint.is_printed) else None
        printed = named if named and named.format.is_float and named.itemsize < 8 else None
        is_one_column = (
            dialect.may_be_one_column and shape and math.prod(shape) == _count_rows(file, dialect)
        )
        table = _Table(file, _dialect_of(file, True) if is_one_column else dialect, printed)
        if shape and table.has_column_numbers_beyond(math.prod(shape)):
            table = _Table(file, dialect._replace(start=dialect.start + 1), printed)
            guess = f"has 0, 1 and so on in line {dialect.start}, which were taken for titles."
            table.notes += (str(file.error(guess)),)
        values, is_given = table.values, options.shape is not None
        tensor = stored(values, 0, table.shape(shape, is_given), TYPES[values.dtype.name])
        # An explicit shape that fits confirms that the skipped lines were not data.
        return tensor._replace(skipped=() if is_given else tuple(table.skipped), notes=table.notes)

    sample = [x if dialect.delimiter == "," else x.replace(",", ".") for x in dialect.sample]
    return Contents({"": Loose(shaped, dialect.has_rows, significant_digits(sample))})


def _dialect_of(file: File, as_one_column: bool = False) -> Dialect:
    try:
        return dialect_of(file, as_one_column)
    except csv.Error as error:
        raise file.error(f"is not valid CSV ({error})") from None


def _count_rows(file: File, dialect: Dialect) -> int:
    with file.open_text() as stream:
        lines = enumerate(map(with_plain_signs, stream), 1)
        return sum(number >= dialect.start and not holds_nothing(x) for number, x in lines)


def _blocks(stream: IO[str], delimiter: str | None) -> Iterator[str]:
    """Whole lines, or one part of a line that is longer than a block."""
    rest, is_inside = "", False
    while text := rest + with_plain_signs(more := stream.read(TEXT_BLOCK)):
        text += "" if more or text.endswith("\n") else "\n"
        end = (text.find if is_inside else text.rfind)("\n") + 1
        if not end and len(text) > TEXT_BLOCK:  # Hold back the last cell, so the row stays open.
            end = max(map(text.rstrip(" \t,;").rfind, delimiter or " \t")) + 1 or len(text)
        if end:
            yield text[:end]
            is_inside = text[end - 1] != "\n"
        rest = text[end:]


class _Table:
    def __init__(self, file: File, dialect: Dialect, printed: ElementType | None) -> None:
        self._file, self._dialect, self._printed = file, dialect, printed
        self.values, self._mark = Chunks(), DecimalMark(file, dialect.delimiter)
        self.skipped: list[SkippedLine] = []
        self._line = dialect.start
        self._rows = self._columns = self._cells_of_open_row = 0
        self._uneven: tuple[int, int] | None = (
            None  # The first ragged row's line number and length.
        )
        self._wraps = True  # True while only the last row is ragged, as in a wrapped flat list.
        self._row_numbers, self._counts_rows = hashlib.sha256(), True
        for number, text in dialect.doubtful:
            self._skip(number, text, 0)

        kinds: set[str] = set()
        with file.open_text() as stream:
            for _ in range(dialect.start - 1):
                stream.readline()
            for text in _blocks(stream, dialect.delimiter):
                values = self._read_plain(text)
                values = self._read_cell_by_cell(text) if values is None else values
                if values.size:
                    kinds.add(values.dtype.kind)
                    self.values.append(values)
                self._line += text.count("\n")
        if not self._counts_rows:  # An index column other than 0, 1, 2, ... could be data.
            self._skip(dialect.start, f"row numbers ({self._row_numbers.hexdigest()[:16]})", 0)
        if (dtype := common_type(self.values.arrays, kinds)) is None:
            raise file.error(_ROUNDED)
        self.values.dtype, self.notes = dtype, self._mark.notes()

    def _skip(self, line: int, text: str, place: int) -> None:
        if len(self.skipped) == _MOST_SKIPPED_LINES:
            raise self._file.error(
                f"has over {_MOST_SKIPPED_LINES:,} empty rows; write nan in them"
            )
        where = f"{self._file.label} {self._file.given} has, in line {line},"
        self.skipped.append(SkippedLine(place, text.strip(" ")[:200], where))

    def _note_row_numbers(self, numbers: NDArray[Any]) -> None:
        self._row_numbers.update(numbers.astype(np.float64).tobytes())
        self._counts_rows &= np.array_equal(numbers, self._rows + np.arange(len(numbers)))

    def _end_rows(self, count: int, length: int, line: int) -> None:
        self._columns = self._columns or length
        is_uneven = length != self._columns
        self._wraps = self._wraps and not self._uneven and not (is_uneven and count > 1)
        self._uneven = self._uneven or ((line, length) if is_uneven else None)
        self._rows += count

    def _read_plain(self, text: str) -> NDArray[Any] | None:
        """Fast path for equal-length rows of plain numbers. None if the block has anything else."""
        dialect, delimiter = self._dialect, self._dialect.delimiter
        starts_row, ends_row = not self._cells_of_open_row, text.endswith("\n")
        if (
            dialect.leading
            or not text.strip()
            or (dialect.has_index and not (starts_row and ends_row))
        ):
            return None
        if not ends_row:
            text = text[:-1]
        elif delimiter and dialect.trailing:
            text = text.replace(delimiter * dialect.trailing + "\n", "\n")
            if text.startswith("\n") or "\n\n" in text:
                return None  # A row of delimiters alone must be recorded as skipped.
        pointed = text if delimiter == "," else text.replace(",", ".")
        if (table := plain_numbers(pointed, delimiter)) is None:
            return None
        rows, length = table.shape
        if dialect.has_index and not (np.abs(table[:, 0]) < 2**53).all():
            return None
        length -= dialect.has_index
        if starts_row and ends_row and length != (self._columns or length):
            return None  # Ragged: the cell-by-cell path finds the line number.

        if dialect.has_index:
            self._note_row_numbers(table[:, 0])
        self._mark.observe(text, commas_separate=delimiter == ",")
        if self._printed and table.dtype.kind == "f":
            cells = (pointed.replace(delimiter, " ") if delimiter else pointed).split()
            table = restored(table.ravel(), cells, self._printed).reshape(table.shape)
        if ends_row:
            self._end_rows(rows, self._cells_of_open_row + length, self._line)
        self._cells_of_open_row = 0 if ends_row else self._cells_of_open_row + length
        return table[:, int(dialect.has_index) :].ravel()

    def _read_cell_by_cell(self, text: str) -> NDArray[Any]:
        cells: list[str] = []
        numbers = []
        ends_row = text.endswith("\n")
        for number, line in enumerate(text[:-1].split("\n"), self._line):
            if not self._cells_of_open_row and ends_row and holds_nothing(line):
                if is_empty_row(line, self._dialect.delimiter):
                    self._skip(number, line, self.values.size + len(cells))
                continue
            row = self._cells_in(line, number, ends_row)
            found = [number_in(cell.replace(",", ".")) for cell in row]
            if None in found:
                self._mark.observe(" ".join(cells + row))
                cell = row[found.index(None)]
                what = (
                    f"{cell[:40]!r}, which is not a float64" if cell else "an empty cell; write nan"
                )
                raise self._file.error(f"has, in line {number}, {what}")
            cells += row
            numbers += found
            if ends_row:
                self._end_rows(1, self._cells_of_open_row + len(row), number)
            self._cells_of_open_row = 0 if ends_row else self._cells_of_open_row + len(row)
        self._mark.observe(" ".join(cells))
        if (values := as_array(numbers)) is None:
            raise self._file.error(_ROUNDED)
        if self._printed and values.dtype.kind == "f":
            return restored(values, [cell.replace(",", ".") for cell in cells], self._printed)
        return values

    def _cells_in(self, line: str, number: int, ends_row: bool) -> list[str]:
        dialect = self._dialect
        try:
            row = cells_of(line, dialect.delimiter)
        except csv.Error as error:
            raise self._file.error(f"is not valid CSV ({error})") from None
        for _ in range(dialect.trailing * ends_row):
            row = row[:-1] if len(row) > 1 and not row[-1] else row
        if self._cells_of_open_row:
            return row
        if any(row[: dialect.leading]):
            raise self._file.error(f"has, in line {number}, a cell where the lines above have none")
        row = row[dialect.leading :]
        if dialect.has_index:
            if not (row and ROW_NUMBER.fullmatch(row[0])):
                raise self._file.error(
                    f"numbers its rows in its first column, but not in line {number}; save it "
                    "with index=False"
                )
            self._note_row_numbers(np.array([int(row[0])]))
        return row[dialect.has_index :]

    def has_column_numbers_beyond(self, size: int) -> bool:
        """True if there is one row beyond ``size`` and the first is pandas' header 0, 1, 2, ..."""
        titles = [str(column) for column in range(self._columns)]
        has_them = len(titles) > 1 and self._dialect.sample[: len(titles)] == titles
        return (
            has_them and self.values.size - len(titles) == size > 0 and not self._dialect.has_index
        )

    def shape(self, wanted: tuple[int, ...] | None, is_given: bool) -> tuple[int, ...]:
        size, has_rows = self.values.size, min(self._rows, self._columns) > 1 and not self._uneven
        if wanted is not None and math.prod(wanted) == size:
            # Rows must span the trailing axes, so a 3x4 table never passes for 4x3.
            trailing_sizes = [math.prod(wanted[axis:]) for axis in range(1, len(wanted))]
            fits = not has_rows or len(wanted) < 2 or self._columns in trailing_sizes
            if (is_given or fits) and self._wraps:
                return checked_shape(self._file, wanted)
        if self._uneven:
            raise self._file.error(
                f"has {self._uneven[1]:,} numbers in line {self._uneven[0]}, but "
                f"{self._columns:,} in its first row; it is cut off, or a cell is missing"
            )
        if is_given:
            raise self._file.error(f"has {size:,} numbers, which do not fill shape {wanted}")
        return (self._rows, self._columns) if has_rows else (size,)
