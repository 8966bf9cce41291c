"""Tells those who bring a keyword of umap-learn to another estimator where it belongs."""

import inspect
from typing import Any, Self

from nembed._io.models.loading import ESTIMATORS


class PointsToUmap:
    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        if keywords and (umap := ESTIMATORS.classes.get("UMAP")):
            own, umaps = (inspect.signature(kind.__init__).parameters for kind in (cls, umap))
            takes_any = any(each.kind is each.VAR_KEYWORD for each in own.values())
            for name in keywords:
                if name in umaps and name not in own and not takes_any:
                    raise TypeError(
                        f"{cls.__name__} has no keyword {name!r}, which is umap-learn's. "
                        "nembed.UMAP takes all of those."
                    )
        return super().__new__(cls)
