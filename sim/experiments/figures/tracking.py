"""Figures 9 and 10: the paper's baselines and ours, tracking the same vehicles."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import NDArray

from sim.build.builder import Builder
from sim.experiments.figures.figure import OTHER_WORLD, Figure, Number
from sim.experiments.methods import METHODS, Trial
from sim.files.progress import note
from sim.files.scenario import Scenario
from sim.results import plots
from sim.results.comparison import compare_entries
from sim.results.page import MUTED, figure, plain
from sim.results.scores import errors_by, errors_m

PAPERS_POSITIONS = 2593
LIKE_PAPER = "bbk, the paper's conditions"
OTHERS = ("ekf", "ekf_range", "tcn", "knn", "gnss")
VEHICLES_SHOWN = 2  # as in the paper
PAPER_SAYS: dict[tuple[str, object], str] = {
    (LIKE_PAPER, 0): "under 1",
    **{("ekf", sites): "about 2 or more" for sites in (0, 1, 2)},
}


def papers_conditions(scenario: Scenario, surveyed: int) -> Scenario:
    """The paper's survey, power and tracker, for a scenario with that many survey positions."""
    return scenario.changed(
        {
            "traffic.survey_share": min(1.0, PAPERS_POSITIONS / surveyed),
            "training.snapshots": 36,
            "training.displaced_copies": 0,
            "radio.tx_power_dbm": 44.0,
            "fusion.motion": "random_walk",
            "fusion.rule": "product",
        }
    )


def figure_9(builder: Builder) -> Figure:
    """Each method's error over time, above the number of sites in line of sight."""
    tracks = compare_entries(_trials(builder), builder.scenario.seed).tracks
    first = tracks["bbk"]
    los_sites = first["los_sites"].to_numpy()
    numbers = [Number("Mean sites in line of sight", float(los_sites.mean()), "1.6 stations")]
    for name, table in tracks.items():
        for sites, median_m in errors_by(table, np.minimum(los_sites, 3))["p50_m"].items():
            quantity = f"{name}: median error with {sites}{'+' * (sites == 3)} in line of sight (m)"
            numbers.append(Number(quantity, median_m, PAPER_SAYS.get((name, sites), "")))
    drawn = [
        _over_time(vehicle, tracks, (first["vehicle"] == vehicle).to_numpy(), los_sites)
        for vehicle in first["vehicle"].unique()[:VEHICLES_SHOWN]
    ]
    text = f"The plots show the first vehicles, and the numbers count all. {OTHER_WORLD}"
    return Figure("Figure 9: error and line of sight over time", text, drawn, numbers)


def figure_10(builder: Builder) -> Figure:
    """The distribution of each method's error."""
    comparison = compare_entries(_trials(builder), builder.scenario.seed)
    table = comparison.table.set_index("method")
    numbers = []
    for name, row in table.iterrows():
        paper = ("0.46", "87") if name == LIKE_PAPER else ("", "")
        numbers.append(Number(f"{name}: median error (m)", row["p50_m"], paper[0]))
        numbers.append(Number(f"{name}: within 1 m (%)", 100 * row["under_1m"], paper[1]))
    ratio = table["p50_m"]["bbk"] / table["p50_m"][list(OTHERS)].min()
    return Figure(
        "Figure 10: distribution of the error",
        f"Only the row `{LIKE_PAPER}` compares with the paper. {OTHER_WORLD}",
        [comparison.plot()],
        [*numbers, Number("bbk's median over that of the best other method", ratio)],
        {"By method": comparison.table},
    )


@lru_cache(maxsize=1)
def _trials(builder: Builder) -> dict[str, Trial]:
    scenario = papers_conditions(builder.scenario, len(builder.world.campaign))
    like_paper = Builder(scenario, builder.pool, builder.cache)
    runs = {"bbk": builder, LIKE_PAPER: like_paper, **dict.fromkeys(OTHERS, builder)}
    trials = {}
    for name, each in runs.items():
        note(f"Method {name}")
        trials[name] = METHODS.get(name, METHODS["bbk"])(each)
    conditions = f"{len(like_paper.world.survey):,} survey positions of 36 snapshots, 44 dBm"
    trials[LIKE_PAPER] = replace(trials[LIKE_PAPER], note=conditions)
    return trials


def _over_time(
    vehicle: str,
    tracks: Mapping[str, pd.DataFrame],
    rows: NDArray[np.bool_],
    los_sites: NDArray[np.int64],
) -> go.Figure:
    plot = figure(f"Vehicle {plain(vehicle)}", "Time (s)", "Error (m)", height=520)
    time_s = tracks["bbk"]["time_s"][rows]
    for name, table in tracks.items():
        error_m = np.maximum(errors_m(table)[rows], plots.FINEST_M)
        plot.add_scatter(x=time_s, y=error_m, name=name, mode="lines", line_width=1.2)
    line = {"shape": "hv", "color": MUTED}
    plot.add_scatter(x=time_s, y=los_sites[rows], yaxis="y2", line=line, showlegend=False)
    return plot.update_layout(
        margin_t=90,
        xaxis_anchor="y2",
        yaxis={**plots.METRES, "domain": [0.3, 1]},
        yaxis2={"domain": [0, 0.22], "title": "In sight", "rangemode": "tozero", "dtick": 1},
    )
