"""A scenario's files. Each is parsed at most once, and only when the cache lacks something."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from scenarios.builtin.blocks import district_map
from scenarios.builtin.streets import street_plan
from scenarios.city.buildings import Map
from scenarios.city.frame import DEGREES, METRES, Coordinates, Frame, Origin, Points, read_location
from scenarios.city.maps import map_files, read_map
from scenarios.city.placing import best_reading, looks_like_degrees, metre_readings, why_apart
from scenarios.city.site_table import SiteTable, read_sites
from scenarios.errors import InputError
from scenarios.formats import format_of, require_format
from scenarios.studies.reading import read_study, study_files
from scenarios.studies.study import Study
from scenarios.traffic.configuration import Configuration, read_configuration
from scenarios.traffic.network import Network, read_network
from scenarios.traffic.records import Records
from scenarios.traffic.trace import TRACE_FORMATS, Scan, scan, trace_blocks
from sim.files.cache import Arrays, Cache, fingerprint
from sim.files.progress import note
from sim.files.scenario import Scenario

# Raise it when a change to the readers or the traffic changes what they give.
STAGE_VERSION = 2
_SLOW_BYTES = 100 << 20


class Inputs:
    """What the files say, in their own coordinates. Nothing here depends on the area."""

    def __init__(self, scenario: Scenario, cache: Cache, scratch: Path) -> None:
        self.city, self.sites, self.traffic = scenario.city, scenario.sites, scenario.traffic
        self.cache, self.scratch = cache, scratch
        self.built_in = self.city.map is None and self.city.rays is None
        if self.built_in and (self.traffic.sumo or self.traffic.trace):
            raise InputError("Your own traffic needs buildings too: give city.map (--map).")
        if self.city.rays and self.sites.table:
            raise InputError(
                "Imported rays bring their own sites: leave out sites.table (--sites)."
            )

    def stage(self, name: str, parts: tuple[object, ...], make: Callable[[], Arrays]) -> Arrays:
        """The arrays that depend on `parts` alone, made now if the cache lacks them."""
        key = fingerprint(STAGE_VERSION, *parts)
        stored = self.cache.load(name, key)
        if stored is None:
            stored = make()
            self.cache.store(name, key, stored)
        return stored

    @cached_property
    def map_key(self) -> str:
        """A hash of the map, and of where it lies."""
        if self.built_in:
            return fingerprint("district", self.city.seed)
        return fingerprint(self.city.map and map_files(self.city.map), self.unstated)

    @cached_property
    def map(self) -> Map:
        """The map's buildings. There is at least one."""
        if self.city.map is None:
            return district_map(street_plan(self.city.seed), self.city.seed)
        found = read_map(self.city.map)
        if not found.outlines:
            clipped = f" {found.broken} outlines do not close." if found.broken else ""
            raise InputError(f"{self.city.map}: the map has no buildings.{clipped}")
        return found

    @cached_property
    def map_coordinates(self) -> Coordinates:
        """What the map's x and y mean."""
        stated = self.map.coordinates
        if stated is None or stated.crs is None:
            return self.unstated
        if self.network_file and self.network_coordinates.crs is None:
            raise InputError(
                f'{self.network_file}: the network has no geography (projParameter is "!"), so '
                f"it cannot be laid over {self.city.map}."
            )
        return stated

    @cached_property
    def unstated(self) -> Coordinates:
        """The coordinates of a scene, a study or polygons that state none."""
        if self.city.origin:
            return Coordinates(Frame(*self.city.origin).crs)
        return self.network_coordinates

    @cached_property
    def study_key(self) -> str:
        """A hash of the imported rays."""
        files = study_files(self.city.rays) if self.city.rays else []
        sectors = self.sites.height_m, self.sites.bearings_deg, self.sites.tilt_deg
        return fingerprint(files, [file.name for file in files], sectors)

    @cached_property
    def study(self) -> Study | None:
        """The imported rays."""
        if (path := self.city.rays) is None:
            return None
        return Study.from_arrays(
            self.stage("study", (self.study_key,), lambda: read_study(path, self.sites).to_arrays())
        )

    @cached_property
    def site_table(self) -> SiteTable | None:
        """The user's sites."""
        if self.sites.table is None:
            return None
        require_format(self.sites.table, "a list of sites", "table")
        return read_sites(self.sites.table, self.sites)

    @cached_property
    def configuration(self) -> Configuration | None:
        """The user's .sumocfg."""
        if (path := self.traffic.sumo) is None:
            return None
        kind = require_format(path, "--sumo", "SUMO network", "SUMO configuration")
        return read_configuration(path) if kind == "SUMO configuration" else None

    @cached_property
    def network_file(self) -> Path | None:
        """The user's SUMO network."""
        return self.configuration.network if self.configuration else self.traffic.sumo

    @cached_property
    def network(self) -> Network | None:
        """The user's SUMO network, parsed."""
        return read_network(self.network_file) if self.network_file else None

    @cached_property
    def network_coordinates(self) -> Coordinates:
        """SUMO's metres. A poly file records them too."""
        if self.network_file:
            return read_location(self.network_file)
        is_poly = self.city.map and format_of(self.city.map) == "SUMO polygons"
        return read_location(self.city.map) if self.city.map and is_poly else METRES

    @cached_property
    def roads_key(self) -> str:
        """A hash of the roads."""
        return fingerprint(self.network_file or self.map_key)

    @cached_property
    def roads(self) -> tuple[list[Points], Coordinates]:
        """Centre lines from the network, else from the map. There may be none."""
        if self.network:
            return [
                edge.lane.shape for edge in self.network.edges.values()
            ], self.network.coordinates
        if self.city.map is None and not self.built_in:
            return [], METRES
        return [road.line for road in self.map.roads], self.map_coordinates

    def require_roads(self) -> None:
        """Traffic that is made here needs roads."""
        if not self.roads[0]:
            raise InputError(
                f"{self.city.map or self.city.rays}: the map has no roads for cars. Give a SUMO "
                "network (--sumo) or a trace (--trace)."
            )

    @cached_property
    def recorded(self) -> Path | None:
        """The file that holds the user's own vehicles."""
        if self.traffic.trace:
            require_format(self.traffic.trace, "a trace", *TRACE_FORMATS)
            return self.traffic.trace
        return (
            self.traffic.sumo if self.configuration and self.configuration.has_traffic() else None
        )

    @cached_property
    def recorded_key(self) -> str:
        """A hash of the user's own vehicles."""
        source = self.traffic.trace or (self.recorded and self.configuration)
        return fingerprint(source, self.network_coordinates)

    @cached_property
    def _trace_file(self) -> Path:
        if self.traffic.trace:
            return self.traffic.trace
        assert self.configuration and self.network  # which checks the network before SUMO opens it
        return self.configuration.run(self.scratch, self.traffic.sumo)

    def recorded_blocks(self) -> Iterator[Records]:
        """A pass over the user's own vehicles."""
        if (size := self._trace_file.stat().st_size) > _SLOW_BYTES:
            note(f"Reading {size >> 20:,} MB of positions from {self.recorded} ...")
        return trace_blocks(self._trace_file)

    @cached_property
    def scan(self) -> Scan:
        """What the user's own traffic holds. It has a vehicle."""
        found = scan(self.recorded_blocks(), self.recorded)
        if not found.records:
            raise InputError(f"{self.recorded}: the traffic is empty: it has no vehicle positions.")
        return found

    def recorded_coordinates(self, origin: Origin, reach_m: float) -> Coordinates:
        """What the x and y of the user's own vehicles mean, judged by where they then lie."""
        xy, network = self.scan.xy, self.network_coordinates
        if not self.traffic.trace:
            choices = {"its own": network}
        elif looks_like_degrees(xy):
            choices = {"degrees": DEGREES} if origin.frame else {}
        else:
            choices = metre_readings(network, origin) | {"the scene's metres": self.unstated}
            choices = {name: c for name, c in choices.items() if c.crs or not origin.frame}
        if reading := best_reading(xy, choices, origin, reach_m):
            return choices[reading]
        if not choices:
            cause = "they are in degrees, and the map has no geography."
        elif origin.frame and network.crs is None and not looks_like_degrees(xy):
            cause = (
                "their x and y are neither degrees nor this city's UTM. Is the trace of another "
                "city? If it is in a network's metres, give that network (--sumo)."
            )
        else:
            cause = why_apart(xy, next(iter(choices.values())), origin)
        raise InputError(f"{self.recorded}: its vehicles do not drive in the mapped area: {cause}")

    def site_reading(self, table: SiteTable, origin: Origin) -> tuple[str, Coordinates]:
        """What the site table's positions mean, in words and as coordinates."""
        return table.reading(self.unstated, origin, lambda: origin.to_local(*self.landmarks()))

    def landmarks(self) -> tuple[Points, Coordinates]:
        """Where there are rays to be had: at the reached receivers, else around the buildings."""
        if self.study:
            return self.study.receivers_m[self.study.reached(), :2], self.unstated
        bounds = shapely.bounds([outline.shape for outline in self.map.outlines])
        return np.asarray(bounds[:, :2] + bounds[:, 2:]) / 2, self.map_coordinates
