"""Settings of the world: the city, the area, the sites and the traffic."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

MAX_RADIUS_M = 3000.0
MAX_SITES = 500

Latitude = Annotated[float, Field(ge=-85, le=85)]
Longitude = Annotated[float, Field(ge=-180, le=180)]
Bearing = Annotated[float, Field(ge=-360, le=360)]
Metres = Annotated[float, Field(ge=-2 * MAX_RADIUS_M, le=2 * MAX_RADIUS_M)]


class CitySettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The buildings, or rays that another tracer found among them."""

    map: Path | None = Field(
        None,
        description="OpenStreetMap, GeoJSON, a SUMO poly file or a Sionna scene. With neither a "
        "map nor rays, the built-in district.",
    )
    rays: Path | None = Field(
        None, description="A Wireless InSite study or a folder of ray tables, in place of tracing."
    )
    origin: tuple[Latitude, Longitude] | None = Field(
        None,
        description="Where on the globe a Sionna scene or imported rays have x = y = 0, with y to "
        "the north. By default their x and y are the road network's.",
    )
    default_height_m: float = Field(
        15.0, gt=0, le=1000, description="Of a building with neither a height nor levels."
    )
    level_height_m: float = Field(3.0, gt=0, le=20, description="Of one level of a building.")
    seed: int = Field(0, ge=0, description="Draws the built-in district and changed buildings.")
    changed_buildings: int = Field(
        0, ge=0, description="Buildings beside the traffic, removed or rebuilt after the survey."
    )


class AreaSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The disc in which vehicles are surveyed and scored. Its centre is the frame's origin."""

    center: tuple[Latitude, Longitude] | None = Field(
        None, description="Latitude and longitude. By default, the middle of the traffic."
    )
    center_m: tuple[float, float] | None = Field(
        None, description="The centre in the x and y of files that have no geography."
    )
    radius_m: float = Field(450.0, ge=20, le=MAX_RADIUS_M, description="Radius of the disc.")
    margin_m: float = Field(
        200.0, ge=0, le=2000, description="Rays meet buildings up to this far outside the disc."
    )


class SiteSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A hexagonal grid of sites, or a table of real ones."""

    table: Path | None = Field(None, description="A CSV of sites, in place of the grid.")
    nearest: int | None = Field(
        None, ge=1, description="Of a table's or a study's sites, only so many, nearest the centre."
    )
    count: int = Field(
        19,
        ge=1,
        le=MAX_SITES,
        description="Sites of the grid, nearest the centre first. 7, 19, 37 and 61 fill rings.",
    )
    spacing_m: float = Field(200.0, ge=10, le=3000, description="Between the grid's neighbours.")
    offset_m: tuple[Metres, Metres] = Field(
        (0.0, 0.0), description="East and north, from the area's centre to the grid's first site."
    )
    height_m: float = Field(25.0, gt=0, le=1000, description="Above ground, where none is given.")
    bearings_deg: tuple[Bearing, ...] = Field(
        (60.0, 180.0, 300.0),
        min_length=1,
        max_length=12,
        description="Compass bearings of a site's sectors, where none are given.",
    )
    tilt_deg: float = Field(15.0, ge=-90, le=90, description="Downtilt, where none is given.")
    above_roof_m: float = Field(
        3.0, gt=0, le=100, description="A site inside a building moves this far above its roof."
    )


class TrafficSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Three separate sets of vehicles: they survey, calibrate and test."""

    sumo: Path | None = Field(
        None,
        description="A SUMO network, on which traffic is made, or a .sumocfg with its own routes. "
        "By default, the roads of an OpenStreetMap file.",
    )
    trace: Path | None = Field(
        None, description="SUMO floating car data, XML or CSV, in place of running SUMO."
    )
    own_survey: bool = Field(
        True,
        description="Whether your own vehicles survey and calibrate too. If not, they only test, "
        "and SUMO drives the others on the roads.",
    )
    survey_seed: int = Field(1, ge=0, description="Draws the survey and calibration vehicles.")
    test_seed: int = Field(2, ge=0, description="Draws the test vehicles.")
    survey_vehicles: int = Field(100, ge=1, le=5000, description="They gather training data.")
    calibration_vehicles: int = Field(50, ge=1, le=5000, description="They scale uncertainty.")
    test_vehicles: int = Field(
        20, ge=1, le=5000, description="They are scored. A larger `replay.vehicles` raises it."
    )
    survey_duration_s: int = Field(
        600, ge=1, le=86400, description="Survey vehicles set off one by one over this time."
    )
    survey_drive_s: int = Field(
        110, ge=5, le=3600, description="Positions that each survey vehicle logs, moving, at 1 Hz."
    )
    drive_s: int = Field(
        125, ge=5, le=3600, description="Time in the area of each calibration and test vehicle."
    )
    max_speed_kmh: float = Field(34.0, ge=5, le=200, description="Of the traffic made here.")
    left_hand: bool = Field(False, description="Whether OpenStreetMap's roads drive on the left.")
    antenna_height_m: float = Field(1.5, gt=0, le=10, description="Of a vehicle's antenna.")
    wander_m: float = Field(
        0.35, ge=0, le=3, description="Sigma of a vehicle's smooth drift from its lane's centre."
    )
    survey_share: float = Field(
        1.0, gt=0, le=1, description="The share of the survey's vehicles that training may use."
    )
    held_out_streets: int = Field(0, ge=0, description="Streets left out of the survey.")
    extra_positions: int = Field(
        0, ge=0, le=100_000, description="Positions added to the survey, on the streets."
    )
    extra_near_m: tuple[tuple[Metres, Metres], ...] = Field(
        (),
        max_length=1000,
        description="The places, east and north of the centre, that the extra positions lie "
        "nearest to. By default they lie at random.",
    )
    test_offset_m: float = Field(
        0.0, ge=-10, le=10, description="Test vehicles drive this far to the right of their lane."
    )
    survey_noise_m: float = Field(
        0.0, ge=0, le=50, description="Sigma of the error in the survey's position labels."
    )

    @model_validator(mode="after")
    def _survey_is_bounded(self) -> Self:
        if self.survey_vehicles * self.survey_drive_s > 1_000_000:
            raise ValueError("survey_vehicles x survey_drive_s is over the limit of 1,000,000")
        return self
