"""The fields that evaluate the kernel itself: on all pairs, or on a tree."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from nembed._backends.cuda.kernels import Kernels, cupy
from nembed._backends.cuda.vectors import bounds

_KINDS = {"gaussian": 0, "cauchy": 1}
_LEAF_SIZE = 16  # as in tree.cu


class DeviceField(ABC):
    sources: Any

    def evaluate(self, targets: Any = None) -> tuple[Any, Any]:
        at = self.sources if targets is None else targets
        values, forces = cupy().empty(len(at), at.dtype), cupy().empty(at.shape, at.dtype)
        self._run(len(at), at, len(at), values, forces)
        return values, forces

    @abstractmethod
    def _run(self, threads: int, *last_arguments: Any) -> None: ...


class ExactField(DeviceField):
    def __init__(self, sources: Any, weights: Any, kernel: str) -> None:
        """`weights` has one for each source or for each pair."""
        self.sources = sources
        self._kernels = Kernels.for_points("exact", sources, KIND=_KINDS[kernel])
        self._arguments = sources, weights, weights is not None and weights.ndim == 2, len(sources)

    def _run(self, threads: int, *last_arguments: Any) -> None:
        self._kernels.run("exact_sums", threads, *self._arguments, *last_arguments)


class TreeField(DeviceField):
    def __init__(self, sources: Any, weights: Any, theta: float, reach: float, kernel: str) -> None:
        cp, (size, dimension) = cupy(), sources.shape
        self.sources = sources
        self._kernels = Kernels.for_points("tree", sources, KIND=_KINDS[kernel])
        low, high = bounds(sources)
        frame = cp.asarray(np.append(low, (high - low).max() or 1))
        keys = cp.empty(size, np.uint64)
        self._kernels.run("morton_keys", size, sources, size, frame, keys)
        order = cp.argsort(keys)
        points = cp.take(sources, order, axis=0)
        charges = cp.ones(size, sources.dtype) if weights is None else cp.take(weights, order)

        depth = (max(size - 1, 0) // _LEAF_SIZE).bit_length()
        nodes = cp.empty((2 << depth, 3 * dimension + 2), sources.dtype)
        for level in range(depth, -1, -1):
            self._kernels.run(
                "build_level", 1 << level, points, charges, size, 1 << level, 1 << depth, nodes
            )
        self._arguments = nodes, 1 << depth, points, charges, size, float(theta), float(reach)

    def _run(self, threads: int, *last_arguments: Any) -> None:
        self._kernels.run("walk_tree", threads, *self._arguments, *last_arguments)
