"""The paths between one site and many positions, before antenna pattern, power and clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

LIGHT_MPS = 299_792_458.0


@dataclass(frozen=True)
class Rays:
    """A ragged list of paths: those of position `i` are `start[i]` to `start[i + 1]`."""

    start: NDArray[np.int64]  # [position + 1]
    gain: NDArray[np.complex64]  # [path], amplitude between isotropic antennas, at the carrier
    delay_s: NDArray[np.float64]  # [path], absolute
    at_site: NDArray[np.float32]  # [path, east north up], unit vector from the site along the path
    at_vehicle: NDArray[np.float32]  # [path, east north up], likewise from the vehicle
    direct: NDArray[np.bool_]  # [path]

    def __len__(self) -> int:
        return len(self.start) - 1

    @property
    def owner(self) -> NDArray[np.int64]:
        """The position of each path."""
        return np.repeat(np.arange(len(self)), np.diff(self.start))

    def line_of_sight(self) -> NDArray[np.bool_]:
        """Whether each position has a direct path."""
        return np.bincount(self.owner[self.direct], minlength=len(self)) > 0

    def take(self, positions: NDArray[np.int64]) -> Rays:
        """The paths of the given positions, in that order, repeats allowed."""
        counts = self.start[positions + 1] - self.start[positions]
        start = starts(counts)
        paths = np.arange(start[-1]) + np.repeat(self.start[positions] - start[:-1], counts)
        return self._select(start, paths)

    def keep(self, paths: NDArray[np.bool_]) -> Rays:
        """The same positions with only the marked paths."""
        counts = np.bincount(self.owner[paths], minlength=len(self))
        return self._select(starts(counts), np.flatnonzero(paths))

    def displaced(self, shift_m: NDArray[np.float64]) -> Rays:
        """The paths after each position moves by `shift_m` [position, east north up].

        A path is taken as a spherical wave from a point as far away as the path is long. That is
        exact for direct and reflected paths, and right to first order for diffracted ones. The
        direction at the site turns for direct paths only: a reflection's turn depends on walls
        that rays do not record, and is far below a cluster's angular spread.
        """
        to_source = (self.delay_s * LIGHT_MPS)[:, None] * self.at_vehicle - shift_m[self.owner]
        length_m = np.linalg.norm(to_source, axis=1)
        before_m = np.linalg.norm(to_source + shift_m[self.owner], axis=1)
        at_vehicle = (to_source / length_m[:, None]).astype(np.float32)
        return replace(
            self,
            delay_s=self.delay_s + (length_m - before_m) / LIGHT_MPS,
            at_vehicle=at_vehicle,
            at_site=np.where(self.direct[:, None], -at_vehicle, self.at_site),
        )

    def _select(self, start: NDArray[np.int64], paths: NDArray[np.int64]) -> Rays:
        columns = {name: column[paths] for name, column in vars(self).items() if name != "start"}
        return Rays(start, **columns)


def starts(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """`Rays.start` for these numbers of paths."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def concatenate(parts: Sequence[Rays]) -> Rays:
    """The positions of all parts, one part after another."""
    columns = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in vars(parts[0])
        if name != "start"
    }
    return Rays(starts(np.concatenate([np.diff(part.start) for part in parts])), **columns)
