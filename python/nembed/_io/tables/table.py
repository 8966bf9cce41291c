"""What a file holds: features, and other columns that travel with the rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nembed._utils.types import Array

# Columns of these names hold no measurement, even if they hold numbers.
_BOOKKEEPING = re.compile(
    r".*[a-z]I[dD]|__index_level_\d+__|"
    r"(?i:|id|index|.*[_ .]id|unnamed: \d+|labels?|class|cluster|target)"
)


@dataclass(frozen=True)
class ReadOptions:
    """What the user has said about a file."""

    features: Sequence[str] | None = None
    ignored: Sequence[str] = ()
    labels: str | None = None  # a column's name, if the file has such a column
    expected: Sequence[str] | None = None  # the features, if the file names its columns
    header: bool | None = None
    decimal: str | None = None
    use_rep: str | None = None


@dataclass(frozen=True)
class Table:
    rows: Any
    names: list[str] | None = None  # of the features
    carried: dict[str, Array] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what the user should be told
    annotated: Any = None  # the AnnData that the rows are from


def find_column(name: str, names: Sequence[str]) -> int | None:
    """By its exact name, or else in any letter case."""
    for fold in (str, lambda text: text.strip().casefold()):
        places = [place for place, other in enumerate(names) if fold(other) == fold(name)]
        if len(places) > 1:
            raise ValueError(f"{len(places)} columns are named {name!r}.")
        if places:
            return places[0]
    return None


def required_columns(path: Path, wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    known = (
        {name: place for place, name in enumerate(names)} if len(set(names)) == len(names) else {}
    )
    places = [known[name] if name in known else find_column(name, names) for name in wanted]
    if None in places:
        raise ValueError(
            f"{path} has no column {wanted[places.index(None)]!r}. It has {listed(names)}."
        )
    return [place for place in places if place is not None]


def feature_columns(
    path: Path,
    names: Sequence[str],
    numeric: Sequence[int],
    read_options: ReadOptions,
    is_named: bool = True,
) -> list[int]:
    if wanted := read_options.features or (read_options.expected if is_named else None):
        return required_columns(path, wanted, names)
    others = {*required_columns(path, read_options.ignored, names)}
    if read_options.labels and (labels := find_column(read_options.labels, names)) is not None:
        others.add(labels)
    chosen = [
        place
        for place in numeric
        if place not in others and not _BOOKKEEPING.fullmatch(names[place])
    ]
    if not chosen:
        raise ValueError(f"{path} has no column of numbers to use. It has {listed(names)}.")
    return chosen


def table_of(rows: Any, names: list[str] | None, carried: Sequence[tuple[str, Array]]) -> Table:
    """Gives each carried column a name of its own, and says that it is no feature."""
    columns: dict[str, Array] = {}
    for name, values in carried:
        columns[unused_name(name or "id", columns)] = values
    notes = [f"not used as features: {listed(list(columns))} (see --features)"] if columns else []
    return Table(rows, names if names and len(set(names)) == len(names) else None, columns, notes)


def transposed(path: Path, table: Table, expected: Sequence[str] | None) -> Table:
    """The columns become points, and the rows' ids the features' names."""
    rows, ids = table.rows, next(iter(table.carried.values()), None)
    names = None if ids is None else list(map(str, ids))
    if names and expected:
        rows, names = rows[required_columns(path, expected, names)], list(expected)
    carried = [] if table.names is None else [("id", np.array(table.names, object))]
    return replace(table_of(rows.T, names, carried), notes=[] if table.carried else table.notes)


def unused_name(name: str, taken: Any) -> str:
    while name.casefold() in map(str.casefold, taken):
        name += "_"
    return name


def listed(names: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(name[:40]) for name in names[:most]) + rest
