"""The hand-written trainer and the preprocessing, against torch and scikit-learn."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn import decomposition, preprocessing

from bnn.tuning import kernels
from bnn.tuning.modules import export_model, linear, plain
from bnn.tuning.preprocessing import fit_components, fit_scaler
from bnn.tuning.regression import Regression, Rows, mean_distance
from bnn.tuning.spaces import PROJECTIONS, SCALERS
from bnn.tuning.study import Trial
from bnn.tuning.training import WARM_UP_STEPS, Recipe, Training
from bnn.tuning.tuned import TunedModel
from bnn.tuning.winner import train_winner

RECIPE = Recipe(3, 16, 8, 0, 0, 0.01, 32, "standard", "pca", 4, 0, "relu", "squared", 0.8, 0.1)
UTM = np.array([3.3e5, 4.7e6])


def ranges(rows, seed):
    """Four anchors' ranges to places with coordinates too large for single precision."""
    places = np.random.default_rng(seed).uniform(0, 10, (rows, 2))
    anchors = np.array([[0, 0], [10, 0], [0, 10], [10, 10]])
    return Rows(np.linalg.norm(places[:, None] - anchors, axis=2), places + UTM)


@pytest.fixture(scope="module")
def objective():
    return Regression(ranges(320, 0), ranges(50, 1), 16)


@pytest.mark.parametrize("activation,loss", [("relu", "squared"), ("hardswish", "distance")])
def test_thirty_steps_equal_torchs(activation, loss):
    inputs, targets = torch.randn(32, 7, generator=torch.Generator().manual_seed(0)).split(5, 1)
    recipe = replace(RECIPE, activation=activation, loss=loss)
    ours = Training(recipe, inputs.numpy().copy(), targets.numpy().copy(), 30, 0)
    between = {"relu": torch.nn.ReLU, "hardswish": torch.nn.Hardswish}[activation]
    theirs = torch.nn.Sequential(*[m for x in ours._layers for m in (linear(x), between())][:-1])
    average = torch.optim.swa_utils.AveragedModel(
        theirs, avg_fn=lambda mean, new, count: mean + (new - mean) * 10 / (count + 10)
    )
    optimiser = torch.optim.AdamW(theirs.parameters(), weight_decay=0.1)
    for step in range(1, 31):
        decay = 1 - 0.8 * math.sin(math.pi * step / 60) ** 2
        optimiser.param_groups[0]["lr"] = 0.01 * decay * min(1, step / WARM_UP_STEPS)
        optimiser.zero_grad()
        ((theirs(inputs) - targets).norm(dim=1) ** (1 + (loss == "squared"))).mean().backward()
        optimiser.step()
        average.update_parameters(theirs)
    ours.advance(30)
    assert ours.predict(inputs.numpy()) == pytest.approx(average(inputs).detach().numpy(), abs=1e-4)


def test_dropout_drops_its_share_independently_and_keeps_the_mean():
    ones = np.ones((200, 100), np.float32)
    first, second = ones.copy(), ones.copy()
    kernels.gather(ones, np.arange(200), 0.3, 1234, first)
    kernels.activate(second, np.zeros(100, np.float32), False, 0.3, 98765, ones.copy())
    for values in first, second:
        assert [(values == 0).mean(), values.mean()] == pytest.approx([0.3, 1], abs=0.015)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.03


@pytest.mark.parametrize(
    "name,oracle",
    [
        ("l1", preprocessing.Normalizer("l1")),
        ("l2", preprocessing.Normalizer("l2")),
        ("standard", preprocessing.StandardScaler()),
        ("minmax", preprocessing.MinMaxScaler()),
        ("none", preprocessing.FunctionTransformer()),
    ],
)
def test_scalers_and_components_equal_scikit_learns_on_new_rows(name, oracle):
    train, new = ranges(100, 0).features - 3, 2 * ranges(20, 1).features
    scaler = fit_scaler(name, train)
    assert scaler(new) == pytest.approx(oracle.fit(train).transform(new), rel=1e-5)
    pca = decomposition.PCA(3, whiten=True).fit(oracle.transform(train))
    ours = scaler.centred()(new) @ fit_components(scaler.centred()(train)).whitening(3)
    expected = np.abs(pca.transform(oracle.transform(new))) * np.sqrt(100 / 99)
    assert np.abs(ours) == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_columns_without_variance_of_their_own_are_silenced():
    column = np.arange(10.0)
    train = np.column_stack([column, 2 * column, np.full(10, -100.0)])
    scaler = fit_scaler("standard", train)
    assert scaler(np.array([[1.0, 2.0, -40.0]]))[0, 2] == 0
    assert not fit_components(scaler(train)).whitening(3)[:, 1:].any()


@pytest.mark.parametrize("scaler,projection", list(zip(SCALERS, 2 * PROJECTIONS, strict=False)))
def test_the_exported_file_scores_what_the_training_did(objective, scaler, projection):
    config = vars(replace(RECIPE, scaler=scaler, projection=projection, activation="hardswish"))
    *_, network = objective.fit(config, 0, 16)
    model = TunedModel(export_model(plain(network), "abcd", "xy"))
    error = mean_distance(model(objective.validation.features).mean, objective.validation.targets)
    assert error == pytest.approx(network.error, rel=1e-4)
    assert error < 2 and model.targets == ("x", "y")


def test_the_full_training_is_never_worse_than_its_trial(objective):
    config = vars(replace(RECIPE, dropout_1=0.1, input_dropout=0.1))
    errors = [error for error in objective(config, 5) if error is not None]
    trial = Trial(0, config, 5, "complete", errors)
    assert len(errors) == len(objective.rungs)
    assert train_winner(objective, trial, 100).error < trial.error
    assert train_winner(objective, trial, 1).error == trial.error
