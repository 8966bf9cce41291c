"""The Busemann paper's CIFAR experiment, with its baseline and with plain 1 − cos."""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from benchmarks.bench import Bench, Skipped

if TYPE_CHECKING:
    from examples.cifar.images import Images
    from examples.cifar.training import Recipe

# By the number of classes: the dimensions, and the epochs of each run.
_RUNS = {10: ([2], 40), 100: ([3, 10], 10)}
_SURER_SHARE = 0.5


def run(bench: Bench) -> None:
    if importlib.util.find_spec("torch") is None:
        raise Skipped("PyTorch is not installed.")
    from examples.cifar.images import read_images
    from examples.cifar.training import LOSSES, Recipe

    for classes, (dimensions, epochs) in bench.size({4: ([2], 2)}, _RUNS).items():
        if bench.quick:
            images = striped_images(classes, 1000)
        elif bench.data and (folder := bench.data / f"cifar-{classes}").exists():
            images = read_images(folder)
        else:
            bench.say(f"Skipped cifar-{classes}: it is not in the --data folder.")
            continue
        for dimension in dimensions:
            results = {}
            for loss in LOSSES:
                recipe = Recipe(loss, dimension, epochs=epochs, width=bench.size(4, 32))
                file = bench.file(".pt").with_stem(recipe.name(images))
                results[loss] = bench.measure(file.stem, _figures, bench, images, recipe, file)
                file.unlink(missing_ok=True)
            title = f"{classes} classes in {dimension}-D, {epochs} epochs"
            bench.table([{title: loss, **figures} for loss, figures in results.items()])
            if classes == 10:
                bench.target("the Busemann loss's accuracy", results["busemann"]["right %"], 88)


def _figures(bench: Bench, images: "Images", recipe: "Recipe", checkpoint: Path) -> dict[str, Any]:
    from examples.cifar.training import train_and_test

    result = train_and_test(images, recipe, checkpoint)
    confidence, is_right = result.confidence, result.is_right
    if (recipe.loss, recipe.dimension) == ("busemann", 2):
        with bench.panels(2, side=6) as (disc, counts):
            result.draw(images, ax=disc)
            parts = [confidence[is_right], confidence[~is_right]]
            counts.hist(parts, 40, histtype="step", label=["right", "wrong"])
            counts.set(xlabel="distance from the origin", ylabel="test images")
            counts.legend()
    is_surer = confidence >= np.quantile(confidence, 1 - _SURER_SHARE)
    return {
        "right %": 100 * is_right.mean(),
        "AUC": result.auc,
        "right % of the surer half": 100 * is_right[is_surer].mean(),
        "core minutes": result.cpu_seconds / 60,
    }


def striped_images(count: int, size: int) -> "Images":
    """Each class is stripes of its own direction and colour, under noise."""
    from examples.cifar.images import SIDE, Images, Split

    rng = np.random.default_rng(0)
    colours = rng.uniform(-60, 60, (count, 3, 1, 1))
    angles = np.linspace(0, np.pi / 2, count)[:, None, None, None]
    rows, columns = np.indices((SIDE, SIDE))
    patterns = 128 + colours * np.sin((np.cos(angles) * rows + np.sin(angles) * columns) / 2)

    def split(length: int) -> Split:
        classes = np.arange(length) % count
        noisy = rng.normal(patterns[classes], 30)
        return Split(noisy.clip(0, 255).astype(np.uint8), classes)

    return Images(split(size), split(size // 5), [f"class {number}" for number in range(count)])
