"""A few weighted centroids that stand in for a finished map, in any dimension."""

from typing import NamedTuple

import numpy as np

from nembed._utils.types import Doubles

# The map is halved so many times. New points cost time in proportion to the cells.
_HALVINGS = 7
_POINTS_PER_CELL = 64


class Summary(NamedTuple):
    centroids: Doubles
    weights: Doubles
    variance: float  # the usual squared distance of a point from its centroid


def summary_of(points: Doubles, weights: Doubles | None) -> Summary:
    """Halves an even sample again and again, each part across its widest axis."""
    weights = np.ones(len(points)) if weights is None else weights
    cells = min(1 << _HALVINGS, 1 << len(points).bit_length() - 1)
    count = cells * min(_POINTS_PER_CELL, len(points) // cells)
    members = np.linspace(0, len(points) - 1, count).round().astype(np.int64)[None]
    while len(members) < cells:
        parts = points[members]
        along = parts[np.arange(len(parts)), :, parts.var(axis=1).argmax(axis=1)]
        members = np.take_along_axis(members, np.argsort(along, axis=1, kind="stable"), axis=1)
        members = members.reshape(2 * len(members), -1)
    parts, charges = points[members], weights[members].sum(axis=1)
    charges *= weights.sum() / (charges.sum() or 1)
    return Summary(parts.mean(axis=1), charges, float(np.median(parts.var(axis=1).sum(axis=1))))
