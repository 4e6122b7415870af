"""Weighted nearest neighbours: a snapshot lies among the survey's most similar ones."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bnn.survey import Batch

Floats = NDArray[np.float64]

NOISE_FLOOR = 10.0  # times the mean noise, which one bin in 22,000 passes
DYNAMIC_RANGE = 1e4  # under the strongest bin
MOST_NEIGHBOURS = 20


@dataclass(frozen=True)
class Weighting:
    """What is tuned on the calibration vehicles."""

    neighbours: int = 8
    floor_m: float = 0.3  # the sigma of an answer whose neighbours all agree


@dataclass(frozen=True)
class Matches:
    """Each snapshot's most similar survey snapshots, the best first."""

    distance: Floats  # [snapshot, neighbour], one less the cosine of the two fingerprints
    position_m: Floats  # [snapshot, neighbour, east north up]

    def gaussians(self, weighting: Weighting) -> tuple[Floats, Floats]:
        """The neighbours' mean [snapshot, 3] and spread [snapshot, 3, 3], by inverse distance."""
        points_m = self.position_m[:, : weighting.neighbours]
        weight = (self.distance[:, : weighting.neighbours] + 1e-4) ** -2
        weight /= weight.sum(1, keepdims=True)
        mean_m = np.einsum("sn,sni->si", weight, points_m)
        apart_m = points_m - mean_m[:, None]
        spread = np.einsum("sn,sni,snj->sij", weight, apart_m, apart_m)
        return mean_m, spread + weighting.floor_m**2 * np.eye(3)


@dataclass(frozen=True)
class Library:
    """One station's survey."""

    prints: sparse.csr_array  # [bin, snapshot]
    position_m: Floats  # [snapshot, east north up]

    def match(self, adcpm: NDArray[np.float32]) -> Matches:
        """Look up snapshots [snapshot, beam, tap]."""
        distance = 1 - (fingerprints(adcpm) @ self.prints).toarray()
        best = np.argpartition(distance, MOST_NEIGHBOURS - 1)[:, :MOST_NEIGHBOURS]
        best = np.take_along_axis(best, np.take_along_axis(distance, best, 1).argsort(), 1)
        return Matches(np.take_along_axis(distance, best, 1).clip(0), self.position_m[best])


def collect(batches: Iterable[Batch]) -> Library | None:
    """A station's library, or None when it heard too little of the survey."""
    parts = [(fingerprints(batch.adcpm), batch.position_m) for batch in batches]
    if sum(len(position_m) for _, position_m in parts) < MOST_NEIGHBOURS:
        return None
    prints, positions_m = zip(*parts, strict=True)
    return Library(sparse.vstack(prints).T.tocsr(), np.vstack(positions_m))


def fingerprints(adcpm: NDArray[np.float32]) -> sparse.csr_array:
    """[snapshot, bin] of unit length: each bin's decibels above what counts as nothing.

    In decibels the weaker paths count too, and they are what tells two places on a line apart.
    """
    power = adcpm.reshape(len(adcpm), -1)
    floor = np.maximum(NOISE_FLOOR, power.max(1) / DYNAMIC_RANGE)
    snapshot, bins = np.divmod(np.flatnonzero(power > floor[:, None]), power.shape[1])
    value = np.log(power[snapshot, bins] / floor[snapshot])
    value /= np.sqrt(np.bincount(snapshot, value**2, len(power)))[snapshot].clip(1e-9)
    return sparse.csr_array((value, (snapshot, bins)), power.shape)
