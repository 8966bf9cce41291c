"""Parquet files, with a column for each feature or one column of vectors."""

from pathlib import Path
from typing import Any

import numpy as np

from nembed._io.tables.table import ReadOptions, Table, feature_columns, listed, table_of
from nembed._utils.types import Array


def read_parquet(path: Path, read_options: ReadOptions) -> Table:
    import pyarrow
    from pyarrow import parquet, types

    try:
        with path.open("rb") as file:
            table = parquet.read_table(file)
    except pyarrow.ArrowException as error:
        raise ValueError(f"{path} is not a whole Parquet file: {error}") from None

    def is_number(kind: Any) -> bool:
        return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind))

    names, kinds = table.column_names, table.schema.types
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    vectors = [
        c
        for c, kind in enumerate(kinds)
        if types.is_nested(kind) and is_number(getattr(kind, "value_type", kind))
    ]
    numbers = [c for c, kind in enumerate(kinds) if is_number(kind) and names[c] not in index]
    features = feature_columns(path, names, vectors or numbers, read_options)
    if vectors and len(features) > 1 and not read_options.features:
        choices = listed([names[column] for column in features])
        raise ValueError(f"{path} has several columns of vectors: {choices}. Pick with --features.")
    if table.num_rows == 0:
        raise ValueError(f"{path} has no rows.")
    for column in features:
        if column not in vectors and not (
            is_number(kinds[column]) or types.is_boolean(kinds[column])
        ):
            raise ValueError(
                f"{path}, column {names[column]!r} holds {kinds[column]}, not numbers."
            )
    parts = [
        _matrix(f"{path}, column {names[c]!r}", table.column(c), c in vectors) for c in features
    ]
    carried = [
        (
            "" if names[c].startswith("__index_level_") else names[c],
            table.column(c).to_pandas(integer_object_nulls=True).to_numpy(),
        )
        for c in range(len(names))
        if c not in features and not types.is_nested(kinds[c])
    ]
    is_named = not set(features) & set(vectors)
    rows = parts[0] if len(parts) == 1 else np.hstack(parts)
    return table_of(rows, [names[c] for c in features] if is_named else None, carried)


def _matrix(place: str, column: Any, holds_vectors: bool) -> Array:
    from pyarrow import compute

    size = len(column)
    if holds_vectors:
        lengths = compute.list_value_length(column).fill_null(0).to_numpy()
        usual = int(np.median(lengths))
        if len(odd := np.flatnonzero(lengths != usual)):
            raise ValueError(
                f"{place}, row {odd[0] + 1} has {lengths[odd[0]]} numbers, not {usual}."
            )
        column = compute.list_flatten(column)
    values = column.to_numpy()
    values = (values.astype(np.float64) if values.dtype == object else values).reshape(size, -1)
    if len(bad := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise ValueError(f"{place}, row {bad[0] + 1}: a value is missing or not finite.")
    matrix: Array = values
    return matrix
