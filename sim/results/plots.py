"""Plots of error, latency and calibration. Their size does not grow with the positions."""

import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from sim.results.page import BLUE, COLOURS, GREEN, MUTED, ORANGE, figure, plain
from sim.results.scores import (
    MOVING_MPS,
    Misses,
    by_hearing_sites,
    errors_by,
    errors_m,
    misses,
    quantile,
)
from sim.results.summary import PAPER_BUDGET_MS

MAX_POINTS = 2000
FINEST_M = 1e-3  # a logarithmic axis needs a floor
GUIDE = {"color": MUTED, "dash": "dot", "width": 1}
METRES = {"type": "log", "dtick": 1, "tickformat": "~g"}
SHARE = {"range": [0, 1.01], "tickformat": ".0%"}


def error_cdf(tracks: Mapping[str, pd.DataFrame]) -> go.Figure:
    """A curve for each named table. One with empty estimates ends below 100%."""
    plot = figure("Distribution of the error", "Error (m)", "Share of positions")
    for (name, table), colour in zip(tracks.items(), itertools.cycle(COLOURS)):
        error_m = np.sort(errors_m(table))
        ranks = _spread(int(np.isfinite(error_m).sum()))
        plot.add_scatter(
            x=np.maximum(error_m[ranks], FINEST_M).astype(np.float32),
            y=((ranks + 1) / max(len(table), 1)).astype(np.float32),
            name=plain(name),
            mode="lines" if len(ranks) > 1 else "markers",
            line={"shape": "hv", "color": colour},
            hovertemplate="%{y:.1%} within %{x:.3g} m",
        )
    return plot.update_layout(xaxis=METRES, yaxis=SHARE, showlegend=True)


