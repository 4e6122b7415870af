"""The tuning paper's WiFi features, on a SIMULATED room: its own measurements are not public.

    python examples/wifi_room.py simulated_room.csv
    bbk-sim tune simulated_room.csv --target x,y --group walk --budget 30

An empty room of 8 x 6 m has an access point in each corner, with three antennas and 30 subcarriers.
Each hears the direct path and the walls' mirror images, with noise and a fresh error of timing and
phase on every packet. There is no furniture and no body, so a real room is harder.
"""

import itertools
import sys

import numpy as np
import pandas as pd

from bnn.tuning.features import wifi_features

ROOM_M = np.array([8.0, 6.0])
ACCESS_POINTS_M = np.array([[0.3, 0.3], [7.7, 0.3], [7.7, 5.7], [0.3, 5.7]])
FREQUENCIES_HZ = 5.32e9 + 625e3 * (np.arange(30) - 14.5)
LIGHT_MPS = 299_792_458.0
REFLECTION, SNR_DB, TIMING_S = -0.4, 25, 25e-9


def walk(steps, random):
    """[step, 2]: a curved path that keeps a metre from the walls."""
    turns = random.uniform(0.02, 0.1, 2) * np.arange(steps)[:, None] + random.uniform(0, 7, 2)
    return ROOM_M / 2 + (ROOM_M / 2 - 1) * np.sin(turns)


def measure(positions_m, access_point_m, random):
    """CSI [packet, antenna, subcarrier]. The array faces the middle of the room."""
    east, north = ROOM_M / 2 - access_point_m
    half_wavelength_m = LIGHT_MPS / FREQUENCIES_HZ.mean() / 2
    step_m = half_wavelength_m * np.array([north, -east]) / np.hypot(east, north)
    antennas_m = access_point_m + np.arange(-1, 2)[:, None] * step_m
    csi = 0
    for walls in map(np.array, itertools.product((-1, 0, 1), repeat=2)):
        images_m = np.where(walls, (walls + 1) * ROOM_M - positions_m, positions_m)
        length_m = np.linalg.norm(images_m[:, None] - antennas_m, axis=2)[..., None]
        gain = REFLECTION ** np.abs(walls).sum() / length_m
        csi = csi + gain * np.exp(-2j * np.pi * FREQUENCIES_HZ * length_m / LIGHT_MPS)
    sigma = 10 ** (-SNR_DB / 20) * np.sqrt(np.mean(np.abs(csi) ** 2) / 2)
    csi = csi + sigma * (random.normal(size=csi.shape) + 1j * random.normal(size=csi.shape))
    late_s = random.normal(0, TIMING_S, (len(csi), 1, 1))
    return csi * np.exp(-2j * np.pi * FREQUENCIES_HZ * late_s)


def simulated_room(walks=20, steps=100, seed=0):
    """A row for each packet: the walk, the true position, and each access point's features."""
    random = np.random.default_rng(seed)
    positions_m = np.concatenate([walk(steps, random) for _ in range(walks)])
    table = pd.DataFrame(positions_m, columns=["x", "y"])
    table.insert(0, "walk", np.repeat(np.arange(walks), steps))
    features = [
        wifi_features(measure(positions_m, place_m, random)).add_prefix(f"ap{number}_")
        for number, place_m in enumerate(ACCESS_POINTS_M)
    ]
    return pd.concat([table, *features], axis=1)


if __name__ == "__main__":
    path = sys.argv[1] if len(sys.argv) > 1 else "simulated_room.csv"
    simulated_room().to_csv(path, index=False, float_format="%.5g")
    print(f"Simulated measurements are in {path}")
