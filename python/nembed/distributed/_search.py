"""The search across ranks. Rows stay where they are; their coordinates go to their list's rank."""

from collections.abc import Callable, Iterable

import numpy as np

from nembed._backend import CPU, Rows
from nembed._native import kernels
from nembed._types import Array, Floats, Ids
from nembed.distributed._team import Arrays, MpiTeam

# Of the rows that travel at once. More leave the cache; fewer share fewer candidates.
_BYTES_PER_PIECE = 16 << 20


class ShardedLists:
    """Each rank holds a run of whole lists, so a query visits only the few ranks that it probes."""

    def __init__(
        self, team: MpiTeam, points: Rows, lists: Ids, centres: Floats, as_bytes: bool
    ) -> None:
        self._team = team
        populations = team.total(np.bincount(lists[lists >= 0], minlength=len(centres)))
        before = populations.cumsum() - populations
        owners = np.minimum(before * team.size // populations.sum(), team.size - 1)
        self._owners = np.append(owners, -1).astype(np.int32)  # nobody has list −1
        owner_of_row, first = self._owners[lists], team.span(len(lists)).start

        def part_for(rank: int) -> Arrays:
            chosen = np.flatnonzero(owner_of_row == rank).astype(np.int32)
            return points.take(chosen), lists[chosen], chosen + np.int32(first)

        size, end = populations[owners == team.rank].sum(), 0
        held = np.empty((size, points.shape[1]), np.float32)
        homes, self._ids = np.empty(size, np.int32), np.full(size + 1, -1, np.int32)
        for _, part in team.dealt(part_for):
            span = slice(end, end := end + len(part[0]))
            held[span], homes[span], self._ids[span] = part
        self._index = CPU.list_index(CPU.rows(held), homes, centres, as_bytes)

    def search(self, queries: Rows, chosen: Ids, probes: Ids, k: int) -> tuple[Ids, Floats]:
        def answer(rows: Rows, asked: Ids, lists: Ids) -> Arrays:
            ids, squared = self._index.search(rows, asked, lists, k)
            return np.take(self._ids, ids), squared

        owners = np.take(self._owners, probes)
        return _ask_owners(
            self._team, queries, chosen, probes, lambda rank, span: owners[span] == rank, answer, k
        )


def rerank_across(
    team: MpiTeam, queries: Rows, chosen: Ids, points: Rows, candidates: Ids, k: int
) -> tuple[Ids, Floats]:
    """A query's row travels to each rank that holds one of its candidates."""
    edges = team.edges(points.shape[0]).tolist()
    first = np.int32(edges[team.rank])

    def answer(rows: Rows, asked: Ids, ids: Ids) -> Arrays:
        found, squared = CPU.rerank(rows, asked, points, np.maximum(ids - first, -1), k)
        return np.where(found < 0, found, found + first), squared

    def is_at(rank: int, span: slice) -> Array:
        held: Array = (candidates[span] >= edges[rank]) & (candidates[span] < edges[rank + 1])
        return held

    return _ask_owners(team, queries, chosen, candidates, is_at, answer, k)


def _ask_owners(
    team: MpiTeam,
    queries: Rows,
    chosen: Ids,
    wanted: Ids,
    is_at: Callable[[int, slice], Array],
    answer: Callable[[Rows, Ids, Ids], Arrays],
    k: int,
) -> tuple[Ids, Floats]:
    """The k nearest that the ranks find for each query, each among its own entries of `wanted`."""
    ids, squared = answer(queries, chosen, np.where(is_at(team.rank, slice(None)), wanted, -1))
    askers: dict[int, Array] = {}

    def question_for(rank: int, span: slice) -> Arrays:
        span = slice(0, 0) if rank == team.rank else span
        held = is_at(rank, span)
        among = np.flatnonzero(np.einsum("nk->n", held))
        askers[rank] = span.start + among
        return queries.take(chosen[askers[rank]]), np.where(held, wanted[span], -1)[among]

    def answer_sent(rows: Floats, entries: Ids) -> Arrays:
        return answer(CPU.rows(rows), np.arange(len(rows), dtype=np.int32), entries)

    for span in _pieces(team, len(chosen), 4 * queries.shape[1]) if team.size > 1 else ():
        for rank, (more, theirs) in team.asked(lambda rank: question_for(rank, span), answer_sent):  # noqa: B023
            rows = askers[rank]
            ids[rows], squared[rows] = kernels.keep_nearest(
                np.hstack([ids[rows], more]), np.hstack([squared[rows], theirs]), k
            )
    return ids, squared


def _pieces(team: MpiTeam, size: int, row_bytes: int) -> Iterable[slice]:
    """As many on every rank."""
    count = 1 + int(np.diff(team.edges(size)).max()) * row_bytes // _BYTES_PER_PIECE
    return (slice(size * piece // count, size * (piece + 1) // count) for piece in range(count))
