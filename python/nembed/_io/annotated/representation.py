"""Which of an AnnData's matrices its cells are compared by, and under which metric."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

from nembed._io.annotated.conventions import stored_rows
from nembed._io.annotated.principal_axes import PrincipalAxes
from nembed._io.annotated.stored_neighbors import USUAL_KEY, stored_settings
from nembed._utils.validation import one_of

# With more variables than this, scanpy takes the principal components.
_MOST_PLAIN_VARIABLES = 50
_METRICS = {"angular": "cosine"}  # BBKNN's name


@dataclass(frozen=True)
class Representation:
    name: str  # "X" or a key of obsm
    width: int | None = None  # so many leading columns count
    keywords: dict[str, Any] = field(default_factory=dict)  # the stored metric and its parameters
    axes: PrincipalAxes | None = None  # if other cells' rows can be made from their genes
    stands_for: str | None = None  # the key of the stored neighbours that it is taken to give

    @classmethod
    def of(cls, adata: Any, use_rep: str | None, key: str = USUAL_KEY) -> "Representation":
        """The one that is asked for, or else that of the stored neighbours, or else scanpy's."""
        settings = stored_settings(adata, key)
        stored, n_pcs = settings.get("use_rep"), settings.get("n_pcs")
        if not isinstance(stored, str):
            has_many = adata.X is None or (adata.n_vars > _MOST_PLAIN_VARIABLES and n_pcs != 0)
            stored = "X_pca" if has_many and "X_pca" in adata.obsm else "X"
        if use_rep is not None:
            name = one_of(use_rep, "use_rep", ["X", *adata.obsm])
            return cls(name, None, _metric_of(settings) if name == stored else {})
        if stored != "X" and stored not in adata.obsm:
            raise ValueError(
                f"The stored neighbours were found in {stored!r}, which obsm no longer holds. "
                f"Name one of {['X', *adata.obsm]} as use_rep."
            )
        width = int(n_pcs) if n_pcs and stored != "X" else None
        return cls(stored, width, _metric_of(settings), stands_for=key)

    @classmethod
    def for_model(cls, adata: Any, use_rep: str | None, key: str = USUAL_KEY) -> "Representation":
        """One that other cells can be brought into. Their own X_pca would have other axes."""
        chosen = cls.of(adata, use_rep, key)
        if chosen.name != "X_pca" or adata.X is None:
            return chosen
        axes = PrincipalAxes.behind(adata, chosen.width)
        if axes is not None or use_rep is not None:
            return replace(chosen, axes=axes)
        warnings.warn(
            "The model is fitted to X, since X_pca does not follow from X and varm['PCs'], and so "
            "cannot be computed for other cells. X is noisier: run scanpy.pp.pca again, or pass "
            "use_rep='X_pca' if the other cells share its axes, or use_rep='X' to silence this.",
            stacklevel=3,
        )
        return cls("X", None, chosen.keywords)

    def rows(self, adata: Any) -> tuple[Any, list[str] | None]:
        rows, names = stored_rows(adata, self.name)
        if self.width is None or self.width >= rows.shape[1]:
            return rows, names
        return rows[:, : self.width], names and names[: self.width]


def _metric_of(settings: dict[str, Any]) -> dict[str, Any]:
    if (metric := settings.get("metric")) is None:
        return {}
    return {
        "metric": _METRICS.get(metric, metric),
        "metric_params": dict(settings.get("metric_kwds") or {}) or None,
    }
