"""Tuning the teachers and students of a scenario."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from pathlib import Path

import numpy as np
from pydantic.fields import FieldInfo

from bnn.tuning.space import Config, Range, Space
from bnn.tuning.study import Trial
from scenarios.errors import InputError
from sim.build.builder import Builder
from sim.build.training import Training
from sim.cluster.pool import Pool
from sim.experiments.tuning.outcome import SCENARIO, BySplit, Tuning, Winner, write_outcome
from sim.experiments.tuning.searching import Plan, run_study
from sim.experiments.tuning.settings import changed_space
from sim.experiments.tuning.stations import Hearing, Score, Station, Stations, radius_m
from sim.files.cache import fingerprint
from sim.files.progress import progress
from sim.files.scenario import Scenario, setting_fields

# These vary from a third to three times the scenario's own value, unless the user says otherwise.
TUNED = (
    "displaced_copies",
    "displacement_m",
    "steps",
    "learning_rate",
    "teacher_samples",
    "prior_sigma",
    "student_steps",
)
REACH = 3

Scores = Sequence[tuple[Score, Score]]  # each station's, on survey and calibration vehicles


def students_space(scenario: Scenario, wishes: Mapping[str, object]) -> Space:
    """Every number among the settings of training, most of them fixed at the scenario's value."""
    kind = scenario.model.kind
    if Path(kind).is_absolute() and Path(kind).exists():
        raise InputError(f"model.kind: {kind} is trained already, so there is nothing to tune.")
    sections = ("training.", "model.autoencoder.") if kind == "autoencoder" else ("training.",)
    fields = {
        key: field
        for key, field in setting_fields()
        if key.startswith(sections) and field.annotation in (int, float) and key != "training.seed"
    }
    # Where the network has a setting of its own, it does not read the general one of that name.
    varied = {key.split(".")[-1]: key for key in sorted(fields, reverse=True)}
    dimensions = {}
    for key, field in fields.items():
        value, whole, limits = _value(scenario, key), field.annotation is int, _limits(field)
        reach = REACH if key in map(varied.get, TUNED) else 1
        low, high = max(value / reach, limits[0]), min(value * reach, limits[1])
        ends = (round(low), round(high)) if whole else (low, high)
        dimensions[key] = Range(ends[0], ends[1], limits, log=ends[0] > 0, whole=whole)
    return changed_space(Space(dimensions), wishes)


def tune_students(scenario: Scenario, space: Space, plan: Plan, pool: Pool) -> Tuning:
    """Search on a few stations, and keep the scenario's own settings unless others beat them."""
    builder = Builder(scenario, pool)
    numbers, stations = _choose_stations(builder, plan.settings.stations)
    own = {key: _value(scenario, key) for key in space.dimensions}
    (own_scores,) = _train(stations, [own], pool, "Training with your settings")
    speaking = [n for n, (_, score) in enumerate(own_scores) if len(score.distance_m)]
    if not speaking:
        raise InputError(
            f"{scenario.name}: no station both learns from the survey and hears a calibration "
            "vehicle. Raise traffic.survey_vehicles or traffic.calibration_vehicles."
        )
    stations, own_scores = [stations[n] for n in speaking], [own_scores[n] for n in speaking]

    surveys = [stations[0].training.key(builder.survey_key(numbers[n])) for n in speaking]
    key = fingerprint(surveys, builder.ray_keys("calibration"), builder.radio("calibration"))
    objective = Stations(stations, [score for _, score in own_scores])
    study = run_study(plan, space, objective, key, scenario.seed, pool)

    configs = _finalists(study.trials)
    tried = [own_scores, *_train(stations, configs, pool, "Training the finalists")]
    radii = [radius_m([score for _, score in scores]) for scores in tried]
    best = int(np.argmin(radii))
    config, by_split = [own, *configs][best], list(zip(*tried[best], strict=True))
    distances = [np.concatenate([score.distance_m for score in split]) for split in by_split]
    winner = Winner(
        config,
        BySplit(float(distances[0].mean()), float(distances[1].mean()), None),
        BySplit(len(distances[0]), len(distances[1]), None),
        SCENARIO,
        scenario.changed(config).to_toml().encode(),
        [
            f"The errors are those of {len(stations)} single stations without tracking, on the "
            "survey and the calibration vehicles. `bbk-sim run` scores the test vehicles.",
            "A trial's error is the radius of a disc that gives the true position as much density "
            f"as the students do: {radii[0]:.3g} m with your settings, and {min(radii[1:]):.3g} m "
            f"with the best that were found.{' Yours are kept.' * (best == 0)}",
        ],
    )
    return write_outcome(scenario.name, plan, study, space, "stations", winner)


def _choose_stations(builder: Builder, count: int) -> tuple[list[int], list[Station]]:
    """Evenly from the busiest to the median, by how many calibration positions they can hear."""
    scenario, airs, surveyed = builder.scenario, builder.air("calibration"), builder.air("survey")
    heard = np.array([len(air.audible()) for air in airs])
    busy = np.argsort(-heard, kind="stable")[: max(count, np.count_nonzero(heard) // 2)]
    numbers = busy[
        np.linspace(0, len(busy) - 1, min(count, len(busy))).round().astype(int)
    ].tolist()
    return numbers, [
        Station(
            builder.survey(n),
            Training.of(scenario.model, scenario.training),
            Hearing(airs[n], builder.drives("calibration").position_m),
            Hearing(surveyed[n], builder.drives("survey").position_m),
        )
        for n in numbers
    ]


def _finalists(trials: Sequence[Trial]) -> list[Config]:
    """The best of all, and the best of those that saw most stations."""
    scored = [trial for trial in trials if trial.errors]
    best = min(scored, key=lambda trial: trial.errors[-1])
    surest = min(scored, key=lambda trial: (-len(trial.errors), trial.errors[-1]))
    return [best.config] if best is surest else [best.config, surest.config]


def _train(
    stations: Sequence[Station], configs: Sequence[Config], pool: Pool, label: str
) -> list[Scores]:
    jobs = [(station, config) for config in configs for station in stations]
    done = dict(progress(pool.map(Station.scores, jobs), label, len(jobs)))
    return [
        [done[c * len(stations) + s] for s in range(len(stations))] for c in range(len(configs))
    ]


def _value(scenario: Scenario, key: str) -> float:
    value: float = attrgetter(key)(scenario)
    return value


def _limits(field: FieldInfo) -> tuple[float, float]:
    """From pydantic's `ge`, `gt`, `le` and `lt`."""
    bound = {
        k: getattr(m, k) for m in field.metadata for k in ("ge", "gt", "le", "lt") if hasattr(m, k)
    }
    return bound.get("ge", bound.get("gt", 0) + 1e-9), bound.get("le", bound.get("lt", 1e9) - 1e-9)
