"""Fits an AnnData, on its stored neighbours where it has them."""

from typing import Any

import numpy as np
from scipy import sparse

from nembed._affinities.affinities import Affinities
from nembed._affinities.neighbors.search import Training
from nembed._affinities.source import Source
from nembed._backends.cpu import CPU
from nembed._backends.threads import using_threads
from nembed._estimators.model import Model
from nembed._io.annotated import KEY, representation, representation_name
from nembed._utils.types import Floats
from nembed._utils.validation import as_data, as_matrix, require_finite

_NEIGHBOR_KEYWORDS = ("metric", "perplexity", "n_neighbors", "bandwidth")


def fit_annotated(
    model: Model,
    adata: Any,
    use_rep: str | None = None,
    neighbors_key: str | None = None,
    key_added: str = KEY,
) -> Floats:
    """Takes the stored neighbours, unless `use_rep` or the model's keywords ask for others."""
    usual = type(model)().get_params()
    asks = use_rep or any(getattr(model, name) != usual[name] for name in _NEIGHBOR_KEYWORDS)
    key = neighbors_key or "neighbors"
    if neighbors_key is not None and use_rep is not None:
        raise ValueError(
            "Give use_rep or neighbors_key, not both: each says what the neighbours are."
        )
    distances = _stored_distances(adata, key) if neighbors_key or not asks else None
    if distances is not None:
        source = {"neighbors_key": key}
        Z = model.fit_transform(_affinities(model, distances, adata.obsm.get("X_pca")))
    elif neighbors_key is not None:
        raise ValueError(f"The AnnData has no distances under neighbors_key={neighbors_key!r}.")
    else:
        source = {"use_rep": representation_name(adata, use_rep)}
        Z = model.fit_transform(representation(adata, source["use_rep"]))
    adata.obsm[key_added] = Z
    notes = "nembed" if key_added == KEY else key_added
    adata.uns[notes] = {"params": {"estimator": type(model).__name__, **source}}
    return Z


def _stored_distances(adata: Any, key: str) -> Any:
    usual = "distances" if key == "neighbors" else f"{key}_distances"
    return adata.obsp.get(adata.uns.get(key, {}).get("distances_key", usual))


def _affinities(model: Model, distances: Any, components: Any) -> Affinities:
    distances = as_data(sparse.csr_array(distances), "distances")
    most = int(np.diff(distances.indptr).max())
    with using_threads(model.n_jobs):
        affinities = Affinities._searched(
            CPU,
            Training(distances, "precomputed", None),
            model._weighting(most),
            np.random.default_rng(0),
        )
    if components is None:
        return affinities
    scores = as_matrix(components, "X_pca")[:, :3].astype(np.float32)
    require_finite(scores, "X_pca")
    source = affinities._source
    return Affinities._of(
        affinities.matrix, Source(source.weighting, None, scores, source.spacings)
    )
