"""From rays to the sub-rays that a sector's array sees (3GPP TR 38.901, sections 7.3 and 7.5)."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from scenarios.radio import keys

# Table 7.5-3, in the order of table 7.5-5's three sub-clusters, and their delays in delay spreads.
_HALF = [0.0447, 0.1413, 0.2492, 0.3715, 2.1551, 0.5129, 0.6797, 1.5195, 0.8844, 1.1481]
OFFSETS = np.array([sign * offset for offset in _HALF for sign in (1, -1)])
LAGS = np.repeat([0.0, 1.28, 2.56], [10, 6, 4])
SUB_RAYS = len(OFFSETS)
PEAK_GAIN_DB = 8.0
# A cluster whose mean power is 13 dB under one bin's noise changes no snapshot visibly.
FAINTEST = 0.05

mix = njit(keys.mix, inline="always")


class Spread(NamedTuple):
    """The shape of a cluster."""

    angle_rad: float
    delay_taps: float
    k_factor: float


def array_axes(bearing_deg: float, tilt_deg: float) -> NDArray[np.float64]:
    """The array's boresight, left and up, each as [east north up]."""
    bearing, tilt = np.radians([bearing_deg, tilt_deg])
    boresight = [np.sin(bearing) * np.cos(tilt), np.cos(bearing) * np.cos(tilt), -np.sin(tilt)]
    left = [-np.cos(bearing), np.sin(bearing), 0.0]
    return np.array([boresight, left, np.cross(boresight, left)])


@njit(cache=True, fastmath=True, forceinline=True)
def element_gain(ahead: float, left: float, up: float) -> float:
    """The amplitude of table 7.3-1's element towards a unit vector in the array's axes."""
    azimuth, elevation = math.atan2(left, ahead), math.asin(min(1.0, max(-1.0, up)))
    loss_db = min(12 * (azimuth**2 + elevation**2) / math.radians(65) ** 2, 30.0)
    return math.exp((PEAK_GAIN_DB - loss_db) * math.log(10) / 20)


@njit(cache=True, fastmath=True)
def mean_power(
    gain: NDArray[np.complex128], towards: NDArray[np.float32], axes: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Each path's power behind the element."""
    power = np.empty(len(gain))
    for path in range(len(gain)):
        ahead, left, up = _turn(axes, towards[path, 0], towards[path, 1], towards[path, 2])
        power[path] = (abs(gain[path]) * element_gain(ahead, left, up)) ** 2
    return power


@njit(cache=True, fastmath=True, forceinline=True)
def draw_sub_rays(
    gain: NDArray[np.complex128],
    delay_taps: NDArray[np.float64],
    towards: NDArray[np.float32],
    direct: NDArray[np.bool_],
    power: NDArray[np.float64],
    axes: NDArray[np.float64],
    spread: Spread,
    key: np.uint64,
) -> NDArray[np.float64]:
    """One fading draw of one link: [sub-ray, (real, imaginary, delay, left cosine, up cosine)]."""
    out = np.empty((len(gain) * (SUB_RAYS + 1), 5))
    amplitude = np.abs(gain)
    second = np.sort(amplitude)[-min(2, len(gain))] if len(gain) else 0.0
    cosines, sines = np.cos(OFFSETS * spread.angle_rad), np.sin(OFFSETS * spread.angle_rad)
    coupling = np.arange(SUB_RAYS)
    count = 0
    for path in range(len(gain)):
        if power[path] < FAINTEST:
            continue
        east, north, up = towards[path, 0], towards[path, 1], towards[path, 2]
        scattered = 1 / (1 + spread.k_factor) if direct[path] else 1.0
        if direct[path]:
            steady = gain[path] * math.sqrt(1 - scattered)
            _put(out[count], steady, delay_taps[path], _turn(axes, east, north, up))
            count += 1
        level = max(math.hypot(east, north), 1e-9)
        split = spread.delay_taps if amplitude[path] >= second else 0.0
        each = gain[path] * math.sqrt(scattered / SUB_RAYS)
        for ray in range(SUB_RAYS):
            bits = mix(key, np.uint64(path * SUB_RAYS + ray))
            # A shuffle pairs each azimuth offset with a random elevation offset.
            swap = ray + int(bits & np.uint64(0xFFFFFF)) % (SUB_RAYS - ray)
            coupling[ray], coupling[swap] = coupling[swap], coupling[ray]
            other = coupling[ray]
            flat = (level * cosines[other] - up * sines[other]) / level
            direction = _turn(
                axes,
                flat * (east * cosines[ray] - north * sines[ray]),
                flat * (north * cosines[ray] + east * sines[ray]),
                up * cosines[other] + level * sines[other],
            )
            phase = np.float32(int(bits >> np.uint64(40)) * (2 * math.pi / 2**24))
            fading = complex(math.cos(phase), math.sin(phase))
            _put(out[count], each * fading, delay_taps[path] + LAGS[ray] * split, direction)
            count += 1
    return out[:count]


@njit(inline="always")
def _turn(
    axes: NDArray[np.float64], east: float, north: float, up: float
) -> tuple[float, float, float]:
    return (
        axes[0, 0] * east + axes[0, 1] * north + axes[0, 2] * up,
        axes[1, 0] * east + axes[1, 1] * north + axes[1, 2] * up,
        axes[2, 0] * east + axes[2, 1] * north + axes[2, 2] * up,
    )


@njit(inline="always")
def _put(
    row: NDArray[np.float64], gain: complex, delay: float, direction: tuple[float, float, float]
) -> None:
    gain *= element_gain(direction[0], direction[1], direction[2])
    row[0], row[1], row[2], row[3], row[4] = gain.real, gain.imag, delay, direction[1], direction[2]
