"""Tracks and likelihoods as the tables that users read."""

import numpy as np
import pandas as pd

from nodes.tracking import rows as r
from nodes.tracking.calibration import Calibration
from nodes.tracking.interface import Rows
from sim.replay.sensed import Sensed

_AXES = "xyz"


def tracks_table(sensed: Sensed, tracks: Rows, calibration: Calibration) -> pd.DataFrame:
    """A row for every position, as `Record.tracks` has it. `latency_ms` is left empty."""
    drives, size = sensed.drives, len(sensed.drives)
    none = np.where(tracks[:, r.WEIGHT] == 0, np.nan, 0.0)
    covariance = calibration.covariance(tracks, sensed.lanes)
    pairs = np.unique(
        np.column_stack([sensed.position, sensed.station_site[sensed.station]]), axis=0
    )
    return pd.DataFrame(
        {
            "time_s": drives.time_s,
            "vehicle": drives.vehicle,
            **{f"{name}_m": drives.position_m[:, axis] for axis, name in enumerate(_AXES)},
            **{f"est_{name}_m": tracks[:, r.MEAN + axis] + none for axis, name in enumerate(_AXES)},
            "cov_xx": covariance[:, 0, 0] + none,
            "cov_xy": covariance[:, 0, 1] + none,
            "cov_yy": covariance[:, 1, 1] + none,
            "cov_zz": tracks[:, r.COVARIANCE + r.UP * r.STATES + r.UP] + none,
            "stations": np.bincount(sensed.position, minlength=size),
            "sites": np.bincount(pairs[:, 0], minlength=size),
            "los_sites": sensed.los_sites,
            "latency_ms": np.nan,
            "protection_m": calibration.protection_m(tracks, covariance) + none,
            "epistemic_m": sensed.epistemic_m(),
            "speed_mps": np.linalg.norm(drives.velocity_mps, axis=1),
            "street": drives.street,
        }
    )


def likelihoods_table(sensed: Sensed) -> pd.DataFrame:
    """A row for every likelihood that a station sent."""
    estimate, spoke = sensed.estimate, sensed.rows[:, r.TRUST] > 0
    entries = [(0, 0), (0, 1), (1, 1), (2, 2)]
    parts = {"aleatoric": estimate.aleatoric, "epistemic": estimate.epistemic}
    table = pd.DataFrame(
        {
            "time_s": sensed.drives.time_s[sensed.position],
            "vehicle": sensed.drives.vehicle[sensed.position],
            "station": sensed.station,
            "site": sensed.station_site[sensed.station],
            **{f"{name}_m": sensed.rows[:, r.CENTRE + axis] for axis, name in enumerate(_AXES)},
            **{
                f"{part}_{_AXES[one]}{_AXES[two]}": matrix[:, one, two]
                for part, matrix in parts.items()
                for one, two in entries
            },
            "trust": estimate.trust,
        }
    )
    return table[spoke].reset_index(drop=True)
