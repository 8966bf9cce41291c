"""What a compact model takes over from a full one."""

import io
from typing import TYPE_CHECKING, Any

import numpy as np

from nembed._clusters.clusters import Clusters
from nembed._compact.building import LEAST_ROWS, built
from nembed._compact.kept_clusters import FINEST
from nembed._compact.model import METRICS, CompactModel
from nembed._neighbors import kernels
from nembed._neighbors.copies import findable_rows
from nembed._neighbors.magnitudes import ceiling_of
from nembed._neighbors.rows import readable
from nembed._utils.archive import write_archive_to
from nembed._utils.packing import pack_value
from nembed._utils.types import Array, on_host

if TYPE_CHECKING:
    from nembed._estimators.model import Model


def compacted(model: "Model", megabytes: float) -> CompactModel:
    source = model._frozen.source
    search = source.require_data("compact")
    source.require_rows_unchanged(wholly=True)
    # Squaring changes no row's nearest.
    metric = "euclidean" if search.metric == "sqeuclidean" else search.metric
    if metric not in METRICS:
        name = repr(metric) if isinstance(metric, str) else "a function"
        raise ValueError(
            "A compact model keeps means of rows, which suit the Euclidean, cosine and correlation "
            f"metrics, but not {name}. Use the full model."
        )
    annotations, extras, rows = model._annotations, _extras_of(model), search.rows
    if model._encoder is not None:
        common = model._encoder.without_rare(LEAST_ROWS)
        extras |= {"table": common.packed(), "is_encoded": not model._encoder.is_verbatim}
        rows = common.forgetting(rows)
    if "clusters" in model._extras:
        annotations |= {FINEST: model.clusters_._finest()}
    size = len(model.embedding_)
    distinct = (
        np.arange(size, dtype=np.int32)
        if search.originals is None
        else findable_rows(on_host(search.originals))
    )
    taken = _bytes_of([extras, *({"classes": each.classes} for each in annotations.values())])
    extras["largest"] = ceiling_of(kernels.largest_magnitude(readable(on_host(rows))))
    parts = built(rows, str(metric), distinct, model.embedding_, annotations, megabytes, taken)
    return CompactModel(*parts, model._frozen.usual_entries, extras)


def _extras_of(model: "Model") -> dict[str, Any]:
    names = getattr(model, "feature_names_in_", model._extras.get("columns"))
    extras: dict[str, Any] = {"names": None if names is None else list(names)}
    extras |= {key: value for key, value in model._extras.items() if key in ("cells", "counters")}
    if "clusters" in model._extras:
        extras["clusters"] = _without_rows(model.clusters_)
    return extras


def _without_rows(clusters: Clusters) -> dict[str, Any]:
    """The name of a very small cluster would tell of its few rows."""
    last, levels = len(clusters.levels) - 1, {}
    for level, (labels, names) in enumerate(zip(clusters.levels, clusters.names, strict=True)):
        sizes = np.bincount(labels)
        levels[str(level)] = {
            "names": [
                name if sizes[n] >= LEAST_ROWS else f"cluster {n}" for n, name in enumerate(names)
            ],
            "sizes": sizes,
            "parents": clusters._above(level - 1, level) if level else np.full(len(sizes), -1),
            "above": clusters._above(level, last),
        }
    return {"level": clusters.level, "levels": levels}


def _bytes_of(values: list[dict[str, Any]]) -> int:
    arrays: dict[str, Array] = {}
    header = {
        "values": pack_value({str(n): each for n, each in enumerate(values)}, "values", arrays)
    }
    write_archive_to(file := io.BytesIO(), header, arrays)
    return len(file.getvalue()) + 600 * len(values)
