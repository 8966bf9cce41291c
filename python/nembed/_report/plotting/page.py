"""A map as one web page that needs no network, drawn by Plotly."""

import html
from functools import partial
from typing import Any

import numpy as np

from nembed._report.plotting.colors import MOST_CLASSES_IN_LEGEND, Classes
from nembed._utils.files import PathLike, atomic_write
from nembed._utils.types import Array

# Plotly reads a few tags in any text, and knows only these three escapes for sure.
_as_text = partial(html.escape, quote=False)
_MOST_SOLID_DOTS = 200_000
# Plotly has no setting for it.
_SOLID_LEGEND = """document.head.insertAdjacentHTML(
    "beforeend", "<style>.legendpoints path { opacity: 1 !important }</style>")"""


def write_page(
    path: PathLike, Z: Array, colors: Classes | Array | None, ids: Array | None, title: str | None
) -> Any:
    import plotly.graph_objects as plotly

    solid = Z.shape[1] == 3
    size = float(np.clip(500 / (len(Z) + 1) ** 0.5, 1.5, 9)) / (2 if solid else 1)
    # Classes are drawn in turn, so in a crowd, solid strays of the last would cover the rest.
    opacity = float(np.clip(_MOST_SOLID_DOTS / (len(Z) + 1), 0.3, 1))
    identity = "row %{customdata}" if ids is None else "%{text}"
    figure = plotly.Figure()
    for rows, name, marker, detail in _traces(len(Z), colors):
        trace = {
            **dict(zip("xyz", Z[rows].astype(np.float32).T, strict=False)),
            "mode": "markers",
            "name": _as_text(name),
            "marker": {"size": size, "opacity": opacity, **marker},
            "customdata": rows.astype(np.int32),
            "text": None
            if ids is None
            else np.array([_as_text(str(each)) for each in ids[rows]], object),
            "hovertemplate": f"{identity}{detail}<extra></extra>",
        }
        if isinstance(colors, Classes) and not colors.has_legend:
            trace["hovertext"] = np.array(list(map(_as_text, colors.names)), object)[
                colors.of_point
            ]
        figure.add_trace((plotly.Scatter3d if solid else plotly.Scattergl)(trace))
    hidden = {"visible": False}
    figure.update_layout(
        template="simple_white",
        title=None if title is None else _as_text(title),
        showlegend=isinstance(colors, Classes) and colors.has_legend,
        legend={"itemsizing": "constant"},
        margin={"l": 10, "r": 10, "b": 10, "t": 50},
        xaxis=hidden,
        yaxis={**hidden, "scaleanchor": "x"},
        scene={"xaxis": hidden, "yaxis": hidden, "zaxis": hidden, "aspectmode": "data"},
    )
    options = {"scrollZoom": True, "displaylogo": False}
    page = figure.to_html(
        config=options, include_plotlyjs=True, div_id="map", post_script=_SOLID_LEGEND
    )
    with atomic_write(path) as file:
        file.write(page.encode())
    return figure


def _traces(size: int, colors: Classes | Array | None) -> list[tuple[Array, str, Any, str]]:
    """For each: its rows, its name, its marker, and what else hovering shows."""
    from matplotlib.colors import to_hex

    every = np.arange(size)
    if colors is None:
        return [(every, "", {}, "")]
    if not isinstance(colors, Classes):
        marker = {"color": colors.astype(float), "colorscale": "Viridis", "showscale": True}
        return [(every, "", marker, "<br>%{marker.color}")]
    shades = [to_hex(color) for color in colors.colors[:MOST_CLASSES_IN_LEGEND]]
    if not colors.has_legend:
        marker = {
            "color": colors.of_point % MOST_CLASSES_IN_LEGEND,
            "colorscale": shades or None,
            "cmin": 0,
            "cmax": MOST_CLASSES_IN_LEGEND - 1,
        }
        return [(every, "", marker, "<br>%{hovertext}")]
    return [
        (every[colors.of_point == number], name, {"color": shade}, "<br>%{fullData.name}")
        for number, (name, shade) in enumerate(zip(colors.names, shades, strict=True))
    ]
