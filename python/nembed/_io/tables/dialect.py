"""Works out, from its first lines, how a table of text was written."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from nembed._io.tables.suspects import holds_vectors_as_text, vectors_as_text
from nembed._io.tables.table import ReadOptions

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# Not a number as it stands, but a column of these is no text either: 1,234.5 or 12% or $5.
_DRESSED_NUMBER = re.compile(r"[(+−-]?[$€£]? ?\d+([.,]\d+|['\s]\d{3})*\s?[%$€£)]?")
_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d{2,4}")
_MISSING = re.compile(
    r"|n/?a|[+-]?nan|null|none|[+-]?inf(inity)?|[-?.]|#[a-z/0]+[!?]?", re.IGNORECASE
)
_NO_UNIT = re.compile(r"|-|units?:?", re.IGNORECASE)
_NUMPY_HEADER = re.compile(r"^#((?: +[^\d\s]\S*)+)$")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
# So many whole numbers in a row are unlikely to count upwards by chance.
_LONG_COUNT = 6


class Row(NamedTuple):
    first_line: int  # lines before it
    cells: list[str]  # without the empty ones at its end
    length: int  # with them


@dataclass(frozen=True)
class Dialect:
    separator: str  # " " stands for any run of spaces
    decimal: str
    skipped_lines: int
    names: list[str] | None
    width: int
    numeric: list[int]
    lines_of_units: list[int]


def dialect_of(path: Path, lines: list[str], read_options: ReadOptions) -> Dialect:
    separator, rows = _separated(lines)
    if not rows:
        raise ValueError(f"{path} is empty.")
    body = _body(rows)
    width = Counter(len(row.cells) for row in body + rows).most_common(1)[0][0]
    numeric = [c for c in range(width) if _holds_numbers([_cell(row, c) for row in body])]
    if not numeric and (vectors := _vector_columns(rows)):
        raise vectors_as_text(path, _cell(rows[0], vectors[0])[:40])
    if not numeric:
        raise ValueError(f"{path} has no column of numbers, or no rows.")
    header, first = _header(path, rows, width, numeric, read_options.header)
    data = rows[first:]
    if not data:
        raise ValueError(f"{path} has no rows below its header.")
    width = max(width, *(len(row.cells) for row in data[:1] if header is None), 0)
    names = None
    if header is not None:
        names = [header.cells[0].lstrip("# "), *header.cells[1:]]
        # R leaves the row names without a heading.
        names = [""] * (width - header.length) + names
        names += [""] * (width - len(names))
        numeric += [
            c for c in range(width, len(names)) if _holds_numbers([_cell(row, c) for row in data])
        ]
    units = [
        row.first_line + 1 for row in rows[:first] if header and row.first_line > header.first_line
    ]
    decimal = read_options.decimal or _decimal(path, separator, data, numeric)
    return Dialect(
        separator, decimal, data[0].first_line, names, len(names or range(width)), numeric, units
    )


def _separated(lines: list[str]) -> tuple[str, list[Row]]:
    tables = {separator: _rows(lines, separator) for separator in "\t;|, "}
    # The numbers in such cells would pass for columns that spaces or commas separate.
    for separator in "\t;|,":
        rows = tables[separator]
        if rows and len(rows[0].cells) > 1 and _vector_columns(rows):
            return separator, rows
    shares = {separator: _numeric_share(rows) for separator, rows in tables.items()}
    # A comma or a space may also be part of a cell.
    best = next((each for each in "\t;|" if shares[each]), max(", ", key=shares.__getitem__))
    return best, tables[best]


def _vector_columns(rows: list[Row]) -> list[int]:
    """The last row of the sample may be cut off."""
    body = rows[1:-1] or rows[-1:]
    columns = [c for c, cell in enumerate(body[0].cells) if cell.startswith(("[", "(", "{"))]
    return [c for c in columns if holds_vectors_as_text([_cell(row, c) for row in body[:5]])]


def _rows(lines: list[str], separator: str) -> list[Row]:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
        lines = [_NUMPY_HEADER.sub(r"\1", line) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, before = [], 0
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(Row(before, cells, len(record)))
            before = reader.line_num
    except csv.Error:  # the wrong separator leaves a whole long line in one cell
        return []
    return rows


def _body(rows: list[Row]) -> list[Row]:
    """Rows that are likely to be data."""
    with_numbers = [row for row in rows if any(map(_is_numeric, row.cells))] or rows
    return with_numbers[len(with_numbers) // 3 :]


def _numeric_share(rows: list[Row]) -> float:
    body = [row.cells for row in _body(rows)]
    split = [cells for cells in body if len(cells) > 1]
    if 2 * len(split) <= len(body):
        return 0
    cells = [cell for row in split[:20] for cell in row]
    return sum(_is_numeric(cell) + bool(_NUMBER.fullmatch(cell)) for cell in cells) / len(cells) / 2


def _cell(row: Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""


def _is_numeric(cell: str) -> bool:
    return bool(
        _DRESSED_NUMBER.fullmatch(cell) or _NUMBER.fullmatch(cell)
    ) and not _DOTTED_DATE.fullmatch(cell)


def _holds_numbers(cells: list[str]) -> bool:
    present = [cell for cell in cells if not _MISSING.fullmatch(cell)]
    if not present:
        return any(cells)
    if all(map(str.isdecimal, present)) and any(cell[0] == "0" != cell for cell in present):
        return False  # codes such as 007
    return 2 * sum(map(_is_numeric, present)) >= len(present)


def _header(
    path: Path, rows: list[Row], width: int, numeric: list[int], wanted: bool | None
) -> tuple[Row | None, int]:
    """The row of names, if there are any, and the first row of data."""

    def numbers(row: Row) -> list[str]:
        return [cell for c in numeric if _is_numeric(cell := _cell(row, c))]

    def words(row: Row) -> int:
        cells = [_cell(row, c) for c in numeric]
        return sum(not _is_numeric(cell) and not _MISSING.fullmatch(cell) for cell in cells)

    def is_title(row: Row) -> bool:
        filled = sum(map(bool, row.cells))
        has_text = any(not _is_numeric(c) and not _MISSING.fullmatch(c) for c in row.cells)
        if row.cells[0].startswith("#") and not _MISSING.fullmatch(row.cells[0]):
            return len(row.cells) != width or bool(numbers(row))
        if not numbers(row) and words(row):
            return filled < width - 1 or (filled == 1 < width and row.cells[0] != "")
        return has_text and len(row.cells) != width and words(row) > 0

    def is_header(row: Row) -> bool:
        return words(row) > 0 and (words(row) > len(numbers(row)) or _rises(numbers(row)))

    def holds_units(row: Row) -> bool:
        """Dashes stand for no unit. Beside an id, they would be data that is missing."""
        others = [cell for c, cell in enumerate(row.cells) if c not in numeric or not words(row)]
        return not numbers(row) and all(map(_NO_UNIT.fullmatch, others))

    first = next(
        (
            i
            for i, row in enumerate(rows)
            if numbers(row) and not is_title(row) and not is_header(row)
        ),
        len(rows),
    )
    above = [i for i in range(first) if not is_title(rows[i])]
    headers = [i for i in above if is_header(rows[i])]
    if headers and wanted is not False:
        # Below names, a line with a number is data, and one without holds units.
        last = top = ([i for i in headers if not numbers(rows[i])] or headers[:1])[-1]
        while top - 1 in headers and rows[top - 1].length == rows[last].length:
            top -= 1
        has_units = last + 1 < first and holds_units(rows[last + 1])
        return rows[top], last + 1 + has_units
    first = min([first, *above])
    if first + 1 < len(rows) and wanted is None:
        below = [cell for row in rows[first + 1 : first + 20] for cell in numbers(row)]
        wanted = _is_numbered_header(path, rows[first], numbers(rows[first]), below)
    return (rows[first], first + 1) if wanted and first < len(rows) else (None, first)


def _rises(cells: list[str]) -> bool:
    is_whole = all(cell.isdecimal() for cell in cells)
    return is_whole and all(int(a) < int(b) for a, b in pairwise(cells))


def _is_numbered_header(path: Path, row: Row, numbers: list[str], below: list[str]) -> bool:
    """pandas names columns 0, 1, 2 …, and people name them by years or wavelengths."""
    if not row.cells[0] and numbers and _rises(numbers):
        return True
    if len(numbers) < 2 or not _rises(numbers):
        return False
    counts = numbers[0] == "0" and int(numbers[-1]) == len(numbers) - 1
    stands_out = 2 * sum(cell.lstrip("+-").isdecimal() for cell in below) < len(below)
    if counts and (stands_out or len(numbers) >= _LONG_COUNT):
        return True
    if counts or stands_out or len(numbers) >= 2 * _LONG_COUNT:
        raise ValueError(
            f"{path}, line {row.first_line + 1} holds rising whole numbers, which may be names of "
            "columns or data. Say which with --header or --no-header."
        )
    return False


def _decimal(path: Path, separator: str, rows: list[Row], numeric: list[int]) -> str:
    cells = [
        (row, cell) for row in rows for c in numeric if _NUMBER.fullmatch(cell := _cell(row, c))
    ]
    commas = [(row, cell) for row, cell in cells if "," in cell]
    if len(commas) <= sum("." in cell for _, cell in cells):
        return "."
    if separator != ";" and all(_THOUSANDS.fullmatch(cell) for _, cell in commas):
        row, cell = commas[0]
        raise ValueError(
            f"{path}, line {row.first_line + 1}: the comma in {cell!r} may mark decimals or "
            "thousands. Pass --decimal , for the first, or save the file without grouping."
        )
    return ","
