"""Whether this machine can trace. With an old LLVM, Sionna RT aborts the process that asks."""

import functools
import importlib.util
import subprocess
import sys

from scenarios.errors import InputError

_TRIAL = """
import sionna.rt as rt
scene = rt.load_scene(rt.scene.simple_wedge)
scene.tx_array = scene.rx_array = rt.PlanarArray(
    num_rows=1, num_cols=1, pattern="iso", polarization="V"
)
scene.add([rt.Transmitter("site", [5, 5, 0]), rt.Receiver("vehicle", [5, 15, 0])])
rt.PathSolver()(scene, max_depth=1, samples_per_src=100).tau.numpy()
"""


@functools.cache
def require_tracer() -> None:
    """Say what to install, unless a small trace succeeds in a process of its own."""
    if importlib.util.find_spec("sionna") is None:
        raise InputError(
            "This scenario has to be traced, which needs Sionna RT: "
            f'{sys.executable} -m pip install "sionna-rt>=2.2,<2.3"'
        )
    trial = subprocess.run([sys.executable, "-P", "-c", _TRIAL], capture_output=True, text=True)
    if trial.returncode:
        said = (trial.stderr.strip().splitlines() or ["nothing"])[-1]
        raise InputError(
            "Sionna RT does not run here. On a CPU it needs a recent LLVM; on Debian or Ubuntu: "
            f"sudo apt-get install libllvm19. It said: {said}"
        )
