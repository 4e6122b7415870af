"""A made-up city and replay, whose errors are drawn from the covariances that it states."""

import numpy as np
import pandas as pd
import shapely

from scenarios.city.sites import Sites
from scenarios.traffic.drives import Drives
from scenarios.world import World
from sim.results.record import Record


def drives(names, steps, seed=0):
    """Each vehicle goes round a rectangle of streets on a 100 m grid."""
    random, parts = np.random.default_rng(seed), []
    for number, name in enumerate(names):
        (west, south), (east, north) = random.integers(-4, 0, 2), random.integers(1, 5, 2)
        ring = shapely.box(west * 100, south * 100, east * 100, north * 100).exterior
        along = (random.uniform(0, ring.length) + 8.0 * np.arange(steps)) % ring.length
        x, y = shapely.get_coordinates(shapely.line_interpolate_point(ring, along)).T
        street = [
            f"Avenue {a / 100:.0f}" if abs(a % 100) < 1e-6 else f"Street {b / 100:.0f}"
            for a, b in zip(x, y, strict=True)
        ]
        time_s = np.arange(steps) + 2.0 * (number % 10)
        parts.append(pd.DataFrame(dict(vehicle=name, time_s=time_s, x=x, y=y, street=street)))  # noqa: C408
    table = pd.concat(parts).sort_values(["time_s", "vehicle"])
    position_m = table[["x", "y"]].assign(z=1.5).to_numpy()
    return Drives(
        table["vehicle"].to_numpy(str),
        table["time_s"].to_numpy(),
        position_m,
        np.tile([8.0, 0, 0], (len(table), 1)),
        table["street"].to_numpy(str),
    )


def world(test, frame=None, site_names=("A", "B", "C", "D"), notes=()):
    corners = [(x, y) for x in range(-500, 500, 100) for y in range(-500, 500, 100)]
    blocks = [shapely.box(x + 12, y + 12, x + 88, y + 88) for x, y in corners]
    footprints = tuple(each - each.buffer(-22) if n % 3 else each for n, each in enumerate(blocks))
    lines = [np.array([[at, -500.0], [at, 500.0]]) for at in range(-400, 500, 100)]
    sites = Sites(
        tuple(site_names),
        np.array([[-190, -210, 25], [210, -190, 25], [190, 210, 25], [-210, 190, 25]], float),
        np.repeat(np.arange(4), 3),
        np.tile([60.0, 180, 300], 4),
        np.full(12, 15.0),
    )
    survey = drives([f"s{n}" for n in range(12)], 100, seed=9)
    return World(
        frame=frame,
        footprints=footprints,
        heights_m=np.random.default_rng(0).uniform(8, 60, len(footprints)),
        roads=(*lines, *(line[:, ::-1] for line in lines)),
        meshes=(),
        test_meshes=(),
        sites=sites,
        campaign=survey,
        kept=np.arange(len(survey)),
        calibration=test,
        test=test,
        notes=tuple(notes),
    )


def tracks(test, seed=0, scale=1.0, lost=0.02):
    random, rows = np.random.default_rng(seed), len(test)
    sites = random.choice(5, rows, p=[0.04, 0.1, 0.2, 0.36, 0.3])
    major = scale * np.array([2, 0.5, 0.12, 0.06, 0.04])[sites] * random.lognormal(0, 0.3, rows)
    angle = random.uniform(0, np.pi, rows)
    cos, sin = np.cos(angle), np.sin(angle)
    root = np.array([[cos * major, -sin * major / 2], [sin * major, cos * major / 2]])
    covariance = np.einsum("ikn,jkn->ijn", root, root)
    miss = np.einsum("ikn,kn->in", root, random.normal(size=(2, rows)))
    x, y, z = test.position_m.T
    table = pd.DataFrame(
        {
            "time_s": test.time_s,
            "vehicle": test.vehicle,
            "x_m": x,
            "y_m": y,
            "z_m": z,
            "est_x_m": x + miss[0],
            "est_y_m": y + miss[1],
            "est_z_m": z,
            "cov_xx": covariance[0, 0],
            "cov_xy": covariance[0, 1],
            "cov_yy": covariance[1, 1],
            "cov_zz": 0.01,
            "stations": 2 * sites,
            "sites": sites,
            "los_sites": random.binomial(sites, 0.5),
            "latency_ms": 0.3 + 0.3 * sites * random.lognormal(0, 0.2, rows),
            "protection_m": 2.7 * major,
            "epistemic_m": np.where(sites > 0, major / 3, np.nan),
            "speed_mps": np.where(random.random(rows) < 0.2, 0.0, 8.0),
            "street": test.street,
        }
    )
    estimate = [name for name in table if name.startswith(("est_", "cov_", "protection"))]
    table.loc[random.random(rows) < lost, estimate] = np.nan
    return table


def record(test, **changes):
    table = changes.pop("tracks") if "tracks" in changes else tracks(test)
    advice = table.dropna().nlargest(12, "epistemic_m")[["x_m", "y_m", "street", "epistemic_m"]]
    rosters = [[3 * site + n for site in range(sites) for n in (0, 1)] for sites in table["sites"]]
    usual = {"messages": 900, "bytes": 81_000, "survey_advice": advice, "rosters": rosters}
    return Record(table, stations=12, rounds=len(table), **{**usual, **changes})
