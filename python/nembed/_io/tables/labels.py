"""A file of labels: an array, a label on each line, or ids and labels."""

import csv
from pathlib import Path

import numpy as np

from nembed._io.columns import find_column
from nembed._io.tables.arrays import read_array
from nembed._io.tables.reading import is_one_array
from nembed._io.tables.streams import open_text
from nembed._utils.types import Array


def read_labels(path: Path, count: int, ids: Array | None) -> Array:
    """One for each of `count` rows, whose `ids` are known if the data has any."""
    labels = read_array(path) if is_one_array(path) else _from_text(path, count, ids)
    if labels.shape not in ((count,), (count, 1)):
        found = len(labels) if labels.ndim == 1 else f"the shape {labels.shape}"
        raise ValueError(f"{path} needs a label for each of {count} points, but has {found}.")
    return labels.ravel()


def _from_text(path: Path, count: int, ids: Array | None) -> Array:
    with open_text(path) as file:
        lines = file.read().rstrip("\n").split("\n")
    filled = [line for line in lines if line.strip(" \t,;")]
    separator = next((mark for mark in "\t;," if all(mark in line for line in filled[1:])), "\t")
    # An empty line is a missing label if that makes the number right.
    is_whole = len(lines) == count or (len(lines) == count + 1 and lines[0] not in lines[1:])
    rows = [
        [cell.strip() for cell in row]
        for row in csv.reader(lines if is_whole else filled, delimiter=separator)
    ]
    header = rows.pop(0) if len(rows) == count + 1 and rows[0] not in rows[1:] else []
    width = max((place + 1 for row in rows for place, cell in enumerate(row) if cell), default=1)
    cells = np.array([(row + [""] * width)[:width] for row in rows], object).reshape(-1, width)
    column = find_column("label", header[:width])
    if column is None and width > 2:
        raise ValueError(
            f"{path} has {width} columns. Name one of them 'label', or keep two: ids and labels."
        )
    if column == 0 or width == 1 or len(cells) != count:
        return cells[:, 0]
    return cells[_rows_by_id(path, list(cells[:, 0]), ids), column or 1]


def _rows_by_id(path: Path, theirs: list[str], ids: Array | None) -> list[int]:
    numbers = list(range(len(theirs)))
    counted = [[str(number + first) for number in numbers] for first in (0, 1)]
    ours = counted[0] if ids is None else list(map(str, ids))
    if set(theirs) == set(ours) and len(set(ours)) == len(ours):
        places = dict(zip(theirs, numbers, strict=True))
        return [places[name] for name in ours]
    if ids is not None and theirs not in (ours, *counted):
        stranger = next((name for name in theirs if name not in set(ours)), theirs[0])
        raise ValueError(f"The ids in {path}, such as {stranger!r}, do not match the data's.")
    return numbers


def as_numbers_if_all_are(labels: Array) -> Array:
    if labels.dtype != object:
        return labels
    try:
        return np.array([float(str(cell).replace(",", ".") or "nan") for cell in labels])
    except ValueError:
        return labels


def as_annotation(column: Array) -> Array:
    """Cells of text with fractions become values; whole numbers stay labels, as 007 does."""
    if column.dtype.kind not in "OU" or not all(isinstance(cell, str) for cell in column):
        return column
    numbers = as_numbers_if_all_are(column.astype(object))
    if numbers.dtype.kind == "f" and any(mark in cell for cell in column for mark in ".,"):
        return numbers
    return np.array([cell or None for cell in column.tolist()], object)
