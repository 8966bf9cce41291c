"""Whether a column from a file of text, which has no types, holds numbers."""

import re

import numpy as np

from nembed._utils.types import Array

# Codes with leading zeros, and ids too long for a float, would lose digits as numbers.
_NUMBER = re.compile(r"-?((0|[1-9][0-9]{0,14})(\.[0-9]*)?|\.[0-9]+)([eE][+-][0-9]+)?")
_SWAPPED = str.maketrans(",.", ".,")
_GAPS = ("", "NA", "NaN", "nan")


def typed(cells: Array, decimal: str) -> Array:
    """Floats, if all cells are numbers or gaps and no two texts become one; else the cells."""
    numbers = {}
    for cell in dict.fromkeys(cells.tolist()):
        if cell in _GAPS:
            continue
        text = cell.translate(_SWAPPED) if decimal == "," else cell
        if not _NUMBER.fullmatch(text):
            return cells
        numbers[cell] = float(text)
    # 1.1 and 1.10 are two sub-clusters, while 2 and 2.0 are one number.
    fractions = [number for number in numbers.values() if not number.is_integer()]
    if not numbers or len(set(fractions)) < len(fractions):
        return cells
    return np.array([numbers.get(cell, np.nan) for cell in cells.tolist()])


def as_annotation(cells: Array, decimal: str) -> Array:
    """Numbers with fractions become values. Whole ones stay labels, also if written as 1.0."""
    numbers = typed(cells, decimal)
    if numbers is not cells and np.any(np.nan_to_num(numbers) % 1):
        return numbers
    return np.array([cell or None for cell in cells.tolist()], object)


def parsed_numbers(cells: Array, decimal: str, name: str) -> Array:
    """Floats, with NaN for the gaps, of a column that has to hold them."""
    if cells.dtype.kind in "iuf":
        return cells.astype(np.float64)
    numbers = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells.tolist()):
        if cell is None or (text := str(cell).strip()) in _GAPS:
            continue
        try:
            numbers[row] = float(text.translate(_SWAPPED) if decimal == "," else text)
        except ValueError:
            raise ValueError(f"{name} needs numbers, but row {row + 1} has {cell!r}.") from None
    return numbers
