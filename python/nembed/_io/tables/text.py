"""Tables of text: CSV, TSV and their kin."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from nembed._io.tables.dialect import Dialect, dialect_of
from nembed._io.tables.streams import open_text
from nembed._io.tables.table import ReadOptions, Table, feature_columns, table_of_columns
from nembed._utils.types import Array

_SAMPLED_LINES = 200
_SAMPLED_CHARACTERS = 1 << 20
_CELLS_PER_CHUNK = 1 << 22


def read_text(path: Path, read_options: ReadOptions) -> Table:
    dialect = dialect_of(path, _first_lines(path), read_options)
    names = dialect.names or [str(column + 1) for column in range(dialect.width)]
    features = feature_columns(
        path, names, dialect.numeric, read_options, dialect.names is not None
    )
    others = sorted(set(range(dialect.width)) - set(features))
    blocks, texts = [], []
    for chunk in _chunks(path, dialect, others):
        blocks.append(_numbers(path, dialect, chunk[features], names))
        texts.append(chunk[others].fillna("").to_numpy(object))
    rows, text = np.vstack(blocks), np.vstack(texts)
    carried = [
        (names[column], np.array([cell.strip() for cell in text[:, place]], object))
        for place, column in enumerate(others)
    ]
    carried = [(name, cells) for name, cells in carried if name or any(cells)]
    is_chosen = bool(read_options.features or (read_options.expected and dialect.names))
    own_names = dialect.names and [names[column] for column in features]
    table = table_of_columns(
        path, rows, own_names, carried, read_options, is_chosen, features[0] == 0
    )
    table.notes.extend(f"{path}, line {line} is taken for units" for line in dialect.lines_of_units)
    untyped = frozenset(name for name, cells in table.carried.items() if cells.dtype == object)
    return replace(table, decimal=dialect.decimal, untyped=untyped)


def _first_lines(path: Path) -> list[str]:
    with open_text(path) as file:
        lines = [*islice(file, 20), *file.readlines(_SAMPLED_CHARACTERS)]
    if any("\0" in line for line in lines[:20]):
        raise ValueError(f"{path} is not UTF-8 text. Save it as such: in Excel, as CSV UTF-8.")
    filled = [number for number, line in enumerate(lines) if line.strip(" \t\n,;|")]
    return lines[: filled[:_SAMPLED_LINES][-1] + 1] if filled else []


def _chunks(path: Path, dialect: Dialect, texts: list[int]) -> Iterator[Any]:
    """The rows that are not empty, indexed by their lines."""
    import pandas as pd

    spare = list(range(dialect.width, dialect.width + 8))  # for trailing separators
    # From 3.1 on, pandas rounds numbers correctly by itself.
    is_old = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
    precision = {"float_precision": "round_trip"} if is_old else {}
    with open_text(path) as file:
        for _ in range(dialect.skipped_lines):
            file.readline()
        try:
            for chunk in pd.read_csv(
                file,
                sep=r"\s+" if dialect.separator == " " else dialect.separator,
                decimal=dialect.decimal,
                header=None,
                names=range(spare[-1] + 1),
                dtype=dict.fromkeys(texts + spare, object),
                keep_default_na=False,
                na_values=[""],
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=max(1, _CELLS_PER_CHUNK // dialect.width),
                **precision,
            ):
                if not isinstance(chunk.index, pd.RangeIndex):
                    raise ValueError(_too_long(path, dialect, dialect.skipped_lines + 1))
                chunk.index += dialect.skipped_lines + 1
                if len(long := chunk.index[chunk[spare].notna().any(axis=1)]):
                    raise ValueError(_too_long(path, dialect, long[0]))
                yield chunk.dropna(how="all")
        except pd.errors.ParserError as error:
            place = re.search(r"(line|row) (\d+)", str(error))
            line = dialect.skipped_lines + int(place[2]) + (place[1] == "row") if place else "?"
            if "inside string" in str(error):
                raise ValueError(f"{path}, line {line}: a quotation mark is not closed.") from None
            raise ValueError(_too_long(path, dialect, line)) from None


def _too_long(path: Path, dialect: Dialect, line: object) -> str:
    return f"{path}, line {line} has more than the {dialect.width} cells of the other lines."


def _numbers(path: Path, dialect: Dialect, cells: Any, names: list[str]) -> Array:
    import pandas as pd

    numbers = cells.copy(deep=False)
    for column in (name for name, dtype in cells.dtypes.items() if dtype.kind not in "iuf"):
        text = cells[column].astype(str).str.strip().str.replace("−", "-")
        if dialect.decimal == ",":
            text = text.str.replace(".", "?").str.replace(",", ".")
        numbers[column] = text.where(pd.to_numeric(text, errors="coerce").notna(), "nan").map(float)
    values: Array = np.ascontiguousarray(numbers.to_numpy(np.float64))
    if not np.isfinite(values).all():
        row, place = np.argwhere(~np.isfinite(values))[0]
        cell, column = cells.iat[row, place], cells.columns[place]
        what = (
            "the cell is empty" if pd.isna(cell) else f"{str(cell)[:40]!r} is not a finite number"
        )
        name = f"{names[column]!r} (number {column + 1})" if dialect.names else column + 1
        advice = "Mend it, or leave the column out with --ignore."
        if dialect.names and cell == names[column]:
            advice = "The header repeats here; delete that line."
        elif re.fullmatch(r"[-+]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?", str(cell).strip()):
            advice = "Save the numbers without separators of thousands."
        raise ValueError(f"{path}, line {cells.index[row]}, column {name}: {what}. {advice}")
    return values
