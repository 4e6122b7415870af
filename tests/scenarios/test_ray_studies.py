"""The studies hold free-space paths, so geometry is the oracle."""

import numpy as np
import pytest

from scenarios.city.frame import Coordinates, Frame, Origin
from scenarios.errors import InputError
from scenarios.radio.rays import LIGHT_MPS
from scenarios.settings import SiteSettings
from scenarios.studies.reading import read_study
from scenarios.studies.study import Study
from tests import study_files, town_files
from tests.study_files import RECEIVERS_M, SITES_M, free_space


@pytest.mark.parametrize("write", [study_files.insite, study_files.ray_tables])
def test_paths_have_their_gain_delay_and_directions(write, tmp_path):
    study = Study.from_arrays(read_study(write(tmp_path), SiteSettings()).to_arrays())
    assert (study.sites.names, study.carrier_ghz, study.bandwidth_mhz) == (
        ("West", "East"),
        3.5,
        100,
    )
    np.testing.assert_allclose(study.receivers_m, RECEIVERS_M)
    np.testing.assert_allclose(study.sites.position_m, SITES_M)
    assert np.array_equal(study.reached(), RECEIVERS_M[:, 0] < 50)
    for site, site_m in enumerate(SITES_M):
        places_m = RECEIVERS_M[[40, 3, 40]]
        rays = study.rays_at(site, places_m)
        length_m = np.linalg.norm(places_m - site_m, axis=1)
        assert rays.line_of_sight().all()
        np.testing.assert_allclose(rays.delay_s * LIGHT_MPS, length_m)
        np.testing.assert_allclose(rays.gain, free_space(length_m), rtol=1e-5)
        np.testing.assert_allclose(rays.at_site, (places_m - site_m) / length_m[:, None], atol=1e-6)
        np.testing.assert_allclose(rays.at_vehicle, -rays.at_site, atol=1e-6)


def test_directions_turn_with_the_positions_from_a_grid_to_true_north(tmp_path):
    study = read_study(study_files.ray_tables(tmp_path), SiteSettings()).local(
        Coordinates(town_files.UTM, town_files.OFFSET),
        Origin(Frame(town_files.LAT, town_files.LON)),
    )
    line_m = study.receivers_m[0] - study.sites.position_m[0]
    np.testing.assert_allclose(study.rays[0].at_site[0], line_m / np.linalg.norm(line_m), atol=2e-4)


@pytest.mark.parametrize(
    ("write", "name", "change", "message"),
    [
        (
            study_files.insite,
            "*/*paths.t001_01*",
            lambda t: t[: t.index("\n7 1")],
            "line 38: .*cut off",
        ),
        (
            study_files.insite,
            "*/*paths.t001_01*",
            lambda t: t.replace("\n1 0 ", "\n1 "),
            "with its phase",
        ),
        (
            study_files.ray_tables,
            "paths.csv",
            lambda t: t.replace("East", "Est"),
            "not in sites.csv",
        ),
        (study_files.ray_tables, "paths.csv", lambda t: t.replace(",0,-", ",0,"), "column gain_db"),
        (
            study_files.ray_tables,
            "paths.csv",
            lambda t: t.replace("delay_ns", "delay_s"),
            "column delay_s",
        ),
        (study_files.ray_tables, "receivers.csv", lambda t: t.replace("r1,", "r0,"), "there twice"),
        (
            study_files.ray_tables,
            "rays.toml",
            lambda t: t.replace("= 1\n", "= 2\n"),
            "format_version",
        ),
    ],
)
def test_a_bad_study_is_refused_with_its_cause(write, name, change, message, tmp_path):
    file = next(write(tmp_path).glob(name))
    file.write_text(change(file.read_text()))
    with pytest.raises(InputError, match=message):
        read_study(tmp_path, SiteSettings())
