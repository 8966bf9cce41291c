"""Where an AnnData keeps its rows and its map, by scanpy's conventions."""

from typing import Any

from nembed._utils.validation import one_of

KEY = "X_nembed"
# With more variables than this, scanpy takes the principal components.
_MOST_PLAIN_VARIABLES = 50


def is_annotated(data: Any) -> bool:
    return hasattr(data, "obsm") and hasattr(data, "obs_names")


def representation_name(adata: Any, use_rep: str | None) -> str:
    if use_rep is not None:
        return one_of(use_rep, "use_rep", ["X", *adata.obsm])
    has_many = adata.X is None or adata.n_vars > _MOST_PLAIN_VARIABLES
    return "X_pca" if has_many and "X_pca" in adata.obsm else "X"


def representation(adata: Any, name: str) -> Any:
    if name != "X":
        return adata.obsm[name]
    if adata.X is None:
        raise ValueError(f"The AnnData has no X. Name one of {list(adata.obsm)} as use_rep.")
    return adata.X[:] if adata.isbacked else adata.X
