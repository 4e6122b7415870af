"""Install as a user would, and run the built-in scenario: python checks/install.py [PYTHON] [git]

From a wheel, or with `git` from the checkout's URL, into a new environment. The run is that of a
user who is not root, with no network but loopback, in an awkward folder. It needs root, for the
network namespace, and an interpreter that others may read.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NOBODY = 65534
OFFLINE = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "offline"]
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


def install(python, from_git, scratch):
    subprocess.run([python, "-m", "venv", scratch / "venv"], check=True)
    pip, source = [scratch / "venv/bin/pip", "--quiet"], f"git+{ROOT.as_uri()}"
    if not from_git:
        subprocess.run([*pip, "wheel", "--no-deps", "-w", scratch, source], check=True)
        (source,) = scratch.glob("*.whl")
    subprocess.run([*pip, "install", source], check=True)
    return scratch / "venv/bin/bbk-sim"


def main(python=sys.executable, way="wheel"):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        scratch.chmod(0o755)
        program, home = install(python, way == "git", scratch), scratch / "mes données 2"
        (home / "scenarios").mkdir(parents=True)
        (home / "sim.py").write_text("raise SystemExit('the sim.py of the user was imported')")
        os.chown(home, NOBODY, NOBODY)

        def run(*words):
            command = [*OFFLINE, *AS_NOBODY, program, *words]
            environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
            return subprocess.run(
                command, cwd=home, env=environment, capture_output=True, text=True
            )

        done = run("run")
        assert done.returncode == 0, done.stderr
        summary = json.loads((home / "results/summary.json").read_text())
        assert summary["stations"] == 57 and summary["under_1m"] > 0.97
        for change in ("traffic.test_seed=9", "radio.carrier_ghz=26"):
            done = run("run", "--set", change)
            assert done.returncode == 2 and "-m pip install" in done.stderr, done.stderr
        done = run("run", "--set", "sites.count=1", "--set", "training.seed=1")  # this one trains
        assert done.returncode == 0, done.stderr
        print(f"{way}, {summary['versions']}: median {summary['error_m']['p50']:.3f} m")


if __name__ == "__main__":
    main(*sys.argv[1:])
