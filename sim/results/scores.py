"""How good a table of tracks is. An empty estimate is an infinite error, never a missing one."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import BeforeValidator, ValidationInfo

Floats = NDArray[np.float64]

MOVING_MPS = 0.5  # slower vehicles count as standing


def _null_error(value: object, info: ValidationInfo) -> object:
    if value is not None:
        return value
    return math.nan if info.data.get("positions") == 0 else math.inf


# JSON has neither infinity nor NaN. These say which of them a stored null stands for.
ErrorM = Annotated[float, BeforeValidator(_null_error)]
Figure = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]


@dataclass(frozen=True)
class Scores:
    """The figures of some positions. One that has no position to go by is NaN."""

    positions: int
    p50_m: ErrorM
    p95_m: ErrorM
    under_1m: Figure
    availability: Figure
    coverage_50: Figure
    coverage_95: Figure
    log_likelihood: Figure  # mean log density of the truth under an estimate, in metres


@dataclass(frozen=True)
class Misses:
    """How each estimate missed the truth. Only `error_m` is a number without an estimate."""

    error_m: Floats  # [position], horizontal
    mahalanobis2: Floats  # [position], the squared error in the estimate's own sigmas
    log_density: Floats  # [position]

    def take(self, rows: NDArray[np.int64] | NDArray[np.bool_]) -> Misses:
        """The chosen positions."""
        return Misses(self.error_m[rows], self.mahalanobis2[rows], self.log_density[rows])

    def coverage(self, level: float) -> float:
        """The share of estimates whose ellipse of that level holds the truth."""
        return mean(self.mahalanobis2[np.isfinite(self.error_m)] <= -2 * math.log1p(-level))

    def scores(self) -> Scores:
        """All the figures."""
        estimated = np.isfinite(self.error_m)
        return Scores(
            positions=len(self.error_m),
            p50_m=quantile(self.error_m, 0.5),
            p95_m=quantile(self.error_m, 0.95),
            under_1m=mean(self.error_m < 1),
            availability=mean(estimated),
            coverage_50=self.coverage(0.5),
            coverage_95=self.coverage(0.95),
            log_likelihood=mean(self.log_density[estimated]),
        )


def errors_m(tracks: pd.DataFrame) -> Floats:
    """The horizontal error of each row."""
    distance_m = np.hypot(*_offsets_m(tracks))
    return np.where(np.isnan(distance_m), np.inf, distance_m)


def misses(tracks: pd.DataFrame) -> Misses:
    """Compare each row's estimate and covariance with the truth."""
    dx, dy = _offsets_m(tracks)
    xx, xy, yy = tracks[["cov_xx", "cov_xy", "cov_yy"]].to_numpy(float).T
    # A matrix that is not positive definite has no ellipse, so it holds nothing.
    determinant = np.where((xx > 0) & (xx * yy > xy**2), xx * yy - xy**2, np.nan)
    mahalanobis2 = (yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / determinant
    log_density = -0.5 * (mahalanobis2 + np.log(determinant)) - math.log(2 * math.pi)
    return Misses(errors_m(tracks), mahalanobis2, log_density)


def score(tracks: pd.DataFrame) -> Scores:
    """The figures of a table with the position, estimate and covariance columns of `tracks.csv`."""
    return misses(tracks).scores()


def quantile(values: ArrayLike, level: float) -> float:
    """numpy's default quantile, made to work next to infinite values, where it gives NaN."""
    ordered = np.sort(np.asarray(values, float))
    if not len(ordered):
        return math.nan
    place = level * (len(ordered) - 1)
    low, high = float(ordered[math.floor(place)]), float(ordered[math.ceil(place)])
    return high if math.isinf(high) else low + (high - low) * (place % 1)


def mean(values: Floats | NDArray[np.bool_]) -> float:
    """The mean or share, and NaN of nothing."""
    return float(values.mean()) if len(values) else math.nan


def errors_by(tracks: pd.DataFrame, groups: ArrayLike) -> pd.DataFrame:
    """`positions`, `p50_m` and `p95_m`, indexed by the value that `groups` gives each row."""
    grouped = pd.Series(errors_m(tracks)).groupby(np.asarray(groups))
    return pd.DataFrame(
        {
            "positions": grouped.size(),
            "p50_m": grouped.agg(quantile, 0.5),
            "p95_m": grouped.agg(quantile, 0.95),
        }
    )


def by_hearing_sites(tracks: pd.DataFrame) -> dict[str, Misses]:
    """The positions that `0`, `1`, `2` and `3+` sites heard."""
    everywhere, sites = misses(tracks), np.minimum(tracks["sites"].to_numpy(), 3)
    return {name: everywhere.take(sites == n) for n, name in enumerate(["0", "1", "2", "3+"])}


def _offsets_m(tracks: pd.DataFrame) -> Floats:
    """[east north, position], from the truth to the estimate."""
    estimate_m = tracks[["est_x_m", "est_y_m"]].to_numpy(float)
    offsets_m: Floats = estimate_m - tracks[["x_m", "y_m"]].to_numpy(float)
    return offsets_m.T
