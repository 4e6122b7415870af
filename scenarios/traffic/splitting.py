"""A user's own vehicles, shared out whole among survey, calibration and test."""

import numpy as np

from scenarios.errors import InputError
from scenarios.radio.keys import name_key
from scenarios.seeds import keyed
from scenarios.settings import TrafficSettings
from scenarios.traffic.records import Records

_CELL_M = 3.0


def room_for(traffic: TrafficSettings, test_vehicles: int) -> int:
    """How many records to keep of a trace, so that there are vehicles to choose from."""
    scored = (traffic.calibration_vehicles + test_vehicles) * traffic.drive_s
    wanted = 4 * (traffic.survey_vehicles * traffic.survey_drive_s + scored)
    return 100_000 * min(-(-wanted // 100_000), 40)


def split_vehicles(
    records: Records, traffic: TrafficSettings, test_vehicles: int, subject: object
) -> tuple[Records, Records, Records]:
    """All that the survey's vehicles log, then the calibration's and the test's drives.

    With too few vehicles all three shrink alike. The test's seed and size move no other vehicle.
    """
    names = _shuffled(np.unique(records.vehicle).tolist(), traffic.survey_seed)
    if len(names) < 3:
        raise InputError(
            f"{subject}: only {len(names)} of its vehicles drive in the area. Survey, calibration "
            "and test need one each. With roads, set traffic.own_survey = false."
        )
    wanted = traffic.survey_vehicles + traffic.calibration_vehicles + traffic.test_vehicles
    share = min(1.0, len(names) / wanted)
    calibrating = min(max(1, int(share * traffic.calibration_vehicles)), len(names) - 2)
    surveying = min(max(1, int(share * traffic.survey_vehicles)), len(names) - calibrating - 1)
    survey, calibration, others = (
        records.take(np.isin(records.vehicle, chosen))
        for chosen in np.split(names, [surveying, surveying + calibrating])
    )
    test = draw_test_vehicles(others, traffic, test_vehicles)
    return survey.moving(), calibration.first(traffic.drive_s), test


def draw_test_vehicles(records: Records, traffic: TrafficSettings, count: int) -> Records:
    """The drives of up to `count` of these vehicles."""
    names = _shuffled(np.unique(records.vehicle).tolist(), traffic.test_seed)[:count]
    return records.take(np.isin(records.vehicle, names)).first(traffic.drive_s)


def spread_out(records: Records, count: int, seed: int) -> tuple[Records, Records]:
    """`count` records that cover the streets evenly, and the rest: busy places give theirs up."""
    shuffled = records.take(keyed(seed, "spread").permutation(len(records)))
    _, cell = np.unique(np.floor(shuffled.xy / _CELL_M), axis=0, return_inverse=True)
    order = np.argsort(cell.ravel(), kind="stable")
    earlier = np.empty(len(records), np.int64)
    earlier[order] = np.arange(len(records)) - np.searchsorted(
        cell.ravel()[order], cell.ravel()[order]
    )
    chosen = np.argsort(earlier, kind="stable")
    return shuffled.take(chosen[:count]), shuffled.take(chosen[count:])


def _shuffled(names: list[str], seed: int) -> list[str]:
    return sorted(names, key=lambda name: int(name_key(seed, "split", name)[0]))
