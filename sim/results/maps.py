"""Maps of a quantity over the streets. Their size does not grow with the positions."""

import math

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import shapely
from numpy.typing import ArrayLike, NDArray

from scenarios.world import World
from sim.results.geojson import stretches
from sim.results.page import INK, MUTED, ORANGE, cell_text, figure, plain
from sim.results.scores import Floats, errors_by, errors_m, quantile

MAX_CELLS = 1500
MAX_CORNERS = 40_000  # of the buildings on one map
# From good to bad, and readable without telling red from green.
SCALE = ("#1d4e9e", "#2a9bb5", "#8fcb9b", "#f5c542", "#ee7423", "#b3123c")


def outlines(world: World) -> NDArray[np.object_]:
    """The footprints as they are drawn: to 0.2 m, with courtyards wound the other way."""
    return shapely.orient_polygons(shapely.simplify(np.array(world.footprints, object), 0.2))


def error_range_m(tracks: pd.DataFrame) -> tuple[float, float]:
    """The ends of the colour scale: 1 cm to 3 m, or ten times that for a median of metres."""
    error_m = errors_m(tracks)
    return (0.1, 30.0) if quantile(error_m[np.isfinite(error_m)], 0.5) > 0.6 else (0.01, 3.0)


def street_errors(tracks: pd.DataFrame) -> pd.DataFrame:
    """`positions`, `p50_m` and `p95_m` of each named street, the worst median first."""
    named = tracks[tracks["street"] != ""]
    return errors_by(named, named["street"]).sort_values(["p50_m", "p95_m"], ascending=False)


def middles(tracks: pd.DataFrame) -> pd.DataFrame:
    """For each street, `x_m` and `y_m` of the position nearest to the mean of all on it."""
    points_m, street = tracks[["x_m", "y_m"]], tracks["street"]
    apart_m2 = ((points_m - points_m.groupby(street).transform("mean")) ** 2).sum(axis=1)
    return points_m.iloc[np.argsort(apart_m2)].groupby(street).first()


def error_by_street(world: World, tracks: pd.DataFrame) -> go.Figure:
    """Each street in the colour of its median error. A place with no street name has its own."""
    cells, cell, _ = _cells(tracks[["x_m", "y_m"]].to_numpy(float))
    street = tracks["street"].groupby(cell).first()
    own_m = pd.Series(errors_m(tracks)).groupby(cell).agg(quantile, 0.5)
    error_m = street.map(street_errors(tracks)["p50_m"]).fillna(own_m)
    labels = [f"{plain(n)} {cell_text(m)} m" for n, m in zip(street, error_m, strict=True)]
    plot = base_map("Median error, street by street", world, cells)
    return _dots(plot, cells, error_m, labels, "m", error_range_m(tracks))


def survey_density(world: World) -> go.Figure:
    """How many survey positions lie in each square. Few have the colour of doubt."""
    cells, cell, side_m = _cells(world.survey.position_m[:, :2])
    counts = np.bincount(cell)
    plot = base_map(f"Survey positions in each {side_m:g} m square", world, cells)
    _dots(plot, cells, counts, [f"{each:,} positions" for each in counts], "", _usual(counts))
    return plot.update_traces(marker_reversescale=True, selector={"name": "values"})


def epistemic(world: World, points_m: Floats, sigma_m: Floats) -> go.Figure:
    """The median epistemic sigma in each square, from [point, east north] and [point] or NaN."""
    known = np.isfinite(sigma_m)
    cells, cell, _ = _cells(points_m[known])
    median_m = pd.Series(sigma_m[known]).groupby(cell).median().to_numpy()
    plot = base_map("Epistemic uncertainty (sigma)", world, cells)
    labels = [f"{cell_text(each)} m" for each in median_m]
    return _dots(plot, cells, median_m, labels, "m", _usual(median_m))


def add_ranks(plot: go.Figure, places: pd.DataFrame) -> go.Figure:
    """Number the places, which have `x_m` and `y_m`, in their order."""
    return plot.add_scatter(
        x=places["x_m"].tolist(),
        y=places["y_m"].tolist(),
        text=[str(rank + 1) for rank in range(len(places))],
        mode="markers+text",
        marker={"size": 18, "color": "rgba(255,255,255,0.85)", "line": {"width": 1, "color": INK}},
        textfont_size=10,
        hoverinfo="skip",
    )


