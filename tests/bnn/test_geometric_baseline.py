import math

import numpy as np
import pytest
from filterpy.kalman import ExtendedKalmanFilter
from scipy.optimize import approx_fprime

from bnn.baselines.arrivals import arrival, music
from bnn.baselines.geometry import Noise, Sightings, fix
from bnn.runtime.grid import LIGHT_MPS, Grid
from scenarios.radio.clusters import array_axes

SITES_M = np.array([[0, 110, 25], [-95, -60, 25], [90, -50, 31.0]])
AXES = np.array([array_axes(bearing, 15)[1:] for bearing in (180, 60, 300)])
GNSS_SIGMA_M = np.array([2, 2, 0.1])
SIGMAS = np.array([0.05, 0.004, 0.006])


def plain_response(grid, paths, subcarriers):
    """Equations 1 and 2 and an inverse FFT, for paths of (gain, range, left, up)."""
    column, row = np.divmod(np.arange(grid.beams), grid.rows)
    hertz = np.arange(subcarriers) * grid.bandwidth_hz / subcarriers
    spectrum = sum(
        gain
        * np.outer(
            np.exp(-1j * np.pi * (column * left + row * up)),
            np.exp(-2j * np.pi * hertz * range_m / LIGHT_MPS),
        )
        for gain, range_m, left, up in paths
    )
    return np.fft.ifft(spectrum)[:, : grid.taps]


@pytest.mark.parametrize("grid", [Grid(8, 8, 128, 4e8), Grid(4, 8, 64, 1e8), Grid(2, 2, 128, 4e8)])
def test_a_direct_path_is_found_between_taps_and_beams_before_a_stronger_echo(grid):
    random = np.random.default_rng(0)
    for _ in range(5):
        direct = [random.uniform(10, 30) * grid.tap_m, *random.uniform(-0.6, 0.6, 2)]
        echo = [direct[0] + 25 * grid.tap_m, 0.7, 0.1]
        response = plain_response(grid, [(1j, *direct), (1.3, *echo)], 512)
        range_m, *cosines = arrival(response, grid, 512)
        assert range_m == pytest.approx(direct[0], abs=0.03 * grid.tap_m)
        assert cosines == pytest.approx(direct[1:], abs=0.01)


def test_music_peaks_where_the_written_out_spectrum_does():
    random = np.random.default_rng(1)
    looks = plain_response(Grid(2, 2, 3, 4e8), [(1, 0.6, 0.31, -0.22)], 64).reshape(2, 2, 3)
    looks = looks + 0.1 * (random.normal(size=looks.shape) + 1j * random.normal(size=looks.shape))
    covariance = looks.reshape(4, 3) @ looks.reshape(4, 3).conj().T
    noise = np.linalg.eigh(covariance + covariance[::-1, ::-1].conj())[1][:, :-1]
    left, up = (each.ravel() for each in np.meshgrid(*[np.linspace(-1, 1, 501)] * 2))
    steering = np.exp(-1j * np.pi * np.array([0 * up, up, left, left + up]))
    best = (1 / np.sum(np.abs(noise.conj().T @ steering) ** 2, axis=0)).argmax()
    assert music(looks) == pytest.approx((left[best], up[best]), abs=0.003)


def expected(position_m):
    apart = position_m - SITES_M
    range_m = np.linalg.norm(apart, axis=1)
    return np.column_stack([range_m, (AXES @ apart[..., None])[..., 0] / range_m[:, None]])


@pytest.mark.parametrize("clock_m", [0.0, 0.4, math.inf])
def test_the_fix_is_the_update_of_an_independent_ekf(clock_m):
    random = np.random.default_rng(2)
    truth_m = np.array([12, -7, 1.5])
    gnss_m = truth_m + GNSS_SIGMA_M * random.normal(size=3)
    measured = expected(truth_m) + 0.5 * SIGMAS * random.normal(size=(3, 3))
    measured[:, 0] += min(clock_m, 30)
    ranges = np.tile([1.0, 0, 0], 3)
    noise, use = np.diag(np.tile(SIGMAS**2, 3)), np.eye(9)
    if math.isinf(clock_m):  # explicit differences against the first site
        use = (use - np.outer(ranges, use[0]))[1:]
    else:
        noise += clock_m**2 * np.outer(ranges, ranges)

    def observe(position_m):
        return use @ expected(position_m).ravel()

    oracle = ExtendedKalmanFilter(3, len(use))
    oracle.x, oracle.P = gnss_m.copy(), np.diag(GNSS_SIGMA_M**2)
    oracle.update(
        use @ measured.ravel(), lambda x: approx_fprime(x, observe), observe, use @ noise @ use.T
    )
    sightings = Sightings(SITES_M, AXES, measured)
    mean_m, covariance = fix(gnss_m, GNSS_SIGMA_M, sightings, Noise(SIGMAS, clock_m))
    np.testing.assert_allclose(mean_m, oracle.x, atol=0.06)  # it linearises once, metres off
    np.testing.assert_allclose(np.diag(covariance), np.diag(oracle.P), rtol=0.1)
    assert np.linalg.norm(mean_m - truth_m) < 0.1


def test_without_line_of_sight_the_fix_is_the_gnss_reading():
    nothing = Sightings(SITES_M[:0], AXES[:0], np.empty((0, 3)))
    mean_m, covariance = fix(np.array([1.0, 2, 3]), GNSS_SIGMA_M, nothing, Noise(SIGMAS))
    np.testing.assert_allclose(mean_m, [1, 2, 3])
    np.testing.assert_allclose(covariance, np.diag(GNSS_SIGMA_M**2))


def test_one_wild_angle_hardly_moves_the_fix():
    truth_m = np.array([12, -7, 1.5])
    measured = expected(truth_m)
    measured[1, 1] += 0.8
    mean_m, _ = fix(truth_m + 1, GNSS_SIGMA_M, Sightings(SITES_M, AXES, measured), Noise(SIGMAS))
    assert np.linalg.norm(mean_m[:2] - truth_m[:2]) < 0.1
