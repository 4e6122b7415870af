import numpy as np
import pytest
from filterpy.common import Q_continuous_white_noise
from filterpy.kalman import KalmanFilter
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from bnn.runtime.estimate import Estimate
from bnn.runtime.native import compiled
from nodes.tracking import rows as r
from nodes.tracking.gaussian import Gaussian
from nodes.tracking.lanes import NO_LANES, lane_points
from nodes.tracking.tracker import PlugInTracker, Tracker, tracker_options
from sim.replay.equipment import likelihood_rows

NONE = np.zeros((1, r.TRACK_SIZE))
seeds = st.integers(0, 2**32 - 1)


def options(rule="robust", motion="switching", clock_m=0.0):
    return tracker_options(rule, motion, 1.5, 2.0, 10.0, clock_m)


def tracker(*settings, lanes=NO_LANES, **named):
    return Tracker(options(*settings, **named), lanes, compiled)


def rows(means, covariances):
    means, covariances = np.array(means, float), np.array(covariances, float)
    return likelihood_rows(Estimate.of(means, covariances, 0 * covariances), np.zeros(3)).copy()


def step(tracker, track, heard, time_s, sites=None):
    sites = np.arange(len(heard)) if sites is None else np.array(sites)
    return tracker.step(track, heard[None], sites, time_s).copy()


def moments(track):
    covariance = track[0, r.COVARIANCE : r.BELIEF_SIZE].reshape(6, 6)
    return track[0, r.MEAN : r.COVARIANCE], covariance


def sightings(random, position_m, count, sigma_m=0.05):
    """Stations that are sure along a direction of their own, and loose across it."""
    axes = np.linalg.qr(random.normal(size=(count, 3, 3)))[0]
    roots = axes * sigma_m * np.array([1, 3, 20])
    means = position_m + (roots @ random.normal(size=(count, 3, 1)))[..., 0]
    return means, roots @ roots.mT


@settings(max_examples=10)
@given(seeds, st.sampled_from(["constant_velocity", "random_walk"]))
def test_the_product_rule_is_a_kalman_filter(seed, motion):
    random, ours = np.random.default_rng(seed), tracker("product", motion)
    moving = motion == "constant_velocity"
    kalman = KalmanFilter(5, 3)  # east, north, up, and the velocity
    kalman.H, kalman.P = np.eye(3, 5), np.diag([1e8, 1e8, 1e8, 64 * moving, 64 * moving])
    track, time_s = NONE, 0.0
    for turn in range(12):
        dt = random.uniform(0.2, 2)
        time_s += dt
        count = random.integers(turn == 0, 5)
        means, covariances = sightings(random, [300 + 8 * time_s, -200, 1.5], count)
        if turn == 0:
            kalman.x[:3, 0] = means[0]
        else:
            kalman.F, kalman.Q = np.eye(5), np.diag([4 * dt, 4 * dt, 0.01 * dt, 0, 0])
            for pair in [[0, 3], [1, 4]] * moving:
                kalman.F[*pair] = dt
                kalman.Q[np.ix_(pair, pair)] = Q_continuous_white_noise(2, dt, 1.5**2)
            kalman.predict()
        for mean, covariance in zip(means, covariances, strict=True):
            kalman.update(mean, covariance + np.diag([0, 0, 0.05**2]))
        track = step(ours, track, rows(means, covariances), time_s)
        (mean, covariance), kept = moments(track), [0, 1, 2, 4, 5]
        np.testing.assert_allclose(mean[kept], kalman.x[:, 0], atol=1e-4)
        np.testing.assert_allclose(covariance[np.ix_(kept, kept)], kalman.P, rtol=1e-3, atol=1e-5)


def test_intersection_counts_a_repeated_likelihood_once_and_picks_the_best_weights():
    mean, round_ = [10, 20, 1.5], np.eye(3) * 0.25
    _, once = moments(step(tracker("intersection"), NONE, rows([mean] * 4, [round_] * 4), 0))
    assert once[0, 0] == pytest.approx(0.25, rel=1e-4)
    one, two = np.diag([0.01, 4, 1]), np.diag([1, 0.09, 1])
    _, ours = moments(step(tracker("intersection"), NONE, rows([mean] * 2, [one, two]), 0))

    def area(weight):
        return 1 / np.prod(weight / np.diag(one)[:2] + (1 - weight) / np.diag(two)[:2])

    best = minimize_scalar(area, bounds=(0, 1)).fun
    assert np.linalg.det(ours[:2, :2]) == pytest.approx(best, rel=0.01)


@given(seeds, st.sampled_from(r.RULES))
def test_a_silent_sender_changes_no_bit_and_vehicles_do_not_mix(seed, rule):
    random, ours = np.random.default_rng(seed), tracker(rule)
    first, heard = (rows(*sightings(random, [x, 5, 1.5], 4)) for x in (0, 6))
    track = step(ours, NONE, first, 0)
    alone = step(ours, track, heard, 1, [0, 0, 1, 2])
    padded = step(ours, track, np.insert(heard, 2, 0, axis=0), 1, [0, 0, 0, 1, 2])
    np.testing.assert_array_equal(alone, padded)
    both = ours.step(np.vstack([NONE, track]), np.stack([first, heard]), np.array([0, 0, 1, 2]), 1)
    np.testing.assert_array_equal(both[1:], alone)
    assert np.linalg.eigvalsh(moments(alone)[1])[0] > 0


