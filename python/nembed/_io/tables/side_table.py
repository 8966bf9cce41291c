"""A second file with more columns for the same rows."""

import json
import re
from pathlib import Path
from typing import Any

from nembed._io.tables.ids import counterparts, is_number, order_by_id, require_no_near_match
from nembed._io.tables.streams import ending_of, open_text
from nembed._io.tables.table import Table, column_values
from nembed._utils.types import Array

_ENDINGS = (".csv", ".tsv", ".jsonl", ".parquet")
# What pandas calls the column of an index without a name.
_UNNAMED = "Unnamed: 0"
_FRACTION = re.compile(r"-?\d*([.,])\d+")


def read_side_table(path: Path, main: Table) -> Table:
    """Its columns are carried, in the order of `main`'s rows if both have the same ids."""
    ending, size = ending_of(path), main.rows.shape[0]
    if ending not in _ENDINGS:
        raise ValueError(f"--data takes a .csv, .tsv, .jsonl or .parquet file, not {path}.")
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    try:
        frame, decimal = _frame(path, ending)
    except (ValueError, TypeError, EOFError) as error:
        raise ValueError(f"Cannot read {path}: {error}") from None
    if len(frame) != size:
        raise ValueError(f"{path} needs a row for each of {size} points, but has {len(frame)}.")
    if frame.index.name is not None or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    elif not frame.index.is_monotonic_increasing:
        frame = frame.reset_index(names=_UNNAMED, allow_duplicates=True)
    columns = {str(name): column_values(column) for name, column in frame.items()}
    if (order := _order(path, columns, main)) is not None:
        columns = {name: cells[order] for name, cells in columns.items()}
    untyped = frozenset(columns if ending in (".csv", ".tsv") else ())
    return Table(main.rows, carried=columns, decimal=decimal, untyped=untyped)


def _frame(path: Path, ending: str) -> tuple[Any, str]:
    """With its decimal mark."""
    import pandas as pd

    if ending == ".parquet":
        return pd.read_parquet(path), "."
    with open_text(path) as file:
        if ending == ".jsonl":
            records = [json.loads(line) for line in file if line.strip()]
            return pd.DataFrame(records, dtype=object), "."
        separator = "\t" if ending == ".tsv" else max(",;\t", key=file.readline().count)
    with open_text(path) as file:
        frame = pd.read_csv(file, sep=separator, dtype=object, na_filter=False)
    return frame, _decimal_mark(frame) if separator == ";" else "."


def _decimal_mark(frame: Any) -> str:
    """A comma, as is usual beside semicolons, unless more of the first cells have a point."""
    found = map(_FRACTION.fullmatch, map(str, frame.head(200).to_numpy().ravel()))
    return max(",.", key=[match[1] for match in found if match].count)


def _order(path: Path, columns: dict[str, Array], main: Table) -> list[int] | None:
    # Each file may number its own rows, so an index counts only where nothing else does.
    for names in ([name for name in columns if name != _UNNAMED], columns.keys() & {_UNNAMED}):
        pairs = [(name, own) for name in names for own in _counterparts(name, columns[name], main)]
        for name, own in sorted(pairs, key=lambda pair: is_number(columns[pair[0]][0])):
            if (order := order_by_id(columns[name], main.carried[own])) is not None:
                if order != sorted(order):
                    main.notes.append(f"the rows of {path} are matched to the data's {own!r}")
                return order
        for name, own in pairs:
            if name != _UNNAMED or not is_number(columns[name][0]):
                require_no_near_match(path, columns[name], main.carried[own])
    return None


def _counterparts(name: str, theirs: Array, main: Table) -> list[str]:
    return counterparts("id" if name == _UNNAMED else name, theirs, main.carried)
