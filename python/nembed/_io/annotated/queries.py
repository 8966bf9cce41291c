"""Brings other cells into the representation that a model was fitted to."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from nembed._io.annotated.conventions import stored_rows
from nembed._io.annotated.principal_axes import PrincipalAxes
from nembed._io.annotated.representation import Representation
from nembed._io.columns import required_columns
from nembed._utils.types import on_host
from nembed._utils.validation import as_data

_SAMPLED_CELLS = 256
# Fewer values than this say too little about how they were processed.
_LEAST_VALUES = 1000
_LEAST_CELLS = 10


def notes_on(adata: Any, chosen: Representation) -> dict[str, Any]:
    """What a model must keep of its reference, in a form that a model file holds."""
    notes: dict[str, Any] = {"use_rep": chosen.name, "width": chosen.width}
    if chosen.axes is not None:
        notes["axes"] = dict(vars(chosen.axes))
    if chosen.axes is not None or chosen.name == "X":
        notes["processing"] = _processing(adata)
    return notes


def query_rows(
    adata: Any, notes: dict[str, Any], names: Sequence[str] | None, training: Any
) -> Any:
    """The model may know the `names` of its `training` rows' features. Its `notes` may be empty."""
    width = training.shape[1]
    if "axes" in notes:
        axes = PrincipalAxes(**notes["axes"])
        genes = _genes(adata, axes.genes, notes["processing"])
        return _checked(axes.scores(genes), genes, training, "X")
    name = notes.get("use_rep")
    if name is None:  # the model was fitted to an array or a table
        is_of_genes = names is not None or adata.n_vars == width
        name = "X" if is_of_genes else Representation.of(adata, None).name
        if names is None and name == "X":
            warnings.warn("The model knows no gene names, so genes go by position.", stacklevel=4)
    if name == "X":
        genes = _genes(adata, names, notes.get("processing"))
        return _checked(genes, genes, training, name)
    if name not in adata.obsm:
        raise ValueError(
            f"The model was fitted to obsm[{name!r}], which these cells lack. Compute it for them "
            "on the reference's axes, or fit the model with use_rep='X'."
        )
    rows, own = stored_rows(adata, name)
    if names is not None and own is not None:
        rows = rows[:, required_columns(name, names, own)]
    elif notes.get("width") is not None:
        rows = rows[:, :width]
    return _checked(rows, rows, training, name)


def _checked(rows: Any, stored: Any, training: Any, name: str) -> Any:
    """Means that are 0 far more exactly than chance allows show a PCA or a scaling of its own."""
    if sparse.issparse(stored) or sparse.issparse(training) or len(stored) < _LEAST_CELLS:
        return rows
    spreads = stored[:: max(1, len(stored) // _SAMPLED_CELLS)].std(axis=0, dtype=np.float64)
    means = np.abs(stored.mean(axis=0, dtype=np.float64))
    is_centred = (means < 0.05 * spreads / len(stored) ** 0.5)[spreads > 0]
    if 2 * is_centred.sum() > len(is_centred) and not _is_reference(rows, on_host(training)):
        made = "scaled" if name == "X" else "computed"
        way = "scale them with its means and deviations" if name == "X" else "compute both together"
        warnings.warn(
            f"These cells' {name} has means of 0, so it seems to have been {made} apart from the "
            f"reference's, which misplaces the cells. If so, {way}.",
            stacklevel=5,
        )
    return rows


def _is_reference(rows: Any, training: Any) -> bool:
    """In any order."""
    if rows.shape != training.shape:
        return False
    tops = training.max(axis=0)
    return bool(np.allclose(rows.max(axis=0), tops, atol=0.01 * np.abs(tops).max()))


def _genes(adata: Any, wanted: Sequence[str] | None, processing: str | None) -> Any:
    if adata.X is None:
        raise ValueError("The model needs these cells' genes, but the AnnData has no X.")
    own = list(map(str, adata.var_names))
    places = None if wanted is None else required_columns("the AnnData", wanted, own, "gene")
    if processing and (found := _processing(adata)) not in (None, processing):
        warnings.warn(
            f"The reference's X holds {processing}, but these cells' holds {found}. Process both "
            "alike, or the cells will be misplaced.",
            stacklevel=5,
        )
    rows = stored_rows(adata, "X")[0]
    return rows if places is None or places == list(range(len(own))) else rows[:, places]


def _processing(adata: Any) -> str | None:
    """The step of the usual pipeline that X looks to be at."""
    some = as_data(adata.X[:: max(1, adata.n_obs // _SAMPLED_CELLS)], "X")
    values = some.data[some.data != 0] if sparse.issparse(some) else some[some != 0]
    if len(values) < _LEAST_VALUES:
        return None
    if np.mean(values < 0) > 0.2:
        return "scaled values"
    if values.min() < 0:
        return None
    return "whole counts" if np.all(values == np.round(values)) else "normalised values"
