"""A map as a picture, drawn by Matplotlib, which is imported late: that takes as long as a fit."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nembed._report.plotting.colors import Classes
from nembed._utils.files import PathLike, atomic_write, require_writable
from nembed._utils.types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMATS = ("png", "jpg", "jpeg", "pdf", "svg", "webp", "tif", "tiff", "html", "htm")
_DOTS_PER_INCH = 150
_LONGEST_NAME = 40
# Of a dot of one pixel, in square points. Smaller ones vanish, so more points get fainter instead.
_LEAST_AREA = 0.3


def new_axes(dimension: int, on_screen: bool) -> "Axes":
    if on_screen:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=(7.5, 7), layout="constrained")
    else:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7.5, 7), layout="constrained")
    return figure.add_subplot(projection="3d" if dimension == 3 else None)


def draw(ax: Any, Z: Array, colors: Classes | Array | None) -> None:
    from matplotlib import colormaps

    # Shuffled, so that no class hides another by being drawn last.
    order = np.random.default_rng(0).permutation(len(Z))
    area = min(4e4 / (len(Z) + 1), 300 / (len(Z) + 1) ** 0.5, 30)
    scatter = partial(
        ax.scatter,
        *Z[order].T,
        s=max(area, _LEAST_AREA),
        alpha=min(1, max(area / _LEAST_AREA, 0.4)),
        linewidths=0,
        rasterized=len(Z) > 10_000,
        **({"depthshade": False} if Z.shape[1] == 3 else {}),
    )
    if colors is None:
        scatter()
    elif isinstance(colors, Classes):
        scatter(c=colors.colors[colors.of_point[order]])
        if colors.has_legend:
            _add_legend(ax, colors)
    else:
        shades = colormaps["viridis"].with_extremes(bad="lightgrey")
        dots = scatter(c=colors[order], cmap=shades, plotnonfinite=True)
        ax.figure.colorbar(dots, ax=ax, shrink=0.6).solids.set_alpha(1)
    if Z.shape[1] == 3:
        ax.set_box_aspect(np.maximum(np.ptp(Z, axis=0), 1e-9) if len(Z) else None, zoom=1.1)
        ax.set(xticklabels=[], yticklabels=[], zticklabels=[])
    else:
        ax.set_aspect("equal", adjustable="datalim")


def finish(ax: Any, title: str | None, path: PathLike | None) -> None:
    if ax.name != "3d":  # there, the walls show the depth
        ax.set_axis_off()
    if title is not None:
        ax.set_title(title, parse_math=False)
    if path is not None:
        with atomic_write(path) as file:
            ax.figure.savefig(file, format=picture_format(path), dpi=_DOTS_PER_INCH)


def picture_format(path: PathLike) -> str:
    """Also checks that the file can be written."""
    ending = Path(path).suffix.lower().lstrip(".")
    if ending not in _FORMATS:
        raise ValueError(
            f"Cannot draw into {path}: end its name in .png, .html, .jpg, .pdf, .svg or .tif."
        )
    require_writable(path)
    return ending


def _add_legend(ax: "Axes", classes: Classes) -> None:
    from matplotlib.lines import Line2D

    legend = ax.legend(
        [Line2D([], [], marker="o", linestyle="", color=color) for color in classes.colors],
        [""] * len(classes.names),
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        ncols=1 + len(classes.names) // 26,
    )
    # Set afterwards, since Matplotlib reads $…$ as a formula and skips a leading underscore.
    for text, name in zip(legend.get_texts(), classes.names, strict=True):
        short = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
        text.set(text=short, parse_math=False)
