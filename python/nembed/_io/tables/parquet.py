"""Parquet files and folders of them, with a column for each feature or one column of vectors."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from nembed._io.columns import listed, required_columns
from nembed._io.tables.arrow_vectors import holds_vectors, is_number, matrix_of, storage_of
from nembed._io.tables.suspects import holds_vectors_as_text, vectors_as_text
from nembed._io.tables.table import (
    ReadOptions,
    Table,
    column_values,
    feature_columns,
    table_of_columns,
)

ENDINGS = (".parquet", ".pq")


def read_parquet(path: Path, read_options: ReadOptions) -> Table:
    from pyarrow import types

    table = _joined_parts(path) if path.is_dir() else _arrow_table(path)
    names, kinds = table.column_names, table.schema.types
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    vectors = [c for c, kind in enumerate(kinds) if holds_vectors(kind)]
    numbers = [c for c, kind in enumerate(kinds) if is_number(kind) and names[c] not in index]
    ignored = [required_columns(path, [name], names)[0] for name in read_options.ignored]
    flags = [c for c, kind in enumerate(kinds) if types.is_boolean(kind)]
    offered = [c for c in vectors if c not in ignored] or numbers or flags
    if not offered:
        for name, column in zip(names, table.slice(0, 5).columns, strict=True):
            if table.num_rows and holds_vectors_as_text(column.to_pylist()):
                raise vectors_as_text(path, name)
    features = feature_columns(path, names, offered, read_options)
    if len(set(features) & set(vectors)) > 1 and not read_options.features:
        choices = listed([names[column] for column in features])
        raise ValueError(f"{path} has several columns of vectors: {choices}. Pick with --features.")
    if table.num_rows == 0:
        raise ValueError(f"{path} has no rows.")
    for c in features:
        if c not in vectors and not (is_number(kinds[c]) or types.is_boolean(kinds[c])):
            raise ValueError(f"{path}, column {names[c]!r} holds {kinds[c]}, not numbers.")
    rows = matrix_of([(f"{path}, column {names[c]!r}", table.column(c)) for c in features])

    others = [c for c in range(len(names)) if c not in features]
    nested = [c for c in others if types.is_nested(storage_of(kinds[c]))]
    carried = [
        (
            "" if names[c].startswith("__index_level_") else names[c],
            column_values(table.column(c).to_pandas(integer_object_nulls=True)),
        )
        for c in others
        if c not in nested
    ]
    own_names = None if set(features) & set(vectors) else [names[c] for c in features]
    is_chosen = bool(read_options.features or read_options.expected) or own_names is None
    result = table_of_columns(
        path, rows, own_names, carried, read_options, is_chosen, features[0] == 0
    )
    if nested:
        result.notes.append(f"neither used nor carried: {listed([names[c] for c in nested])}")
    return result


def _arrow_table(path: Path) -> Any:
    import pyarrow
    from pyarrow import parquet

    try:
        with path.open("rb") as file:
            return parquet.ParquetFile(file).read()
    except pyarrow.ArrowException as error:
        raise ValueError(f"{path} is not a whole Parquet file: {error}") from None


def _joined_parts(folder: Path) -> Any:
    """A subfolder such as year=2020 gives its rows a column of text."""
    import pyarrow

    tables: list[Any] = []
    for part in _parts(folder):
        table = _arrow_table(folder / part)
        for name, has_value, value in (step.partition("=") for step in part.parts[:-1]):
            if has_value and name not in table.column_names:
                table = table.append_column(name, pyarrow.repeat(unquote(value), len(table)))
        if not tables:
            first = part
        elif odd := sorted(set(table.column_names) ^ set(tables[0].column_names)):
            raise ValueError(
                f"In {folder}, {first} and {part} differ in the columns {listed(odd)}."
            )
        tables.append(table)
    try:
        return pyarrow.concat_tables(tables, promote_options="permissive")
    except pyarrow.ArrowException as error:
        raise ValueError(f"The parts of {folder} do not form one table: {error}") from None


def _parts(folder: Path) -> list[Path]:
    """In the order of their numbers, so that part 10 follows part 9."""
    if (folder / "_delta_log").exists():
        raise ValueError(
            f"{folder} is a Delta table, whose files include deleted rows. Export it as Parquet."
        )
    files = [file.relative_to(folder) for file in folder.rglob("*") if file.is_file()]
    files = [file for file in files if not any(step[0] in "._" for step in file.parts)]
    # Hive and Athena give their parts no ending.
    parts = [file for file in files if file.suffix.lower() in ENDINGS]
    parts = parts or [file for file in files if not file.suffix]
    if not parts:
        raise ValueError(f"{folder} is a folder without Parquet files. Name a file in it.")
    return sorted(parts, key=lambda part: re.sub(r"\d+", lambda run: run[0].zfill(20), str(part)))
