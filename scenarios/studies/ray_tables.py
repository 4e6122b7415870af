"""The ray format that any tracer can write: three tables in a folder. See docs/your-city.md."""

import tomllib
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from scenarios.city.site_table import read_sites
from scenarios.errors import InputError
from scenarios.settings import SiteSettings
from scenarios.studies.study import MAX_LINKS, MAX_RECEIVERS, Study, rays_from_rows
from scenarios.tables import DEGREE_UNITS, METRE_UNITS, Table, table_blocks

_TABLES = ("sites", "receivers", "paths")
# A column of paths.csv, its units, and its least and greatest value.
_COLUMNS: tuple[tuple[str, dict[str, float], float, float], ...] = (
    ("interactions", {}, 0, 1000),
    ("gain", {"db": 1}, -1000, 0),
    ("phase", DEGREE_UNITS, -1e9, 1e9),
    ("delay", {"s": 1, "ms": 1e-3, "ns": 1e-9}, 0, 1e-3),
    ("site_bearing", DEGREE_UNITS, -360, 360),
    ("site_elevation", DEGREE_UNITS, -90.001, 90.001),
    ("vehicle_bearing", DEGREE_UNITS, -360, 360),
    ("vehicle_elevation", DEGREE_UNITS, -90.001, 90.001),
)


class _Signal(BaseModel, extra="forbid", allow_inf_nan=False):
    format_version: Literal[1]
    carrier_ghz: float = Field(gt=0)
    bandwidth_mhz: float | None = Field(None, gt=0)


def ray_table_files(folder: Path) -> list[Path]:
    """rays.toml and the three tables, or nothing where the folder has no table of paths."""
    present = {path.name.lower().removesuffix(".gz"): path for path in sorted(folder.glob("*"))}
    if "paths.csv" not in present:
        return []
    names = ["rays.toml", *(f"{table}.csv" for table in _TABLES)]
    if missing := [name for name in names if name not in present]:
        raise InputError(f"{folder}: beside paths.csv, it needs {' and '.join(missing)}.")
    return [present[name] for name in names]


def read_ray_tables(files: list[Path], settings: SiteSettings) -> Study:
    """The files of `ray_table_files`."""
    signal_file, sites_file, receivers_file, paths_file = files
    try:
        signal = _Signal.model_validate(tomllib.loads(signal_file.read_text("utf-8-sig")))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{signal_file}: {fault['loc'][0]}: {fault['msg']}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{signal_file}: not TOML in UTF-8: {error}.") from None
    table = read_sites(sites_file, settings)
    if table.axes == "degrees":
        raise InputError(f"{sites_file}: give x and y, in the metres of receivers.csv.")
    receivers, receivers_m = _receivers(receivers_file)
    sites = {name: number for number, name in enumerate(table.sites.names)}
    if len(sites) * len(receivers) > MAX_LINKS:
        raise InputError(f"{paths_file.parent}: over the limit of {MAX_LINKS:,} links.")
    rows = np.concatenate([_paths(block, sites, receivers) for block in table_blocks(paths_file)])
    if not len(rows):
        raise InputError(f"{paths_file}: the table has a header, but no paths.")
    rays = tuple(rays_from_rows(rows[rows[:, 0] == n, 1:], len(receivers)) for n in sites.values())
    return Study(
        table.sites, receivers_m, rays, signal.carrier_ghz, signal.bandwidth_mhz, table.notes
    )


def _receivers(path: Path) -> tuple[dict[str, int], NDArray[np.float64]]:
    index: dict[str, int] = {}
    blocks_m = []
    for table in table_blocks(path):
        column = table.require("receiver", "name", "id")
        for row, name in enumerate(table.text(column)):
            if name in index:
                raise table.error(row, column, "is there twice")
            index[name] = len(index)
        if len(index) > MAX_RECEIVERS:
            raise InputError(f"{path}: over the limit of {MAX_RECEIVERS:,} receivers.")
        axes = [table.require(axis) for axis in "xyz"]
        blocks_m.append(
            np.column_stack([table.numbers(n) * table.scale(n, METRE_UNITS) for n in axes])
        )
    return index, np.concatenate(blocks_m)


def _paths(table: Table, sites: dict[str, int], receivers: dict[str, int]) -> NDArray[np.float64]:
    columns = []
    for name, index in (("site", sites), ("receiver", receivers)):
        column = table.require(name)
        columns.append(np.array([index.get(text, -1.0) for text in table.text(column)], np.float64))
        if (columns[-1] < 0).any():
            raise table.error(int(columns[-1].argmin()), column, f"is not in {name}s.csv")
    for name, units, low, high in _COLUMNS:
        column = table.require(name)
        columns.append(table.numbers(column) * table.scale(column, units))
        if (outside := np.flatnonzero((columns[-1] < low) | (columns[-1] > high))).size:
            raise table.error(outside[0], column, f"is not between {low:.3g} and {high:.3g}")
    return np.column_stack(columns)
