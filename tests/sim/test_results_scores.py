import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sim.results.intervals import paired_intervals
from sim.results.scores import misses, quantile, score
from tests.sim import made_up


def table(errors_m, vehicles="v", variance=1.0):
    east = {"x_m": 0.0, "est_x_m": np.asarray(errors_m, float), "y_m": 0.0, "est_y_m": 0.0}
    spread = {"cov_xx": variance, "cov_xy": 0.0, "cov_yy": variance}
    return pd.DataFrame({"vehicle": vehicles, **east, **spread})


def test_density_and_coverage_agree_with_scipy():
    tracks = made_up.tracks(made_up.drives(["a", "b"], 60), lost=0)
    inside, densities = [], []
    for row in tracks.itertuples():
        covariance = np.array([[row.cov_xx, row.cov_xy], [row.cov_xy, row.cov_yy]])
        miss = np.array([row.x_m - row.est_x_m, row.y_m - row.est_y_m])
        densities.append(stats.multivariate_normal(cov=covariance).logpdf(miss))
        inside.append(miss @ np.linalg.solve(covariance, miss) <= stats.chi2(2).ppf([0.5, 0.95]))
    scores = score(tracks)
    assert scores.log_likelihood == pytest.approx(np.mean(densities))
    assert [scores.coverage_50, scores.coverage_95] == pytest.approx(np.mean(inside, axis=0))


def test_an_empty_estimate_is_an_infinite_error_and_no_part_of_coverage():
    scores = score(table([0.1, 0.2, 9.0, np.nan, np.nan]))
    assert (scores.p50_m, scores.p95_m) == (9.0, math.inf)
    assert (scores.under_1m, scores.availability) == (0.4, 0.6)
    assert scores.coverage_95 == pytest.approx(2 / 3)


def test_a_covariance_that_is_not_positive_holds_nothing():
    assert misses(table([0.0, 0.1], variance=-1.0)).coverage(0.95) == 0


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=30), st.floats(0, 1))
def test_the_quantile_of_finite_values_is_numpys(values, level):
    assert quantile(values, level) == pytest.approx(np.quantile(values, level), abs=1e-6)


def fleet(seed=0, vehicles=30, steps=20):
    """Errors that differ between vehicles far more than along a drive."""
    random = np.random.default_rng(seed)
    errors_m = random.lognormal(0, 1, (vehicles, 1)) * random.lognormal(0, 0.05, (vehicles, steps))
    return errors_m, np.repeat(np.arange(vehicles), steps).astype(str)


def figure(intervals, method, name):
    return intervals.set_index(["method", "figure"]).loc[method, name]


def test_intervals_agree_with_scipys_bootstrap_of_vehicles():
    errors_m, vehicles = fleet()
    ours = figure(paired_intervals({"a": table(errors_m.ravel(), vehicles)}, 0), "a", "under_1m")
    shares = (errors_m < 1).mean(axis=1)
    theirs = stats.bootstrap([shares], np.mean, method="percentile", rng=0).confidence_interval
    assert ours["value"] == pytest.approx(shares.mean())
    assert (ours["value_low"], ours["value_high"]) == pytest.approx(tuple(theirs), abs=0.03)
    assert ours["value_high"] - ours["value_low"] > 0.25  # resampling positions would give 0.08


def test_pairing_shows_a_small_difference_that_separate_intervals_hide():
    errors_m, vehicles = fleet()
    tracks = {"a": table(errors_m.ravel(), vehicles), "b": table(1.05 * errors_m.ravel(), vehicles)}
    intervals = paired_intervals(tracks, 0)
    first, second = figure(intervals, "a", "p50_m"), figure(intervals, "b", "p50_m")
    assert second["value_low"] < first["value"] < second["value"] < first["value_high"]
    assert second["difference_low"] > 0
    assert (second["ratio_low"], second["ratio_high"]) == pytest.approx((1.05, 1.05))


def test_one_vehicle_gives_no_interval():
    row = figure(paired_intervals({"a": table([1.0, 2.0, 3.0])}, 0), "a", "p50_m")
    assert row["value"] == 2
    assert math.isnan(row["value_low"]) and math.isnan(row["value_high"])


def test_two_infinite_figures_are_not_taken_for_equal():
    vehicles = ["u", "u", "v", "v"]
    tracks = {"a": table([1, 1, np.nan, np.nan], vehicles), "b": table([2, 2, 2, np.nan], vehicles)}
    row = figure(paired_intervals(tracks, 0), "b", "p95_m")
    assert (row["difference_low"], row["difference_high"]) == (-math.inf, math.inf)
