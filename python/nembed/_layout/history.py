"""What a fit records and reports of each iteration."""

import sys
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass, fields
from functools import cached_property

import numpy as np

from nembed._types import Array, Floats
from nembed._validation import whole_number


@dataclass(frozen=True)
class Record:
    objective: float
    gradient_norm: float
    accuracy: float
    step: float
    seconds: float
    repulsion: float
    n_points: int


RECORD_TYPE = np.dtype([(field.name, field.type) for field in fields(Record)])


class Iteration:
    """What a callback sees: `iteration` from 1, the fields of ``history_``, and `embedding`."""

    def __init__(self, iteration: int, record: Record, embedding: Callable[[], Floats]) -> None:
        self.iteration = iteration
        vars(self).update(vars(record))
        self._embedding = embedding

    @cached_property
    def embedding(self) -> Floats:
        """A copy of the map so far, with a row for each row of the data."""
        return self._embedding()


class History:
    def __init__(self, callback: Callable[[Iteration], object] | None, verbose: int) -> None:
        if callback is not None and not callable(callback):
            raise ValueError(f"callback must be a function or None, not {callback!r}.")
        self.started = time.perf_counter()
        self._records: list[Record] = []
        self._callback = callback
        self._verbose = (
            int(verbose) if isinstance(verbose, bool) else whole_number(verbose, "verbose")
        )

    def add(self, record: Record, embedding: Callable[[], Floats]) -> bool:
        """Says whether the callback asks to stop."""
        self._records.append(record)
        count = len(self._records)
        if self._verbose > 1 or (self._verbose and count % 25 == 0):
            self.say(
                f"iteration {count}: objective {record.objective:.6g} at λ = {record.repulsion:.3g}"
            )
        return self._callback is not None and bool(
            self._callback(Iteration(count, record, embedding))
        )

    def say(self, message: str) -> None:
        if self._verbose:
            print(
                f"[nembed {time.perf_counter() - self.started:6.2f} s] {message}", file=sys.stderr
            )

    def as_array(self) -> Array:
        return np.array([astuple(record) for record in self._records], dtype=RECORD_TYPE)
