"""The two files that `init` writes."""

import io
import json
import os
import textwrap
import warnings
from pathlib import Path

import numpy as np
import shapely
import tomli_w
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.path import Path as Shape

from scenarios.world import World
from sim.files.scenario import Scenario, setting_fields

# Shown at their defaults, as comments.
_OFTEN_CHANGED = (
    "city.default_height_m",
    "area.radius_m",
    "sites.count",
    "sites.spacing_m",
    "sites.height_m",
    "sites.bearings_deg",
    "sites.tilt_deg",
    "traffic.survey_vehicles",
    "traffic.test_vehicles",
    "traffic.drive_s",
    "traffic.wander_m",
    "radio.carrier_ghz",
    "radio.bandwidth_mhz",
    "radio.array_rows",
    "radio.array_columns",
    "radio.tx_power_dbm",
)
_NAMED_SITES = 61


def commented_toml(scenario: Scenario, folder: Path) -> str:
    """The settings that differ from their defaults, and some that do not, with what each means."""
    lines = [
        "# A scenario for bbk-sim. Remove the # before a setting to change it.",
        "format_version = 1",
        _assignment("name", scenario.name, folder),
    ]
    for key, field in setting_fields():
        section, _, name = key.partition(".")
        value = getattr(getattr(scenario, section), name, field.default)
        changed = value != field.default
        if changed or key in _OFTEN_CHANGED:
            lines += [] if f"[{section}]" in lines else ["", f"[{section}]"]
            lines += textwrap.wrap(
                field.description, 96, initial_indent="## ", subsequent_indent="## "
            )
            lines.append(("" if changed else "# ") + _assignment(name, value, folder))
    return "\n".join(lines) + "\n"


def _assignment(name: str, value: object, folder: Path) -> str:
    if isinstance(value, Path):
        # Files near the scenario move with it.
        near = value.is_relative_to(folder.resolve().parent)
        value = Path(os.path.relpath(value, folder.resolve()) if near else value).as_posix()
    if isinstance(value, str):
        return tomli_w.dumps({name: value}).strip()
    return f"{name} = {json.dumps(value)}"


def preview_png(scenario: Scenario, world: World) -> bytes:
    """The buildings, the roads, the drives and the sites, with an arrow for each sector."""
    figure = Figure(figsize=(11, 10), layout="constrained")
    axes = figure.add_subplot()
    radius_m = scenario.area.radius_m
    _draw_buildings(figure, axes, world)
    axes.add_collection(LineCollection(world.roads, colors="#c9b27c", linewidths=0.7))
    axes.add_patch(Circle((0, 0), radius_m, fill=False, linestyle="--", label="area"))
    for name, colour in (("survey", "#56b4e9"), ("calibration", "#009e73"), ("test", "#d55e00")):
        east_m, north_m, _ = getattr(world, name).position_m.T
        axes.plot(east_m, north_m, ".", markersize=2.5, color=colour, label=name)
    _draw_sites(axes, world, radius_m)
    limits = (-1.15 * radius_m, 1.15 * radius_m)
    axes.set(xlim=limits, ylim=limits, xlabel="East (m)", ylabel="North (m)", aspect="equal")
    axes.set_title(scenario.name, parse_math=False)
    axes.legend(loc="upper right", markerscale=2)
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A name may be in a script that the font lacks.
        figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()


def _draw_buildings(figure: Figure, axes: Axes, world: World) -> None:
    if not world.footprints:
        return
    # Opposite windings make courtyards holes.
    shapes = [
        Shape.make_compound_path(
            *(Shape(ring.coords, closed=True) for ring in shapely.get_rings(each))
        )
        for each in shapely.orient_polygons(world.footprints)
    ]
    drawn = PathCollection(
        shapes, array=world.heights_m, cmap="Greys", clim=(-25, 70), linewidths=0
    )
    axes.add_collection(drawn)
    bar = figure.colorbar(drawn, label="Building height (m)", shrink=0.5)
    bar.ax.set_ylim(0, 70)


def _draw_sites(axes: Axes, world: World, radius_m: float) -> None:
    sites, colour = world.sites, "#5e239d"
    east_m, north_m, _ = sites.position_m[sites.station_site].T
    bearing = np.radians(sites.bearing_deg)
    axes.quiver(
        east_m,
        north_m,
        np.sin(bearing),
        np.cos(bearing),
        color=colour,
        scale=12 / radius_m,
        scale_units="xy",
        angles="xy",
        width=0.003,
        zorder=3,
    )
    axes.plot(east_m, north_m, "o", markersize=5, color=colour, label="site")
    if len(sites.names) <= _NAMED_SITES:
        for name, site_m in zip(sites.names, sites.position_m, strict=True):
            axes.annotate(
                name[:24],
                (site_m[0], site_m[1]),
                (7, -13),
                textcoords="offset points",
                color=colour,
                fontsize=9,
                parse_math=False,
                in_layout=False,
            )
