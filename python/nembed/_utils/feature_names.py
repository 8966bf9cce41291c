"""The names of a table's columns, which new rows must have in the same order."""

from collections.abc import Sequence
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
    if own != list(fitted) and sorted(own) == sorted(fitted):
        place = next(n for n, name in enumerate(fitted) if name != own[n])
        raise ValueError(
            f"X has {own[place]} as its column {place}, where the fit had {fitted[place]}. "
            "The columns must be in the same order as they were in the fit."
        )
