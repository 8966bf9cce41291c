"""What a file holds: features, and other columns that travel with the rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nembed._io.annotated.conventions import column_of, expression_of
from nembed._io.columns import find_column, listed, required_columns
from nembed._io.tables.cells import as_annotation, typed
from nembed._io.tables.suspects import counting_columns, holds_vectors_as_text, vectors_as_text
from nembed._utils.types import Array

# Columns of these names hold no measurement, even if they hold numbers.
_BOOKKEEPING = re.compile(
    r".*[a-z]I[dD]|__index_level_\d+__|"
    r"(?i:|id|index|.*[_ .]id|unnamed: \d+|labels?|class|cluster|target)"
)
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")
# pandas' name for margins. In capitals it is a leukaemia.
_MARGINS = "All"


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about a file."""

    features: Sequence[str] | None = None
    ignored: Sequence[str] = ()
    labels: str | None = None  # a column's name, if the file has such a column
    # The same. What a model keeps for new rows to be given cannot be asked of them as a feature.
    kept: Sequence[str] = ()
    expected: Sequence[str] | None = None  # the features, if the file names its columns
    header: bool | None = None
    decimal: str | None = None
    use_rep: str | None = None
    # For a file without names: a model's width, and the counters that its fit set aside.
    width: int | None = None
    counters: Sequence[int] = ()


@dataclass(frozen=True)
class Table:
    rows: Any  # an AnnData, if the estimator is to choose among its matrices
    names: list[str] | None = None  # of the features
    carried: dict[str, Array] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what the user should be told
    annotated: Any = None  # the AnnData that the rows are from
    decimal: str = "."  # of the carried columns that are `untyped`
    untyped: frozenset[str] = frozenset()  # those from a file of text, which may hold numbers
    counters: Sequence[int] = ()  # among the columns of numbers, those that were set aside

    def typed(self, name: str) -> Array:
        """A carried column, as numbers if a file of text holds those."""
        cells = self.carried[name]
        return typed(cells, self.decimal) if name in self.untyped else cells

    def annotation(self, name: str) -> Array:
        """A carried column, as a model keeps it."""
        cells = self.carried[name]
        return as_annotation(cells, self.decimal) if name in self.untyped else cells

    def carrying(self, name: str, cells: Array, is_untyped: bool = False) -> "Table":
        untyped = self.untyped | {name} if is_untyped else self.untyped
        return replace(self, carried=self.carried | {name: cells}, untyped=untyped)

    def feature(self, name: str) -> Array | None:
        """The values of the gene or other feature of this name."""
        if self.annotated is not None:
            return expression_of(self.annotated, name)
        place = find_column(name, self.names or [])
        return None if place is None else column_of(self.rows, place)


def feature_columns(
    path: Path,
    names: Sequence[str],
    numeric: Sequence[int],
    read_options: ReadOptions,
    is_named: bool = True,
) -> list[int]:
    if wanted := read_options.features or (read_options.expected if is_named else None):
        return required_columns(path, wanted, names)
    others = {required_columns(path, [name], names)[0] for name in read_options.ignored}
    for name in filter(None, [read_options.labels, *read_options.kept]):
        if (place := find_column(name, names)) is not None:
            others.add(place)
    chosen = [
        place
        for place in numeric
        if place not in others and not _BOOKKEEPING.fullmatch(names[place])
    ]
    if not chosen:
        raise ValueError(f"{path} has no column of numbers to use. It has {listed(names)}.")
    return chosen


def table_of_columns(
    path: Path,
    rows: Any,
    names: list[str] | None,
    carried: Sequence[tuple[str, Array]],
    read_options: ReadOptions,
    is_chosen: bool,
    leads: bool,
) -> Table:
    """Where every reader of columns ends. Unless the features are chosen, it looks them over.

    `leads` says that the first feature is the file's first column.
    """
    for _, cells in carried[:1]:
        last = cells[-1].casefold().rstrip(":") if isinstance(cells[-1], str) else None
        is_summary = last in _SUMMARIES or (last is not None and cells[-1] == _MARGINS)
        if is_summary and not any(cell == cells[-1] for cell in map(str, cells[:-1])):
            raise ValueError(f"The last row of {path} is a summary, {cells[-1]!r}. Delete it.")
    if is_chosen:
        return table_of(rows, names, carried)
    for name, cells in carried:
        is_ignored = name.casefold() in map(str.casefold, read_options.ignored)
        if not is_ignored and holds_vectors_as_text(cells):
            raise vectors_as_text(path, name)
    if not (counters := _counters(rows, read_options)):
        return table_of(rows, names, carried)
    aside = [(names[c] if names else "id", rows[:, c].astype(np.int64)) for c in counters]
    stays = [c for c in range(rows.shape[1]) if c not in counters]
    # Rows are known by their first carried column.
    carried = [*aside, *carried] if counters[0] == 0 and leads else [*carried, *aside]
    table = table_of(rows.take(stays, axis=1), names and [names[c] for c in stays], carried)
    return replace(table, counters=counters)


def _counters(rows: Array, read_options: ReadOptions) -> list[int]:
    """New rows may be too few to show a counter, or count by chance, so the model's width rules."""
    for counters in ([], list(read_options.counters)):
        if rows.shape[1] - len(counters) == read_options.width:
            return counters
    return counting_columns(rows)


def table_of(rows: Any, names: list[str] | None, carried: Sequence[tuple[str, Array]]) -> Table:
    """Gives each carried column a name of its own, and says that it is no feature."""
    columns: dict[str, Array] = {}
    for name, values in carried:
        columns[unused_name(name or "id", columns)] = values
    notes = [f"not used as features: {listed(list(columns))} (see --features)"] if columns else []
    return Table(rows, names or None, columns, notes)


def transposed(path: Path, table: Table, expected: Sequence[str] | None) -> Table:
    """The columns become points, and the rows' ids the features' names."""
    rows, ids = table.rows, next(iter(table.carried.values()), None)
    names = None if ids is None else list(map(str, ids))
    if names and expected:
        rows, names = rows[required_columns(path, expected, names)], list(expected)
    carried = [] if table.names is None else [("id", np.array(table.names, object))]
    return replace(table_of(rows.T, names, carried), notes=[] if table.carried else table.notes)


def column_values(column: Any) -> Array:
    """Of a pandas column. Categories and integers with gaps would otherwise turn into floats."""
    is_floats = column.dtype.kind == "f"
    values: Array = column.to_numpy()
    if values.dtype.kind == "f" and not is_floats:
        values = column.astype(object).where(column.notna(), None).to_numpy()
    return values


def unused_name(name: str, taken: Any) -> str:
    while name.casefold() in map(str.casefold, taken):
        name += "_"
    return name
