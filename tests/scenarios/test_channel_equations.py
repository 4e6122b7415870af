import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from scenarios.radio.air import Air, Sector
from scenarios.radio.channel import as_complex, beam_matrix, respond
from scenarios.radio.clusters import array_axes, element_gain
from scenarios.radio.disturbances import with_blockers, with_clock_error, with_scatterers
from scenarios.radio.keys import moment_keys, normal
from scenarios.radio.packing import pack, unpack
from scenarios.radio.rays import LIGHT_MPS, Rays
from scenarios.radio.settings import RadioSettings

SECTOR = Sector("site/0", 90.0, 0.0)  # faces east


def plain_channel(sub_rays, rows, columns, subcarriers, taps):
    """Equations 1 to 3: responses at every element and subcarrier, then the two transforms."""
    response = np.zeros((columns * rows, subcarriers), complex)
    for real, imaginary, delay, left, up in sub_rays:
        steering = np.kron(
            np.exp(-1j * np.pi * left * np.arange(columns)),
            np.exp(-1j * np.pi * up * np.arange(rows)),
        )
        turning = np.exp(-2j * np.pi * delay * np.arange(subcarriers) / subcarriers)
        response += complex(real, imaginary) * np.outer(steering, turning)

    def shifted(size):
        element, beam = np.indices((size, size))
        return np.exp(-2j * np.pi * element * (beam - size / 2) / size) / np.sqrt(size)

    delays = np.exp(-2j * np.pi * np.outer(range(subcarriers), range(taps)) / subcarriers)
    beams = np.kron(shifted(columns), shifted(rows))
    scale = np.sqrt(rows * columns) * subcarriers
    return beams.conj().T @ response @ delays.conj() / scale


def rays_to(count, range_m=75.0, towards=(1.0, 0.0, 0.0), gain=1e-6, direct=True):
    towards = np.tile(np.float32(towards), (count, 1))
    return Rays(
        np.arange(count + 1),
        np.full(count, gain, np.complex64),
        np.full(count, range_m / LIGHT_MPS),
        towards,
        -towards,
        np.full(count, direct),
    )


def moments(count, seed=0):
    return moment_keys(seed, np.full(count, "car"), np.arange(count, dtype=float))


def air_of(rays, seed=0, **radio):
    count = len(rays)
    return Air(
        RadioSettings(**radio), 128, SECTOR, rays, moments(count, seed), np.zeros((count, 3))
    )


@settings(max_examples=15)
@given(st.integers(0, 2**32 - 1), st.sampled_from([(8, 8), (4, 8), (3, 5)]))
def test_the_fast_channel_is_equations_1_to_4(seed, shape):
    random = np.random.default_rng(seed)
    delays = np.repeat([*random.uniform(0, 60, 3), 17.0], 3)
    sub_rays = np.column_stack(
        [random.normal(size=(12, 2)), delays, random.uniform(-1, 1, (12, 2))]
    )
    planes = np.zeros((2, shape[0] * shape[1], 64), np.float32)
    respond(sub_rays, *shape, 256, planes)
    plain = plain_channel(sub_rays, *shape, 256, 64)
    np.testing.assert_allclose(as_complex(planes, 256), plain, atol=2e-5)
    np.testing.assert_allclose((planes**2).sum(0), np.abs(plain) ** 2, atol=1e-4)


def test_an_on_grid_path_is_one_peak_with_the_place_and_height_of_equation_5():
    left, up, tap = 0.5, -0.25, 40
    towards = np.array([np.sqrt(1 - left**2 - up**2), left, up])
    rays = rays_to(1, tap * LIGHT_MPS / 400e6, towards, gain=1e-3)
    adcpm = air_of(rays, k_factor_db=100).adcpm(np.arange(1))[0]
    beam = int(8 * (left + 1) / 2) * 8 + int(8 * (up + 1) / 2)
    assert np.unravel_index(adcpm.argmax(), adcpm.shape) == (beam, tap)
    azimuth, elevation = np.degrees([np.arctan2(left, towards[0]), np.arcsin(up)])
    element_db = 8 - 12 * (azimuth / 65) ** 2 - 12 * (elevation / 65) ** 2
    snr_db = 23 - 60 + element_db - (-174 + 10 * np.log10(400e6) + 5)
    assert adcpm.max() == pytest.approx(64 * 3168 * 10 ** (snr_db / 10), rel=1e-3)
    assert np.sort(adcpm.ravel())[-2] < 1e-7 * adcpm.max()


def test_noise_is_white_with_a_mean_of_one():
    channel = air_of(rays_to(8, gain=0)).channel(np.arange(8))
    assert stats.kstest(np.abs(channel.ravel()[::7]) ** 2, "expon").pvalue > 1e-3
    for axis in range(3):
        assert abs(np.mean(channel * np.roll(channel, 1, axis).conj())) < 0.02


