"""Nearest neighbours: probe the nearest lists in a projection, then measure the candidates."""

from dataclasses import dataclass

import numpy as np

from nembed._native import kernels
from nembed._neighbors.lists import Centres
from nembed._neighbors.projection import Projection
from nembed._types import Array, Floats, Ids

# Bounds the memory of probes and candidates.
_ENTRIES_PER_BATCH = 1 << 21


@dataclass(frozen=True)
class Effort:
    probes: int
    candidates: int


class Index:
    def __init__(
        self,
        rows: Array,
        projection: Projection,
        centres: Centres,
        coordinates: Floats,
        copies: Array,
    ) -> None:
        """Rows marked in `copies` are never found."""
        self.rows = rows
        self.projection = projection
        self.centres = centres
        self.homes = centres.nearest(coordinates, 1).ravel()
        self.findable = np.flatnonzero(~copies).astype(np.int32)
        penalties = np.where(copies, np.float32("inf"), np.float32(0))
        self._lists = kernels.ListIndex(coordinates, penalties, self.homes, centres.points)

    def candidates(self, coordinates: Floats, probes: Ids, count: int) -> Ids:
        ids: Ids = self._lists.search(coordinates, probes, count)[0]
        return ids

    def measure(self, queries: Array, chosen: Ids, candidates: Ids, k: int) -> tuple[Ids, Floats]:
        """The k nearest candidates of queries[chosen], and their squared scaled distances."""
        nearest: tuple[Ids, Floats] = kernels.rerank(
            queries, self.rows, self.projection.scale, candidates, chosen, k
        )
        return nearest

    def search(
        self, queries: Array, coordinates: Floats, k: int, effort: Effort
    ) -> tuple[Ids, Floats]:
        """Each query's k nearest rows, whatever else is in its batch; -1 if there are too few."""
        homes = self.homes if queries is self.rows else self.centres.nearest(coordinates, 1).ravel()
        order = np.argsort(homes, kind="stable").astype(np.int32)
        ids = np.empty((len(queries), k), np.int32)
        squared = np.empty((len(queries), k), np.float32)
        step = max(
            1, _ENTRIES_PER_BATCH // (effort.probes + effort.candidates + coordinates.shape[1])
        )
        for start in range(0, len(order), step):
            chosen = order[start : start + step]
            batch = coordinates[chosen]
            probes = self.centres.nearest(batch, effort.probes)
            candidates = self.candidates(batch, probes, effort.candidates)
            ids[chosen], squared[chosen] = self.measure(queries, chosen, candidates, k)
        # Around an outlier the nearest lists can be nearly empty.
        short = np.flatnonzero(ids[:, min(k, len(self.findable)) - 1] < 0)
        if len(short) and effort.probes < len(self.centres):
            wider = Effort(min(4 * effort.probes, len(self.centres)), effort.candidates)
            ids[short], squared[short] = self.search(queries[short], coordinates[short], k, wider)
        return ids, squared
