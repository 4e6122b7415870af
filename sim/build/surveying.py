"""From one station's survey rays to the snapshots that it learns from."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bnn.settings import TrainingSettings
from bnn.survey import Batch
from scenarios.radio.air import Air, Sector
from scenarios.radio.disturbances import with_scatterers
from scenarios.radio.keys import derive, moment_keys, normal
from scenarios.radio.rays import Rays
from scenarios.radio.settings import RadioSettings
from scenarios.traffic.drives import Drives


@dataclass(frozen=True)
class Surveyor:
    """Makes the same snapshots at each call, in any process."""

    radio: RadioSettings
    taps: int
    sector: Sector
    rays: Rays  # [position]
    drives: Drives
    labels_m: NDArray[np.float64]  # [position, 3], where each vehicle believed it was
    training: TrainingSettings

    def __call__(self) -> Iterator[Batch]:
        training, drives = self.training, self.drives
        reached = np.flatnonzero(np.diff(self.rays.start))
        rays = self.rays.take(reached)
        moments = moment_keys(training.seed, drives.vehicle, drives.time_s)[reached]
        drive = np.unique(drives.vehicle, return_inverse=True)[1][reached]
        travel_m = (drives.velocity_mps * drives.time_s[:, None])[reached]
        for draw in range(training.snapshots + training.displaced_copies):
            keys = derive(moments, "survey", draw)
            shift_m = np.zeros((len(reached), 3))
            if draw >= training.snapshots:
                for axis in range(2):
                    shift_m[:, axis] = training.displacement_m * normal(keys, "shift", axis)
            seen = with_scatterers(rays.displaced(shift_m), keys, self.radio.scatterers)
            air = Air(self.radio, self.taps, self.sector, seen, keys, travel_m)
            for rows, adcpm in air.detections(air.audible()):
                yield Batch(adcpm, self.labels_m[reached[rows]] + shift_m[rows], drive[rows])


def labels(drives: Drives, noise_m: float, seed: int) -> NDArray[np.float64]:
    """The positions as a receiver with this much horizontal error logs them."""
    if noise_m == 0:
        return drives.position_m
    moments = moment_keys(seed, drives.vehicle, drives.time_s)
    errors = [normal(moments, "label", axis) for axis in range(2)]
    return np.asarray(drives.position_m + noise_m * np.c_[*errors, np.zeros(len(drives))])
