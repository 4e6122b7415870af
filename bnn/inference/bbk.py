"""Bayesian bright knowledge: one pass of a student gives a teacher's mean and both covariances."""

import torch
from torch import Tensor

from bnn.inference.gaussian import Moments, divergence, jitter, mahalanobis

# Of the aleatoric covariance. An epistemic part below this does not matter, and may be singular.
EPISTEMIC_FLOOR = 1e-3


def moments(means: Tensor, covariances: Tensor) -> Moments:
    """What L samples of a teacher say together (equations 10, 11 and 22).

    `means` is [sample, row, axis] and `covariances` is [sample, row, axis, axis].
    """
    mean = means.mean(0)
    apart = means - mean
    spread = torch.einsum("sri,srj->rij", apart, apart) / len(means)
    return Moments(mean, covariances.mean(0), spread)


def loss(student: Moments, teacher: Moments) -> Tensor:
    """[row]. Each output is fitted to its own part, by terms without a unit that end at zero.

    The mean's misfit is measured in the student's whole covariance, so a student that cannot
    follow its teacher widens instead of being sure and wrong.
    """
    floor = EPISTEMIC_FLOOR * teacher.aleatoric + jitter(teacher.epistemic)
    return (
        mahalanobis(student.mean - teacher.mean, student.aleatoric + student.epistemic) / 2
        + divergence(teacher.aleatoric, student.aleatoric)
        + divergence(teacher.epistemic + floor, student.epistemic + floor)
    )


def literal_loss(student: Moments, teacher: Moments) -> Tensor:
    """[row]. The paper's A + B (equations 20 and 21, the trace halved), less a constant.

    A makes the aleatoric output absorb the teacher's spread, so the student's two parts add up to
    the epistemic one twice. B is a squared error of variances. The paper gives it no sigma, and a
    fixed one lets A drown it, so it is the size of the teacher's variances in the minibatch.
    """
    whole = teacher.aleatoric + teacher.epistemic
    misfit = mahalanobis(student.mean - teacher.mean, student.aleatoric)
    a = misfit / 2 + divergence(whole, student.aleatoric)
    usual = teacher.epistemic.square().sum((-2, -1)).mean().clamp(min=1e-24)
    b = (teacher.epistemic - student.epistemic).square().sum((-2, -1)) / (2 * usual)
    return a + b
