"""Draws the Poincaré disc."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nembed._report.plotting import picture
from nembed._report.plotting.columns import MOST_CLASSES_IN_LEGEND
from nembed._report.plotting.fonts import shortened, text_style
from nembed._report.plotting.palette import default_colors
from nembed._utils.files import PathLike
from nembed.hyperbolic._retrieval import checked_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RINGS = (1, 2, 3)


def plot_disc(
    Z: Any,
    labels: Any,
    prototypes: Any,
    *,
    classes: Sequence[Hashable] | None = None,
    ax: "Axes | None" = None,
    title: str | None = None,
    path: PathLike | None = None,
) -> "Axes":
    """Points in the disc, coloured by label, with the prototypes on its rim.

    Rings mark the confidences 1, 2 and 3, and a cross marks a point whose nearest prototype is not
    its label's. `classes` names the prototypes' rows. The rest is as in `nembed.plot`.
    """
    from matplotlib.patches import Circle

    Z, points, names, numbers = checked_points(Z, labels, prototypes, classes)
    if Z.shape[1] != 2 or np.linalg.norm(Z, axis=1).max() > 1 + 1e-6:
        raise ValueError("The disc takes points of 2 dimensions and of length up to 1.")
    ax = picture.new_axes(2, on_screen=path is None) if ax is None else ax
    colors = default_colors(np.arange(len(points)))
    ax.add_patch(Circle((0, 0), 1, fill=False, linewidth=1))
    for ring in _RINGS:
        radius = np.tanh(ring / 2)
        ax.add_patch(Circle((0, 0), radius, fill=False, linewidth=0.5, color="grey", linestyle=":"))
        ax.text(0, radius, f"{ring}", color="grey", ha="center", va="top", fontsize=8)
    is_right = (Z @ points.T).argmax(axis=1) == numbers
    area = float(np.clip(500 / len(Z) ** 0.5, 1, 30))
    scatter: Any = ax.scatter
    scatter(*Z[is_right].T, area, colors[numbers[is_right]], linewidths=0, rasterized=True)
    scatter(*Z[~is_right].T, 3 * area, colors[numbers[~is_right]], marker="x", linewidths=0.7)
    scatter(*(1.04 * points.T), 110, colors, marker="*", edgecolors="black", linewidths=0.5)
    for name, (x, y) in zip(names, 1.13 * points, strict=True):
        if len(names) <= MOST_CLASSES_IN_LEGEND:
            text = shortened(str(name))
            # Along the rim, so that a long name covers neither its star nor any point.
            angle = np.degrees(np.arctan2(y, x)) % 180 - 90
            ax.text(x, y, text, ha="center", va="center", rotation=angle, **text_style([text]))
    ax.set(xlim=(-1.2, 1.2), ylim=(-1.2, 1.2), aspect="equal")
    picture.finish(ax, title, path)
    return ax
