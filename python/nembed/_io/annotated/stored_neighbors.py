"""The neighbour graph that an AnnData brings, and the settings that it was searched with."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nembed._utils.validation import as_data

USUAL_KEY = "neighbors"
# A graph with less than this share of its neighbours left no longer holds the cells together.
# Dropping a few poor cells, or whole clusters, stays above it.
_LEAST_KEPT = 0.8
# Cells without any neighbour land at random.
_MOST_ISOLATED = 0.001
# What a symmetric graph is held to if it does not say how many neighbours it was built from.
_FEWEST_USUAL = 5
# Two approximate searches of one matrix agree on more. Balancing two batches leaves about half.
_LEAST_SHARED = 0.65
_COMPARED_CELLS = 1000


@dataclass(frozen=True)
class StoredGraph:
    matrix: sparse.csr_array
    holds_distances: bool  # or else weights
    n_neighbors: int | None  # as asked of scanpy, which counts the cell itself

    def loss(self) -> str | None:
        """Says what is left, if cells were cut out after the search."""
        size, links = self.matrix.shape[0], self.matrix.tocoo()
        counts = np.bincount(links.row[links.row != links.col], minlength=size)
        if self.n_neighbors is not None:
            expected = self.n_neighbors - 1
        elif (self.matrix != self.matrix.T).nnz:
            expected = int(counts.max())
        else:
            expected = _FEWEST_USUAL
        expected = min(expected, size - 1)
        kept, isolated = np.minimum(counts, expected).mean(), int(np.sum(counts == 0))
        if kept < _LEAST_KEPT * expected:
            of = "" if self.n_neighbors is None else f" of {expected}"
            return f"A cell has {kept:.1f}{of} stored neighbours left on average"
        if size > 1 and isolated > _MOST_ISOLATED * size:
            return f"{isolated:,} of the {size:,} cells have no stored neighbour left"
        return None


def stored_graph(adata: Any, key: str) -> StoredGraph | None:
    for kind in ("distances", "connectivities"):
        usual = kind if key == USUAL_KEY else f"{key}_{kind}"
        name = _entry(adata.uns, key).get(f"{kind}_key", usual)
        if name in adata.obsp:
            matrix = sparse.csr_array(as_data(adata.obsp[name], name))
            k = stored_settings(adata, key).get("n_neighbors")
            return StoredGraph(matrix, kind == "distances", None if k is None else int(k))
    return None


def warn_of_other_keys(adata: Any) -> None:
    """For an AnnData without the usual neighbours."""
    if keys := [
        key
        for key in adata.uns
        if "connectivities_key" in _entry(adata.uns, key) and stored_graph(adata, key)
    ]:
        warnings.warn(
            f"The neighbours stored under {keys} are not used. Pass neighbors_key={keys[0]!r} "
            "to map them, or use_rep to silence this.",
            stacklevel=4,
        )


def warn_if_unlike(adata: Any, key: str, name: str, found: sparse.csr_array) -> None:
    """A correction such as BBKNN's lives in the graph alone, so a new search loses it."""
    if (graph := stored_graph(adata, key)) is None:
        return
    some = slice(None, None, max(1, found.shape[0] // _COMPARED_CELLS))
    stored, new = graph.matrix[some] != 0, found[some] != 0
    shared, possible = stored.multiply(new).sum(), np.minimum(stored.sum(1), new.sum(1)).sum()
    if shared < _LEAST_SHARED * possible:
        warnings.warn(
            f"The neighbours were searched anew in {name}, and only {shared / possible:.0%} of "
            "them are the stored ones. If those are corrected for batches, this map is not. "
            "embed(adata) with no keyword about neighbours maps the stored ones; or name the "
            f"right matrix as use_rep, or use_rep={name!r} to silence this.",
            stacklevel=4,
        )


def stored_settings(adata: Any, key: str) -> dict[str, Any]:
    """Older files wrap each number and text in an array."""
    settings = _entry(_entry(adata.uns, key), "params")
    return {
        name: value.item() if getattr(value, "size", 0) == 1 else value
        for name, value in settings.items()
    }


def _entry(holder: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    entry = holder.get(key)
    return entry if isinstance(entry, Mapping) else {}
