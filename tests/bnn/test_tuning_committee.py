import numpy as np
import torch

from bnn.tuning.committee import candidates, default_members, elect
from bnn.tuning.modules import Committee
from bnn.tuning.study import Trial


def test_each_preprocessing_sends_its_best_trial():
    tried = [("l1", [3.0]), ("l2", [9.0, 2.0]), ("l1", [1.0]), ("none", []), ("minmax", [5.0])]
    trials = [
        Trial(number, {"scaler": scaler, "projection": "pca"}, 0, errors=errors)
        for number, (scaler, errors) in enumerate(tried)
    ]
    assert [each.number for each in candidates(trials, 9)] == [2, 1, 4]
    assert [each.number for each in candidates(trials, 1)] == [2]
    assert [default_members(budget_s) for budget_s in (120, 599, 900, 1e6)] == [1, 1, 3, 6]


def test_independent_errors_are_averaged_and_a_bad_or_diverged_network_is_left_out():
    random = np.random.default_rng(0)
    targets = random.normal(size=(2000, 2))
    answers = [random.normal(targets, sigma) for sigma in (1, 10, 1.2, 1)]
    answers.insert(2, np.full_like(targets, np.nan))
    assert elect(answers, targets) == [0, 3, 4]


def test_a_committee_gives_the_mean_of_its_members():
    class Times(torch.nn.Module):
        def __init__(self, factor):
            super().__init__()
            self.factor = factor

        def forward(self, features):
            return (self.factor * features,)

    (mean,) = Committee([Times(1), Times(2), Times(6)])(torch.tensor([[1.0, -2.0]]))
    assert mean.tolist() == [[3, -6]]
