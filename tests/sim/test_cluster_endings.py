"""However a run ends, it says why and leaves no process and no file.

Each runs from a folder that holds a `sim.py` and a `scenarios/` of the user's own.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = """
import itertools, signal
import run_sim
from sim.cluster.pool import open_pool
from sim.files.cluster_settings import ClusterSettings
from tests.network_toys import POISON, marked, toy_network

@run_sim.app.command()
def toy(poisoned_s: int):
    with open_pool(ClusterSettings()) as pool, toy_network(3, {}, pool) as network:
        print("up", flush=True)
        input()
        for time_s in itertools.count():
            step = marked(time_s, [0], [(0, 1, 2)])
            if time_s == poisoned_s:
                step.snapshots[1][:] = POISON
            network.play(step)
            if time_s == 5:
                print("playing", flush=True)

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
run_sim.main()
"""


@pytest.mark.parametrize(
    ("ending", "code", "message"),
    [
        (signal.SIGINT, 130, "Interrupted."),
        (None, 1, "Error: Station 1 failed: ArithmeticError: a poisoned snapshot"),
        (signal.SIGKILL, -9, ""),
    ],
)
def test_an_ending(ending, code, message, tmp_path):
    (tmp_path / "sim.py").write_text("raise SystemExit('the wrong sim')")
    (tmp_path / "scenarios").mkdir()
    (tmp_path / "scenarios/__init__.py").write_text("raise SystemExit('the wrong scenarios')")
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as scratch,
        subprocess.Popen(
            [sys.executable, "-P", "-c", PROGRAM, "toy", str(10**9 if ending else 10)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(ROOT), "RAY_TMPDIR": scratch},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as driver,
        contextlib.ExitStack() as at_last,
    ):
        at_last.callback(driver.kill)
        assert driver.stdout.readline() == "up\n", driver.stderr.read()
        family = psutil.Process(driver.pid).children(recursive=True)
        print(file=driver.stdin, flush=True)
        assert driver.stdout.readline() == "playing\n"
        if ending == signal.SIGINT:
            os.killpg(driver.pid, ending)  # as a terminal does
        elif ending:
            driver.send_signal(ending)
        assert driver.wait(60) == code
        _, left = psutil.wait_procs(family, timeout=20 if ending == signal.SIGKILL else 0)
        assert len(family) > 5
        assert [each for each in left if each.status() != psutil.STATUS_ZOMBIE] == []
        if ending != signal.SIGKILL:
            (said,) = driver.stderr.read().strip().splitlines()
            assert said.startswith(message)
            assert list(Path(scratch).iterdir()) == []
