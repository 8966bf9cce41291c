"""The arguments of `plot`, checked: what both a picture and a page show."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nembed._clusters.clusters import Clusters
from nembed._report.neighbors import Ties
from nembed._report.plotting.cluster_numbers import are_cluster_numbers
from nembed._report.plotting.coloring import ByClass, Coloring, coloring_of
from nembed._report.plotting.columns import (
    MOST_CLASSES_IN_LEGEND,
    Classes,
    Values,
    as_series,
    column_of,
    new_name,
)
from nembed._report.plotting.names import Name, Namer
from nembed._report.plotting.palette import is_gradient
from nembed._utils.types import Array
from nembed._utils.validation import as_matrix, one_of, require_finite

RELIABILITY, CLUSTER = "reliability", "cluster"
# The doubtful points are the ones to see, so they are dark and red.
_RELIABILITY_SHADES = ["#8c0d25", "#e0542f", "#f3bd62", "#a3cbd6", "#5b97c4"]


@dataclass(frozen=True)
class Scene:
    Z: Array  # of 2 or 3 columns
    dimension: int  # of the map, which is 1 if the second column of Z only spreads the points
    table: dict[str, Any]  # a pandas series for each column
    ties: Ties | None
    colored_by: str | None = None
    coloring: Coloring | None = None
    legend_title: str | None = None
    named_by: bool | str | None = None
    highlighted: Array | None = None
    reference: Array | None = None
    reference_coloring: Coloring | None = None
    size: float | None = None
    title: str | None = None
    clusters: Clusters | None = None

    @cached_property
    def namer(self) -> Namer:
        return Namer(self.Z)

    def names(self) -> list[Name]:
        """Those that stand on the map whatever it is coloured by, or else those of its classes."""
        if self.named_by is False:
            return []
        is_plain = self.colored_by in (None, CLUSTER) or not isinstance(self.coloring, ByClass)
        if self.clusters is not None and (is_plain or isinstance(self.named_by, str)):
            level, is_tinted = self.clusters.level, self.colored_by == CLUSTER
            pairs = zip(self.clusters.names[level], self.clusters._members[level][1], strict=True)
            return [
                Name(text, self.Z[row], n if is_tinted else -1)
                for n, (text, row) in enumerate(pairs)
            ]
        if isinstance(self.named_by, str):
            column = column_of(self.table[self.named_by], as_classes=True)
            assert isinstance(column, Classes)
            return [name._replace(number=-1) for name in self.namer.of_classes(column, True)]
        namer, coloring = self.namer, self.coloring
        if self.reference is not None and self.reference_coloring is not None:
            namer, coloring = Namer(self.reference), self.reference_coloring
        if coloring is None or not isinstance(coloring.column, Classes):
            return []
        return namer.of_classes(coloring.column, even_if_scattered=bool(self.named_by))


def places(Z: Any, name: str) -> Array:
    if hasattr(Z, "obsm"):
        raise TypeError(
            f"{name} is an AnnData. Pass its map and the columns to show, as in "
            "plot(adata.obsm['X_nembed'], adata.obs['cell_type'], data=adata.obs[['batch']])."
        )
    Z = as_matrix(getattr(Z, "embedding_", Z), name)
    require_finite(Z, name)
    if Z.shape[1] > 3:
        raise ValueError(
            f"{name} has {Z.shape[1]} columns, but a picture has room for 3. Pass a map of it."
        )
    return np.asarray(Z, np.float64)


def spread(Z: Array, width: float) -> Array:
    """A map of one dimension becomes a band."""
    if Z.shape[1] > 1:
        return Z
    return np.column_stack([Z, np.random.default_rng(0).uniform(0, 0.2, len(Z)) * width])


def add_column(scene: Scene, values: Any, keyword: str, usual_name: str) -> str:
    """The name in the scene's table of `values`, which are such a name or a column."""
    table = scene.table
    if isinstance(values, str):
        if values == RELIABILITY and values not in table:
            if scene.ties is None or scene.ties.affinities is None:
                raise ValueError(
                    "Reliability needs the data's graph: pass the fitted model for Z, "
                    "or neighbors=nembed.Affinities.from_data(X)."
                )
            table[values] = as_series(
                scene.ties.reliability(scene.Z[:, : scene.dimension]), None, ""
            )
        if not table:
            raise ValueError(f"{keyword}={values!r} names a column, so plot needs data= too.")
        return one_of(values, keyword, table)
    series = as_series(values, len(scene.Z), keyword)
    name = series.name if isinstance(series.name, str) and series.name else usual_name
    if name not in table or not table[name].equals(series):
        table[name := new_name(name, table)] = series
    return name


def colored(scene: Scene, name: str, palette: Any, reference_labels: Any) -> Scene:
    """The reference shares the colours, so that a class looks alike in both."""
    import pandas as pd

    series, Z, size = scene.table[name], scene.Z, len(scene.Z)
    if reference_labels is not None:
        assert scene.reference is not None
        theirs = as_series(reference_labels, len(scene.reference), "The reference's labels")
        series = pd.concat([series, theirs], ignore_index=True) if size else theirs
        Z = np.vstack([Z, scene.reference])
    as_classes = isinstance(palette, Mapping) or scene.named_by is True
    if as_classes and is_fractional(series):
        as_classes = series.nunique() <= MOST_CLASSES_IN_LEGEND
    coloring = coloring_for(name, series, Z, palette, as_classes)
    if reference_labels is None:
        return replace(scene, colored_by=name, coloring=coloring)
    own, shared = coloring.part(slice(size)), coloring.part(slice(size, None))
    return replace(scene, colored_by=name, coloring=own, reference_coloring=shared)


def coloring_for(
    name: str, series: Any, Z: Array, palette: Any = None, as_classes: bool = False
) -> Coloring:
    if name == RELIABILITY and series.dtype.kind == "f" and series.between(0, 1).all():
        scores = Values(series.to_numpy(np.float64), limits=(0, 1), doubtful_below=0.25)
        return coloring_of(scores, _RELIABILITY_SHADES if palette is None else palette)
    column = column_of(series, as_classes)
    if isinstance(column, Values) and are_cluster_numbers(column, Z, is_gradient(palette)):
        column = column_of(series, as_classes=True)
    return coloring_of(column, palette)


def is_fractional(series: Any) -> bool:
    return bool(series.dtype.kind == "f" and (series != series.round())[series.notna()].any())


def as_mask(highlight: Any, size: int) -> Array:
    import pandas as pd

    chosen = np.asarray(highlight)
    # Comparing labels leaves a gap where one is missing.
    if (
        chosen.dtype == object
        and chosen.ndim == 1
        and pd.api.types.infer_dtype(chosen) == "boolean"
    ):
        chosen = np.where(pd.isna(chosen), False, chosen).astype(bool)
    is_mask = chosen.dtype == bool or (
        size > 2 and chosen.dtype.kind in "iuf" and np.isin(chosen, (0, 1)).all()
    )
    if is_mask and chosen.shape == (size,):
        return chosen.astype(bool)
    if chosen.ndim != 1 or (len(chosen) and chosen.dtype.kind not in "iu"):
        raise ValueError(
            f"highlight takes True or False for each of {size} points, or the numbers of rows, "
            f"not {chosen.dtype} of shape {chosen.shape}."
        )
    if len(beyond := chosen[(chosen < -size) | (chosen >= size)]):
        raise ValueError(f"highlight holds row {beyond[0]}, but there are only {size} points.")
    mask = np.zeros(size, bool)
    mask[chosen.astype(np.int64)] = True
    return mask
