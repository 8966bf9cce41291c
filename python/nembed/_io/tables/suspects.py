"""Columns that would spoil a map: counters, vectors written as text, and those of large units."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nembed._utils.types import Array

_FRACTIONS = r"\[\s*[+-]?\d*\.[-+\d.eE]*[,\s][-+\d.eE,\s]*\]"
# A few whole numbers, or numbers without square brackets, are more often a box or a place.
_MANY_NUMBERS = r"[\[({]?\s*([-+\d.][-+\d.eE]*[,;\s]+){7,}([-+\d.][-+\d.eE]*\s*)?[\])}]?"
_VECTOR_AS_TEXT = re.compile(f"{_FRACTIONS}|{_MANY_NUMBERS}")
# With fewer rows, measurements could count upwards by chance, or all differ within a short range.
_LEAST_COUNTED_ROWS = 10
_LEAST_SHUFFLED_ROWS = 100
# A column rules if it has this share of the variance. Among a few, one may well have it.
_RULING_SHARE = 0.9
_LEAST_RULED_COLUMNS = 4
_SAMPLED_ENTRIES = 1 << 20


def holds_vectors_as_text(cells: Any) -> bool:
    return all(_VECTOR_AS_TEXT.fullmatch(str(cell)) for cell in cells[:5])


def vectors_as_text(path: Path, name: str) -> ValueError:
    return ValueError(
        f"{path}, column {name!r} holds vectors written as text. Save them as lists in "
        "Parquet or with a column for each number, or leave them out with --ignore."
    )


def counting_columns(rows: Array) -> list[int]:
    """Those that number the rows, even if those were since shuffled or thinned out."""
    size, width = rows.shape
    if size < _LEAST_COUNTED_ROWS:
        return []
    top = np.sort(rows[:_LEAST_SHUFFLED_ROWS].astype(np.float64), axis=0)
    found = []
    with np.errstate(invalid="ignore"):  # what is not finite gets its own error
        is_whole = (top % 1 == 0).all(axis=0) & np.diff(top, axis=0).all(axis=0)
        for c in np.flatnonzero(is_whole).tolist():
            values = rows[:, c].astype(np.float64)
            steps, sorted_steps = np.diff(values), np.diff(np.sort(values))
            is_dense = sorted_steps.min() >= 1 and not np.any(sorted_steps % 1)
            is_dense = is_dense and sorted_steps.sum() < 2 * size
            is_even = np.all(steps == steps[0])
            if np.all(steps == 1) or ((is_dense or is_even) and size >= _LEAST_SHUFFLED_ROWS):
                found.append(c)
        if size >= _LEAST_SHUFFLED_ROWS:
            found = sorted({*found, *_restarting_counters(rows)})
    # A table of ranks holds nothing else.
    return found if 2 * len(found) <= width else []


def _restarting_counters(rows: Array) -> list[int]:
    """As in several files that were joined."""

    def counts(some: Array) -> Array:
        return np.asarray((np.diff(some.astype(np.float64), axis=0) == 1).mean(axis=0) > 0.9)

    likely = np.flatnonzero(counts(rows[:_LEAST_SHUFFLED_ROWS]))
    return list(likely[counts(rows[:, likely])].tolist())


def ruling_column(rows: Any) -> tuple[int, float] | None:
    """The one that has nearly all the variance of dense rows, and its share."""
    if not isinstance(rows, np.ndarray) or rows.dtype.kind not in "iuf" or rows.ndim != 2:
        return None
    if len(rows) < _LEAST_COUNTED_ROWS or rows.shape[1] < _LEAST_RULED_COLUMNS:
        return None
    stride = min(rows.size // _SAMPLED_ENTRIES, len(rows) // _LEAST_COUNTED_ROWS)
    with np.errstate(all="ignore"):
        variances = rows[:: max(1, stride)].var(axis=0, dtype=np.float64)
        share = float(variances.max() / variances.sum())
    return (int(variances.argmax()), share) if share > _RULING_SHARE else None


def warn_of_counters(rows: Any, names: Sequence[str]) -> None:
    """A data frame is mapped as it is given, even with the old index that a file brought along."""
    if not isinstance(rows, np.ndarray) or len(names) != rows.shape[1]:
        return
    if len(names) >= _LEAST_RULED_COLUMNS and (counters := counting_columns(rows)):
        warnings.warn(
            f"The column {names[counters[0]]!r} seems to number the rows, but is mapped as a "
            "feature. Drop it, or pass X.to_numpy() to silence this.",
            stacklevel=5,
        )
