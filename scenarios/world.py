"""Everything that a scenario says about the world, in its local frame."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from shapely import Polygon

from scenarios.city.frame import Frame
from scenarios.city.mesh import Mesh
from scenarios.city.sites import Sites
from scenarios.radio.rays import Rays
from scenarios.traffic.drives import Drives


@dataclass(frozen=True)
class World:
    """Metres east, north and up from the scenario's centre."""

    frame: Frame | None  # None without geography
    footprints: tuple[Polygon, ...]
    heights_m: NDArray[np.float64]  # [footprint]
    roads: tuple[NDArray[np.float64], ...]  # each [point, east north], for drawing
    meshes: tuple[Mesh, ...]  # with the ground, as survey and calibration saw them
    test_meshes: tuple[Mesh, ...]
    sites: Sites
    campaign: Drives  # the survey as driven, so that its rays serve every part of it
    kept: NDArray[np.int64]  # the campaign's rows that training may use
    calibration: Drives
    test: Drives
    held_out_streets: tuple[str, ...] = ()
    imported: Callable[[int, NDArray[np.float64]], Rays] | None = None  # (site, positions_m)
    notes: tuple[str, ...] = ()

    @cached_property
    def survey(self) -> Drives:
        """The positions that training may use."""
        return self.campaign.take(self.kept)
