"""Reads and writes the arrays that commands take and give."""

import csv
import io
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nembed._files import PathLike, atomic_write, require_writable
from nembed._idx import read_idx
from nembed._types import Array


def read_array(path: Path) -> Array:
    if path.suffix.lower() != ".npy":
        if "idx" not in path.name.lower() and "ubyte" not in path.name.lower():
            raise ValueError(f"Cannot tell the format of {path}: give a .npy or an IDX file.")
        return read_idx(path)
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"{path} is not a whole .npy file of numbers: {error}") from None


def read_rows(path: Path) -> Array:
    """Images and other stacks are flattened to one row each."""
    array = np.atleast_1d(read_array(path))
    return array.reshape(len(array), math.prod(array.shape[1:]))


def check_format(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".npy"):
        raise ValueError(f"Cannot write {path}: end its name in .csv or .npy.")


def check_outputs(outputs: Sequence[PathLike | None], inputs: Sequence[PathLike | None]) -> None:
    """Before the work, so that none is lost to a bad path."""
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        require_writable(path)
        if Path(path).resolve() in taken:
            raise ValueError(f"Writing {path} would overwrite another file of this command.")
        taken.add(Path(path).resolve())


def write_rows(path: Path, rows: Array, names: list[str]) -> None:
    with atomic_write(path) as file:
        if path.suffix.lower() == ".npy":
            np.save(file, rows)
        else:
            header = io.StringIO()
            csv.writer(header, lineterminator="\n").writerow(map(as_text, names))
            file.write(header.getvalue().encode())
            np.savetxt(file, rows, "%.9g" if rows.dtype == np.float32 else "%.17g", ",")


def as_text(cell: str) -> str:
    """Keeps a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def axis_names(dimension: int) -> list[str]:
    return (
        list("xyz"[:dimension]) if dimension <= 3 else [f"x{axis + 1}" for axis in range(dimension)]
    )
