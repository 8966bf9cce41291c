"""A graph's source in a model file."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy import sparse

from nembed._neighbors.fast import FastSearch
from nembed._neighbors.general import GeneralSearch
from nembed._neighbors.index import Effort
from nembed._neighbors.postings import SPARSE_METRICS, SparseSearch
from nembed._neighbors.projection import Projection
from nembed._neighbors.rows import FAST_METRICS, Encoding, readable
from nembed._source import Source
from nembed._storage.archive import Archive
from nembed._storage.values import pack_sparse, pack_value, require_ids, unpack_sparse, unpack_value
from nembed._types import Array, Ids
from nembed._validation import one_of, real_number, require_not_negative, whole_number
from nembed._weighting import Weighting

# The centres of a sound file stay far below this, and their squares stay finite.
_GREATEST = 2.0**50


def pack_source(
    source: Source, arrays: dict[str, Array], with_rows: bool = True
) -> dict[str, Any] | None:
    if source.weighting is None or source.spacings is None:
        return None
    arrays["spacings"] = source.spacings
    search, packed = source.search, None
    if isinstance(search, GeneralSearch):
        packed = {
            "kind": "general",
            "metric": pack_value(search.metric, "metric", arrays),
            "metric_params": pack_value(search.metric_params, "metric_params", arrays),
        }
    elif search is not None:
        arrays["originals"] = search.originals
        packed = {"kind": "sparse", "metric": search.metric, "factor": search.encoding.factor}
        if isinstance(search, FastSearch):
            packed |= _pack_lists(search, source.scores, arrays)
    if search is not None and packed is not None and with_rows:
        packed["sparse_width"] = _pack_rows(search.rows, arrays)
    return {"weighting": asdict(source.weighting), "search": packed}


def unpack_source(
    packed: dict[str, Any] | None, archive: Archive, size: int, rows: Any = None
) -> Source:
    """`rows` stands in for those that were not packed."""
    if packed is None:
        return Source()
    spacings = archive.array("spacings", np.float64, (size,))
    require_not_negative(spacings, "spacings")
    weighting = _checked_weighting(size, **packed["weighting"])
    search = packed["search"]
    if search is None:
        return Source(weighting, spacings=spacings)
    rows = _unpack_rows(search["sparse_width"], archive, size) if rows is None else rows
    kind = one_of(search["kind"], "the search", ("fast", "sparse", "general"))
    if kind == "general":
        return Source(weighting, _unpack_general(search, archive, rows), spacings=spacings)
    originals = archive.array("originals", np.int32, (size,))
    require_ids(originals, size, "originals")
    if np.any(originals[originals] != originals):
        raise ValueError("the copies among the training rows are inconsistent")
    metric = one_of(search["metric"], "metric", FAST_METRICS if kind == "fast" else SPARSE_METRICS)
    encoding = Encoding(metric, real_number(search["factor"], "factor", above=True))
    if kind == "sparse":
        return Source(weighting, SparseSearch(encoding, rows, originals), spacings=spacings)
    scores = archive.array("scores", np.float32, (size, None))
    lists = _unpack_lists(search, archive, encoding, readable(rows), originals)
    return Source(weighting, lists, scores, spacings)


def _checked_weighting(
    size: int, n_neighbors: Any, perplexity: Any, bandwidth: Any, conditional: Any
) -> Weighting:
    k = whole_number(n_neighbors, "n_neighbors", 1, size)
    if bandwidth is None:
        return Weighting(k, real_number(perplexity, "perplexity", 1), None, bool(conditional))
    return Weighting(k, None, real_number(bandwidth, "bandwidth", above=True), bool(conditional))


def _pack_rows(rows: Any, arrays: dict[str, Array]) -> int | None:
    if not sparse.issparse(rows):
        arrays["rows"] = rows
        return None
    pack_sparse(rows, "rows", arrays)
    return int(rows.shape[1])


def _unpack_rows(sparse_width: Any, archive: Archive, size: int) -> Any:
    if sparse_width is None:
        return archive.array("rows", shape=(size, None))
    return unpack_sparse(archive, "rows", size, sparse_width)


def _pack_lists(search: FastSearch, scores: Any, arrays: dict[str, Array]) -> dict[str, Any]:
    arrays |= {"scores": scores, "list_centres": search.centres}
    if search.encoding.origin is not None:
        arrays["origin"] = search.encoding.origin
    if search.projection is not None:
        arrays |= {"centre": search.projection.centre, "axes": search.projection.axes}
    return {
        "kind": "fast",
        "has_origin": search.encoding.origin is not None,
        "has_axes": search.projection is not None,
        "as_bytes": search.as_bytes,
        **asdict(search.effort),
    }


def _unpack_lists(
    packed: dict[str, Any], archive: Archive, encoding: Encoding, rows: Any, originals: Ids
) -> FastSearch:
    features, projection = rows.shape[1], None
    if packed["has_origin"]:
        encoding = replace(encoding, origin=archive.array("origin", np.float64, (features,)))
    if packed["has_axes"]:
        projection = Projection(
            archive.array("centre", np.float32, (features,)),
            archive.array("axes", np.float32, (None, features)),
        )
        if np.abs(projection.centre).max() > _GREATEST or np.abs(projection.axes).max() > 2:
            raise ValueError("the projection is out of range")
        features = len(projection.axes)
    centres = archive.array("list_centres", np.float32, (None, features))
    if np.abs(centres).max() > _GREATEST:
        raise ValueError("the lists are out of range")
    effort = Effort(
        whole_number(packed["probes"], "probes", 1, len(centres)),
        whole_number(packed["candidates"], "candidates", 1, len(originals) + 64),
    )
    as_bytes = bool(packed["as_bytes"])
    return FastSearch(encoding, rows, originals, projection, as_bytes, centres, effort)


def _unpack_general(packed: dict[str, Any], archive: Archive, rows: Any) -> GeneralSearch:
    metric, options = packed["metric"], unpack_value(packed["metric_params"], archive)
    if not isinstance(metric, str) or not isinstance(options, dict | None):
        raise ValueError("the metric is malformed")
    return GeneralSearch(metric, options, rows)
