"""`bbk-sim compare`: methods on the same snapshots, or fusion rules on the same likelihoods."""

import difflib
import time
from collections.abc import Sequence
from pathlib import Path

from scenarios.errors import InputError
from sim.build.builder import Builder
from sim.cluster.pool import open_pool
from sim.experiments.methods import DEFAULT_METHODS, METHODS, Trial
from sim.files.progress import note
from sim.files.scenario import Scenario
from sim.replay.calibrate import calibrate
from sim.replay.offline import track
from sim.replay.sensed import sense
from sim.replay.stage import fusing
from sim.results.comparison import FILES, Comparison, compare_entries, write_comparison
from sim.results.folder import check_folder


def compare(
    scenario: Scenario | None = None,
    out: Path | str = "results/compare",
    address: str | None = None,
    methods: Sequence[str] = (),
    rules: Sequence[str] = (),
) -> Comparison:
    """Score each method or each rule, and each against the first, with paired intervals.

    A method is a built-in name, or a model as `model.kind` takes it. A rule is what `fusion.rule`
    takes. With neither, the default methods are compared.
    """
    scenario, out = scenario or Scenario(), Path(out).expanduser()
    if methods and rules:
        raise InputError("--methods and --rules: give one of them. They are two comparisons.")
    check_folder(out, FILES)
    if rules:
        what, trials = "fusion rules", _try_rules(scenario, rules, address)
    else:
        what, trials = "methods", _try_methods(scenario, methods or DEFAULT_METHODS, address)
    comparison = compare_entries(trials, scenario.seed)
    return write_comparison(comparison, f"{scenario.name}: {what}", scenario.replay.split, out)


def _try_methods(scenario: Scenario, names: Sequence[str], address: str | None) -> dict[str, Trial]:
    names = [name.lower() if name.lower() in METHODS else name for name in names]
    own = {name: _with_model(scenario, name) for name in names if name not in METHODS}
    trials = {}
    with open_pool(scenario.cluster, address) as pool:
        builder = Builder(scenario, pool)
        for name in dict.fromkeys(names):
            note(f"Method {name}")
            if name in own:
                trials[name] = METHODS["bbk"](Builder(own[name], pool))
            else:
                trials[name] = METHODS[name](builder)
    return trials


def _with_model(scenario: Scenario, name: str) -> Scenario:
    try:
        return scenario.changed({"model.kind": name})
    except InputError:
        nearest = difflib.get_close_matches(name, METHODS, n=1, cutoff=0)[0]
        raise InputError(
            f"--methods: {name!r} is none of {', '.join(METHODS)}, and no `module:object` or ONNX "
            f"of that name was found. The nearest method is {nearest}."
        ) from None


def _try_rules(scenario: Scenario, names: Sequence[str], address: str | None) -> dict[str, Trial]:
    try:
        variants = {name: scenario.changed({"fusion.rule": name}) for name in names}
    except InputError as error:
        raise InputError(str(error).replace("--set: fusion.rule", "--rules", 1)) from None
    trials = {}
    with open_pool(scenario.cluster, address) as pool:
        builder = Builder(scenario, pool)
        sensed = sense(builder, builder.replayed)
        for name, variant in variants.items():
            note(f"Rule {name}")
            calibration = calibrate(Builder(variant, pool)).calibration
            fusing(variant.fusion, sensed.clock_m).open()  # so that loading it is not timed
            began_s = time.thread_time()
            tracks = track(sensed, variant.fusion, calibration)
            fusing_ms = 1000 * (time.thread_time() - began_s) / len(tracks)
            trials[name] = Trial(tracks, fusing_ms, builder.training_s, "")
    return trials