@settings(max_examples=30)
@given(seeds)
def test_the_robust_rule_outvotes_a_confidently_wrong_station(seed):
    means, covariances = sightings(np.random.default_rng(seed), [0, 0, 1.5], 7)
    means[0], covariances[0] = [7, -7, 1.5], np.eye(3) * 0.02**2
    robust, product = (
        np.hypot(*moments(step(tracker(rule), NONE, rows(means, covariances), 0))[0][:2])
        for rule in ("robust", "product")
    )
    assert robust < 0.3 < 3 < product


def test_a_lost_track_is_found_again_within_three_rounds():
    ours, track = tracker(), NONE
    for time_s in range(13):
        position_m = [8 * time_s, 0 if time_s < 10 else 80, 1.5]
        track = step(ours, track, rows([position_m] * 2, [np.eye(3) * 0.01] * 2), time_s)
    assert moments(track)[0][:2] == pytest.approx([96, 80], abs=0.2)


def test_a_track_coasts_and_then_ends():
    ours, track, nothing = tracker(), NONE, np.zeros((0, r.LIKELIHOOD_SIZE))
    assert not step(ours, NONE, nothing, 0).any()
    for time_s in range(5):
        track = step(ours, track, rows([[8 * time_s, 0, 1.5]], [np.eye(3) * 0.01]), time_s)
    mean, covariance = moments(step(ours, track, nothing, 6))
    assert mean[:2] == pytest.approx([48, 0], abs=0.3)
    assert covariance[0, 0] > 10 * moments(track)[1][0, 0]
    assert step(ours, track, nothing, 14).any()
    assert not step(ours, track, nothing, 14.1).any()


def test_a_standing_vehicle_averages_its_rounds():
    random, ours, track = np.random.default_rng(1), tracker(), NONE
    for time_s in range(40):
        mean = [*random.normal(0, 0.1, 2), 1.5]
        track = step(ours, track, rows([mean], [np.eye(3) * 0.01]), time_s)
    assert track[0, r.STANDING] > 0.99
    assert moments(track)[1][0, 0] < 0.06**2
    assert np.hypot(*moments(track)[0][:2]) < 0.06


def test_stations_share_an_unknown_clock_offset():
    # Each measures only its range plus the offset, which is 20 m.
    estimate = Estimate.empty(4)
    for n, turn in enumerate([0.3, 2.0, 3.4, 5.0]):
        slopes = np.array([np.cos(turn), np.sin(turn), 0, 1])
        information = np.outer(slopes, slopes) / 0.05**2 + np.diag([0.01, 0.01, 1, 0])
        estimate.mean[n], estimate.trust[n] = [50, 60, 1.5, 20] + 3 * (slopes * [1, 1, 0, -1]), 1
        estimate.core[n] = estimate.aleatoric[n] = np.linalg.inv(information)
    heard = likelihood_rows(estimate, np.zeros(3))
    mean, _ = moments(step(tracker(clock_m=30.0), NONE, heard, 0))
    assert mean[[0, 1, 3]] == pytest.approx([50, 60, 20], abs=0.02)


@pytest.mark.parametrize(("north_m", "sigma_m", "expected_m"), [(0, 2, -1.6), (5, 0.2, 5)])
def test_lanes_settle_a_loose_track_but_yield_to_a_sure_one(north_m, sigma_m, expected_m):
    east_m = np.arange(-20, 120.0)
    points = [[x, side * -1.6, 1.5] for x in east_m for side in (1, -1)]
    lanes = lane_points(np.array(points), np.tile([[8.0, 0, 0], [-8, 0, 0]], (len(east_m), 1)))
    ours, track = tracker(lanes=lanes), NONE
    for time_s in range(6):
        heard = rows([[8 * time_s, north_m, 1.5]], [np.diag([0.05, sigma_m, 1]) ** 2])
        track = step(ours, track, heard, time_s)
    assert moments(track)[0][1] == pytest.approx(expected_m, abs=0.4)


def test_a_users_product_rule_gives_the_built_in_ones_tracks():
    def product(prior, likelihoods):
        parts = [prior, *likelihoods]
        return Gaussian(sum(g.information for g in parts), sum(g.vector for g in parts))

    random, tracks = np.random.default_rng(2), [NONE, NONE]
    both = options("product", "constant_velocity")
    trackers = Tracker(both, NO_LANES, compiled), PlugInTracker(both, NO_LANES, compiled, product)
    for time_s in range(6):
        heard = rows(*sightings(random, [8 * time_s, 0, 1.5], 0 if time_s == 3 else 3))
        tracks = [step(*pair, heard, time_s) for pair in zip(trackers, tracks, strict=True)]
        np.testing.assert_allclose(*(each[0, : r.BELIEF_SIZE] for each in tracks), atol=1e-6)
    with pytest.raises(TypeError, match="must return a Gaussian"):
        step(PlugInTracker(both, NO_LANES, compiled, lambda *_: None), NONE, heard, 0)


def test_the_machine_code_does_what_the_python_says():
    random, tracks = np.random.default_rng(3), [NONE, NONE]
    trackers = tracker(), Tracker(options(), NO_LANES, lambda kernel: kernel)
    for time_s in range(4):
        heard = rows(*sightings(random, [8 * time_s, 0, 1.5], 5))
        tracks = [step(*pair, heard, time_s) for pair in zip(trackers, tracks, strict=True)]
    np.testing.assert_allclose(*tracks, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("covariance", [np.zeros((3, 3)), -np.eye(3), np.full((3, 3), np.nan)])
def test_what_is_no_gaussian_says_nothing(covariance):
    assert not rows([[0, 0, 0]], [covariance]).any()
