"""How well a search by class finds that class and its relatives."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from nembed._utils.types import Array
from nembed._utils.validation import as_matrix, require_finite, whole_number
from nembed.hyperbolic._geometry import ideal_points
from nembed.hyperbolic._hierarchy import Hierarchy
from nembed.hyperbolic._prototypes import class_names

_MOST_HOPS = {"mAP": 0, "sibling mAP": 2, "cousin mAP": 4}


def retrieval_scores(
    Z: Any,
    labels: Any,
    prototypes: Any,
    hierarchy: Mapping[Any, Any],
    *,
    classes: Sequence[Hashable] | None = None,
    k: int = 50,
) -> dict[str, float]:
    """Each class's prototype retrieves the `k` points of greatest cosine.

    A point is a hit if its label is within 0, 2 or 4 hops of that class in `hierarchy`, a dict from
    each class or group to its parent. A class's average precision is the mean of the precisions at
    its hits. `classes` names the prototypes' rows; by default they are the sorted labels.

    Returns
    -------
    dict with "mAP", "sibling mAP" and "cousin mAP": the means over the classes
    """
    Z, points, names, numbers = checked_points(Z, labels, prototypes, classes)
    hops = Hierarchy(hierarchy, names).hops
    directions, k = normalize(Z), whole_number(k, "k", 1)
    found = np.array([numbers[np.argsort(-directions @ p, kind="stable")[:k]] for p in points])
    apart = np.take_along_axis(hops[: len(points)], found, axis=1)
    scores = {}
    for name, most in _MOST_HOPS.items():
        hits = apart <= most
        precisions = hits * hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
        scores[name] = float(np.mean(precisions.sum(axis=1) / np.maximum(hits.sum(axis=1), 1)))
    return scores


def checked_points(
    Z: Any, labels: Any, prototypes: Any, classes: Any
) -> tuple[Array, Array, list[Any], Array]:
    """The points, the prototypes, the classes' names, and each point's class by its number."""
    Z, points = as_matrix(Z, "Z"), ideal_points(as_matrix(prototypes, "prototypes"), "prototypes")
    require_finite(Z, "Z")
    if Z.shape[1] != points.shape[1] or len(Z) != len(labels) or len(Z) == 0:
        raise ValueError(
            f"Z of shape {Z.shape} needs a row for each of {len(labels)} labels, at least one, and "
            f"the prototypes' {points.shape[1]} columns."
        )
    if classes is None and len(distinct := dict.fromkeys(labels)) == len(points):
        classes = sorted(distinct)
    elif classes is None and 0 not in distinct:
        raise ValueError("Say which class each prototype is of, such as by classes=model.classes_.")
    names = class_names(classes, len(points))
    numbers = {name: number for number, name in enumerate(names)}
    for row, label in enumerate(labels):
        if label not in numbers:
            raise ValueError(f"labels[{row}] is {label!r}, which is not among the classes.")
    return Z, points, names, np.array([numbers[label] for label in labels])
