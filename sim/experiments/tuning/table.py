"""Tuning a network on a table of measurements."""

from collections.abc import Mapping, Sequence

from bnn.tuning.committee import candidates, default_members, elect
from bnn.tuning.regression import Network, Regression, default_epochs, mean_distance
from bnn.tuning.space import Config, Space
from bnn.tuning.spaces import PRESETS
from bnn.tuning.study import Study
from bnn.tuning.tuned import TunedModel
from bnn.tuning.winner import final_epochs, train_winner
from scenarios.errors import InputError
from sim.cluster.pool import Pool
from sim.experiments.tuning.outcome import MODEL, BySplit, Winner
from sim.experiments.tuning.searching import Plan, run_study
from sim.experiments.tuning.settings import changed_space
from sim.experiments.tuning.splits import Dataset
from sim.files.cache import fingerprint
from sim.files.progress import note, progress


def table_space(columns: int, wishes: Mapping[str, object]) -> Space:
    """The space that `space.preset` names, with the user's other changes."""
    others = dict(wishes)
    preset = str(others.pop("preset", "auto")).lower()
    if preset not in PRESETS:
        raise InputError(f"--set: space.preset: choose {', '.join(PRESETS)}, not {preset:.80}.")
    return changed_space(PRESETS[preset](columns), others)


def tune_table(
    dataset: Dataset, space: Space, plan: Plan, seed: int, pool: Pool, bayesian: bool
) -> tuple[Study, Winner]:
    """Search, train the winner in full, and only then look at the test rows."""
    if bayesian and (plan.settings.members or 1) > 1:
        raise InputError("--bayesian teaches one network: leave out search.members.")
    for line in dataset.notes:  # now too, while it costs nothing to start again
        note(line)
    train, validation, settings = dataset.train, dataset.validation, plan.settings
    objective = Regression(train, validation, settings.epochs or default_epochs(len(train.targets)))
    study = run_study(plan, space, objective, fingerprint(train, validation), seed, pool)
    members = settings.members or (1 if bayesian else default_members(plan.budget_s))
    trials = candidates(study.trials, members)
    share_s = plan.budget_s / len(trials)
    lengths = [settings.final_epochs or final_epochs(objective, each, share_s) for each in trials]
    networks = [
        train_winner(objective, trial, epochs, lambda states, n: progress(states, "Training", n))
        for trial, epochs in zip(trials, lengths, strict=True)
    ]
    data, kept = _export(networks, dataset, bayesian, seed)
    trained = (
        f"The winner was trained for {lengths[0]:g} epochs, and was best after "
        f"{networks[0].epochs:.0f}."
    )
    if others := ", ".join(str(trials[each].number) for each in kept[1:]):
        trained += f" The model averages it with the networks of these trials: {others}."
    return study, _score(trials[0].config, data, dataset, trained)


def _export(
    networks: Sequence[Network], dataset: Dataset, bayesian: bool, seed: int
) -> tuple[bytes, list[int]]:
    """The model's file, and which of the networks it holds."""
    # Torch loads only now, so that bad input and the first trial do not wait for it.
    from bnn.tuning.bayesian import student
    from bnn.tuning.modules import Committee, export_model, plain

    names, validation = (dataset.layout.features, dataset.layout.targets), dataset.validation
    if bayesian:
        note("Sampling a teacher and teaching its student.")
        return export_model(student(networks[0], dataset.train, validation, seed), *names), [0]
    wholes = [plain(network) for network in networks]
    answers = [TunedModel(export_model(each, *names))(validation.features).mean for each in wholes]
    kept = elect(answers, validation.targets)
    return export_model(Committee([wholes[each] for each in kept]), *names), kept


def _score(config: Config, data: bytes, dataset: Dataset, trained: str) -> Winner:
    """By the file itself, so that `predict` gives the same."""
    model, splits = TunedModel(data), (dataset.train, dataset.validation, dataset.test)
    estimates = [model(rows.features) for rows in splits]
    errors = [mean_distance(e.mean, r.targets) for e, r in zip(estimates, splits, strict=True)]
    guess = mean_distance(dataset.train.targets.mean(0), dataset.validation.targets)
    notes = [
        *dataset.notes,
        trained,
        f"Always answering with the training mean has a validation error of {guess:.3g} m.",
    ]
    return Winner(
        config,
        BySplit(*errors),
        BySplit(*(len(rows.targets) for rows in splits)),
        MODEL,
        data,
        notes,
        estimates[-1].coverage_95(dataset.test.targets),
    )
