"""The names of a table's columns and rows, which later tables must have in the same order."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nembed._utils.validation import is_lazy


def with_names_only(values: Any) -> Any:
    """What scikit-learn can read a lazy table's names and width from; anything else as it is."""
    if not is_lazy(values):
        return values
    return values._meta if hasattr(values, "columns") else np.empty((0, values.shape[-1]))


def other_labels(values: Any) -> list[str] | None:
    """Those that scikit-learn overlooks: numbers, tuples, and the coordinates of an xarray."""
    if hasattr(values, "coords") and len(getattr(values, "dims", ())) == 2:
        labels = values.indexes.get(values.dims[1])
    else:
        labels = getattr(values, "columns", None) if hasattr(values, "iloc") else None
        if labels is not None and all(isinstance(label, str) for label in labels):
            return None
    return None if labels is None else list(map(str, labels))


def require_same_order(fitted: Sequence[str] | None, values: Any) -> None:
    if fitted is None or (own := other_labels(values)) is None:
        return
    shared = set(own) & set(fitted)
    for found, wanted in zip(
        *([each for each in labels if each in shared] for labels in (own, fitted)), strict=False
    ):
        if found != wanted:
            raise ValueError(
                f"X has the column {found} where the fit had {wanted}. "
                "The columns must be in the same order as they were in the fit."
            )


def checksums_of(index: Any) -> list[int]:
    """Of the names in a pandas index as a set, and in their order."""
    from pandas.util import hash_pandas_object

    try:
        hashes = hash_pandas_object(index, categorize=False).to_numpy()
    except UnicodeEncodeError:  # file names may hold bytes that are no text
        return checksums_of(index.map(ascii))
    return [zlib.crc32(each.tobytes()) for each in (np.sort(hashes), hashes)]


def require_rows_in_order(fitted: Sequence[int] | None, columns: Any) -> None:
    """A table about the training rows may have been sorted or merged since the fit."""
    for each in columns.values() if isinstance(columns, Mapping) else [columns]:
        if fitted is not None and hasattr(each, "iloc"):
            as_set, in_order = checksums_of(each.index)
            if as_set == fitted[0] and in_order != fitted[1]:
                raise ValueError(
                    "By its index, this table has the training rows in another order than the fit. "
                    "Put them back with .loc, or pass arrays if the order is right."
                )
