"""Running SUMO's programs."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from scenarios.errors import InputError

TIME_LIMIT_S = 1800
_LIBRARIES = "libx11-6 libxext6 libxrender1 libgl1 libatomic1"


def run_program(name: str, arguments: list[str | Path], folder: Path, subject: object) -> None:
    """Run `sumo` or `netconvert` in a scratch folder. A failure is blamed on `subject`."""
    package = importlib.util.find_spec("sumo")
    if package is None or package.origin is None:
        raise InputError(
            "Making traffic needs SUMO. Install it with: "
            f'{sys.executable} -m pip install "eclipse-sumo>=1.29"'
        )
    home = Path(package.origin).parent
    # Validation would fetch the schemas that a file names.
    command = [home / "bin" / name, "--xml-validation", "never", "--no-warnings", *arguments]
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, "SUMO_HOME": str(home)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            timeout=TIME_LIMIT_S,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"{subject}: {name} ran past the limit of {TIME_LIMIT_S} s.") from None
    if "error while loading shared libraries" in done.stderr:
        raise InputError(
            f"SUMO lacks a system library. Install it with: sudo apt-get install {_LIBRARIES}"
        )
    if done.returncode:
        lines = [line.strip() for line in done.stderr.splitlines() if "proj.db" not in line]
        raise InputError(f"{subject}: {name} failed: {' '.join(lines[:4])[:600]}")
