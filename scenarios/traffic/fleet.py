"""The three sets of vehicles, and all that each depends on."""

from dataclasses import dataclass
from typing import Literal

from scenarios.settings import TrafficSettings
from scenarios.traffic.records import Records

_DEPARTURES_S = 20


@dataclass(frozen=True)
class Fleet:
    """One set of vehicles."""

    purpose: Literal["survey", "calibration", "test"]
    seed: int
    vehicles: int
    drive_s: int  # records of each
    span_s: int  # over which they set off
    max_speed_mps: float

    def names(self) -> list[str]:
        """Names that sort in order of departure, and that no other fleet has."""
        digits = max(3, len(str(self.vehicles - 1)))
        return [f"{self.purpose}-{number:0{digits}}" for number in range(self.vehicles)]

    def logged(self, records: Records) -> Records:
        """What the vehicles keep. A surveyor learns nothing by logging one place twice."""
        return (records.moving() if self.purpose == "survey" else records).first(self.drive_s)


def fleets(traffic: TrafficSettings, test_vehicles: int) -> tuple[Fleet, Fleet, Fleet]:
    """Survey, calibration and test."""
    speed_mps = traffic.max_speed_kmh / 3.6
    survey = (traffic.survey_drive_s, traffic.survey_duration_s, speed_mps)
    trips = (traffic.drive_s, _DEPARTURES_S, speed_mps)
    return (
        Fleet("survey", traffic.survey_seed, traffic.survey_vehicles, *survey),
        Fleet("calibration", traffic.survey_seed, traffic.calibration_vehicles, *trips),
        Fleet("test", traffic.test_seed, max(traffic.test_vehicles, test_vehicles), *trips),
    )
