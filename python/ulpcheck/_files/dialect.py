"""Infers a text file's delimiter, titles and index column from its start. See docs/files.md."""

from __future__ import annotations

import csv
import re
from typing import IO, NamedTuple

from ulpcheck._files.decimals import number_in
from ulpcheck._files.source import File

Line = tuple[int, str]  # The line number and the text.

_SPREADSHEET_ERROR = r"#N/A|#NA\b|#[\w/]+[!?]|Err:\d"
_COMMENT = re.compile(rf"(?!{_SPREADSHEET_ERROR})(#|//|%|sep=.$)", re.IGNORECASE)
_WITH_COMMA = re.compile(r"[+-]?[0-9]+,[0-9]+([eE][+-]?[0-9]+)?")
_NUMBER_IN_WORDS = re.compile(r"(?<![\w.])(\.?\d[\d.]*(e[+-]?\d+)?|nan\b|inf\b)", re.IGNORECASE)
_NO_VALUE = re.compile(
    r"null|none|nil|nat|<na>|err(or)?|undefined|missing|[-?*]+|x{2,}", re.IGNORECASE
)
_NUMBERED_COLUMNS = re.compile(r"[,;\t]0([,;\t][0-9]+)*\s*")  # As pandas writes them.
# Unicode minus, no-break spaces and BOM. U+DCA0 is a Windows no-break space, surrogate-escaped.
_PLAIN_SIGNS = str.maketrans("\u2212\u00a0\u202f\ufeff\udca0", "-    ")
NO_NUMBERS = "has no numbers; write or copy it again"
ROW_NUMBER = re.compile(r"[0-9]{1,15}")
_SAMPLE = 2**14  # Characters examined: of the data in all, and of each title line.


class Dialect(NamedTuple):
    start: int  # The number of the first line of data.
    delimiter: str | None  # None stands for white space.
    leading: int  # How many empty cells begin each line.
    trailing: int
    has_index: bool  # Whether the first column only numbers the rows.
    columns: int
    has_rows: bool
    may_be_one_column: bool  # Whether lines such as 1,5 could each be one number.
    doubtful: list[Line]  # Skipped lines that could be data.
    sample: list[str]  # The cells of the first rows.


def with_plain_signs(text: str) -> str:
    return text if text.isascii() else text.translate(_PLAIN_SIGNS)


def holds_nothing(line: str) -> bool:
    return not line.strip(' \t\n,;"') or bool(_COMMENT.match(line.strip()))


def is_empty_row(line: str, delimiter: str | None) -> bool:
    """pandas writes a row of NaN as its delimiters alone, or for one column as two quotes."""
    return not line.strip(' \t\n,;"') and any(x in line for x in ('"', delimiter) if x)


