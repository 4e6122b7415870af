"""The search, on functions whose best point is known."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bnn.tuning import serial
from bnn.tuning.space import Choice, Range, Space
from bnn.tuning.spaces import default_space, paper_space, wide_space
from bnn.tuning.stopping import below_median
from bnn.tuning.strategies import BayesianOptimisation, RandomSearch
from bnn.tuning.study import MAX_FAILURES, Limits, Study, Trial
from bnn.tuning.surrogate import Surrogate, expected_improvement, importance

SPACE = Space(
    {
        "rate": Range(1e-6, 1, (0, 1), log=True),
        "width": Range(1, 20, (1, 20), whole=True),
        "kind": Choice(("a", "b", "c"), ("a", "b", "c")),
        "idle": Range(0, 1, (0, 1)),
    }
)


class Bowl:
    """Lowest, 1, at rate 1e-3, width 15 and kind b. An epoch takes a second of its own clock."""

    rungs = (1, 2, 4, 8)

    def __init__(self, fault=lambda config: 0):
        self.now_s, self.fault = 0, fault

    def cost(self, columns):
        return np.ones(len(columns["rate"]))

    def warm_up(self):
        self.now_s += 1000

    def __call__(self, config, seed):
        off = (math.log10(config["rate"]) + 3) ** 2 + (config["width"] - 15) ** 2 / 50
        for before, epochs in itertools.pairwise((0, *self.rungs)):
            self.now_s += epochs - before
            yield (1 + off + (config["kind"] != "b")) * (7 + 8 / epochs) / 8 + self.fault(config)


def searched(strategy, limits, seed=0, bowl=None, space=SPACE, trials=()):
    bowl = bowl or Bowl()
    study = Study(strategy(space, bowl, seed), bowl.rungs, limits, seed, list(trials))
    study.clock = lambda: bowl.now_s
    serial.search(study, bowl)
    return study


@pytest.mark.parametrize("mean,sigma", [(0.0, 1.0), (1.5, 0.4), (-1.0, 2.0)])
def test_expected_improvement_is_the_integral(mean, sigma):
    integral = stats.norm(mean, sigma).expect(lambda f: 0.5 - f, ub=0.5)
    assert expected_improvement(np.array(mean), np.array(sigma), 0.5) == pytest.approx(integral)


def test_it_finds_the_bottom_in_less_time_than_random_search_and_says_what_mattered():
    ours = [searched(BayesianOptimisation, Limits(160), seed) for seed in range(2)]
    theirs = [searched(RandomSearch, Limits(320), seed) for seed in range(5)]
    assert max(s.best.error for s in ours) < 1.05 < np.median([s.best.error for s in theirs])
    assert {"stopped", "complete"} <= {trial.state for trial in ours[0].trials}
    assert "stopped" not in {trial.state for trial in theirs[0].trials}
    shares = importance(SPACE, 4, theirs[0].trials)
    assert shares["rate"] > 0.5 and shares["idle"] < 0.03


@given(st.lists(st.lists(st.integers(1, 9), min_size=1, max_size=4), min_size=1, max_size=15))
def test_the_median_rule_written_out(curves):
    *others, trial = [Trial(n, {}, 0, errors=errors) for n, errors in enumerate(curves)]
    rung = len(trial.errors)
    means = [np.mean(other.errors[:rung][-2:]) for other in others if len(other.errors) >= rung]
    expected = bool(means) and min(trial.errors) > np.median(means[-9:])
    assert below_median(trial, [*others, trial]) == expected


def test_a_running_trial_is_not_chosen_again():
    study = searched(BayesianOptimisation, Limits(30))
    surrogate, point, top = Surrogate(SPACE, 4), np.full((1, 4), 0.5), np.array([3])
    surrogate.observe(study.trials)
    mean = surrogate.mean(point, top)
    before = surrogate.improvement(point, top, mean[0])
    surrogate.expect(point, top)
    assert surrogate.mean(point, top) == pytest.approx(mean)
    assert surrogate.improvement(point, top, mean[0]) < before / 2
    assert len({str(study.ask().config) for _ in range(4)}) == 4


def test_the_start_fills_the_space():
    space = wide_space(50)
    strategy = BayesianOptimisation(space, Bowl(), 0)
    rates = [strategy.propose([None] * n)["learning_rate"] for n in range(21)]
    assert sorted(int((math.log10(rate) + 6) / 6 * 21) for rate in rates) == list(range(21))


def test_a_study_ends_at_its_budget_its_target_or_its_last_trial():
    timed = searched(RandomSearch, Limits(18))
    assert [trial.state for trial in timed.trials] == ["complete", "complete", "unfinished"]
    assert max(heard for trial in timed.trials for heard in trial.heard_s) <= 18
    *before, last = searched(RandomSearch, Limits(1e6, target=1.5)).trials
    assert last.error <= 1.5 < min(trial.error for trial in before)
    assert len(searched(RandomSearch, Limits(1e6, max_trials=7)).trials) == 7


def test_a_resumed_study_goes_on_as_if_it_had_never_stopped():
    half = searched(RandomSearch, Limits(1e6, max_trials=3))
    resumed = searched(RandomSearch, Limits(1e6, max_trials=6), trials=half.trials)
    whole = searched(RandomSearch, Limits(1e6, max_trials=6))
    assert [t.config for t in resumed.trials] == [t.config for t in whole.trials]
    assert resumed.elapsed_s == pytest.approx(whole.elapsed_s, abs=1.1)


def test_failed_trials_are_recorded_and_then_avoided():
    def fault(config):
        return math.nan if config["rate"] > 0.03 else 0 / (config["kind"] != "c")

    study = searched(BayesianOptimisation, Limits(1e6, max_trials=30), bowl=Bowl(fault))
    failed = [trial for trial in study.trials if trial.failed]
    assert {(trial.state, trial.note[:9]) for trial in failed} == {
        ("diverged", ""),
        ("crashed", "ZeroDivis"),
    }
    assert len(failed) < 9  # random search would lose half
    assert 3e-4 < study.best.config["rate"] < 3e-3


def test_a_study_in_which_all_fails_gives_up():
    study = searched(BayesianOptimisation, Limits(1), bowl=Bowl(lambda config: math.inf))
    assert study.best is None and len(study.trials) == MAX_FAILURES


def test_a_space_with_nothing_left_to_choose_still_runs():
    space = SPACE.changed("rate", 1e-3).changed("width", 15).changed("kind", "B").changed("idle", 0)
    assert searched(BayesianOptimisation, Limits(90), space=space).best.error == 1


def test_table_1_is_the_default_for_narrow_tables_only():
    space = paper_space(100)
    low, high = (space.config(np.full(15, end)) for end in (0.0, 1.0))
    assert {name: (low[name], high[name]) for name in space.varying} == {
        "units_1": (12, 256),
        "units_2": (12, 256),
        "dropout_1": (0, 0.75),
        "dropout_2": (0, 0.75),
        "learning_rate": (1e-6, 1),
        "batch_size": (16, 128),
        "scaler": ("l1", "none"),
        "components": (1, 7),
    }
    assert (default_space(7), default_space(8)) == (paper_space(7), wide_space(8))


@given(st.lists(st.floats(0, 1), min_size=15, max_size=15))
def test_a_config_survives_the_way_through_the_cube(point):
    space = wide_space(40)
    config = space.config(np.array(point))
    assert space.config(space.points([config])[0]) == pytest.approx(config)
