"""What labels mean for the colours of a map."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from nembed._utils.types import Array
from nembed._utils.validation import class_numbers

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
    if names.dtype.kind == "M":  # times are values, in years
        names = 1970 + (names - np.datetime64("1970-01-01")) / np.timedelta64(31_556_952, "s")
    many = len(names) > MOST_CLASSES_IN_LEGEND
    if names.dtype.kind in "iuf" and (many or np.any(names[np.isfinite(names)] % 1 != 0)):
        values: Array = names[classes]
        return values
    texts = [f"{name:.0f}" if names.dtype.kind == "f" else str(name) for name in names]
    order = sorted(
        range(len(texts)), key=lambda n: _naturally(texts[n]) if names.dtype.kind == "U" else n
    )
    return Classes([texts[n] for n in order], np.argsort(order)[classes], class_colors(len(names)))


def _naturally(text: str) -> list[Any]:
    """So that "type 2" comes before "type 10"."""
    return [
        float(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", text))
    ]


def class_colors(count: int) -> Array:
    from matplotlib import colormaps

    tables = ["tab10"] if count <= 10 else ["tab20", "tab20b"]
    palette = np.vstack([colormaps[name](np.arange(colormaps[name].N)) for name in tables])
    return palette[np.arange(count) % len(palette)]
