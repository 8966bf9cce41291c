"""Reads and writes the arrays that commands take and give."""

import math
from pathlib import Path

import numpy as np

from nembed._files import atomic_write, require_writable
from nembed._idx import parse_idx, read_bytes
from nembed._types import Array


def read_array(path: Path) -> Array:
    if path.suffix.lower() != ".npy":
        if "idx" not in path.name.lower() and "ubyte" not in path.name.lower():
            raise ValueError(f"Cannot tell the format of {path}: give a .npy or an IDX file.")
        return parse_idx(read_bytes(path), path)
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"{path} is not a whole .npy file of numbers: {error}") from None


def read_rows(path: Path) -> Array:
    """Images and other stacks are flattened to one row each."""
    array = np.atleast_1d(read_array(path))
    return array.reshape(len(array), math.prod(array.shape[1:]))


def check_output(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".npy"):
        raise ValueError(f"Cannot write {path}: end its name in .csv or .npy.")
    require_writable(path)


def write_rows(path: Path, rows: Array, names: list[str]) -> None:
    with atomic_write(path) as file:
        if path.suffix.lower() == ".npy":
            np.save(file, rows)
        else:
            np.savetxt(file, rows, "%.9g", ",", header=",".join(names), comments="")


def axis_names(dimension: int) -> list[str]:
    return (
        list("xyz"[:dimension]) if dimension <= 3 else [f"x{axis + 1}" for axis in range(dimension)]
    )
