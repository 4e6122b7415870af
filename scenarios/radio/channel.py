"""The angle-delay channel of equations 1 to 4, without passing through the subcarriers.

The transform of one delay over Nc subcarriers is a Dirichlet kernel in closed form, so a cluster
adds one outer product, of its beams and its taps. Least-squares estimation from unit pilots leaves
white noise, and the transform is unitary, so the noise is added in the angle-delay domain.
"""

import functools
import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from scenarios.radio.clusters import Spread, draw_sub_rays, mix

Planes = NDArray[np.float32]  # [real imaginary, beam, tap]


def beam_matrix(rows: int, columns: int) -> NDArray[np.complex128]:
    """The unitary [element, beam] matrix of equation 3, both indexed column * rows + row."""

    def shifted_dft(size: int) -> NDArray[np.complex128]:
        index = np.arange(size)
        return np.asarray(
            np.exp(-2j * np.pi * np.outer(index, index - size / 2) / size) / size**0.5
        )

    return np.asarray(np.kron(shifted_dft(columns), shifted_dft(rows)), np.complex128)


def as_complex(planes: Planes, subcarriers: int) -> NDArray[np.complex64]:
    """Equation 3 from [..., 2, beam, tap], with the phase of each tap that `respond` leaves out."""
    turn = np.exp(1j * np.pi * np.arange(planes.shape[-1]) * (subcarriers - 1) / subcarriers)
    return np.asarray((planes[..., 0, :, :] + 1j * planes[..., 1, :, :]) * turn, np.complex64)


@functools.cache
def noise_bank() -> NDArray[np.float32]:
    """Normal draws, from which every row of noise is the sum of two stretches at keyed places.

    That is as Gaussian and as fresh as new draws, and twenty times faster.
    """
    bank = np.random.default_rng(0).standard_normal(2**18)
    return np.asarray((bank - bank.mean()) / bank.std() / 2, np.float32)


@njit(cache=True, fastmath=True, forceinline=True)
def respond(
    sub_rays: NDArray[np.float64], rows: int, columns: int, subcarriers: int, out: Planes
) -> None:
    """Add the sub-rays' response to `out`, up to a phase of each tap."""
    beams, taps = rows * columns, out.shape[2]
    weights = np.zeros((len(sub_rays), 2, beams), np.float32)
    delays = np.empty(len(sub_rays))
    across, along = np.empty((2, columns), np.float32), np.empty((2, rows), np.float32)
    across_turns, along_turns = _turns(columns), _turns(rows)
    clusters = 0
    for ray in range(len(sub_rays)):
        real, imaginary, delay, left, up = sub_rays[ray]
        if clusters == 0 or delay != delays[clusters - 1]:
            delays[clusters] = delay
            clusters += 1
        _beams(complex(real, imaginary), left, across_turns, across)
        _beams(1 + 0j, up, along_turns, along)
        weight = weights[clusters - 1]
        for column in range(columns):
            a, b = across[0, column], across[1, column]
            for row in range(rows):
                weight[0, column * rows + row] += a * along[0, row] - b * along[1, row]
                weight[1, column * rows + row] += a * along[1, row] + b * along[0, row]
    kernels = np.empty((clusters, taps), np.float32)
    for cluster in range(clusters):
        _taps(delays[cluster], subcarriers, kernels[cluster])
        angle = -math.pi * delays[cluster] * (subcarriers - 1) / subcarriers
        turn = complex(math.cos(angle), math.sin(angle))
        for beam in range(beams):
            turned = complex(weights[cluster, 0, beam], weights[cluster, 1, beam]) * turn
            weights[cluster, 0, beam], weights[cluster, 1, beam] = turned.real, turned.imag
    for part in range(2):
        for beam in range(beams):
            for cluster in range(clusters):
                scale = weights[cluster, part, beam]
                for tap in range(taps):
                    out[part, beam, tap] += scale * kernels[cluster, tap]


@njit(cache=True, fastmath=True)
def snapshots(
    start: NDArray[np.int64],
    gain: NDArray[np.complex128],
    delay_taps: NDArray[np.float64],
    towards: NDArray[np.float32],
    direct: NDArray[np.bool_],
    power: NDArray[np.float64],
    axes: NDArray[np.float64],
    spread: Spread,
    shape: tuple[int, int, int],
    keys: NDArray[np.uint64],
    bank: NDArray[np.float32],
    planes: NDArray[np.float32],
    adcpm: NDArray[np.float32],
) -> None:
    """Fill `adcpm` [link, beam, tap]; `planes` [any, 2, beam, tap] keeps the last channels."""
    rows, columns, subcarriers = shape
    beams, taps = adcpm.shape[1:]
    for link in range(len(keys)):
        paths, out = slice(start[link], start[link + 1]), planes[link % len(planes)]
        noise_key = mix(keys[link], np.uint64(2**63))
        for row in range(2 * beams):
            bits = mix(noise_key, np.uint64(row))
            one = bank[int(bits >> np.uint64(32)) % (len(bank) - taps) :]
            two = bank[int(bits & np.uint64(0xFFFFFFFF)) % (len(bank) - taps) :]
            line = out[row // beams, row % beams]
            for tap in range(taps):
                line[tap] = one[tap] + two[tap]
        sub_rays = draw_sub_rays(
            gain[paths],
            delay_taps[paths],
            towards[paths],
            direct[paths],
            power[paths],
            axes,
            spread,
            keys[link],
        )
        respond(sub_rays, rows, columns, subcarriers, out)
        for beam in range(beams):
            for tap in range(taps):
                adcpm[link, beam, tap] = out[0, beam, tap] ** 2 + out[1, beam, tap] ** 2


@njit(inline="always")
def _turns(size: int) -> NDArray[np.float32]:
    """The conjugate of the shifted DFT, over `size` once more: [2, element, beam]."""
    turns = np.empty((2, size, size), np.float32)
    for beam in range(size):
        angle = 2 * math.pi * (beam - size / 2) / size
        step, value = complex(math.cos(angle), math.sin(angle)), complex(1 / size, 0)
        for element in range(size):
            turns[0, element, beam], turns[1, element, beam] = value.real, value.imag
            value *= step
    return turns


@njit(inline="always")
def _beams(
    gain: complex, cosine: float, turns: NDArray[np.float32], out: NDArray[np.float32]
) -> None:
    """The beams of a line of elements half a wavelength apart: [2, beam]."""
    angle = np.float32(math.pi * cosine)
    step = complex(math.cos(angle), -math.sin(angle))
    for beam in range(out.shape[1]):
        out[0, beam] = out[1, beam] = 0
    for element in range(out.shape[1]):
        a, b = np.float32(gain.real), np.float32(gain.imag)
        for beam in range(out.shape[1]):
            out[0, beam] += a * turns[0, element, beam] - b * turns[1, element, beam]
            out[1, beam] += a * turns[1, element, beam] + b * turns[0, element, beam]
        gain *= step


@njit(inline="always")
def _taps(delay: float, subcarriers: int, out: NDArray[np.float32]) -> None:
    """sin(pi x) / (Nc sin(pi x / Nc)) at x = tap - delay."""
    if abs(delay - round(delay)) < 1e-7:
        delay = round(delay) + 1e-7
    top, angle = -math.sin(math.pi * delay) / subcarriers, math.pi / subcarriers
    step = complex(math.cos(angle), math.sin(angle))
    bottom = complex(math.cos(angle * delay), -math.sin(angle * delay))
    for tap in range(len(out)):
        out[tap] = top / bottom.imag
        top, bottom = -top, bottom * step
