"""A second file with more columns for the same rows."""

import json
from pathlib import Path
from typing import Any

from nembed._io.columns import find_column
from nembed._io.tables.labels import order_by_id
from nembed._io.tables.streams import ending_of, open_text
from nembed._io.tables.table import Table, column_values

_ENDINGS = (".csv", ".tsv", ".jsonl", ".parquet")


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
    columns = {str(name): column_values(column) for name, column in frame.items()}
    for name, theirs in columns.items():
        if (order := _order(name, theirs, main)) is not None:
            if order != list(range(size)):
                main.notes.append(f"the rows of {path} are matched by {name!r}")
            columns = {each: cells[order] for each, cells in columns.items()}
            break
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
    return frame, "," if separator == ";" else "."


def _order(name: str, theirs: Any, main: Table) -> list[int] | None:
    """Numbers might be ranks, so they are ids only under the same name."""
    names = list(main.carried)
    if isinstance(theirs[0], str) and not theirs[0].isdecimal():
        candidates = [each for each in names if isinstance(main.carried[each][0], str)]
    else:
        candidates = [] if (place := find_column(name, names)) is None else [names[place]]
    orders = (order_by_id(theirs, main.carried[each]) for each in candidates)
    return next((order for order in orders if order is not None), None)
