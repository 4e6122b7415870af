"""A free-space study of two sites and a grid, as Wireless InSite and as ray tables."""

import numpy as np

from tests.town_files import write

SITES_M = np.array([[-30.0, 10, 12], [40, -20, 9]])
RECEIVERS_M = np.array([(x, y, 2.0) for x in range(-50, 60, 5) for y in range(-15, 20, 5)])
_WAVELENGTH_M = 299_792_458 / 3.5e9
_POWER_DBM = 30


def free_space(length_m):
    return _WAVELENGTH_M / (4 * np.pi * length_m) * np.exp(-2j * np.pi * length_m / _WAVELENGTH_M)


def _path(site_m, receiver_m):
    """Gain in dB, phase, delay, and the line from the site; None east of x = 50."""
    if receiver_m[0] >= 50:
        return None
    length_m = np.linalg.norm(receiver_m - site_m)
    gain = free_space(length_m)
    unit = (receiver_m - site_m) / length_m
    return 20 * np.log10(abs(gain)), np.angle(gain, deg=True), length_m / 299_792_458, unit


def _words(*values, between=" "):
    return between.join(map(str, values))


def insite(folder):
    sets = []
    for number, (name, site_m) in enumerate(zip(("West", "East"), SITES_M, strict=True), 1):
        sets.append(f"begin_<points> {name}\r\nproject_id {number}\r\npower {_POWER_DBM}.00000\r\n")
        paths, losses = ["# <Receiver Set: Rx: 3 grid>", str(len(RECEIVERS_M))], ["# <X(m)>"]
        for receiver, receiver_m in enumerate(RECEIVERS_M, 1):
            path = _path(site_m, receiver_m)
            paths.append(_words(receiver, int(path is not None)))
            losses.append(_words(receiver, *receiver_m, 0, -path[0] if path else 250))
            if path:
                gain_db, phase_deg, delay_s, unit = path
                angles = [(np.arccos(z), np.arctan2(y, x)) for x, y, z in (-unit, unit)]
                summary = _words(
                    1, 0, gain_db + _POWER_DBM, phase_deg, delay_s, *np.degrees(angles).flat
                )
                paths += ["0 0 0", summary, "Tx-Rx ", _words(*site_m), _words(*receiver_m)]
        for kind, lines in (("paths", paths), ("pl", losses)):
            write(folder / f"area/town.{kind}.t001_0{number}.r003.p2m", "\r\n".join(lines))
    write(folder / "town.txrx", "".join(sets))
    write(folder / "town.setup", "CarrierFrequency 3500000000.0000\r\nbandwidth 100000000.0\r\n")
    return folder


def ray_tables(folder):
    write(folder / "rays.toml", "format_version = 1\ncarrier_ghz = 3.5\nbandwidth_mhz = 100\n")
    write(folder / "sites.csv", "name,x,y,height\nWest,-30,10,12\nEast,40,-20,9\n")
    places = [_words(f"r{n}", *place_m, between=",") for n, place_m in enumerate(RECEIVERS_M)]
    write(folder / "receivers.csv", "\n".join(["receiver,x,y,z", *places]))
    rows = []
    for n, receiver_m in reversed(list(enumerate(RECEIVERS_M))):
        for name, site_m in zip(("West", "East"), SITES_M, strict=True):
            if path := _path(site_m, receiver_m):
                gain_db, phase_deg, delay_s, unit = path
                angles = np.degrees([(np.arctan2(x, y), np.arcsin(z)) for x, y, z in (unit, -unit)])
                values = name, f"r{n}", 0, gain_db, phase_deg, delay_s * 1e9, *angles.flat
                rows.append(_words(*values, between=","))
    header = (
        "site,receiver,interactions,gain_db,phase_deg,delay_ns,site_bearing_deg,"
        "site_elevation_deg,vehicle_bearing_deg,vehicle_elevation_deg"
    )
    write(folder / "paths.csv", "\n".join([header, *rows]))
    return folder