def track_lines(tracks: pd.DataFrame) -> go.Figure:
    """Every true and every estimated track."""
    plot = figure("Tracks", "East (m)", "North (m)", yaxis_scaleanchor="x", height=600)
    kinds = [("True", ["x_m", "y_m"], MUTED, 3), ("Estimated", ["est_x_m", "est_y_m"], ORANGE, 1)]
    for name, columns, colour, width in kinds:
        x, y = _joined([each.points for each in stretches(tracks, columns)])
        plot.add_scatter(x=x, y=y, name=name, mode="lines", line={"color": colour, "width": width})
    return plot


def base_map(title: str, world: World, points_m: Floats) -> go.Figure:
    """The buildings and the sites, framed around the drives and [point, east north]."""
    drives = (world.campaign, world.calibration, world.test)
    shown_m = np.vstack([points_m, *(each.position_m[:, :2] for each in drives)])
    low_m, high_m = shown_m.min(0) - 30, shown_m.max(0) + 30
    axis = {"showgrid": False, "constrain": "domain", "ticksuffix": " m", "tickfont_color": MUTED}
    plot = figure(
        title,
        height=560,
        showlegend=False,
        margin={"t": 36, "b": 30, "l": 70, "r": 90},
        xaxis={**axis, "range": [low_m[0], high_m[0]]},
        yaxis={**axis, "range": [low_m[1], high_m[1]], "scaleanchor": "x"},
    )
    shapes = outlines(world)
    shapes = shapes[shapely.intersects(shapes, shapely.box(*low_m, *high_m))]
    shapes = shapes[np.argsort(-shapely.area(shapes))]
    shapes = shapes[np.cumsum(shapely.get_num_coordinates(shapes)) <= MAX_CORNERS]
    corners_m, ring = shapely.get_coordinates(shapely.get_rings(shapes), return_index=True)
    x, y = _joined(np.split(corners_m, np.flatnonzero(np.diff(ring)) + 1))
    plot.add_scatter(x=x, y=y, mode="none", fill="toself", fillcolor="#e7ebf0", hoverinfo="skip")
    return plot.add_scatter(
        x=world.sites.position_m[:, 0],
        y=world.sites.position_m[:, 1],
        text=[plain(name) for name in world.sites.names],
        mode="markers",
        marker={"symbol": "triangle-up", "size": 9, "color": INK},
        hoverinfo="text",
    )


def _joined(lines: list[Floats]) -> NDArray[np.float32]:
    """[east north, point] of many lines as one trace, with a gap after each."""
    gap = np.full((1, 2), np.nan)
    parts = [part for line in lines for part in (line, gap)]
    return np.vstack([gap, *parts]).T.astype(np.float32)


def _cells(points_m: Floats) -> tuple[Floats, NDArray[np.int64], float]:
    """Gather points in squares: each square's mean point, each point's square, and their side."""
    side_m = 8.0
    while True:
        east, north = np.floor(points_m / side_m).T
        cell, squares = pd.factorize(east * 2**24 + north)
        if len(squares) <= MAX_CELLS:
            return pd.DataFrame(points_m).groupby(cell).mean().to_numpy(float), cell, side_m
        side_m = round(side_m * 1.25)


def _usual(values: ArrayLike) -> tuple[float, float]:
    """A range of colours that a few outliers do not stretch."""
    low = float(np.fmax(quantile(values, 0.02), 1e-4))
    return low, float(np.fmax(quantile(values, 0.98), 3.5 * low))


def _dots(
    plot: go.Figure,
    cells_m: Floats,
    values: ArrayLike,
    labels: list[str],
    unit: str,
    limits: tuple[float, float],
) -> go.Figure:
    """Add a dot for each cell, coloured on a logarithmic scale, the highest on top."""
    shade = np.log10(np.clip(np.asarray(values, float), *limits))
    order = np.argsort(shade)
    ticks = [step * 10.0**power for power in range(-4, 6) for step in (1, 2, 5)]
    bar = {
        "tickvals": np.log10(ticks).tolist(),
        "ticktext": [f"{tick:g} {unit}" for tick in ticks],
        "thickness": 10,
        "len": 0.6,
        "outlinewidth": 0,
    }
    return plot.add_scatter(
        x=cells_m[order, 0].astype(np.float32),
        y=cells_m[order, 1].astype(np.float32),
        text=[labels[each] for each in order],
        name="values",
        mode="markers",
        hoverinfo="text",
        marker={
            "size": 6,
            "color": shade[order].astype(np.float32),
            "colorscale": SCALE,
            "cmin": math.log10(limits[0]),
            "cmax": math.log10(limits[1]),
            "colorbar": bar,
        },
    )
