"""Tracking without a network: what the stations arrive at when no message is lost."""

import numpy as np
import pandas as pd

from nodes.tracking.calibration import Calibration
from nodes.tracking.interface import Rows
from nodes.tracking.settings import FusionSettings
from sim.replay.sensed import Sensed
from sim.replay.stage import fusing
from sim.replay.table import tracks_table


def track(
    sensed: Sensed, fusion: FusionSettings, calibration: Calibration | None = None
) -> pd.DataFrame:
    """The table of `Record.tracks`, without latencies."""
    return tracks_table(sensed, track_rows(sensed, fusion), calibration or Calibration())


def track_rows(sensed: Sensed, fusion: FusionSettings) -> Rows:
    """[position, track]: each vehicle's track after each of its positions."""
    tracker, drives = fusing(fusion, sensed.clock_m, sensed.lanes).open(), sensed.drives
    starts, sites = sensed.starts(), sensed.station_site[sensed.station]
    tracks = np.zeros((len(drives) + 1, tracker.track_size))  # the last row stays "no track"
    latest: dict[str, int] = {}
    for row, (vehicle, time_s) in enumerate(zip(drives.vehicle, drives.time_s, strict=True)):
        heard, prior = slice(starts[row], starts[row + 1]), tracks[latest.get(vehicle, -1)]
        tracks[row] = tracker.step(prior[None], sensed.rows[None, heard], sites[heard], time_s)[0]
        latest[vehicle] = row
    return tracks[:-1]
