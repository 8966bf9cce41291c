"""BusemannClassifier: accuracy by dimension beside the sphere's losses; slope; confidence."""

import importlib.util
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import data
from benchmarks.bench import Bench, Skipped, timed
from nembed import BusemannClassifier, hyperbolic
from nembed._utils.types import Array

_SLOPES = (0.0, 0.1, 0.25, 0.5, 0.75, 1.0)
# For each of the tables' many fits; the one fit with the defaults takes 20.
_EPOCHS = {"mnist": 6, "coil20": 100, "digits": 2}


class _Spherical(BusemannClassifier):
    """The same network, prototypes and budget under (1 − cos) to a power."""

    power = 2

    def _criterion(self, points: Array) -> Any:
        import torch

        power, directions = self.power, torch.from_numpy(points).float()

        class Loss(torch.nn.Module):
            def forward(self, outputs: Any, classes: Any) -> Any:
                return ((1 - torch.cosine_similarity(outputs, directions[classes])) ** power).mean()

        return Loss()


class _Cosine(_Spherical):
    power = 1


_LOSSES = {"Busemann": BusemannClassifier, "(1 − cos)²": _Spherical, "1 − cos": _Cosine}


def run(bench: Bench) -> None:
    if importlib.util.find_spec("torch") is None:
        raise Skipped("PyTorch is not installed.")
    datasets, dimensions, seeds = bench.size(
        (["digits"], [2], 1), (["mnist", "coil20"], [2, 3, 10], 3)
    )

    def over_seeds(
        dataset: str, loss: str, measure: str = "accuracy", **keywords: Any
    ) -> list[float]:
        keywords = {"n_components": 2, "slope": 0.1, "epochs": _EPOCHS[dataset], **keywords}
        return [
            bench.measure(
                f"{dataset}, {loss}, {keywords}, {seed}",
                _figures,
                dataset,
                bench.data,
                loss,
                seed,
                keywords,
            )[measure]
            for seed in range(seeds)
        ]

    keywords = {"epochs": bench.size(2, None)}
    usual = bench.measure(
        "defaults", _figures, datasets[0], bench.data, "Busemann", 0, keywords, True
    )
    bench.table(
        [{"fit": "defaults", **{name: usual[name] for name in ("seconds", "accuracy", "AUC")}}]
    )
    bench.target("accuracy", usual["accuracy"], 0.96)
    bench.target("the confidence's AUC", usual["AUC"], 0.8)
    bench.table(
        [
            {
                "data": dataset,
                "dimensions": n,
                **{loss: _percent(over_seeds(dataset, loss, n_components=n)) for loss in _LOSSES},
            }
            for dataset in datasets
            for n in dimensions
        ]
    )
    bench.table(
        [
            {
                "slope": slope,
                **{
                    name: _percent(over_seeds(datasets[0], "Busemann", name, slope=slope))
                    for name in ("accuracy", "AUC")
                },
            }
            for slope in _SLOPES[: bench.size(2, None)]
        ]
    )
    for classes, least in {10: 66, 100: 19}.items():
        points = hyperbolic.prototypes(classes, 3)
        angle = float(np.degrees(np.arccos(np.triu(points @ points.T, 1).max())))
        bench.target(f"the least angle of {classes} prototypes in 3-D", angle, least)

    with bench.panels(2, side=6) as (disc, counts):
        hyperbolic.plot_disc(
            usual["points"], usual["labels"], hyperbolic.prototypes(10, 2), ax=disc
        )
        confidence, is_right = np.array(usual["confidence"]), np.array(usual["is right"])
        counts.hist(
            [confidence[is_right], confidence[~is_right]],
            40,
            histtype="step",
            log=True,
            label=["right", "wrong"],
        )
        counts.set(xlabel="distance from the origin", ylabel="test digits")
        counts.legend()


def _percent(values: list[float]) -> str:
    return f"{100 * np.mean(values):.1f} ± {100 * np.std(values):.1f}"


@cache
def _split(dataset: str, folder: Path | None) -> list[Array]:
    """MNIST's own test digits; else every third row."""
    X, labels = data.load(dataset, folder)
    assert labels is not None
    is_test = np.arange(len(X)) >= 60_000 if dataset == "mnist" else np.arange(len(X)) % 3 == 0
    return [X[~is_test], labels[~is_test], X[is_test], labels[is_test]]


def _figures(
    dataset: str,
    folder: Path | None,
    loss: str,
    seed: int,
    keywords: dict[str, Any],
    with_points: bool = False,
) -> dict[str, Any]:
    X, y, new, labels = _split(dataset, folder)
    model, seconds = timed(_LOSSES[loss](random_state=seed, **keywords).fit, X, y)
    is_right, confidence = model.predict(new) == labels, model.confidence(new)
    area = np.nan if is_right.all() else roc_auc_score(is_right, confidence)
    figures = {"seconds": seconds, "accuracy": is_right.mean(), "AUC": area}
    if with_points:
        figures |= {
            "points": model.transform(new),
            "labels": labels,
            "confidence": confidence,
            "is right": is_right,
        }
    return figures
