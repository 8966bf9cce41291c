"""A graph's source in a model file."""

from dataclasses import asdict
from typing import Any

import numpy as np
from scipy import sparse

from nembed._neighbors.fast import FastSearch
from nembed._neighbors.general import GeneralSearch
from nembed._neighbors.index import Effort
from nembed._neighbors.projection import Projection
from nembed._neighbors.rows import FAST_METRICS, Encoding, largest_magnitude
from nembed._source import Source
from nembed._storage.archive import Archive
from nembed._storage.values import pack_sparse, pack_value, require_ids, unpack_sparse, unpack_value
from nembed._types import Array
from nembed._validation import one_of, real_number, require_not_negative, whole_number
from nembed._weighting import Weighting

# Scaled rows and centres of a sound file stay far below this, and their squares stay finite.
_GREATEST = 2.0**50


def pack_source(source: Source, arrays: dict[str, Array]) -> dict[str, Any] | None:
    if source.weighting is None or source.spacings is None:
        return None
    arrays["spacings"] = source.spacings
    packed: dict[str, Any] = {"weighting": asdict(source.weighting), "search": None}
    if isinstance(source.search, FastSearch) and source.scores is not None:
        arrays["scores"] = source.scores
        packed["search"] = _pack_fast(source.search, arrays)
    elif isinstance(source.search, GeneralSearch):
        packed["search"] = _pack_general(source.search, arrays)
    return packed


def unpack_source(packed: dict[str, Any] | None, archive: Archive, size: int) -> Source:
    if packed is None:
        return Source()
    spacings = archive.array("spacings", np.float64, (size,))
    require_not_negative(spacings, "spacings")
    weighting = _checked_weighting(size, **packed["weighting"])
    search = packed["search"]
    if search is None:
        return Source(weighting, spacings=spacings)
    if one_of(search["kind"], "the search", ("fast", "general")) == "general":
        return Source(weighting, _unpack_general(search, archive, size), spacings=spacings)
    scores = archive.array("scores", np.float32, (size, None))
    return Source(weighting, _unpack_fast(search, archive, size), scores, spacings)


def _checked_weighting(
    size: int, n_neighbors: Any, perplexity: Any, bandwidth: Any, conditional: Any
) -> Weighting:
    k = whole_number(n_neighbors, "n_neighbors", 1, size)
    if bandwidth is None:
        return Weighting(k, real_number(perplexity, "perplexity", 1), None, bool(conditional))
    return Weighting(k, None, real_number(bandwidth, "bandwidth", above=True), bool(conditional))


def _pack_fast(search: FastSearch, arrays: dict[str, Array]) -> dict[str, Any]:
    encoding, projection = search.encoding, search.projection
    parts = {
        "rows": search.rows,
        "originals": search.originals,
        "origin": encoding.origin,
        "centre": projection.centre,
        "axes": projection.axes,
        "list_centres": search.centres,
    }
    arrays |= {name: part for name, part in parts.items() if part is not None}
    return {
        "kind": "fast",
        "metric": encoding.metric,
        "factor": encoding.factor,
        "scale": projection.scale,
        "has_origin": encoding.origin is not None,
        "has_axes": projection.axes is not None,
        **asdict(search.effort),
    }


def _unpack_fast(packed: dict[str, Any], archive: Archive, size: int) -> FastSearch:
    rows = archive.array("rows", shape=(size, None))
    features = rows.shape[1]
    scale = real_number(packed["scale"], "scale", 2.0**-126, most=2.0**126)
    centre = archive.array("centre", np.float32, (features,))
    axes = archive.array("axes", np.float32, (None, features)) if packed["has_axes"] else None
    centres = archive.array(
        "list_centres", np.float32, (None, features if axes is None else len(axes))
    )
    originals = archive.array("originals", np.int32, (size,))
    require_ids(originals, size, "originals")
    if rows.dtype not in (np.float32, np.uint8) or np.any(originals[originals] != originals):
        raise ValueError("the training rows are inconsistent")
    reach = max(scale * largest_magnitude(rows), np.abs(centre).max(), np.abs(centres).max())
    if reach > _GREATEST or (axes is not None and np.abs(axes).max() > 2):
        raise ValueError("the search index is out of range")
    encoding = Encoding(
        one_of(packed["metric"], "metric", FAST_METRICS),
        archive.array("origin", np.float64, (features,)) if packed["has_origin"] else None,
        real_number(packed["factor"], "factor", above=True),
    )
    effort = Effort(
        whole_number(packed["probes"], "probes", 1, len(centres)),
        whole_number(packed["candidates"], "candidates", 1, size + 64),
    )
    return FastSearch(encoding, rows, originals, Projection(scale, centre, axes), centres, effort)


def _pack_general(search: GeneralSearch, arrays: dict[str, Array]) -> dict[str, Any]:
    if sparse.issparse(search.rows):
        pack_sparse(search.rows, "rows", arrays)
    else:
        arrays["rows"] = search.rows
    return {
        "kind": "general",
        "metric": pack_value(search.metric, "metric", arrays),
        "metric_params": pack_value(search.metric_params, "metric_params", arrays),
        "sparse_width": search.rows.shape[1] if sparse.issparse(search.rows) else None,
    }


def _unpack_general(packed: dict[str, Any], archive: Archive, size: int) -> GeneralSearch:
    width = packed["sparse_width"]
    rows = (
        archive.array("rows", shape=(size, None))
        if width is None
        else unpack_sparse(archive, "rows", size, width)
    )
    metric, options = packed["metric"], unpack_value(packed["metric_params"], archive)
    if not isinstance(metric, str) or not isinstance(options, dict | None):
        raise ValueError("the metric is malformed")
    return GeneralSearch(metric, options, rows)
