"""The search by true distances, under any metric that has a kernel, of dense or sparse rows.

The exact search measures every pair, or adds up the postings of sparse rows. In the approximate one
an index proposes candidates, which are measured. Where that finds too few neighbours, each row then
walks the graph of those found so far, since a neighbour's neighbours are likely to be near. Where
walks stall, the index proposes more. An exact search for a sample of the rows gives the recall, and
so the effort.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from nembed._neighbors import kernels
from nembed._neighbors.candidates import ListIndex, PostingsIndex, suits_postings
from nembed._neighbors.copies import findable_rows, unpack_originals
from nembed._neighbors.distance import Distance
from nembed._neighbors.found import Neighbors
from nembed._neighbors.kernels import Points, Ranked
from nembed._neighbors.pca import principal_scores
from nembed._neighbors.plans import Plan, Plans, sample_recall
from nembed._neighbors.proxy import Proxy
from nembed._neighbors.rows import Encoding, readable
from nembed._neighbors.search import SEARCHES, Aim, Built, Training
from nembed._utils import progress
from nembed._utils.archive import Archive
from nembed._utils.caches import PicklesFieldsOnly
from nembed._utils.packing import require_ids
from nembed._utils.types import Array, Doubles, Floats, Ids
from nembed._utils.validation import real_number, whole_number

# Whole tiles of the scan. A recall that was asked for is measured on more, where that costs little.
_SAMPLE_SIZE, _MOST_SAMPLES, _ROWS_PER_SAMPLE = 128, 4, 50_000
# A walk measures about this many rows for each neighbour, and needs a fair graph to start from.
_WALK_PAIRS, _PAIRS_BEFORE_WALKS = 12, 6
# The widths of the walks, in turn, for each neighbour. Few neighbours make no graph to walk on.
_BEAMS: tuple[float, ...] = (1, 1.5, 2.5, 4)
_LEAST_EDGES = 15
# More follow while the recall is poor. After those, every pair is measured.
_LAST_BEAMS = (8, 16)
# Walks have stalled once one leaves more than this share of the gap to the aim.
_STALLED = 0.6
# Less recall than this is not worth another walk.
_NEAR_ENOUGH = 0.01
# More make a walk's cost grow with their square.
_MOST_EDGES = 24
_ENTRIES_PER_BATCH = 1 << 18


@SEARCHES.add("guided")
@SEARCHES.add("sparse")  # in formats 1 and 2, the exact search through postings
@dataclass(frozen=True)
class MetricSearch(PicklesFieldsOnly):
    distance: Distance
    rows: Any
    originals: Ids  # the first row equal to each; only those are ever found
    plan: Plan = field(default_factory=Plan)
    graph: Ids | None = None  # each row's neighbours, if queries walk
    by_postings: bool = False  # or else the candidates come from an inverted file

    @property
    def metric(self) -> str:
        return self.distance.metric

    @property
    def metric_params(self) -> dict[str, Any] | None:
        return {"p": self.distance.p} if self.metric == "minkowski" else None

    @classmethod
    def over(cls, training: Training) -> "MetricSearch":
        """An exact one, which has not searched yet."""
        X, distance = readable(training.rows), Distance.suited_to(training)
        points = distance.points(X)
        search = cls(distance, X, distance.originals(points))
        search._points[distance] = points
        return search

    def build_exact(self, training: Training, k: int) -> Built:
        with progress.part("finding neighbours", 0, 1):
            ranked = self._all_exact(self.distance, self._points[self.distance], k + 1)
        return self._built(training, ranked, k)

    def build_approximate(
        self, training: Training, k: int, rng: np.random.Generator, by_postings: bool
    ) -> Built:
        search = replace(self, by_postings=by_postings)
        search._points.update(self._points)
        search, ranked = search._calibrated(k + 1, rng, training.aim(len(self.originals)))
        return search._built(training, ranked, k)

    def scan_cost(self) -> float:
        """Nanoseconds on one core, to measure one query against every distinct row."""
        return len(self._findable) * self.distance.pair_cost(self.rows, in_a_scan=True)

    def query(self, X: Any, k: int) -> Neighbors:
        X = readable(X)
        distance = self.distance.able_to_read(X)
        queries = distance.points(X)
        if self.plan.breadth == 0:
            return distance.neighbors(self._all_exact(distance, queries, k))
        candidates, count = self._index.of(X), max(self.plan.proposals, 2 * k)
        hashes, owners = self._by_hash

        def seeds(chosen: Ids) -> Ids:
            # A training row finds itself, whatever the index makes of it.
            twins = owners[np.searchsorted(hashes, queries.hashes[chosen]) % len(owners)]
            return np.column_stack([twins, candidates.propose(chosen, self.plan.breadth, count)])

        ranked = self._walk(
            distance, queries, candidates.order, seeds, k, self._edges, self.plan.beam
        )
        return distance.neighbors(self._completed(distance, queries, ranked))

    def data(self, ids: Array) -> Any:
        """Training rows; of unit length under the cosine."""
        if self.metric != "cosine":
            return self.rows[ids]
        return self.distance.sparse_rows(self.rows[ids])[:, :-1].astype(np.float32)

    def pack(self, arrays: dict[str, Array]) -> dict[str, Any]:
        arrays["originals"] = self.originals
        if self.graph is not None:
            arrays["neighbors"] = self.graph
        return asdict(self.plan) | {"factor": self.distance.factor, "by_postings": self.by_postings}

    @classmethod
    def unpack(
        cls, packed: dict[str, Any], archive: Archive, training: Training, size: int
    ) -> "MetricSearch":
        if not Distance.exists_for(training):
            raise ValueError("the metric does not suit its search")
        plan = Plan(
            *(whole_number(packed.get(name, 0), name, 0, 1 << 26) for name in asdict(Plan()))
        )
        graph = archive.array("neighbors", np.int32, (size, None)) if plan.beam else None
        if graph is not None:
            require_ids(graph + 1, size + 1, "neighbors")
        X, distance = readable(training.rows), Distance.suited_to(training)
        factor = real_number(packed.get("factor", distance.factor), "factor", above=True)
        by_postings = bool(packed.get("by_postings", suits_postings(distance, X)))
        originals = unpack_originals(archive, size)
        return cls(replace(distance, factor=factor), X, originals, plan, graph, by_postings)

    def _built(self, training: Training, ranked: Ranked, k: int) -> Built:
        found = self.distance.neighbors(Ranked(ranked.ids[:, : k + 1], ranked.ranks[:, : k + 1]))
        scores = self._scores(training.n_scores) if training.is_for_map else None
        return Built(self, found.without(self.originals), scores)

    def _calibrated(
        self, k: int, rng: np.random.Generator, aim: Aim
    ) -> tuple["MetricSearch", Ranked]:
        """A search with a plan, and each row's k or more nearest, itself included."""
        width = max(k, _LEAST_EDGES + 1)
        wanted, least, size, beams = aim.recall, aim.least, _SAMPLE_SIZE, _BEAMS
        if aim.is_binding:
            # The sample's recall can be above that of all rows.
            wanted, least = min(wanted + 2 * _NEAR_ENOUGH, 1), min(least + _NEAR_ENOUGH, 1)
            size *= min(1 + len(self._findable) // _ROWS_PER_SAMPLE, _MOST_SAMPLES)
            beams += _LAST_BEAMS
        distance, points = self.distance, self._points[self.distance]
        with progress.part("building the index", 0, 0.35):
            candidates, findable = self._index.of_training_rows, self._findable
            sample = np.sort(rng.choice(findable, min(len(findable), size), replace=False))
            truth = self._exact(distance, points, sample, k)
            plans = Plans(self._index, distance, self.rows, points, sample, truth.values, width)
            enough = plans.cheapest(wanted, _WALK_PAIRS + _PAIRS_BEFORE_WALKS)
            plan = enough or plans.best(_PAIRS_BEFORE_WALKS)

        def from_index() -> Ranked:
            def proposed(chosen: Ids) -> Ids:
                ids = candidates.propose(chosen, plan.breadth, plan.proposals)
                return np.column_stack([self.originals[chosen], ids])

            return self._walk(distance, points, candidates.order, proposed, width)

        with progress.part("finding neighbours", 0.35, 0.6):
            ranked = from_index()

        def is_poor() -> bool:
            found = Ranked(ranked.ids[sample], ranked.ranks[sample])
            near, true = (distance.neighbors(each).distances for each in (found, truth))
            return sample_recall(near, aim.tolerance * true) < least

        graph, gap = None, np.inf
        for turn, share in enumerate(_BEAMS + _LAST_BEAMS):
            last_gap, gap = gap, wanted - sample_recall(ranked.values[sample], truth.values)
            if gap <= _NEAR_ENOUGH or (share in _LAST_BEAMS and not is_poor()):
                break
            with progress.part("refining neighbours", 1 - 0.4 / 2**turn, 1 - 0.2 / 2**turn):
                pairs = _WALK_PAIRS * sum(beams[turn:])
                if gap > _STALLED * last_gap and (wider := plans.cheapest(wanted, pairs)):
                    plan, graph = wider, None
                    ranked = from_index()
                    break
                plan, graph = replace(plan, beam=round(share * width)), self._graph_of(ranked)
                edges, seeds = kernels.edges_both_ways(graph), ranked.ids.__getitem__
                ranked = self._walk(
                    distance, points, candidates.order, seeds, width, edges, plan.beam
                )
        ranked = self._completed(distance, points, ranked)
        if is_poor():
            with progress.part("finding neighbours", 0.99, 1):
                return self, self._all_exact(distance, points, k)
        search = replace(self, plan=plan, graph=None if graph is None else self._graph_of(ranked))
        search.__dict__.update(_points=self._points, _index=self._index)
        return search, ranked

    def _walk(
        self,
        distance: Distance,
        queries: Points,
        order: Ids,
        seeds: Callable[[Ids], Ids],
        k: int,
        edges: Ids | None = None,
        beam: int = 0,
    ) -> Ranked:
        points = self._points_for(distance)
        return _in_batches(
            order,
            k,
            lambda chosen: kernels.walk(
                distance.measure, queries, chosen, points, seeds(chosen), k, edges, beam
            ),
        )

    def _exact(self, distance: Distance, queries: Points, chosen: Ids, k: int) -> Ranked:
        points = self._points_for(distance)
        if distance.form == "sparse" and distance.measure.name == "squares":
            return kernels.search_postings(queries, chosen, points, *self._postings, k)
        return kernels.scan(distance.measure, queries, chosen, points, self._findable, k)

    def _all_exact(self, distance: Distance, queries: Points, k: int) -> Ranked:
        every = np.arange(queries.size, dtype=np.int32)
        return _in_batches(every, k, lambda chosen: self._exact(distance, queries, chosen, k))

    def _completed(self, distance: Distance, queries: Points, ranked: Ranked) -> Ranked:
        """Around an outlier, an index can propose too few rows."""
        k = ranked.ids.shape[1]
        short = np.flatnonzero(ranked.ids[:, min(k, len(self._findable)) - 1] < 0).astype(np.int32)
        if len(short):
            ranked.ids[short], ranked.ranks[short] = self._exact(distance, queries, short, k)
        return ranked

    def _graph_of(self, ranked: Ranked) -> Ids:
        """Copies get no edges, or those would lead back to them."""
        is_findable = self.originals == np.arange(len(self.originals))
        return np.where(is_findable[:, None], ranked.ids[:, 1 : _MOST_EDGES + 1], -1)

    def _scores(self, count: int) -> Floats | None:
        if suits_postings(self.distance, self.rows):
            return None
        if self.plan.breadth and isinstance(self._index, ListIndex):
            return principal_scores(self._index.coordinates, count)
        proxy = Proxy(self.distance, self.rows)
        like = proxy.of(self.rows)
        return principal_scores(Encoding.suited_to(like, proxy.metric).rows(like), count)

    def _points_for(self, distance: Distance) -> Points:
        if distance not in self._points:
            self._points[distance] = distance.points(self.rows)
        return self._points[distance]

    @cached_property
    def _points(self) -> dict[Distance, Points]:
        return {}

    @cached_property
    def _findable(self) -> Ids:
        return findable_rows(self.originals)

    @cached_property
    def _postings(self) -> tuple[Points, Doubles]:
        """For each feature the rows that hold it, and the rows' squared lengths."""
        rows = self.distance.sparse_rows(self.rows)
        lengths = (rows * rows).sum(axis=1)
        lengths[self.originals != np.arange(len(lengths))] = np.inf
        return Points.sparse(rows.T.tocsr()), lengths

    @cached_property
    def _index(self) -> ListIndex | PostingsIndex:
        """The same rows always give the same index, so a model file need not hold it."""
        kind = PostingsIndex if self.by_postings else ListIndex
        return kind(Proxy(self.distance, self.rows), self.rows, self._findable)

    @cached_property
    def _edges(self) -> Ids | None:
        return None if self.graph is None else kernels.edges_both_ways(self.graph)

    @cached_property
    def _by_hash(self) -> tuple[Array, Ids]:
        hashes = self._points_for(self.distance).hashes[self._findable]
        order = np.argsort(hashes)
        return hashes[order], self._findable[order]


def _in_batches(order: Ids, k: int, search: Callable[[Ids], Ranked]) -> Ranked:
    ids, ranks = np.empty((len(order), k), np.int32), np.empty((len(order), k))
    count = min(1 + ids.size // _ENTRIES_PER_BATCH, len(order))
    for done, chosen in enumerate(np.array_split(order, count), 1):
        ids[chosen], ranks[chosen] = search(chosen)
        progress.reach(done / count)
    return Ranked(ids, ranks)
