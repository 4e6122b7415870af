"""The default student on a street whose three paths are known in closed form."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import bbk_sim
from bnn.runtime import peaks as p
from bnn.runtime.grid import LIGHT_MPS, Grid
from bnn.runtime.native import compiled
from scenarios.radio.air import Air, Sector
from scenarios.radio.keys import moment_keys
from scenarios.radio.rays import Rays
from scenarios.radio.settings import RadioSettings

GRID = Grid(8, 8, 224, 400e6)
SHAPE = {"rows": 8, "columns": 8, "bandwidth_mhz": 400}
# The site, and its images in walls along y = 25 and y = -40.
SOURCES_M = np.array([[0, 0, 20.0], [0, 50, 20], [0, -80, 20]])
GAP_M = (70, 95)  # of the street, which the survey leaves out


def snapshots(places_m, seed, sources=3):
    offsets_m = places_m[:, None] - SOURCES_M[:sources]
    length_m = np.linalg.norm(offsets_m, axis=-1)
    away = (offsets_m / length_m[..., None]).astype(np.float32)
    direct = np.tile(np.arange(sources) == 0, len(places_m))
    at_site = np.where(direct[:, None], 1, np.float32([1, -1, 1])) * away.reshape(-1, 3)
    rays = Rays(
        np.arange(len(places_m) + 1) * sources,
        (np.where(direct, 2e-4, 1e-4) / length_m.ravel()).astype(np.complex64),
        length_m.ravel() / LIGHT_MPS,
        at_site,
        -away.reshape(-1, 3),
        direct,
    )
    keys = moment_keys(seed, np.full(len(rays), "car"), np.arange(len(rays), dtype=float))
    air = Air(RadioSettings(), GRID.taps, Sector("s", 90, 15), rays, keys, 0 * places_m)
    return air.adcpm(np.arange(len(rays)))


def street(count, seed):
    random = np.random.default_rng(seed)
    places = [random.uniform(40, 120, count), random.normal(5, 1, count), np.full(count, 1.5)]
    places_m = np.column_stack(places)
    return places_m, np.maximum(GAP_M[0] - places_m[:, 0], places_m[:, 0] - GAP_M[1])


@pytest.fixture(scope="module")
def student():
    places_m, outside_m = street(3000, 0)
    places_m = places_m[outside_m > 0]
    # In watts, as a receiver would give them.
    return bbk_sim.train_student(1e-12 * snapshots(places_m, 0), places_m, **SHAPE)


@settings(max_examples=25)
@given(st.floats(30, 150), st.floats(-20, 20))
def test_a_peak_has_its_paths_range_and_direction(east_m, north_m):
    place_m = np.array([[east_m, north_m, 1.5]])
    peaks = np.empty((1, p.PEAKS, p.PEAK_SIZE), np.float32)
    compiled(p.find_peaks)(snapshots(place_m, 1, 1), p.peak_options(GRID, 3.75), peaks)
    range_m = np.linalg.norm(place_m - SOURCES_M[0])
    assert peaks[0, 0, p.RANGE] == pytest.approx(range_m, abs=0.1)
    assert peaks[0, 0, p.LEFT] == pytest.approx(north_m / range_m, abs=0.05)
    assert peaks[0, 1, p.POWER] < peaks[0, 0, p.POWER] - 15  # sidelobes and echoes are no paths


def test_it_places_fresh_snapshots_to_centimetres_within_its_stated_error(student):
    places_m, outside_m = street(600, 1)
    places_m = places_m[outside_m > 2]
    said = student(snapshots(places_m, 1))
    error_m = (said.mean[:, :3] - places_m)[:, :2]
    covariance = (said.aleatoric + said.epistemic)[:, :2, :2]
    squared = np.vecdot(error_m, np.linalg.solve(covariance, error_m[..., None])[..., 0])
    assert np.median(np.hypot(*error_m.T)) < 0.08
    assert np.mean(squared < 5.99) > 0.85
    assert np.median(np.trace(covariance, axis1=1, axis2=2)) < 0.3**2
    assert said.mean[:, 2] == pytest.approx(1.5, abs=0.01)
    assert np.linalg.eigvalsh(said.epistemic[:, :2, :2]).min() > 0


def test_its_epistemic_part_marks_the_stretch_that_was_never_surveyed(student):
    places_m, outside_m = street(600, 2)
    clear = (outside_m > 0) | (outside_m < -5)
    said = student(snapshots(places_m[clear], 2))
    doubt = np.where(said.trust > 0, np.trace(said.epistemic[:, :2, :2], axis1=1, axis2=2), 1e9)
    assert roc_auc_score(outside_m[clear] < 0, doubt) > 0.95


def test_a_batch_gives_each_snapshots_own_result_and_noise_gives_none(student, tmp_path):
    adcpm = snapshots(street(5, 3)[0], 3)
    adcpm[2] = 1
    student.save(tmp_path / "0.onnx")
    together, again = student(adcpm), bbk_sim.load_student(tmp_path / "0.onnx")
    alone = np.concatenate([again(each[None]).mean for each in adcpm])
    np.testing.assert_allclose(together.mean, alone, atol=1e-4)
    assert together.trust[2] == 0


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda adcpm, places: (adcpm[:, :32], places), "8 x 8 beams"),
        (lambda adcpm, places: (adcpm + 0j, places), "give the power"),
        (lambda adcpm, places: (10 * np.log10(adcpm), places), "not decibels"),
        (lambda adcpm, places: (adcpm, places[1:]), "one of each"),
        (lambda adcpm, places: (adcpm, places * np.nan), "row 0"),
        (lambda adcpm, places: (adcpm, places / 1e5), "not degrees"),
        (lambda adcpm, places: (adcpm, places), "too small"),
    ],
)
def test_a_bad_survey_is_refused_with_its_cause(spoil, message):
    places_m = street(20, 4)[0]
    with pytest.raises(bbk_sim.InputError, match=message):
        bbk_sim.train_student(*spoil(snapshots(places_m, 4), places_m), **SHAPE)


def test_a_damaged_file_is_refused(student, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(student.onnx[:-100])
    with pytest.raises(bbk_sim.InputError, match="is no student"):
        bbk_sim.load_student(tmp_path / "cut.onnx")
