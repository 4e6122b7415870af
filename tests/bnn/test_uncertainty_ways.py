from copy import deepcopy
from dataclasses import replace
from itertools import islice
from typing import get_args

import pytest
import torch

from bnn.inference import teaching
from bnn.inference.bbk import moments
from bnn.inference.predictor import Budget, Data, Predictor, perceptron, predict
from bnn.inference.ways import WAYS, fit
from bnn.models.autoencoder_settings import Uncertainty
from bnn.models.locator import seeded

BUDGET = Budget(300, 120, 100, 2e-2, 5e-3, samples=10, thin=2)
SURVEYED, FAR = torch.linspace(-0.9, 0.9, 50)[:, None], torch.linspace(2.5, 3, 50)[:, None]


def noise_sigma(inputs):
    return 0.3 + 0.15 * inputs


@pytest.fixture(scope="module")
def fitted():
    with seeded(0):
        inputs = 2 * torch.rand(6000, 1) - 1
        targets = 5 + 2 * inputs + noise_sigma(inputs) * torch.randn(6000, 1)
        data = Data(inputs, targets, 4 * torch.rand(6000, 1) - 1)
        network = Predictor(perceptron(1, 16, 16), 16, targets)
    fit(network, data, BUDGET)
    return network, data


def test_the_setting_offers_every_way():
    assert set(get_args(Uncertainty)) == set(WAYS)


@pytest.mark.parametrize("way", WAYS)
def test_each_way_finds_the_line_and_its_noise_and_doubts_where_it_can(way, fitted):
    before = deepcopy(fitted[0].state_dict())
    network = WAYS[way](*fitted, BUDGET)
    near, far = predict(network, SURVEYED), predict(network, FAR)
    assert (near.mean - (5 + 2 * SURVEYED)).abs().mean() < 0.15
    assert (near.aleatoric[:, 0].sqrt() / noise_sigma(SURVEYED) - 1).abs().mean() < 0.2
    if way in ("likelihood", "bdk"):
        assert not near.epistemic.any()
    else:
        assert far.epistemic.mean() > 3 * near.epistemic.mean() > 0
    torch.testing.assert_close(fitted[0].state_dict(), before, rtol=0, atol=0)


def test_the_teacher_has_the_spread_of_bayesian_linear_regression():
    with seeded(1):
        inputs = torch.randn(200, 2)
        targets = inputs @ torch.tensor([[1.0], [-2.0]]) + 0.5 * torch.randn(200, 1)
        network = Predictor(torch.nn.Identity(), 2, targets)
    data = Data(inputs, targets, inputs)
    budget = Budget(200, batch=200, learning_rate=0.05, samples=150, thin=6, prior_sigma=10)
    fit(network, data, budget)
    design = torch.cat([inputs, torch.ones(200, 1)], 1)
    exact = 0.5**2 * (design @ torch.linalg.inv(design.T @ design) * design).sum(1)
    ours = predict(WAYS["sgld"](network, data, budget), inputs).epistemic
    assert ours.mean().sqrt() == pytest.approx(exact.mean().sqrt(), rel=0.25)


def test_algorithm_1_teaches_what_l_stored_successive_samples_would_say(fitted):
    network, data = fitted
    budget = replace(BUDGET, samples=4, thin=1)
    stored = [deepcopy(each) for each in islice(teaching.posterior(network, data, budget), 9)]
    for first, lesson in enumerate(islice(teaching.algorithm_1(network, data, budget), 6)):
        said = [predict(each, data.unlabelled[lesson.rows]) for each in stored[first : first + 4]]
        means, noises, _ = (torch.stack(part) for part in zip(*said, strict=True))
        torch.testing.assert_close(lesson.teacher, moments(means, noises), rtol=1e-3, atol=1e-6)


def test_a_deep_teacher_that_starts_far_from_a_mode_stays_finite():
    with seeded(0):
        inputs, targets = 0.01 * torch.randn(64, 4), torch.randn(64, 2)
        network = Predictor(perceptron(4, *[128] * 8), 128, targets)
    data = Data(inputs, targets, inputs)
    said = predict(WAYS["sgld"](network, data, Budget(batch=32, samples=3, thin=2)), inputs)
    assert said.mean.abs().max() < 100
