"""`bbk-sim build`: trace, train and calibrate, so that a run has nothing left to build."""

from dataclasses import dataclass
from pathlib import Path

from sim.build.builder import Builder
from sim.cluster.pool import open_pool
from sim.files.progress import note
from sim.files.scenario import Scenario
from sim.replay.calibrate import calibrate


@dataclass(frozen=True)
class Built:
    """A scenario whose stages are all in the cache."""

    name: str
    students: list[bytes | None]  # each station's ONNX file, or None where it stays silent
    cache: Path

    def __str__(self) -> str:
        silent = [str(station) for station, file in enumerate(self.students) if file is None]
        text = (
            f"{self.name}: {len(self.students) - len(silent)} students are ready in {self.cache}."
        )
        return f"{text} Too little survey, so silent: {', '.join(silent)}." if silent else text

    def __repr__(self) -> str:
        return str(self)


def build(scenario: Scenario | None = None, *, address: str | None = None) -> Built:
    """Build what is missing of a scenario; without one, of the built-in scenario."""
    scenario = scenario or Scenario()
    with open_pool(scenario.cluster, address) as pool:
        builder = Builder(scenario, pool)
        for text in builder.world.notes:
            note(text)
        calibrate(builder)
        builder.rays(builder.replayed)
        return Built(scenario.name, builder.students(), builder.cache.folder)
