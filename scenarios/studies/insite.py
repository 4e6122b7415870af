"""A Wireless InSite study: its `paths` files, and what its other files add."""

import math
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scenarios.city.layout import sectored
from scenarios.errors import InputError
from scenarios.settings import SiteSettings
from scenarios.studies.study import MAX_LINKS, MAX_RECEIVERS, Study, rays_from_rows

_PATHS = re.compile(r"(.*)\.paths\.t(\d+)_(\d+)\.r(\d+)\.p2m", re.IGNORECASE)
_MOST_DBM = 200
_MAX_LINE = 10_000


@dataclass(frozen=True)
class _Links:
    """One `paths` file: a transmitter and a set of receivers."""

    rows: NDArray[np.float64]  # as `rays_from_rows` takes them, with power in dBm for the gain
    transmitter_m: list[float] | None  # None where no path shows it
    receivers_m: NDArray[np.float64]  # [receiver, x y z], NaN where no path shows it


def insite_files(folder: Path) -> list[Path]:
    """The files of the study in a project's folder, or in its study area's."""
    found = sorted(p for p in (*folder.glob("*"), *folder.glob("*/*")) if _PATHS.fullmatch(p.name))
    areas = sorted({path.parent for path in found})
    if len(areas) > 1:
        names = ", ".join(area.name for area in areas)
        raise InputError(f"{folder}: it holds several study areas: {names}. Give one's folder.")
    if not found:
        return []
    project = found[0].name[: found[0].name.lower().rindex(".paths.")]
    folders = (areas[0], areas[0].absolute().parent)
    others = [each / f"{project}.{suffix}" for suffix in ("setup", "txrx") for each in folders]
    return found + [path for path in (*map(_loss_file, found), *others) if path.is_file()]


def read_insite(files: list[Path], settings: SiteSettings) -> Study:
    """Transmitters are sites, and all sets of receivers are one."""
    setup, txrx = (
        next((path.read_text("utf-8", "replace") for path in files if path.suffix == suffix), "")
        for suffix in (".setup", ".txrx")
    )
    by_transmitter: dict[tuple[int, int], dict[int, _Links]] = {}
    sets_m: dict[int, NDArray[np.float64]] = {}
    for path in files:
        if named := _PATHS.fullmatch(path.name):
            point, transmitters, receivers = map(int, named.groups()[1:])
            links = _read_paths(path)
            by_transmitter.setdefault((transmitters, point), {})[receivers] = links
            if receivers not in sets_m:
                sets_m[receivers] = _receiver_places(_loss_file(path), len(links.receivers_m))
            if len(links.receivers_m) != len(sets_m[receivers]):
                raise InputError(f"{path}: other files give this set another number of receivers.")
            known_m = sets_m[receivers]
            sets_m[receivers] = np.where(np.isnan(known_m), links.receivers_m, known_m)
    first = dict(zip(sets_m, np.cumsum([0, *map(len, sets_m.values())]), strict=False))
    receivers_m = np.concatenate(list(sets_m.values()))
    if len(by_transmitter) * len(receivers_m) > MAX_LINKS:
        raise InputError(f"{files[0].parent}: over the limit of {MAX_LINKS:,} links.")
    names, sites_m, rays, notes = [], [], [], []
    for (number, point), sets in sorted(by_transmitter.items()):
        name, power_dbm = _transmitter_set(txrx, number)
        name += f" point {point}" if (number, 2) in by_transmitter else ""
        site_m = next(filter(None, (links.transmitter_m for links in sets.values())), None)
        if site_m is None:
            notes.append(f"{name} reaches no receiver, and is left out.")
            continue
        if abs(power_dbm) > _MOST_DBM:
            raise InputError(f"{files[-1]}: {name} has an impossible power, {power_dbm:g} dBm.")
        rows = np.concatenate([x.rows + np.eye(9)[0] * first[key] for key, x in sets.items()])
        rays.append(rays_from_rows(rows - np.eye(9)[2] * power_dbm, len(receivers_m)))
        names.append(f"{name} ({number})" if name in names else name)
        sites_m.append(site_m)
    if not rays:
        raise InputError(f"{files[0].parent}: the study holds no paths.")
    if not txrx:
        notes.append("The study has no .txrx file, so its transmit power is taken as 0 dBm.")
    if re.search(r"begin_<antenna>.*\s+(?:.*\s+)?type (?!isotropic)", setup):
        notes.append("The study's antennas are not isotropic, so their gains are counted twice.")
    carrier_hz, bandwidth_hz = (_setting(setup, key) for key in ("CarrierFrequency", "bandwidth"))
    return Study(
        sectored(tuple(names), np.array(sites_m), settings),
        receivers_m,
        tuple(rays),
        carrier_hz and carrier_hz / 1e9,
        bandwidth_hz and bandwidth_hz / 1e6,
        tuple(notes),
    )