def parts_of(tracks: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The whole of a run, and the parts of it that are scored by themselves too."""
    return {
        "All positions": tracks,
        "Moving": tracks[tracks["speed_mps"] >= MOVING_MPS],
        "2 or more sites hear": tracks[tracks["sites"] >= 2],
    }


def calibration(parts: Mapping[str, Misses]) -> go.Figure:
    """How often each ellipse holds the truth. Below the diagonal is overconfident."""
    plot = figure("Calibration", "The ellipse's stated level", "Truth inside it")
    levels = [*np.arange(0, 20) / 20, 0.99]
    for name, part in parts.items():
        if np.isfinite(part.error_m).any():
            held = [part.coverage(level) for level in levels]
            plot.add_scatter(x=levels, y=held, name=plain(name), mode="lines")
    plot.add_scatter(x=[0, 1], y=[0, 1], name="Honest", mode="lines", line=GUIDE)
    return plot.update_layout(xaxis=SHARE, yaxis=SHARE)


def calibration_by_sites(tracks: pd.DataFrame) -> go.Figure:
    """The calibration of one run, and of its parts by the number of sites that heard."""
    parts = {
        f"{sites} site{'' if sites == '1' else 's'}": part
        for sites, part in by_hearing_sites(tracks).items()
    }
    plot = calibration({"All": misses(tracks), **parts}).update_traces(line_width=1.3)
    return plot.update_traces(line_width=3, selector={"name": "All"})


def over_time(tracks: pd.DataFrame) -> go.Figure:
    """The error of all vehicles, over the mean number of sites that see one directly."""
    times_s, step = np.unique(tracks["time_s"].to_numpy(), return_inverse=True)
    stride = len(times_s) // 300 + 1
    start_s = times_s[step // stride * stride]
    error = errors_by(tracks, start_s).clip(lower=FINEST_M)
    los_sites = tracks["los_sites"].groupby(start_s).mean()
    plot = figure("Error and line of sight over time", "Time (s)", "Error (m)")
    plot.add_scatter(x=error.index, y=error["p50_m"], name="Median", line_color=BLUE)
    plot.add_scatter(x=error.index, y=error["p95_m"], name="95th percentile", line_color=ORANGE)
    plot.add_scatter(
        x=los_sites.index, y=los_sites, name="Line of sight", yaxis="y2", line_color=GREEN
    )
    plot.update_traces(mode="lines" if len(error) > 1 else "markers", line_width=1.3)
    unknown_s = error.index[np.isinf(error["p95_m"])]
    if len(unknown_s):
        top_m = 1.5 * error[["p50_m", "p95_m"]].replace(np.inf, 1).to_numpy().max()
        marker = {"symbol": "x-thin", "size": 5, "line": {"width": 1, "color": ORANGE}}
        heights_m = np.full(len(unknown_s), top_m)
        plot.add_scatter(
            x=unknown_s, y=heights_m, name="No estimate", mode="markers", marker=marker
        )
    return plot.update_layout(
        xaxis_anchor="y2",
        yaxis={**METRES, "domain": [0.36, 1]},
        yaxis2={"domain": [0, 0.28], "title": "Sites", "rangemode": "tozero"},
    )


def latency(tracks: pd.DataFrame, backhaul_ms: float) -> go.Figure:
    """A round's measured latency against the stations that detected the vehicle."""
    grouped = tracks.dropna(subset="latency_ms").groupby("stations")["latency_ms"]
    plot = figure("Latency against detecting stations", "Detecting stations", "Latency (ms)")
    for name, level in [("Median", 0.5), ("99th percentile", 0.99)]:
        latency_ms = grouped.agg(quantile, level)
        plot.add_scatter(
            x=latency_ms.index,
            y=latency_ms,
            customdata=grouped.size(),
            name=name,
            mode="lines+markers",
            hovertemplate="%{y:.3g} ms, of %{customdata} positions",
        )
    plot.add_scatter(
        x=[0, max(tracks["stations"], default=1)],
        y=[PAPER_BUDGET_MS - backhaul_ms] * 2,
        name="The paper's budget, less the backhaul delay",
        mode="lines",
        line=GUIDE,
    )
    return plot.update_layout(yaxis_rangemode="tozero")


def detecting_stations(tracks: pd.DataFrame) -> go.Figure:
    """How often each number of stations detected a vehicle."""
    shares = tracks["stations"].value_counts(normalize=True).sort_index()
    plot = figure("Stations that detect a vehicle", "Detecting stations", "Share of positions")
    plot.add_bar(x=shares.index, y=shares, hovertemplate="%{x}: %{y:.1%}<extra></extra>")
    return plot.update_layout(yaxis_tickformat=".0%")


def protection(tracks: pd.DataFrame) -> go.Figure:
    """Each error against the radius that was promised for it."""
    estimated = tracks.dropna(subset="est_x_m")
    points_m = np.column_stack([estimated["protection_m"], errors_m(estimated)])
    beyond = points_m[:, 1] > points_m[:, 0]
    points_m = np.maximum(points_m, FINEST_M).astype(np.float32)
    # Both groups are thinned alike, so that the picture keeps their proportion.
    drawn = np.isin(np.arange(len(points_m)), _spread(len(points_m)))
    thinned = "" if drawn.all() else f" ({drawn.sum():,} drawn)"
    plot = figure(f"Error against protection radius{thinned}", "Protection radius (m)", "Error (m)")
    for name, rows, colour in [("Within", ~beyond, BLUE), ("Beyond", beyond, ORANGE)]:
        x, y = points_m[rows & drawn].T
        marker = {"size": 4, "opacity": 0.5, "color": colour}
        plot.add_scatter(x=x, y=y, name=f"{name}: {rows.sum():,}", mode="markers", marker=marker)
    ends_m = [points_m[:, 0].min(), points_m[:, 0].max()] if len(points_m) else []
    plot.add_scatter(x=ends_m, y=ends_m, name="Error = radius", mode="lines", line=GUIDE)
    return plot.update_layout(xaxis=METRES, yaxis=METRES)


def _spread(length: int) -> np.typing.NDArray[np.int64]:
    """At most MAX_POINTS indices, evenly from the first to the last."""
    return np.linspace(0, length - 1, min(length, MAX_POINTS)).round().astype(np.int64)
