"""`transform` on a Dask array."""

import uuid
from typing import Any

import numpy as np


def is_lazy(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def transform_lazily(model: Any, X: Any, dimension: int) -> Any:
    """The model is one node of the graph, so each worker gets it once, whatever the blocks."""
    from dask.delayed import delayed

    X = X.to_dask_array() if hasattr(X, "to_dask_array") else X
    if X.ndim != 2 or X.shape[1] != model.n_features_in_:
        raise ValueError(
            f"X has the shape {X.shape}, but the model takes {model.n_features_in_} features."
        )
    X = X.rechunk({1: -1})
    node = delayed(model, name=f"nembed-model-{uuid.uuid4().hex}", traverse=False)
    return X.map_blocks(
        _transform_block,
        node,
        chunks=(X.chunks[0], (dimension,)),
        meta=np.empty((0, dimension), np.float32),
    )


def _transform_block(block: Any, model: Any, block_info: Any = None) -> Any:
    if block.shape[0] == 0:
        return np.empty((0, model.embedding_.shape[1]), np.float32)
    try:
        return np.asarray(model.transform(block))
    except ValueError as error:
        first = block_info[0]["array-location"][0][0]
        raise ValueError(f"In the block that starts at row {first}: {error}") from None
