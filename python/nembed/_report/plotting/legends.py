"""A picture's legend or colour bar, which leave the room to the map."""

import math
from typing import Any

import numpy as np

from nembed._report.plotting.coloring import ByClass, ByValue
from nembed._report.plotting.columns import MOST_CLASSES_IN_LEGEND
from nembed._report.plotting.fonts import shortened, text_style
from nembed._report.plotting.palette import MISSING

_MOST_ENTRIES = 300
# A legend that would take more of the map's width goes beneath it.
_WIDEST_BESIDE = 0.2
_MILLISECONDS_PER_DAY = 86_400_000


def add_legend(ax: Any, coloring: ByClass, title: str | None, always: bool, may_grow: bool) -> None:
    names, colors = list(map(shortened, coloring.column.names)), list(coloring.colors)
    if always and len(names) > _MOST_ENTRIES:
        raise ValueError(f"A legend has room for {_MOST_ENTRIES} classes, not {len(names)}.")
    if len(names) > MOST_CLASSES_IN_LEGEND and not always:
        return
    if (coloring.column.of_point < 0).any():
        names, colors = [*names, "missing"], [*colors, MISSING]
    if not names:
        return
    figure, size = ax.figure, 9 if len(names) <= 12 else 7.5
    room = figure.bbox if may_grow else ax.bbox
    legend = _legend(ax, names, colors, title, size, loc="center left", bbox_to_anchor=(1, 0.5))
    box = legend.get_window_extent()
    is_beneath = box.width > _WIDEST_BESIDE * room.width or box.height > room.height
    if is_beneath:
        most = int(np.clip(room.width // box.width, 1, len(names)))
        columns = math.ceil(len(names) / math.ceil(len(names) / most))
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": columns}
        box = _legend(ax, names, colors, title, size, **place).get_window_extent()
    if may_grow:
        extra = (0, box.height) if is_beneath else (box.width, 0)
        figure.set_size_inches(figure.get_size_inches() + np.array(extra) / figure.dpi)


def _legend(
    ax: Any, names: list[str], colors: list[Any], title: str | None, size: float, **place: Any
) -> Any:
    from matplotlib.lines import Line2D

    dot: dict[str, Any] = {"marker": "o", "markersize": 0.7 * size, "markeredgewidth": 0}
    legend = ax.legend(
        [Line2D([], [], linestyle="", color=color, **dot) for color in colors],
        [""] * len(names),
        frameon=False,
        fontsize=size,
        handlelength=0.8,
        handletextpad=0.5,
        columnspacing=0.8,
        labelspacing=0.4,
        borderaxespad=0.2,
        alignment="left",
        **place,
    )
    # Set afterwards, since Matplotlib skips a name with a leading underscore.
    style = text_style([*names, title or ""])
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **style)
    if title:
        legend.set_title(shortened(title))
        legend.get_title().set(fontsize=size, color="0.35", **style)
    return legend


def add_color_bar(ax: Any, coloring: ByValue, title: str | None) -> None:
    from matplotlib import dates
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    limits = np.array(coloring.column.range)
    years = 1970 + limits / _MILLISECONDS_PER_DAY / 365.2425
    # Matplotlib's dates end with the years 1 and 9999.
    has_dates = coloring.column.is_time and years[0] > 2 and years[1] < 9998
    if coloring.column.is_time and not has_dates:
        limits = years
    if has_dates:
        limits = limits / _MILLISECONDS_PER_DAY + dates.date2num(np.datetime64("1970-01-01"))  # type: ignore[no-untyped-call]
    shades = ScalarMappable(Normalize(*limits), coloring.shades)
    bar = ax.figure.colorbar(shades, ax=ax, shrink=0.45, fraction=0.04, aspect=22, pad=0.015)
    bar.outline.set_visible(False)
    bar.ax.tick_params(labelsize=8, length=2, color="0.5")
    if has_dates:
        bar.locator = dates.AutoDateLocator()  # type: ignore[no-untyped-call]
        bar.formatter = dates.ConciseDateFormatter(bar.locator)  # type: ignore[no-untyped-call]
    if title:
        bar.set_label(shortened(title), fontsize=9, **text_style([title]))
