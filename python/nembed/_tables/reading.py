"""Reads a file by its name."""

import csv
from collections.abc import Callable
from pathlib import Path

import numpy as np

from nembed._tables import arrays
from nembed._tables.parquet import read_parquet
from nembed._tables.streams import ending_of, open_text
from nembed._tables.table import Table, Wishes, find_column
from nembed._tables.text import read_text
from nembed._types import Array

FORMATS = ".csv, .tsv, .txt, .npy, .npz, .parquet, .mtx, .h5ad or IDX"
_READERS: dict[str, Callable[[Path, Wishes], Table]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat"), read_text),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    ".npy": arrays.read_one_array,
    ".npz": arrays.read_npz,
    ".mtx": arrays.read_matrix_market,
    ".h5ad": arrays.read_annotated,
}


def is_one_array(path: Path) -> bool:
    is_idx = any(word in path.name.lower() for word in ("idx", "ubyte"))
    return ending_of(path) == ".npy" or (is_idx and ending_of(path) not in _READERS)


def read_table(path: Path, wishes: Wishes) -> Table:
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    if is_one_array(path):
        if wishes.features or wishes.ignored:
            raise ValueError(f"{path} has no names of columns for --features or --ignore.")
        return arrays.read_one_array(path, wishes)
    if ending_of(path) not in _READERS:
        raise ValueError(f"Cannot tell the format of {path}: give a {FORMATS} file.")
    return _READERS[ending_of(path)](path, wishes)


def read_labels(path: Path, count: int) -> Array:
    """An array, or text with a label on each line: under "label" or in the last column."""
    if is_one_array(path):
        return arrays.read_array(path)
    with open_text(path) as file:
        lines = [line for line in file if line.strip(" \t\n,;")]
    separator = next((mark for mark in "\t;," if all(mark in line for line in lines[1:])), "\t")
    rows = list(csv.reader((line.strip().rstrip(separator) for line in lines), delimiter=separator))
    column = None
    if len(rows) == count + 1:
        column = find_column("label", rows.pop(0))
    return np.array(
        [row[-1 if column is None else min(column, len(row) - 1)].strip() for row in rows], object
    )


def as_numbers_if_all_are(labels: Array) -> Array:
    if labels.dtype != object:
        return labels
    try:
        return np.array([float(str(cell).replace(",", ".") or "nan") for cell in labels])
    except ValueError:
        return labels
