"""Sites and their sectors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Sites:
    """Masts, and the stations on them. A station is one sector, and its index is its number."""

    names: tuple[str, ...]  # [site]
    position_m: NDArray[np.float64]  # [site, east north up]
    station_site: NDArray[np.int64]  # [station], in rising order
    bearing_deg: NDArray[np.float64]  # [station], clockwise from north
    tilt_deg: NDArray[np.float64]  # [station], downwards

    def take(self, kept: NDArray[np.int64]) -> Sites:
        """The sites with these numbers, which rise, and their stations."""
        on_kept = np.isin(self.station_site, kept)
        return Sites(
            tuple(self.names[site] for site in kept),
            self.position_m[kept],
            np.searchsorted(kept, self.station_site[on_kept]).astype(np.int64),
            self.bearing_deg[on_kept],
            self.tilt_deg[on_kept],
        )
