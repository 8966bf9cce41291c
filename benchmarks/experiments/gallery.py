"""COIL-20, a thousand twos with their images, and the swiss roll, by both elastic embeddings."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from sklearn.datasets import make_swiss_roll

import nembed
from benchmarks import data
from benchmarks.bench import Bench, Skipped, timed
from nembed._utils.types import Array

_ESTIMATORS = (nembed.ElasticEmbedding, nembed.LogElasticEmbedding)
_IMAGES_ACROSS = 14


def run(bench: Bench) -> None:
    sets, rows = list(_data_sets(bench)), []
    with bench.panels(2 * len(sets), columns=len(sets)) as panels:
        for row, estimator in enumerate(_ESTIMATORS):
            for column, (name, X, labels) in enumerate(sets):
                title, ax = f"{name}: {estimator.__name__}", panels[row * len(sets) + column]
                result = bench.measure(title, _fit, estimator, X)
                rows.append({"map": title, **result["figures"]})
                Z = np.array(result["map"])
                nembed.plot(Z, labels, ax=ax, title=title)
                if labels is None:
                    _show_images(ax, Z, X)
    bench.table(rows)


def _data_sets(bench: Bench) -> Iterator[tuple[str, Array, Array | None]]:
    for name, dataset in bench.size(
        {"twos": "digits"}, {"COIL-20": "coil20", "twos": "mnist"}
    ).items():
        try:
            X, labels = data.load(dataset, bench.data)
        except Skipped as reason:
            bench.say(f"Skipped {name}: {reason}")
        else:
            yield (name, X[labels == 2][:1000], None) if name == "twos" else (name, X, labels)
    roll, along = make_swiss_roll(bench.size(500, 2000), random_state=0)
    yield "swiss roll", roll, along


def _fit(estimator: Any, X: Array) -> dict[str, Any]:
    Z, seconds = timed(estimator(random_state=0).fit_transform, X)
    return {"map": Z, "figures": {"seconds": seconds, **nembed.quality(X, Z)}}


def _show_images(ax: Any, Z: Array, X: Array) -> None:
    side = math.isqrt(X.shape[1])
    squares = np.floor(Z / np.ptp(Z, axis=0).max() * _IMAGES_ACROSS)
    for point in np.unique(squares, axis=0, return_index=True)[1]:
        image = OffsetImage(X[point].reshape(side, side), zoom=14 / side, cmap="gray_r")
        ax.add_artist(AnnotationBbox(image, Z[point], frameon=False))
