"""The three sets of drives: the user's own vehicles, SUMO's on a network, or along receivers."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely

from scenarios.builtin.streets import street_plan, write_network
from scenarios.city.city import local_lines, split_lines
from scenarios.city.frame import Origin, Points
from scenarios.city.placing import looks_like_degrees, within
from scenarios.errors import InputError
from scenarios.seeds import keyed
from scenarios.settings import TrafficSettings
from scenarios.studies.study import Study
from scenarios.traffic.drives import Drives
from scenarios.traffic.fleet import Fleet, fleets
from scenarios.traffic.network import street_id
from scenarios.traffic.osm_network import convert_roads
from scenarios.traffic.records import Records, drive
from scenarios.traffic.splitting import draw_test_vehicles, room_for, split_vehicles, spread_out
from scenarios.traffic.trace import gather
from sim.build.world_inputs import Inputs
from sim.files.cache import Arrays

if TYPE_CHECKING:
    from scenarios.studies.routes import Receivers

_ROADS_BEYOND_M = 400.0
_ON_A_ROAD_M = 15.0
_ON_A_LANE_M = 3.0
_FEWEST_RECEIVERS = 20
_SPARE_SEED = 1_000_003


@dataclass(frozen=True)
class Traffic:
    """Gives a scenario's drives, through the cache."""

    inputs: Inputs
    settings: TrafficSettings
    origin: Origin
    radius_m: float
    test_vehicles: int  # the least that the replay asks for
    study: Study | None  # in the local frame

    def drives(self) -> tuple[Drives, Drives, Drives]:
        """Survey, calibration and test."""
        survey, calibration, test = self._fleets
        if self._surveys_itself:
            records = self._own_survey[0], *self._own_split[1:]
        elif self.inputs.recorded:
            own = draw_test_vehicles(self._own, self.settings, test.vehicles)
            records = self._made(survey), self._made(calibration), own
        else:
            records = self._made(survey), self._made(calibration), self._made(test)
        first, second, third = map(self._driven, self._fleets, records, strict=True)
        return first, second, third

    def spare_survey(self) -> Drives:
        """Positions that the survey does not have, from which to extend it."""
        fleet = replace(self._fleets[0], seed=self.settings.survey_seed + _SPARE_SEED)
        records = self._own_survey[1] if self._surveys_itself else self._made(fleet)
        return self._driven(fleet, replace(records, vehicle=np.char.add("extra-", records.vehicle)))

    @property
    def _surveys_itself(self) -> bool:
        return self.inputs.recorded is not None and self.settings.own_survey

    @cached_property
    def _fleets(self) -> tuple[Fleet, Fleet, Fleet]:
        return fleets(self.settings, self.test_vehicles)

    def _driven(self, fleet: Fleet, records: Records) -> Drives:
        drives = drive(
            records,
            lambda vehicle: keyed(fleet.seed, "wander", vehicle),
            self.settings.wander_m,
            self.settings.test_offset_m if fleet.purpose == "test" else 0.0,
            self.settings.antenna_height_m,
        )
        if self.study:
            drives = self._receivers.snap(drives, fleet.purpose)
            if not len(drives):
                raise InputError(
                    f"{self.inputs.city.rays}: no {fleet.purpose} vehicle passes its receivers."
                )
        return drives

    @cached_property
    def _on_roads(self) -> bool:
        return bool(self.study is None or self.inputs.network_file or self.inputs.recorded)

    @cached_property
    def _receivers(self) -> Receivers:
        from scenarios.studies.routes import Receivers  # scipy's graphs are slow to import.

        assert self.study
        inside = within(self.study.receivers_m, self.radius_m)
        reached = self.study.reached()
        if (inside & reached).sum() < _FEWEST_RECEIVERS:
            raise InputError(
                f"{self.inputs.city.rays}: only {(inside & reached).sum()} receivers in the area "
                f"have a path. It takes {_FEWEST_RECEIVERS}."
            )
        rows = inside if self._on_roads else inside & reached
        return Receivers.shared_out(
            self.study.receivers_m[rows], reached[rows], self.settings.survey_seed
        )

    def _made(self, fleet: Fleet) -> Records:
        inputs, area = self.inputs, (self.origin, self.radius_m)

        def on_roads() -> Arrays:
            from scenarios.traffic.simulate import Roads  # scipy's graphs are slow to import.

            subject = str(inputs.network_file or inputs.city.map or "The built-in district")
            return vars(Roads(self._network_file, *area, subject).simulate(fleet))

        if self._on_roads:
            parts = inputs.roads_key, self.settings.left_hand, area, fleet
            return Records(**inputs.stage("traffic", parts, on_roads))
        places = self._receivers.position_m, self._receivers.purpose, fleet
        return Records(
            **inputs.stage("traffic", places, lambda: vars(self._receivers.records(fleet)))
        )

    @cached_property
    def _network_file(self) -> Path:
        inputs = self.inputs
        if inputs.built_in:
            return write_network(street_plan(inputs.city.seed), inputs.scratch)
        if inputs.network_file:
            return inputs.network_file
        inputs.require_roads()
        lines = shapely.transform(
            np.array([shapely.LineString(road.line) for road in inputs.map.roads]),
            lambda xy: self.origin.to_local(xy, inputs.map_coordinates),
        )
        near = shapely.dwithin(lines, shapely.Point(0, 0), self.radius_m + _ROADS_BEYOND_M)
        roads = [inputs.map.roads[n] for n in np.flatnonzero(near)]
        return convert_roads(roads, self.settings.left_hand, inputs.scratch, inputs.city.map)

    @cached_property
    def _own(self) -> Records:
        inputs, room = self.inputs, room_for(self.settings, self._fleets[2].vehicles)

        def make() -> Arrays:
            coordinates = inputs.recorded_coordinates(self.origin, self.radius_m)
            found = gather(inputs.recorded_blocks(), coordinates, self.origin, self.radius_m, room)
            if inputs.traffic.trace:
                self._require_on_roads(found.xy)
            return vars(found.named(inputs.network.street if inputs.network else street_id))

        parts = inputs.recorded_key, inputs.roads_key, inputs.unstated, self.origin, self.radius_m
        return Records(**inputs.stage("traffic", (*parts, room), make))

    @cached_property
    def _own_split(self) -> tuple[Records, Records, Records]:
        vehicles = self._fleets[2].vehicles
        return split_vehicles(self._own, self.settings, vehicles, self.inputs.recorded)

    @cached_property
    def _own_survey(self) -> tuple[Records, Records]:
        survey = self._fleets[0]
        return spread_out(self._own_split[0], survey.vehicles * survey.drive_s, survey.seed)

    def _require_on_roads(self, xy_m: Points) -> None:
        """Every network's metres begin at zero, so another city's trace lands somewhere on ours."""
        inputs, (lines, coordinates), near_m = self.inputs, self.inputs.roads, _ON_A_ROAD_M
        if inputs.network and not looks_like_degrees(inputs.scan.xy):
            edges = inputs.network.edges.values()
            lines, near_m = [lane.shape for e in edges for lane in e.lanes.values()], _ON_A_LANE_M
        if not lines or not len(xy_m):
            return
        roads_m = split_lines(local_lines(lines, coordinates, self.origin, self.radius_m))
        tree = shapely.STRtree([shapely.LineString(road_m) for road_m in roads_m])
        places_m = np.unique(np.round(xy_m), axis=0)  # A queue counts once.
        on_road = np.unique(tree.query(shapely.points(places_m), "dwithin", near_m)[0])
        if (off_road := 1 - len(on_road) / len(places_m)) > 0.5:
            raise InputError(
                f"{inputs.recorded}: {off_road:.0%} of its way lies off the roads of "
                f"{inputs.network_file or inputs.city.map}. Is the trace of another city, or of "
                "another network?"
            )
