import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from bnn.inference import adam, bbk
from bnn.inference.gaussian import Moments, covariance, covariance_size, log_density


def samples(axes, seed=0, count=40):
    generator = torch.Generator().manual_seed(seed)
    raw = 0.3 * torch.randn(count, 5, covariance_size(axes), generator=generator)
    return torch.randn(count, 5, axes, generator=generator), covariance(raw, axes)


def fitted(loss, teacher):
    raw = torch.zeros(5, 8, requires_grad=True)

    def student():
        return Moments(raw[:, :2], covariance(raw[:, 2:5], 2), covariance(raw[:, 5:], 2))

    batches = adam.minibatches(1, 1, 0)
    adam.minimise(
        [raw], lambda _: loss(student(), teacher).sum(), batches, steps=250, learning_rate=0.05
    )
    return Moments(*(part.detach() for part in student()))


def test_moments_and_density_agree_with_numpy_and_scipy():
    means, covariances = samples(3)
    teacher = bbk.moments(means, covariances)
    np.testing.assert_allclose(teacher.epistemic[2], np.cov(means[:, 2].T, bias=True), atol=1e-5)
    expected = multivariate_normal(cov=covariances[0, 0]).logpdf(means[0, 0])
    assert log_density(means, covariances)[0, 0].item() == pytest.approx(expected, rel=1e-5)


def test_each_output_learns_its_own_part():
    teacher = bbk.moments(*samples(2))
    for ours, theirs in zip(fitted(bbk.loss, teacher), teacher, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=0.02)


def test_the_literal_loss_counts_the_epistemic_part_twice():
    teacher = bbk.moments(*samples(2))
    student = fitted(bbk.literal_loss, teacher)
    twice = teacher.aleatoric + 2 * teacher.epistemic
    np.testing.assert_allclose(student.aleatoric + student.epistemic, twice, atol=0.05)


@given(st.integers(1, 4), st.integers(0, 99), st.sampled_from([1e-3, 1e3]), st.integers(2, 9))
def test_the_loss_has_no_unit_even_with_fewer_samples_than_axes(axes, seed, scale, count):
    pair = [bbk.moments(*samples(axes, seed + other, count)) for other in (0, 1)]
    scaled = [Moments(m * scale, a * scale**2, e * scale**2) for m, a, e in pair]
    np.testing.assert_allclose(bbk.loss(*scaled), bbk.loss(*pair), rtol=0.01)
    np.testing.assert_allclose(bbk.loss(pair[0], pair[0]), 0, atol=1e-6)


def test_any_output_makes_a_positive_definite_covariance():
    raw = 8 * torch.randn(2000, 6, generator=torch.Generator().manual_seed(0))
    assert np.linalg.eigvalsh(covariance(raw, 3).double()).min() > 0
