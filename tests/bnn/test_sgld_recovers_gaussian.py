import numpy as np
import pytest
import torch

from bnn.inference import adam, sgld

ROWS, PRIOR_SIGMA = 64, 0.5


def regression(scales):
    """Linear regression with unit noise, and its exact posterior."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 2)) @ np.array([[1.0, 0.5], [0.0, 1.0]]) * scales
    y = x @ np.array([1.0, -0.5]) + rng.normal(size=ROWS)
    covariance = np.linalg.inv(x.T @ x + np.eye(2) / PRIOR_SIGMA**2)
    return torch.tensor(x), torch.tensor(y), covariance @ x.T @ y, covariance


@pytest.mark.parametrize(("scales", "step"), [((1, 1), 0.001), ((30, 0.1), 0.05)])
def test_chains_have_the_exact_mean_and_covariance(scales, step):
    x, y, mean, covariance = regression(np.array(scales))
    preconditioned = scales != (1, 1)
    theta = torch.tensor(mean if preconditioned else 0 * mean).repeat(500, 1).requires_grad_()

    def log_likelihood(rows):
        return -((theta @ x[rows].T - y[rows]) ** 2) / 2

    batches = adam.minibatches(ROWS, 32, seed=1)
    known = {"size": ROWS, "prior_sigma": PRIOR_SIGMA}
    scale = None
    if preconditioned:
        scale = sgld.fisher_preconditioner([theta], log_likelihood, batches, **known)
    state = sgld.init([theta], log_likelihood, seed=2, preconditioner=scale, **known)
    chain = sgld.sample(state, batches, step=step, samples=20, burn_in=400, thin=25)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    white = (torch.cat([kept for (kept,) in chain]).numpy() - mean) @ whiten.T
    np.testing.assert_allclose(white.mean(0), 0, atol=0.1)
    np.testing.assert_allclose(np.cov(white.T), np.eye(2), atol=0.1)


def test_a_parameter_without_data_follows_its_prior_and_its_seed():
    def chain(seed):
        used, unused = torch.zeros(1, requires_grad=True), torch.zeros(4000, requires_grad=True)
        means = [used, torch.full((4000,), 3.0)]
        state = sgld.init(
            [used, unused], lambda _: -(used**2), size=1, prior_sigma=2, seed=seed, prior_mean=means
        )
        batches = adam.minibatches(1, 1, 0)
        return next(sgld.sample(state, batches, step=0.4, samples=1, burn_in=150, thin=1))[1]

    kept = chain(0)
    assert (kept.mean().item(), kept.std().item()) == pytest.approx((3, 2), abs=0.1)
    assert kept.equal(chain(0))
    assert not kept.equal(chain(1))


def test_adam_finds_least_squares_past_a_bad_minibatch():
    x, y, _, _ = regression(np.ones(2))
    theta = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    poison = iter([1.0] * 5 + [np.nan] + [1.0] * 400)

    def loss(rows):
        return (x[rows] @ theta - y[rows]).square().mean() * next(poison)

    adam.minimise([theta], loss, adam.minibatches(ROWS, 32, 0), steps=300, learning_rate=0.05)
    np.testing.assert_allclose(theta.detach(), np.linalg.lstsq(x, y)[0], atol=0.01)
