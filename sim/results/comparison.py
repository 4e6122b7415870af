"""Several methods on the same positions: their table, plots and report."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import pandas as pd
import plotly.graph_objects as go

from sim.results import plots
from sim.results.folder import csv_bytes, write_files
from sim.results.intervals import LEVEL, RESAMPLES, paired_intervals
from sim.results.page import Section, cell_text, render_page, table_text
from sim.results.results import REPORT, whereabouts
from sim.results.scores import errors_m, misses, score
from sim.results.words import HEADINGS, SHARES, count, readable, terminal_text

TABLE, INTERVALS, ERRORS = "compare.csv", "intervals.csv", "errors.csv"
FILES = (TABLE, INTERVALS, ERRORS, REPORT)
FIGURES = ["p50_m", "p95_m", "under_1m", "coverage_95", "inference_ms", "training_s"]
MORE_FIGURES = ["log_likelihood", "availability", "coverage_50"]
POSITION = ["time_s", "vehicle"]
FEW_VEHICLES = 10


class Entry(Protocol):
    """One method's tracks, and what they cost."""

    @property
    def tracks(self) -> pd.DataFrame: ...
    @property
    def inference_ms(self) -> float: ...
    @property
    def training_s(self) -> float: ...
    @property
    def note(self) -> str: ...


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """Printed, it is the tables that the command shows."""

    table: pd.DataFrame  # as `compare.csv`
    intervals: pd.DataFrame  # as `intervals.csv`
    tracks: Mapping[str, pd.DataFrame]  # of each method, with the same positions in the same order
    folder: Path | None = None

    def plot(self) -> go.Figure:
        """The distribution of each method's error."""
        return plots.error_cdf(self.tracks)

    def plot_calibration(self) -> go.Figure:
        """How often each method's ellipses hold the truth."""
        return plots.calibration({name: misses(table) for name, table in self.tracks.items()})

    def __repr__(self) -> str:
        lines = [table_text(_figures(self)), "", *_notes(self)]
        if len(self.tracks) > 1:
            lines += ["", _paired_lead(self), table_text(_paired(self))]
        return terminal_text([*lines, *whereabouts(self.folder)]).replace("\n\n\n", "\n\n")


def compare_entries(entries: Mapping[str, Entry], seed: int) -> Comparison:
    """Score each method, and each against the first."""
    tracks = {
        name: each.tracks.sort_values(POSITION, ignore_index=True) for name, each in entries.items()
    }
    first, *others = (table[POSITION].to_numpy().tolist() for table in tracks.values())
    if any(positions != first for positions in others):
        raise ValueError("Methods can be compared only on the same positions.")
    rows = [
        {
            **vars(score(tracks[name])),
            "method": name,
            "inference_ms": each.inference_ms,
            "training_s": each.training_s,
            "note": each.note,
        }
        for name, each in entries.items()
    ]
    table = pd.DataFrame(rows)[["method", *FIGURES, *MORE_FIGURES, "note"]]
    return Comparison(table, paired_intervals(tracks, seed), tracks)


def write_comparison(comparison: Comparison, title: str, split: str, out: Path) -> Comparison:
    """Write the tables and the report, or leave `out` as it was."""
    tracks = comparison.tracks
    first = next(iter(tracks.values()))
    errors = first[POSITION].assign(**{f"{name}_m": errors_m(tracks[name]) for name in tracks})
    sections = [
        Section("", [_figures(comparison), *_notes(comparison)]),
        Section("", [comparison.plot(), comparison.plot_calibration()]),
        Section(
            "How sure is each figure?",
            [
                f"{LEVEL:.0%} intervals, from {RESAMPLES:,} resamples of whole vehicles. A "
                "position without an estimate is an infinite error. Coverage and log-likelihood "
                "count only the positions that have one.",
                _spans(comparison.intervals, "value"),
                *([_paired_lead(comparison), _paired(comparison)] if len(tracks) > 1 else []),
            ],
        ),
    ]
    vehicles = count(first["vehicle"].nunique(), f"{split} vehicle")
    files = {
        TABLE: csv_bytes(comparison.table),
        INTERVALS: csv_bytes(comparison.intervals),
        ERRORS: csv_bytes(errors),
        REPORT: render_page(title, f"{vehicles}, {count(len(first), 'position')}", sections),
    }
    write_files(out, files)
    return dataclasses.replace(comparison, folder=out)


def _figures(comparison: Comparison) -> pd.DataFrame:
    table = comparison.table.set_index("method")
    shown = [*FIGURES[:4], "log_likelihood", *FIGURES[4:]]
    return readable(table[shown]).reset_index(names="Method")


def _notes(comparison: Comparison) -> list[str]:
    notes = zip(comparison.table["method"], comparison.table["note"], strict=True)
    return [f"{method}: {note}" for method, note in notes if note]


def _paired_lead(comparison: Comparison) -> str:
    name, tracks = next(iter(comparison.tracks.items()))
    few = tracks["vehicle"].nunique() < FEW_VEHICLES
    caution = f", which are too narrow with under {FEW_VEHICLES} vehicles" if few else ""
    return f"Differences from {name}, with paired {LEVEL:.0%} intervals{caution}:"


def _paired(comparison: Comparison) -> pd.DataFrame:
    intervals = comparison.intervals
    return _spans(intervals[intervals["method"] != intervals["versus"]], "difference")


def _spans(intervals: pd.DataFrame, measure: str) -> pd.DataFrame:
    """A row for each method, with `value [low, high]` under each figure."""
    rows: dict[str, dict[str, str]] = {}
    for row in intervals.to_dict("records"):
        share = row["figure"] in SHARES
        unit = " (%)" if share else " (m)" if row["figure"].endswith("_m") else ""
        cells = rows.setdefault(row["method"], {"Method": row["method"]})
        cells[HEADINGS[row["figure"]] + unit] = _span(row, measure, 100 if share else 1)
    return pd.DataFrame(rows.values())


def _span(row: Mapping[Any, Any], measure: str, scale: float) -> str:
    value, low, high = (scale * row[measure + end] for end in ("", "_low", "_high"))
    return cell_text(value) + ("" if math.isnan(low) else f" [{cell_text(low)}, {cell_text(high)}]")
