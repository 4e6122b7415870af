"""Tuning a network on a table of measurements."""

from collections.abc import Mapping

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
    for line in dataset.notes:  # now too, while it costs nothing to start again
        note(line)
    train, validation, settings = dataset.train, dataset.validation, plan.settings
    objective = Regression(train, validation, settings.epochs or default_epochs(len(train.targets)))
    study = run_study(plan, space, objective, fingerprint(train, validation), seed, pool)
    best = min(study.trials, key=lambda trial: trial.error)
    epochs = settings.final_epochs or final_epochs(objective, best, plan.budget_s)
    network = train_winner(
        objective, best, epochs, lambda states, n: progress(states, "Training the winner", n)
    )
    data = _export(network, dataset, bayesian, seed)
    trained = (
        f"The winner was trained for {epochs:g} epochs, and was best after {network.epochs:.0f}."
    )
    return study, _score(best.config, data, dataset, trained)


def _export(network: Network, dataset: Dataset, bayesian: bool, seed: int) -> bytes:
    # Torch loads only now, so that bad input and the first trial do not wait for it.
    from bnn.tuning.bayesian import student
    from bnn.tuning.modules import export_model, plain

    if bayesian:
        note("Sampling a teacher and teaching its student.")
    whole = (
        student(network, dataset.train, dataset.validation, seed) if bayesian else plain(network)
    )
    return export_model(whole, dataset.layout.features, dataset.layout.targets)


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
