"""What `plot` returns for a page: a Plotly figure of the points, to restyle or to embed."""

import html
from functools import partial
from typing import Any

import numpy as np
import plotly.graph_objects as plotly

from nembed._report.plotting.coloring import ByClass, Coloring
from nembed._report.plotting.columns import MOST_CLASSES_IN_LEGEND
from nembed._report.plotting.palette import MISSING, MOST_COLORS, as_hex
from nembed._report.plotting.scene import Scene
from nembed._utils.types import Array

# Plotly reads a few tags in any text, and knows only these three escapes for sure.
_as_text = partial(html.escape, quote=False)
_MOST_SOLID_DOTS = 200_000


class PageFigure(plotly.Figure):
    """A notebook shows it as the page. Its ``show()`` and ``write_html()`` stay Plotly's."""

    _page: str

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="Map" srcdoc="{html.escape(self._page)}" '
            'sandbox="allow-scripts allow-downloads" '
            'style="width: 100%; height: 640px; border: 1px solid #ddd"></iframe>'
        )

    def _repr_mimebundle_(self, *_: Any, **__: Any) -> dict[str, str]:
        return {"text/html": self._repr_html_(), "text/plain": "<a map to explore>"}

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(self._repr_mimebundle_(), raw=True)

    def __reduce__(self) -> Any:
        return plotly.Figure, super().__reduce__()[1]


def plotly_figure(scene: Scene, ids: str | None, page: str) -> PageFigure:
    Z, solid = scene.Z, scene.Z.shape[1] == 3
    size = scene.size or float(np.clip(500 / (len(Z) + 1) ** 0.5, 1.5, 9)) / (2 if solid else 1)
    # Classes are drawn in turn, so in a crowd, solid strays of the last would cover the rest.
    opacity = float(np.clip(_MOST_SOLID_DOTS / (len(Z) + 1), 0.3, 1))
    identity = "row %{customdata}" if ids is None else "%{text}"
    texts = None if ids is None else _texts(scene.table[ids].tolist())
    figure, places = PageFigure(), _compact(Z)
    figure._page = page
    for rows, marker, detail, more in _traces(len(Z), scene.coloring):
        axes = dict(zip("xyz", places[rows].T, strict=False))
        figure.add_trace(
            (plotly.Scatter3d if solid else plotly.Scattergl)(
                mode="markers",
                marker={"size": size, "opacity": opacity, **marker},
                customdata=rows.astype(np.int32),
                text=None if texts is None else texts[rows],
                hovertemplate=f"{identity}{detail}<extra></extra>",
                **axes,
                **more,
            )
        )
    hidden = {"visible": False}
    figure.update_layout(
        template="simple_white",
        title=None if scene.title is None else _as_text(scene.title),
        showlegend=any(trace.name for trace in figure.data),
        legend={"itemsizing": "constant"},
        margin={"l": 10, "r": 10, "b": 10, "t": 50},
        xaxis=hidden,
        yaxis={**hidden, "scaleanchor": "x"},
        scene={"xaxis": hidden, "yaxis": hidden, "zaxis": hidden, "aspectmode": "data"},
    )
    return figure


def _compact(Z: Array) -> Array:
    """As float32, unless that would move points that lie far from the origin."""
    with np.errstate(over="ignore"):
        single = Z.astype(np.float32)
        is_close = not len(Z) or np.abs(single - Z).max() <= 1e-5 * np.ptp(Z, axis=0).max()
    return single if is_close else Z


def _dates(milliseconds: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.datetime_as_string(milliseconds.astype("M8[ms]"), "auto")


def _texts(cells: list[Any]) -> Array:
    return np.array([_as_text(str(cell)) for cell in cells], object)


def _traces(size: int, coloring: Coloring | None) -> list[tuple[Array, Any, str, Any]]:
    """For each: its rows, its marker, what else hovering shows, and further keywords."""
    every = np.arange(size)
    if coloring is None or size == 0:
        return [(every, {}, "", {})]
    of_point = coloring.column.of_point
    if not isinstance(coloring, ByClass):
        scale = as_hex(coloring.shades(np.linspace(0, 1, 16))[:, :3])
        marker = {"color": of_point, "colorscale": scale, "showscale": True}
        if not coloring.column.is_time:
            return [(every, marker, "<br>%{marker.color}", {})]
        ends = np.array(coloring.column.range)
        marker["colorbar"] = {"tickvals": ends, "ticktext": _dates(ends)}
        return [(every, marker, "<br>%{hovertext}", {"hovertext": _dates(of_point)})]
    names = _texts([*coloring.column.names, "missing"])
    shades = as_hex(np.vstack([coloring.colors[:MOST_COLORS], MISSING]))
    if len(names) - 1 > MOST_CLASSES_IN_LEGEND:
        places = np.where(of_point < 0, len(shades) - 1, of_point % MOST_COLORS)
        marker = {"color": places, "colorscale": shades, "cmin": 0, "cmax": len(shades) - 1}
        return [(every, marker, "<br>%{hovertext}", {"hovertext": names[of_point]})]
    return [
        (every[of_point == n], {"color": shades[n]}, "<br>%{fullData.name}", {"name": names[n]})
        for n in np.unique(of_point)
    ]
