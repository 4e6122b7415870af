"""bbk-sim from Python: every command as a function, and what they take and give.

>>> import bbk_sim
>>> results = bbk_sim.run(bbk_sim.load_scenario(changes={"replay.vehicles": 3}))
>>> results.tracks.head(); results.plot()

Each name is imported when it is first used.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nodes.errors import StationError as StationError
    from nodes.tracking.gaussian import Gaussian as Gaussian
    from scenarios.errors import InputError as InputError
    from sim.experiments.bench import bench as bench
    from sim.experiments.build import build as build
    from sim.experiments.compare import compare as compare
    from sim.experiments.init import init as init
    from sim.experiments.inspect import inspect as inspect
    from sim.experiments.measured import load_student as load_student
    from sim.experiments.measured import train_student as train_student
    from sim.experiments.predict import load_model as load_model
    from sim.experiments.predict import predict as predict
    from sim.experiments.reproduce import reproduce as reproduce
    from sim.experiments.run import run as run
    from sim.experiments.sweep import sweep as sweep
    from sim.experiments.tune import tune as tune
    from sim.files.scenario import Scenario as Scenario
    from sim.files.scenario import load_scenario as load_scenario
    from sim.results.results import Results as Results
    from sim.results.results import load_results as load_results

_COMMANDS = "bench build compare init inspect predict reproduce run sweep tune"
_MODULES = {
    **{name: f"sim.experiments.{name}" for name in _COMMANDS.split()},
    "Gaussian": "nodes.tracking.gaussian",
    "InputError": "scenarios.errors",
    "Results": "sim.results.results",
    "Scenario": "sim.files.scenario",
    "StationError": "nodes.errors",
    "load_model": "sim.experiments.predict",
    "load_results": "sim.results.results",
    "load_scenario": "sim.files.scenario",
    "load_student": "sim.experiments.measured",
    "train_student": "sim.experiments.measured",
}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'bbk_sim' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
