"""The measurement update of the paper's extended Kalman filter, in information form.

Ranges, angles and a GNSS reading are linearised at their own best fit, as in an iterated EKF.
That makes them one Gaussian over position, which the common tracker multiplies into its prediction.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ITERATIONS = 6
OUTLIER_SIGMAS = 2.5  # a measurement further off loses weight, by Huber's rule


@dataclass(frozen=True)
class Sightings:
    """What the sites in line of sight measured of one vehicle at one time."""

    site_m: Floats  # [site, east north up]
    axes: Floats  # [site, left up, east north up], of the array that measured
    measured: Floats  # [site, (range in metres, left cosine, up cosine)]

    def take(self, rows: NDArray[np.int64]) -> Sightings:
        """The chosen sightings."""
        return Sightings(self.site_m[rows], self.axes[rows], self.measured[rows])

    def linearise(self, position_m: Floats) -> tuple[Floats, Floats]:
        """Measured less expected [site, 3] at [3] or [site, 3], and the Jacobian [site, 3, 3]."""
        apart_m = position_m - self.site_m
        range_m = np.linalg.norm(apart_m, axis=1, keepdims=True)
        towards = apart_m / range_m
        cosines = np.einsum("sai,si->sa", self.axes, towards)
        turning = (self.axes - cosines[..., None] * towards[:, None]) / range_m[..., None]
        jacobian = np.concatenate([towards[:, None], turning], axis=1)
        return self.measured - np.hstack([range_m, cosines]), jacobian


@dataclass(frozen=True)
class Noise:
    """The measurements' sigmas."""

    sigmas: Floats  # [(range in metres, left cosine, up cosine)]
    # Of the vehicle's clock, which all ranges share. At infinity only their differences count.
    clock_m: float = math.inf


def fix(
    gnss_m: Floats, gnss_sigma_m: Floats, sightings: Sightings, noise: Noise
) -> tuple[Floats, Floats]:
    """The mean [3] and covariance [3, 3] of a GNSS reading [3] and any number of sightings."""
    position_m, gnss = gnss_m, np.diag(gnss_sigma_m**-2.0)
    information, weight = gnss, np.tile(noise.sigmas**-2.0, (len(sightings.site_m), 1))
    for iteration in range(ITERATIONS if len(weight) else 0):
        residual, jacobian = sightings.linearise(position_m)
        # The clock's offset is eliminated: its share is the part that all ranges have in common.
        prior = math.inf if noise.clock_m == 0 else noise.clock_m**-2
        if iteration:
            misfit = residual.copy()
            misfit[:, 0] -= weight[:, 0] @ residual[:, 0] / (weight[:, 0].sum() + prior)
            outlying = np.maximum(1, np.abs(misfit) / noise.sigmas / OUTLIER_SIGMAS)
            weight = noise.sigmas**-2.0 / outlying
        common, total = weight[:, 0] @ jacobian[:, 0], weight[:, 0].sum() + prior
        information = gnss + np.einsum("sm,smi,smj->ij", weight, jacobian, jacobian)
        information -= np.outer(common, common) / total
        pull = gnss @ (gnss_m - position_m) + np.einsum("sm,sm,smi->i", weight, residual, jacobian)
        pull -= common * (weight[:, 0] @ residual[:, 0]) / total
        position_m = position_m + np.linalg.solve(information, pull)
    return position_m, np.asarray(np.linalg.inv(information), np.float64)
