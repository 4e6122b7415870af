"""A chain of reflections and at most one edge, unfolded by mirrors into two straight legs.

That gives a path's length without a ray being cast, so Sionna is spared the chains that are too
long for the delay window or miss their edge, and those that two scouts both found.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Unfolded:
    """From `source_m` to a point of the edge, and on to the target's image."""

    source_m: Floats  # [chain, 3], the site's image
    turn: Floats  # [chain, 3, 3]; a target's image is turn @ target + shift_m
    shift_m: Floats  # [chain, 3]
    edge_m: Floats  # [chain, 3], where the edge starts
    along: Floats  # [chain, 3], the edge's direction
    edge_length_m: Floats  # [chain], zero without an edge

    def may_reach(
        self, chain: NDArray[np.int64], targets_m: Floats, reach_m: float, slack_m: float
    ) -> NDArray[np.bool_]:
        """Whether each chain could serve a point within `slack_m` of its target."""
        source_m, along = self.source_m[chain] - self.edge_m[chain], self.along[chain]
        image_m = np.einsum("cij,cj->ci", self.turn[chain], targets_m) + self.shift_m[chain]
        image_m -= self.edge_m[chain]
        first_m, last_m = np.vecdot(source_m, along), np.vecdot(image_m, along)
        before_m = np.sqrt(np.abs(np.vecdot(source_m, source_m) - first_m**2))
        after_m = np.sqrt(np.abs(np.vecdot(image_m, image_m) - last_m**2))
        bend_m = first_m + (last_m - first_m) * before_m / (before_m + after_m + 1e-9)
        bent = np.hypot(before_m + after_m, last_m - first_m) < reach_m + slack_m
        bent &= (bend_m > -slack_m) & (bend_m < self.edge_length_m[chain] + slack_m)
        straight = np.linalg.norm(image_m - source_m, axis=1) < reach_m + slack_m
        return np.asarray(np.where(self.edge_length_m[chain] > 0, bent, straight))

    def identity(self) -> NDArray[np.int64]:
        """A number that chains share when they are the same to a millimetre."""
        probe_m = self.turn @ [173.0, 89.0, 211.0] + self.shift_m
        middle_m = self.edge_m + self.along * self.edge_length_m[:, None] / 2
        places = np.round(np.hstack([self.source_m, probe_m, middle_m]) * 1000 + 0.123)
        weights = np.random.default_rng(0).integers(2**62, size=places.shape[1])
        return np.asarray(places.astype(np.int64) @ weights)


def unfold(
    site_m: Floats, points_m: Floats, normals: Floats, bends: NDArray[np.bool_], edges: Floats
) -> Unfolded:
    """Unfold chains of `points_m` and `normals` [chain, depth, 3], zero where nothing reflects.

    `bends` [chain, depth] marks the edge, and `edges` is [chain, (start, direction, length)].
    """
    source_m = np.tile(site_m, (len(points_m), 1))
    turn, shift_m = np.tile(np.eye(3), (len(points_m), 1, 1)), np.zeros_like(source_m)
    after_edge = np.cumsum(bends, axis=1)[..., None] > 0
    early, late = normals * ~after_edge, normals * after_edge
    for depth in range(points_m.shape[1]):
        source_m = _mirrored(source_m, points_m[:, depth], early[:, depth])
        normal = late[:, -1 - depth]
        shift_m = _mirrored(shift_m, points_m[:, -1 - depth], normal)
        turn = turn - 2 * normal[:, :, None] * (normal[:, None, :] @ turn)
    edges = np.where(bends.any(axis=1, keepdims=True), edges, 0.0)
    return Unfolded(source_m, turn, shift_m, edges[:, :3], edges[:, 3:6], edges[:, 6])


def _mirrored(points_m: Floats, planes_m: Floats, normals: Floats) -> Floats:
    return np.asarray(points_m - 2 * np.vecdot(points_m - planes_m, normals)[:, None] * normals)
