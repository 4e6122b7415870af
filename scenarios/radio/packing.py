"""Traced rays as they are stored: 16 bytes a path.

Delays keep the tracer's own precision. Power is rounded to 0.01 dB and angles to 0.006 degrees.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenarios.radio.rays import Rays, starts

_STEPS_A_RADIAN = 32767 / np.pi
_STEPS_A_DB = 100


def pack(rays: Rays) -> dict[str, NDArray[Any]]:
    """Arrays for the cache."""
    loss_db = -20 * np.log10(np.abs(rays.gain))
    angles = [np.angle(rays.gain), *_angles(rays.at_site), *_angles(rays.at_vehicle)]
    return {
        "paths": np.diff(rays.start).astype(np.uint16),
        "delay_s": rays.delay_s.astype(np.float32),
        "loss": np.round(np.clip(loss_db, 0, 650) * _STEPS_A_DB).astype(np.uint16),
        "angles": np.round(np.array(angles) * _STEPS_A_RADIAN).astype(np.int16),
        "direct": rays.direct,
    }


def unpack(stored: Mapping[str, NDArray[Any]]) -> Rays:
    """The rays that `pack` stored."""
    phase, *angles = stored["angles"] / _STEPS_A_RADIAN
    amplitude = 10 ** (stored["loss"] / (-20.0 * _STEPS_A_DB))
    return Rays(
        start=starts(stored["paths"].astype(np.int64)),
        gain=(amplitude * np.exp(1j * phase)).astype(np.complex64),
        delay_s=stored["delay_s"].astype(np.float64),
        at_site=_direction(*angles[:2]),
        at_vehicle=_direction(*angles[2:]),
        direct=stored["direct"],
    )


def _angles(direction: NDArray[np.float32]) -> list[NDArray[np.float64]]:
    east, north, up = direction.astype(np.float64).T
    return [np.arctan2(north, east), np.arctan2(up, np.hypot(east, north))]


def _direction(azimuth: NDArray[np.float64], elevation: NDArray[np.float64]) -> NDArray[np.float32]:
    level = np.cos(elevation)
    axes = [level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)]
    return np.stack(axes, axis=1, dtype=np.float32)
