"""The built-in scenario's files in the package. `make builtin` runs this module to renew them."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from sim.build.builder import Builder
from sim.cluster.pool import open_pool
from sim.files.cache import SHIPPED, Arrays, Cache, user_folder
from sim.files.scenario import Scenario
from sim.replay.calibrate import calibrate

MOST_BYTES = 25_000_000


@dataclass(frozen=True)
class Watched(Cache):
    """A cache that notes which files are read or written."""

    used: set[tuple[str, str]] = field(default_factory=set)

    def load(self, stage: str, key: str) -> Arrays | None:
        self.used.add((stage, key))
        return super().load(stage, key)


def build_all(cache: Cache, scenario: Scenario) -> None:
    """Read, or else build, every stage that any command needs."""
    with open_pool(scenario.cluster) as pool:
        builder = Builder(scenario, pool, cache)
        for split in ("survey", "calibration", "test"):
            builder.rays(split)
        calibrate(builder)


def renew() -> Path:
    """Build without the shipped files, and put what the scenario uses in their place."""
    build_all(Cache(user_folder(), shipped=None), Scenario())
    cache = Watched(user_folder(), shipped=None)
    build_all(cache, Scenario())
    files = [Path(stage, f"{key}.npz") for stage, key in sorted(cache.used)]
    size = sum((cache.folder / file).stat().st_size for file in files)
    if size > MOST_BYTES:
        raise SystemExit(f"The files would take {size:,} bytes; the limit is {MOST_BYTES:,}.")
    shutil.rmtree(SHIPPED, ignore_errors=True)
    for file in files:
        (SHIPPED / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(cache.folder / file, SHIPPED / file)
    return SHIPPED


if __name__ == "__main__":
    print(renew())
