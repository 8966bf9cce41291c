"""A file of labels: an array, a label on each line, or ids and labels."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nembed._io.columns import find_column
from nembed._io.tables.arrays import read_array
from nembed._io.tables.ids import order_by_id, require_no_near_match
from nembed._io.tables.reading import is_one_array
from nembed._io.tables.streams import open_text
from nembed._utils.types import Array


def read_labels(path: Path, count: int, columns: Sequence[Array], notes: list[str]) -> Array:
    """One for each of `count` rows. One of their other `columns` may hold the file's ids."""
    labels = read_array(path) if is_one_array(path) else _from_text(path, count, columns, notes)
    if labels.shape not in ((count,), (count, 1)):
        found = len(labels) if labels.ndim == 1 else f"the shape {labels.shape}"
        raise ValueError(f"{path} needs a label for each of {count} points, but has {found}.")
    return labels.ravel()


def _from_text(path: Path, count: int, columns: Sequence[Array], notes: list[str]) -> Array:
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
    return cells[_rows_by_id(path, list(cells[:, 0]), columns, notes), column or 1]


def _rows_by_id(
    path: Path, theirs: list[str], columns: Sequence[Array], notes: list[str]
) -> list[int]:
    numbers = list(range(len(theirs)))
    counted = [[str(number + first) for number in numbers] for first in (0, 1)]
    # A file's own row numbers say nothing of a column that happens to hold ranks.
    for ours in columns[:1] if theirs in counted else columns:
        if (order := order_by_id(theirs, ours)) is not None:
            return order
    if theirs in counted or any(theirs == list(map(str, ours)) for ours in columns):
        return numbers
    for ours in columns:
        require_no_near_match(path, theirs, ours)
    if len(columns) and len(known := set(map(str, columns[0]))) == len(theirs):
        stranger = next((name for name in theirs if name not in known), theirs[0])
        raise ValueError(f"The ids in {path}, such as {stranger!r}, do not match the data's.")
    if (order := order_by_id(theirs, counted[0])) is not None:
        return order
    notes.append(f"the data lacks the ids of {path}, so its labels go by position")
    return numbers
