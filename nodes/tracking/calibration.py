"""What a track reports: its covariance and protection radius, scaled as held-out vehicles suggest.

A calibration changes no estimate, and never enters the next round's prior.
"""

from dataclasses import dataclass

import numpy as np

from nodes.tracking import rows as r
from nodes.tracking.gaussian import Floats
from nodes.tracking.lanes import NO_LANES, aside_m

FEATURES = 15
# Doubt of this size brings half of the rivals' spread into the covariance.
HALF_DOUBT = 0.15
RIVAL_SIGMAS = 2.0
OFF_SURVEY_M = 10.0
IN_LANE_M, MOST_ASIDE_M = 1.0, 5.0
# A Gaussian's error passes this many of its largest sigma at most once in a hundred times.
GAUSSIAN_PROTECTION = 3.04


@dataclass(frozen=True)
class Calibration:
    """Three linear functions of a track's `features`, each the log of a factor."""

    thin: tuple[float, ...] = (0.0,) * FEATURES  # on the variance along an ellipse's short axis
    wide: tuple[float, ...] = (0.0,) * FEATURES  # and along its long one
    protection: tuple[float, ...] = (0.0,) * FEATURES
    unknown_m: float = np.inf  # an epistemic sigma far above what surveyed streets give
    # Beside the surveyed lanes the students extrapolate, and standing does not average that error
    # out. This is its sigma for each metre, and is not fitted: no calibrating vehicle is there.
    drift: float = 0.0

    def covariance(self, tracks: Floats, lanes: Floats = NO_LANES) -> Floats:
        """[track, 2, 2], to the east and north."""
        variances, axes = np.linalg.eigh(spread(tracks))
        variances *= np.exp(features(tracks) @ np.transpose([self.thin, self.wide]))
        beside_m = aside_m(tracks[:, r.MEAN : r.MEAN + 2], lanes) - IN_LANE_M
        drift_m = self.drift * beside_m.clip(0, MOST_ASIDE_M)
        variances += (self._astray_m(tracks) ** 2 + drift_m**2)[:, None]
        return np.asarray(axes * variances[:, None] @ axes.mT)

    def protection_m(self, tracks: Floats, covariance: Floats) -> Floats:
        """[track]: the radius that the error should exceed at most 1% of the time."""
        factor = np.exp(features(tracks) @ self.protection)
        return np.asarray(GAUSSIAN_PROTECTION * widest_m(covariance) * factor)

    def _astray_m(self, tracks: Floats) -> Floats:
        """Off the survey, all stations take the same wrong street, so their agreement is void.

        No vehicle that calibrates goes there, so this sigma cannot be fitted.
        """
        odds = (tracks[:, r.UNKNOWN] / self.unknown_m) ** 8
        return np.asarray(odds / (1 + odds) * (OFF_SURVEY_M + tracks[:, r.UNKNOWN]))


def spread(tracks: Floats) -> Floats:
    """The tracks' horizontal covariances, widened towards rivals that they cannot rule out."""
    own = tracks[:, r.COVARIANCE : r.BELIEF_SIZE].reshape(-1, r.STATES, r.STATES)[:, :2, :2]
    rivals = tracks[:, [r.RIVAL_EE, r.RIVAL_EN, r.RIVAL_EN, r.RIVAL_NN]].reshape(-1, 2, 2)
    doubt = tracks[:, r.DOUBT, None, None]
    return np.asarray(own + rivals * doubt**2 / (doubt**2 + HALF_DOUBT**2) / RIVAL_SIGMAS**2)


def widest_m(covariance: Floats) -> Floats:
    """The largest sigma of each [..., 2, 2]."""
    return np.asarray(np.sqrt(np.linalg.eigvalsh(covariance)[..., -1]))


def features(tracks: Floats) -> Floats:
    """[track, feature]. The first four say whether no site, one, two or more spoke."""
    sites, support = tracks[:, r.SITES], tracks[:, r.SUPPORT]
    spoke = sites > 0
    thin_m, wide_m = np.sqrt(np.linalg.eigvalsh(spread(tracks)).clip(1e-8)).T
    thinness = np.log(np.clip(thin_m, 0.001, 3.0) / 0.02) / 2
    others = [
        thinness,
        thinness * np.minimum(tracks[:, r.STOOD], 1),
        np.log(np.clip(wide_m, 0.02, 3.0) / 0.05) / 2,
        np.log1p(tracks[:, r.STOOD]) / 2,
        np.minimum(tracks[:, r.STOOD], 2),
        np.log(wide_m / thin_m).clip(max=4) / 2 - 0.5,
        np.log1p(tracks[:, r.DOUBT] / 0.003) / 2,
        np.log((support + 1) / 7),
        np.log((tracks[:, r.MISFIT] + 2) / (support + 2)),
        np.log((sites + 1) / (tracks[:, r.SITES_USED] + 1)) * 2,
        tracks[:, r.SITES_USED] < 2,
    ]
    groups = [np.minimum(sites, 3) == count for count in range(4)]
    return np.column_stack([*groups, *(column * spoke for column in others)])