def _loss_file(paths: Path) -> Path:
    return paths.with_name(re.sub(r"\.paths(?=\.t\d)", ".pl", paths.name, flags=re.IGNORECASE))


def _setting(text: str, key: str) -> float | None:
    found = re.search(
        rf"^{key} +([+-]?\d{{1,15}}(?:\.\d*)?(?:e[+-]?\d\d?)?)\s*$", text, re.MULTILINE
    )
    return float(found[1]) if found else None


def _transmitter_set(txrx: str, number: int) -> tuple[str, float]:
    """Its name, and its power in dBm."""
    found = re.search(rf"begin_<\w+> *(.*?)\s*\nproject_id {number}\s", txrx)
    if found is None:
        return f"transmitter {number}", 0.0
    name = found[1][:200] or f"transmitter {number}"
    return name, _setting(txrx[found.end() :], "power") or 0.0


class _Lines:
    """A .p2m file's lines that are not comments."""

    def __init__(self, path: Path, lines: Iterator[str]) -> None:
        self.path, self.number, self._lines = path, 0, lines

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.number}: {cause}.")

    def words(self) -> list[str]:
        for line in self._lines:
            self.number += 1
            if (words := line.split()) and not words[0].startswith("#"):
                return words
        raise self.error("the file is cut off before its last receiver")

    def numbers(self, count: int, what: str) -> list[float]:
        words = self.words()
        try:
            values = list(map(float, words))
        except ValueError:
            values = []
        if len(values) != count or not math.isfinite(sum(values)):
            if next(self._lines, None) is None:
                raise self.error("the file is cut off, or its last line is damaged")
            raise self.error(f"{what} should be {count} numbers, not {' '.join(words)[:80]!r}")
        return values


def _read_paths(path: Path) -> _Links:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = _Lines(path, iter(lambda: file.readline(_MAX_LINE), ""))
        count = int(lines.numbers(1, "the number of receivers")[0])
        if not 0 <= count <= MAX_RECEIVERS:
            raise lines.error(f"{count:,} receivers are over the limit of {MAX_RECEIVERS:,}")
        receivers_m, transmitter_m, rows = np.full((count, 3), np.nan), None, array("d")
        for receiver in range(count):
            number, paths = lines.numbers(2, "a receiver's number and its count of paths")
            if number != receiver + 1:
                raise lines.error(f"receiver {receiver + 1} should come next")
            if paths:
                lines.words()  # the receiver's summary
            for _ in range(int(paths)):
                _, turns, power_dbm, phase_deg, delay_s, *angles = lines.numbers(
                    9, "a path, with its phase,"
                )
                if turns < 0 or delay_s < 0 or power_dbm > _MOST_DBM:
                    raise lines.error("this path's interactions, delay or power are impossible")
                lines.words()  # the kinds of its interactions
                places_m = [lines.numbers(3, "a place on a path") for _ in range(int(turns) + 2)]
                transmitter_m, receivers_m[receiver] = places_m[0], places_m[-1]
                # InSite counts theta down from the zenith, and phi anticlockwise from east.
                compass = [90 - angle for angle in reversed(angles)]
                rows.extend([receiver, turns, power_dbm, phase_deg, delay_s, *compass])
    return _Links(np.array(rows).reshape(-1, 9), transmitter_m, receivers_m)


def _receiver_places(path: Path, count: int) -> NDArray[np.float64]:
    """From a `pl` file, which lists the unreached receivers too."""
    if not path.is_file() or not count:
        return np.full((count, 3), np.nan)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = _Lines(path, iter(lambda: file.readline(_MAX_LINE), ""))
        return np.array([lines.numbers(6, "a receiver's path loss")[1:4] for _ in range(count)])
