"""Reads a map back from a table, also after a spreadsheet has saved it in its own way."""

import csv
import math
from pathlib import Path

import numpy as np

from nembed._types import Doubles

_SEPARATORS = (",", ";", "\t", " ")


def read_columns(path: Path, names: list[str]) -> Doubles:
    """The numbers under the first line that holds all `names`."""
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    header, separator, columns = _find_header(lines, names, path)
    rows = []
    for number, line in enumerate(lines[header + 1 :], header + 2):
        cells = _cells(line, separator) + [""] * (max(columns) + 1)
        if any(cells):
            rows.append(
                [
                    _number(cells[column], f"{path}, line {number}, column {name}")
                    for name, column in zip(names, columns, strict=True)
                ]
            )
    return np.array(rows).reshape(-1, len(names))


def _find_header(lines: list[str], names: list[str], path: Path) -> tuple[int, str, list[int]]:
    for index, line in enumerate(lines[:100]):
        for separator in _SEPARATORS:
            cells = _cells(line.lower(), separator)
            if set(names) <= set(cells):
                return index, separator, [cells.index(name) for name in names]
    raise ValueError(f"{path} has no header with the columns {', '.join(names)}, or is not UTF-8.")


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    ]


def _number(cell: str, place: str) -> float:
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{place}: {cell!r} is not a finite number.")
    return number
