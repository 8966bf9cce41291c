"""What a fit records and reports of each iteration."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nembed._utils import progress
from nembed._utils.types import Array, Floats


class Record(NamedTuple):
    objective: float
    gradient_norm: float
    accuracy: float
    step: float
    seconds: float
    repulsion: float
    n_points: int


RECORD_TYPE = np.dtype(list(Record.__annotations__.items()))


class Iteration:
    """What a callback sees: `iteration` from 1, the fields of ``history_``, and `embedding`."""

    def __init__(self, iteration: int, record: Record, embedding: Callable[[], Floats]) -> None:
        self.iteration = iteration
        vars(self).update(record._asdict())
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
        self.records: list[Record] = []
        self.callback = callback
        self._verbose = verbose

    def add(self, record: Record, embedding: Callable[[], Floats]) -> bool:
        """Says whether the callback asks to stop."""
        self.records.append(record)
        count = len(self.records)
        if self._verbose > 1:
            progress.say(
                f"iteration {count}: objective {record.objective:.6g} at λ = {record.repulsion:.3g}"
            )
        return self.callback is not None and bool(
            self.callback(Iteration(count, record, embedding))
        )

    def resume(self, records: list[Record]) -> None:
        self.records = records
        self.started -= records[-1].seconds if records else 0

    def as_array(self) -> Array:
        return np.array([tuple(record) for record in self.records], dtype=RECORD_TYPE)
