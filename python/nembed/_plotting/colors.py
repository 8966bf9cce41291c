"""What labels mean for the colours of a map."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nembed._quality import class_numbers
from nembed._types import Array

MOST_CLASSES_IN_LEGEND = 40


@dataclass(frozen=True)
class Classes:
    names: list[str]
    of_point: Array
    colors: Array  # red, green, blue and opacity of each class

    @property
    def has_legend(self) -> bool:
        return 0 < len(self.names) <= MOST_CLASSES_IN_LEGEND


def coloring(labels: Any, size: int) -> Classes | Array:
    """Numbers that are fractional or many are values, and stay an array."""
    names, classes = class_numbers(labels, size)
    many = len(names) > MOST_CLASSES_IN_LEGEND
    if names.dtype.kind in "iuf" and (many or np.any(names[np.isfinite(names)] % 1 != 0)):
        values: Array = names[classes]
        return values
    texts = [f"{name:.0f}" if names.dtype.kind == "f" else str(name) for name in names]
    return Classes(texts, classes, class_colors(len(names)))


def class_colors(count: int) -> Array:
    from matplotlib import colormaps

    tables = ["tab10"] if count <= 10 else ["tab20", "tab20b"]
    palette = np.vstack([colormaps[name](np.arange(colormaps[name].N)) for name in tables])
    return palette[np.arange(count) % len(palette)]
