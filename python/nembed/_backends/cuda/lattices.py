"""The fields on dense lattices: the grid, the Fast Gauss Transform, and the ends of an FFT."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nembed._backends.cuda.bases import Basis
from nembed._backends.cuda.kernels import Kernels, cupy
from nembed._backends.cuda.pairwise import DeviceField, TreeField
from nembed._backends.interface import RUNG_RATIO, Field
from nembed._backends.scalars import quotient
from nembed._utils.types import Doubles

# Beyond this many entries, and this many for each point, a lattice is mostly empty space.
_MOST_ENTRIES = 1 << 24
_MOST_ENTRIES_PER_POINT = 128
_SAMPLE_SIZE = 1024
# All charges together are so many units, which an int64 holds.
_UNITS = 2.0**61


class Lattice:
    def __init__(self, basis: Basis, shape: Sequence[int], dtype: Any) -> None:
        """`shape` has the points' first axis last. The first cell is at the origin."""
        self.shape, self.dtype = tuple(map(int, shape)), np.dtype(dtype)
        like = np.empty((0, len(shape)), dtype)
        self.kernels = Kernels.for_points("lattice", like, WIDTH=basis.width, STEP=basis.step)
        packed: list[Any] = [
            [1 / basis.spacing, basis.centre],
            np.zeros(len(shape)),
            shape[::-1],
            basis.polynomials.ravel(),
        ]
        self.frame = cupy().asarray(np.concatenate(packed, dtype=np.float64))

    def move_to(self, first_cell: Any) -> None:
        self.frame[2 : 2 + len(self.shape)] = first_cell

    def spread(self, points: Any, weights: Any) -> Any:
        cp = cupy()
        if weights is None:
            scale = cp.full((), _UNITS / max(len(points), 1), np.float64)
        else:
            scale = quotient(_UNITS, cp.abs(weights).sum(dtype=np.float64), 1.0)
        units = cp.zeros(self.shape, np.int64)
        self.kernels.run(
            "spread", len(points), points, weights, len(points), self.frame, scale, units
        )
        return (units * (1 / scale)).astype(self.dtype, copy=False)

    def convolved(self, nodes: Any, taps: Doubles) -> Any:
        matrices, stride = cupy().asarray(np.ascontiguousarray(taps, self.dtype)), 1
        for length in self.shape[::-1]:
            given, nodes = nodes, cupy().empty(self.shape, self.dtype)
            size, radius = nodes.size, len(taps) // 2
            self.kernels.run("convolve", size, given, size, stride, length, matrices, radius, nodes)
            stride *= length
        return nodes


@dataclass(frozen=True)
class LatticeField(DeviceField):
    lattice: Lattice
    nodes: Any
    value_outside: float
    sources: Any = None

    def _run(self, threads: int, *last_arguments: Any) -> None:
        arguments = self.nodes, self.lattice.frame, self.value_outside
        self.lattice.kernels.run("gather", threads, *arguments, *last_arguments)


@dataclass(frozen=True)
class _TwoFields:
    core: LatticeField
    rest: TreeField

    def evaluate(self, targets: Any = None) -> tuple[Any, Any]:
        at = self.core.sources if targets is None else targets
        (values, forces), (more_values, more_forces) = (
            self.core.evaluate(at),
            self.rest.evaluate(at),
        )
        return values + more_values, forces + more_forces


@dataclass(frozen=True)
class _Ladder:
    weights: Sequence[float]
    rungs: list[Field]  # each over the sources divided by its width

    def evaluate(self, targets: Any = None) -> tuple[Any, Any]:
        values: Any = 0
        forces: Any = 0
        for k, (weight, rung) in enumerate(zip(self.weights, self.rungs, strict=True)):
            width = RUNG_RATIO**k
            value, force = rung.evaluate(None if targets is None else targets / width)
            values, forces = values + weight * value, forces + weight / width * force
        return values, forces


def gauss_ladder(
    points: Any,
    weights: Any,
    box: tuple[Doubles, Doubles],
    basis: Basis,
    taps: Doubles,
    rungs: Sequence[float],
) -> Field:
    """Each Gaussian has a lattice of its own, with a margin as wide as its reach."""
    if list(rungs) == [1]:
        return gauss_transform(points, weights, box, basis, taps)
    widths = [RUNG_RATIO**k for k in range(len(rungs))]
    fields = [
        gauss_transform(points / width, weights, (box[0] / width, box[1] / width), basis, taps)
        for width in widths
    ]
    return _Ladder(rungs, fields)


def gauss_transform(
    points: Any, weights: Any, box: tuple[Doubles, Doubles], basis: Basis, taps: Doubles
) -> Field:
    """Sources too far out for the lattice are summed pair by pair, so that they cost no memory."""
    cp, (size, dimension) = cupy(), points.shape
    margin = len(taps) // 2 + basis.width // basis.step
    most = max(_MOST_ENTRIES, _MOST_ENTRIES_PER_POINT * size)
    least, greatest = np.floor(np.divide(box, basis.spacing)) if size else np.zeros((2, dimension))
    cells, first, rest = greatest - least + 1, cp.asarray(least), None
    if np.prod((cells + 2 * margin) * basis.step) > most:
        cells = np.minimum(cells, max(most ** (1 / dimension) // basis.step - 2 * margin, 2))
        some = cp.sort(points[:: max(1, size // _SAMPLE_SIZE)], axis=0)
        centred = cp.floor(some[len(some) // 2] / basis.spacing - cp.asarray(cells / 2))
        first = cp.minimum(cp.maximum(centred, first), cp.asarray(greatest + 1 - cells))
        low, high = first * basis.spacing, (first + cp.asarray(cells)) * basis.spacing
        is_far = ((points < low) | (points >= high)).any(axis=1)
        weights = cp.ones(size, points.dtype) if weights is None else weights
        reach = max(len(taps) // 2 * basis.spacing, 4)
        # The tree skips its nodes without weight. Picking the far points out would take a wait.
        rest = TreeField(points, weights * is_far, 0, reach, "gaussian")
        weights = weights * ~is_far
    lattice = Lattice(basis, (cells[::-1] + 2 * margin) * basis.step, points.dtype)
    lattice.move_to(first - margin)
    core = LatticeField(
        lattice, lattice.convolved(lattice.spread(points, weights), taps), 0.0, points
    )
    return core if rest is None else _TwoFields(core, rest)
