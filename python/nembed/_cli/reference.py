"""The layout that --reference names: an earlier map, columns of the input, or a key of obsm."""

import argparse
import warnings
from pathlib import Path

import numpy as np

from nembed._io.columns import find_column, listed
from nembed._io.tables.cells import parsed_numbers
from nembed._io.tables.ids import counterparts, is_number, shared_ids
from nembed._io.tables.reading import read_table
from nembed._io.tables.table import ReadOptions, Table
from nembed._io.tables.writing import as_text, axis_names
from nembed._utils.types import Array
from nembed._utils.validation import as_matrix

_MOST_CHANGED = 0.25


def reference_file(options: argparse.Namespace) -> Path | None:
    path = Path(getattr(options, "reference", ""))
    # A folder needs an ending, as parts of Parquet have: "spatial" is both a folder and a key.
    return path if path.is_file() or (path.suffix and path.is_dir()) else None


def reference_columns(options: argparse.Namespace) -> list[str]:
    name = getattr(options, "reference", None)
    return [] if name is None or reference_file(options) else name.split(",")


def read_reference(
    options: argparse.Namespace, table: Table, side: Table, dimension: int
) -> Array | str:
    """A place for each row of `table`, NaN where it has none; or else a key of obsm."""
    keys = [] if table.annotated is None else list(table.annotated.obsm)
    if options.reference in keys:
        return str(options.reference)
    if path := reference_file(options):
        places = _from_file(path, table, dimension)
    else:
        columns = [_column(options, name, table, side, keys) for name in reference_columns(options)]
        places = np.column_stack(columns)
    if places.shape[1] != dimension:
        raise ValueError(
            f"--reference needs a column for each of the map's {dimension} axes, "
            f"but {options.reference} gives {places.shape[1]}."
            + " A map with --reliability has to be a table."
            * options.reference.endswith(".npy")
        )
    if lacking := np.count_nonzero(np.isnan(places).any(axis=1)):
        table.notes.append(f"{lacking:,} of {len(places):,} rows have no place in the reference")
    return places


def _column(
    options: argparse.Namespace, name: str, table: Table, side: Table, keys: list[str]
) -> Array:
    for holder in (table, side):
        if (place := find_column(name, names := list(holder.carried))) is not None:
            decimal = holder.decimal if names[place] in holder.untyped else "."
            return parsed_numbers(holder.carried[names[place]], decimal, f"--reference {name}")
    if (values := table.feature(name)) is not None:
        return np.asarray(values, np.float64)
    known = [*keys, *table.carried, *side.carried, *(table.names or [])]
    raise ValueError(
        f"--reference {name} is no file, and nothing in {options.input}."
        + (f" That has {listed(known)}." if known else "")
    )


def _from_file(path: Path, table: Table, dimension: int) -> Array:
    earlier = read_table(path, ReadOptions(expected=axis_names(dimension), use_rep="X_nembed"))
    places, size = np.array(as_matrix(earlier.rows, str(path)), np.float64), table.rows.shape[0]
    if (rows := _rows_by_id(path, earlier, table)) is not None:
        _warn_of_disagreement(path, earlier, table, rows)
        return np.where(rows[:, None] < 0, np.nan, places[rows])
    if len(places) != size:
        raise ValueError(
            f"{path} has {len(places):,} places for {size:,} rows, and no ids to match them by. "
            "Give both files a column of ids, or fill a .npy file with NaN for the new rows."
        )
    if table.carried or earlier.carried:
        table.notes.append(f"{path} and the data share no ids, so its places go by position")
    _warn_of_disagreement(path, earlier, table, np.arange(size))
    return places


def _warn_of_disagreement(path: Path, earlier: Table, table: Table, rows: Array) -> None:
    """Positions and row numbers match even if the rows were shuffled. A label then tells."""
    for name in sorted(table.carried.keys() & earlier.carried.keys()):
        ours, theirs = table.carried[name][rows >= 0], earlier.carried[name][rows[rows >= 0]]
        if is_number(ours[0]):
            continue
        changed = np.mean([as_text(a) != as_text(b) for a, b in zip(ours, theirs, strict=True)])
        if changed > _MOST_CHANGED:
            warnings.warn(
                f"{name!r} differs in {changed:.0%} of the rows that were matched "
                f"with those of {path}. If their order changed, give both files a column of names.",
                stacklevel=2,
            )


def _rows_by_id(path: Path, earlier: Table, table: Table) -> Array | None:
    """For each row its row in the earlier map, or -1."""
    found = {
        (name, own): rows
        for name, cells in earlier.carried.items()
        for own in counterparts(name, cells, table.carried)
        if (rows := shared_ids(cells, table.carried[own])) is not None
    }
    if not found:
        return None

    def merit(pair: tuple[str, str]) -> tuple[bool, int]:
        # Each file may number its own rows, so numbers count only where nothing else does.
        return not is_number(table.carried[pair[1]][0]), int(np.count_nonzero(found[pair] >= 0))

    name, own = best = max(found, key=merit)
    if not merit(best)[1]:
        example = earlier.carried[name][0]
        raise ValueError(f"The ids in {path}, such as {example!r}, are not in the data's {own!r}.")
    table.notes.append(f"the places in {path} are matched to the data's {own!r}")
    return found[best]
