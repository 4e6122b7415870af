"""The calibration stage: fit what tracks report to the errors of held-out survey vehicles."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nodes.tracking import rows as r
from nodes.tracking.calibration import (
    GAUSSIAN_PROTECTION,
    Calibration,
    features,
    spread,
    widest_m,
)
from nodes.tracking.settings import FusionSettings
from sim.build.builder import Builder
from sim.build.surveying import labels
from sim.files.cache import fingerprint
from sim.files.progress import note
from sim.replay.offline import track_rows
from sim.replay.sensed import Sensed, sense_stage
from sim.replay.stage import fusing, set_stage, survey_lanes

Floats = NDArray[np.float64]

STAGE_VERSION = 5
GROUPS = 4  # the first features: no site, one, two, more
LEAST_POSITIONS = 30
# Consecutive positions share their errors, so a coefficient's prior is as strong as many of them.
RIDGE = 20.0
FREEDOM = 6.0
# No Gaussian fits both the middle and the tail of real errors. This is the tail's say.
TAIL_SHARE = 0.8
# Half of the promised 1%: the vehicles in service are not the ones that it is fitted on.
PROTECTION_RISK = 0.004
UNKNOWN_FACTOR = 4.5  # over the epistemic sigma that one position in ten passes
DRIFT = 0.02


@dataclass(frozen=True)
class Calibrated:
    """What the calibration vehicles give."""

    calibration: Calibration
    advice: pd.DataFrame  # see `Record.survey_advice`


def calibrate(builder: Builder) -> Calibrated:
    """From the cache, or by tracking the calibration vehicles in this process."""
    scenario, key = builder.scenario, calibration_key(builder)
    if not builder.cache.find("calibration", key):
        from sim.replay.advice import survey_advice  # scipy is slow to import

        stage = set_stage(builder, "calibration")
        note("Calibrating")
        traffic, drives = scenario.traffic, stage.drives
        logged_m = labels(drives, traffic.survey_noise_m, traffic.survey_seed)
        sensed = replace(sense_stage(stage), drives=replace(drives, position_m=logged_m))
        # They are survey vehicles too, so a street left out of the survey is left out here.
        surveyed = ~np.isin(drives.street, builder.world.held_out_streets)
        fitted = fit_calibration(sensed, scenario.fusion, surveyed)
        arrays = {name: np.array(values) for name, values in vars(fitted).items()}
        builder.cache.store("calibration", key, arrays | survey_advice(sensed))
    stored = dict(builder.cache.require("calibration", key))
    thin, wide, protection = (tuple(stored.pop(name)) for name in ("thin", "wide", "protection"))
    unknown_m, drift = (float(stored.pop(name)) for name in ("unknown_m", "drift"))
    fitted = Calibration(thin, wide, protection, unknown_m, drift)
    if not scenario.fusion.calibrate:
        fitted = Calibration()
    return Calibrated(fitted, pd.DataFrame(stored))


def calibration_key(builder: Builder) -> str:
    """A hash of all that the calibration depends on."""
    scenario, drives = builder.scenario, builder.drives("calibration")
    return fingerprint(
        STAGE_VERSION,
        builder.students(),
        builder.ray_keys("calibration"),
        (builder.sectors, builder.radio("calibration"), builder.grid, scenario.training.seed),
        (drives.vehicle, drives.time_s, builder.world.held_out_streets),
        (scenario.traffic.survey_noise_m, scenario.traffic.survey_seed),
        fusing(scenario.fusion, 0.0, survey_lanes(builder)),
    )


def fit_calibration(
    sensed: Sensed, fusion: FusionSettings, usable: NDArray[np.bool_] | bool = True
) -> Calibration:
    """Track the vehicles, and fit to their errors at the `usable` positions."""
    tracks = track_rows(sensed, fusion)
    kept = (tracks[:, r.WEIGHT] != 0) & usable
    tracks = tracks[kept]
    if len(tracks) < LEAST_POSITIONS:
        return Calibration()
    error_m = tracks[:, r.MEAN : r.MEAN + 2] - sensed.drives.position_m[kept, :2]
    (variances, axes), table = np.linalg.eigh(spread(tracks)), features(tracks)
    squares = np.vecdot(axes.mT, error_m[:, None]) ** 2 / variances + 1e-9
    scales = _log_scales(table, squares, FREEDOM)
    left = np.log((squares * np.exp(-table @ scales)).sum(axis=1))
    middle, tail = (_offsets(table, left, p) - np.log(-2 * np.log1p(-p)) for p in (0.5, 0.95))
    scales[:GROUPS] += ((1 - TAIL_SHARE) * middle + TAIL_SHARE * tail)[:, None]
    thin, wide = (tuple(column) for column in scales.T.tolist())
    # The radius follows a fit that the large errors lead, as it is they that it has to bound.
    ratio = np.hypot(*error_m.T) / widest_m(Calibration(thin, wide).covariance(tracks)) + 1e-9
    protection = _log_scales(table, ratio[:, None] ** 2, 10 * FREEDOM)[:, 0] / 2
    beyond = np.log(ratio / GAUSSIAN_PROTECTION) - table @ protection
    protection[:GROUPS] += np.quantile(beyond, 1 - PROTECTION_RISK, method="higher")
    unknown_m = UNKNOWN_FACTOR * float(np.quantile(tracks[:, r.UNKNOWN], 0.9)) or np.inf
    return Calibration(thin, wide, tuple(protection.tolist()), unknown_m, DRIFT)


def _log_scales(table: Floats, squares: Floats, freedom: float) -> Floats:
    """[feature, axis]: Fisher scoring for the log variances of Student-t errors, with a ridge."""
    shared = np.log(np.quantile(squares, 0.68, axis=0))
    normal = table.T @ table + RIDGE * np.eye(table.shape[1])
    coefficients = np.zeros((table.shape[1], squares.shape[1]))
    for _ in range(60):
        scaled = squares * np.exp(-shared - table @ coefficients)
        pull = (freedom + len(shared)) * scaled / (freedom + scaled.sum(axis=1, keepdims=True)) - 1
        step = np.linalg.solve(normal, table.T @ pull - RIDGE * coefficients)
        coefficients += step / max(1.0, 4 * np.abs(step).max())
    coefficients[:GROUPS] += shared
    return coefficients


def _offsets(table: Floats, values: Floats, level: float) -> Floats:
    """Each group's quantile, drawn to that of all the values where the group is small."""
    overall = np.quantile(values, level)
    offsets = np.full(GROUPS, overall)
    for group, members in enumerate(table[:, :GROUPS].T > 0):
        if count := members.sum():
            offsets[group] += (np.quantile(values[members], level) - overall) * count / (count + 60)
    return offsets
