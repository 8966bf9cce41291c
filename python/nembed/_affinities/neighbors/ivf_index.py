"""The inverted-file index: a query probes its nearest lists, and the candidates are re-ranked."""

from dataclasses import dataclass

import numpy as np

from nembed._affinities.neighbors.centroids import Centroids
from nembed._affinities.neighbors.rows import every
from nembed._backends.interface import Backend, Rows
from nembed._utils import progress
from nembed._utils.types import Floats, Ids

# Bounds the memory of probes and candidates.
_ENTRIES_PER_BATCH = 1 << 22
# So many of a row's nearest lists are found together with its home, and mostly suffice.
NEARBY_LISTS = 16


@dataclass(frozen=True)
class Effort:
    probes: int
    candidates: int


@dataclass(frozen=True)
class Queries:
    rows: Rows
    coordinates: Rows
    nearby: Ids  # the nearest few lists of each
    from_home: Floats  # the squared distance to the centre of the nearest
    own: Ids | None = None  # the training row that each is, and must not find

    @classmethod
    def of(
        cls, rows: Rows, coordinates: Rows, centres: Centroids, count: int, own: Ids | None = None
    ) -> "Queries":
        count = min(count, NEARBY_LISTS, len(centres))
        nearby, squared = centres.search(coordinates, count)
        return cls(rows, coordinates, nearby, squared[:, 0].copy(), own)


class Index:
    def __init__(
        self, backend: Backend, points: Queries, centres: Centroids, findable: Ids, quantized: bool
    ) -> None:
        self.backend = backend
        self.rows = points.rows
        self.centres = centres
        self.findable = findable
        self.quantized = quantized
        self.homes = homes = np.full(len(points.nearby), -1, np.int32)
        homes[findable] = points.nearby[findable, 0]
        self.populations = backend.comm.allreduce(
            np.bincount(homes[findable], minlength=len(centres))
        )
        self._lists = backend.ivf_index(points.coordinates, homes, centres.points, quantized)

    def findable_for(self, queries: Queries) -> int:
        return int(self.populations.sum()) - (queries.own is not None)

    def probes(self, queries: Queries, chosen: Ids, count: int) -> Ids:
        if count > queries.nearby.shape[1]:
            return self.centres.nearest(queries.coordinates, count, chosen)
        return np.ascontiguousarray(np.take(queries.nearby, chosen, axis=0)[:, :count])

    def candidates(self, queries: Queries, chosen: Ids, probes: Ids, count: int) -> Ids:
        ids = self._lists.search(queries.coordinates, chosen, probes, count)[0]
        if queries.own is not None:
            ids[ids == queries.own[chosen, None]] = -1
        return ids

    def measure(self, queries: Queries, chosen: Ids, candidates: Ids, k: int) -> tuple[Ids, Floats]:
        """The k nearest candidates of the chosen queries, and their squared distances."""
        return self.backend.rerank(queries.rows, chosen, self.rows, candidates, k)

    def search(
        self, queries: Queries, k: int, effort: Effort, among: Ids | None = None
    ) -> tuple[Ids, Floats]:
        """Each query's k nearest rows, whatever else is in its batch; -1 if there are too few."""
        among = every(queries.rows) if among is None else among
        comm, size = self.backend.comm, len(among)
        ids, squared = np.empty((size, k), np.int32), np.empty((size, k), np.float32)
        homes = queries.nearby[among, 0].astype(np.min_scalar_type(len(self.centres)))
        # Each rank starts at other lists, so that none is asked by all at once.
        left = np.roll(np.argsort(homes, kind="stable"), -comm.even_share(size).start)
        wanted = min(k, self.findable_for(queries))
        for probes in _ever_more(effort.probes, len(self.centres)):
            entries = comm.allreduce(len(left)) * (probes + effort.candidates) // comm.size
            batches = np.array_split(left, 1 + entries // _ENTRIES_PER_BATCH)
            for done, batch in enumerate(batches, 1):
                chosen = among[batch]
                lists = self.probes(queries, chosen, probes)
                candidates = self.candidates(queries, chosen, lists, effort.candidates)
                ids[batch], squared[batch] = self.measure(queries, chosen, candidates, k)
                progress.reach(done / len(batches))
            # Around an outlier the nearest lists can be nearly empty.
            left = np.flatnonzero(ids[:, wanted - 1] < 0)
            if wanted == 0 or comm.allreduce(len(left)) == 0:
                break
        return ids, squared


def _ever_more(first: int, most: int) -> list[int]:
    return [first] if first >= most else [first, *_ever_more(min(4 * first, most), most)]
