"""What one station receives: channel estimates, ADCPMs and detections.

The compiled channel is imported on use: numba is slow to load, and a cached build needs none.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scenarios.radio.keys import Keys, derive
from scenarios.radio.rays import LIGHT_MPS, Rays
from scenarios.radio.settings import RadioSettings

THERMAL_NOISE_DBM_HZ = -174.0
# A link whose paths together are this far under the threshold is detected less than once in
# a thousand snapshots, mostly by noise, and is not simulated.
HOPELESS_DB = 13.0
BATCH_BYTES = 6_000_000  # stays in the processor's cache

Rows = NDArray[np.int64]


@dataclass(frozen=True)
class Sector:
    """One station's antenna. The name keys its fading and noise."""

    name: str
    bearing_deg: float
    tilt_deg: float


@dataclass(frozen=True)
class Air:
    """One station's links to many positions. All values are in units of one bin's noise."""

    radio: RadioSettings
    taps: int
    sector: Sector
    rays: Rays
    moments: Keys  # [position]
    travel_m: NDArray[np.float64]  # [position, 3]: velocity times time, for the Doppler phase

    def audible(self) -> Rows:
        """The positions that the station has any real chance to detect."""
        from scenarios.radio.clusters import mean_power

        power = mean_power(self._gain(self.rays), self.rays.at_site, self._axes())
        total = np.bincount(self.rays.owner, power, len(self.rays))
        return np.flatnonzero(total > 10 ** ((self.radio.detection_db - HOPELESS_DB) / 10))

    def channel(self, rows: Rows) -> NDArray[np.complex64]:
        """The noisy angle-delay channel of equation 3: [row, beam, tap].

        `beam_matrix(rows, columns) @ channel` is each element's impulse response.
        """
        from scenarios.radio.channel import as_complex

        return as_complex(self._simulate(rows, len(rows))[0], self.radio.subcarriers)

    def adcpm(self, rows: Rows) -> NDArray[np.float32]:
        """The power of `channel` (equation 4, for one symbol): [row, beam, tap]."""
        return self._simulate(rows, 1)[1]

    def detections(self, rows: Rows) -> Iterator[tuple[Rows, NDArray[np.float32]]]:
        """In small batches, those of the rows whose signal passes the threshold, with ADCPMs."""
        size = max(1, BATCH_BYTES // (4 * self._beams() * self.taps))
        for first in range(0, len(rows), size):
            batch = rows[first : first + size]
            adcpm = self.adcpm(batch)
            heard = adcpm.max(axis=(1, 2)) > 10 ** (self.radio.detection_db / 10)
            if heard.any():
                yield (batch, adcpm) if heard.all() else (batch[heard], adcpm[heard])

    def _beams(self) -> int:
        return self.radio.array_rows * self.radio.array_columns

    def _axes(self) -> NDArray[np.float64]:
        from scenarios.radio.clusters import array_axes

        return array_axes(self.sector.bearing_deg, self.sector.tilt_deg)

    def _gain(self, rays: Rays) -> NDArray[np.complex128]:
        radio = self.radio
        noise_dbm = THERMAL_NOISE_DBM_HZ + 10 * np.log10(radio.bandwidth_mhz * 1e6)
        snr = 10 ** ((radio.tx_power_dbm - noise_dbm - radio.noise_figure_db) / 10)
        processing_gain = self._beams() * radio.subcarriers
        return np.asarray(rays.gain.astype(np.complex128) * np.sqrt(snr * processing_gain))

    def _simulate(self, rows: Rows, kept: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        from scenarios.radio.channel import noise_bank, snapshots
        from scenarios.radio.clusters import Spread, mean_power

        radio, rays, axes = self.radio, self.rays.take(rows), self._axes()
        bandwidth_hz = radio.bandwidth_mhz * 1e6
        closing_m = np.einsum("ij,ij->i", self.travel_m[rows][rays.owner], rays.at_vehicle)
        doppler = np.exp(2j * np.pi * closing_m * radio.carrier_ghz * 1e9 / LIGHT_MPS)
        gain = self._gain(rays) * doppler
        planes = np.empty((kept, 2, self._beams(), self.taps), np.float32)
        adcpm = np.empty((len(rows), self._beams(), self.taps), np.float32)
        snapshots(
            rays.start,
            gain,
            rays.delay_s * bandwidth_hz,
            rays.at_site,
            rays.direct,
            mean_power(gain, rays.at_site, axes),
            axes,
            Spread(
                float(np.radians(radio.angle_spread_deg)),
                radio.delay_spread_ns * 1e-9 * bandwidth_hz,
                10 ** (radio.k_factor_db / 10),
            ),
            (radio.array_rows, radio.array_columns, radio.subcarriers),
            derive(self.moments[rows], "fading", self.sector.name),
            noise_bank(),
            planes,
            adcpm,
        )
        return planes, adcpm
