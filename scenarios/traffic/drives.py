"""Where vehicles are, step by step."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Drives:
    """Positions inside the area, sorted by time and then by vehicle."""

    vehicle: NDArray[np.str_]  # [position]
    time_s: NDArray[np.float64]  # [position]
    position_m: NDArray[np.float64]  # [position, east north up], of the antenna
    velocity_mps: NDArray[np.float64]  # [position, east north up]
    street: NDArray[np.str_]  # [position], empty where unknown

    def __len__(self) -> int:
        return len(self.time_s)

    def take(self, rows: NDArray[np.int64] | NDArray[np.bool_]) -> Drives:
        """The chosen positions."""
        return Drives(**{name: column[rows] for name, column in vars(self).items()})
