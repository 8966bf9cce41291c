"""Draws a map."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nembed._files import PathLike, atomic_write
from nembed._quality import class_numbers
from nembed._types import Array
from nembed._validation import as_matrix, require_finite

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CLASSES_IN_LEGEND = 40
_DOTS_PER_INCH = 150


def plot(
    Z: Any,
    labels: Any = None,
    *,
    ax: "Axes | None" = None,
    title: str | None = None,
    path: PathLike | None = None,
) -> "Axes":
    """Draws a map of 1, 2 or 3 dimensions, with dots sized for the number of points.

    Parameters
    ----------
    Z : array of shape (n_points, n_components)
    labels : array of shape (n_points,), optional
        Classes get a legend; numbers that are fractional or many get a colour bar.
    ax : matplotlib Axes, optional
        By default a new figure's.
    title : str, optional
    path : file name, optional
        Saves the picture there, in the format of its ending, and needs no display.

    Returns
    -------
    matplotlib Axes
    """
    Z = as_matrix(Z, "Z")
    require_finite(Z, "Z")
    if Z.shape[1] > 3:
        raise ValueError(
            f"Z has {Z.shape[1]} columns, but a picture has room for 3. Pass Z[:, :2]."
        )
    if ax is None:
        ax = _new_axes(Z.shape[1], on_screen=path is None)
    rng = np.random.default_rng(0)
    if Z.shape[1] == 1:
        Z = np.column_stack([Z, rng.uniform(0, 0.2, len(Z)) * (np.ptp(Z) if len(Z) else 0)])
    # Shuffled, so that no class hides another by being drawn last.
    order = rng.permutation(len(Z))
    style: dict[str, Any] = {
        "s": float(np.clip(min(4e4 / (len(Z) + 1), 300 / (len(Z) + 1) ** 0.5), 0.1, 30)),
        "linewidths": 0,
        "rasterized": len(Z) > 10_000,
    }
    if labels is None:
        ax.scatter(*Z[order].T, **style)
    else:
        _scatter_labelled(ax, Z, labels, order, style)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
    if title is not None:
        ax.set_title(title, parse_math=False)
    if path is not None:
        with atomic_write(path) as file:
            figure: Any = ax.get_figure()
            figure.savefig(file, format=picture_format(path), dpi=_DOTS_PER_INCH)
    return ax


def picture_format(path: PathLike) -> str:
    ending = Path(path).suffix.lower().lstrip(".")
    if ending not in ("png", "jpg", "jpeg", "pdf", "svg", "webp", "tif", "tiff"):
        raise ValueError(
            f"Cannot draw into {path}: end its name in .png, .jpg, .pdf, .svg, .webp or .tif."
        )
    return ending


def _new_axes(dimension: int, on_screen: bool) -> "Axes":
    # Matplotlib takes longer to import than many a fit takes to run.
    if on_screen:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=(7.5, 7), layout="constrained")
    else:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7.5, 7), layout="constrained")
    return figure.add_subplot(projection="3d" if dimension == 3 else None)


def _scatter_labelled(
    ax: "Axes", Z: Array, labels: Any, order: Array, style: dict[str, Any]
) -> None:
    from matplotlib import colormaps
    from matplotlib.lines import Line2D

    scatter: Any = partial(ax.scatter, *Z[order].T, **style)
    names, classes = class_numbers(labels, len(Z))
    many = len(names) > _MOST_CLASSES_IN_LEGEND
    if names.dtype.kind in "iuf" and (many or np.any(names[np.isfinite(names)] % 1 != 0)):
        shades = colormaps["viridis"].with_extremes(bad="lightgrey")
        dots = scatter(c=names[classes[order]], cmap=shades, plotnonfinite=True)
        ax.figure.colorbar(dots, ax=ax, shrink=0.6)
        return
    tables = ["tab10"] if len(names) <= 10 else ["tab20", "tab20b"]
    palette = np.vstack([colormaps[name](np.arange(colormaps[name].N)) for name in tables])
    scatter(c=palette[classes[order] % len(palette)])
    if len(names) and not many:
        keys = [
            Line2D([], [], marker="o", linestyle="", color=color) for color in palette[: len(names)]
        ]
        legend = ax.legend(
            keys,
            [""] * len(names),
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
            ncols=1 + len(names) // 26,
        )
        # Set afterwards, since Matplotlib reads $…$ as a formula and skips a leading underscore.
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=f"{name:g}" if names.dtype.kind == "f" else str(name), parse_math=False)
