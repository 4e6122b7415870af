"""A machine's first process compiles the kernels, and later ones load them."""

import os
import subprocess
import sys

SNAPSHOTS = """
import sys
from sim.build.builder import Builder
from sim.cluster.pool import open_pool
from sim.files.scenario import Scenario

with open_pool(Scenario().cluster) as pool:
    air = Builder(Scenario(), pool).air("test")[0]
sys.stdout.buffer.write(air.adcpm(air.audible()[:200]).tobytes())
"""


def test_both_make_the_same_snapshots(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", SNAPSHOTS]
    first, later = (subprocess.check_output(command, env=environment) for _ in range(2))
    assert list(tmp_path.rglob("*.nbc")) and len(first) == 200 * 64 * 352 * 4
    assert hash(first) == hash(later)  # a failure would otherwise print megabytes
