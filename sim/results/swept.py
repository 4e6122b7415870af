"""A sweep's table, plots and report."""

import dataclasses
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from sim.results.folder import csv_bytes, write_files
from sim.results.page import COLOURS, Section, figure, plain, render_page, table_text
from sim.results.plots import GUIDE, METRES
from sim.results.results import REPORT, whereabouts
from sim.results.summary import Summary
from sim.results.words import count, readable, terminal_text

TABLE = "sweep.csv"
FILES = (TABLE, REPORT)
SHOWN = ["p50_m", "p95_m", "under_1m", "availability", "coverage_50", "coverage_95"]


@dataclass(frozen=True, repr=False, eq=False)
class Swept:
    """A sweep. Printed, it is the table that the command shows."""

    keys: tuple[str, ...]  # the settings that vary, which are the table's first columns
    table: pd.DataFrame  # as `sweep.csv`: a row for each run
    folder: Path | None = None

    def plot(self) -> go.Figure:
        """The median and the 95th percentile of the error, against the first setting."""
        plot = self._lines("Error", {"p50_m": "Median", "p95_m": "95th pct."})
        return plot.update_layout(yaxis={**METRES, "dtick": None, "title": "Error (m)"})

    def plot_coverage(self) -> go.Figure:
        """How often the 95% ellipse holds the truth, and how often the error is under 1 m."""
        names = {"coverage_95": "In 95% ellipse", "under_1m": "Within 1 m"}
        plot = self._lines("Coverage, and positions within 1 m", names)
        plot.add_hline(y=0.95, line=GUIDE, opacity=1)
        return plot.update_layout(yaxis_tickformat=".1~%")

    def readable(self) -> pd.DataFrame:
        """The main columns, as people read them."""
        settings = self.table[list(self.keys)].astype(str)  # a setting keeps all of its digits
        return settings.join(readable(self.table[SHOWN]))

    def __repr__(self) -> str:
        return terminal_text([table_text(self.readable()), *whereabouts(self.folder)])

    def _lines(self, title: str, names: Mapping[str, str]) -> go.Figure:
        """Seeds are repeats: a line joins their means, and a bar spans their range."""
        across, *others = [key for key in self.keys if not key.endswith("seed")] or self.keys
        numeric = self.table[across].dtype.kind in "iuf"
        plot = figure(title, across, xaxis_type="linear" if numeric else "category")
        if numeric and self.table[across].nunique() <= 12:
            plot.update_xaxes(tickvals=self.table[across].unique().tolist())
        families = self.table.groupby(others, sort=False) if others else [((), self.table)]
        if others:
            plot.update_layout(legend={"orientation": "v", "x": 1.02, "yanchor": "top"})
        colours = itertools.cycle(COLOURS)
        for values, runs in families:
            family = ", ".join(f"{k} = {v}" for k, v in zip(others, values, strict=True))
            shared = next(colours) if others else None
            for (column, name), dash in zip(names.items(), ["solid", "dash"], strict=True):
                spread = runs.groupby(across, sort=numeric)[column].agg(["mean", "min", "max"])
                spread = spread.replace(np.inf, np.nan)
                plot.add_scatter(
                    x=spread.index.tolist() if numeric else [plain(x) for x in spread.index],
                    y=spread["mean"].tolist(),
                    error_y={
                        "array": (spread["max"] - spread["mean"]).tolist(),
                        "arrayminus": (spread["mean"] - spread["min"]).tolist(),
                        "visible": len(spread) < len(runs),
                        "thickness": 1,
                    },
                    name=name,
                    legendgroup=family,
                    legendgrouptitle_text=plain(family),
                    mode="lines+markers" if numeric else "markers",
                    line={"color": shared or next(colours), "dash": dash},
                    marker={"size": 8, "symbol": "circle" if dash == "solid" else "diamond-open"},
                )
        return plot


def tabulate(
    settings: Mapping[str, Sequence[object]], summaries: Sequence[Summary], runs: Sequence[Path]
) -> Swept:
    """A row for each run: its value of each setting, its figures and its folder."""
    figures = [
        {
            "p50_m": each.error_m.p50,
            "p95_m": each.error_m.p95,
            "under_1m": each.under_1m,
            "availability": each.availability,
            "coverage_50": each.coverage_50,
            "coverage_95": each.coverage_95,
            "log_likelihood": each.log_likelihood,
            "protection_m": each.protection_m.p50,
            "protection_exceeded": each.protection_m.exceeded,
            "positions": each.positions,
            "stations": each.stations,
            "messages": each.messages,
            "bytes": each.bytes,
            "run": run.as_posix(),
        }
        for each, run in zip(summaries, runs, strict=True)
    ]
    table = pd.DataFrame({key: _cells(values) for key, values in settings.items()})
    return Swept(tuple(settings), table.join(pd.DataFrame(figures)))


def _cells(values: Sequence[object]) -> Sequence[object]:
    """Numbers stay numbers. Anything else is written as `--set` takes it."""
    if all(type(each) in (int, float) for each in values):
        return values
    return [str(each) if isinstance(each, str | Path) else json.dumps(each) for each in values]


def sweep_section(title: str, lead: str, swept: Swept) -> Section:
    """A sweep's plots and table, for a page."""
    return Section(title, [lead, swept.plot(), swept.plot_coverage(), swept.readable()])


def write_sweep(swept: Swept, name: str, out: Path) -> Swept:
    """Write the table and the report, or leave `out` as it was."""
    lead = (
        "Every position counts, and one without an estimate is an infinite error. A point is "
        "missing where that makes the figure infinite. Where seeds vary too, a point is their mean "
        "and its bar their range."
    )
    extent = f"{count(len(swept.table), 'run')} over {', '.join(swept.keys)}"
    page = render_page(f"{name}: sweep", extent, [sweep_section("", lead, swept)])
    write_files(out, {TABLE: csv_bytes(swept.table), REPORT: page})
    return dataclasses.replace(swept, folder=out)
