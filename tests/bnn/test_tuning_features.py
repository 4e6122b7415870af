import runpy
from pathlib import Path

import numpy as np
import pytest

from bnn.tuning.features import arrival_angles, clean_phase, uwb_features, wifi_features

ROOM = Path(__file__).parents[2] / "examples" / "wifi_room.py"


def channel(paths):
    """From (gain, angle, delay): a path from the last antenna's side reaches that one first."""
    nearer = 0.5 * np.arange(3)[:, None]  # wavelengths
    hz = 625e3 * np.arange(30)
    return sum(
        gain * np.exp(2j * np.pi * (nearer * np.sin(np.radians(angle)) - hz * delay_s))
        for gain, angle, delay_s in paths
    )[None]


@pytest.mark.parametrize("strong,weak", [(20, -45), (-60, 10), (5, 35)])
def test_two_paths_are_found_with_the_stronger_first(strong, weak):
    csi = channel([(0.4j, weak, 20e-9), (1, strong, 70e-9)])
    csi = csi + 0.003 * np.random.default_rng(0).normal(size=csi.shape)
    assert arrival_angles(csi)[0] == pytest.approx([strong, weak], abs=2)


def test_the_phase_forgets_timing_and_oscillator_but_not_the_angle():
    paths = [(1, 30, 10e-9), (0.3, -20, 90e-9)]
    late = channel([(gain * np.exp(2j), angle, delay + 300e-9) for gain, angle, delay in paths])
    assert clean_phase(late) == pytest.approx(clean_phase(channel(paths)), abs=1e-9)
    assert clean_phase(channel(paths[:1]))[0, 1] == pytest.approx(np.full(30, np.pi / 2))


def test_wifi_columns_hold_what_their_names_say():
    table = wifi_features(10 * channel([(1, 30, 0)]))
    assert table.shape == (1, 182)
    row = table.loc[0, ["amplitude_2_29", "phase_1_0", "aoa_1_deg"]]
    assert list(row) == pytest.approx([20, np.pi / 2, 30])


def test_the_simulated_rooms_first_angle_points_at_the_walker():
    table = runpy.run_path(ROOM)["simulated_room"](walks=2, steps=25)
    true_deg = np.degrees(np.arctan2(table["x"] - 0.3, table["y"] - 0.3) - np.arctan2(3.7, 2.7))
    assert table.shape == (50, 3 + 4 * 182)
    assert np.median(np.abs(table["ap0_aoa_1_deg"] - true_deg)) < 12


def test_an_impulse_response_is_aligned_and_divided_by_its_preamble_count():
    cir = np.zeros((2, 20), complex)
    cir[0, [1, 3]], cir[1, [16, 18]] = [50j, 100], [100, -200]
    table = uwb_features(cir, [100, 200], [3.0, 4.0], before=2, after=5)
    assert table.to_numpy().tolist() == [
        [0, 0, 0.5, 0, 1, 0, 0, 100, 3],
        [0, 0, 0.5, 0, 1, 0, 0, 200, 4],
    ]


def test_arrays_of_the_wrong_kind_are_refused():
    with pytest.raises(ValueError, match="antennas"):
        wifi_features(np.ones((4, 30)))
    with pytest.raises(ValueError, match="packet 0"):
        wifi_features(channel([(np.nan, 0, 0)]))
    with pytest.raises(ValueError, match="above zero"):
        uwb_features(np.ones((1, 9)), [0], [1.0])
