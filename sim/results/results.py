"""The results of a run as Python sees them, fresh or read back from their folder."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go
from pydantic import TypeAdapter, ValidationError

from scenarios.errors import InputError
from scenarios.world import World
from sim.files.scenario import Scenario
from sim.results import maps, plots
from sim.results.folder import read_csv
from sim.results.record import Record
from sim.results.summary import FORMAT_VERSION, Summary, summarise
from sim.results.words import summary_text, terminal_text

TRACKS, SUMMARY, LIKELIHOODS = "tracks.csv", "summary.json", "likelihoods.csv"
REPORT, GEOJSON = "report.html", "tracks.geojson"


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """One run. Printed, it is the summary that the command shows."""

    tracks: pd.DataFrame  # as `tracks.csv`
    summary: Summary  # as `summary.json`
    likelihoods: pd.DataFrame | None = None  # as `likelihoods.csv`, if they were asked for
    folder: Path | None = None  # where the files are, if they were written

    def plot(self) -> go.Figure:
        """The distribution of the error. Like the other plots, a plotly figure."""
        return plots.error_cdf({self.summary.name: self.tracks})

    def plot_tracks(self) -> go.Figure:
        """The true and the estimated tracks, from above."""
        return maps.track_lines(self.tracks)

    def plot_over_time(self) -> go.Figure:
        """The error and the sites in line of sight, over time."""
        return plots.over_time(self.tracks)

    def plot_calibration(self) -> go.Figure:
        """How often each ellipse holds the truth, overall and by the sites that heard."""
        return plots.calibration_by_sites(self.tracks)

    def __repr__(self) -> str:
        return terminal_text([summary_text(self.summary), *whereabouts(self.folder)])


def whereabouts(folder: Path | None) -> list[str]:
    """The closing lines of a terminal summary."""
    if folder is None:
        return []
    return ["", f"Report: {folder / REPORT}" if (folder / REPORT).exists() else f"In {folder}"]


def make_results(record: Record, world: World, scenario: Scenario) -> Results:
    """Score a replay, and give a real city's tracks their degrees. Nothing is written."""
    tracks = record.tracks.reset_index(drop=True)
    if record.rosters is not None:
        tracks["roster"] = [" ".join(map(str, roster)) for roster in record.rosters]
    if world.frame is not None:
        lon, lat = world.frame.to_lonlat(tracks[["x_m", "y_m"]].to_numpy(float)).T
        est_lon, est_lat = world.frame.to_lonlat(tracks[["est_x_m", "est_y_m"]].to_numpy(float)).T
        tracks = tracks.assign(lon=lon, lat=lat, est_lon=est_lon, est_lat=est_lat)
    return Results(tracks, summarise(record, world, scenario), record.likelihoods)


def load_results(folder: Path | str) -> Results:
    """Read the results that `run` wrote to a folder, in this release or an earlier one."""
    folder = Path(folder).expanduser()
    for name in (SUMMARY, TRACKS):
        if not (folder / name).is_file():
            raise InputError(f"{folder} holds no {name}. `bbk-sim run --out DIR` writes one.")
    summary = read_summary(folder / SUMMARY)
    tracks = _read_table(folder / TRACKS)
    if len(tracks) != summary.positions:
        raise InputError(
            f"{folder / TRACKS} has {len(tracks):,} rows, but its run had {summary.positions:,} "
            "positions: the file was cut off or edited."
        )
    likelihoods = _read_table(folder / LIKELIHOODS) if (folder / LIKELIHOODS).is_file() else None
    return Results(tracks, summary, likelihoods, folder)


def read_summary(path: Path) -> Summary:
    """A stored `summary.json`."""
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON: {error}") from error
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer bbk-sim (format {version}): upgrade.")
    try:
        return TypeAdapter(Summary).validate_python(stored)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise InputError(f"{path}: not the summary of a run: {place}: {fault['msg']}") from None


def _read_table(path: Path) -> pd.DataFrame:
    try:
        table = read_csv(path, ["vehicle", "street", "roster"])
    except ValueError as error:
        raise InputError(f"{path}: not a table that bbk-sim wrote: {error}") from error
    if not {"time_s", "vehicle"} <= set(table):
        raise InputError(f"{path}: not a table that bbk-sim wrote: no time_s or vehicle column.")
    return table
