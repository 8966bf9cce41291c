"""A column together with its colours."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nembed._report.plotting.columns import Classes, Column, Values
from nembed._report.plotting.palette import (
    MISSING,
    class_colors,
    class_name,
    color_map,
    remembered_slots,
)
from nembed._utils.types import Array

# A class is rare if it has less than this share of the points, and of the usual point's class.
_RARE_SHARE = 0.01
_RARE_RATIO = 0.05


@dataclass(frozen=True)
class ByClass:
    column: Classes
    colors: Array  # red, green and blue of each class

    def of_points(self) -> Array:
        return np.asarray(np.vstack([self.colors, MISSING])[self.column.of_point])

    def rare_classes(self) -> Array:
        counts = self.column.counts
        usual = (counts**2).sum() / max(counts.sum(), 1)
        rare = counts < min(_RARE_SHARE * len(self.column.of_point), _RARE_RATIO * usual)
        # A long tail of small classes is a crowd of its own.
        order = np.argsort(counts, kind="stable")
        rare[order[counts[order].cumsum() > 0.05 * counts.sum()]] = False
        return np.asarray(rare)

    def on_top(self) -> Array:
        return np.asarray(np.append(self.rare_classes(), False)[self.column.of_point])

    def part(self, rows: slice) -> "ByClass":
        return replace(self, column=replace(self.column, of_point=self.column.of_point[rows]))


@dataclass(frozen=True)
class ByValue:
    column: Values
    shades: Any  # a Matplotlib colour map

    def of_points(self) -> Array:
        low, high = self.column.range
        shares = (self.column.of_point / 2 - low / 2) / (high / 2 - low / 2 or 1)
        shares += 0.5 * (low == high)  # Matplotlib widens such a bar on both sides
        return np.asarray(self.shades(np.clip(shares, 0, 1))[:, :3])

    def on_top(self) -> Array:
        return self.column.of_point < (self.column.doubtful_below or -np.inf)

    def part(self, rows: slice) -> "ByValue":
        column = replace(self.column, of_point=self.column.of_point[rows], limits=self.column.range)
        return replace(self, column=column)


Coloring = ByClass | ByValue


def coloring_of(column: Column, palette: Any = None) -> Coloring:
    if isinstance(column, Values):
        return ByValue(column, color_map(palette))
    if (
        isinstance(palette, Mapping)
        and column.names
        and not {*map(class_name, palette)} & {*column.names}
    ):
        warnings.warn(
            f"palette names none of the classes, such as {column.names[0]!r}.", stacklevel=5
        )
    slots = column.slots
    if slots is None:
        slots = remembered_slots(column.names) if palette is None else np.arange(len(column.names))
    return ByClass(column, class_colors(palette, column.names, slots))
