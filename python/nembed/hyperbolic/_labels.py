"""Labels of any type, as class numbers and as JSON."""

from typing import Any

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from nembed._utils.types import Array
from nembed._utils.validation import require_finite


def encoded(y: Any, size: int) -> tuple[Array, Array]:
    """The distinct labels, sorted where they can be, and each row's place among them."""
    if y is None:
        raise ValueError("BusemannClassifier requires y to be passed, but the target y is None.")
    if isinstance(y, list | tuple) and (
        len(set(map(type, y))) > 1 or (y and isinstance(y[0], tuple))
    ):
        y = np.fromiter(y, object, len(y))  # NumPy would make strings, or a table
    y = np.asarray(y)
    y = y if y.ndim == 1 else column_or_1d(y, warn=True)
    if len(y) != size:
        raise ValueError(f"y has {len(y)} labels, but X has {size} rows.")
    if y.dtype == object:
        for row, label in enumerate(y):
            if label is None or (
                str(label) in ("nan", "<NA>", "NaT") and not isinstance(label, str)
            ):
                raise ValueError(f"y[{row}] is missing: {label}.")
        distinct = list(dict.fromkeys(y))
        is_uniform = len(set(map(type, distinct))) == 1 and isinstance(
            distinct[0], str | int | float | tuple
        )
        distinct = sorted(distinct) if is_uniform else distinct
        places = {label: place for place, label in enumerate(distinct)}
        names, classes = np.fromiter(distinct, object), np.array([places[label] for label in y])
    else:
        if y.dtype.kind in "fc":
            require_finite(y, "y")
            check_classification_targets(y)
        names, classes = np.unique(y, return_inverse=True)
    if len(names) < 2:
        raise ValueError(f"y holds only one class, {names[0]!r}; a classifier needs at least 2.")
    return names, classes.astype(np.int64)


def packed(names: Array) -> dict[str, Any]:
    values = names.astype(str) if names.dtype.kind in "SMm" else names
    return {"type": names.dtype.str, "values": [_plain(value) for value in values.tolist()]}


def unpacked(stored: dict[str, Any]) -> Array:
    values = [_hashable(value) for value in stored["values"]]
    return (
        np.fromiter(values, object)
        if stored["type"] == "|O"
        else np.array(values).astype(stored["type"])
    )


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) is tuple:
        return list(map(_plain, value))
    if type(value) not in (str, int, float, bool):
        raise ValueError(
            f"A model file holds labels that are text, numbers or tuples, not {value!r}."
        )
    return value


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
