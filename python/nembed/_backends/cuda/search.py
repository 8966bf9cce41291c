"""The search's kernels. Rows and their coordinates stay on the GPU; only ids come back."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nembed._backends.cuda.kernels import BLOCK_SIZE, Kernels, cupy, reducing_blocks
from nembed._backends.cuda.transfers import uploaded
from nembed._utils.types import Doubles, Floats, Ids

_C_TYPES = {
    "u1": "unsigned char",
    "i1": "signed char",
    "u2": "unsigned short",
    "i2": "short",
    "i4": "int",
    "i8": "long long",
    "f2": "unsigned short",
    "f4": "float",
    "f8": "double",
}
# Of the floats that are read at once.
_ENTRIES_PER_BLOCK = 1 << 24
_MOST_ROWS_PER_PRODUCT = 4096
_QUERIES_PER_BLOCK = 16  # as in search.cu
_NO_LIMIT = 0x7F800000 << 32  # the key of an infinite distance
_PAIRS_PER_BLOCK = 32  # as in rows.cu
_search = Kernels("search")


def _reading(values: Any, is_wide: bool) -> tuple[Kernels, Any]:
    name = values.dtype.str[1:]
    wide = "double" if is_wide or name in ("i4", "i8", "f8") else "float"
    kernels = Kernels("rows", VALUE=_C_TYPES[name], HALF=int(name == "f2"), WIDE=wide)
    return kernels, values.view(np.uint16) if name == "f2" else values


def largest_magnitude(values: Any) -> float:
    kernels, values = _reading(values, False)
    parts = cupy().empty(reducing_blocks(values.size), np.float64)
    kernels.run("largest_magnitude", len(parts) * BLOCK_SIZE, values, values.size, parts)
    return float(parts.get().max())


class DeviceRows:
    def __init__(self, values: Any, metric: str, factor: float, origin: Doubles | None) -> None:
        cp, terms = cupy(), None
        self.shape: tuple[int, int] = values.shape
        size, width = self.shape
        is_wide = metric != "euclidean" or origin is not None or not 1e-37 < factor < 1e37
        self.kernels, values = _reading(values, is_wide)
        if metric != "euclidean":
            terms = cp.empty((size, 3), np.float64)
            self.kernels.run(
                "direction_terms", size * BLOCK_SIZE, values, width, metric == "correlation", terms
            )
        self.arguments = (
            values,
            width,
            float(factor),
            None if origin is None else cp.asarray(origin),
            terms,
        )

    def take(self, chosen: Ids) -> Floats:
        rows: Floats = self.read(chosen).get()
        return rows

    def read(self, chosen: Ids, transposed: bool = False) -> Any:
        count, width = len(chosen), self.shape[1]
        out = cupy().empty((width, count) if transposed else (count, width), np.float32)
        strides = (1, count) if transposed else (width, 1)
        self.kernels.run(
            "read_rows", out.size, *self.arguments, uploaded(chosen), count, *strides, out
        )
        return out

    def blocks(self, count: int, least_width: int = 1) -> Iterator[slice]:
        step = max(1, _ENTRIES_PER_BLOCK // max(self.shape[1], least_width))
        return (slice(start, start + step) for start in range(0, count, step))


def to_basis(rows: DeviceRows, centre: Floats, axes: Floats) -> tuple[Any, Any]:
    """Every block has the same shape, so a row's rounding does not depend on its batch."""
    cp, (size, width) = cupy(), rows.shape
    step = int(np.clip(_ENTRIES_PER_BLOCK // width, 1, _MOST_ROWS_PER_PRODUCT))
    middle, columns = cp.asarray(centre), uploaded(axes.T)
    coordinates, lengths = cp.empty((size, len(axes)), np.float32), cp.empty(size, np.float32)
    for start in range(0, size, step):
        block = rows.read(np.minimum(np.arange(start, start + step), size - 1).astype(np.int32))
        block -= middle
        coordinates[start : start + step] = (block @ columns)[: size - start]
        lengths[start : start + step] = (block * block).sum(axis=1)[: size - start]
    return coordinates, lengths


class DeviceIvfIndex:
    """In floats, compared directly: they need neither centres nor rounding."""

    def __init__(self, points: DeviceRows, lists: Ids, count: int) -> None:
        ids = np.argsort(lists, kind="stable")[np.count_nonzero(lists < 0) :].astype(np.int32)
        starts = np.searchsorted(lists[ids], np.arange(count + 1)).astype(np.int64)
        columns = points.read(ids, transposed=True)
        self._arguments = columns, len(ids), points.shape[1], uploaded(ids), uploaded(starts)

    def search(self, queries: Any, chosen: Ids, probes: Ids, k: int) -> tuple[Ids, Floats]:
        ids, squared = _nothing_found(len(chosen), k)
        for block in queries.blocks(len(chosen), 2 * k + BLOCK_SIZE):
            rows = queries.read(chosen[block])
            keys, counts = self._shortlists(rows, probes[block], k)
            out = ids[block], squared[block]
            _search.run("sort_shortlists", 2 * k * len(rows), keys, counts, len(rows), k, *out)
        return ids.get(), squared.get()

    def _shortlists(self, rows: Any, probes: Ids, k: int) -> tuple[Any, Any]:
        """A launch for each column of probes, in which the queries of one list go together."""
        cp, size = cupy(), len(rows)
        blocks = -(-size // _QUERIES_PER_BLOCK)
        keys, counts = cp.empty((size, 2 * k + BLOCK_SIZE), np.uint64), cp.zeros(size, np.int32)
        limits, spares = cp.full(size, _NO_LIMIT, np.uint64), cp.empty((blocks, k), np.uint64)
        lists = uploaded(probes.T)
        orders = cp.argsort(lists, axis=1)
        for column in range(len(lists)):
            asked = rows, lists[column], orders[column], size, k
            kept = keys, limits, counts, spares
            _search.run("search_lists", blocks * BLOCK_SIZE, *self._arguments, *asked, *kept)
        return keys, counts


def rerank(
    queries: DeviceRows, chosen: Ids, points: DeviceRows, candidates: Ids, k: int
) -> tuple[Ids, Floats]:
    ids, squared = _nothing_found(len(chosen), k)
    for block in queries.blocks(len(chosen)):
        rows, pairs = queries.read(chosen[block]), uploaded(candidates[block])
        measured = cupy().empty(pairs.shape, np.float32)
        threads = -(-pairs.size // _PAIRS_PER_BLOCK) * BLOCK_SIZE
        points.kernels.run(
            "measure", threads, *points.arguments, rows, pairs, pairs.shape[1], pairs.size, measured
        )
        _search.run(
            "keep_nearest", pairs.size, pairs, measured, *pairs.shape, k, ids[block], squared[block]
        )
    return ids.get(), squared.get()


def _nothing_found(size: int, k: int) -> tuple[Any, Any]:
    return cupy().full((size, k), -1, np.int32), cupy().full((size, k), np.inf, np.float32)
