"""Brings other cells into the representation that a model was fitted to."""

import warnings
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from nembed._io.annotated.conventions import stored_rows
from nembed._io.annotated.principal_axes import PrincipalAxes
from nembed._io.annotated.representation import Representation
from nembed._io.columns import required_columns
from nembed._utils.validation import as_data

_SAMPLED_CELLS = 256
# Fewer values than this say too little about how they were processed.
_LEAST_VALUES = 1000


def notes_on(adata: Any, chosen: Representation) -> dict[str, Any]:
    """What a model must keep of its reference, in a form that a model file holds."""
    notes: dict[str, Any] = {"use_rep": chosen.name, "width": chosen.width}
    notes["names"] = _checksums(adata.obs_names)
    if chosen.axes is not None:
        notes["axes"] = dict(vars(chosen.axes))
    if chosen.axes is not None or chosen.name == "X":
        notes["processing"] = _processing(adata)
    return notes


def require_cells_in_order(columns: Any, notes: dict[str, Any]) -> None:
    """A table of the reference's cells may have been sorted or merged since the fit."""
    for each in columns.values() if isinstance(columns, Mapping) else [columns]:
        if "names" in notes and hasattr(each, "iloc"):
            as_set, in_order = _checksums(each.index)
            if as_set == notes["names"][0] and in_order != notes["names"][1]:
                raise ValueError(
                    "These are the reference's cells in another order than in the fit. "
                    "Put them back, e.g. with table.loc[reference.obs_names]."
                )


def _checksums(names: Any) -> list[int]:
    """Of the names as a set, and in their order."""
    from pandas.util import hash_pandas_object

    hashes = hash_pandas_object(names, categorize=False).to_numpy()
    return [zlib.crc32(each.tobytes()) for each in (np.sort(hashes), hashes)]


def query_rows(adata: Any, notes: dict[str, Any], names: Sequence[str] | None, width: int) -> Any:
    """The model has `width` features, whose `names` it may know. Its `notes` may be empty."""
    if "axes" in notes:
        axes = PrincipalAxes(**notes["axes"])
        return axes.scores(_genes(adata, axes.genes, notes["processing"]))
    name = notes.get("use_rep")
    if name is None:  # the model was fitted to an array or a table
        is_of_genes = names is not None or adata.n_vars == width
        name = "X" if is_of_genes else Representation.of(adata, None).name
        if names is None and name == "X":
            warnings.warn("The model knows no gene names, so genes go by position.", stacklevel=4)
    if name == "X":
        return _genes(adata, names, notes.get("processing"))
    if name not in adata.obsm:
        raise ValueError(
            f"The model was fitted to obsm[{name!r}], which these cells lack. Compute it for them "
            "on the reference's axes, or fit the model with use_rep='X'."
        )
    rows, own = stored_rows(adata, name)
    if names is not None and own is not None:
        return rows[:, required_columns(name, names, own)]
    return rows if notes.get("width") is None else rows[:, :width]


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
