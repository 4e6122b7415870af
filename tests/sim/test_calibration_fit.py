from dataclasses import replace

import numpy as np
import pytest

from nodes.tracking.rows import EPISTEMIC
from nodes.tracking.settings import FusionSettings
from scenarios.traffic.drives import Drives
from sim.replay.advice import survey_advice
from sim.replay.calibrate import fit_calibration
from sim.replay.offline import track
from sim.replay.sensed import Sensed
from sim.results.scores import by_hearing_sites, errors_m

FUSION = FusionSettings(rule="product", motion="random_walk")


def overconfident(seed, size=6000):
    """One, two or three sites hear, and understate their errors by 3, 2 and 1.5."""
    random, time_s = np.random.default_rng(seed), np.arange(size, dtype=float)
    position_m = np.column_stack([np.cumsum(random.normal(0, 2, (size, 2)), 0), np.ones(size)])
    names = np.full(size, "car")
    drives = Drives(names, time_s, position_m, np.zeros((size, 3)), names)
    count = random.integers(1, 4, size)
    position, station = np.nonzero(np.arange(3) < count[:, None])
    sigma_m = 0.05 * np.array([0, 3, 2, 1.5])[count[position], None]
    mean = position_m[position] + sigma_m * random.normal(size=(len(position), 3))
    stated = np.tile(np.eye(3) * 0.05**2, (len(position), 1, 1))
    return Sensed.from_gaussians(drives, np.arange(3), position, station, mean, stated)


def test_a_calibration_holds_on_other_vehicles_for_each_number_of_sites():
    calibration, fresh = fit_calibration(overconfident(0), FUSION), overconfident(1)
    raw, tracks = track(fresh, FUSION), track(fresh, FUSION, calibration)
    np.testing.assert_array_equal(raw["est_x_m"], tracks["est_x_m"])
    for sites in ("1", "2", "3+"):
        assert by_hearing_sites(raw)[sites].coverage(0.95) < 0.8
        assert by_hearing_sites(tracks)[sites].coverage(0.95) == pytest.approx(0.95, abs=0.025)
        assert by_hearing_sites(tracks)[sites].coverage(0.5) == pytest.approx(0.5, abs=0.06)
    assert 0.001 < np.mean(errors_m(tracks) > tracks["protection_m"]) <= 0.01


def test_survey_advice_leads_with_the_most_doubtful_place():
    sensed = overconfident(0, 3000)
    centre_m = sensed.drives.position_m[1500, :2]
    doubtful = np.linalg.norm(sensed.drives.position_m[sensed.position, :2] - centre_m, axis=1) < 10
    sensed.rows[:, EPISTEMIC] = np.where(doubtful, 2.0, 0.01)
    advice = survey_advice(sensed)
    assert np.hypot(advice["x_m"][0] - centre_m[0], advice["y_m"][0] - centre_m[1]) < 10
    assert advice["epistemic_m"][0] == pytest.approx(2)


def test_an_ellipse_is_wide_where_most_stations_do_not_know_the_street():
    known, fresh = overconfident(0, 1000), overconfident(1, 100)
    known.rows[:, EPISTEMIC] = 0.02
    fresh.rows[:, EPISTEMIC] = np.where(fresh.position == 50, 2.0, 0.02)
    sigma_m = np.sqrt(track(fresh, FUSION, fit_calibration(known, FUSION))["cov_xx"])
    assert sigma_m[:50].max() < 0.3
    assert sigma_m[50] > 5
    assert sigma_m[60:].max() < 0.3


def test_an_ellipse_is_wider_beside_the_surveyed_lanes():
    calibration = fit_calibration(overconfident(0, 1000), FUSION)
    fresh = overconfident(1, 1)
    plain = track(fresh, FUSION, calibration).iloc[0]
    for aside_m, more_m in {0.5: 0, 4: 0.06, 50: 0.1}.items():
        east_m = plain["est_x_m"] + np.arange(-20, 20, 3.0)
        lane = [[each_m, plain["est_y_m"] + aside_m, 1, 0] for each_m in east_m]
        beside = track(replace(fresh, lanes=np.array(lane)), FUSION, calibration).iloc[0]
        assert beside["est_x_m"] == plain["est_x_m"]
        assert beside["cov_yy"] - plain["cov_yy"] == pytest.approx(more_m**2)
        assert (beside["protection_m"] > plain["protection_m"]) == (more_m > 0)
