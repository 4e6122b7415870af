"""Imported rays: between some sites and a fixed set of receivers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenarios.city.frame import Coordinates, Origin
from scenarios.city.site_table import place_sites
from scenarios.city.sites import Sites
from scenarios.radio.rays import Rays, starts

MAX_BYTES = 2 << 30
MAX_RECEIVERS = 2_000_000
MAX_LINKS = 50_000_000


@dataclass(frozen=True)
class Study:
    """In its files' coordinates, until `local`."""

    sites: Sites
    receivers_m: NDArray[np.float64]  # [receiver, x y z]; NaN where no file gives the place
    rays: tuple[Rays, ...]  # [site], each with a link for every receiver
    carrier_ghz: float | None = None
    bandwidth_mhz: float | None = None
    notes: tuple[str, ...] = ()

    def reached(self) -> NDArray[np.bool_]:
        """The receivers that have a path to any site."""
        return np.asarray(np.any([np.diff(rays.start) > 0 for rays in self.rays], axis=0))

    def local(self, coordinates: Coordinates, origin: Origin) -> Study:
        """In the local frame, whose north is not a UTM grid's."""
        xy_m = origin.to_local(self.receivers_m[:, :2], coordinates)
        ends_m = origin.to_local(self.sites.position_m[0, :2] + [[0, 0], [0, 1]], coordinates)
        sine, cosine = (ends_m[1] - ends_m[0]) / np.linalg.norm(ends_m[1] - ends_m[0])
        turn = np.round([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]], 7).astype(np.float32)
        return replace(
            self,
            sites=place_sites(self.sites, coordinates, origin),
            receivers_m=np.column_stack([xy_m, self.receivers_m[:, 2]]).round(4) + 0.0,
            rays=tuple(
                replace(rays, at_site=rays.at_site @ turn, at_vehicle=rays.at_vehicle @ turn)
                for rays in self.rays
            ),
        )

    def of_sites(self, kept: NDArray[np.int64]) -> Study:
        """With only these sites."""
        return replace(self, sites=self.sites.take(kept), rays=tuple(self.rays[n] for n in kept))

    def rays_at(self, site: int, positions_m: NDArray[np.float64]) -> Rays:
        """The paths of the receivers at exactly these positions."""
        rows = [self._receiver_at[tuple(place)] for place in positions_m.tolist()]
        return self.rays[site].take(np.array(rows, np.int64))

    @cached_property
    def _receiver_at(self) -> dict[tuple[float, ...], int]:
        return {tuple(place): n for n, place in enumerate(self.receivers_m.tolist())}

    def to_arrays(self) -> Mapping[str, NDArray[Any]]:
        """For the cache."""
        return {
            **{f"sites.{name}": np.asarray(value) for name, value in vars(self.sites).items()},
            **{f"{n}.{k}": v for n, rays in enumerate(self.rays) for k, v in vars(rays).items()},
            "receivers_m": self.receivers_m,
            "signal": np.array([self.carrier_ghz or 0.0, self.bandwidth_mhz or 0.0]),
            "notes": np.array(self.notes, np.str_),
        }

    @staticmethod
    def from_arrays(stored: Mapping[str, NDArray[Any]]) -> Study:
        """The inverse of `to_arrays`."""

        def part(prefix: str) -> dict[str, Any]:
            return {k.removeprefix(prefix): v for k, v in stored.items() if k.startswith(prefix)}

        sites = replace(Sites(**part("sites.")), names=tuple(stored["sites.names"].tolist()))
        carrier_ghz, bandwidth_mhz = (value or None for value in stored["signal"].tolist())
        rays = tuple(Rays(**part(f"{n}.")) for n in range(len(sites.names)))
        notes = tuple(stored["notes"].tolist())
        return Study(sites, stored["receivers_m"], rays, carrier_ghz, bandwidth_mhz, notes)


def rays_from_rows(rows: NDArray[np.float64], receivers: int) -> Rays:
    """Rays from [path, column], in any order.

    The columns are the receiver, the interactions, the gain in dB, the phase, the delay in
    seconds, then bearing and elevation at the site and at the vehicle. Angles are in degrees.
    """
    receiver, interactions, gain_db, phase_deg, delay_s, *angles = rows[
        np.lexsort((rows[:, 4], rows[:, 0]))
    ].T

    def unit(bearing_deg: NDArray[np.float64], up_deg: NDArray[np.float64]) -> NDArray[np.float32]:
        bearing, up = np.radians(bearing_deg), np.radians(up_deg)
        axes = [np.cos(up) * np.sin(bearing), np.cos(up) * np.cos(bearing), np.sin(up)]
        return np.column_stack(axes).astype(np.float32)

    return Rays(
        start=starts(np.bincount(receiver.astype(np.int64), minlength=receivers)),
        gain=(10 ** (gain_db / 20) * np.exp(1j * np.radians(phase_deg))).astype(np.complex64),
        delay_s=delay_s.copy(),
        at_site=unit(*angles[:2]),
        at_vehicle=unit(*angles[2:]),
        direct=interactions == 0,
    )
