"""Writes rows of numbers, with the columns that travel with them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nembed._io.tables.table import unused_name
from nembed._utils.files import PathLike, atomic_path, atomic_write, require_writable
from nembed._utils.types import Array

FORMATS = ".csv, .tsv, .npy or .parquet"
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_PLAIN_NUMBER = re.compile(r"[+-]?\d*\.?\d+([eE][+-]?\d+)?")


def check_format(path: Path, takes_annotated: bool = False) -> None:
    if path.suffix.lower() not in (*_SEPARATORS, ".npy", ".parquet", *[".h5ad"] * takes_annotated):
        raise ValueError(f"Cannot write {path}: end its name in {FORMATS}.")


def check_outputs(outputs: Sequence[PathLike | None], inputs: Sequence[PathLike | None]) -> None:
    """Before the work, so that none is lost to a bad path."""
    taken = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, outputs):
        require_writable(path)
        if Path(path).resolve() in taken:
            raise ValueError(f"Writing {path} would overwrite another file of this command.")
        if Path(path).suffix.lower() == ".parquet" and taken & set(Path(path).resolve().parents):
            raise ValueError(f"{path} would become a part of the input. Write it elsewhere.")
        taken.add(Path(path).resolve())


def write_table(
    path: Path,
    rows: Array,
    names: list[str],
    before: Mapping[str, Array],
    after: Mapping[str, Array],
) -> None:
    """A .npy file gets the rows alone."""
    ending = path.suffix.lower()
    if ending == ".npy":
        with atomic_write(path) as file:
            np.save(file, rows)
        return
    import pandas as pd

    columns: dict[str, Any] = {}
    for name, values in zip(names, rows.T, strict=True):
        while name in columns:
            name += "_"
        columns[name] = values
    taken = list(columns)

    def renamed(others: Mapping[str, Array]) -> dict[str, Any]:
        for name in others:
            taken.append(unused_name(name, taken))
        return dict(zip(taken[len(taken) - len(others) :], others.values(), strict=True))

    frame = pd.DataFrame(renamed(before) | columns | renamed(after))
    with atomic_write(path) as file:
        if ending == ".parquet":
            frame.to_parquet(file, index=False)
            return
        texts = []
        for name in frame.columns[[dtype.kind not in "biufM" for dtype in frame.dtypes]]:
            frame[name] = frame[name].map(as_text, na_action="ignore")
            texts.append(frame[name])
        header = list(map(as_text, frame.columns))
        # Python's writer quotes a carriage return only if lines end in one.
        has_return = any(
            "\r" in text for each in [header, *texts] for text in each if isinstance(text, str)
        )
        end = "\r\n" if has_return else "\n"
        frame.to_csv(file, sep=_SEPARATORS[ending], index=False, header=header, lineterminator=end)


def write_annotated(path: Path, adata: Any) -> None:
    with atomic_path(path) as draft:
        adata.write_h5ad(draft)


def as_text(cell: object) -> str:
    """Keeps a spreadsheet from running a cell as a formula."""
    text = str(cell)
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula and not _PLAIN_NUMBER.fullmatch(text) else text


def axis_names(dimension: int) -> list[str]:
    return (
        list("xyz"[:dimension]) if dimension <= 3 else [f"x{axis + 1}" for axis in range(dimension)]
    )
