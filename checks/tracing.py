"""Our tracing beside a plain Sionna RT loop: python checks/tracing.py SCENARIO [SITE ...]."""

import sys
import time

import drjit as dr
import numpy as np
import sionna.rt as rt

from scenarios.radio.rays import LIGHT_MPS
from scenarios.radio.tracer import SEED, make_scene, trace
from sim.build.world import load_world
from sim.files.cache import Cache, user_folder
from sim.files.scenario import load_scenario

SAMPLE, RECEIVERS_A_CALL, REACH_M, WITHIN_DB = 300, 10, 264.0, 30


def plain_loop(scene, site_m, positions_m, tracing, seed):
    """Each link's path lengths and amplitudes, as a Sionna user would get them."""
    scene.add(rt.Transmitter("site", site_m.tolist()))
    for first in range(0, len(positions_m), RECEIVERS_A_CALL):
        for index, position_m in enumerate(positions_m[first : first + RECEIVERS_A_CALL]):
            scene.add(rt.Receiver(f"vehicle{index}", position_m.tolist()))
        paths = rt.PathSolver()(
            scene,
            max_depth=tracing.depth,
            samples_per_src=tracing.samples,
            refraction=False,
            diffraction=tracing.diffraction,
            seed=seed,
        )
        amplitude = np.hypot(*(part.numpy()[:, 0, 0, 0] for part in paths.a))
        length_m = paths.tau.numpy()[:, 0] * LIGHT_MPS
        valid = paths.valid.numpy()[:, 0] & (length_m < REACH_M)
        yield from ((a[v], b[v]) for a, b, v in zip(length_m, amplitude, valid, strict=True))
        for name in list(scene.receivers):
            scene.remove(name)


def kept(plain, lengths_m):
    """The share of the plain loop's strong paths that are among each link's `lengths_m`."""
    found = []
    for (length_m, amplitude), others_m in zip(plain, lengths_m, strict=True):
        strong = amplitude > amplitude.max(initial=0) * 10 ** (-WITHIN_DB / 20)
        found += [(np.abs(others_m - each_m) < 0.002).any() for each_m in length_m[strong]]
    return np.mean(found)


def main(source, sites):
    dr.set_thread_count(1)
    scenario = load_scenario(source)
    world = load_world(scenario, Cache(user_folder()))
    carrier_hz = scenario.radio.carrier_ghz * 1e9
    for site in sites:
        site_m, everywhere_m = world.sites.position_m[site], world.campaign.position_m
        near_m = everywhere_m[np.linalg.norm(everywhere_m - site_m, axis=1) < REACH_M]
        began = time.process_time()
        rays = trace(world.meshes, site_m, near_m, carrier_hz, REACH_M, scenario.tracing)
        ours_ms = 1000 * (time.process_time() - began) / len(near_m)
        sample = np.random.default_rng(0).choice(len(near_m), SAMPLE, replace=False)
        links = site_m, near_m[sample], scenario.tracing
        scene = make_scene(world.meshes, carrier_hz)
        began = time.process_time()
        plain = list(plain_loop(scene, *links, SEED))
        plain_ms = 1000 * (time.process_time() - began) / SAMPLE
        reseeded = list(plain_loop(make_scene(world.meshes, carrier_hz), *links, SEED + 1))
        ours_m = [rays.take(np.array([link])).delay_s * LIGHT_MPS for link in sample]
        print(
            f"site {site}: {len(near_m)} links at {ours_ms:.1f} ms of CPU, plain {plain_ms:.1f} ms "
            f"({plain_ms / ours_ms:.1f}x); {kept(plain, ours_m):.1%} of its strong paths. Of those "
            f"of another seed we have {kept(reseeded, ours_m):.1%}, and the plain loop "
            f"{kept(reseeded, [length_m for length_m, _ in plain]):.1%}"
        )


if __name__ == "__main__":
    main(sys.argv[1], [int(site) for site in sys.argv[2:]] or [0])