def test_fading_keeps_a_paths_mean_power_and_splits_it_into_sub_clusters():
    rays = rays_to(300, 40 * LIGHT_MPS / 400e6, gain=1e-4, direct=False)
    profile = air_of(rays).adcpm(np.arange(300)).sum(1).mean(0)
    steady = air_of(rays_to(1, gain=1e-4), k_factor_db=100).adcpm(np.arange(1)).sum()
    assert profile.sum() == pytest.approx(steady, rel=0.1)
    np.testing.assert_allclose(profile[[40, 42, 44]] / profile.sum(), [0.5, 0.3, 0.2], atol=0.06)


def test_a_snapshot_depends_on_its_key_and_not_on_its_company():
    air = air_of(rays_to(6))
    together = air.adcpm(np.arange(6))
    np.testing.assert_array_equal(air.adcpm(np.array([4, 1])), together[[4, 1]])
    assert not np.array_equal(together[0], together[1])
    assert not np.array_equal(air_of(rays_to(6), seed=1).adcpm(np.arange(6)), together)


def test_detection_goes_by_signal_and_not_by_distance():
    def heard(**link):
        air = air_of(rays_to(20, **link))
        return sum(len(rows) for rows, _ in air.detections(air.audible()))

    assert heard(range_m=90, gain=1e-6) == 20
    assert heard(range_m=10, gain=1e-10) == 0
    assert heard(range_m=10, gain=5e-8) == 20
    assert heard(range_m=10, gain=5e-8, towards=(-1, 0, 0)) == 0


def test_the_element_and_the_array_face_the_compass_bearing():
    assert 20 * np.log10(element_gain(1.0, 0.0, 0.0)) == pytest.approx(8)
    assert 20 * np.log10(element_gain(-1.0, 0.0, 0.0)) == pytest.approx(8 - 30)
    np.testing.assert_allclose(array_axes(0, 0), [[0, 1, 0], [-1, 0, 0], [0, 0, 1]], atol=1e-12)
    assert array_axes(90, 15)[0] == pytest.approx([0.9659, 0, -0.2588], abs=1e-4)
    matrix = beam_matrix(4, 8)
    np.testing.assert_allclose(matrix @ matrix.conj().T, np.eye(32), atol=1e-12)


def test_a_vehicles_clock_is_common_to_all_sites_and_a_sites_is_its_own():
    rays, keys = rays_to(4000), moments(4000)

    def offsets_ns(site, **radio):
        late = with_clock_error(rays, keys, site, RadioSettings(**radio))
        return (late.delay_s - rays.delay_s) * 1e9

    np.testing.assert_array_equal(
        offsets_ns("a", clock_error_ns=3), offsets_ns("b", clock_error_ns=3)
    )
    assert offsets_ns("a", clock_error_ns=3).std() == pytest.approx(3, rel=0.05)
    own = [offsets_ns(site, site_clock_error_ns=2) for site in "ab"]
    assert abs(np.corrcoef(own)[0, 1]) < 0.05
    assert stats.kstest(normal(keys, "any"), "norm").pvalue > 1e-3


def test_blockers_weaken_and_scatterers_add_later_paths():
    rays, keys = rays_to(4000), moments(4000)
    weakened = np.abs(with_blockers(rays, keys, 0.4).gain / rays.gain)
    assert np.mean(weakened < 0.11) == pytest.approx(0.4 / 4, abs=0.02)
    more = with_scatterers(rays, keys, 2.0)
    assert len(more.gain) / 4000 == pytest.approx(3, abs=0.1)
    assert (more.delay_s >= rays.delay_s[0] - 1e-15).all()


@given(st.tuples(*[st.floats(-3, 3)] * 2))
def test_a_displaced_direct_path_has_its_geometric_length(shift):
    shift_m = np.array([[*shift, 0.0]])
    moved = rays_to(1).displaced(shift_m)
    assert moved.delay_s[0] * LIGHT_MPS == pytest.approx(
        np.hypot(75 + shift[0], shift[1]), abs=1e-5
    )


def test_stored_rays_come_back_within_their_rounding():
    rays = rays_to(3, 30.0, np.array([0.6, -0.48, -0.64]), gain=3e-6 * np.exp(2j))
    back = unpack(pack(rays))
    np.testing.assert_allclose(back.gain, rays.gain, rtol=1e-3)
    np.testing.assert_allclose(back.delay_s, rays.delay_s, rtol=1e-7)
    np.testing.assert_allclose(back.at_site, rays.at_site, atol=1e-4)
    np.testing.assert_allclose(back.at_vehicle, rays.at_vehicle, atol=1e-4)
