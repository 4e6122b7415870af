import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

import bnn  # noqa: F401  before any test imports torch, as in the product

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """An empty cache. To build only once while developing, name a folder in BBK_SIM_TEST_CACHE."""
    folder = os.environ.get("BBK_SIM_TEST_CACHE") or tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BBK_SIM_CACHE", str(folder))
        yield Path(folder)


SMALL = {
    "name": "Small district",
    "sites.count": 3,
    "sites.spacing_m": 100,
    "radio.taps": 256,
    "area.radius_m": 130,
    "traffic.survey_vehicles": 12,
    "traffic.survey_duration_s": 60,
    "traffic.calibration_vehicles": 4,
    "traffic.test_vehicles": 3,
    "traffic.drive_s": 40,
    "training.displaced_copies": 2,
    "training.steps": 200,
    "training.teacher_samples": 10,
}


@pytest.fixture(scope="session")
def small(private_cache, tmp_path_factory):
    """Three sites, sent once through SUMO, Sionna RT and training on Ray. Its backend is local."""
    from sim.experiments.build import build
    from sim.files.scenario import load_scenario

    scenario = load_scenario(None, SMALL)
    if "PYTEST_XDIST_WORKER" in os.environ:  # the first worker builds it, and the other copies it
        shared = tmp_path_factory.getbasetemp().parent / "small"
        with FileLock(shared.with_suffix(".lock")), pytest.MonkeyPatch.context() as patch:
            patch.setenv("BBK_SIM_CACHE", str(shared))
            build(scenario)
        shutil.copytree(shared, private_cache, dirs_exist_ok=True)
    else:
        build(scenario)
    return scenario.changed({"cluster.backend": "local"})


@pytest.fixture(scope="session")
def small_builder(small):
    from sim.build.builder import Builder
    from sim.cluster.pool import open_pool

    with open_pool(small.cluster) as pool:
        yield Builder(small, pool)


def pytest_sessionfinish(session):
    """A skipped test fails the run."""
    if session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
