"""Our tracing beside a plain Sionna RT loop: python checks/tracing.py SCENARIO [SITE ...]."""

import sys
import time

import drjit as dr
import numpy as np
import sionna.rt as rt

from scenarios.radio.rays import LIGHT_MPS
from scenarios.radio.tracer import make_scene, trace
from sim.build.world import load_world
from sim.files.cache import Cache, user_folder
from sim.files.scenario import load_scenario

SAMPLE, RECEIVERS_A_CALL, REACH_M, WITHIN_DB = 100, 10, 264.0, 30


def plain_loop(scene, site_m, positions_m, tracing):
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
        )
        amplitude = np.hypot(*(part.numpy()[:, 0, 0, 0] for part in paths.a))
        length_m = paths.tau.numpy()[:, 0] * LIGHT_MPS
        valid = paths.valid.numpy()[:, 0] & (length_m < REACH_M)
        yield from ((a[v], b[v]) for a, b, v in zip(length_m, amplitude, valid, strict=True))
        for name in list(scene.receivers):
            scene.remove(name)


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
        scene = make_scene(world.meshes, carrier_hz)
        began = time.process_time()
        plain = list(plain_loop(scene, site_m, near_m[sample], scenario.tracing))
        plain_ms = 1000 * (time.process_time() - began) / SAMPLE
        found = []
        for link, (length_m, amplitude) in zip(sample, plain, strict=True):
            ours_m = rays.take(np.array([link])).delay_s * LIGHT_MPS
            strong = amplitude > amplitude.max(initial=0) * 10 ** (-WITHIN_DB / 20)
            found += [(np.abs(ours_m - each_m) < 0.002).any() for each_m in length_m[strong]]
        print(
            f"site {site}: {len(near_m)} links at {ours_ms:.1f} ms of CPU, plain {plain_ms:.1f} ms "
            f"({plain_ms / ours_ms:.1f}x); {np.mean(found):.1%} of its {len(found)} strong paths"
        )


if __name__ == "__main__":
    main(sys.argv[1], [int(site) for site in sys.argv[2:]] or [0])
