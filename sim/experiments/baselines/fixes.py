"""A baseline's Gaussians, before any tracking."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Fixes:
    """Any number of Gaussians for each position of a split."""

    position: NDArray[np.int64]  # [fix], a row of the split's drives
    station: NDArray[np.int64]  # [fix]
    mean_m: NDArray[np.float64]  # [fix, east north up]
    covariance: NDArray[np.float64]  # [fix, 3, 3]

    def take(self, rows: NDArray[np.int64] | NDArray[np.bool_]) -> Fixes:
        """The chosen fixes."""
        return Fixes(**{name: column[rows] for name, column in vars(self).items()})


@dataclass(frozen=True)
class Heard:
    """Every detection's fix, with what it takes to choose one station for each position."""

    fixes: Fixes
    power: NDArray[np.float32]  # [fix], of the snapshot's strongest bin
    tap: NDArray[np.int64]  # [fix], likewise

    @classmethod
    def of(
        cls,
        station: int,
        rows: NDArray[np.int64],
        adcpm: NDArray[np.float32],
        mean_m: NDArray[np.float64],
        covariance: NDArray[np.float64],
    ) -> Heard:
        """From one station's snapshots, and what a network says of them."""
        profile, fixes = adcpm.max(1), Fixes(rows, np.full(len(rows), station), mean_m, covariance)
        return cls(fixes, profile.max(1), profile.argmax(1))

    def strongest(self) -> Fixes:
        """The station that hears each position best."""
        return self.fixes.take(_first_of_each(self.fixes.position, -self.power))

    def nearest(self, station_site: NDArray[np.int64]) -> Fixes:
        """The site whose signal arrives first, and there the sector that hears it best."""
        link = self.fixes.position * len(station_site) + station_site[self.fixes.station]
        best = _first_of_each(link, -self.power)
        return self.fixes.take(best[_first_of_each(self.fixes.position[best], self.tap[best])])


def join(parts: Sequence[Fixes]) -> Fixes:
    """All the parts' fixes. There may be none."""
    nothing = Fixes(np.arange(0), np.arange(0), np.empty((0, 3)), np.empty((0, 3, 3)))
    columns = zip(*(vars(part).values() for part in [nothing, *parts]), strict=True)
    return Fixes(*map(np.concatenate, columns))


def join_heard(parts: Sequence[Heard]) -> Heard:
    """`join`, for detections."""
    return Heard(
        join([part.fixes for part in parts]),
        np.concatenate([np.empty(0, np.float32), *(part.power for part in parts)]),
        np.concatenate([np.arange(0), *(part.tap for part in parts)]),
    )


def _first_of_each(group: NDArray[np.int64], rank: NDArray[np.number]) -> NDArray[np.int64]:
    """The index of the lowest rank in each group."""
    order = np.lexsort((rank, group))
    return order[np.unique(group[order], return_index=True)[1]]
