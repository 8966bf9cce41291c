"""Draws a map."""

from typing import TYPE_CHECKING, Any

import numpy as np

from nembed._report.plotting import picture
from nembed._report.plotting.colors import coloring
from nembed._report.plotting.page import write_page
from nembed._utils.files import PathLike
from nembed._utils.validation import as_matrix, require_finite

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot(
    Z: Any,
    labels: Any = None,
    *,
    ax: "Axes | None" = None,
    title: str | None = None,
    path: PathLike | None = None,
    ids: Any = None,
) -> Any:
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
        Saves the picture there, in the format of its ending, and needs no display. ".html" gives
        one self-contained page with zoom and hover.
    ids : array of shape (n_points,), optional
        What the page shows for the point under the pointer; by default its row.

    Returns
    -------
    matplotlib Axes, or a Plotly figure for a page
    """
    Z = as_matrix(Z, "Z")
    require_finite(Z, "Z")
    if Z.shape[1] > 3:
        raise ValueError(
            f"Z has {Z.shape[1]} columns, but a picture has room for 3. Pass a map of it."
        )
    if Z.shape[1] == 1:
        heights = np.random.default_rng(0).uniform(0, 0.2, len(Z)) * (np.ptp(Z) if len(Z) else 0)
        Z = np.column_stack([Z, heights])
    colors = None if labels is None else coloring(labels, len(Z))
    if ids is not None and (ids := np.asarray(ids, object)).shape != (len(Z),):
        raise ValueError(f"ids needs one entry for each of {len(Z)} points, not shape {ids.shape}.")
    if path is not None and picture.picture_format(path).startswith("htm"):
        return write_page(path, Z, colors, ids, title)

    ax = picture.new_axes(Z.shape[1], on_screen=path is None) if ax is None else ax
    picture.draw(ax, Z, colors)
    picture.finish(ax, title, path)
    return ax