def cells_of(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return [cell.strip('"') for cell in line.split()]
    if '"' not in line:
        return [cell.strip() for cell in line.split(delimiter)]
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def dialect_of(file: File, as_one_column: bool = False) -> Dialect:
    with file.open_text() as stream:
        above, lines = _top_of(stream)
    titles = [line for line in above if not holds_nothing(line[1])]
    if not lines:
        if printed := next((x for x in titles if re.search(r"\[[\[\s]*[+-]?\.?\d", x[1])), None):
            raise file.error(
                f"has, in line {printed[0]}, an array as print() shows it, which drops digits and "
                "rows; save it with numpy.save or numpy.savetxt"
            )
        if line := next((x for x in titles if _NUMBER_IN_WORDS.search(x[1])), None):
            raise file.error(
                f"has no row of numbers alone: line {line[0]} is {line[1][:40]!r}; save it "
                "without the words"
            )
        raise file.error(NO_NUMBERS)

    texts = [text for _, text in lines]
    delimiter = _delimiter(texts)
    is_ambiguous = delimiter == "," and all(map(_may_be_one_number, texts))
    if is_ambiguous and (as_one_column or _has_decimal_commas(texts)):
        delimiter, is_ambiguous = None, False
    rows = [cells_of(text, delimiter) for text in texts]
    trailing = _empty_cells(rows, -1)
    leading = _empty_cells(rows, 0)

    header = titles[-1][1] if titles else ""
    has_index = bool(re.match(r'("")?[,;\t]', header)) and (
        all(len(cells) > 1 and cells[0] == str(row) for row, cells in enumerate(rows))
        or (
            len(cells_of(header, delimiter)) == len(rows[0])
            and not leading
            and all(len(cells) > 1 and ROW_NUMBER.fullmatch(cells[0]) for cells in rows)
        )
    )
    columns = len(rows[0]) - has_index
    header_number = titles[-1][0] if titles else 0
    doubtful = [
        (number, text)
        for number, text in above
        if (number > header_number and is_empty_row(text, delimiter))
        or (not holds_nothing(text) and _could_be_a_row(text, delimiter, columns, has_index))
    ]
    named = cells_of(header, delimiter) if delimiter and trailing else []
    if leading or (len(named) > len(rows[0]) and named[-1]):  # A column of NaN looks the same.
        doubtful.append((lines[0][0], f"an empty column at the {'start' if leading else 'end'}"))
    has_rows = len(rows) > 1 and columns > 1 and len(set(map(len, rows))) == 1
    layout = delimiter, leading, trailing, has_index, columns, has_rows, is_ambiguous
    return Dialect(lines[0][0], *layout, doubtful, [x for row in rows for x in row[has_index:]])


def _top_of(stream: IO[str]) -> tuple[list[Line], list[Line]]:
    """The lines above the data, and the first lines of data. Long lines are truncated."""
    above: list[Line] = []
    lines: list[Line] = []
    number = size = 0
    while size < _SAMPLE and (text := with_plain_signs(rest := stream.readline(_SAMPLE))):
        number, is_cut = number + 1, len(text) == _SAMPLE and not text.endswith("\n")
        text = re.sub(r"[,;\s]+[^,;\s]*$", "", text) if is_cut else text.removesuffix("\n")
        if not lines and (holds_nothing(text) or _is_title(text)):
            if text.strip(" ") and not _COMMENT.match(text.strip()):
                above.append((number, text))
        elif not holds_nothing(text):
            size += len(rest)
            lines += [] if is_cut and lines else [(number, text)]
        while size < _SAMPLE and rest and not rest.endswith("\n"):
            rest = stream.readline(_SAMPLE)
    return above, lines


def _is_title(line: str) -> bool:
    """A row of data with one bad cell must not pass for a title."""
    if _NUMBERED_COLUMNS.fullmatch(line):
        return True
    words = [word for word in re.split(r"""[\s,;"']+""", line) if word]
    if not words:
        return True
    if re.match(rf"[+-]?\.?\d|{_SPREADSHEET_ERROR}", words[0]) or number_in(words[0]) is not None:
        return False
    is_one_cell = not re.search(r"[,;\t]", line.strip(" \t,;")) and not re.search(r"\d\.\d", line)
    numbers = sum(number_in(word) is not None for word in words)
    return 2 * numbers < len(words) + is_one_cell


def _could_be_a_row(title: str, delimiter: str | None, columns: int, has_index: bool) -> bool:
    """True if a title might be data: ``y = 9.5`` above one column, or a mostly damaged row."""
    if has_index and _NUMBERED_COLUMNS.fullmatch(title):
        return False
    cells = cells_of(title, delimiter)
    has_a_value = any(number_in(x) is not None or _NO_VALUE.fullmatch(x) for x in cells)
    return len(_NUMBER_IN_WORDS.findall(title)) >= columns or (
        len(cells) == columns and has_a_value
    )


def _delimiter(lines: list[str]) -> str | None:
    if any(";" in line for line in lines):
        return ";"
    spaced = [bool(re.search(r"[^,\s]\s+[^,\s]", line)) for line in lines[:100]]
    if 2 * sum(spaced) >= len(spaced):
        return "\t" if all("\t" in line.strip() for line in lines) else None
    return "," if any("," in line for line in lines) else None


def _may_be_one_number(line: str) -> bool:
    return bool(_WITH_COMMA.fullmatch(line.strip())) or not re.search("[,.]", line)


def _has_decimal_commas(lines: list[str]) -> bool:
    """True if a line such as ``1,05`` or ``-0,5`` cannot be two integers."""
    return any(re.search(r"^\s*-0,|,0[0-9]|,[0-9]+[eE]", line) for line in lines)


def _empty_cells(rows: list[list[str]], edge: int) -> int:
    """Remove and count the columns at ``edge`` (0 or -1) that are empty in every row."""
    count = 0
    while all(len(cells) > 1 and not cells[edge] for cells in rows):
        count += 1
        for cells in rows:
            del cells[edge]
    return count
