"""The baselines that learn nothing: the paper's EKF, the same with ranges, and GNSS alone."""

import math
import time
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from bnn.baselines.geometry import Noise, fix
from bnn.runtime.grid import LIGHT_MPS
from scenarios.radio.keys import moment_keys, normal
from sim.build.builder import Builder, Split
from sim.experiments.baselines.fixes import Fixes
from sim.experiments.baselines.sightings import Sighted, sight
from sim.experiments.baselines.trial import Trial, splits_of, tune_and_track

Floats = NDArray[np.float64]

GNSS_SIGMA_M = 2.0  # the paper's, on each axis
LEAST_HEIGHT_SIGMA_M = 0.05
ONE_SIGMA = 0.683  # the share of errors within it
LEAST_SIGHTINGS = 20  # to fit the measurements' noise to
WIDENINGS = (1.0, 2.0)  # of the fitted sigmas, for errors with heavy tails


def gnss(builder: Builder) -> Trial:
    """The tracker on GNSS readings alone."""

    def fixes(split: Split) -> Fixes:
        readings_m, sigma_m = _readings(builder, split)
        return _one_each(readings_m, np.tile(np.diag(sigma_m**2), (len(readings_m), 1, 1)))

    tracks, note = tune_and_track(builder, {f"{GNSS_SIGMA_M:g} m of noise": fixes}, ["product"])
    return Trial(tracks, 0.0, 0.0, note)


def ekf(builder: Builder) -> Trial:
    """The paper's: GNSS, with time differences and MUSIC angles from the sites in line of sight."""
    return _ekf(builder, math.inf, "time differences")


def ekf_range(builder: Builder) -> Trial:
    """The same with absolute ranges, which the students use too."""
    return _ekf(builder, builder.scenario.radio.clock_error_ns * 1e-9 * LIGHT_MPS, "ranges")


def _ekf(builder: Builder, clock_m: float, what: str) -> Trial:
    sighted = {split: sight(builder, split) for split in splits_of(builder)}
    began_s = time.process_time()
    bias, sigmas = _errors(builder, sighted["calibration"])
    fitting_s = time.process_time() - began_s

    def fixes(widening: float, split: Split) -> Fixes:
        readings_m, sigma_m = _readings(builder, split)
        position, seen = sighted[split].position, sighted[split].sightings
        seen, noise = (
            replace(seen, measured=seen.measured - bias),
            Noise(widening * sigmas, clock_m),
        )
        bounds = pairwise(position.searchsorted(np.arange(len(readings_m) + 1)))
        fixed = [
            fix(reading_m, sigma_m, seen.take(np.arange(*rows)), noise)
            for reading_m, rows in zip(readings_m, bounds, strict=True)
        ]
        return _one_each(*map(np.array, zip(*fixed, strict=True)))

    variants = {
        f"{what} ({w * sigmas[0]:.2g} m), angles ({math.degrees(w * sigmas[1]):.2g}°) and GNSS": (
            partial(fixes, w)
        )
        for w in WIDENINGS
    }
    tracks, note = tune_and_track(builder, variants, ["product"])
    replayed = sighted[builder.replayed]
    return Trial(tracks, 1000 * replayed.seconds / max(len(replayed.position), 1), fitting_s, note)


def _errors(builder: Builder, sighted: Sighted) -> tuple[Floats, Floats]:
    """The bias and the sigma of (range, left cosine, up cosine), on the calibration vehicles."""
    grid, sightings = builder.grid, sighted.sightings
    sigmas = np.array([grid.tap_m, 2 / grid.columns, 2 / grid.rows]) / math.sqrt(12)  # of one bin
    if len(sighted.position) < LEAST_SIGHTINGS:
        return np.zeros(3), sigmas
    errors, _ = sightings.linearise(builder.drives("calibration").position_m[sighted.position])
    bias = np.median(errors, axis=0)
    sigmas[1:] = np.quantile(np.abs(errors - bias)[:, 1:], ONE_SIGMA, axis=0)
    # Between two sites that saw one position, the vehicle's clock cancels.
    pairs_m = np.diff(errors[:, 0])[np.diff(sighted.position) == 0] / math.sqrt(2)
    if len(pairs_m) >= LEAST_SIGHTINGS:
        sigmas[0] = np.quantile(np.abs(pairs_m), ONE_SIGMA)
    return bias, np.maximum(sigmas, 1e-4)


def _readings(builder: Builder, split: Split) -> tuple[Floats, Floats]:
    """GNSS readings [position, 3] and their sigmas. The survey knows the height better."""
    drives, heights_m = builder.drives(split), builder.world.survey.position_m[:, 2]
    moments = moment_keys(builder.scenario.seed, drives.vehicle, drives.time_s)
    errors = np.column_stack([normal(moments, "gnss", split, axis) for axis in range(2)])
    plane_m = drives.position_m[:, :2] + GNSS_SIGMA_M * errors
    sigma_m = np.array([GNSS_SIGMA_M, GNSS_SIGMA_M, max(heights_m.std(), LEAST_HEIGHT_SIGMA_M)])
    return np.column_stack([plane_m, np.full(len(drives), heights_m.mean())]), sigma_m


def _one_each(mean_m: Floats, covariance: Floats) -> Fixes:
    """One filter for the whole network, which the tracker takes for a single station."""
    return Fixes(np.arange(len(mean_m)), np.zeros(len(mean_m), np.int64), mean_m, covariance)
