"""Boxes around the optimiser's points, known to the host without a wait.

The host must size a lattice before the GPU fills it. A step's points are the last step's plus a
move of limited length, so their box follows from the last one. It is too wide by that limit, and
the true box comes back with the step's other numbers.
"""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nembed._backends.cuda import vectors
from nembed._backends.cuda.transfers import downloaded
from nembed._backends.scalars import Scalar
from nembed._utils.types import Doubles

# A box that was derived this often without being measured has grown too wide to use.
_MOST_DERIVATIONS = 4
# Of the largest coordinate; it covers rounding in single precision.
_SLACK = 1e-5
_MOST_DIMENSIONS = 3  # of a lattice


@dataclass
class _Box:
    corners: Doubles  # the least and the greatest
    derivations: int
    is_being_measured: bool = False


class Extents:
    """It relies on the optimiser's arrays never being changed in place."""

    def __init__(self) -> None:
        self._boxes: dict[int, _Box] = {}
        self._measuring: list[tuple[_Box, Any]] = []

    def bounds(self, points: Any) -> tuple[Doubles, Doubles]:
        box = self._boxes.get(id(points))
        if box is None or box.derivations > _MOST_DERIVATIONS:
            box = self._note(points, vectors.corners(points).get(), 0)
        elif box.derivations > 0 and not box.is_being_measured:
            box.is_being_measured = True
            self._measuring.append((box, vectors.corners(points)))
        if len(points) and not np.isfinite(box.corners).all():
            raise ValueError("a point is not finite")
        return box.corners[0], box.corners[1]

    def read(self, scalars: Sequence[Scalar]) -> list[float]:
        measuring, self._measuring = self._measuring, []
        unknown = [each for each in scalars if vectors.is_on_device(each)]
        found = iter(downloaded([corners for _, corners in measuring] + unknown))
        for box, _ in measuring:
            box.corners, box.derivations = next(found), 0
        return [float(next(found) if vectors.is_on_device(each) else each) for each in scalars]

    def note_capped(self, rows: Any, limit: float) -> None:
        if rows.shape[1] <= _MOST_DIMENSIONS:
            self._note(rows, np.outer([-limit, limit], np.ones(rows.shape[1])), 1)

    def note_combined(self, total: Any, coefficients: Sequence[Any], terms: Sequence[Any]) -> None:
        boxes = [box for term in terms if (box := self._boxes.get(id(term)))]
        if len(boxes) < len(terms) or any(map(vectors.is_on_device, coefficients)):
            return
        scaled = np.sort(
            [factor * box.corners for factor, box in zip(coefficients, boxes, strict=True)], axis=1
        )
        slack = _SLACK * np.abs(scaled).max() * np.array([[-1], [1]])
        self._note(total, scaled.sum(axis=0) + slack, 1 + max(box.derivations for box in boxes))

    def _note(self, array: Any, corners: Doubles, derivations: int) -> _Box:
        weakref.finalize(array, self._boxes.pop, id(array), None)
        box = self._boxes[id(array)] = _Box(corners, derivations)
        return box
