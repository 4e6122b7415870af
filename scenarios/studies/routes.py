"""Drives along a study's receivers, which are the only places that have rays."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from scenarios.seeds import keyed
from scenarios.traffic.drives import Drives
from scenarios.traffic.fleet import Fleet
from scenarios.traffic.records import Records

# A test vehicle on a surveyed receiver would be located from memory, so each receiver serves one
# purpose only.
_PURPOSES = ("survey", "survey", "calibration", "test")
_SMOOTHING_S = 1.0


@dataclass(frozen=True)
class Receivers:
    """The receivers inside the area."""

    position_m: NDArray[np.float64]  # [receiver, east north up]
    purpose: NDArray[np.str_]  # [receiver]
    spacing_m: float

    @staticmethod
    def shared_out(
        position_m: NDArray[np.float64], reached: NDArray[np.bool_], seed: int
    ) -> Receivers:
        """Half survey, a quarter calibrate and a quarter test. Repeated places count once."""
        _, once = np.unique(position_m, axis=0, return_index=True)
        position_m, reached = position_m[once], reached[once]
        purpose = np.empty(len(once), "U11")
        for rows in (reached, ~reached):
            purpose[rows] = keyed(seed, "receivers").permutation(np.resize(_PURPOSES, rows.sum()))
        spacing_m = np.median(KDTree(position_m).query(position_m, [2])[0])
        return Receivers(position_m, purpose, float(spacing_m))

    def snap(self, drives: Drives, purpose: str) -> Drives:
        """Each position at the nearest receiver for this purpose, where there is one near."""
        places_m = self.position_m[self.purpose == purpose]
        far_m, nearest = KDTree(places_m[:, :2]).query(drives.position_m[:, :2])
        snapped = replace(drives, position_m=places_m[nearest])
        return snapped.take(far_m <= 4 * self.spacing_m)

    def records(self, fleet: Fleet) -> Records:
        """The survey visits its receivers one by one. Other vehicles drive from one to another."""
        names = fleet.names()
        if fleet.purpose == "survey":
            xy_m = self.position_m[self.purpose == "survey", :2]
            xy_m = keyed(fleet.seed, "visits").permutation(xy_m)[: fleet.vehicles * fleet.drive_s]
            ways_m = [xy_m[number :: len(names)] for number in range(min(len(names), len(xy_m)))]
            velocities_mps = [np.zeros_like(way_m) for way_m in ways_m]
        else:
            tree = KDTree(self.position_m)
            graph = tree.sparse_distance_matrix(tree, 1.5 * self.spacing_m).tocsr()
            ways_m = [self._way_m(graph, fleet, keyed(fleet.seed, name)) for name in names]
            velocities_mps = [np.gradient(way_m, axis=0) for way_m in ways_m]
        velocity_mps = np.concatenate(velocities_mps)
        return Records(
            vehicle=np.repeat(names[: len(ways_m)], [len(way_m) for way_m in ways_m]),
            time_s=np.concatenate([np.arange(len(way_m), dtype=np.float64) for way_m in ways_m]),
            xy=np.concatenate(ways_m).round(4),
            heading_deg=np.degrees(np.arctan2(velocity_mps[:, 0], velocity_mps[:, 1])).round(2),
            speed_mps=np.round(np.linalg.norm(velocity_mps, axis=1), 3),
            street=np.full(len(velocity_mps), ""),
        )

    def _way_m(self, graph: object, fleet: Fleet, rng: np.random.Generator) -> NDArray[np.float64]:
        """A position each second, by the shortest ways between random receivers."""
        _, part = connected_components(graph, directed=False)
        # A vehicle starts where it has room to drive.
        weight = np.bincount(part)[part].astype(np.float64)
        way = [int(rng.choice(len(part), p=weight / weight.sum()))]
        choices = np.flatnonzero(part == part[way[0]])
        speed_mps = fleet.max_speed_mps * rng.uniform(0.6, 1.0)
        length_m = 0.0
        while length_m < speed_mps * fleet.drive_s and len(choices) > 1:
            target = int(rng.choice(choices[choices != way[-1]]))
            far_m, following = dijkstra(graph, indices=target, return_predecessors=True)
            length_m += far_m[way[-1]]
            while way[-1] != target:
                way.append(int(following[way[-1]]))
        corners_m = self.position_m[way, :2]
        along_m = np.r_[0, np.cumsum(np.linalg.norm(np.diff(corners_m, axis=0), axis=1))]
        driven_m = speed_mps * np.arange(fleet.drive_s)
        way_m = np.column_stack([np.interp(driven_m, along_m, axis) for axis in corners_m.T])
        return np.asarray(gaussian_filter1d(way_m, _SMOOTHING_S, axis=0, mode="nearest"))
